"""The index of a pair of two-channel signals."""

import numpy as np
from numpy.typing import NDArray

from earbench.errors import EarbenchError
from earbench.evaluation.mbstoi.cancellation import mean_correlation
from earbench.evaluation.mbstoi.envelopes import at_model_rate, band_envelopes
from earbench.evaluation.pairs import check_duration, check_sound, once_per_signal
from earbench.evaluation.stoi.bands import CENTRES_HZ, spoken_frames
from earbench.stimuli.signal import Samples, Signal

_LOWEST_RATE_HZ = 8000


def mbstoi(*, reference: Signal, processed: Signal) -> float:
    """Return the modified binaural short-time objective intelligibility, which is 1 at best.

    Both signals have two channels, left and right, and the same rate, length and timing: no delay is removed
    here. Their overall levels do not matter. Work on a reference is kept for as long as that `Signal` lives.
    Whatever has no score (one channel, silence, NaN, too short, too long) raises `EarbenchError`.
    """
    spoken, clean = _prepared(reference)
    _check(processed, "The processed signal")
    if (processed.rate_hz, processed.sample_count) != (reference.rate_hz, reference.sample_count):
        raise EarbenchError(
            f"The reference has {reference.sample_count} samples at {reference.rate_hz} Hz, but the processed "
            f"signal {processed.sample_count} at {processed.rate_hz} Hz. Align them first, as `score` does."
        )
    heard = band_envelopes(at_model_rate(processed), spoken)
    return float(np.mean(list(map(mean_correlation, clean, heard, CENTRES_HZ))))


@once_per_signal
def _prepared(reference: Signal) -> tuple[NDArray[np.intp], Samples]:
    _check(reference, "The reference")
    reference = at_model_rate(reference)
    spoken = spoken_frames(reference.pascals, "MBSTOI")
    return spoken, band_envelopes(reference, spoken)


def _check(sound: Signal, what: str) -> None:
    if len(sound.channels) != 2:
        raise EarbenchError(
            f"MBSTOI needs two channels, left and right. {what} has {len(sound.channels)}. For one ear, use stoi."
        )
    if sound.rate_hz < _LOWEST_RATE_HZ:
        raise EarbenchError(f"{what} has the sample rate {sound.rate_hz} Hz. Give {_LOWEST_RATE_HZ} or more.")
    check_duration(sound, what)
    check_sound(sound, what)
