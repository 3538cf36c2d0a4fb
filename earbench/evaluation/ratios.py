"""Broadband ratios of a reference to what differs from it."""

import numpy as np

from earbench.evaluation.pairs import Pair, Reading

LIMIT_DB = 100.0
"""Ratios end here, so that identical signals have a number that tables and statistics can hold."""


def limited_db(power: float, other_power: float) -> float:
    """Return the ratio of two powers in dB, within `LIMIT_DB` either way."""
    with np.errstate(divide="ignore"):
        return float(np.clip(10 * (np.log10(power) - np.log10(other_power)), -LIMIT_DB, LIMIT_DB))


def snr(pair: Pair) -> list[Reading]:
    """The reference against all that differs from it, a change of gain or polarity included."""
    reference, processed = (signal.pascals[0] for signal in pair.overlap)
    return [_ratio("snr", reference, processed - reference)]


def si_sdr(pair: Pair) -> list[Reading]:
    """Scale-invariant signal-to-distortion ratio (Le Roux et al. 2019, equation 5), of zero-mean signals."""
    reference, processed = (signal.pascals[0] - signal.pascals.mean() for signal in pair.overlap)
    target = np.multiply(reference, (processed @ reference) / (reference @ reference), out=reference)
    return [_ratio("si_sdr", target, np.subtract(processed, target, out=processed))]


def _ratio(row: str, wanted: np.ndarray, unwanted: np.ndarray) -> Reading:
    value = limited_db(wanted @ wanted, unwanted @ unwanted)
    return Reading(row, value, f"At the limit of {value:g} dB." if abs(value) == LIMIT_DB else "")
