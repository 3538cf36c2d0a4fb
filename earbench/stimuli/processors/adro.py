"""Adaptive dynamic range optimisation, with the three rules as Ni et al. (2023) give them."""

from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from earbench.compiled import compiled
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.filter_bank import FilterBank, Spectra
from earbench.stimuli.processors.fitted import EarGains, Prescribed, aided_share, on_log_frequency
from earbench.stimuli.processors.references import band_speech_db_spl, power_db_spl, threshold_db_spl
from earbench.stimuli.signal import Samples

EDGES_HZ = (500, 1000, 2000, 4000)
CENTRES_HZ = (350, 700, 1400, 2800, 5600)

_CROSSOVER_OCTAVES = 1 / 3
_LEAST_GAIN_DB = -40.0
_TRACKING_DB_PER_S = 20.0
_SPEECH_PERCENTILES_DB = np.array([[5.0], [0.0], [-15.0]])  # high, 70th and 30th, from the long-term level


def _for_each_band(given: object) -> object:
    values = given.strip("[]() ").split(",") if isinstance(given, str) else given
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) not in (1, len(CENTRES_HZ)):
        raise ValueError(f"give one value, or one for each of the five bands; these are {len(values)}.")
    return tuple(values) * (len(CENTRES_HZ) // len(values))


_Levels = Annotated[tuple[Annotated[float, Field(ge=0, le=130)], ...], BeforeValidator(_for_each_band)]
_Gains = Annotated[tuple[Annotated[float, Field(ge=0, le=80)], ...], BeforeValidator(_for_each_band)]
_Offsets = Annotated[tuple[Annotated[float, Field(ge=-40, le=40)], ...], BeforeValidator(_for_each_band)]


class Adro(Prescribed):
    """Slowly moves each band's gain until its output percentiles meet the listener's targets."""

    name = "adro"
    needs_level = True

    comfort_db_spl: _Levels | None = None
    """The target for the 70th percentile. By default halfway from threshold to discomfort."""
    discomfort_db_spl: _Levels | None = None
    """The limit for the high percentile, and each band's maximum output. By default estimated."""
    max_gain_db: _Gains | None = None
    """By default 0.6 times the hearing loss."""
    gain_offsets_db: _Offsets = (0.0,) * len(CENTRES_HZ)
    """Added after the rules, which would otherwise undo them; the maximum output still holds."""
    high_percentile: float = Field(90.0, gt=70, lt=100)
    slew_db_per_s: float = Field(3.0, gt=0, le=60)

    def targets_db_spl(self, audiogram: Audiogram) -> Samples:
        """Discomfort, comfort and audibility, of shape (3, bands)."""
        audible = threshold_db_spl(audiogram, CENTRES_HZ)
        discomfort = np.array(
            self.discomfort_db_spl or 100 + np.maximum(audiogram.at(CENTRES_HZ) - 60, 0) / 2
        )
        # With little loss, halfway would be softer than speech is unaided.
        bank = FilterBank(16_000)
        halfway = np.maximum((audible + discomfort) / 2, band_speech_db_spl(bank, _weights(bank)))
        return np.array([discomfort, self.comfort_db_spl or halfway, audible])

    def start_aided(self, bank: FilterBank, audiogram: Audiogram) -> EarGains:
        weights, share, targets = _weights(bank), aided_share(bank), self.targets_db_spl(audiogram)
        most_db = np.array(self.max_gain_db or np.maximum(0.6 * audiogram.at(CENTRES_HZ), 0))
        # It starts as if it had been hearing average speech, since the rules need many seconds to settle.
        estimates = band_speech_db_spl(bank, weights) + _SPEECH_PERCENTILES_DB
        gain_db = np.clip(np.min((targets - estimates)[:2], axis=0), _LEAST_GAIN_DB, most_db)
        fractions = np.array([self.high_percentile / 100, 0.7, 0.3])
        steps_db = (_TRACKING_DB_PER_S * bank.hop_s, self.slew_db_per_s * bank.hop_s)

        def gains(spectra: Spectra) -> Samples:
            power = spectra.real**2 + spectra.imag**2
            levels_db_spl = power_db_spl(power @ weights.T)
            ruled_db = _apply_rules(levels_db_spl, estimates, gain_db, fractions, targets, most_db, *steps_db)
            # A tone at an edge counts in full in both bands, or it would pass the maximum output by 3 dB.
            headroom_db = targets[0] - power_db_spl(power @ np.minimum(2 * weights, 1).T)
            bins_db = np.minimum(ruled_db + self.gain_offsets_db, headroom_db) @ weights
            return np.exp(np.log(10) / 20 * np.minimum(bins_db, share * bins_db))

        return gains


def _weights(bank: FilterBank) -> Samples:
    """Bands that add up to one, of shape (bands, bins)."""
    half = 2 ** (_CROSSOVER_OCTAVES / 2)
    above = [on_log_frequency(bank.frequencies_hz, [hz / half, hz * half], [0, 1]) for hz in EDGES_HZ]
    return -np.diff(above, axis=0, prepend=1, append=0)


@compiled()
def _apply_rules(
    levels_db_spl: Samples,
    estimates_db_spl: Samples,
    gain_db: Samples,
    fractions: Samples,
    targets_db_spl: Samples,
    most_db: Samples,
    tracking_db: float,
    slew_db: float,
) -> Samples:
    """The input's percentiles are tracked; with the gain they are those of the output."""
    gains_db = np.empty_like(levels_db_spl)
    for frame, band in np.ndindex(levels_db_spl.shape):
        for index, fraction in enumerate(fractions):
            below = levels_db_spl[frame, band] <= estimates_db_spl[index, band]
            estimates_db_spl[index, band] += tracking_db * (fraction - below)
        gain = float(gain_db[band])
        if estimates_db_spl[0, band] + gain > targets_db_spl[0, band]:
            gain -= slew_db
        elif estimates_db_spl[1, band] + gain < targets_db_spl[1, band]:
            gain += slew_db
        elif estimates_db_spl[2, band] + gain > targets_db_spl[2, band]:
            gain -= slew_db
        gain_db[band] = gains_db[frame, band] = min(max(gain, _LEAST_GAIN_DB), float(most_db[band]))
    return gains_db
