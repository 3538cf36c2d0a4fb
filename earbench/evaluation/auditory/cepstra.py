"""The shape of the auditory spectrum over time, which all indices compare."""

import numpy as np
import scipy

from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.ear import BANDS, Counts, Floats
from earbench.evaluation.auditory.rows import empty_rows
from earbench.stimuli.signal import Samples

AUDIBLE_DB = 2.5
RIPPLES = 5

_FRAMES_AT_ONCE = 2**15
_COSINES = np.cos(np.outer(np.linspace(0, np.pi, BANDS), 1 + np.arange(RIPPLES)))
_SHAPES = (_COSINES / np.linalg.norm(_COSINES, axis=0)).astype(np.float32)


def smoothed(levels_db: Floats, starts: Counts, window: Floats) -> Floats:
    """Each band's mean under a window at each start."""
    means = empty_rows(len(starts))
    kernels.sum_windowed(levels_db, starts, window / window.sum(), means)
    return means


def audible(levels_db: Floats) -> np.ndarray:
    """Whether each frame is more than a pause, by the mean of its bands' amplitudes."""
    return np.exp(levels_db * np.float32(np.log(10) / 20)).mean(axis=1) > 10 ** (AUDIBLE_DB / 20)


def cepstra(levels_db: Floats) -> Floats:
    """How much of five spectral ripples, from a tilt to 2.5 cycles, each frame holds: (ripples, frames)."""
    return _SHAPES.T @ levels_db.T


def likeness(wanted: Floats, given: Floats) -> float:
    """The mean size of the correlations between the two's rows."""
    return float(_likeness(_moments(*(rows - rows.mean(axis=1, keepdims=True) for rows in (wanted, given)))))


def modulation_likeness(wanted: Floats, given: Floats, filters: Floats) -> Samples:
    """The same for the rows' movements about their means, after each of the filters, which are centred rows."""
    count, half = wanted.shape[1], filters.shape[1] // 2
    size = scipy.fft.next_fast_len(min(count, _FRAMES_AT_ONCE) + 2 * half, real=True)
    responses, means = (
        scipy.fft.rfft(filters, size),
        [rows.mean(axis=1, keepdims=True) for rows in (wanted, given)],
    )
    moments = np.zeros((6, len(filters), len(wanted)))
    for start in range(0, count, _FRAMES_AT_ONCE):
        first, stop = max(start - half, 0), min(start + _FRAMES_AT_ONCE, count)
        centred = [
            rows[:, first : stop + half] - mean for rows, mean in zip((wanted, given), means, strict=True)
        ]
        for ripple, both in enumerate(scipy.fft.rfft(np.stack(centred, axis=1), size)):
            filtered = scipy.fft.irfft(both[:, None] * responses, size)
            moments[..., ripple] += _moments(*filtered[..., half + start - first : half + stop - first])
    return _likeness(moments)


def _moments(x: Floats, y: Floats) -> Samples:
    sums = x.sum(axis=-1), y.sum(axis=-1), np.vecdot(x, x), np.vecdot(y, y), np.vecdot(x, y)
    return np.array([np.full(x.shape[:-1], x.shape[-1]), *sums], float)


def _likeness(moments: Samples) -> Samples:
    """A row that does not vary is like no other."""
    count, x, y, xx, yy, xy = moments
    energies = xx - x * x / count, yy - y * y / count
    scales = np.sqrt(np.where(np.minimum(*energies) > 1e-12, np.multiply(*energies), np.inf))
    return np.minimum((np.abs(xy - x * y / count) / scales).mean(axis=-1), 1)
