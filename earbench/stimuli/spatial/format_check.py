"""A file does not say what its channels are, but their powers tell most mistakes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import scipy

from earbench.errors import EarbenchError, listing
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.directions import Direction, in_degrees
from earbench.stimuli.spatial.microphone_arrays import AMBISONIC_FORMATS, Ambisonics, Array
from earbench.stimuli.spatial.sofa_file import SofaFile, first_arrival

_ORDERS_HZ, _MOST_ORDERS_APART_DB = (200, 2000), 2.0
_CAPSULES_HZ, _MOST_APART_DB = (100, 500), 10.0
_DIRECT_S, _EARLY_S = 0.0025, 0.128
_SILENT = 1e-30
_REMEDY = "If the file and its format are right, add trust_format = true."


def check_spectra(spectra: Iterable[tuple[Samples, Samples]], array: Array, name: str) -> None:
    """Each is the frequencies in Hz, and the powers as (channels, frequencies), of a stretch of a recording."""
    _refuse_unless_one_fits([np.sum([_in_band(*each, array) for each in spectra], axis=0)], array, name)


def check_response(taps: Samples, rate_hz: int, array: Array, name: str) -> None:
    """For an impulse response of (channels, taps)."""
    _refuse_unless_one_fits(_response_powers(taps, rate_hz, array), array, name)


@lru_cache(maxsize=16)
def check_rig(file: SofaFile, loudspeakers: tuple[Direction, ...], array: Array) -> None:
    """Each loudspeaker must reach the whole array, and all together must fit its format."""
    found = file.read()
    powers = [_response_powers(found.taps[row], found.rate_hz, array) for row in found.rows_of(loudspeakers)]
    for direction, (early, _) in zip(loudspeakers, powers, strict=True):
        if misfit := _misfit(early, array, _MOST_APART_DB):
            raise EarbenchError(
                f"{file.path.name} cannot be this array's responses: for the loudspeaker at {in_degrees(direction)}, "
                f"{misfit}. Sweep again, with the array at the centre and its channels on the inputs. {_REMEDY}"
            )
    _refuse_unless_one_fits(list(np.sum(powers, axis=0)), array, file.path.name)


def _in_band(frequencies_hz: Samples, powers: Samples, array: Array) -> Samples:
    low_hz, high_hz = _ORDERS_HZ if isinstance(array, Ambisonics) else _CAPSULES_HZ
    return powers[:, (low_hz <= frequencies_hz) & (frequencies_hz <= high_hz)].sum(axis=1, dtype=float)


def _response_powers(taps: Samples, rate_hz: int, array: Array) -> list[Samples]:
    """With the early reflections, and without: one from a near wall can tilt the powers of a right file."""
    taps = taps.astype(float)
    arrival, length = first_arrival(taps), round((_DIRECT_S + _EARLY_S) * rate_hz)
    start = max(arrival - round(_DIRECT_S * rate_hz), 0)
    parts = (taps[:, start : arrival + round(kept_s * rate_hz)] for kept_s in (_EARLY_S, _DIRECT_S))
    return [
        _in_band(scipy.fft.rfftfreq(length, 1 / rate_hz), np.abs(scipy.fft.rfft(part, length)) ** 2, array)
        for part in parts
    ]


def _misfit(powers: Samples, array: Array, orders_apart_db: float = _MOST_ORDERS_APART_DB) -> str | None:
    if np.max(powers) <= _SILENT:
        return None
    powers = powers + _SILENT
    if isinstance(array, Ambisonics):
        as_ambix = powers[:4] / array.gains[:4] ** 2
        found_db = 10 * np.log10(as_ambix[1:].sum() / as_ambix[0])  # Each plane wave gives 0 dB.
        if abs(found_db) > orders_apart_db:
            return f"its first order lies {found_db:+.1f} dB from its pressure, where 0 dB is expected"
    elif odd := (
        np.flatnonzero(np.abs(10 * np.log10(powers / np.median(powers))) > _MOST_APART_DB) + 1
    ).tolist():
        return (
            f"channel {listing(odd)} lies more than {_MOST_APART_DB:g} dB from the others at low frequencies"
        )
    return None


def _refuse_unless_one_fits(powers: Sequence[Samples], array: Array, name: str) -> None:
    misfits = [_misfit(each, array) for each in powers]
    if not all(misfits):
        return
    if not isinstance(array, Ambisonics):
        raise EarbenchError(
            f"{name} does not look like capsules on a sphere: {misfits[0]}. Check for a dead capsule. {_REMEDY}"
        )
    fitting = [f'"{each}"' for each in AMBISONIC_FORMATS if not _misfit(powers[0], Ambisonics(each, 4))]
    guess = f"It would fit format = {' or '.join(fitting)}. " if fitting else ""
    raise EarbenchError(
        f"{name} does not look like {AMBISONIC_FORMATS[array.format]}: {misfits[0]}. {guess}Raw capsules "
        f"(A-format) need their maker's converter first. {_REMEDY}"
    )
