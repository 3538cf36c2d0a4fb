"""Linear mixed models fitted by restricted maximum likelihood (REML), with Satterthwaite's degrees of freedom.

The criterion is that of Bates et al. (2015), J Stat Softw 67(1), profiled down to `theta`: the Cholesky
factors of the random effects' covariances, relative to the residual SD. Only cross-products are kept, so
the cost of a step does not depend on the number of rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from earbench.analysis.statistics.random_effects import (
    LARGEST_THETA,
    SINGULAR_BELOW,
    MixedFit,
    RandomTerm,
    layout_for,
    whitener_of,
)
from earbench.errors import EarbenchError


def fit_reml(y: np.ndarray, fixed: np.ndarray, terms: Sequence[RandomTerm]) -> MixedFit:
    """Fit the model. `fixed` and each term's columns have full rank, and `fixed` does not fit `y` exactly."""
    criterion = _Criterion(y, fixed, terms)
    theta = _search(criterion)
    point = criterion.at(theta)
    hessian, slopes = _derivatives(criterion, theta)
    curvatures, directions = scipy.linalg.eigh(hessian)
    curved = curvatures > 1e-9 * max(curvatures[-1], 1e-3)
    root = directions[:, curved] / np.sqrt(curvatures[curved])
    scaled_gradient = root.T @ point.gradient
    converged = (
        np.abs(scaled_gradient).max(initial=0) < 0.01
        and curvatures[0] > -1e-3 * max(curvatures[-1], 1)
        and np.abs(theta).max() < LARGEST_THETA
    )
    # One Newton step takes a variance that is heading for zero all the way.
    if converged and (closer := criterion.at(theta - root @ scaled_gradient)).value <= point.value + 1e-7:
        theta, point = theta - root @ scaled_gradient, closer
    # The residual variance is independent of theta once it is profiled, and has the residual df.
    covariance, whitener = point.whitened_covariance, criterion.fixed_whitener
    errors = [*np.tensordot(2**0.5 * root.T, slopes, 1), covariance * (2 / criterion.df) ** 0.5]
    factors = criterion.factors(theta)
    original = [own @ factor for own, factor in zip(criterion.whiteners, factors, strict=True)]
    return MixedFit(
        coefficients=point.coefficients,
        covariance=whitener @ covariance @ whitener.T,
        covariance_errors=whitener @ np.array(errors) @ whitener.T,
        random_covariances=[point.residual_variance * factor @ factor.T for factor in original],
        residual_variance=point.residual_variance,
        residuals=y - fixed @ point.coefficients - criterion.random_design @ point.random_effects,
        criterion=point.value,
        singular=[bool(scipy.linalg.svdvals(factor)[-1] < SINGULAR_BELOW) for factor in factors],
        converged=bool(converged),
    )


def _search(criterion: "_Criterion") -> np.ndarray:
    first = criterion.at(criterion.start)
    # The first step is as long as the gradient, which grows with the rows. Scaled, it goes halfway to zero.
    scale = max(2 * np.abs(first.gradient).max(), 1)

    def scaled(theta: np.ndarray) -> tuple[float, np.ndarray]:
        try:
            point = criterion.at(theta)
        except EarbenchError:
            # A step so long that the digits ran out: make the search turn back.
            return first.value / scale + 1, np.zeros(len(theta))
        return point.value / scale, point.gradient / scale

    return scipy.optimize.minimize(
        scaled,
        criterion.start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(-LARGEST_THETA, LARGEST_THETA)] * len(criterion.start),
        options={"ftol": 1e-14, "gtol": 1e-6 / scale, "maxiter": 1000, "maxcor": 40},
    ).x


class _Point(NamedTuple):
    value: float
    gradient: np.ndarray
    coefficients: np.ndarray
    whitened_covariance: np.ndarray
    residual_variance: float
    random_effects: np.ndarray


class _Criterion:
    """The REML criterion and its exact gradient.

    The terms that are nested in one grouping make small independent blocks, which are eliminated together.
    What is left is one dense system: the crossed terms, the fixed effects, and last the response.
    """

    def __init__(self, y: np.ndarray, fixed: np.ndarray, terms: Sequence[RandomTerm]) -> None:
        self._last: tuple[np.ndarray, _Point] | None = None
        self.widths = [term.width for term in terms]
        self.triangles = [np.tril_indices(width) for width in self.widths]
        self.start = np.concatenate([rows == columns for rows, columns in self.triangles]).astype(float)
        self.n_fixed, self.df = fixed.shape[1], len(y) - fixed.shape[1]
        self.layout = layout = layout_for(terms, self.n_fixed)

        # Orthonormal columns make the search independent of units and offsets.
        self.whiteners = [whitener_of(term.columns.T @ term.columns / len(y)) for term in terms]
        self.fixed_whitener = whitener_of(fixed.T @ fixed)
        self.least_squares = self.fixed_whitener @ (self.fixed_whitener.T @ (fixed.T @ y))
        y = y - fixed @ self.least_squares
        if all(np.ptp(term.columns) == 0 for term in terms):
            self.start = _rough_sds(y, terms, self.df)
        self.random_design = z = layout.design(terms, self.whiteners)
        n_nested = layout.n_blocks * layout.block_size
        nested, crossed = z[:, :n_nested], z[:, n_nested:]
        with_fixed = np.column_stack([z.T @ fixed @ self.fixed_whitener, z.T @ y])

        shape = (layout.n_blocks, layout.block_size, -1)
        pairs = (nested.T @ nested).tocoo()
        blocks = np.zeros((n_nested, layout.block_size))
        blocks[pairs.row, pairs.col % layout.block_size] = pairs.data
        self.blocks = blocks.reshape(shape)
        self.links = np.hstack([(nested.T @ crossed).toarray(), with_fixed[:n_nested]]).reshape(shape)
        self.rest = np.block(
            [
                [(crossed.T @ crossed).toarray(), with_fixed[n_nested:]],
                [with_fixed[n_nested:].T, np.diag([*np.ones(self.n_fixed), y @ y])],
            ]
        )

    def factors(self, theta: np.ndarray) -> list[np.ndarray]:
        factors = []
        for width, triangle in zip(self.widths, self.triangles, strict=True):
            factors.append(np.zeros((width, width)))
            factors[-1][triangle], theta = np.split(theta, [len(triangle[0])])
        return factors

    def at(self, theta: np.ndarray) -> _Point:
        """The search asks again for its first point and its last."""
        if self._last is None or not np.array_equal(theta, self._last[0]):
            self._last = theta.copy(), self._at(theta)
        return self._last[1]

    def _at(self, theta: np.ndarray) -> _Point:
        layout, size, n_rest = self.layout, self.layout.block_size, len(self.rest)
        block_factor = np.zeros((size, size))
        rows, columns, parameters = layout.nested_entries
        block_factor[rows, columns] = theta[parameters]
        rows, columns, parameters = layout.crossed_entries
        shape = (layout.n_crossed, layout.n_crossed)
        crossed_factor = scipy.sparse.csr_array((theta[parameters], (rows, columns)), shape)

        penalised = block_factor.T @ self.blocks @ block_factor + np.eye(size)
        shrinkage = block_factor @ np.linalg.inv(penalised) @ block_factor.T
        absorbed = shrinkage @ self.links
        rest = self.rest - self.links.reshape(-1, n_rest).T @ absorbed.reshape(-1, n_rest)
        half_scaled = _times(crossed_factor.T, rest).T
        system = _times(crossed_factor.T, half_scaled)
        system[np.diag_indices(layout.n_crossed)] += 1
        root, failed = scipy.linalg.lapack.dpotrf(system[:-1, :-1], lower=True)
        if failed:
            raise EarbenchError("The scores hardly vary around the model. Use a simpler formula.")
        inverse = np.tril(scipy.linalg.lapack.dpotri(root, lower=True)[0])
        inverse += np.tril(inverse, -1).T
        solution = np.append(-inverse @ system[:-1, -1], 1)
        variance = max(float(system[-1] @ solution), 1e-14 * self.rest[-1, -1]) / self.df
        log_determinant = np.linalg.slogdet(penalised)[1].sum() + 2 * np.log(np.diag(root)).sum()
        log_determinant -= 2 * np.log(np.diag(self.fixed_whitener)).sum()

        by_system = np.outer(solution, solution / variance)
        by_system[:-1, :-1] += inverse
        by_rest = _times(crossed_factor, _times(crossed_factor, by_system).T)
        left = self.links - self.blocks @ absorbed
        weighted = (left.reshape(-1, n_rest) @ by_rest).reshape(left.shape)
        by_covariance = self.blocks - self.blocks @ shrinkage @ self.blocks - weighted @ left.mT
        gradient = np.zeros(len(theta))
        np.add.at(gradient, parameters, np.einsum("ij,ij->i", half_scaled[rows], by_system[columns]))
        rows, columns, parameters = layout.nested_entries
        np.add.at(gradient, parameters, (by_covariance.sum(axis=0) @ block_factor)[rows, columns])

        fixed, effects = slice(layout.n_crossed, n_rest - 1), _times(crossed_factor, solution)
        return _Point(
            value=float(log_determinant + self.df * (1 + math.log(2 * math.pi * variance))),
            gradient=2 * gradient,
            coefficients=self.least_squares - self.fixed_whitener @ solution[fixed],
            whitened_covariance=variance * inverse[fixed, fixed],
            residual_variance=variance,
            random_effects=np.r_[(absorbed @ effects).ravel(), -effects[: layout.n_crossed]],
        )


def _rough_sds(errors: np.ndarray, terms: Sequence[RandomTerm], df: int) -> np.ndarray:
    """A start for random intercepts, from the means of their levels, coarsest first. It halves the search."""
    between = np.zeros(len(terms))
    for place in np.argsort([term.n_levels for term in terms]):
        codes = terms[place].codes
        means = (np.bincount(codes, errors) / np.bincount(codes))[codes]
        between[place], errors = means @ means, errors - means
    levels = np.array([term.n_levels for term in terms])
    if df < 2 * levels.sum() or errors @ errors < 1e-4 * between.sum():
        return np.ones(len(terms))
    residual = errors @ errors / (df - levels.sum())
    # The criterion is level at zero, so a search from there would never leave it.
    return np.sqrt(np.maximum((between / residual - levels) / len(errors), 0.01))


def _times(factor: "scipy.sparse.sparray", matrix: np.ndarray) -> np.ndarray:
    """A copy in which the first rows, those of the crossed effects, are multiplied by their factor."""
    product = matrix.copy("K")
    product[: factor.shape[0]] = factor @ matrix[: factor.shape[0]]
    return product


def _derivatives(criterion: _Criterion, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The criterion's Hessian, and the slopes of the whitened covariance, by central differences."""
    hessian, slopes = [], []
    for step in np.diag(1e-4 * np.maximum(np.abs(theta), 0.1)):
        above, below = criterion.at(theta + step), criterion.at(theta - step)
        hessian.append((above.gradient - below.gradient) / (2 * step.max()))
        slopes.append((above.whitened_covariance - below.whitened_covariance) / (2 * step.max()))
    return (np.array(hessian) + np.array(hessian).T) / 2, np.array(slopes)
