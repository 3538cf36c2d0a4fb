"""The shape of the auditory spectrum over time, which all indices compare."""

from collections.abc import Iterator

import numpy as np
import scipy

from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.ear import BANDS, Counts, Floats

AUDIBLE_DB = 2.5

_COSINES = np.cos(np.outer(np.linspace(0, np.pi, BANDS), np.arange(1, 6)))
_SHAPES = (_COSINES / np.linalg.norm(_COSINES, axis=0)).astype(np.float32)


def smoothed(levels_db: Floats, starts: Counts, window: Floats) -> Floats:
    """Each band's mean under a window at each start."""
    means = np.zeros((len(starts), BANDS), np.float32)
    kernels.add_windowed(levels_db, starts, window / window.sum(), means)
    return means


def audible(levels_db: Floats) -> np.ndarray:
    """Whether each frame is more than a pause, by the mean of its bands' amplitudes."""
    return np.exp(levels_db * np.float32(np.log(10) / 20)).mean(axis=1) > 10 ** (AUDIBLE_DB / 20)


def cepstra(levels_db: Floats) -> Floats:
    """How much of five spectral ripples, from a tilt to 2.5 cycles, each frame holds: (ripples, frames)."""
    return _SHAPES.T @ levels_db.T


def modulations(shapes: Floats, filters: list[Floats]) -> Iterator[Floats]:
    """The ripples' movements about their means, through each of the filters without its delay."""
    count = shapes.shape[1]
    size = scipy.fft.next_fast_len(count + max(map(len, filters)), real=True)
    spectra = scipy.fft.rfft(shapes - shapes.mean(axis=1, keepdims=True), size)
    for taps in filters:
        yield scipy.fft.irfft(spectra * scipy.fft.rfft(taps, size), size)[:, len(taps) // 2 :][:, :count]


def standardised(rows: Floats) -> Floats:
    """Give each row a mean of 0 and a length of 1; one that does not vary becomes zeros."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt((centred * centred).sum(axis=1, keepdims=True))
    return centred / np.where(lengths > 1e-6, lengths, np.inf)


def likeness(standard: Floats, rows: Floats) -> float:
    """The mean size of the correlations between the rows of `standard`, already standardised, and `rows`."""
    return min(float(np.abs((standard * standardised(rows)).sum(axis=1)).mean()), 1.0)
