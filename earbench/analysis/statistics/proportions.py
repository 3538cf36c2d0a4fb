"""The default analysis of right-or-wrong answers: a binomial mixed model, with errors from the listeners.

The model has every effect of the ANOVA, a random intercept for each of its error terms, and one for items if
they are given. Its own errors would trust these few variances, which a small panel gives poorly. So the model
is made linear around its fit, and the errors are cluster-robust, as for an incomplete design.

A mean is the percentage that the model expects of these listeners, averaged over the other factors' levels.
Means are compared by their arcsine angles. Interactions are tested on the model's own log odds, cell by cell,
where a floor or ceiling makes none.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics import anova
from earbench.analysis.statistics.cells import Cells
from earbench.analysis.statistics.formula import formula_of
from earbench.analysis.statistics.incomplete import anova_terms, fitted_with_grid, level_grid
from earbench.analysis.statistics.laplace import BinomialFit
from earbench.analysis.statistics.linear_model import LinearModel, with_own_errors
from earbench.analysis.statistics.mean_sets import MeanSet, share_set
from earbench.analysis.statistics.mixed_model import MixedModel
from earbench.analysis.statistics.robust_errors import RobustErrors, robust_errors
from earbench.analysis.statistics.shares import angle
from earbench.analysis.statistics.sphericity import (
    HUYNH_FELDT,
    LEAST_DF_FOR_HUYNH_FELDT,
    corrected_test,
    sphericity,
)

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


@dataclass(frozen=True)
class ProportionModel:
    """A fit to the `cells`.

    Parameters
    ----------
    grid
        The weights on the coefficients for each combination of all factors' levels.
    expected, slopes
        For each of those, the share that is right, and how it changes with the log odds.
    further
        Its cross-products are the coefficients' covariance that the listeners' residuals cannot show: that from
        the items, and from cells in which every listener has the same score.
    """

    cells: Cells
    mixed: MixedModel
    grid: np.ndarray
    expected: np.ndarray
    slopes: np.ndarray
    errors: RobustErrors
    further: np.ndarray

    def estimate(self, weights: np.ndarray) -> np.ndarray:
        """Rows of estimate, standard error and df, on the log odds."""
        estimate, kept = self.mixed.fitted(weights), weights[:, self.mixed.kept]
        *_, model_df = self.mixed.fit.estimate(kept)
        se = np.where(np.isnan(estimate), np.nan, np.linalg.norm(self._spread(weights), axis=0))
        df = self.errors.df(kept, model_df)
        return np.column_stack([estimate, se, np.minimum(df, model_df) if self.cells.design.items else df])

    @cached_property
    def sets(self) -> list[MeanSet]:
        levels = self.cells.levels
        places = [(factor, "", "") for factor in levels]
        places += [(factor, by, level) for factor, by in permutations(levels, 2) for level in levels[by]]
        return [self._set(*place) for place in places]

    def tests(self) -> pd.DataFrame:
        levels, rows = self.cells.levels, []
        for names in (term.names for term in self.mixed.terms if term.names):
            if len(names) == 1:
                found = self.sets[list(levels).index(names[0])].test()
            else:
                weights = reduce(np.kron, (anova.basis(len(levels[name]), name in names) for name in levels))
                found = self._test(self.mixed.fitted(weights @ self.grid), weights @ self.grid, names)
            rows.append(found | {"effect": ":".join(names), "factors": names})
        return pd.DataFrame(rows, columns=[*anova.COLUMNS, "factors"])

    def for_figures(self) -> LinearModel:
        """Each bar has its own error: a share of the others' would stretch that of a mean at the ceiling."""
        slopes = 100 * np.nan_to_num(self.slopes)[:, None] * self.grid
        return with_own_errors(
            self.cells, 100 * self.expected, lambda weights: self.estimate(weights @ slopes)
        )

    def _set(self, factor: str, by: str, by_level: str) -> MeanSet:
        levels, design = self.cells.levels, self.cells.design
        parts = {name: np.full((1, len(own)), 1 / len(own)) for name, own in levels.items()}
        parts[factor] = np.eye(len(levels[factor]))
        if by:
            parts[by] = np.eye(len(levels[by]))[[levels[by].index(by_level)]]
        averages = reduce(np.kron, parts.values())
        expected = np.where(averages > 0, averages * self.expected, 0).sum(axis=1)
        slopes = averages * np.nan_to_num(self.slopes) @ self.grid

        def log_odds_of(mixtures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shares = np.where(mixtures > 0, mixtures * expected, 0).sum(axis=1)
            return scipy.special.logit(shares), mixtures @ slopes / (shares * (1 - shares))[:, None]

        def test() -> dict[str, Any]:
            contrasts = scipy.linalg.helmert(len(averages))
            log_odds, weights = log_odds_of(np.eye(len(averages)))
            angles, of_angles = angle(log_odds)
            return self._test(contrasts @ angles, contrasts * of_angles @ weights, (factor,))

        n_cells = math.prod(self.cells.shape(design.within))
        in_group = averages.reshape(len(averages), -1, n_cells)[:, self.cells.group_numbers]
        counts = (in_group * np.isfinite(self.cells.values).reshape(-1, n_cells)).any(axis=2).sum(axis=1)
        place = (factor, by, by_level, levels[factor])
        return share_set(place, list(counts), log_odds_of, self.estimate, test, by_angle=True)

    def _test(self, effects: np.ndarray, weights: np.ndarray, factors: tuple[str, ...]) -> dict[str, Any]:
        """The contrasts are first made alike in the model's eyes, or a cell at the ceiling would drown the rest."""
        if not np.isfinite(effects).all():
            return {}
        whitener = np.linalg.inv(np.linalg.cholesky(self._covariance(weights)))
        effects, weights, q = whitener @ effects, whitener @ weights, len(effects)
        _, se, df = self.estimate(weights).T
        if not se.any() or np.isnan(se).any():
            return {}
        design = self.cells.design
        n_within = math.prod(len(self.cells.levels[name]) - 1 for name in factors if name in design.within)
        panel_df = len(self.cells.subjects) - math.prod(self.cells.shape(design.between))
        f, df2 = float(effects @ effects / (se @ se)), float(min(df.sum(), panel_df * n_within))
        shape = sphericity(self._spread(weights), df.mean())
        # With Greenhouse and Geisser's correction, too few true nulls are rejected near the ceiling.
        correction = HUYNH_FELDT if panel_df >= LEAST_DF_FOR_HUYNH_FELDT else None
        found = {"df1": q, "df2": df2, "F": f, "p": scipy.special.fdtrc(q, df2, f)}
        return (
            found
            | {name: shape[name] for name in ("eps_gg", "eps_hf") if shape}
            | corrected_test(f, q, df2, shape, correction)
        )

    def _covariance(self, weights: np.ndarray) -> np.ndarray:
        kept = weights[:, self.mixed.kept]
        return kept @ self.mixed.fit.covariance @ kept.T

    def _spread(self, weights: np.ndarray) -> np.ndarray:
        """Counts can tie by chance. Where the listeners then show no error at all, the model's own stands in."""
        kept = weights[:, self.mixed.kept]
        shown = np.vstack([self.errors.spread(kept), self.further @ kept.T])
        expected = (kept @ self.errors.root).T
        is_tied = np.linalg.norm(shown, axis=0) < 1e-4 * np.linalg.norm(expected, axis=0)
        return np.vstack([shown, expected * is_tied]) if is_tied.any() else shown


def fit_proportions(frame: pd.DataFrame, cells: Cells) -> ProportionModel:
    """Fit the rows of `frame` that the `cells` were gathered from. An `EarbenchError` says why that failed."""
    design, grid = cells.design, level_grid(cells)
    given = frame[
        np.isfinite(frame[design.dv].to_numpy(dtype=float)) & frame[design.subject].isin(cells.subjects)
    ]
    keys = [design.subject, *design.factors, *design.items]
    right, total = (name + "_" * (name in keys) for name in ("correct", "total"))
    counts = {right: given[design.dv] * given[design.total] / 100, total: given[design.total]}
    rows = given[keys].assign(**counts).groupby(keys, observed=True, as_index=False).sum()
    rows = rows.astype({right: float, total: float}).round({right: 6})
    varying = design if len(grid) > 1 else replace(design, within=(), between=())
    fixed, groups = anova_terms(rows, varying, rows[total].sum())
    formula = formula_of(right, fixed, [*groups, *((name,) for name in design.items)], total)
    mixed, weights = fitted_with_grid(rows, formula, grid)
    fit = mixed.fit
    assert isinstance(fit, BinomialFit)

    subjects = list(_subjects(cells, mixed, fit, weights[:, mixed.kept], len(groups)))
    covariance = np.linalg.inv(sum(design.T @ design for design, _, _ in subjects))
    # The likelihood's optimum lies a little beside that of the linear model, whose residuals are wanted.
    shift = covariance @ sum(design.T @ errors for design, errors, _ in subjects)
    whitened = (
        (np.array([number]), design, (errors - design @ shift)[:, None])
        for number, (design, errors, _) in enumerate(subjects)
    )
    sizes, directions = scipy.linalg.eigh(fit.plain_covariance - covariance)
    further = [noise.T @ design @ covariance for design, _, noise in subjects]
    further += [(directions * np.sqrt(sizes.clip(0))).T] * bool(design.items)
    errors = robust_errors(covariance, len(subjects), whitened)
    return ProportionModel(
        cells, mixed, weights, *_expected(cells, mixed, fit, weights), errors, np.vstack(further)
    )


def _subjects(
    cells: Cells, mixed: MixedModel, fit: BinomialFit, grid: np.ndarray, n_own_terms: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each subject, whitened: the fixed effects, the residuals, and the chance in their eased or tied cells."""
    design, rows = cells.design, mixed.rows
    shape = cells.values.shape
    axes = {design.subject: cells.subjects} | {name: cells.levels[name] for name in design.within}
    place = np.ravel_multi_index(
        [pd.Index(levels).get_indexer(rows[name]) if name in rows else 0 for name, levels in axes.items()],
        shape,
    )

    def by_cell(values: np.ndarray) -> np.ndarray:
        return np.bincount(place, values, math.prod(shape)).reshape(shape[0], -1)

    own = fit.random_parts[:, :n_own_terms].sum(axis=1)
    weights, scores, eased = map(by_cell, (fit.weights, fit.weights * own + fit.residuals, mixed.eased))
    n_cells = weights.shape[1]
    positions = dict(zip(design.within, np.indices(shape[1:]).reshape(-1, n_cells), strict=True))
    shared = np.zeros((n_cells, n_cells))
    for effect, variance in zip(mixed.formula.random[:n_own_terms], fit.random_covariances, strict=False):
        shared += math.prod(
            (np.equal.outer(positions[n], positions[n]) for n in effect.group[1:]), start=variance
        )
    by_group = pd.DataFrame(cells.values.reshape(shape[0], -1)).round(9).groupby(cells.group_numbers)
    is_tied = ((by_group.nunique() == 1) & (by_group.count() > 1)).to_numpy()
    for number, group in enumerate(cells.group_numbers):
        given = np.flatnonzero(weights[number])
        noise = 1 / weights[number, given]
        whitener = np.linalg.inv(np.linalg.cholesky(shared[np.ix_(given, given)] + np.diag(noise)))
        yield (
            whitener @ grid[group * n_cells + given],
            whitener @ (scores[number, given] * noise),
            (whitener * np.sqrt(noise))[:, (eased[number, given] > 0) | is_tied[group, given]],
        )


def _expected(
    cells: Cells, mixed: MixedModel, fit: BinomialFit, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's share and its slope: over its group's listeners, and over all other variation as normal."""
    offsets = np.zeros(len(cells.subjects))
    offsets[pd.Index(cells.subjects).get_indexer(mixed.rows[cells.design.subject])] = fit.random_parts[:, 0]
    sd = math.sqrt(max(sum(variance.item() for variance in fit.random_covariances) - np.mean(offsets**2), 0))
    log_odds, groups = mixed.fitted(grid), cells.group_numbers
    expected, slopes = [], []
    for group, own in enumerate(log_odds.reshape(groups.max() + 1, -1)):
        about = offsets[groups == group] - offsets[groups == group].mean()
        shares = scipy.special.expit(own[:, None, None] + about[:, None] + sd * _NODES)
        expected.append(shares.mean(axis=1) @ _NODE_WEIGHTS)
        slopes.append((shares * (1 - shares)).mean(axis=1) @ _NODE_WEIGHTS)
    return np.concatenate(expected) / _NODE_WEIGHTS.sum(), np.concatenate(slopes) / _NODE_WEIGHTS.sum()
