"""The cascade's channels, from base to apex, and the damage that gives them an audiogram's thresholds."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from earbench.stimuli.audiogram import HIGHEST_DB_HL, Audiogram
from earbench.stimuli.signal import Samples

RATE_HZ = 32_000
"""The model changes with its rate, so all sound is converted to this one."""

_OUTER_HAIR_CELLS_DB = 50  # what their loss can cost; the inner ones account for the rest
_FITTED_HZ = (250, 8000)
_MOST_EXCESS_DB = 25
_ROUNDS = 8
_QUIET_NONLINEARITY = 1 + 0.04**2


def _erb_hz(frequency_hz: Samples | float) -> Samples | float:
    return 24.7 * 4.37 / 1000 * (165.3 + frequency_hz)


def _poles_hz() -> Samples:
    poles = [0.425 * RATE_HZ]
    while (lower := poles[-1] - float(_erb_hz(poles[-1])) / 2) > 30:
        poles.append(lower)
    return np.array(poles)


POLES_HZ = _poles_hz()
"""Each channel's pole frequency. A channel responds best about 10% above it."""
POLES_HZ.flags.writeable = False
POPULATION = slice(int((POLES_HZ > 12_000).sum()), int((POLES_HZ >= 112).sum()))
"""The channels from 112 Hz to 12 kHz, whose sum is the population response (Verhulst et al. 2018)."""

_ANGLES = 2 * np.pi * POLES_HZ / RATE_HZ
_WARPED = _ANGLES * (1 - (_ANGLES / np.pi) ** 2 / 2)
COSINES, SINES = np.cos(_ANGLES), np.sin(_ANGLES)
PASSIVE_RADII = 1 - 0.35 * _WARPED
UNDAMPING_RANGES = _WARPED * (0.275 - 0.25 * _erb_hz(POLES_HZ) / POLES_HZ)


def _gains_for_unity_at_0_hz(undamping: float) -> Samples:
    radii = PASSIVE_RADII + UNDAMPING_RANGES * undamping
    at_0_hz = 1 - 2 * radii * COSINES + radii**2
    return at_0_hz / (at_0_hz + radii * SINES**2)


GAIN_PARABOLAS = np.polyfit([0, 0.5, 1], [_gains_for_unity_at_0_hz(u) for u in (0, 0.5, 1)], 2)
"""A stage's gain by its undamping: the square's coefficient first, and a column for each channel."""


class Damage(NamedTuple):
    """For each channel: the outer hair cells' health, from 0 to 1, and the attenuation before the inner ones."""

    health: Samples
    attenuation_db: Samples


@lru_cache(maxsize=256)
def damage_for(audiogram: Audiogram) -> Damage:
    """A channel's damage also dulls all that follow it, so the fit goes round until the thresholds agree."""
    tones_hz = np.clip(POLES_HZ, *_FITTED_HZ)
    wanted_db = np.maximum(audiogram.at(tones_hz, no_response_db_hl=HIGHEST_DB_HL), 0)
    healthy_db, damage_db = _best_gains_db(_damage(0 * wanted_db), tones_hz), wanted_db
    for _ in range(_ROUNDS):
        shift_db = healthy_db - _best_gains_db(_damage(damage_db), tones_hz)
        damage_db = np.clip(damage_db + (wanted_db - shift_db) / 2, 0, wanted_db + _MOST_EXCESS_DB)
        damage_db = np.convolve(np.pad(damage_db, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return _damage(damage_db)


def _damage(damage_db: Samples) -> Damage:
    return Damage(
        np.maximum(1 - damage_db / _OUTER_HAIR_CELLS_DB, 0), np.maximum(damage_db - _OUTER_HAIR_CELLS_DB, 0)
    )


def _best_gains_db(damage: Damage, tones_hz: Samples) -> Samples:
    """For each faint tone, the gain of the channel that responds most."""
    z = np.exp(2j * np.pi * tones_hz / RATE_HZ)[:, None]
    radii = PASSIVE_RADII + UNDAMPING_RANGES * damage.health / _QUIET_NONLINEARITY
    resonances = radii * SINES**2 * z / (z**2 - 2 * radii * COSINES * z + radii**2)
    stages_db = 20 * np.log10(np.abs(np.polyval(GAIN_PARABOLAS, damage.health) * (1 + resonances)))
    return (stages_db.cumsum(axis=1) - damage.attenuation_db).max(axis=1)
