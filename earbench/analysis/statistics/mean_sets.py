"""The marginal means of one factor, in the one form that contrasts need, whichever model they come from."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import scipy

from earbench.analysis.statistics.linear_model import LinearModel, MarginalMean, marginal_means
from earbench.analysis.statistics.mixed_model import MixedModel
from earbench.analysis.statistics.shares import ShareDifferences, percent, percent_slope
from earbench.analysis.statistics.sphericity import corrected_test, sphericity

_MOST_VALUES_KEPT = 10_000_000


@dataclass(frozen=True)
class MeanSet:
    """A factor's means over all other factors (`by` is empty), or at one level of another factor.

    Parameters
    ----------
    counts
        The subjects behind each mean.
    means
        A row of estimate, standard error and df for each level.
    estimate
        The same for each row of weights on the levels.
    test
        The F test that all the means are equal; empty if there is none.
    shares
        For right-or-wrong answers, whose means and estimates are in percent: each row of weights as a
        difference of two percentages.
    """

    factor: str
    by: str
    by_level: str
    levels: list[str]
    counts: list[int]
    means: np.ndarray
    estimate: Callable[[np.ndarray], np.ndarray]
    test: Callable[[], dict[str, Any]]
    shares: Callable[[np.ndarray], ShareDifferences] | None = None


class Inference(Protocol):
    """Estimates and tests for weights on a mixed model's coefficients."""

    def estimate(self, weights: np.ndarray) -> np.ndarray: ...

    def of_sums(self, rows: np.ndarray) -> "Inference": ...

    def test(self, weights: np.ndarray) -> dict[str, Any]: ...


def linear_sets(model: LinearModel) -> Iterator[MeanSet]:
    levels = model.cells.levels
    for factor in levels:
        yield _linear_set(model, (factor, "", ""), list(marginal_means(model, (factor,)).values()))
    for factor in levels:
        for by in (name for name in levels if name != factor):
            means = marginal_means(model, (factor, by))
            for at in levels[by]:
                yield _linear_set(model, (factor, by, at), [means[level, at] for level in levels[factor]])


def mixed_sets(model: MixedModel, inference: Inference, subject: str) -> Iterator[MeanSet]:
    """Means at the levels of another factor are given only where the model lets the two interact."""
    is_small = model.rows[subject].nunique() * len(model.kept) ** 2 <= _MOST_VALUES_KEPT

    def mean_set(factor: str, by: str, by_level: str, counts: dict[Any, int]) -> MeanSet:
        levels, at = model.levels[factor], {by: by_level} if by else {}
        rows = np.array([model.weights_at({factor: level, **at}) for level in levels])
        place = (factor, by, by_level, levels)
        sizes = [counts.get((level, by_level) if by else level, 0) for level in levels]

        def test() -> dict[str, Any]:
            return inference.test(scipy.linalg.helmert(len(levels)) @ rows)

        if model.formula.is_binomial:
            return share_set(
                place, sizes, lambda mix: (model.fitted(mix @ rows), mix @ rows), inference.estimate, test
            )
        if np.linalg.matrix_rank(rows[:, model.kept], tol=1e-9) < len(rows):
            return MeanSet(
                *place, sizes, inference.estimate(rows), lambda w: inference.estimate(w @ rows), test
            )
        # Means are far fewer than coefficients or pairs, so all the rest is worked out from them.
        of_means = lru_cache(maxsize=int(is_small))(lambda: inference.of_sums(rows))
        return MeanSet(
            *(*place, sizes, of_means().estimate(np.eye(len(rows)))),
            estimate=lambda weights: of_means().estimate(weights),
            test=lambda: of_means().test(scipy.linalg.helmert(len(rows))),
        )

    def counted(factors: list[str]) -> dict[Any, int]:
        return model.rows.groupby(factors, observed=True)[subject].nunique().to_dict()

    for factor in model.factors:
        yield mean_set(factor, "", "", counted([factor]))
    for factor in model.factors:
        for by in model.factors:
            if by in model.partners_of(factor):
                counts = counted([factor, by])
                yield from (mean_set(factor, by, level, counts) for level in model.levels[by])


def share_set(
    place: tuple[str, str, str, list[str]],
    counts: list[int],
    log_odds_of: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    estimate: Callable[[np.ndarray], np.ndarray],
    test: Callable[[], dict[str, Any]],
    by_angle: bool = False,
) -> MeanSet:
    """`log_odds_of` mixtures of the levels gives them with their slopes, whose errors `estimate` knows."""

    def shares(weights: np.ndarray) -> ShareDifferences:
        size = weights.clip(0).sum(axis=1)
        (a, of_a), (b, of_b) = (log_odds_of((sign * weights).clip(0) / size[:, None]) for sign in (1, -1))
        _, se, df = estimate(np.vstack([of_a, of_b, of_a - of_b])).T.reshape(3, 3, -1)
        return ShareDifferences(a, b, se[0], se[1], se[2], df[2], size, np.full(len(size), by_angle))

    log_odds, slopes = log_odds_of(np.eye(len(counts)))
    _, se, df = estimate(slopes).T
    means = np.column_stack([percent(log_odds), se * percent_slope(log_odds), df])
    return MeanSet(*place, counts, means, lambda weights: shares(weights).in_points, test, shares)


def _linear_set(model: LinearModel, place: tuple[str, str, str], means: list[MarginalMean]) -> MeanSet:
    """Each contrast within subjects has its own error term. Means of different groups are independent."""
    values = np.array([mean.mean for mean in means])
    errors = np.sqrt([model.variance(mean.residuals) * mean.variance_factor for mean in means])
    is_within = place[0] in model.cells.design.within

    def root(weights: np.ndarray) -> np.ndarray:
        """Its cross-products are the covariance of the weighted sums."""
        if not is_within:
            return errors[:, None] * weights.T
        residuals = np.column_stack([mean.residuals for mean in means]) @ weights.T
        residuals[:, np.sum(residuals**2, axis=0) <= model.df * model.rounding**2] = 0
        return residuals * math.sqrt(means[0].variance_factor / model.df)

    def estimate(weights: np.ndarray) -> np.ndarray:
        # In parts, so that memory stays that of the scores.
        parts = np.array_split(weights, math.ceil(len(weights) / len(means)))
        se = np.concatenate([np.linalg.norm(root(part), axis=0) for part in parts])
        return np.column_stack([weights @ values, se, np.full(len(weights), model.df)])

    def test() -> dict[str, Any]:
        contrasts = scipy.linalg.helmert(len(means))
        effect, spread, q = contrasts @ values, root(contrasts), len(contrasts)
        if not spread.any():
            return {}
        wald = math.nan
        if np.linalg.matrix_rank(spread, rtol=1e-7) == q:
            wald = float(effect @ np.linalg.solve(spread.T @ spread, effect)) / q
        found = {"df1": q, "df2": model.df, "F": wald, "p": scipy.special.fdtrc(q, model.df, wald)}
        if not is_within:
            return found | corrected_test(wald, q, model.df, {})
        f = float(effect @ effect / np.sum(spread**2))
        return found | corrected_test(f, q, q * model.df, sphericity(spread, model.df))

    table = np.column_stack([values, errors, np.full(len(means), model.df)])
    counts = [len(mean.individuals) for mean in means]
    return MeanSet(*place, model.cells.levels[place[0]], counts, table, estimate, test)
