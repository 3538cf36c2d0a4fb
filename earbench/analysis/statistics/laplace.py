"""Binomial mixed models with the logit link, fitted by maximum likelihood in Laplace's approximation.

That is the criterion of lme4's `glmer`. `theta` holds the Cholesky factors of the random effects' covariances.
The criterion's gradient is exact, and takes only those elements of one inverse that belong to a common row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from earbench.analysis.statistics.model_matrix import MOST_VALUES
from earbench.analysis.statistics.random_effects import (
    SINGULAR_BELOW,
    MixedFit,
    RandomTerm,
    layout_for,
    whitener_of,
)
from earbench.errors import EarbenchError

_LARGEST_THETA = 50
_STEP = 1e-5
"""For derivatives, in units of about one standard error."""


@dataclass(frozen=True)
class BinomialFit(MixedFit):
    """`residuals` are right answers less their expected number, whose variances are `weights`.

    `random_parts` has a column for each random term, with what it adds to each row's log odds.
    `plain_covariance` is that of the coefficients if the variances were known.
    """

    weights: np.ndarray
    random_parts: np.ndarray
    plain_covariance: np.ndarray


def fit_laplace(
    right: np.ndarray, total: np.ndarray, fixed: np.ndarray, terms: Sequence[RandomTerm]
) -> BinomialFit:
    """Fit the model. `fixed` and each term's columns have full rank, and no row is `unbounded`."""
    criterion = _Criterion(right, total, fixed, terms)
    n_theta, start = len(criterion.start), np.r_[criterion.start, _plain_fit(right, total, fixed, 3)[0]]
    # In these units the criterion is nearly round, so the search takes few steps.
    units = scipy.linalg.block_diag(
        np.diag(criterion.theta_units), whitener_of(criterion.information(criterion.at(start)))
    )

    def at(place: np.ndarray) -> tuple[float, np.ndarray]:
        point = criterion.at(start + units @ place)
        return point.value / 2, point.gradient @ units / 2

    reach = _LARGEST_THETA / criterion.theta_units
    place = scipy.optimize.minimize(
        at,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=[*zip(-reach, reach, strict=True), *[(None, None)] * fixed.shape[1]],
        options={"ftol": 1e-14, "gtol": 1e-5, "maxiter": 1000, "maxcor": 40},
    ).x
    best = start + units @ place
    point = criterion.at(best)
    plain = np.linalg.inv(criterion.information(point))
    hessian, slopes = [], []
    for number, direction in enumerate(units.T):
        near = criterion.at(best + _STEP * direction)
        hessian.append((near.gradient - point.gradient) @ units / (2 * _STEP))
        if number < n_theta:
            slopes.append((np.linalg.inv(criterion.information(near)) - plain) / _STEP)
    curvatures, directions = scipy.linalg.eigh((np.array(hessian) + np.array(hessian).T) / 2)
    curved = curvatures > 1e-5
    root = directions[:, curved] / np.sqrt(curvatures[curved])
    converged = (
        np.abs(point.gradient @ units @ root).max() < 0.02
        and curvatures[0] > -1e-2
        and np.abs(best[:n_theta]).max() < _LARGEST_THETA - 1
    )
    of_coefficients, factors = (units @ root)[n_theta:], criterion.factors(best[:n_theta])
    original = [whitener @ factor for whitener, factor in zip(criterion.whiteners, factors, strict=True)]
    # The last keeps the degrees of freedom below the number of answers.
    errors = [*np.tensordot(root[:n_theta].T, np.array(slopes), 1), plain * (2 / total.sum()) ** 0.5]
    ways = (
        scipy.special.gammaln(total + 1)
        - scipy.special.gammaln(right + 1)
        - scipy.special.gammaln(total - right + 1)
    )
    return BinomialFit(
        coefficients=best[n_theta:],
        covariance=of_coefficients @ of_coefficients.T,
        covariance_errors=np.array(errors),
        random_covariances=[factor @ factor.T for factor in original],
        residual_variance=np.nan,
        residuals=point.residuals,
        criterion=point.value - 2 * float(ways.sum()),
        singular=[bool(scipy.linalg.svdvals(factor)[-1] < 10 * SINGULAR_BELOW) for factor in factors],
        converged=bool(converged),
        weights=point.weights,
        random_parts=np.add.reduceat(point.loadings * point.effects, criterion.firsts, axis=1),
        plain_covariance=plain,
    )


def unbounded(right: np.ndarray, total: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The rows whose log odds the fixed effects send to infinity, as when a whole condition is right."""
    return (np.abs(_plain_fit(right, total, fixed, 18)[1]) > 0.5) & ((right == 0) | (right == total))


def _plain_fit(
    right: np.ndarray, total: np.ndarray, fixed: np.ndarray, most_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression: its coefficients, and the last step's change in each row's log odds."""
    log_odds = np.zeros(len(right))
    for _ in range(most_steps):
        share = scipy.special.expit(log_odds)
        weights = np.maximum(total * share * (1 - share), 1e-12)
        target = fixed.T @ (weights * log_odds + right - total * share)
        coefficients = np.linalg.solve(fixed.T * weights @ fixed, target)
        step = fixed @ coefficients - log_odds
        log_odds += step
        if np.abs(step).max() < 1e-3:
            break
    return coefficients, step


class _System:
    """The random effects' precision: small independent blocks, links from them to the rest, and the rest."""

    def __init__(self, blocks: np.ndarray, links: np.ndarray, rest: np.ndarray) -> None:
        self.shape, blocks = blocks.shape[:2], blocks + np.eye(blocks.shape[1])
        self.block_inverses, self.log_determinant = np.linalg.inv(blocks), np.linalg.slogdet(blocks)[1].sum()
        self.n_nested = self.shape[0] * self.shape[1]
        self.absorbed = (self.block_inverses @ links).reshape(self.n_nested, len(rest))
        rest = rest + np.eye(len(rest)) - links.reshape(self.absorbed.shape).T @ self.absorbed
        self.root = scipy.linalg.cho_factor(rest, check_finite=False)
        self.log_determinant += 2 * np.log(np.diag(self.root[0])).sum()

    def solve(self, columns: np.ndarray) -> np.ndarray:
        nested, crossed = columns[: self.n_nested], columns[self.n_nested :]
        own = (self.block_inverses @ nested.reshape(*self.shape, -1)).reshape(nested.shape)
        if not len(crossed):
            return own
        crossed = scipy.linalg.cho_solve(self.root, crossed - self.absorbed.T @ nested, check_finite=False)
        return np.concatenate([own - self.absorbed @ crossed, crossed])

    def inverse(self) -> np.ndarray:
        """The same three parts of the inverse, one after another."""
        if not self.absorbed.size:
            return self.block_inverses.ravel()
        rest = np.triu(scipy.linalg.lapack.dpotri(self.root[0])[0])
        rest += np.triu(rest, 1).T
        links = (-self.absorbed @ rest).reshape(*self.shape, -1)
        blocks = self.block_inverses - links @ self.absorbed.reshape(links.shape).mT
        return np.concatenate([blocks.ravel(), links.ravel(), rest.ravel()])


class _Point(NamedTuple):
    """`loadings` and `effects` have a row's factors on its own standardised random effects, and those effects."""

    value: float
    gradient: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray
    effects: np.ndarray
    system: _System


class _Criterion:
    """Minus twice the log likelihood, less a constant, for `theta` followed by the coefficients."""

    def __init__(
        self, right: np.ndarray, total: np.ndarray, fixed: np.ndarray, terms: Sequence[RandomTerm]
    ) -> None:
        self.right, self.total, self.fixed = right, total, fixed
        self.widths = [term.width for term in terms]
        if len(right) * sum(self.widths) ** 2 > MOST_VALUES:
            raise EarbenchError(
                f"The model is too large: each of its {len(right):,} rows has {sum(self.widths)} random effects. "
                "Write (1|listener) + (1|listener:factor) instead of a slope, or add up rows that are alike."
            )
        self.firsts = np.cumsum([0, *self.widths[:-1]])
        self.entries = np.nonzero(scipy.linalg.block_diag(*map(np.tri, self.widths)))
        self.start = 0.7 * np.equal(*self.entries)
        self.theta_units = np.repeat([term.n_levels**-0.5 for term in terms], self.widths)[self.entries[0]]
        self.whiteners = [whitener_of(term.columns.T @ term.columns / len(right)) for term in terms]
        self.columns = np.hstack([t.columns @ w for t, w in zip(terms, self.whiteners, strict=True)])

        layout = layout_for(terms, fixed.shape[1])
        n_blocks, size, n_crossed = layout.n_blocks, layout.block_size, layout.n_crossed
        n_nested = n_blocks * size
        self.shapes = (n_blocks, size, size), (n_blocks, size, n_crossed), (n_crossed, n_crossed)
        self.ends = np.cumsum([n_nested * size, n_nested * n_crossed, n_crossed**2])
        self.positions, self.modes = layout.positions(terms), np.zeros(n_nested + n_crossed)
        # Where each pair of a row's random effects lies among the three parts of a `_System`.
        a, b = self.positions[:, :, None], self.positions[:, None, :]
        low, high = np.minimum(a, b), np.maximum(a, b)
        self.pairs = np.select(
            [high < n_nested, low < n_nested],
            [a * size + b % size, self.ends[0] + low * n_crossed + high - n_nested],
            self.ends[1] + (a - n_nested) * n_crossed + b - n_nested,
        )

    def factors(self, theta: np.ndarray) -> list[np.ndarray]:
        whole = self._factor(theta)
        return [whole[at : at + n, at : at + n] for at, n in zip(self.firsts, self.widths, strict=True)]

    def at(self, parameters: np.ndarray) -> _Point:
        theta, coefficients = np.split(parameters, [len(self.start)])
        loadings, offsets = self.columns @ self._factor(theta), self.fixed @ coefficients
        products = loadings[:, :, None] * loadings[:, None, :]

        def by_row(effects: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ij->i", loadings, effects[self.positions])

        def by_effect(values: np.ndarray) -> np.ndarray:
            return np.bincount(self.positions.ravel(), (loadings * values[:, None]).ravel(), len(self.modes))

        def misfit(effects: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = offsets + by_row(effects)
            deviance = 2 * (self.total @ np.logaddexp(0, log_odds) - self.right @ log_odds)
            return deviance + effects @ effects, log_odds

        # Newton's method finds the likeliest random effects, from those of the last call.
        modes = self.modes
        value, log_odds = misfit(modes)
        for _ in range(200):
            share = scipy.special.expit(log_odds)
            residuals, weights = self.right - self.total * share, self.total * share * (1 - share)
            system = self._system(products * weights[:, None, None])
            step = system.solve(by_effect(residuals) - modes)
            if np.abs(step).max() < 1e-10:
                break
            while (tried := misfit(modes + step))[0] > value + 1e-9 * (1 + abs(value)):
                step /= 2
            modes, (value, log_odds) = modes + step, tried
        self.modes, effects = modes, modes[self.positions]

        # The determinant depends on the parameters directly, and through the weights, which follow the modes.
        spread = np.einsum("ijk,ik->ij", system.inverse()[self.pairs], loadings)
        by_log_odds = np.einsum("ij,ij->i", spread, loadings) * weights * (1 - 2 * share)
        by_modes = system.solve(by_effect(by_log_odds))
        by_offsets = by_log_odds - weights * by_row(by_modes) - 2 * residuals
        by_loadings = (
            by_offsets[:, None] * effects
            + residuals[:, None] * by_modes[self.positions]
            + 2 * weights[:, None] * spread
        )
        gradient = np.concatenate([(self.columns.T @ by_loadings)[self.entries], by_offsets @ self.fixed])
        return _Point(value + system.log_determinant, gradient, residuals, weights, loadings, effects, system)

    def information(self, point: _Point) -> np.ndarray:
        """About the coefficients, with `theta` taken as known."""
        n_rows, width = self.positions.shape
        parts = (point.loadings.ravel(), self.positions.ravel(), width * np.arange(n_rows + 1))
        weighted = self.fixed * point.weights[:, None]
        links = scipy.sparse.csc_array(parts, (len(self.modes), n_rows)) @ weighted
        return self.fixed.T @ weighted - links.T @ point.system.solve(links)

    def _factor(self, theta: np.ndarray) -> np.ndarray:
        factor = np.zeros((self.columns.shape[1],) * 2)
        factor[self.entries] = theta
        return factor

    def _system(self, products: np.ndarray) -> _System:
        sums = np.bincount(self.pairs.ravel(), products.ravel(), self.ends[2])
        blocks, links = sums[: self.ends[0]], sums[self.ends[0] : self.ends[1]]
        # Each link was met from both of its ends.
        return _System(*map(np.reshape, (blocks, links / 2, sums[self.ends[1] :]), self.shapes))
