"""Cross-correlation over a limited range of lags, block by block, so that its cost is linear in length."""

import numpy as np
import scipy

from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.ear import RATE_HZ, Counts, Floats
from earbench.evaluation.auditory.rows import empty_rows
from earbench.evaluation.auditory.sound import Sound

BAND_REACH = RATE_HZ // 10 - 1
_LONGEST_DELAY = 5 * RATE_HZ
_BLOCK = 20 * RATE_HZ
_GRID = 2**13  # few sizes of transform, so that SciPy's plans are used again

_DIGITS = 7
_SIZE = 4**_DIGITS
_HOP = _SIZE - 2 * BAND_REACH
_TURNS = np.exp(-2j * np.pi * np.arange(_SIZE) / _SIZE).astype(np.complex64)
_REVERSED = np.arange(_SIZE).reshape((4,) * _DIGITS).T.ravel()


def delay_of(processed: Sound, reference: Sound) -> int:
    """The samples by which the one is late, up to 5 s either way, in either polarity."""
    reach, block = min(reference.sample_count, _LONGEST_DELAY), min(reference.sample_count, _BLOCK)
    # Where all of the processed signal lies within the reference's time, the silence on its two sides can be one.
    needed = min(max(processed.sample_count, reference.sample_count) + reach, block + 2 * reach)
    size = _GRID * scipy.fft.next_fast_len(-(-needed // _GRID), real=True)
    means = [
        sum(piece.sum(dtype=float) for piece in x.pieces()) / x.sample_count for x in (reference, processed)
    ]
    total = np.zeros(size // 2 + 1, np.complex64)
    for start in range(0, reference.sample_count, block):
        one = reference.excerpt(start, start + block, less=means[0])
        other = processed.excerpt(start - reach, start - reach + size, less=means[1])
        total += scipy.fft.rfft(one, size).conj() * scipy.fft.rfft(other)
    correlations = np.resize(scipy.fft.irfft(total, size), 2 * reach + 1)
    return int(best_lags(np.abs(correlations)))


def band_correlations(reference: Floats, others: Floats, start: int) -> Floats:
    """A row for each band, over lags of `BAND_REACH` either way. At lag 0, `reference` lies on `others[start:]`."""
    one, other, sums = (empty_rows(2 * _SIZE) for _ in range(3))
    kernels.correlate(reference, others, start - BAND_REACH, _HOP, _TURNS, _REVERSED, one, other, sums)
    return one[2 * _REVERSED[: 2 * BAND_REACH + 1]].T / _SIZE


def best_lags(correlations: np.ndarray) -> Counts:
    """The samples by which each row is late."""
    return correlations.argmax(axis=-1) - correlations.shape[-1] // 2
