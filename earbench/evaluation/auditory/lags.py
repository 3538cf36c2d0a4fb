"""Cross-correlation over a limited range of lags, block by block, so that its cost is linear in length."""

import numpy as np
import scipy

from earbench.evaluation.auditory.ear import Counts, Floats

_BLOCK_IN_REACHES = 4.8


class Template:
    """Columns of samples to be looked for in others, up to `reach` samples earlier or later."""

    def __init__(self, columns: Floats, reach: int) -> None:
        blocks = int(np.ceil(len(columns) / (_BLOCK_IN_REACHES * reach)))
        self._reach, self._hop = reach, int(np.ceil(len(columns) / blocks))
        self._size = scipy.fft.next_fast_len(self._hop + 2 * reach, real=True)
        self._spectra = []
        block = np.empty((self._size, columns.shape[1]), np.float32)
        for start in range(0, len(columns), self._hop):
            spectra = _spectra(columns[start : start + self._hop], 0, block)
            self._spectra.append(np.conjugate(spectra, out=spectra))

    def correlations(self, others: Floats, start: int = 0) -> Floats:
        """A row for each column, over lags from -reach to reach. At lag 0 the template lies on `others[start:]`."""
        total = np.zeros_like(self._spectra[0])
        block = np.empty((self._size, others.shape[1]), np.float32)
        for number, spectra in enumerate(self._spectra):
            products = _spectra(others, start + number * self._hop - self._reach, block)
            products *= spectra
            total += products
        return scipy.fft.irfft(total, self._size)[:, : 2 * self._reach + 1]


def _spectra(columns: Floats, start: int, block: Floats) -> np.ndarray:
    """Transform the rows from `start` on, padded with silence in `block` where they do not fill it."""
    rows, before = columns[max(start, 0) : start + len(block)], max(-start, 0)
    if len(rows) == len(block):
        return scipy.fft.rfft(rows.T)
    block[:] = 0
    block[before : before + len(rows)] = rows
    return scipy.fft.rfft(block.T)


def best_lags(correlations: np.ndarray) -> Counts:
    """The samples by which each column is late."""
    return correlations.argmax(axis=-1) - correlations.shape[-1] // 2
