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
    our_power, their_power = ours @ ours, theirs @ theirs
    if not (np.isfinite(our_power + their_power) and our_power and their_power):
        return None
    gain = (ours @ theirs) / our_power
    unexplained = their_power - gain**2 * our_power
    if unexplained < 1e-12 * their_power:
        return None
    # A small delay adds the reference's slope, so this rules out most signals cheaply.
    slope = ours[2:] - ours[:-2]
    if (theirs[1:-1] @ slope - gain * (ours[1:-1] @ slope)) ** 2 <= 0.005 * unexplained * (slope @ slope):
        return None
    size = scipy.fft.next_fast_len(len(ours) + _PADDING, real=True)
    spectrum, turn = scipy.fft.rfft(theirs, size), 2j * np.pi * scipy.fft.rfftfreq(size)
    cross = spectrum * scipy.fft.rfft(ours, size).conj()
    lag = scipy.optimize.minimize_scalar(
        lambda lag: -abs((cross @ np.exp(turn * lag)).real), bounds=(-0.7, 0.7)
    ).x
    moved = scipy.fft.irfft(spectrum * np.exp(turn * lag), size)[: len(ours)]
    if moved @ moved - (ours @ moved) ** 2 / our_power > unexplained / 10 ** (_LEAST_GAIN_DB / 10):
        return None
    return processed.with_pascals(moved + processed.pascals.mean()), float(lag)
