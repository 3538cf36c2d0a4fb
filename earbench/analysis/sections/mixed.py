"""The report on a linear or binomial mixed model that the user wrote as a formula."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.plan import Plan
from earbench.analysis.report import wording
from earbench.analysis.report.findings import effect_findings
from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots.mean_plots import MOST_LEVELS_DRAWN
from earbench.analysis.report.plots.model_plots import (
    MOST_DOTS_PER_LEVEL,
    MOST_RESIDUALS_DRAWN,
    estimate_plot,
    residual_plot,
)
from earbench.analysis.report.statistics_methods import plan_methods
from earbench.analysis.report.tables import comparison_tables, model_tables
from earbench.analysis.report.tables.check_tables import assumption_cautions, residual_table
from earbench.analysis.report.wording import factor_name, joined
from earbench.analysis.results import Measure
from earbench.analysis.sections.planned import planned_parts
from earbench.analysis.sections.standings import standings_of
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.cells import Design, gather_cells
from earbench.analysis.statistics.comparison import ALPHA, Comparison, eased_cautions, uncompared_cautions
from earbench.analysis.statistics.contrasts import with_intervals
from earbench.analysis.statistics.formula import Formula
from earbench.analysis.statistics.laplace import BinomialFit
from earbench.analysis.statistics.mean_sets import mixed_sets
from earbench.analysis.statistics.mixed_model import MixedModel, fit_formula, totals_of, type_three_tests
from earbench.errors import EarbenchError, listing
from earbench.wording import counted

_MOST_FIGURES = 4
_SUBJECT_NAMES = ("listener", "subject", "participant")


def mixed_section(
    frame: pd.DataFrame, formula: Formula, measure: Measure, plan: Plan | None = None
) -> Section:
    """Fit `formula` to the rows as they are. Columns of numbers are covariates, and columns of text factors."""
    plan, model = plan or Plan(), fit_formula(frame, formula)
    if not model.fit.converged:
        raise EarbenchError(f"The fit of {formula.text} did not converge. Use fewer random effects.")
    subject = min(formula.groups, key=lambda name: not name.casefold().startswith(_SUBJECT_NAMES))
    comparison = Comparison(
        cells=gather_cells(
            model.rows.assign(**{formula.response: _scores(model)}),
            Design(formula.response, subject, unit=subject),
        ),
        model=None,
        anova=type_three_tests(model),
        sets=list(mixed_sets(model, model, subject)),
        adjust=plan.adjust or "tukey",
        cautions=[],
        mixed=model,
    )
    decimals = comparison_tables.decimals_of(comparison)
    planned_findings, planned_tables = planned_parts(comparison, plan, measure)
    tables = [
        *planned_tables,
        model_tables.variance_table(model),
        comparison_tables.means_table(comparison.means, measure, decimals),
        *comparison_tables.contrast_tables(comparison.contrasts, measure, decimals),
    ]
    return Section(
        "Binomial mixed model" if formula.is_binomial else "Linear mixed model",
        summary=_summary(model),
        findings=[*planned_findings, *effect_findings(comparison, measure)],
        cautions=[
            *_fit_cautions(model),
            *_design_cautions(comparison, model, subject),
            *_binomial_cautions(comparison, model),
            *uncompared_cautions(comparison.sets),
            *assumption_cautions(comparison),
        ],
        blocks=[
            *_figures(comparison, model, measure),
            comparison_tables.anova_table(comparison),
            *map(_on_the_log_odds, tables),
            comparison_tables.simple_effects_table(comparison),
            model_tables.coefficient_table(model),
            model_tables.fit_table(model),
            *([] if formula.is_binomial else [_residual_figure(model, measure)]),
            residual_table(comparison),
            _missing_table(model),
        ],
        methods=[_methods(comparison, model), *plan_methods(plan)],
        standings=standings_of(comparison, measure),
    )


def _scores(model: MixedModel) -> pd.Series:
    scores = model.rows[model.formula.response]
    return 100 * scores / totals_of(model.rows, model.formula) if model.formula.is_binomial else scores


def _on_the_log_odds(table: Table) -> Table:
    """A binomial model's files are on its own scale, as in R. What the page shows ends in `_percent`."""
    data = table.data
    if "log_odds" not in data:
        return table
    centre = "mean" if "mean" in data else "estimate"
    in_percent = {
        name: f"{name}_percent" for name in data if name in (centre, "se") or name.startswith("ci_")
    }
    data = data.rename(columns=in_percent | {"log_odds": centre, "log_odds_se": "se"})
    data = with_intervals(data, centre)
    order = dict.fromkeys([*(name for name in table.data if name in data), *data])
    return replace(table, data=data[list(order)])


def _binomial_cautions(comparison: Comparison, model: MixedModel) -> list[str]:
    fit, tests = model.fit, comparison.anova
    if not isinstance(fit, BinomialFit):
        return []
    cautions = eased_cautions(model)
    for row in tests[(tests["p"] < ALPHA) & (tests["p_satterthwaite"] >= ALPHA)].itertuples():
        cautions.append(
            f"Wald’s test is too hopeful in a small panel. With Satterthwaite’s df, {wording.effect_name(row.factors)} "
            f"is not clear: F({wording.degrees(row.df1)}, {wording.degrees(row.df2)}) = {wording.number(row.F)}, "
            f"{wording.p_statement(row.p_satterthwaite)}."
        )
    # With one answer in a row, the variance follows from the mean.
    df = len(model.rows) - model.kept.sum()
    pearson = float(np.sum(fit.residuals**2 / np.maximum(fit.weights, 0.1)))
    if (
        totals_of(model.rows, model.formula).median() > 1
        and pearson > 1.2 * df
        and scipy.special.chdtrc(df, pearson) < 0.01
    ):
        cautions.append(
            f"The counts vary {pearson / df:.1f} times as much as the model expects, as when a sentence’s words are "
            "right or wrong together. Its p values may be too small: add a random effect with a level for each row."
        )
    return cautions


def _summary(model: MixedModel) -> str:
    groups = (f"{model.rows[name].nunique():,} levels of {name}" for name in model.formula.groups)
    text = f"The model {model.formula.text} was fitted to {len(model.rows):,} rows, with {joined(groups)}."
    if model.formula.is_binomial:
        text += " Its percentages are those of a typical listener, and lie further from 50% than plain means."
    if covariates := list(model.covariate_means):
        text += (
            f" Taken as numbers, each with one slope: {joined(covariates)}. To compare a column’s values as "
            f"levels instead, write factor({covariates[0]})."
        )
    return text


def _fit_cautions(model: MixedModel) -> list[str]:
    cautions = []
    if singular := [term[0] for term, flag in zip(model.random, model.fit.singular, strict=True) if flag]:
        cautions.append(
            f"The fit is singular: for {joined(dict.fromkeys(singular))}, a variance is estimated as 0 or a "
            "correlation as ±1. The data do not support that much random structure; the tests are in effect "
            "those of a simpler model."
        )
    if not model.kept.all():
        cautions.append(
            "The data cannot tell all fixed effects apart, as when cells are empty: "
            f"{listing(model.labels[~model.kept], most=4)} could not be estimated. Each test covers only the "
            "part of its effect that can be, and a mean or difference that cannot is shown as –."
        )
    return cautions


def _design_cautions(comparison: Comparison, model: MixedModel, subject: str) -> list[str]:
    cautions, formula, rows = [], model.formula, model.rows
    if len(blank := model.incomplete_rows):
        names = blank[subject].dropna().astype(str)
        counts = listing((f"{name} ({size})" for name, size in names.value_counts().items()), most=5)
        cautions.append(
            f"Left out for lack of a value: {counted(len(blank), 'row')}{f', of {counts}' * bool(counts)}."
        )
        if lost := sorted(set(names) - set(rows[subject])):
            cautions[-1] += f" No row is left of {listing(lost)}."
    if untested := list(comparison.anova.loc[comparison.anova["F"].isna(), "effect"]):
        cautions.append(f"No test was possible for {listing(untested)}.")
    for name in model.factors:
        varies = any(
            subject in effect.group and any(name in term for term in (effect.group, *effect.terms))
            for effect in formula.random
        )
        sizes = rows.groupby([subject, name], observed=True).size()
        if not varies and len(sizes) > rows[subject].nunique() and sizes.median() > 1:
            cautions.append(
                f"The model counts each of a {subject}’s rows at one level of {name} as fresh evidence on its "
                f"effect. If that effect differs from one {subject} to the next, its p values are too small: "
                f"add (1|{subject}:{name})."
            )
    cautions += [
        f"An effect that interacts with {name} is tested at {name} = 0, but means are given at its average, "
        f"{wording.number(model.covariate_means[name])}. To test there, subtract that from the column."
        for name in model.off_centre
        if model.partners_of(name)
    ]
    return cautions


def _figures(comparison: Comparison, model: MixedModel, measure: Measure) -> list[Figure]:
    figures: list[Figure] = []
    subject, means = comparison.cells.design.subject, comparison.means
    for factor in model.factors:
        own = means[(means["factor"] == factor) & (means["by"] == "")]
        if len(own) > MOST_LEVELS_DRAWN or own["mean"].isna().all() or len(figures) == _MOST_FIGURES:
            continue
        individuals = (
            _scores(model).groupby([model.rows[factor], model.rows[subject].to_numpy()], observed=True).mean()
        )
        caption = (
            f"{wording.sentence_case(measure.label)} by {factor_name(factor)}. Large marks are the model’s "
            f"marginal means with 95% confidence intervals; small dots are each {subject}’s own mean"
            f"{f' (at most {MOST_DOTS_PER_LEVEL} are drawn)' * int(own['n'].max() > MOST_DOTS_PER_LEVEL)}."
        )
        drawing = estimate_plot(own, individuals.droplevel(1), measure)
        figures.append(Figure(f"figure_{len(figures) + 1}", drawing, caption))
    return figures


def _residual_figure(model: MixedModel, measure: Measure) -> Figure:
    caption = (
        "Residuals against fitted values, where the band should be level and even, and against normal "
        "quantiles, where they should follow the line."
    )
    if len(model.rows) > MOST_RESIDUALS_DRAWN:
        caption += f" {MOST_RESIDUALS_DRAWN:,} of {len(model.rows):,} are drawn, at even steps of rank."
    return Figure("residual_normality", residual_plot(model, measure), caption)


def _missing_table(model: MixedModel) -> Table:
    blank = model.incomplete_rows
    shown = blank.astype(object).where(blank.notna(), wording.NO_VALUE)
    return Table(
        "missing", blank, "Rows left out for lack of a value", shown, len(blank.columns), folded=True
    )


def _methods(comparison: Comparison, model: MixedModel) -> str:
    text = (
        f"The linear mixed model {model.formula.text} was fitted by restricted maximum likelihood, with factors "
        "coded to sum to zero. Fixed effects have Type III F tests with Satterthwaite’s degrees of freedom."
    )
    if model.formula.is_binomial:
        text = (
            f"The binomial mixed model {model.formula.text} was fitted with the logit link, by maximum likelihood in "
            "Laplace’s approximation, with factors coded to sum to zero. Fixed effects have Type III Wald tests. "
            "Percentages are converted from the log odds at which every random effect is 0."
        )
    if model.factors:
        text += (
            " Marginal means give the levels of other factors equal weight"
            f"{', and hold covariates at their averages' * bool(model.covariate_means)}. They were compared in "
            f"pairs by two-sided {'z' if model.formula.is_binomial else 't'} tests, "
            f"with p {ADJUSTMENTS[comparison.adjust]}."
        )
    return (
        f"{text} Intervals are unadjusted 95% confidence intervals. An effect is called clear at p < .05; no "
        "clear effect does not show that there is none."
    )
