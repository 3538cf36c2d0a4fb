"""Finds out whether a table's scores are right-or-wrong answers, and out of how many."""

import re
from dataclasses import replace

import pandas as pd

from earbench.analysis.importing.column_names import TableLayout
from earbench.analysis.importing.missing_codes import numbers_without
from earbench.analysis.importing.score_table import ScoreTable
from earbench.errors import EarbenchError
from earbench.tables import find_column, folded, optional_column, refuse_first, share_of_numbers

MOST_ANSWERS_IN_A_ROW = 1_000_000
_TOTAL_NAMES = (
    "words_total",
    "total",
    "n_total",
    "out_of",
    "n_trials",
    "trials",
    "n_words",
    "words",
    "total_words",
)
_WRONG_NAMES = ("wrong", "incorrect", "n_wrong", "n_incorrect", "errors")
_PERCENT = re.compile("percent|pct|%")


def names_right_answers(column: str) -> bool:
    return bool(re.search("(?<!in)(?<!not_)correct(?!ed|ion)", folded(column)))


def with_counts(scores: ScoreTable, layout: TableLayout, wrong: str | None = None) -> ScoreTable:
    """If the scores are such answers, make them counts of right ones, and name their `total`.

    `wrong` is a column of wrong answers, where a formula names one.
    """
    rows, dv, source = scores.rows, scores.dv, scores.source
    if layout.is_binomial is False:
        if layout.total or wrong:
            raise EarbenchError("Counts out of a total are binomial. Leave out `family`.")
        return scores
    values, is_stated = rows[dv], bool(layout.is_binomial or layout.total or wrong)
    named, is_percent = layout.total, bool(_PERCENT.search(folded(dv)))
    if not (named or wrong) and (is_stated or names_right_answers(dv)):
        others = rows.drop(columns=[dv, *filter(None, (optional_column(rows, n) for n in layout.named))])
        found = optional_column(others, re.sub("correct$", "total", folded(dv)), *_TOTAL_NAMES)
        is_total = found and share_of_numbers(rows, found) > 0.5 and not _numbers_the_answers(scores, found)
        named = found if is_total else None
        wrong = None if named or is_percent else optional_column(others, *_WRONG_NAMES)
    is_either = values.dropna().isin((0, 1))
    if not (named or wrong) and (is_stated or names_right_answers(dv)) and is_either.mean() > 0.95:
        why = f"'{dv}' is 0 or 1 in most rows, but not here. Correct it, or give `total` or `family='gaussian'`."
        refuse_first(~is_either, source, why)
    if wrong:
        column = find_column(rows, wrong)
        if folded(column) in _TOTAL_NAMES:
            raise EarbenchError(
                f"The second part of cbind is the number of wrong answers, but '{column}' seems to count them all. "
                f"Write cbind({dv}, {column} - {dv}), or rename the column."
            )
        totals = values + numbers_without(rows, column, layout.missing)
        said = f"'{dv}' counts the right answers, and '{column}' the wrong ones."
    elif named:
        column = "" if named.isdecimal() else find_column(rows, named)
        totals = (
            numbers_without(rows, column, layout.missing) if column else pd.Series(float(named), rows.index)
        )
        out_of = f"'{column}'" if column else named
        # Scores that pass the total in most rows are percentages, whatever they are called.
        is_percent |= bool((values > totals).mean() > 0.25 and values.max() <= 100)
        kind = "percentage" if is_percent else "number"
        if values.max() <= 1 and (values.dropna() % 1).any():
            values, is_percent, kind = 100 * values, True, "share"
        said = f"'{dv}' is the {kind} of right answers out of {out_of}."
    elif set(values.dropna()) == {0, 1} or (is_stated and set(values.dropna()) <= {0, 1}):
        column, totals, is_percent = "", pd.Series(1.0, rows.index), False
        said = f"'{dv}' is 0 or 1, so it gets a binomial model, and is shown as the percentage of 1s."
    elif is_stated:
        raise EarbenchError(
            f"{source}: '{dv}' is not always 0 or 1, so a binomial model must know out of how many answers it is. "
            "Give that number, or its column, with `total`."
        )
    elif names_right_answers(dv):
        note = f"'{dv}' is analysed as it is. For a binomial model, give the number of answers with `total`."
        return replace(scores, notes=[*scores.notes, note])
    else:
        return scores

    right = _checked(values * totals / 100 if is_percent else values, totals, is_percent, scores)
    if not is_stated:
        said += " For a linear model instead, add `family='gaussian'`."
    total = column or next(name for name in ("total", "answers", f"{dv} total") if name not in rows)
    rows = rows.assign(**{dv: right.where(totals > 0).to_numpy(), total: totals.to_numpy()})
    return replace(scores, rows=rows, total=total, notes=[*scores.notes, said])


def _numbers_the_answers(scores: ScoreTable, column: str) -> bool:
    """Whether scores of 0 and 1 are single answers, which `column` merely counts through."""
    return bool(scores.rows[scores.dv].dropna().isin((0, 1)).all() and scores.rows[column].nunique() > 2)


def _checked(right: pd.Series, totals: pd.Series, is_percent: bool, scores: ScoreTable) -> pd.Series:
    given, source, dv = scores.rows[scores.dv].notna(), scores.source, scores.dv
    refuse_first(
        given & ~(totals.between(0, MOST_ANSWERS_IN_A_ROW) & (totals % 1 == 0)),
        source,
        f"the number of answers must be a whole number from 0 to {MOST_ANSWERS_IN_A_ROW:,}. Correct it, or fill it in.",
    )
    refuse_first(
        (right < 0) | (right > totals),
        source,
        f"'{dv}' is below 0, or more than all the answers. Correct it, or if it is a code for a missing value, "
        "name it with `missing`.",
    )
    # A percentage may have been rounded to a whole one.
    slack = totals * 0.005 * is_percent + 1e-6
    refuse_first(
        (right - right.round()).abs() > slack,
        source,
        f"'{dv}' gives no whole number of right answers. Check it and `total`, or add `family='gaussian'`.",
    )
    return right.round()
