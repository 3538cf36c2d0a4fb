"""A trial's pupil trace against its baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.physiology.choices import TRACE_STEP_S
from earbench.physiology.pupil_cleaning import RANGE_MM, clean_pupil, gaps_at
from earbench.physiology.recording import PupilUnit, Recording

MARGIN_S = 2.0
"""How much is cleaned before and after a trial."""
_STEP_S = 0.01
_USUAL_MM = 4.0
_MOST_LOST_OF_BASELINE = 50


@dataclass(frozen=True)
class Dilation:
    """One trial. Sizes are in the unit that was given, and times count from the start of the speech.

    Parameters
    ----------
    baseline
        The median size just before the speech.
    mean, peak, peak_s
        The mean and the largest change from the baseline afterwards, and when that was.
    lost_percent, baseline_lost_percent
        For how much of the time neither eye had a valid sample.
    time_s, trace
        The change from the baseline every 0.1 s, through the baseline and the trial.
    """

    baseline: float
    mean: float
    peak: float
    peak_s: float
    lost_percent: float
    baseline_lost_percent: float
    time_s: np.ndarray
    trace: np.ndarray

    def problem(self, most_lost_percent: float) -> str:
        """Why the trial does not count, if it does not."""
        if self.lost_percent > most_lost_percent or np.isnan(self.peak_s) > np.isnan(self.baseline):
            return f"over {most_lost_percent:g}% of the pupil's samples are lost"
        is_lost = self.baseline_lost_percent > _MOST_LOST_OF_BASELINE or np.isnan(self.baseline)
        return "most of the baseline is lost" * bool(is_lost)


def pupil_dilation(
    *, time_ms: ArrayLike, size_mm: ArrayLike, start_ms: float, end_ms: float, baseline_s: float = 1.0
) -> Dilation:
    """Clean the samples around one trial, and measure the change from its baseline.

    Parameters
    ----------
    time_ms, size_mm
        As for `clean_pupil`. For two eyes, `size_mm` has the shape (samples, 2), and the result is their mean.
    start_ms, end_ms
        The stretch that is measured. The baseline is the `baseline_s` before it.
    """
    times_s, sizes = (np.asarray(time_ms, dtype=float) - start_ms) / 1000, np.asarray(size_mm, dtype=float)
    if times_s.ndim != 1 or sizes.shape[:1] != times_s.shape or sizes.shape[1:] not in ((), (1,), (2,)):
        raise EarbenchError(
            f"`size_mm` has the shape {sizes.shape}. Give (samples,), or (samples, 2) for two eyes."
        )
    if not (100 <= end_ms - start_ms <= 3.6e6 and 0.01 <= baseline_s <= 3600):
        raise EarbenchError(
            "`end_ms` must lie from 100 ms to an hour after `start_ms`, both in milliseconds, and `baseline_s` must "
            "be from 0.01 to 3,600 seconds."
        )
    if not ((times_s < 0).any() and (times_s > 0).any()):
        raise EarbenchError(
            f"`time_ms` needs samples before and after `start_ms`, which is {start_ms:g}. Give both in milliseconds, "
            "on one clock."
        )
    return _dilation(times_s, sizes, (end_ms - start_ms) / 1000, baseline_s)


def _dilation(times_s: np.ndarray, sizes: np.ndarray, duration_s: float, baseline_s: float) -> Dilation:
    """Times count from the start of the speech. There may be none, if a recording has a gap."""
    around = (times_s >= -baseline_s - MARGIN_S) & (times_s <= duration_s + MARGIN_S)
    steps = np.arange(-round(baseline_s / _STEP_S), round(duration_s / _STEP_S) + 1)
    grid_s, is_before = steps * _STEP_S, steps < 0
    eyes = [_eye(times_s[around], each, grid_s) for each in np.c_[sizes][around].T]
    size, is_lost = _both([trace for trace, _ in eyes]), ~np.any([is_seen for _, is_seen in eyes], axis=0)
    known = np.isfinite(size)
    baseline = float(np.median(size[known & is_before])) if (known & is_before).any() else np.nan
    change, during = size - baseline, known & ~is_before & np.isfinite(baseline)
    peak = np.flatnonzero(during)[change[during].argmax()] if during.any() else None
    is_shown = steps % round(TRACE_STEP_S / _STEP_S) == 0
    return Dilation(
        baseline=baseline,
        mean=float(change[during].mean()) if during.any() else np.nan,
        peak=np.nan if peak is None else float(change[peak]),
        peak_s=np.nan if peak is None else float(grid_s[peak]),
        lost_percent=100 * float(is_lost[~is_before].mean()),
        baseline_lost_percent=100 * float(is_lost[is_before].mean()),
        time_s=grid_s[is_shown].round(6),
        trace=change[is_shown],
    )


@dataclass(frozen=True)
class PupilStretch:
    """The samples around a trial, as diameters in the tracker's unit. Times count from the start of the speech."""

    time_s: np.ndarray
    diameters: np.ndarray
    duration_s: float
    is_in_mm: bool


def with_unit(recording: Recording, unit: PupilUnit | None) -> Recording:
    """`unit` is the study's. An area changes twice as much as its diameter, so which it is must be known."""
    if len(recording.channels) > 2:
        raise EarbenchError(
            f"Any of {', '.join(recording.channels)} may be the pupil's size. Name one for each eye as channels in "
            "[physiology.pupil]."
        )
    if unit and recording.unit and (unit == "area") != (recording.unit == "area"):
        raise EarbenchError(
            f"It says that its sizes are {'diameters' if unit == 'area' else 'areas'}, but [physiology.pupil] has "
            f'unit = "{unit}". Remove that key, or correct the names in the file.'
        )
    if not (unit or recording.unit):
        sizes = recording.read(recording.channels, 0, len(recording.time_s))
        if len(seen := sizes[sizes > 0]) and not RANGE_MM[0] < np.median(seen) < RANGE_MM[1]:
            raise EarbenchError(
                f"Its sizes of about {np.median(seen):.4g} are no millimetres, and it does not say whether they are "
                'areas or diameters. Set unit = "area" or "diameter" in [physiology.pupil].'
            )
    return replace(recording, unit=unit or recording.unit or "mm")


def pupil_stretch(recording: Recording, start_s: float, end_s: float, baseline_s: float) -> PupilStretch:
    """Of a recording `with_unit`."""
    first, stop = np.searchsorted(recording.time_s, [start_s - baseline_s - MARGIN_S, end_s + MARGIN_S])
    sizes = recording.read(recording.channels, first, stop)
    diameters = np.sqrt(sizes.clip(0)) if recording.unit == "area" else sizes
    return PupilStretch(
        recording.time_s[first:stop] - start_s, diameters, end_s - start_s, recording.unit == "mm"
    )


def dilations(stretches: Sequence[PupilStretch], baseline_s: float) -> tuple[list[Dilation], float | None]:
    """One listener's trials, and their usual diameter in mm. If that is unknown, sizes are in percent of it."""
    medians = [np.median(seen) for each in stretches if len(seen := each.diameters[each.diameters > 0])]
    usual = float(np.median(medians)) if medians else _USUAL_MM
    is_in_mm = all(each.is_in_mm for each in stretches) and RANGE_MM[0] < usual < RANGE_MM[1]
    scale, found = 1 if is_in_mm else _USUAL_MM / usual, []
    for stretch in stretches:
        sizes_mm = stretch.diameters * scale
        # An eye that is shut or mistracked throughout is lost, and no sign of a wrong unit.
        sizes_mm = np.where((sizes_mm < RANGE_MM[0]) | (sizes_mm > RANGE_MM[1]), 0, sizes_mm)
        found.append(_dilation(stretch.time_s, sizes_mm, stretch.duration_s, baseline_s))
    if is_in_mm:
        return found, usual
    sizes = ("baseline", "mean", "peak", "trace")
    return [
        replace(own, **{key: getattr(own, key) * 100 / _USUAL_MM for key in sizes}) for own in found
    ], None


def _eye(time_s: np.ndarray, size_mm: np.ndarray, grid_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smooth size on the grid, and where it rests on valid samples. Rows without a number are not this eye's."""
    time_s, first = np.unique(time_s[np.isfinite(size_mm)], return_index=True)
    if len(time_s) < 10 or np.median(np.diff(time_s)) > 0.2:
        return np.full(len(grid_s), np.nan), np.zeros(len(grid_s), bool)
    clean = clean_pupil(time_ms=1000 * time_s, size_mm=size_mm[np.isfinite(size_mm)][first])
    gaps_s = gaps_at(time_s[clean.valid], grid_s)
    smooth = np.interp(grid_s, time_s, clean.smooth, np.nan, np.nan)
    # One lost sample of a fast tracker is no loss of the pupil.
    is_seen = gaps_s <= max(1.75 * np.median(np.diff(time_s)), 0.01)
    return np.where(gaps_s <= 0.25, smooth, np.nan), is_seen


def _both(eyes: list[np.ndarray]) -> np.ndarray:
    """Their mean. Where one eye is lost, the difference between the two is carried across, so that there is no step."""
    if len(eyes) == 1:
        return eyes[0]
    half = (eyes[0] - eyes[1]) / 2
    if not len(known := np.flatnonzero(np.isfinite(half))):
        return max(eyes, key=lambda eye: np.isfinite(eye).sum())
    half = np.interp(np.arange(len(half)), known, half[known])
    return np.where(np.isfinite(eyes[0]), eyes[0] - half, eyes[1] + half)
