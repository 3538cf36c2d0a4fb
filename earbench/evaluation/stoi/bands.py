"""From sound at 10 kHz, shaped (channels, samples), to the spectra of its speech, a second or two at a time."""

from collections.abc import Iterator

import numpy as np
import scipy
from numpy.typing import NDArray

from earbench.errors import EarbenchError
from earbench.evaluation.stoi.resampling import RATE_HZ
from earbench.stimuli.signal import Samples

SEGMENT_FRAMES = 30
CENTRES_HZ = 150 * 2 ** (np.arange(15) / 3)

_HOP = 128
_RISING, _FALLING = np.hanning(2 * _HOP + 2)[1:-1].reshape(2, _HOP)
_FFT_SIZE = 512
_EDGE_BINS = np.rint(150 * 2 ** ((np.arange(16) - 0.5) / 3) * _FFT_SIZE / RATE_HZ).astype(int)
BAND_OF_BIN = 1.0 * (np.digitize(np.arange(_FFT_SIZE // 2 + 1), _EDGE_BINS) == np.arange(1, 16)[:, None])
"""Shaped (bands, bins): 1 where a bin belongs to a band."""
_SPEECH_RANGE_DB = 40
_FRAMES_AT_ONCE = 64


def spoken_frames(reference: Samples, metric: str) -> NDArray[np.intp]:
    """Number the frames in which any channel is within 40 dB of its own strongest frame."""
    hops = _hops(reference)
    halves = hops**2 @ np.transpose([_RISING, _FALLING]) ** 2
    energies = halves[:, :-1, 0] + halves[:, 1:, 1]
    least = energies.max(axis=1, keepdims=True, initial=0) * 10 ** (-_SPEECH_RANGE_DB / 10)
    spoken = np.flatnonzero(np.any(energies > least, axis=0))
    if len(spoken) <= SEGMENT_FRAMES:
        raise EarbenchError(
            f"The reference is too short: {metric} needs 0.4 s of speech between pauses. Use longer material."
        )
    return spoken


def spoken_spectra(sound: Samples, spoken: NDArray[np.intp]) -> Iterator[NDArray[np.complex128]]:
    """Yield blocks of the shape (channels, frames, bins).

    The spoken frames are first joined by overlap-add, so each new frame draws on three of them. The last has no
    successor, and gives none.
    """
    hops = _hops(sound)
    padded = np.zeros((len(sound), _FRAMES_AT_ONCE, _FFT_SIZE))
    for first in range(0, len(spoken) - 1, _FRAMES_AT_ONCE):
        own = spoken[first : first + _FRAMES_AT_ONCE + 1]
        before = spoken[max(first - 1, 0) : first + len(own) - 1]
        joined = hops[:, own] * _RISING
        joined[:, -len(before) :] += hops[:, before + 1] * _FALLING
        frames = padded[:, : len(own) - 1]
        np.multiply(joined[:, :-1], _RISING, out=frames[..., :_HOP])
        np.multiply(joined[:, 1:], _FALLING, out=frames[..., _HOP : 2 * _HOP])
        yield scipy.fft.rfft(frames)


def _hops(sound: Samples) -> Samples:
    """A frame is two hops. As in the authors' code, none holds the last sample."""
    return sound[:, : (sound.shape[1] - 1) // _HOP * _HOP].reshape(len(sound), -1, _HOP)
