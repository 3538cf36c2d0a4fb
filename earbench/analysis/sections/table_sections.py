"""The sections of the report on each kind of table."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd

from earbench.analysis.importing.choice_table import read_choices
from earbench.analysis.importing.column_names import LISTENER_NAMES, TableLayout
from earbench.analysis.importing.counts import with_counts
from earbench.analysis.importing.long_table import LEAST_FILLED, design_of, unused_columns
from earbench.analysis.importing.rating_table import Controls, ratings_of, sets_of_pages
from earbench.analysis.importing.score_table import ScoreTable, data_label, read_scores
from earbench.analysis.importing.table_plan import check_levels
from earbench.analysis.importing.unequal_items import unequal_items
from earbench.analysis.plan import Plan
from earbench.analysis.report.parts import Section
from earbench.analysis.report.wording import joined
from earbench.analysis.results import Measure, Outcome, StudyResults
from earbench.analysis.sections.answer_scale import measure_on, on_scale, scale_methods, scores_on
from earbench.analysis.sections.mixed import mixed_section
from earbench.analysis.sections.mushra import controls_of, mushra_section, screened
from earbench.analysis.sections.outcome import outcome_sections
from earbench.analysis.sections.score_parts import in_parts
from earbench.analysis.sections.table import table_section
from earbench.analysis.sections.table_listeners import covariates_of_part, variables_of
from earbench.analysis.sections.table_parts import (
    Sections,
    TablePart,
    in_percent,
    predictor,
    table_parts,
    titled_by_part,
)
from earbench.analysis.statistics.anova import subsets
from earbench.analysis.statistics.cells import Design, levels_of
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.formula import formula_of, parse_formula
from earbench.errors import EarbenchError, suggest
from earbench.tables import find_column, folded, optional_column
from earbench.wording import counted

_MOST_PARTS_DRAWN = 24


def score_sections(
    scores: ScoreTable, layout: TableLayout, plan: Plan, higher_is_better: bool | None
) -> Sections:
    scores = with_counts(scores, layout)
    named = [optional_column(scores.rows, name) for name in (*layout.named, *scores.headed)]
    variables = variables_of(scores, plan.covariates, layout.missing)
    parts = table_parts(in_percent(scores), [scores.subject, *filter(None, named)], higher_is_better)
    designs = [design_of(replace(scores, rows=part.whole), layout) for part in parts]
    factors = dict.fromkeys(name for design, _ in designs for name in design.factors)
    check_levels(plan, scores.rows[list(factors)])
    sections, against, notes = [], {}, list(scores.notes)
    for part, (design, assumed) in zip(parts, designs, strict=True):
        # The transform is made for whole lists, and means nothing for a single word.
        items = [] if plan.scale == "rau" else unequal_items(part.rows, design)
        used = [design.dv, design.total, design.subject, *design.factors, *items, *variables]
        notes += assumed + unused_columns(part.rows, used)
        if items:
            notes.append(f"The levels do not all have the same items, so the model includes {joined(items)}.")
        draws = len(parts) <= _MOST_PARTS_DRAWN
        if not design.factors:
            sections.append(covariates_of_part(part, design, items, variables, plan))
            continue
        sections.append(_section(part, design, items, plan, draws) if len(part.rows) else Section("Results"))
        if plan.covariates:
            against[len(sections) - 1] = covariates_of_part(part, design, items, variables, plan)
    sections = titled_by_part(sections, parts, scores)
    for index, own in against.items():
        section = sections[index]
        title = f"Covariates: {section.title}" if len(parts) > 1 else own.title
        sections.append(replace(own, title=title, folder=section.folder, label=section.label))
    return sections, list(dict.fromkeys(notes))


def _section(part: TablePart, design: Design, items: list[str], plan: Plan, draws: bool) -> Section:
    """Unequal items are a factor where most listeners have most of them, and otherwise a random effect.

    For right-or-wrong answers they are always random.
    """
    if not design.total:
        return _linear_section(part.rows, design, items, part.measure, plan, draws)
    rows, design = on_scale(part.rows, replace(design, items=tuple(items)), plan.scale)
    measure = measure_on(plan.scale, part.measure)
    if design.total:
        return table_section(compare(rows, design, plan.adjust or "tukey"), measure, plan, draws=draws)
    section = _linear_section(rows, design, items, measure, plan, draws)
    return replace(section, methods=[*scale_methods(plan.scale), *section.methods])


def _linear_section(
    rows: pd.DataFrame, design: Design, items: list[str], measure: Measure, plan: Plan, draws: bool
) -> Section:
    with_items = replace(design, within=(*design.within, *items))
    axes = [design.subject, *with_items.within]
    n_cells = math.prod(rows[name].nunique() for name in axes)
    if not items or len(rows[axes].drop_duplicates()) >= LEAST_FILLED * n_cells:
        return table_section(compare(rows, with_items, plan.adjust or "tukey"), measure, plan, draws=draws)
    factors = tuple(name for name in design.factors if rows[name].nunique() > 1)
    errors = [(design.subject, *term) for term in subsets(tuple(n for n in design.within if n in factors))]
    groups = [group for group in errors if rows.dropna(subset=design.dv).duplicated(list(group)).any()]
    formula = formula_of(design.dv, list(subsets(factors)), [*groups, *((name,) for name in items)])
    return mixed_section(rows[list(formula.columns)].reset_index(drop=True), formula, measure, plan)


def mixed_sections(
    table: Path | pd.DataFrame, layout: TableLayout, text: str, plan: Plan, higher_is_better: bool | None
) -> Sections:
    formula = parse_formula(text)
    if layout.between or layout.dv not in (None, formula.response):
        raise EarbenchError("The formula names the scores and the factors. Leave out `dv` and `between`.")
    if plan.covariates:
        raise EarbenchError("The formula names its covariates. Leave out `covariates`.")
    if formula.is_binomial and layout.total:
        raise EarbenchError("cbind gives the number of answers. Leave out `total`.")
    subject = min(formula.groups, key=lambda name: folded(name) not in LISTENER_NAMES)
    right_side = (*formula.predictors, *formula.groups)
    named = replace(layout, dv=formula.response, subject=layout.subject or subject, others=right_side)
    named = replace(named, total=layout.total if formula.total is None else str(formula.total))
    scores = read_scores(table, named)
    counted_scores = with_counts(scores, named, formula.wrong)
    # A formula with cbind has said what the note says.
    scores = replace(counted_scores, notes=scores.notes) if formula.is_binomial else counted_scores
    own = {name: find_column(scores.rows, name) for name in (formula.response, *right_side)}
    if scores.total and plan.scale == "logit":
        formula, own[scores.total] = replace(formula, total=scores.total, wrong=None), scores.total
    elif scores.total and plan.scale == "rau" and scores.rows[scores.total].max() == 1:
        raise EarbenchError("A single answer has no score in RAU. Leave out `scale`, or the `formula`.")
    elif scores.total:
        formula = replace(formula, total=None, wrong=None)
        values = scores_on(plan.scale, scores.rows[scores.dv], scores.rows[scores.total])
        scores = replace(scores, rows=scores.rows.assign(**{scores.dv: values.to_numpy()}))
    labels = {*formula.groups, *formula.as_factors}
    predictors = {
        own[name]: predictor(scores, own[name], name in labels, layout.missing) for name in right_side
    }
    scores = replace(scores, rows=scores.rows.assign(**predictors))
    fixed = dict.fromkeys(own[name] for term in formula.fixed for name in term)
    check_levels(plan, scores.rows[list(fixed)].select_dtypes(exclude="number"))

    def section(part: TablePart) -> Section:
        frame = pd.DataFrame({written: part.rows[column] for written, column in own.items()})
        measure = measure_on(plan.scale, part.measure) if scores.total else part.measure
        return mixed_section(frame, formula, measure, plan) if len(frame) else Section("Results")

    parts = table_parts(scores, list(own.values()), higher_is_better)
    return titled_by_part(list(map(section, parts)), parts, scores), scores.notes


def mushra_sections(
    scores: ScoreTable, layout: TableLayout, controls: Controls, plan: Plan, left_out: tuple[str, ...]
) -> Sections:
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


def unscreened_sections(scores: ScoreTable, plan: Plan) -> Sections:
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


def paired_sections(table: Path | pd.DataFrame, layout: TableLayout, plan: Plan) -> Sections:
    if (
        layout.dv
        or layout.within
        or layout.columns
        or layout.between[1:]
        or plan != Plan(plan.adjust, baseline=plan.baseline)
    ):
        raise EarbenchError(
            "`paired` takes only `subject`, `sheet`, `adjust`, `baseline` and one `between` column. Leave out the rest."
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
