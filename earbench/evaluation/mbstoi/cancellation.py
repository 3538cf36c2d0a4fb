"""The equalisation-cancellation stage, and the choice between it and the better ear.

The stage scales the ears' powers by `a` and `1 / a`, turns their phases apart by `p`, and subtracts one ear from
the other. The power that is left is a weighted sum of the four envelopes:

    a * left + right / a - 2 cos(p) * real - 2 sin(p) * imaginary

So its covariances follow from the 4 by 4 covariances of the envelopes and the moments of these weights under the
ear's jitter. Level and delay jitter are independent, which leaves three operations for each of the 4000 settings.
"""

from functools import cache

import numba
import numpy as np

from earbench.evaluation.stoi.bands import SEGMENT_FRAMES
from earbench.stimuli.signal import Samples

_LEVELS_DB = np.linspace(-20, 20, 40)
_DELAYS_S = np.linspace(-1e-3, 1e-3, 100)
# Standard deviations of the difference between the ears: equations 5 and 6 of Andersen et al. (2018).
_LEVEL_JITTER_DB = np.sqrt(2) * 1.5 * (1 + (np.abs(_LEVELS_DB) / 13) ** 1.6)
_DELAY_JITTER_S = np.sqrt(2) * 65e-6 * (1 + np.abs(_DELAYS_S) / 1.6e-3)
_FLOOR = 1e-100  # so that a stretch of digital silence correlates with nothing

_compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")


def mean_correlation(clean: Samples, processed: Samples, centre_hz: float) -> float:
    """Return one band's mean over all segments, from envelopes of the shape (frames, 4)."""
    return _mean_correlation(clean, processed, _level_moments(), _phase_moments(centre_hz))


@cache
def _level_moments() -> Samples:
    """The means of a, 1 / a, a² and 1 / a², where `a` is log-normal."""
    exponents = np.array([[1], [-1], [2], [-2]]) * np.log(10) / 20
    return np.exp(exponents * _LEVELS_DB + (exponents * _LEVEL_JITTER_DB) ** 2 / 2)


@cache
def _phase_moments(centre_hz: float) -> Samples:
    """The means of c, s, c², s² and c s, where c = -2 cos(p), s = -2 sin(p), and `p` is normal."""
    turns = 2 * np.pi * centre_hz * np.array([[1], [2]])
    once, twice = np.exp(1j * turns * _DELAYS_S - (turns * _DELAY_JITTER_S) ** 2 / 2)
    return 2 * np.array([-once.real, -once.imag, 1 + twice.real, 1 - twice.real, twice.imag])


@_compiled
def _mean_correlation(clean: Samples, processed: Samples, levels: Samples, phases: Samples) -> float:
    level_count, delay_count = levels.shape[1], phases.shape[1]
    centred = np.empty((SEGMENT_FRAMES, 8))
    # Along the first axis: clean with clean, processed with processed, clean with processed.
    covariances = np.empty((3, 4, 4))
    by_level, by_delay = np.empty((3, level_count)), np.empty((3, 3, delay_count))
    ratios, chosen = np.empty(delay_count), np.empty(delay_count, np.int64)
    total, segment_count = 0.0, len(clean) - SEGMENT_FRAMES + 1
    for start in range(segment_count):
        _fill_covariances(clean, processed, start, centred, covariances)
        _fill_terms(covariances, levels, phases, by_level, by_delay)

        # The listener takes the setting under which the clean envelope varies most against the processed one.
        ratios.fill(-1)
        for level in range(level_count):
            for delay in range(delay_count):
                ratio = _cancelled(0, level, delay, levels, by_level, by_delay) / (
                    _cancelled(1, level, delay, levels, by_level, by_delay) + _FLOOR
                )
                is_better = ratio > ratios[delay]
                chosen[delay] = level if is_better else chosen[delay]
                ratios[delay] = ratio if is_better else ratios[delay]
        best = 0
        for delay in range(delay_count):
            if ratios[delay] > ratios[best]:
                best = delay
        xx = _cancelled(0, chosen[best], best, levels, by_level, by_delay)
        yy = _cancelled(1, chosen[best], best, levels, by_level, by_delay)
        xy = _cancelled(2, chosen[best], best, levels, by_level, by_delay)

        # Or one ear alone, by the same rule.
        for ear in range(2):
            if covariances[0, ear, ear] / (covariances[1, ear, ear] + _FLOOR) > xx / (yy + _FLOOR):
                xx, yy, xy = covariances[0, ear, ear], covariances[1, ear, ear], covariances[2, ear, ear]
        total += xy / np.sqrt(xx * yy + _FLOOR)
    return total / segment_count


@_compiled
def _fill_covariances(
    clean: Samples, processed: Samples, start: int, centred: Samples, covariances: Samples
) -> None:
    for part in range(8):
        envelopes, mean = clean if part < 4 else processed, 0.0
        for frame in range(SEGMENT_FRAMES):
            mean += envelopes[start + frame, part % 4] / SEGMENT_FRAMES
        for frame in range(SEGMENT_FRAMES):
            centred[frame, part] = envelopes[start + frame, part % 4] - mean
    for one in range(4):
        for other in range(4):
            xx = yy = xy = 0.0
            for frame in range(SEGMENT_FRAMES):
                xx += centred[frame, one] * centred[frame, other]
                yy += centred[frame, 4 + one] * centred[frame, 4 + other]
                xy += centred[frame, one] * centred[frame, 4 + other]
            covariances[0, one, other], covariances[1, one, other], covariances[2, one, other] = xx, yy, xy


@_compiled
def _fill_terms(
    covariances: Samples, levels: Samples, phases: Samples, by_level: Samples, by_delay: Samples
) -> None:
    """What depends on the level alone; and, by delay, the factor of `a`, that of `1 / a`, and the rest."""
    for pair in range(3):
        c = covariances[pair]
        for level in range(levels.shape[1]):
            by_level[pair, level] = (
                levels[2, level] * c[0, 0] + levels[3, level] * c[1, 1] + c[0, 1] + c[1, 0]
            )
        for ear in range(2):
            real, imaginary = c[ear, 2] + c[2, ear], c[ear, 3] + c[3, ear]
            for delay in range(phases.shape[1]):
                by_delay[pair, ear, delay] = phases[0, delay] * real + phases[1, delay] * imaginary
        real, imaginary, mixed = c[2, 2], c[3, 3], c[2, 3] + c[3, 2]
        for delay in range(phases.shape[1]):
            by_delay[pair, 2, delay] = (
                phases[2, delay] * real + phases[3, delay] * imaginary + phases[4, delay] * mixed
            )


@numba.njit(fastmath=True, forceinline=True)
def _cancelled(
    pair: int, level: int, delay: int, levels: Samples, by_level: Samples, by_delay: Samples
) -> float:
    """The expected covariance of two cancelled envelopes."""
    return (
        by_level[pair, level]
        + levels[0, level] * by_delay[pair, 0, delay]
        + levels[1, level] * by_delay[pair, 1, delay]
        + by_delay[pair, 2, delay]
    )
