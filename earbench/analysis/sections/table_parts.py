"""The parts of a table that are analysed apart, and the columns that each analysis reads alike."""

from dataclasses import dataclass, replace

import pandas as pd

from earbench.analysis.importing.counts import names_right_answers
from earbench.analysis.importing.measures import measure_of
from earbench.analysis.importing.missing_codes import numbers_without, refuse_codes
from earbench.analysis.importing.score_table import ScoreTable, check_labels, data_label
from earbench.analysis.report.parts import Section, folder_names
from earbench.analysis.results import Measure
from earbench.analysis.sections.answer_scale import scores_on
from earbench.analysis.sections.score_limits import without_limits
from earbench.analysis.sections.score_parts import background_of, by_audiogram, by_background
from earbench.errors import EarbenchError
from earbench.tables import folded, optional_column, share_of_numbers

Sections = tuple[list[Section], list[str]]
"""Sections, and notes on what was assumed."""


@dataclass(frozen=True)
class TablePart:
    """Scores that are analysed on their own. `rows` is the `whole` without what `limits` names."""

    title: str
    measure: Measure
    whole: pd.DataFrame
    rows: pd.DataFrame
    limits: list[str]


def table_parts(scores: ScoreTable, used: list[str], higher_is_better: bool | None) -> list[TablePart]:
    """Each metric apart; also quiet, unless the noise is a factor; and in our own tables each audiogram."""
    table, metric = scores.rows, optional_column(scores.rows, "metric")
    metrics = {scores.dv: table}
    if metric and metric not in (scores.dv, *used) and (table[metric].nunique() > 1 or scores.dv == "value"):
        if table[metric].nunique() > 1:
            check_labels(table, metric, scores.subject)
        metrics = {name or scores.dv: rows for name, rows in table.groupby(metric, sort=False)}
    condition, parts = optional_column(table, "condition", *scores.headed, *used[1:]), []
    # With no factor named, the noise becomes one.
    background = {column.name for column in background_of(table).values()}
    is_apart = metric or (used[1:] and background.isdisjoint(used))
    for name, of_metric in metrics.items():
        measure = measure_of(name, higher_is_better, one_of_several=len(metrics) > 1)
        if scores.total:
            is_right = names_right_answers(name)
            direction = True if is_right and higher_is_better is None else measure.higher_is_better
            measure = Measure("score" if is_right else name, "%", direction)
        for where, rows in (by_background(of_metric) if is_apart else {"": of_metric}).items():
            is_split = scores.has_audiograms and "listener" not in used
            for audiogram, own in (by_audiogram(rows) if is_split else {"": rows}).items():
                own = own.drop(columns="listener") if is_split else own
                unit = optional_column(own, "item") or scores.subject
                kept, limits = without_limits(own, scores.dv, name.casefold(), unit, condition or unit)
                title = " ".join(filter(None, [name, where, audiogram and f"for {audiogram}"]))
                parts.append(TablePart(title, measure, own, kept, limits))
    return parts


def titled_by_part(sections: list[Section], parts: list[TablePart], scores: ScoreTable) -> list[Section]:
    label = data_label(scores.rows)
    sections = [
        replace(section, label=label, cautions=[*part.limits, *section.cautions])
        for section, part in zip(sections, parts, strict=True)
    ]
    if len(parts) == 1:
        return sections
    folders = folder_names(part.title.replace(" in noise", "") for part in parts)
    if not optional_column(scores.rows, "metric") and parts[-1].title.endswith(" in quiet"):
        folders = ["", "quiet"]
    return [
        replace(section, title=part.title, folder=folder)
        for section, part, folder in zip(sections, parts, folders, strict=True)
    ]


def in_percent(scores: ScoreTable) -> ScoreTable:
    if not scores.total:
        return scores
    percent = scores_on("percent", scores.rows[scores.dv], scores.rows[scores.total])
    return replace(scores, rows=scores.rows.assign(**{scores.dv: percent.to_numpy()}))


def predictor(scores: ScoreTable, column: str, is_label: bool, missing: tuple[str, ...]) -> pd.Series:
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
