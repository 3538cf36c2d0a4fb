"""A design in which some subjects lack cells, analysed by a mixed model.

The model's random intercepts assume sphericity, which listeners' scores rarely have. So the errors of all
estimates come from the listeners' own residuals: the bias-reduced sandwich of Bell and McCaffrey (2002),
Survey Methodology 28, 169, on whitened residuals, with their degrees of freedom. For one group with nothing
missing, that gives exactly the paired t tests and corrected F tests of the ANOVA.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from earbench.analysis.statistics import anova
from earbench.analysis.statistics.cells import Cells, is_crossed
from earbench.analysis.statistics.decomposition import svd
from earbench.analysis.statistics.formula import Formula, Term, formula_of
from earbench.analysis.statistics.linear_model import LinearModel
from earbench.analysis.statistics.mixed_model import MixedModel, fit_formula, type_three_tests
from earbench.analysis.statistics.model_matrix import MOST_VALUES, model_matrix
from earbench.analysis.statistics.sphericity import corrected_test, sphericity
from earbench.errors import EarbenchError

_MOST_VALUES_AT_ONCE = 4_000_000


class _Pattern(NamedTuple):
    """Subjects of one group with the same cells: what each tells about the whitened coefficients."""

    n_subjects: int
    directions: np.ndarray
    leverages: np.ndarray


@dataclass(frozen=True)
class IncompleteModel:
    """The coefficients are whitened by `root`, so that the model gives them unit covariance.

    Parameters
    ----------
    grid
        The weights on the coefficients for each combination of all factors' levels.
    influence
        Each subject's pull on the whitened coefficients.
    unchecked
        Directions that rest on one subject alone, and so keep the model's own variance.
    """

    cells: Cells
    mixed: MixedModel
    grid: np.ndarray
    root: np.ndarray
    influence: np.ndarray
    unchecked: np.ndarray
    patterns: list[_Pattern]

    def estimate(self, weights: np.ndarray) -> np.ndarray:
        estimate, model_se, model_df = self.mixed.estimate(weights).T
        whitened = weights[:, self.mixed.kept] @ self.root / model_se[:, None]
        ratio = np.linalg.norm(self._spread(whitened), axis=0)
        size = max(1, _MOST_VALUES_AT_ONCE // (len(self.patterns) * len(self.root)))
        doubt = np.concatenate([self._doubt(whitened[at : at + size]) for at in range(0, len(weights), size)])
        doubt += np.sum((whitened @ self.unchecked.T) ** 2, axis=1) ** 2 / model_df
        return np.column_stack([estimate, np.where(ratio < 1e-7, 0, model_se * ratio), 1 / doubt])

    def test(self, weights: np.ndarray) -> dict[str, Any]:
        """Satterthwaite's test of orthonormal contrasts, and the reported test from their own errors."""
        estimate, se, df = self.estimate(weights).T
        if np.isnan(se).any() or not se.any():
            return {}
        found, q = self.mixed.test(weights), len(weights)
        df2 = float(df[0] if q == 1 else min(df.sum(), found["df2"]))
        shape = sphericity(self._spread(weights[:, self.mixed.kept] @ self.root), df.mean())
        found |= {name: shape[name] for name in ("eps_gg", "eps_hf") if shape}
        return found | corrected_test(float(estimate @ estimate / (se @ se)), q, df2, shape)

    def tests(self) -> pd.DataFrame:
        """The table of effects. `F`, `df1`, `df2` and `p` are the mixed model's own."""
        levels, rows = self.cells.levels, []
        for row in type_three_tests(self.mixed).to_dict("records"):
            weights = self.grid.reshape(*self.cells.shape(tuple(levels)), -1)
            for name in levels:
                basis = anova.basis(len(levels[name]), name in row["factors"])
                weights = np.tensordot(weights, basis, axes=(0, 1))
            found = self.test(weights.reshape(len(weights), -1).T)
            if found:
                found |= {name: row[name] for name in ("df1", "df2", "F", "p")}
                found["pes"] = row["F"] * row["df1"] / (row["F"] * row["df1"] + row["df2"])
            rows.append(found | {"effect": row["effect"], "factors": row["factors"]})
        return pd.DataFrame(rows, columns=[*anova.COLUMNS, "factors"])

    def for_figures(self) -> LinearModel:
        """The model's means, with residuals that give their errors; these no longer belong to subjects."""
        cells, design = self.cells, self.cells.design
        sizes = np.bincount(cells.group_numbers)
        spread = self._spread(self.grid[:, self.mixed.kept] @ self.root)
        spread = spread.reshape(len(spread), len(sizes), -1) * np.sqrt(sizes * (sizes - 1))[:, None]
        return LinearModel(
            cells=cells,
            means=self.mixed.fitted(self.grid).reshape(cells.shape(design.factors)),
            group_sizes=sizes.reshape(cells.shape(design.between)),
            residuals=spread.reshape(-1, *cells.shape(design.within)),
            df=len(cells.subjects) - len(sizes),
            rounding=0,
        )

    def _spread(self, whitened: np.ndarray) -> np.ndarray:
        """Its cross-products are the covariance of the weighted sums."""
        return np.vstack([self.influence @ whitened.T, self.unchecked @ whitened.T])

    def _doubt(self, whitened: np.ndarray) -> np.ndarray:
        """One over the df of the sandwich, for contrasts whose variance in the model is one."""
        doubt, shared = np.zeros(len(whitened)), []
        for n_subjects, directions, leverages in self.patterns:
            along = whitened @ directions.T
            own = along**2 @ (leverages / (1 - leverages))
            pull = (along * leverages / np.sqrt(1 - leverages)) @ directions
            doubt += n_subjects * own * (own - 2 * np.sum(pull**2, axis=1))
            shared.append(pull * n_subjects**0.5)
        pulls = np.stack(shared, axis=1)
        products = pulls @ pulls.mT if pulls.shape[1] < pulls.shape[2] else pulls.mT @ pulls
        return doubt + np.sum(products**2, axis=(1, 2))


def fit_incomplete(cells: Cells) -> IncompleteModel:
    """Fit the cell means, NaN where missing. An `EarbenchError` says why that was not possible."""
    design = cells.design
    values = cells.values.reshape(len(cells.subjects), -1)
    grid = pd.MultiIndex.from_product(
        [pd.Categorical(levels, levels) for levels in cells.levels.values()], names=list(cells.levels)
    ).to_frame(index=False)
    subject, cell = np.nonzero(np.isfinite(values))
    rows = grid.iloc[cells.group_numbers[subject] * values.shape[1] + cell].reset_index(drop=True)
    rows[design.subject], rows[design.dv] = np.array(cells.subjects)[subject], values[subject, cell]
    mixed = fit_formula(rows, _formula(rows, cells))
    if not mixed.fit.converged:
        raise EarbenchError("The search for its variances did not converge.")
    if len(grid) * len(mixed.kept) > MOST_VALUES:
        raise EarbenchError(f"With {len(grid):,} cells, the design is too large for it.")
    weights = model_matrix(grid, mixed.terms, mixed.levels)
    root = linalg.cholesky(mixed.fit.covariance, lower=True)
    influence, unchecked, patterns = np.zeros((len(values), len(root))), [], []
    for subjects, fixed, errors in _whitened(cells, mixed, weights[:, mixed.kept]):
        left, sizes, directions = svd(fixed @ root)
        alone = sizes**2 > 1 - 1e-7
        unchecked.append(directions[alone])
        left, sizes, directions = left[:, ~alone], sizes[~alone], directions[~alone]
        influence[subjects] = (errors.T @ left * sizes / np.sqrt(1 - sizes**2)) @ directions
        patterns.append(_Pattern(len(subjects), directions, sizes**2))
    return IncompleteModel(cells, mixed, weights, root, influence, np.vstack(unchecked), patterns)


def _formula(rows: pd.DataFrame, cells: Cells) -> Formula:
    """Every effect whose cells all occur, and a random intercept for each error term of the ANOVA."""
    design = cells.design
    fixed = [term for term in anova.subsets(design.factors) if not term or is_crossed(rows, list(term))]
    sizes: dict[Term, int] = {}
    for within in anova.subsets(design.within):
        size = len(rows.drop_duplicates([design.subject, *within]))
        is_new = all(size > other for group, other in sizes.items() if set(group[1:]) <= set(within))
        if is_new and (size < len(rows) or not within):
            sizes[design.subject, *within] = size
    return formula_of(design.dv, fixed, list(sizes))


def _whitened(
    cells: Cells, mixed: MixedModel, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each pattern: its subjects, and their whitened fixed effects and residuals."""
    within, fit = cells.design.within, mixed.fit
    values = cells.values.reshape(len(cells.subjects), -1)
    keys = np.column_stack([cells.group_numbers, np.isfinite(values)])
    keys, pattern_of = np.unique(keys, axis=0, return_inverse=True)
    for number, (group, *has_cell) in enumerate(keys):
        subjects, given = np.flatnonzero(pattern_of == number), np.flatnonzero(has_cell)
        positions = dict(zip(within, np.unravel_index(given, cells.shape(within)), strict=True))
        covariance = fit.residual_variance * np.eye(len(given))
        for effect, variance in zip(mixed.formula.random, fit.random_covariances, strict=True):
            same = (np.equal.outer(positions[name], positions[name]) for name in effect.group[1:])
            covariance += math.prod(same, start=variance)
        factor, fixed = linalg.cholesky(covariance, lower=True), weights[group * values.shape[1] + given]
        errors = values[np.ix_(subjects, given)] - fixed @ fit.coefficients
        fixed, errors = (linalg.solve_triangular(factor, each, lower=True) for each in (fixed, errors.T))
        yield subjects, fixed, errors
