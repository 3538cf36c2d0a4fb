"""A design in which some subjects lack cells, analysed by a mixed model.

The model's random intercepts assume sphericity, which listeners' scores rarely have. So the errors of all
estimates come from the listeners' own residuals. For one group with nothing missing, that gives exactly the
paired t tests and corrected F tests of the ANOVA.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics import anova
from earbench.analysis.statistics.cells import Cells, Design, is_crossed
from earbench.analysis.statistics.formula import Formula, Term, formula_of
from earbench.analysis.statistics.linear_model import LinearModel
from earbench.analysis.statistics.mixed_model import MixedModel, fit_formula, type_three_tests
from earbench.analysis.statistics.model_matrix import MOST_VALUES, model_matrix
from earbench.analysis.statistics.robust_errors import RobustErrors, robust_errors
from earbench.analysis.statistics.sphericity import corrected_test, sphericity
from earbench.errors import EarbenchError


@dataclass(frozen=True)
class IncompleteModel:
    """`grid` has the weights on the coefficients for each combination of all factors' levels."""

    cells: Cells
    mixed: MixedModel
    grid: np.ndarray
    errors: RobustErrors

    def estimate(self, weights: np.ndarray) -> np.ndarray:
        estimate, model_se, model_df = self.mixed.estimate(weights).T
        se = np.linalg.norm(self._spread(weights), axis=0)
        se = np.select([se < 1e-7 * model_se, model_se > 0], [0, se], np.nan)
        return np.column_stack([estimate, se, self.errors.df(weights[:, self.mixed.kept], model_df)])

    def of_sums(self, rows: np.ndarray) -> Self:
        """For `estimate` and `test` alone: see `MixedModel.of_sums`."""
        errors = self.errors.of_sums(rows[:, self.mixed.kept])
        return replace(self, mixed=self.mixed.of_sums(rows), errors=errors)

    def test(self, weights: np.ndarray) -> dict[str, Any]:
        """Satterthwaite's test of orthonormal contrasts, and the reported test from their own errors."""
        estimate, se, df = self.estimate(weights).T
        if np.isnan(se).any() or not se.any():
            return {}
        found, q = self.mixed.test(weights), len(weights)
        df2 = float(df[0] if q == 1 else min(df.sum(), found["df2"]))
        shape = sphericity(self._spread(weights), df.mean())
        found |= {name: shape[name] for name in ("eps_gg", "eps_hf") if shape}
        return found | corrected_test(float(estimate @ estimate / (se @ se)), q, df2, shape)

    def tests(self) -> pd.DataFrame:
        """The table of effects. `F`, `df1`, `df2` and `p` are the mixed model's own."""
        levels, rows = self.cells.levels, []
        of_model = type_three_tests(self.mixed).to_dict("records")
        for row in (row for row in of_model if set(row["factors"]) <= set(levels)):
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
        """The means, with residuals that give their errors; these no longer belong to subjects."""
        cells, design, sizes = self.cells, self.cells.design, np.bincount(self.cells.group_numbers)
        spread = self._spread(self.grid)
        spread = spread.reshape(len(spread), len(sizes), -1) * np.sqrt(sizes * (sizes - 1))[:, None]
        return LinearModel(
            cells=cells,
            means=self.mixed.fitted(self.grid).reshape(cells.shape(design.factors)),
            group_sizes=sizes.reshape(cells.shape(design.between)),
            residuals=spread.reshape(-1, *cells.shape(design.within)),
            df=len(cells.subjects) - len(sizes),
            rounding=0,
        )

    def _spread(self, weights: np.ndarray) -> np.ndarray:
        return self.errors.spread(weights[:, self.mixed.kept])


def level_grid(cells: Cells) -> pd.DataFrame:
    """A row for each combination of all factors' levels."""
    levels = [pd.Categorical(levels, levels) for levels in cells.levels.values()]
    return pd.MultiIndex.from_product(levels, names=list(cells.levels)).to_frame(index=False)


def fit_incomplete(cells: Cells) -> IncompleteModel:
    """Fit the cell means, NaN where missing. An `EarbenchError` says why that was not possible."""
    design = cells.design
    values = cells.values.reshape(len(cells.subjects), -1)
    grid = level_grid(cells)
    subject, cell = np.nonzero(np.isfinite(values))
    rows = grid.iloc[cells.group_numbers[subject] * values.shape[1] + cell].reset_index(drop=True)
    rows[design.subject], rows[design.dv] = np.array(cells.subjects)[subject], values[subject, cell]
    mixed, weights = fitted_with_grid(
        rows, formula_of(design.dv, *anova_terms(rows, design, len(rows))), grid
    )
    errors = robust_errors(mixed.fit.covariance, len(values), _whitened(cells, mixed, weights[:, mixed.kept]))
    return IncompleteModel(cells, mixed, weights, errors)


def fitted_with_grid(
    rows: pd.DataFrame, formula: Formula, grid: pd.DataFrame
) -> tuple[MixedModel, np.ndarray]:
    """The model, and the weights on its coefficients for each row of the `grid`."""
    mixed = fit_formula(rows, formula)
    if not mixed.fit.converged:
        raise EarbenchError("The search for its variances did not converge.")
    if len(grid) * len(mixed.kept) > MOST_VALUES:
        raise EarbenchError(f"With {len(grid):,} cells, the design is too large for it.")
    return mixed, model_matrix(grid, mixed.terms, mixed.levels)


def anova_terms(rows: pd.DataFrame, design: Design, n_answers: int) -> tuple[list[Term], list[Term]]:
    """Every effect whose cells all occur, and a group for each error term of the ANOVA but the last."""
    fixed = [term for term in anova.subsets(design.factors) if not term or is_crossed(rows, list(term))]
    sizes: dict[Term, int] = {}
    for within in anova.subsets(design.within):
        size = len(rows.drop_duplicates([design.subject, *within]))
        is_new = all(size > other for group, other in sizes.items() if set(group[1:]) <= set(within))
        if is_new and (size < n_answers or not within):
            sizes[design.subject, *within] = size
    return fixed, list(sizes)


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
        factor, fixed = (
            scipy.linalg.cholesky(covariance, lower=True),
            weights[group * values.shape[1] + given],
        )
        errors = values[np.ix_(subjects, given)] - fixed @ fit.coefficients
        fixed, errors = (
            scipy.linalg.solve_triangular(factor, each, lower=True) for each in (fixed, errors.T)
        )
        yield subjects, fixed, errors
