"""The conversion to 10 kHz on which published scores rest: the filter of Octave's `resample`, as in pystoi."""

import math
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.stimuli.signal import Samples

RATE_HZ = 10_000

_REJECTION_DB = 60
_TRANSITION = 0.1  # of the cut-off
_PHASES_AT_ONCE = 32
_SAMPLES_AT_ONCE = 2**17


def at_model_rate(samples: Samples, rate_hz: int) -> Samples:
    """Convert one channel. The sound is cut into rows that all meet the same taps, so filtering is a product."""
    if rate_hz == RATE_HZ:
        return samples
    step_in, step_out, reach, groups = _polyphase(rate_hz)
    converted = np.empty((-(-len(samples) // step_in), step_out))
    rows_at_once = max(_SAMPLES_AT_ONCE // step_in, 1)
    for first in range(0, len(converted), rows_at_once):
        rows, start = converted[first : first + rows_at_once], first * step_in - reach
        padded = np.zeros(len(rows) * step_in + 2 * reach)
        part = samples[max(start, 0) : start + len(padded)]
        padded[max(-start, 0) :][: len(part)] = part
        windows = sliding_window_view(padded, step_in + 2 * reach)[::step_in]
        for inputs, outputs, taps in groups:
            np.matmul(windows[:, inputs], taps, out=rows[:, outputs])
    return converted.ravel()[: -(-len(samples) * RATE_HZ // rate_hz)]


@lru_cache(8)
def _polyphase(rate_hz: int) -> tuple[int, int, int, list[tuple[slice, slice, Samples]]]:
    """A row's length before and after, how far the filter reaches past it, and the taps of each few outputs."""
    common = math.gcd(RATE_HZ, rate_hz)
    up, down = RATE_HZ // common, rate_hz // common
    cutoff = 0.5 / max(up, down)
    half = math.ceil((_REJECTION_DB - 8) / (28.714 * _TRANSITION * cutoff))  # Kaiser's formulas
    lowpass = np.sinc(2 * cutoff * np.arange(-half, half + 1))
    lowpass *= np.kaiser(len(lowpass), 0.1102 * (_REJECTION_DB - 8.7))
    lowpass = np.pad(lowpass * up / lowpass.sum(), 1)
    reach = half // up + 1
    # BLAS reads the rows in place if they do not overlap.
    periods = (2 * reach + _PHASES_AT_ONCE * down // up) // down + 1
    groups = []
    for first in range(0, periods * up, _PHASES_AT_ONCE):
        outputs = np.arange(first, min(first + _PHASES_AT_ONCE, periods * up))
        inputs = np.arange(outputs[0] * down // up, outputs[-1] * down // up + 2 * reach + 1)
        taps = lowpass.take(outputs * down - (inputs[:, None] - reach) * up + half + 1, mode="clip")
        groups.append((slice(inputs[0], inputs[-1] + 1), slice(first, outputs[-1] + 1), taps))
    return periods * down, periods * up, reach, groups
