"""The sections of the report on each kind of table."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from earbench.analysis.importing.choice_table import read_choices
from earbench.analysis.importing.column_names import LISTENER_NAMES, TableLayout
from earbench.analysis.importing.long_table import LEAST_FILLED, design_of, unused_columns
from earbench.analysis.importing.measures import measure_of
from earbench.analysis.importing.missing_codes import numbers_without, refuse_codes
from earbench.analysis.importing.rating_table import Controls, ratings_of, sets_of_pages
from earbench.analysis.importing.score_table import ScoreTable, check_labels, data_label, read_scores
from earbench.analysis.importing.table_plan import check_levels
from earbench.analysis.importing.unequal_items import unequal_items
from earbench.analysis.plan import Plan
from earbench.analysis.report.parts import Section, folder_names
from earbench.analysis.report.wording import joined
from earbench.analysis.results import Measure, Outcome, StudyResults
from earbench.analysis.sections.mixed import mixed_section
from earbench.analysis.sections.mushra import controls_of, mushra_section, screened
from earbench.analysis.sections.outcome import outcome_sections
from earbench.analysis.sections.score_limits import without_limits
from earbench.analysis.sections.score_parts import by_audiogram, by_background, in_parts
from earbench.analysis.sections.table import table_section
from earbench.analysis.statistics.anova import subsets
from earbench.analysis.statistics.cells import Design, levels_of
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.formula import formula_of, parse_formula
from earbench.errors import EarbenchError, suggest
from earbench.tables import find_column, folded, optional_column, share_of_numbers
from earbench.wording import counted

_MOST_PARTS_DRAWN = 24

_Parts = tuple[list[Section], list[str]]
"""Sections, and notes on what was assumed."""


@dataclass(frozen=True)
class _Part:
    """Scores that are analysed on their own. `rows` is the `whole` without what `limits` names."""

    title: str
    measure: Measure
    whole: pd.DataFrame
    rows: pd.DataFrame
    limits: list[str]


def score_sections(
    scores: ScoreTable, layout: TableLayout, plan: Plan, higher_is_better: bool | None
) -> _Parts:
    named = [optional_column(scores.rows, name) for name in (*layout.named, *scores.headed)]
    parts = _parts_of(scores, [scores.subject, *filter(None, named)], higher_is_better)
    designs = [design_of(replace(scores, rows=part.whole), layout) for part in parts]
    factors = dict.fromkeys(name for design, _ in designs for name in design.factors)
    check_levels(plan, scores.rows[list(factors)])
    sections, notes = [], list(scores.notes)
    for part, (design, assumed) in zip(parts, designs, strict=True):
        items = unequal_items(part.rows, design)
        notes += assumed + unused_columns(part.rows, [design.dv, design.subject, *design.factors, *items])
        if items:
            notes.append(f"The levels do not all have the same items, so the model includes {joined(items)}.")
        draws = len(parts) <= _MOST_PARTS_DRAWN
        sections.append(_section(part, design, items, plan, draws) if len(part.rows) else Section("Results"))
    return _titled(sections, parts, scores), list(dict.fromkeys(notes))


def _section(part: _Part, design: Design, items: list[str], plan: Plan, draws: bool) -> Section:
    """Unequal items are a factor where most listeners have most of them, and otherwise a random effect."""
    rows, with_items = part.rows, replace(design, within=(*design.within, *items))
    axes = [design.subject, *with_items.within]
    n_cells = math.prod(rows[name].nunique() for name in axes)
    if not items or len(rows[axes].drop_duplicates()) >= LEAST_FILLED * n_cells:
        return table_section(
            compare(rows, with_items, plan.adjust or "tukey"), part.measure, plan, draws=draws
        )
    factors = tuple(name for name in design.factors if rows[name].nunique() > 1)
    errors = [(design.subject, *term) for term in subsets(tuple(n for n in design.within if n in factors))]
    groups = [group for group in errors if rows.dropna(subset=design.dv).duplicated(list(group)).any()]
    formula = formula_of(design.dv, list(subsets(factors)), [*groups, *((name,) for name in items)])
    return mixed_section(rows[list(formula.columns)].reset_index(drop=True), formula, part.measure, plan)


def mixed_sections(
    table: Path | pd.DataFrame, layout: TableLayout, text: str, plan: Plan, higher_is_better: bool | None
) -> _Parts:
    formula = parse_formula(text)
    if layout.between or layout.dv not in (None, formula.response):
        raise EarbenchError("The formula names the scores and the factors. Leave out `dv` and `between`.")
    subject = min(formula.groups, key=lambda name: folded(name) not in LISTENER_NAMES)
    named = replace(
        layout, dv=formula.response, subject=layout.subject or subject, others=formula.columns[1:]
    )
    scores = read_scores(table, named)
    own = {name: find_column(scores.rows, name) for name in formula.columns}
    labels = {*formula.groups, *formula.as_factors}
    predictors = {
        own[name]: _predictor(scores, own[name], name in labels, layout.missing)
        for name in formula.columns[1:]
    }
    scores = replace(scores, rows=scores.rows.assign(**predictors))
    fixed = dict.fromkeys(own[name] for term in formula.fixed for name in term)
    check_levels(plan, scores.rows[list(fixed)].select_dtypes(exclude="number"))

    def section(part: _Part) -> Section:
        frame = pd.DataFrame({written: part.rows[column] for written, column in own.items()})
        return mixed_section(frame, formula, part.measure, plan) if len(frame) else Section("Results")

    parts = _parts_of(scores, list(own.values()), higher_is_better)
    return _titled(list(map(section, parts)), parts, scores), scores.notes


def _predictor(scores: ScoreTable, column: str, is_label: bool, missing: tuple[str, ...]) -> pd.Series:
    """Numbers are a covariate, as in R. Conditions, and codes such as 01, stay names."""
    rows = scores.rows
    is_label = is_label or folded(column) == "condition" or rows[column].str.fullmatch(r"0\d+").any()
    if is_label or not share_of_numbers(rows, column) > 0.5:
        check_labels(rows[rows[column] != ""], column, scores.subject)
        return rows[column].mask(rows[column] == "")
    try:
        values = numbers_without(rows, column, missing)
    except EarbenchError as error:
        raise EarbenchError(f"{error} If its values are levels, write factor({column}).") from None
    # A covariate such as the SNR may well be -9 or -1.
    refuse_codes(values, scores.source, missing, least_size=10)
    return values


def _parts_of(scores: ScoreTable, used: list[str], higher_is_better: bool | None) -> list[_Part]:
    """Each metric apart; beside a column of metrics also quiet, and in our own tables each audiogram."""
    table, metric = scores.rows, optional_column(scores.rows, "metric")
    metrics = {scores.dv: table}
    if metric and metric not in (scores.dv, *used) and (table[metric].nunique() > 1 or scores.dv == "value"):
        if table[metric].nunique() > 1:
            check_labels(table, metric, scores.subject)
        metrics = {name or scores.dv: rows for name, rows in table.groupby(metric, sort=False)}
    condition, parts = optional_column(table, "condition", *scores.headed, *used[1:]), []
    for name, of_metric in metrics.items():
        measure = measure_of(name, higher_is_better, one_of_several=len(metrics) > 1)
        for background, rows in (by_background(of_metric) if metric else {"": of_metric}).items():
            is_split = scores.has_audiograms and "listener" not in used
            for audiogram, own in (by_audiogram(rows) if is_split else {"": rows}).items():
                own = own.drop(columns="listener") if is_split else own
                unit = optional_column(own, "item") or scores.subject
                kept, limits = without_limits(own, scores.dv, name.casefold(), unit, condition or unit)
                title = " ".join(filter(None, [name, background, audiogram and f"for {audiogram}"]))
                parts.append(_Part(title, measure, own, kept, limits))
    return parts


def _titled(sections: list[Section], parts: list[_Part], scores: ScoreTable) -> list[Section]:
    label = data_label(scores.rows)
    sections = [
        replace(section, label=label, cautions=[*part.limits, *section.cautions])
        for section, part in zip(sections, parts, strict=True)
    ]
    if len(parts) == 1:
        return sections
    folders = folder_names(part.title.replace(" in noise", "") for part in parts)
    return [
        replace(section, title=part.title, folder=folder)
        for section, part, folder in zip(sections, parts, folders, strict=True)
    ]


def mushra_sections(
    scores: ScoreTable, layout: TableLayout, controls: Controls, plan: Plan, left_out: tuple[str, ...]
) -> _Parts:
    test, groups, notes = ratings_of(scores, layout, controls)
    conditions = test.ratings[["condition"]]
    names = levels_of(conditions["condition"])
    for name in left_out:
        if name not in names:
            known = [*names, *test.ratings["item"].unique()]
            raise EarbenchError(
                f"`leave_out`: there is no condition or item '{name}'. {suggest(name, known)}"
            )
    check_levels(plan, conditions[~conditions["condition"].isin(left_out)])
    if not left_out:
        notes.append(
            "All conditions are compared. For the systems under test alone, add "
            f"`leave_out={','.join(controls_of(test))!r}`."
        )
    study = _study(names, groups, data_label(scores.rows), plan)
    if page := scores.doubtful_page:
        later = replace(test, ratings=test.ratings[test.ratings["item"] != page])
        if at_stake := set(screened(test, study)[1].excluded) - set(screened(later, study)[1].excluded):
            raise EarbenchError(
                f"{scores.source}: everyone began with the page '{page}', and it alone would exclude "
                f"{counted(len(at_stake), 'listener')}. If it was practice, add `leave_out={page!r}`. "
                "If it counts, add `no_practice=True`."
            )
    test = replace(test, untested=left_out)
    sections = in_parts(test.ratings, lambda rows: replace(mushra_section(test, study, rows), title="MUSHRA"))
    return _in_folders(sections), scores.notes + notes


def unscreened_sections(scores: ScoreTable, plan: Plan) -> _Parts:
    """A webMUSHRA test that had no hidden reference."""
    notes = [
        "No condition is called “reference”, so nobody was screened. `hidden_reference` can name another."
    ]
    check_levels(plan, scores.rows[["condition"]])
    sets, sections = sets_of_pages(scores.rows), []
    if len(sets) > 1:
        notes.append("The items differ in their conditions. Those that are alike are analysed together.")
    for number, (title, rows) in enumerate(sets.items(), 1):
        factors = ("condition", "item") if rows["item"].nunique() > 1 else ("condition",)
        design, _ = design_of(replace(scores, rows=rows), TableLayout(within=factors))
        section = table_section(
            compare(rows, design, plan.adjust or "hochberg"), Measure("rating", "points"), plan
        )
        sections.append(replace(section, title=title, folder=f"items_{number}") if len(sets) > 1 else section)
    return sections, scores.notes + notes


def paired_sections(table: Path | pd.DataFrame, layout: TableLayout, plan: Plan) -> _Parts:
    if layout.dv or layout.within or layout.columns or layout.between[1:] or plan != Plan(plan.adjust):
        raise EarbenchError(
            "`paired` takes only `subject`, `sheet`, `adjust` and one `between` column. Leave out the rest."
        )
    choices, label = read_choices(table, layout.subject, next(iter(layout.between), None), layout.sheet)
    groups = choices[["listener", "group"]].drop_duplicates() if layout.between else None
    study = _study(sorted({*choices["a"], *choices["b"]}), groups, label, plan)
    outcome = Outcome("preference", choices, Measure("preference", "points"), "choices")
    return _in_folders(outcome_sections(outcome, study)), []


def _in_folders(sections: list[Section]) -> list[Section]:
    """The files on quiet lie in a folder `quiet`, beneath those on noise."""
    return [replace(section, folder=section.folder.removeprefix("_")) for section in sections]


def _study(conditions: list[str], groups: pd.DataFrame | None, label: str | None, plan: Plan) -> StudyResults:
    return StudyResults(
        "", pd.DataFrame({"condition": conditions}), listeners=groups, listener_label=label, plan=plan
    )
