"""What the network's second stage hears of the single bins below 2 kHz, where a voice's harmonics lie apart."""

import numpy as np
import scipy

from earbench.compiled import compiled
from earbench.stimuli.processors.dnn_features import BANDS, BANK, Floats, band_power

FINE_STRIDE = 2
GROUPS, GROUP_BINS = 16, 4
FINE_BINS = GROUPS * GROUP_BINS
BIN_VIEWS = 8
"""A bin's level against its band and its past, and its likeness to its past, the next bin and its newest 8 ms."""
REACH_BINS = 2 * GROUP_BINS
"""A group hears its own bins and half of each neighbour's."""
TO_BINS = BANDS.weights[:, :FINE_BINS].astype(np.float32)
TO_HALF_GROUPS = TO_BINS.reshape(len(TO_BINS), 2 * GROUPS, -1).mean(axis=2)

_MARGIN = (REACH_BINS - GROUP_BINS) // 2
_SEEN_BINS = FINE_BINS + _MARGIN
_TO_SEEN = (BANDS.weights / BANDS.weights.sum(axis=1, keepdims=True))[:, :_SEEN_BINS].astype(np.float32)
# Undoes the turn of a steady tone at each bin's centre.
_TURN = np.exp(2j * np.pi * BANK.frequencies_hz[:_SEEN_BINS] * FINE_STRIDE * BANK.hop_s).astype(np.complex64)
_NEWEST = np.pad(BANK.windows[1] * BANK.windows[0].max() * 2, (BANK.window_length - BANK.delay_samples, 0))
_DEPTH = 1e-9


class BinFeatures:
    """Turns every second frame of one channel into the second stage's input."""

    def __init__(self) -> None:
        self._last = np.zeros((1, _SEEN_BINS + 1), np.complex128)

    def __call__(self, spectra: np.ndarray) -> Floats:
        """From (frames, HEARD_BINS), with none silent, to (frames, bins, BIN_VIEWS), which begin below 0 Hz."""
        frames = np.concatenate([self._last, spectra[:, : _SEEN_BINS + 1]])
        self._last = frames[-1:]
        bands = band_power(spectra)
        newest = scipy.fft.rfft(
            scipy.fft.irfft(spectra, BANK.window_length) * _NEWEST.astype(spectra.real.dtype)
        )
        features = _compare(frames, newest, bands @ _TO_SEEN, _DEPTH * bands.sum(axis=1), _TURN)
        features[:, _MARGIN:, :2] = np.log10(features[:, _MARGIN:, :2]).clip(-2.5, 2.5) * 1.5
        return features


@compiled(fastmath=True)
def _compare(
    frames: np.ndarray, newest: np.ndarray, around: np.ndarray, least: np.ndarray, turn: np.ndarray
) -> Floats:
    features = np.zeros((len(around), _MARGIN + _SEEN_BINS, BIN_VIEWS), np.float32)
    for frame in range(len(around)):
        for place in range(_SEEN_BINS):
            now, before, above = frames[frame + 1, place], frames[frame, place], frames[frame + 1, place + 1]
            power, row = _power(now) + least[frame], features[frame, _MARGIN + place]
            in_time = now * np.conj(before * turn[place]) * (3 / (power + _power(before)))
            in_frequency = now * np.conj(above) * (3 / (power + _power(above)))
            lately = now * np.conj(newest[frame, place]) * (3 / (power + _power(newest[frame, place])))
            row[0] = power / (around[frame, place] + least[frame])
            row[1] = power / (_power(before) + least[frame])
            row[2], row[3], row[4], row[5] = in_time.real, in_time.imag, in_frequency.real, in_frequency.imag
            row[6], row[7] = lately.real, lately.imag
    return features


@compiled(fastmath=True)
def _power(value: complex) -> float:
    return value.real**2 + value.imag**2
