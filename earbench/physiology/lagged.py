"""Ridge regression on time-lagged signals, without ever building the matrix of lags.

A trial's matrix X has a row per sample: every channel at every lag, zero past the trial's edges, and then a 1.
"""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from earbench.errors import EarbenchError

_MOST_ITERATIONS = 50
_TOLERANCE = 1e-9
_BLOCKS_AT_ONCE = 128


class Lagged:
    """One trial of shape (samples, channels). The row of sample t holds the samples t + first to t + last."""

    def __init__(self, samples: np.ndarray, lags: tuple[int, int]) -> None:
        self.samples, self.lags = samples, lags
        self.count, self.lag_count = len(samples), lags[1] - lags[0] + 1
        self.width = self.lag_count * samples.shape[1] + 1
        self._reach = _stretch(samples, lags[0], self.count + lags[1])

    def times(self, weights: np.ndarray) -> np.ndarray:
        """X w, for each row of `weights`."""
        filtered = weights[:, :-1].reshape(-1, self._reach.shape[1]) @ self._reach.T
        return self._skewed(filtered).sum(axis=1) + weights[:, -1:]

    def transposed_times(self, signals: np.ndarray) -> np.ndarray:
        """X' y, for each row of `signals`."""
        shifted = np.zeros((len(signals) * self.lag_count, len(self._reach)))
        self._skewed(shifted)[:] = signals[:, None]
        return np.c_[(shifted @ self._reach).reshape(len(signals), -1), signals.sum(axis=1)]

    def rows_outside(self) -> np.ndarray:
        """The rows that X would have before the first sample and after the last, without their 1."""
        first, last = self.lags
        spans = (min(-last, 0), 0), (self.count, self.count + max(-first, 0))
        rows = [
            sliding_window_view(_stretch(self.samples, start + first, stop + last), self.lag_count, axis=0)
            for start, stop in spans
            if stop > start
        ]
        return np.vstack(
            [np.empty((0, self.width - 1)), *(each.swapaxes(1, 2).reshape(len(each), -1) for each in rows)]
        )

    def _skewed(self, rows: np.ndarray) -> np.ndarray:
        """A view as (signals, lags, samples), in which each lag's row starts one sample later."""
        row, step = rows.strides
        shape = len(rows) // self.lag_count, self.lag_count, self.count
        return as_strided(rows, shape, (row * self.lag_count, row + step, step))


def cross_products(trials: Sequence[Lagged]) -> np.ndarray:
    """The sum of X'X. But for the rows outside a trial, a block depends only on the difference of its two lags."""
    lag_count, channels, width = trials[0].lag_count, trials[0].samples.shape[1], trials[0].width
    by_difference = _correlations([trial.samples for trial in trials], lag_count)
    products = np.empty((width, width))
    strip = np.hstack([*by_difference[:0:-1].swapaxes(1, 2), *by_difference])
    for lag in range(lag_count):
        start = (lag_count - 1 - lag) * channels
        products[lag * channels : (lag + 1) * channels, :-1] = strip[:, start : start + width - 1]
    outside = np.vstack([trial.rows_outside() for trial in trials])
    products[:-1, :-1] -= outside.T @ outside
    products[-1] = products[:, -1] = sum(
        trial.transposed_times(np.ones((1, trial.count)))[0] for trial in trials
    )
    return products


def factored(products: np.ndarray, penalty: float) -> tuple[np.ndarray, bool]:
    """Cholesky's factor, with the penalty on every weight but the constant."""
    penalised = products.copy()
    penalised[np.diag_indices(len(products) - 1)] += penalty
    try:
        return scipy.linalg.cho_factor(penalised.T, overwrite_a=True, check_finite=False)
    except scipy.linalg.LinAlgError:
        raise EarbenchError(
            "The channels and lags cannot be told apart, as after an average reference. Use a larger `ridge`."
        ) from None


def solved(factor: tuple[np.ndarray, bool], rows: np.ndarray) -> np.ndarray:
    return scipy.linalg.cho_solve(factor, rows.T, check_finite=False).T


def weights_without(
    trials: Sequence[Lagged], products: np.ndarray, targets: np.ndarray, left_out: np.ndarray, penalty: float
) -> np.ndarray:
    """Solve many regressions at once, each without some trials, by conjugate gradients.

    Each has a row of `targets`, which is X'y of its training trials, and a row of `left_out`, which marks the other
    trials. `penalty` counts once for each training trial. The factor of all trials' `products` is so nearly right
    for each that a few iterations do.
    """
    penalties = penalty * (~left_out).sum(axis=1)
    factor = factored(products, float(np.median(penalties)))

    def applied(weights: np.ndarray, which: np.ndarray) -> np.ndarray:
        result = weights @ products
        result[:, :-1] += penalties[which, None] * weights[:, :-1]
        for trial, is_out in zip(trials, left_out[which].T, strict=True):
            if is_out.any():
                result[is_out] -= trial.transposed_times(trial.times(weights[is_out]))
        return result

    weights, residuals = np.zeros_like(targets), targets.copy()
    directions = solved(factor, residuals)
    sizes = np.einsum("sw,sw->s", residuals, directions)
    enough = _TOLERANCE**2 * sizes
    for _ in range(_MOST_ITERATIONS):
        if not len(going := np.flatnonzero(sizes > enough)):
            break
        change = applied(directions[going], going)
        steps = (sizes[going] / np.einsum("sw,sw->s", directions[going], change))[:, None]
        weights[going] += steps * directions[going]
        residuals[going] -= steps * change
        guesses = solved(factor, residuals[going])
        new_sizes = np.einsum("sw,sw->s", residuals[going], guesses)
        directions[going] = guesses + (new_sizes / sizes[going])[:, None] * directions[going]
        sizes[going] = new_sizes
    # Where one trial weighs as much as all others, the iterations are slow, and a factor of its own is quicker.
    slow = ~(sizes <= enough)
    for is_out in np.unique(left_out[slow], axis=0):
        own = slow & (left_out == is_out).all(axis=1)
        kept = cross_products([trial for trial, out in zip(trials, is_out, strict=True) if not out])
        weights[own] = solved(factored(kept, penalties[own][0]), targets[own])
    return weights


def _correlations(trials: Sequence[np.ndarray], count: int) -> np.ndarray:
    """For each difference d below `count`: the sum of x[t] x[t + d]' over all trials, by the spectra of blocks."""
    size, channels = scipy.fft.next_fast_len(8 * count, real=True), trials[0].shape[1]
    step, spectrum = size - count + 1, np.zeros((size // 2 + 1, channels, channels), complex)
    for samples in trials:
        for start in range(0, len(samples), step * _BLOCKS_AT_ONCE):
            block_count = min(-(-(len(samples) - start) // step), _BLOCKS_AT_ONCE)
            part = _stretch(samples, start, start + block_count * step + count - 1)
            blocks = sliding_window_view(part, size, axis=0)[::step].transpose(2, 0, 1)
            early, late = scipy.fft.rfft(blocks[:step], size, axis=0), scipy.fft.rfft(blocks, axis=0)
            spectrum += early.conj().swapaxes(1, 2) @ late
    return scipy.fft.irfft(spectrum, size, axis=0)[:count]


def _stretch(samples: np.ndarray, start: int, stop: int) -> np.ndarray:
    part = np.zeros((stop - start, samples.shape[1]))
    first, last = max(start, 0), min(stop, len(samples))
    if first < last:
        part[first - start : last - start] = samples[first:last]
    return part
