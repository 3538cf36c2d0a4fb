"""Two signals compared in short blocks, by the phase of their cross-spectra."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.stimuli.signal import Samples

BLOCK_S = 0.256
REACH_S = 0.04
"""A block shows delays up to this far from the one at which it was cut."""

_BAND_HZ = (80, 7800)
_FLOOR = 10 ** (-50 / 10)  # cells further below a signal's mean power hold no usable phase
_LOUD = 10 ** (-30 / 10)  # of the reference's strongest block
_HANN_VARIANCE = 35 / 18  # neighbouring bins under this window are not independent
_BLOCKS_AT_ONCE = 256


class Peaks(NamedTuple):
    """Of each correlation: where its peak is, its height over the RMS of the rest, and its height."""

    lags_s: Samples
    clarities: Samples
    heights: Samples


@dataclass(frozen=True)
class Blocks:
    """Phasors of length 1 or less, shaped (blocks, bins), for blocks that overlap by half."""

    phasors: np.ndarray
    bin_hz: float
    times_s: Samples
    is_loud: np.ndarray

    def agreement(self) -> Samples:
        """How well each block's waveforms match as they were cut, in standard deviations of chance."""
        chance = np.sqrt(_HANN_VARIANCE / 2 * np.vecdot(self.phasors, self.phasors).real)
        return self.phasors.real.sum(axis=1) / (chance + 1e-20)

    def advanced(self, chosen: np.ndarray, lags_s: Samples) -> np.ndarray:
        """The phasors of the chosen blocks, each without its lag."""
        phasors, turns_per_s = self.phasors[chosen], np.arange(self.phasors.shape[1]) * self.bin_hz
        for part in _parts(len(phasors)):
            angles = (2 * np.pi * (np.outer(lags_s[part], turns_per_s) % 1)).astype("f4")
            phasors[part] *= np.cos(angles) + 1j * np.sin(angles)
        return phasors

    def peaks(self, phasors: np.ndarray, *, in_phase: bool = False) -> Peaks:
        """By the correlation's envelope, which no polarity or phase shift moves; or `in_phase`, by itself."""
        size = scipy.fft.next_fast_len(phasors.shape[1] * (8 if in_phase else 2))
        step_s = 1 / (size * self.bin_hz)
        reach = round(REACH_S / step_s)
        found = []
        for part in np.split(phasors, range(_BLOCKS_AT_ONCE, len(phasors), _BLOCKS_AT_ONCE)):
            whole = scipy.fft.ifft(part, size, norm="forward")
            near = np.hstack([whole[:, -reach:], whole[:, : reach + 1]])
            curves = near.real if in_phase else np.abs(near)
            at = curves[:, 1:-1].argmax(axis=1) + 1
            before, top, after = (curves[np.arange(len(curves)), at + side] for side in (-1, 0, 1))
            vertex = np.clip((after - before) / (2 * (2 * top - before - after) + 1e-20), -1, 1)
            rest = np.sqrt(np.mean(curves**2, axis=1)) + 1e-20
            found.append([(at + vertex - reach) * step_s, top / rest, top])
        return Peaks(*np.hstack(found))


def compare_blocks(reference: Samples, processed: Samples, rate_hz: int, delay: int) -> Blocks:
    """Cut one channel of each signal into blocks, those of `processed` later by `delay`."""
    length = scipy.fft.next_fast_len(round(BLOCK_S * rate_hz), real=True)
    hop = length // 2
    # Zeros around the signals give their ends as much weight as the rest.
    count = len(reference) + 2 * hop + 1
    ours, ours_power = _phasors(reference, hop // 2, count, length, rate_hz)
    theirs, _ = _phasors(processed, hop // 2 - delay, count, length, rate_hz)
    theirs *= np.conjugate(ours, out=ours)
    times_s = (np.arange(len(ours)) + 0.5) * hop / rate_hz
    return Blocks(theirs, rate_hz / length, times_s, ours_power > _LOUD * ours_power.max())


def _phasors(
    samples: Samples, at: int, count: int, length: int, rate_hz: int
) -> tuple[np.ndarray, np.ndarray]:
    """Place the samples `at` a point among `count` zeros. Return each block's levelled spectrum, and its power."""
    placed = np.zeros(count, np.float32)  # Single precision is ample to find a peak, and twice as fast.
    own = samples[max(-at, 0) : max(count - at, 0)]
    if peak := max(own.max(initial=0), -own.min(initial=0)):
        np.divide(own, peak, out=placed[max(at, 0) :][: len(own)])
    lowest, highest = (int(min(hz, 0.48 * rate_hz) * length / rate_hz) for hz in _BAND_HZ)
    frames, window = sliding_window_view(placed, length)[:: length // 2], _window(length)
    spectra = np.zeros((len(frames), highest), np.complex64)
    for part in _parts(len(frames)):
        spectra[part, lowest:] = scipy.fft.rfft(frames[part] * window)[:, lowest:highest]
    powers = np.vecdot(spectra.view("f4"), spectra.view("f4"))
    floor = powers.mean() / highest * _FLOOR + 1e-30
    for part in _parts(len(frames)):
        spectra[part] *= 1 / np.sqrt(spectra[part].real ** 2 + spectra[part].imag ** 2 + floor)
    return spectra, powers


@cache
def _window(length: int) -> np.ndarray:
    return np.hanning(length).astype("f4")


def _parts(block_count: int) -> list[slice]:
    """Few enough blocks for their temporary arrays to stay small."""
    return [slice(first, first + _BLOCKS_AT_ONCE) for first in range(0, block_count, _BLOCKS_AT_ONCE)]
