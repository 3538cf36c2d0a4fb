"""The part of a delay that is less than a sample."""

import numpy as np
import scipy

from earbench.stimuli.signal import Signal

_LEAST_GAIN_DB = 0.1
_PADDING = 256


def without_fractional_delay(reference: Signal, processed: Signal) -> tuple[Signal, float] | None:
    """Take one channel of each, aligned to the sample. Return the output moved into time, and by how many samples.

    None if that would hardly bring it closer to the reference.
    """
    ours, theirs = (signal.pascals[0] - signal.pascals.mean() for signal in (reference, processed))
    if not (np.isfinite(ours + theirs).all() and ours.any() and theirs.any()):
        return None
    residual, slope = theirs - ours * (ours @ theirs) / (ours @ ours), np.gradient(ours)
    if residual.std() < 1e-6 * theirs.std():
        return None
    # A small delay adds the reference's slope, so this rules out most signals cheaply.
    if (residual @ slope) ** 2 <= 0.005 * (residual @ residual) * (slope @ slope):
        return None
    size = scipy.fft.next_fast_len(len(ours) + _PADDING, real=True)
    spectrum, turn = scipy.fft.rfft(theirs, size), 2j * np.pi * scipy.fft.rfftfreq(size)
    cross = spectrum * scipy.fft.rfft(ours, size).conj()
    lag = scipy.optimize.minimize_scalar(
        lambda lag: -abs((cross @ np.exp(turn * lag)).real), bounds=(-0.7, 0.7)
    ).x
    moved = scipy.fft.irfft(spectrum * np.exp(turn * lag), size)[: len(ours)]
    if moved @ moved - (ours @ moved) ** 2 / (ours @ ours) > (residual @ residual) / 10 ** (
        _LEAST_GAIN_DB / 10
    ):
        return None
    return processed.with_pascals(moved + processed.pascals.mean()), float(lag)
