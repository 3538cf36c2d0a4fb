"""Finds blinks and artefacts in a pupil trace, after Kret and Sjak-Shie (2019), Behav Res Methods 51, 1336."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError

RANGE_MM = (1.5, 9.0)
LONGEST_GAP_MS = 250.0
_DEVIATIONS, _PASSES = 16, 4
_FARTHEST_NEIGHBOUR_MS = 200
_BLINK_MS, _BLINK_MARGIN_MS = (75, 2000), 50
_ISLAND_APART_MS, _SHORTEST_ISLAND_MS = 40, 50
_TREND_STEP_MS, _TREND_FILTER = 10, scipy.signal.butter(1, 16, fs=100)
_SMOOTH_STEP_MS, _SMOOTH_FILTER = 1, scipy.signal.butter(4, 4, fs=1000)
_LONGEST_MS = 12 * 3_600_000
_SAMPLE_STEPS_MS = (0.1, 200)


@dataclass(frozen=True)
class CleanPupil:
    """A value for each sample that was given.

    Parameters
    ----------
    valid
        Whether the sample was kept.
    smooth
        The valid samples, joined by lines and low-passed at 4 Hz, in mm. It is NaN in gaps of over 250 ms, and
        before the first and after the last valid sample.
    """

    valid: np.ndarray
    smooth: np.ndarray


def clean_pupil(*, time_ms: ArrayLike, size_mm: ArrayLike) -> CleanPupil:
    """Reject the samples of one eye that cannot be its pupil, and smooth the rest.

    Parameters
    ----------
    time_ms
        Rising times, which need not be evenly spaced.
    size_mm
        Diameters. A lost sample is NaN, 0 or negative. Take the root of areas, and scale sizes in other units to a
        median of 4.
    """
    times, sizes = np.asarray(time_ms, dtype=float), np.asarray(size_mm, dtype=float)
    if times.ndim != 1 or times.shape != sizes.shape or len(times) < 2:
        raise EarbenchError(
            f"`time_ms` has the shape {times.shape} and `size_mm` {sizes.shape}. Give one eye, with a time for each "
            "of at least two samples."
        )
    if not (is_rising := np.diff(times) > 0).all():
        raise EarbenchError(f"`time_ms` must rise, and does not at sample {np.argmin(is_rising) + 1}.")
    step_ms = np.median(np.diff(times))
    if not (_SAMPLE_STEPS_MS[0] <= step_ms <= _SAMPLE_STEPS_MS[1] and times[-1] - times[0] <= _LONGEST_MS):
        raise EarbenchError(
            f"The samples are {step_ms:g} ms apart, and last {(times[-1] - times[0]) / 3.6e6:.2g} hours. Give "
            "`time_ms` in milliseconds, for 12 hours at most."
        )
    if len(seen := sizes[sizes > 0]) and not RANGE_MM[0] <= np.median(seen) <= RANGE_MM[1]:
        raise EarbenchError(
            f"The median of `size_mm` is {np.median(seen):g}, which is no pupil in millimetres. Take the root of "
            "areas, and scale other units to a median of 4."
        )
    valid = valid_samples(times, sizes)
    return CleanPupil(valid, smoothed(times[valid], sizes[valid], times))


def valid_samples(time_ms: np.ndarray, size_mm: np.ndarray) -> np.ndarray:
    # With a slow tracker, the usual step between two samples must not count as a gap.
    least_gap_ms = 1.5 * np.median(np.diff(time_ms))

    def without_islands(kept: np.ndarray) -> np.ndarray:
        times = time_ms[kept]
        is_first = np.diff(times, prepend=-np.inf) > max(_ISLAND_APART_MS, least_gap_ms)
        widths = times[np.roll(is_first, -1)] - times[is_first]
        return kept[(widths >= _SHORTEST_ISLAND_MS)[np.cumsum(is_first) - 1]]

    def without_blinks(kept: np.ndarray) -> np.ndarray:
        times = time_ms[kept := without_islands(kept)]
        gaps = np.diff(times)
        is_blink = (gaps > max(_BLINK_MS[0], least_gap_ms)) & (gaps < _BLINK_MS[1])
        begun = np.searchsorted(times[:-1][is_blink] - _BLINK_MARGIN_MS, times, "left")
        ended = np.searchsorted(times[1:][is_blink] + _BLINK_MARGIN_MS, times, "right")
        return kept[begun == ended]

    kept = without_islands(np.flatnonzero((size_mm >= RANGE_MM[0]) & (size_mm <= RANGE_MM[1])))
    if len(kept) > 2:
        steps = np.diff(time_ms[kept])
        slopes = np.where(steps > _FARTHEST_NEIGHBOUR_MS, np.nan, np.abs(np.diff(size_mm[kept])) / steps)
        kept = without_blinks(kept[_is_usual(np.fmax(np.r_[np.nan, slopes], np.r_[slopes, np.nan]))])
    candidates, grid = kept, np.arange(time_ms[0], time_ms[-1] + _TREND_STEP_MS / 2, _TREND_STEP_MS)
    for _ in range(_PASSES):
        if len(kept) < 3:
            break
        trend = _low_passed(np.interp(grid, time_ms[kept], size_mm[kept]), _TREND_FILTER)
        residuals = np.abs(size_mm[candidates] - np.interp(time_ms[candidates], grid, trend))
        kept, before = without_islands(candidates[_is_usual(residuals)]), kept
        if np.array_equal(kept, before):
            break
    valid = np.zeros(len(time_ms), bool)
    valid[kept] = True
    return valid


def smoothed(time_ms: np.ndarray, size: np.ndarray, at_ms: np.ndarray) -> np.ndarray:
    """From valid samples alone."""
    if len(time_ms) < 2:
        return np.full(len(at_ms), np.nan)
    grid = np.arange(time_ms[0], time_ms[-1] + _SMOOTH_STEP_MS, _SMOOTH_STEP_MS)
    smooth = np.interp(at_ms, grid, _low_passed(np.interp(grid, time_ms, size), _SMOOTH_FILTER))
    return np.where(gaps_at(time_ms, at_ms) <= LONGEST_GAP_MS, smooth, np.nan)


def gaps_at(time_ms: np.ndarray, at_ms: np.ndarray) -> np.ndarray:
    """How far apart the samples on both sides of each moment are: 0 on a sample, and infinite outside them all."""
    edges = np.r_[-np.inf, time_ms, np.inf]
    return edges[np.searchsorted(edges, at_ms, "left")] - edges[np.searchsorted(edges, at_ms, "right") - 1]


def _is_usual(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    if not len(known):
        return np.zeros(len(values), bool)
    deviations = np.abs(known - (median := np.median(known)))
    # Where a tracker's coarse steps make most samples equal, the median deviation is 0 and would reject all movement.
    spread = np.median(deviations)
    if spread < 1e-9:
        spread = (
            max(deviations.mean(), np.median(deviations[deviations > 1e-9]) / 4)
            if deviations.max() > 1e-9
            else 1
        )
    return values <= median + _DEVIATIONS * spread


def _low_passed(samples: np.ndarray, coefficients: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return scipy.signal.filtfilt(
        *coefficients, samples, padlen=min(3 * (len(coefficients[0]) - 1), len(samples) - 1)
    )
