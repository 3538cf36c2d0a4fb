"""Phase-inversion takes brought to the same time, to a fraction of a sample.

Two takes share their speech with the same sign and their noise with the opposite sign, so their correlation
has either sign and may vanish. At one time and frequency, though, one of the two usually dominates. The
*square* of the short-time cross-spectrum is the same for both signs, and its phase is twice the offset's.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.errors import EarbenchError
from earbench.evaluation.pairs import frame_powers, split_channels
from earbench.stimuli.alignment import find_delay
from earbench.stimuli.delay_course import follow_delay
from earbench.stimuli.output_timing import describe_change
from earbench.stimuli.signal import Samples, Signal

_FRAME_S = 0.032
_MOST_FRAMES = 2048
_GROUPS = 16  # stretches of time, whose scatter gives the standard error
_POOLS = 4
_PEAK_STEPS = 16  # per sample, in the search for the peak
_BAND_HZ = (100, 9000)
_FLOOR = 10 ** (-60 / 10)  # cells further below the mean power hold no usable phase
_CLEAR = 7  # standard deviations of chance
_SIGNIFICANT = 4  # standard errors
# An offset of 0.5 µs leaks -38 dB at 8 kHz and -56 dB at 1 kHz.
_NEGLIGIBLE_S = 0.5e-6
_MOST_DRIFT_S = 5e-6
_LEAST_DROPOUT_S = 0.001  # smaller slips show as drift
_BLOCK_S, _BLOCKS, _BLOCK_REACH_S = 0.128, 24, 5
_STEADY_DB = 1.0


@dataclass(frozen=True)
class _Estimate:
    offset: float
    standard_error: float
    clarity: float


class MovedTake(NamedTuple):
    """A take at the time and length of the first, how late each channel was, and the samples that it covers."""

    signal: Signal
    offsets: list[float]
    span: tuple[int, int]


def in_time_with(first: Signal, take: Signal, what: str) -> MovedTake:
    """Move each channel by its own offset, and remove a steady drift."""
    rows, offsets, stop = [], [], first.sample_count
    for ours, theirs in zip(split_channels(first), split_channels(take), strict=True):
        try:
            offset = find_take_offset(first=ours, other=theirs, what=what)
        except EarbenchError:
            # The takes may be stretched against each other, which the speech or the noise in them shows.
            course = follow_delay(ours, theirs, find_delay(reference=ours, processed=theirs))
            if not course.drift or course.change_s:
                raise
            theirs = course.steadied(theirs)
            offset = find_take_offset(first=ours, other=theirs, what=what)
        rows.append(advanced(theirs, offset, first.sample_count).pascals[0])
        offsets.append(offset)
        stop = min(stop, math.floor(theirs.sample_count - offset))
    return MovedTake(first.with_pascals(rows), offsets, (math.ceil(-min(0, *offsets)), stop))


def find_take_offset(*, first: Signal, other: Signal, what: str) -> float:
    """Return the samples by which `other` is late. Refuse takes that drift, or that share no signal."""
    correlation_peak = find_delay(reference=first, processed=other)
    # Small offsets are left to the fine estimate, which prefers the smallest where a tone allows several.
    candidates = [0] + [
        candidate
        for candidate in (correlation_peak, _delay_by_blocks(first, other))
        if abs(candidate) > _frame_length(first) // 16
    ]
    are_steady = _is_steady(first) and _is_steady(other)
    for pooled in (False, True) if are_steady else (False,):
        trials = {at: _squared_cross_spectra(first, other, at, pooled) for at in candidates}
        coarse, cells = max(trials.items(), key=lambda trial: _estimate(trial[1]).clarity)
        if _estimate(cells).clarity >= _CLEAR:
            break
    else:
        if are_steady and first.sample_count == other.sample_count:
            # Two steady noises at 0 dB in every band give independent takes, and 0 dB at any offset.
            return float(correlation_peak)
        raise EarbenchError(
            f"{what} cannot be aligned with the first take: they seem to share no signal. "
            "Check that both hold the same speech and noise."
        )
    offset = _refined(first, other, coarse, cells, pooled, what)
    course = follow_delay(split_channels(first)[0], split_channels(other)[0], round(offset))
    if abs(course.change_s) > _LEAST_DROPOUT_S:
        raise EarbenchError(
            f"{what} slips against the first take, so speech and noise cannot be told apart: its "
            f"{describe_change(course)}. Play and record without dropouts."
        )
    return offset


def find_small_offset(*, first: Signal, other: Signal, what: str) -> float | None:
    """As `find_take_offset`, for takes of speech within 2 ms of each other. None if they are not."""
    cells = _squared_cross_spectra(first, other, 0, pooled=False)
    return _refined(first, other, 0, cells, False, what) if _estimate(cells).clarity >= _CLEAR else None


def _refined(first: Signal, other: Signal, coarse: int, cells: np.ndarray, pooled: bool, what: str) -> float:
    found = _estimate(cells)
    if round(found.offset):
        coarse += round(found.offset)
        cells = _squared_cross_spectra(first, other, coarse, pooled)
        found = _estimate(cells)
    _check_drift(cells, first.rate_hz, what)
    offset = coarse + found.offset
    unsure = max(_SIGNIFICANT * found.standard_error, _NEGLIGIBLE_S * first.rate_hz)
    return float(round(offset)) if abs(offset - round(offset)) < unsure else offset


def advanced(signal: Signal, offset: float, sample_count: int) -> Signal:
    """Return `sample_count` samples from `offset` on, which may lie between samples."""
    whole = round(offset)
    if offset != whole:
        size = scipy.fft.next_fast_len(signal.sample_count + signal.rate_hz // 10, real=True)
        turn = np.exp(2j * np.pi * scipy.fft.rfftfreq(size) * (offset - whole))
        moved = scipy.fft.irfft(scipy.fft.rfft(signal.pascals, size) * turn, size)
        signal = signal.with_pascals(moved[:, : signal.sample_count])
    return signal.excerpt(whole, whole + sample_count)


def _frame_length(signal: Signal) -> int:
    return 2 * round(_FRAME_S * signal.rate_hz / 2)


def _squared_cross_spectra(first: Signal, other: Signal, offset: int, pooled: bool) -> np.ndarray:
    """Return phasors of length 1 or less, shaped (frames, bins), averaged over the channels.

    In steady signals the sign does not change with time, so frames can be `pooled` before they are squared.
    """
    length = _frame_length(first)
    start, stop = max(0, -offset), min(first.sample_count, other.sample_count - offset)
    count = min((stop - start) // length, _MOST_FRAMES)
    if count < 2:
        return np.zeros((2, length // 2 + 1), dtype=complex)
    starts = np.linspace(start, stop - length, count).astype(int)
    frequencies_hz = scipy.fft.rfftfreq(length, 1 / first.rate_hz)
    in_band = (frequencies_hz > _BAND_HZ[0]) & (frequencies_hz < min(_BAND_HZ[1], 0.48 * first.rate_hz))
    cells = []
    for ours, theirs in zip(first.pascals, other.pascals, strict=True):
        one, two = (
            scipy.fft.rfft(sliding_window_view(samples, length)[at] * np.hanning(length)) * in_band
            for samples, at in ((ours, starts), (theirs, starts + offset))
        )
        # Cells of like magnitude, in which speech or noise alone dominates, count most.
        power = (np.abs(one) ** 2 + np.abs(two) ** 2) / 2
        cross = two * one.conj() / (power + power.mean() * _FLOOR + np.finfo(float).tiny)
        if pooled:
            cross = np.array([part.mean(axis=0) for part in np.array_split(cross, min(_POOLS, count))])
        cells.append(cross**2)
    return np.mean(cells, axis=0)


def _estimate(cells: np.ndarray) -> _Estimate:
    chance = np.sqrt(np.sum(np.abs(cells) ** 2))
    if not chance:
        return _Estimate(0.0, np.inf, 0.0)
    groups = np.array([part.sum(axis=0) for part in np.array_split(cells, min(_GROUPS, len(cells)))])
    length = 2 * (cells.shape[1] - 1)
    size = length * _PEAK_STEPS
    doubled_lags = scipy.fft.fftfreq(size, 1 / length)
    curve = scipy.fft.irfft(groups.sum(axis=0), size) * (1 - np.abs(doubled_lags) / length)
    offset = doubled_lags[np.argmax(curve)] / 2
    slopes = 4 * np.pi * scipy.fft.rfftfreq(length)
    turned = groups * np.exp(1j * slopes * offset)
    # One step of Newton's method finds the top of the peak.
    pulls, curvature = turned.imag @ slopes, (turned.real @ slopes**2).sum()
    if curvature <= 0:
        return _Estimate(0.0, np.inf, 0.0)
    standard_error = pulls.std(ddof=1) * np.sqrt(len(pulls)) / curvature
    return _Estimate(offset - pulls.sum() / curvature, standard_error, turned.real.sum() / chance)


def _check_drift(cells: np.ndarray, rate_hz: int, what: str) -> None:
    parts = [_estimate(part) for part in np.array_split(cells, min(4, len(cells) // 2))]
    clear = [part for part in parts if part.clarity >= _CLEAR]
    if len(clear) < 2:
        return
    early, late = min(clear, key=lambda part: part.offset), max(clear, key=lambda part: part.offset)
    drift = late.offset - early.offset
    # Drift widens the scatter within each part too, so a drift of a whole sample needs no further proof.
    scatter = min(_SIGNIFICANT * np.hypot(early.standard_error, late.standard_error), 1)
    if drift > _MOST_DRIFT_S * rate_hz + scatter:
        raise EarbenchError(
            f"{what} drifts against the first take, by {drift:.1f} samples or more, so speech and noise "
            "cannot be told apart. Play and record on one clock, without dropouts."
        )


def _delay_by_blocks(first: Signal, other: Signal) -> int:
    """Correlate short blocks and add the squares, so that blocks of speech and of noise do not cancel."""
    length, reach = round(_BLOCK_S * first.rate_hz), round(_BLOCK_REACH_S * first.rate_hz)
    ours, theirs = (np.diff(signal.pascals[0]).astype(np.float32) for signal in (first, other))
    theirs = np.pad(theirs, (reach, reach + max(len(ours) - len(theirs), 0)))
    size = scipy.fft.next_fast_len(2 * reach + length, real=True)
    strength = np.zeros(2 * reach + 1)
    for start in np.linspace(0, len(ours) - length, _BLOCKS).astype(int):
        block, around = ours[start : start + length], theirs[start : start + length + 2 * reach]
        cross = scipy.fft.rfft(around, size) * scipy.fft.rfft(block, size).conj()
        phases = cross / (np.abs(cross) + np.finfo(np.float32).tiny)
        strength += scipy.fft.irfft(phases, size)[: len(strength)] ** 2
    return int(np.argmax(strength)) - reach


def _is_steady(signal: Signal) -> bool:
    powers: Samples = frame_powers(signal)
    per_tenth_s = powers[: len(powers) // 10 * 10].reshape(-1, 10).mean(axis=1)
    return bool(per_tenth_s.all() and np.std(10 * np.log10(per_tenth_s)) < _STEADY_DB)
