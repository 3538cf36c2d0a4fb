"""A formula fitted to a table: Type III tests, coefficients, variance components and marginal means."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.cells import levels_of
from earbench.analysis.statistics.decomposition import svd
from earbench.analysis.statistics.formula import Formula
from earbench.analysis.statistics.laplace import fit_laplace, unbounded
from earbench.analysis.statistics.model_matrix import CodedTerm, code_terms, independent_columns, model_matrix
from earbench.analysis.statistics.random_effects import MixedFit, RandomTerm
from earbench.analysis.statistics.reml import fit_reml
from earbench.analysis.statistics.sphericity import REPORTED
from earbench.errors import EarbenchError, listing, suggest

SATTERTHWAITE, WALD = "Satterthwaite", "Wald"
_TEST_COLUMNS = ("effect", "df1", "df2", "F", "p", *REPORTED)


@dataclass(frozen=True)
class MixedModel:
    """A fitted formula.

    Parameters
    ----------
    rows, incomplete_rows
        The rows that were used, and those that lack a value.
    kept
        Marks the coefficients that the data can tell apart; only they are in `fit`.
    aliases
        Its columns are the changes to all coefficients that leave every fitted value as it is.
    random
        The group, its number of levels, and the labels of the columns, for each random term of `fit`.
    eased
        Marks the rows of a binomial model that lie in a cell with no wrong answer, or no right one. Half an
        answer of the other kind was shared out over each such cell, whose log odds would else be infinite.
    """

    formula: Formula
    rows: pd.DataFrame
    incomplete_rows: pd.DataFrame
    levels: dict[str, list[str]]
    covariate_means: dict[str, float]
    terms: list[CodedTerm]
    cross_products: np.ndarray
    kept: np.ndarray
    aliases: np.ndarray
    random: list[tuple[str, int, list[str]]]
    fit: MixedFit
    eased: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return np.array([label for term in self.terms for label in term.labels])

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.codings))

    @property
    def off_centre(self) -> list[str]:
        """The covariates whose average is not zero."""
        return [
            name for name, mean in self.covariate_means.items() if abs(mean) > 1e-3 * self.rows[name].std()
        ]

    def partners_of(self, name: str) -> set[str]:
        """The columns that share a fixed term with this one."""
        return {other for term in self.terms if name in term.names for other in term.names} - {name}

    def weights_at(self, at: Mapping[str, str]) -> np.ndarray:
        """The marginal mean at some levels: other factors' levels count equally, covariates are average."""
        positions = {name: self.levels[name].index(level) for name, level in at.items()}
        return np.concatenate([term.row(positions, self.covariate_means) for term in self.terms])

    def fitted(self, weights: np.ndarray) -> np.ndarray:
        """Each row's weighted sum of the coefficients; NaN where the data do not determine it."""
        known = np.abs(weights @ self.aliases).max(axis=1, initial=0) < 1e-7
        return np.where(known, weights[:, self.kept] @ self.fit.coefficients, np.nan)

    def estimate(self, weights: np.ndarray) -> np.ndarray:
        """Rows of estimate, standard error and df; NaN where the data do not determine the sum."""
        known = np.isfinite(self.fitted(weights)) & (np.abs(weights[:, self.kept]).max(axis=1) > 1e-12)
        found = np.full((len(weights), 3), np.nan)
        found[known] = np.column_stack(self.fit.estimate(weights[known][:, self.kept]))
        if self.formula.is_binomial:
            found[known, 2] = np.inf
        return found

    def of_sums(self, rows: np.ndarray) -> "MixedModel":
        """For `estimate` and `test` alone: the model whose coefficients are these independent weighted sums."""
        kept, fit = rows[:, self.kept], self.fit
        fit = replace(
            fit,
            coefficients=kept @ fit.coefficients,
            covariance=kept @ fit.covariance @ kept.T,
            covariance_errors=kept @ fit.covariance_errors @ kept.T,
        )
        return replace(self, fit=fit, kept=np.ones(len(rows), bool), aliases=rows @ self.aliases)

    def test(self, weights: np.ndarray) -> dict[str, Any]:
        """Satterthwaite's F test for as much of the hypothesis as the data determine; empty for none.

        A binomial model reports Wald's test, as R does, and has Satterthwaite's beside it.
        """
        directions, sizes, _ = svd(weights @ self.aliases, full_matrices=True)
        if n_lost := int(np.sum(sizes > 1e-7)):
            weights = directions[:, n_lost:].T @ weights
        weights = weights[:, self.kept]
        _, sizes, directions = svd(weights)
        if np.sum(sizes > 1e-9) < len(weights):
            weights = directions[sizes > 1e-9]
        if not len(weights):
            return {}
        df1, df2, f, p = self.fit.f_test(weights)
        found, reported = {"df1": df1, "df2": df2, "F": f, "p": p}, (SATTERTHWAITE, f, df1, df2, p)
        if self.formula.is_binomial:
            found |= {"chi2": f * df1, "p": scipy.special.chdtrc(df1, f * df1), "p_satterthwaite": p}
            reported = (WALD, f, df1, np.inf, found["p"])
        return found | dict(zip(REPORTED, reported, strict=True))


def fit_formula(frame: pd.DataFrame, formula: Formula) -> MixedModel:
    """Columns of numbers are covariates, unless they are groups or written as `factor(name)`."""
    rows, incomplete_rows = _usable_rows(frame, formula)
    predictors = rows[[*formula.predictors, *formula.groups]]
    covariates = predictors.select_dtypes("number")
    levels = {name: levels_of(rows[name]) for name in predictors if name not in covariates}
    terms = code_terms(formula.fixed, levels, len(rows))
    y, fixed = rows[formula.response].to_numpy(dtype=float), model_matrix(rows, terms, levels)
    cross_products = fixed.T @ fixed
    kept = independent_columns(cross_products)
    root = scipy.linalg.cho_factor(cross_products[np.ix_(kept, kept)])
    aliases = -np.eye(len(kept))[:, ~kept]
    aliases[kept] = scipy.linalg.cho_solve(root, cross_products[np.ix_(kept, ~kept)])
    fixed = fixed if kept.all() else fixed[:, kept]
    random, eased = list(_random_terms(rows, formula, levels)), np.zeros(len(y), bool)
    if formula.is_binomial:
        total = totals_of(rows, formula).to_numpy(dtype=float)
        if (eased := unbounded(y, total, fixed)).any():
            y = _eased(y, total, eased, rows[list(dict.fromkeys(n for term in terms for n in term.codings))])
        fit: MixedFit = fit_laplace(y, total, fixed, [term for *_, term in random])
    elif np.abs(y - fixed @ scipy.linalg.cho_solve(root, fixed.T @ y)).max() <= 1e-10 * np.abs(y).max():
        raise EarbenchError(
            f"The fixed effects fit {formula.response} exactly, so there is no variation to judge them "
            "against. Use fewer terms, or more rows."
        )
    else:
        fit = fit_reml(y, fixed, [term for *_, term in random])
    return MixedModel(
        formula=formula,
        rows=rows,
        incomplete_rows=incomplete_rows,
        levels=levels,
        covariate_means=covariates.mean().to_dict(),
        terms=terms,
        cross_products=cross_products,
        kept=kept,
        aliases=aliases,
        random=[(group, term.n_levels, labels) for group, labels, term in random],
        fit=fit,
        eased=eased,
    )


def _eased(
    right: np.ndarray, total: np.ndarray, is_unbounded: np.ndarray, factors: pd.DataFrame
) -> np.ndarray:
    """Share half an answer of the other kind out over each cell whose answers are all alike."""
    cells = [np.zeros(len(right)), *(factors[name].to_numpy() for name in factors)]
    way = pd.Series(np.where(right > 0, -1, 1) * is_unbounded)
    if (way.groupby(cells).nunique() > 1).any():
        raise EarbenchError(
            "A covariate tells right answers from wrong ones without fail, so its slope has no finite estimate. "
            "Take it, or its interactions, out of the formula."
        )
    return right + 0.5 * way.to_numpy() * total / pd.Series(total).groupby(cells).transform("sum").to_numpy()


def totals_of(rows: pd.DataFrame, formula: Formula) -> pd.Series:
    """How many answers each row of a binomial model stands for."""
    if formula.wrong:
        return rows[formula.response] + rows[formula.wrong]
    return rows[formula.total] if isinstance(formula.total, str) else pd.Series(formula.total, rows.index)


def type_three_tests(model: MixedModel) -> pd.DataFrame:
    """One row per fixed term. `full_df1` exceeds `df1` where the data determine only part of the effect."""
    hypotheses = scipy.linalg.block_diag(*map(_against_first_levels, model.terms))
    # Satterthwaite's df2 depends a little on how a hypothesis is written. These are lmerTest's choices.
    if sum(bool(term.names) for term in model.terms) == 1 and model.kept.all():
        root = scipy.linalg.cholesky(model.cross_products)
        hypotheses = root / np.diag(root)[:, None]
    ends = np.cumsum([len(term.labels) for term in model.terms])
    rows = [
        {
            "effect": ":".join(term.names),
            "factors": term.names,
            "full_df1": len(weights),
            **model.test(weights),
        }
        for term, weights in zip(model.terms, np.split(hypotheses, ends[:-1]), strict=True)
        if term.names
    ]
    wald = ("chi2", "p_satterthwaite") if model.formula.is_binomial else ()
    return pd.DataFrame(rows, columns=[*_TEST_COLUMNS, *wald, "full_df1", "factors"])


def variance_components(model: MixedModel) -> pd.DataFrame:
    """A row per variance, and one per pair of correlated terms, with their covariance as its `variance`."""
    rows = []
    for (group, n_levels, labels), matrix in zip(model.random, model.fit.random_covariances, strict=True):
        sds = np.sqrt(np.diag(matrix))
        rows += [
            (group, n_levels, label, "", sd**2, sd, np.nan) for label, sd in zip(labels, sds, strict=True)
        ]
        for i, j in zip(*np.triu_indices(len(labels), 1), strict=True):
            correlation = matrix[i, j] / (sds[i] * sds[j]) if sds[i] * sds[j] else np.nan
            rows.append((group, n_levels, labels[i], labels[j], matrix[i, j], np.nan, correlation))
    residual = model.fit.residual_variance
    if not model.formula.is_binomial:
        rows.append(("Residual", len(model.rows), "", "", residual, residual**0.5, np.nan))
    return pd.DataFrame(rows, columns=["group", "n", "term", "other_term", "variance", "sd", "correlation"])


def _against_first_levels(term: CodedTerm) -> np.ndarray:
    parts = (
        codes if len(codes) == codes.shape[1] else codes[1:] - codes[0] for codes in term.codings.values()
    )
    return reduce(np.kron, parts, np.ones((1, 1)))


def _usable_rows(frame: pd.DataFrame, formula: Formula) -> tuple[pd.DataFrame, pd.DataFrame]:
    for name in formula.columns:
        if name not in frame:
            raise EarbenchError(f"The formula's column '{name}' is not there. {suggest(name, frame.columns)}")
    frame = frame[list(formula.columns)].copy()
    numbers = frame.select_dtypes("number").columns
    for name in {formula.response, *formula.counts} - set(numbers):
        raise EarbenchError(f"'{name}', on the left of the formula, must be a column of numbers.")
    blank = frame.isna() | frame.eq("")
    blank[numbers] = ~np.isfinite(frame[numbers].astype(float))
    for name in set(numbers) & {*formula.groups, *formula.as_factors}:
        frame[name] = frame[name].map("{:z.15g}".format)
    frame, incomplete = frame.mask(blank), blank.any(axis=1)
    if formula.is_binomial:
        incomplete |= totals_of(frame, formula) == 0
    rows = frame[~incomplete]
    if rows.empty:
        raise EarbenchError(f"No row has a value in all of {listing(formula.columns)}. Check these columns.")
    for name in (*[formula.response] * (not formula.is_binomial), *formula.predictors, *formula.groups):
        if rows[name].nunique() == 1:
            raise EarbenchError(
                f"{name} is {rows[name].iloc[0]} in every row, and a model needs it to vary. "
                "Check the table, or change the formula."
            )
    return rows, frame[incomplete]


def _random_terms(
    rows: pd.DataFrame, formula: Formula, levels: dict[str, list[str]]
) -> Iterator[tuple[str, list[str], RandomTerm]]:
    for effect in formula.random:
        group = ":".join(effect.group)
        codes = rows.groupby(list(effect.group), observed=True).ngroup().to_numpy()
        coded = code_terms(effect.terms, levels, len(rows))
        columns, labels = model_matrix(rows, coded, levels), [name for term in coded for name in term.labels]
        if not (kept := independent_columns(columns.T @ columns)).all():
            raise EarbenchError(
                f"Among the random effects of {group}, {listing(np.array(labels)[~kept])} cannot be told "
                "apart from the others. Take it out of the formula."
            )
        for part in [slice(None)] if effect.correlated else [slice(i, i + 1) for i in range(len(labels))]:
            term = RandomTerm(codes, columns[:, part])
            # A count of several answers can have a random effect of its own.
            if term.n_levels * term.width >= (
                totals_of(rows, formula).sum() if formula.is_binomial else len(rows)
            ):
                raise EarbenchError(
                    f"{group} has {term.n_levels * term.width:,} random effects for {len(rows):,} rows, so they "
                    "cannot be told apart from the residual. Take that term or its slopes out of the formula."
                )
            yield group, labels[part], term
