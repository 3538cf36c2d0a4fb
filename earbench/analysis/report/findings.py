"""The results of a comparison in plain sentences."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Finding
from earbench.analysis.report.tables.comparison_tables import decimals_of, odds_ratio, uncorrected_df
from earbench.analysis.report.wording import (
    amount,
    decimals_for,
    degrees,
    difference,
    effect_name,
    factor_name,
    interval,
    joined,
    number,
    p_statement,
    proportion,
    where,
)
from earbench.analysis.results import Measure
from earbench.analysis.statistics.anova import MULTIVARIATE
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.contrasts import with_intervals
from earbench.analysis.statistics.mixed_model import WALD, MixedModel
from earbench.errors import listing

_MOST_NAMED = 8


def effect_findings(
    comparison: Comparison, measure: Measure, background: Collection[str] = (), leading: Collection[str] = ()
) -> list[Finding]:
    """Word each main effect, then the interactions.

    `background` factors, such as the item, matter only where they change another factor's effect. A clear
    effect of `leading` factors alone is a headline.
    """
    findings, unclear = [], []
    effects = sorted(comparison.anova.dropna(subset="F").itertuples(), key=lambda row: len(row.factors))
    for effect in effects:
        studied = [name for name in effect.factors if name not in background]
        if not studied:
            continue
        if comparison.mixed and len(effect.factors) == 1 and studied[0] in comparison.mixed.covariate_means:
            findings.append(_slope(comparison.mixed, effect, measure))
        elif len(effect.factors) == 1:
            findings.append(_main_effect(comparison, effect, measure))
        elif effect.p_reported < ALPHA:
            findings.append(_interaction(comparison, effect, studied, measure))
        elif len(studied) == len(effect.factors) == 2:
            unclear.append(effect)
        if effect.p_reported < ALPHA and set(effect.factors) <= set(leading):
            findings[-1] = replace(findings[-1], headline=True)
    if len(unclear) == 1:
        first, second = map(factor_name, unclear[0].factors)
        text = f"There was no clear evidence that the effect of {second} depended on {first}."
        findings.append(Finding(text, _f_statement(unclear[0])))
    elif unclear:
        names = joined((effect_name(effect.factors) for effect in unclear), "or")
        smallest = p_statement(min(effect.p_reported for effect in unclear))
        findings.append(Finding(f"There was no clear interaction of {names}.", f"smallest {smallest}"))
    return findings


def _f_statement(effect: Any) -> str:
    if effect.reported_test == WALD:
        return f"χ²({degrees(effect.df1)}) = {number(effect.chi2)}, {p_statement(effect.p_reported)}"
    df = f"{degrees(effect.reported_df1)}, {degrees(effect.reported_df2)}"
    text = f"F({df}) = {number(effect.reported_F)}, {p_statement(effect.p_reported)}"
    if effect.reported_test == MULTIVARIATE:
        return f"Pillai’s V = {proportion(effect.pillai)}, {text}"
    if getattr(effect, "pes", -1) >= 0:
        text += f", ηp² = {proportion(effect.pes)}"
    return f"{text}; corrected from F({design})" if (design := uncorrected_df(effect)) else text


def _slope(model: MixedModel, effect: Any, measure: Measure) -> Finding:
    (name,) = effect.factors
    estimate = model.estimate((model.labels == name)[None].astype(float))
    slope = with_intervals(pd.DataFrame(estimate, columns=["slope", "se", "df"]), "slope").iloc[0]
    decimals = decimals_for(slope[["ci_low", "ci_high"]].to_numpy())
    per_unit = f"per unit of {name}"
    if model.formula.is_binomial:
        ratio, low, high = map(odds_ratio, slope[["slope", "ci_low", "ci_high"]])
        verdict = "an" if effect.p_reported < ALPHA else "no clear"
        text = (
            f"There was {verdict} effect of {name}: "
            f"the odds of a right answer were multiplied by {ratio} {per_unit}."
        )
        return Finding(text, f"95% CI [{low}, {high}], {_f_statement(effect)}")
    text = (
        f"On average, {measure.label} {'rose' if slope.slope > 0 else 'fell'} by "
        f"{difference(abs(slope.slope), measure, decimals)} {per_unit}."
        if effect.p_reported < ALPHA
        else f"There was no clear linear effect of {name} on {measure.label}: the slope was "
        f"{difference(slope.slope, measure, decimals)} {per_unit}."
    )
    evidence = f"95% CI {interval(slope.ci_low, slope.ci_high, decimals)}, {_f_statement(effect)}"
    return Finding(text, evidence, headline=True)


def _main_effect(comparison: Comparison, effect: Any, measure: Measure) -> Finding:
    (factor,) = effect.factors
    decimals = decimals_of(comparison)
    means = comparison.means_of(factor).sort_values(ascending=False, kind="stable")
    name, evidence = factor_name(factor), _f_statement(effect)
    if held := _held_at_zero(comparison, factor):
        verdict = "an" if effect.p_reported < ALPHA else "no clear"
        return Finding(f"At {held}, there was {verdict} effect of {name} on {measure.label}.", evidence)
    if means.isna().any():
        verdict = "an" if effect.p_reported < ALPHA else "no clear"
        return Finding(f"As far as the data can tell, there was {verdict} effect of {name}.", evidence)
    top, bottom = means.index[0], means.index[-1]
    high, low = (amount(means[level], measure, decimals) for level in (top, bottom))
    if effect.p_reported >= ALPHA:
        return Finding(
            f"On average, there was no clear effect of {name} on {measure.label}: "
            f"the means lay between {low} ({bottom}) and {high} ({top}).",
            evidence,
        )
    if len(means) == 2:
        pair = next(comparison.pairs_of(factor).itertuples())
        ends = np.sort(np.sign(pair.estimate) * np.array([pair.ci_low, pair.ci_high]))
        first, second = (top, bottom) if not measure.lower_is_better else (bottom, top)
        way = "higher" if not measure.lower_is_better else "lower (better)"
        return Finding(
            f"There was an effect of {name}: on average, {measure.label} was "
            f"{difference(abs(pair.estimate), measure, decimals)} {way} {where(factor, first)} than "
            f"{where(factor, second)} "
            f"({number(means[first], decimals)} against {amount(means[second], measure, decimals)}).",
            f"95% CI {interval(ends[0], ends[1], decimals)}, {evidence}",
        )
    highest, lowest = f"{where(factor, top)} ({high})", f"{where(factor, bottom)} ({low})"
    extremes = (
        f"highest {highest} and lowest {lowest}"
        if not measure.lower_is_better
        else f"lowest (best) {lowest} and highest {highest}"
    )
    text = f"There was an effect of {name} on {measure.label}: the mean was {extremes}."
    best = top if not measure.lower_is_better else bottom
    signs = comparison.signs_against(factor, best)
    apart = [level for level in means.index if signs.get(level)]
    close = [level for level in means.index if signs.get(level) == 0]
    side = "above" if not measure.lower_is_better else "below"
    if len(apart) == len(means) - 1:
        text += f" In pairwise tests, {best} was {side} all the others."
    elif apart and len(means) > _MOST_NAMED:
        text += f" In pairwise tests, {best} was {side} {len(apart)} of the other {len(means) - 1}."
    elif apart:
        text += f" In pairwise tests, {best} was {side} {_some(apart)}"
        text += f", but not clearly {side} {_some(close, 'or')}." if close else "."
    elif close:
        text += f" In pairwise tests, {best} was not clearly {side} any of the others."
    return Finding(text, evidence)


def _held_at_zero(comparison: Comparison, factor: str) -> str:
    """The covariates whose average, where the means are, is not the zero where the effect is tested."""
    model = comparison.mixed
    names = [name for name in model.off_centre if factor in model.partners_of(name)] if model else []
    return joined(f"{name} = 0" for name in names) if names else ""


def _interaction(comparison: Comparison, effect: Any, studied: list[str], measure: Measure) -> Finding:
    levels, within = comparison.levels, comparison.cells.design.within
    lead = min(studied, key=lambda name: (name not in within, len(levels.get(name, ())) or np.inf))
    others = [name for name in effect.factors if name != lead]
    on = ("the combination of " if len(others) > 1 else "") + joined(map(factor_name, others))
    text = f"The effect of {factor_name(lead)} depended on {on}"
    if len(others) > 1:
        return Finding(f"{text}.", _f_statement(effect))
    pairs, tests = (
        table[(table["factor"] == lead) & (table["by"] == others[0])]
        for table in (comparison.contrasts.dropna(subset="estimate"), comparison.simple_effects)
    )
    if len(pairs) > 1 and len(levels[lead]) == 2:
        decimals = decimals_of(comparison)
        low, high = pairs.sort_values("estimate").iloc[[0, -1]].itertuples()
        text += (
            f": {low.a} minus {low.b} went from {difference(low.estimate, measure, decimals)} ({low.by_level}) "
            f"to {difference(high.estimate, measure, decimals)} ({high.by_level})"
        )
    clear = list(tests.loc[tests["p_adjusted"] < ALPHA, "by_level"])
    unclear, name = [level for level in tests["by_level"] if level not in clear], factor_name(others[0])
    if clear and unclear and len(tests) <= _MOST_NAMED / 2:
        text += f". It was clear {where(others[0], joined(clear))}, "
        text += f"but not {where(others[0], joined(unclear, 'or'))}"
    elif clear and unclear:
        text += f". It was clear at {len(clear)} of the {len(tests)} levels of {name}"
    elif len(tests):
        text += f". It was clear at {'every' if clear else 'no single'} level of {name}"
    return Finding(f"{text}.", _f_statement(effect))


def _some(names: list[str], last: str = "and") -> str:
    return joined(names, last) if len(names) <= _MOST_NAMED else listing(names, most=_MOST_NAMED)
