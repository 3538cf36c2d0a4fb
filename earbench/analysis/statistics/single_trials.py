"""Scores of single trials, such as a pupil's dilation, in a mixed model that allows for time on task.

Listeners differ in how much a condition helps them. A model without that term counts every trial as fresh evidence,
and finds effects that are not there. As in an incomplete design, the errors come from the listeners' own residuals.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.cells import Cells
from earbench.analysis.statistics.formula import formula_of
from earbench.analysis.statistics.incomplete import IncompleteModel, anova_terms, fitted_with_grid, level_grid
from earbench.analysis.statistics.mixed_model import MixedModel
from earbench.analysis.statistics.model_matrix import model_matrix
from earbench.analysis.statistics.robust_errors import RobustErrors, robust_errors

POSITION, PASSAGE = "position", "item"
"""The columns with a trial's place among its listener's, and with the speech that it played."""
TIME_TERMS = ("time_on_task", "time_on_task_squared")
_LEAST_HEARINGS = 2
_LEAST_DF_FOR_OWN_ERRORS = 3


@dataclass(frozen=True)
class TrialModel(IncompleteModel):
    def tests(self) -> pd.DataFrame:
        """The effect size follows the reported test, as the model's own df leap once a variance is estimated as 0."""
        tests = super().tests()
        explained = tests["reported_F"] * tests["reported_df1"]
        return tests.assign(pes=explained / (explained + tests["reported_df2"]))

    def _spread(self, weights: np.ndarray) -> np.ndarray:
        """Time on task can fit away what two or three listeners differ in. The model's error is then the least."""
        spread, cells = super()._spread(weights), self.cells
        if len(cells.subjects) - len(set(cells.group_numbers)) >= _LEAST_DF_FOR_OWN_ERRORS:
            return spread
        se, model_se = np.linalg.norm(spread, axis=0), self.mixed.estimate(weights)[:, 1]
        return spread * np.fmax(model_se / np.where(se > 0, se, np.nan), 1)


@dataclass(frozen=True)
class InterceptsOnly(TrialModel):
    """The model of Andersen et al. (2021), with its own errors."""

    def estimate(self, weights: np.ndarray) -> np.ndarray:
        return self.mixed.estimate(weights)

    def test(self, weights: np.ndarray) -> dict[str, Any]:
        return self.mixed.test(weights)


def fit_trials(frame: pd.DataFrame, cells: Cells) -> TrialModel:
    """`frame` has a row per trial. An `EarbenchError` says why no model could be fitted."""
    design = cells.design
    rows = frame[np.isfinite(frame[design.dv].to_numpy(dtype=float))].reset_index(drop=True)
    rows = rows.assign(**{name: pd.Categorical(rows[name], own) for name, own in cells.levels.items()})
    fixed, groups = anova_terms(rows, design, len(rows))
    kind = InterceptsOnly if design.trial_model == "andersen2021" else TrialModel
    if kind is InterceptsOnly:
        groups, times = groups[:1], {}
    else:
        times = _time_terms(rows, design.factors)
        passages = rows.get(PASSAGE, pd.Series())
        groups += [(PASSAGE,)] * int(
            passages.notna().all() and 1 < passages.nunique() <= len(rows) / _LEAST_HEARINGS
        )
    mixed, weights = fitted_with_grid(
        rows.assign(**times),
        formula_of(design.dv, [*fixed, *((name,) for name in times)], groups),
        level_grid(cells).assign(**dict.fromkeys(times, 0.0)),
    )
    return kind(cells, mixed, weights, _errors(mixed, design.subject))


def _time_terms(rows: pd.DataFrame, factors: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Time runs over 1 from the first trial to the last. A term that is the same as a condition is left out."""
    position = rows[POSITION].to_numpy(dtype=float)
    time = (position - position.mean()) / max(np.ptp(position), 1)
    known = pd.get_dummies(rows.groupby(list(factors), observed=True).ngroup()).to_numpy(dtype=float)
    terms = {}
    for name, values in zip(TIME_TERMS, (time, time**2 - np.mean(time**2)), strict=True):
        if np.linalg.matrix_rank(wider := np.c_[known, values]) > known.shape[1]:
            terms[name], known = values, wider
    return terms


def _errors(mixed: MixedModel, subject: str) -> RobustErrors:
    """Passages cut across listeners. So their effects join the coefficients, and each one's prior is a cluster."""
    rows, fit = mixed.rows, mixed.fit
    sds = {
        effect.group: np.sqrt(own[0, 0])
        for effect, own in zip(mixed.formula.random, fit.random_covariances, strict=True)
    }
    columns = model_matrix(rows, mixed.terms, mixed.levels)[:, mixed.kept]
    n_fixed = columns.shape[1]
    if passage_sd := sds.pop((PASSAGE,), 0):
        columns = np.c_[columns, passage_sd * pd.get_dummies(rows[PASSAGE]).to_numpy(dtype=float)]
    codes = {group: rows.groupby(list(group), observed=True).ngroup().to_numpy() for group in sds}
    table = np.c_[columns, rows[mixed.formula.response].to_numpy(dtype=float)]

    def whitened() -> Iterator[np.ndarray]:
        for own in rows.groupby(subject, observed=True).indices.values():
            covariance = fit.residual_variance * np.eye(len(own))
            for group, sd in sds.items():
                covariance += sd**2 * np.equal.outer(codes[group][own], codes[group][own])
            yield scipy.linalg.solve_triangular(
                scipy.linalg.cholesky(covariance, lower=True), table[own], lower=True
            )
        yield from np.eye(*[table.shape[1]] * 2)[n_fixed:-1, None]

    clusters = list(whitened())
    stacked = np.vstack(clusters)
    covariance = scipy.linalg.inv(stacked[:, :-1].T @ stacked[:, :-1])
    residual_of = np.r_[-covariance @ stacked[:, :-1].T @ stacked[:, -1], 1][:, None]
    errors = robust_errors(
        covariance,
        len(clusters),
        ((np.array([n]), own[:, :-1], own @ residual_of) for n, own in enumerate(clusters)),
    )
    return replace(errors, root=errors.root[:n_fixed])
