"""From two ears' sound to their power envelopes in third-octave bands, a few seconds at a time."""

from collections.abc import Iterator

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbench.stimuli.signal import Samples, Signal

RATE_HZ = 10_000
HOP = 128
CENTRES_HZ = 150 * 2 ** (np.arange(15) / 3)

_WINDOW = np.hanning(2 * HOP + 2)[1:-1]
_FFT_SIZE = 512
_EDGE_BINS = np.rint(150 * 2 ** ((np.arange(16) - 0.5) / 3) * _FFT_SIZE / RATE_HZ).astype(int)
_SPEECH_RANGE_DB = 40
_FRAMES_PER_BLOCK = 512
_LONGEST_BY_FOURIER_S = 60


def at_model_rate(sound: Signal) -> Signal:
    """In a sentence, one frame that crosses the limit for pauses can move the score by 0.007.

    So sentences get the very samples that published scores rest on: by Fourier transform, one more than fit.
    """
    if sound.rate_hz == RATE_HZ or sound.duration_s > _LONGEST_BY_FOURIER_S:
        return sound.resampled(RATE_HZ)
    return Signal(
        scipy.signal.resample(sound.pascals, int(sound.sample_count * (RATE_HZ / sound.rate_hz) + 1), axis=1),
        RATE_HZ,
    )


def spoken_frames(reference: Signal) -> NDArray[np.bool_]:
    """Return, for each frame, whether either ear is within 40 dB of its own strongest frame."""
    energies = np.hstack([np.sum(frames**2, axis=2) for frames in _windowed_frames(reference)])
    return np.any(energies > energies.max(axis=1, keepdims=True) * 10 ** (-_SPEECH_RANGE_DB / 10), axis=0)


def band_envelopes(sound: Signal, spoken: NDArray[np.bool_]) -> Samples:
    """Return the shape (bands, frames, 4): left power, right power, and the two parts of their cross-power.

    The spoken frames are first joined by overlap-add, so each new frame draws on three of them. The last has no
    successor, and gives none.
    """
    envelopes = np.empty((len(CENTRES_HZ), np.count_nonzero(spoken) - 1, 4))
    kept, done = np.zeros((2, 1, 2 * HOP)), 0
    for block, frames in enumerate(_windowed_frames(sound)):
        wanted = spoken[block * _FRAMES_PER_BLOCK : (block + 1) * _FRAMES_PER_BLOCK]
        kept = np.concatenate([kept[:, -2:], frames[:, wanted]], axis=1)
        hops = kept[:, :-1, HOP:] + kept[:, 1:, :HOP]
        joined = np.concatenate([hops[:, :-1], hops[:, 1:]], axis=2)
        left, right = scipy.fft.rfft(joined * _WINDOW, _FFT_SIZE)[..., : _EDGE_BINS[-1]]
        cross = left * right.conj()
        per_bin = left.real**2 + left.imag**2, right.real**2 + right.imag**2, cross.real, cross.imag
        for part, powers in enumerate(per_bin):
            envelopes[:, done : done + len(left), part] = np.add.reduceat(powers, _EDGE_BINS[:-1], axis=1).T
        done += len(left)
    return envelopes


def _windowed_frames(sound: Signal) -> Iterator[Samples]:
    """Blocks of the shape (ears, frames, samples)."""
    starts = range(0, sound.sample_count - 2 * HOP, HOP)
    for first in range(0, len(starts), _FRAMES_PER_BLOCK):
        block = starts[first : first + _FRAMES_PER_BLOCK]
        samples = sound.pascals[:, block[0] : block[-1] + 2 * HOP]
        yield sliding_window_view(samples, 2 * HOP, axis=1)[:, ::HOP] * _WINDOW
