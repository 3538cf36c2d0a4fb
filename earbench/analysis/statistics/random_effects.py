"""What linear and binomial mixed models share: their random terms, where these lie in memory, and the fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from earbench.errors import EarbenchError

MOST_PARAMETERS = 120
MOST_CROSSED_EFFECTS = 2500
MOST_BLOCK_VALUES = 15_000_000
SINGULAR_BELOW = 1e-4
LARGEST_THETA = 1e4


@dataclass(frozen=True)
class RandomTerm:
    """Each row's level, counted from 0, and the columns whose correlated coefficients vary by level."""

    codes: np.ndarray
    columns: np.ndarray

    @property
    def n_levels(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def width(self) -> int:
        return self.columns.shape[1]


@dataclass(frozen=True)
class MixedFit:
    """`covariance` is that of the `coefficients`. `random_covariances` and `singular` follow the terms.

    Each matrix in `covariance_errors` is the change in `covariance` for one independent standard error of
    the variance parameters. `criterion` is that of REML or, in a binomial model, minus twice the log likelihood.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    covariance_errors: np.ndarray
    random_covariances: list[np.ndarray]
    residual_variance: float
    residuals: np.ndarray
    criterion: float
    singular: list[bool]
    converged: bool

    def estimate(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The estimate, standard error and df of each row's weighted sum of the coefficients."""
        variance = np.sum(weights @ self.covariance * weights, axis=-1)
        errors = np.sum(weights @ self.covariance_errors * weights, axis=-1)
        return weights @ self.coefficients, np.sqrt(variance), 2 * variance**2 / np.sum(errors**2, axis=0)

    def f_test(self, weights: np.ndarray) -> tuple[int, float, float, float]:
        """df1, df2, F and p for the hypothesis that all rows are zero (Fai and Cornelius 1996)."""
        _, directions = scipy.linalg.eigh(weights @ self.covariance @ weights.T)
        estimate, se, df = self.estimate(directions.T @ weights)
        f, df1 = float(np.mean((estimate / se) ** 2)), len(df)
        if np.ptp(df) < 1e-8:
            df2 = float(df[0])
        elif df.min() <= 2:
            df2 = 2.0
        else:
            expected = float(np.sum(df / (df - 2)))
            df2 = 2 * expected / (expected - df1)
        return df1, df2, f, float(scipy.special.fdtrc(df1, df2, f))


class EffectLayout:
    """Where each random effect lies when the blocks are the levels in `block_of_row`.

    The entries give the row, column and parameter of each element of the Cholesky factors.
    """

    def __init__(self, terms: Sequence[RandomTerm], block_of_row: np.ndarray) -> None:
        self.block_of_row, self.n_blocks = block_of_row, int(block_of_row.max()) + 1
        self.places: list[tuple[bool, np.ndarray]] = []
        entries = {nested: [np.zeros((3, 0), dtype=int)] for nested in (True, False)}
        sizes, n_parameters = {True: 0, False: 0}, 0
        for term in terms:
            block_of_level = np.zeros(term.n_levels, dtype=int)
            block_of_level[term.codes] = block_of_row
            nested = bool((block_of_level[term.codes] == block_of_row).all())
            slots = np.arange(term.n_levels)
            if nested:
                order = np.argsort(block_of_level, kind="stable")
                slots[order] = slots - np.searchsorted(block_of_level[order], block_of_level[order])
            starts = sizes[nested] + term.width * np.arange(slots.max() + 1)
            for row, column in zip(*np.tril_indices(term.width), strict=True):
                entries[nested].append(np.array([starts + row, starts + column, 0 * starts + n_parameters]))
                n_parameters += 1
            self.places.append((nested, starts[slots]))
            sizes[nested] += term.width * len(starts)
        self.block_size, self.n_crossed = sizes[True], sizes[False]
        self.nested_entries, self.crossed_entries = np.hstack(entries[True]), np.hstack(entries[False])

    def cost(self, n_fixed: int) -> int:
        n_rest = self.n_crossed + n_fixed
        return self.n_blocks * self.block_size * (self.block_size + n_rest) ** 2 + n_rest**3

    def positions(self, terms: Sequence[RandomTerm]) -> np.ndarray:
        """For each row, the places of its random effects among all: first those of the blocks, then the others."""
        n_nested, columns = self.n_blocks * self.block_size, []
        for term, (nested, starts) in zip(terms, self.places, strict=True):
            first = starts[term.codes] + (self.block_of_row * self.block_size if nested else n_nested)
            columns.append(first[:, None] + np.arange(term.width))
        return np.hstack(columns)

    def design(self, terms: Sequence[RandomTerm], whiteners: list[np.ndarray]) -> "scipy.sparse.csc_array":
        n_nested = self.n_blocks * self.block_size
        values = [term.columns @ whitener for term, whitener in zip(terms, whiteners, strict=True)]
        n_rows, width = len(self.block_of_row), sum(term.width for term in terms)
        data = (np.hstack(values).ravel(), self.positions(terms).ravel(), width * np.arange(n_rows + 1))
        return scipy.sparse.csr_array(data, (n_rows, n_nested + self.n_crossed)).tocsc()


def layout_for(terms: Sequence[RandomTerm], n_fixed: int) -> EffectLayout:
    """The cheapest layout. A model that is too large for it is refused."""
    layout = min((EffectLayout(terms, term.codes) for term in terms), key=lambda it: it.cost(n_fixed))
    n_parameters = sum(term.width * (term.width + 1) // 2 for term in terms)
    if n_parameters > MOST_PARAMETERS:
        raise EarbenchError(
            f"The model has {n_parameters} variances and correlations; the limit is {MOST_PARAMETERS}. "
            "For a factor with many levels, write (1|listener) + (1|listener:factor) instead of a slope."
        )
    n_values = layout.n_blocks * layout.block_size * (layout.block_size + layout.n_crossed + n_fixed)
    if layout.n_crossed > MOST_CROSSED_EFFECTS or n_values > MOST_BLOCK_VALUES:
        raise EarbenchError(
            f"The model is too large: it has {layout.n_blocks * layout.block_size:,} random effects in its "
            f"main grouping, crossed with {layout.n_crossed:,} others (at most {MOST_CROSSED_EFFECTS:,}), and "
            f"needs {n_values:,} cross-products (at most {MOST_BLOCK_VALUES:,}). Leave out a random term."
        )
    return layout


def whitener_of(cross_products: np.ndarray) -> np.ndarray:
    return scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(cross_products))[0]
