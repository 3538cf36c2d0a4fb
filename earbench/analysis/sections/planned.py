"""What the plan declared for one score: its contrasts and its claim of equivalence."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.plan import Plan, PlannedContrast
from earbench.analysis.report import wording
from earbench.analysis.report.parts import Finding, Table
from earbench.analysis.report.tables.comparison_tables import clear_p, decimals_of, interval_note, t_columns
from earbench.analysis.report.wording import interval, p_statement
from earbench.analysis.results import Measure
from earbench.analysis.sections.equivalence import equivalence_parts
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.contrasts import planned_table
from earbench.analysis.statistics.mean_sets import MeanSet
from earbench.errors import EarbenchError


def planned_parts(
    comparison: Comparison, plan: Plan, measure: Measure, factor: str | None = None
) -> tuple[list[Finding], list[Table]]:
    """Without a `factor`, each part of the plan goes to the factor that has its levels."""
    sets = [each for each in comparison.tested_sets if not each.by and factor in (None, each.factor)]
    findings: list[Finding] = []
    tables: list[Table] = []
    for status in dict.fromkeys(contrast.status for contrast in plan.contrasts):
        family = [contrast for contrast in plan.contrasts if contrast.status == status]
        parts = _contrast_parts(comparison, sets, family, measure)
        findings, tables = findings + parts[0], tables + parts[1]
    if plan.equivalence:
        means = _set_with([plan.equivalence.baseline], sets)
        parts = equivalence_parts(
            comparison, means.factor if means else "condition", plan.equivalence, measure
        )
        if plan.equivalence.status == "post hoc":
            parts = (
                [replace(finding, text=f"Post hoc: {finding.text}") for finding in parts[0]],
                [
                    replace(t, caption=f"{t.caption}, post hoc", data=t.data.assign(post_hoc=True))
                    for t in parts[1]
                ],
            )
        findings, tables = findings + parts[0], tables + parts[1]
    return [replace(finding, headline=True) for finding in findings], tables


def _set_with(levels: Collection[str], sets: list[MeanSet]) -> MeanSet | None:
    found = {each.factor: each for each in sets if set(levels) <= set(each.levels)}
    if len(found) > 1 and "condition" not in found:
        raise EarbenchError(
            f"The factors {wording.joined(found)} each have the levels {wording.joined(levels)}, so it is not "
            "clear which is meant. Give one factor’s levels other names."
        )
    return found.get("condition") or next(iter(found.values()), None)


def _contrast_parts(
    comparison: Comparison, sets: list[MeanSet], family: list[PlannedContrast], measure: Measure
) -> tuple[list[Finding], list[Table]]:
    owners = [_set_with(contrast.weights, sets) for contrast in family]
    table = planned_table(family, owners, comparison.adjust)
    decimals = decimals_of(comparison)
    findings = [
        _finding(contrast, row, measure, decimals, len(table) > 1 and comparison.adjust != "none")
        for contrast, row in zip(family, table.itertuples(), strict=True)
    ]
    shown = pd.DataFrame(
        {
            "Contrast": table["contrast"],
            "Weights": [_written(contrast) for contrast in family],
            **t_columns(table, "Estimate", decimals),
        }
    )
    how = f"p is {ADJUSTMENTS[table['adjustment'][0]]}, for the {len(table)} contrasts. " * (len(table) > 1)
    caption = f"{family[0].status.capitalize()} contrasts in {wording.with_unit(measure)}"
    note = f"{how}{interval_note(table)}Bold: p < .05."
    name = "post_hoc_contrasts" if family[0].status == "post hoc" else "planned_contrasts"
    return findings, [Table(name, table, caption, shown, 2, clear_p(table), note)]


def _written(contrast: PlannedContrast) -> str:
    terms = (
        f"{'−' if weight < 0 else '+'} {f'{abs(weight):.3g} × ' * (abs(weight) != 1)}{level}"
        for level, weight in sorted(contrast.weights.items(), key=lambda item: item[1] < 0)
    )
    return " ".join(terms).removeprefix("+ ")


def _finding(contrast: PlannedContrast, row: Any, measure: Measure, decimals: int, adjusted: bool) -> Finding:
    opening = f"{contrast.status.capitalize()} contrast “{contrast.name}”"
    if np.isnan(row.p):
        why = "it has no variation" if row.se == 0 else "not all of its levels are in the tests"
        return Finding(f"{opening} could not be tested: {why}.")
    sides = [[level for level, weight in contrast.weights.items() if weight * sign > 0] for sign in (1, -1)]
    first, second = (("the mean of " if len(side) > 1 else "") + wording.joined(side) for side in sides)
    is_plain = all(
        np.isclose(abs(contrast.weights[level]) * len(side), 1) for side in sides for level in side
    )
    is_clear, size = row.p_adjusted < ALPHA, wording.difference(row.estimate, measure, decimals)
    if not is_plain:
        text = f"in {measure.label}, {_written(contrast)} was {'' if is_clear else 'not '}clearly different from 0"
    elif is_clear:
        better = row.estimate < 0
        way = "higher" if row.estimate > 0 else "lower"
        way += (" (better)" if better else " (worse)") * measure.lower_is_better
        text = f"{measure.label} was {way} with {first} than with {second}"
    else:
        text = f"there was no clear difference in {measure.label} between {first} and {second}"
    evidence = (
        f"{'difference' if is_plain else 'estimate'} {size}, {'unadjusted ' * adjusted}95% CI "
        f"{interval(row.ci_low, row.ci_high, decimals)}, "
        f"{wording.t_statement(row.t, row.df)}, {'adjusted ' * adjusted}{p_statement(row.p_adjusted)}"
    )
    return Finding(f"{opening}: {text}.", evidence)
