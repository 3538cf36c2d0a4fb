"""A table's sections on single listeners: their covariates, and test and retest."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from earbench.analysis.importing.column_names import TableLayout, check_one_part_each
from earbench.analysis.importing.counts import with_counts
from earbench.analysis.importing.long_table import unused_columns
from earbench.analysis.importing.score_table import ScoreTable, read_scores
from earbench.analysis.importing.unequal_items import is_item_name
from earbench.analysis.importing.visits import retest_design
from earbench.analysis.plan import Plan, baseline_among
from earbench.analysis.report.parts import Section
from earbench.analysis.report.wording import joined
from earbench.analysis.sections.answer_scale import measure_on, on_scale
from earbench.analysis.sections.covariates import covariate_section
from earbench.analysis.sections.retest import retest_section
from earbench.analysis.sections.table_parts import (
    Sections,
    TablePart,
    in_percent,
    predictor,
    table_parts,
    titled_by_part,
)
from earbench.analysis.statistics.cells import Design
from earbench.errors import EarbenchError
from earbench.tables import find_column, folded, refuse_first


def variables_of(scores: ScoreTable, names: tuple[str, ...], missing: tuple[str, ...]) -> pd.DataFrame:
    """A row for each listener. A value need stand only in one of their rows."""
    variables = {}
    for column in (find_column(scores.rows, name) for name in names):
        check_one_part_each([scores.dv, scores.subject, column])
        given = pd.DataFrame(
            {
                "who": scores.rows[scores.subject].to_numpy(),
                "value": predictor(scores, column, False, missing),
            }
        )
        given = given.dropna().drop_duplicates()
        why = f"this listener has another {column} further up. Give each one value, or use it in a `formula`."
        refuse_first(given["who"].duplicated(), scores.source, why)
        variables[column] = given.set_index("who")["value"]
    return pd.DataFrame(variables)


def covariates_of_part(
    part: TablePart, design: Design, items: list[str], variables: pd.DataFrame, plan: Plan
) -> Section:
    """Benefits are those of the factor that has the baseline; by default of the conditions."""
    rows = part.rows
    within = sorted(
        design.within,
        key=lambda name: (
            plan.baseline not in set(rows[name]),
            folded(name) != "condition",
            is_item_name(name),
        ),
    )
    if within and items:
        raise EarbenchError(
            f"The levels differ in their {joined(items)}, so a listener’s own benefit is not known. Put the covariate "
            f"in a `formula`, like {design.dv} ~ {within[0]} * {variables.columns[0]} "
            f"+ (1|{design.subject}) + (1|{items[0]})."
        )
    baseline = baseline_among(list(rows[within[0]].unique()), plan.baseline) if within else ""
    rows, design = on_scale(
        rows, replace(design, within=tuple(within)), "rau" if plan.scale == "rau" else "logit"
    )
    measure = measure_on(plan.scale, part.measure) if part.measure.unit == "%" else part.measure
    return covariate_section(rows, design, variables, baseline, measure)


def retest_sections(
    table: Path | pd.DataFrame, layout: TableLayout, name: str, plan: Plan, higher_is_better: bool | None
) -> Sections:
    if plan != Plan(scale=plan.scale):
        raise EarbenchError(
            "`retest` compares visits, not conditions. Leave out the options for tests and covariates."
        )
    if folded(name) not in map(folded, layout.within):
        layout = replace(layout, within=(*layout.within, name))
    scores = in_percent(with_counts(read_scores(table, layout), layout))
    visit = find_column(scores.rows, name)
    parts = table_parts(
        scores, [scores.subject, *(find_column(scores.rows, n) for n in layout.named)], higher_is_better
    )
    sections, notes = [], list(scores.notes)
    for part in parts:
        rows, design, assumed = retest_design(replace(scores, rows=part.rows), layout, visit)
        notes += assumed + unused_columns(
            rows, [design.dv, design.total, design.subject, visit, *design.factors]
        )
        by_visit = replace(design, within=(*design.within, visit))
        rows, _ = on_scale(rows, by_visit, "rau" if plan.scale == "rau" else "percent")
        measure = measure_on(plan.scale, part.measure) if scores.total else part.measure
        sections.append(retest_section(rows, design, visit, measure))
    return titled_by_part(sections, parts, scores), list(dict.fromkeys(notes))
