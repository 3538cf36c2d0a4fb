"""A table with a column of scores per condition, turned into one with a score per row."""

import math
import re
from collections.abc import Sequence

import pandas as pd

from earbench.analysis.importing.column_names import (
    BOOKKEEPING,
    ITEM_NAMES,
    LISTENER_NAMES,
    TableLayout,
    check_one_part_each,
)
from earbench.analysis.importing.missing_codes import numbers_without
from earbench.analysis.importing.stacked_header import Headings
from earbench.errors import EarbenchError, listing
from earbench.tables import find_column, folded, optional_column, share_of_numbers

MOST_SCORES = 5_000_000
_SEPARATORS = ("_", " ", ".", "/", ":", "-", r"[_ ./:-]")
_NO_SCORE = re.compile(
    r"sex|gender|group|ear|date|dob|session|visit|site|list|item|mean|average|avg|median|sd|total|sum|"
    r"(age|years?|birth|experience|\w*pta\d?|hearing_loss|diff|difference|benefit)([\W_].*)?|"
    r".*_(years?|yrs|months|age)"
)
_COUNTERS = ("no", "no.", "nr", "nr.", "n", "#", "number", "index", "row")

_Levels = dict[str, tuple[str, ...]]


def from_wide(
    table: pd.DataFrame, headings: Headings, subject: str, layout: TableLayout, notes: list[str]
) -> tuple[pd.DataFrame, str, tuple[str, ...]]:
    """Return the long table, its column of scores, and the factors that the headings gave.

    The layout's `columns` hold the scores, and are found if there are none. Those of `within` that are no column
    name the parts of the headings. Columns that are named for another part hold no scores.
    """
    source = table.attrs["source"]
    taken = {subject, *(optional_column(table, name) for name in layout.named)}
    scored = [find_column(table, name) for name in layout.columns] or _score_columns(table, headings, taken)
    for name in () if layout.columns else table.columns[table.columns.get_loc(subject) :]:
        if re.fullmatch(r"column \d+", name) and name not in taken and share_of_numbers(table, name) > 0.5:
            raise EarbenchError(f"{source}: {name} holds numbers but has no heading. Name it, or remove it.")
    check_one_part_each([*scored, *filter(None, taken)])
    if len(scored) < 2:
        raise EarbenchError(
            f"{source}: a table with a column per condition needs at least two, and there is "
            f"{listing(scored) or 'none'}. Name them with `columns`, or the one column of scores with `dv`."
        )
    if len(scored) * len(table) > MOST_SCORES:
        raise EarbenchError(f"{source} holds more than {MOST_SCORES:,} scores. Leave some columns out.")
    beside = table.drop(columns=scored)
    factors = tuple(name for name in layout.within if optional_column(beside, name) is None)
    prefix, levels = _levels(source, {name: headings.get(name, (name,)) for name in scored}, factors)
    depth = len(levels[scored[0]])
    factors = factors or (("condition",) if depth == 1 else tuple(f"factor {n + 1}" for n in range(depth)))
    score = layout.dv or prefix or "score"
    for name in (score, *factors):
        if optional_column(beside, name) or (name != score and folded(name) == folded(score)):
            raise EarbenchError(
                f"{source} has a column '{name}' already. Give `dv` and `within` other names for the scores "
                "and for what their columns stand for."
            )
    parts = []
    for name in scored:
        labels = dict(zip(factors, levels[name], strict=True))
        parts.append(beside.assign(**labels, **{score: numbers_without(table, name, layout.missing)}))
    note = f"The table is wide. These columns were read as levels of {' and '.join(factors)}: "
    notes.append(f"{note}{listing(scored, most=24)}.")
    if not layout.within and (depth > 1 or _split(scored, 2)):
        notes[-1] += " To name the factors in their headings, use `within`."
    if counters := [
        name for name in beside if BOOKKEEPING.fullmatch(name) and name not in (*taken, "data_label")
    ]:
        notes.append(f"These columns hold no scores, and are not in the analysis: {listing(counters)}.")
    return pd.concat(parts), score, factors


def looks_wide(table: pd.DataFrame, headings: Headings, subject: str, named: Sequence[str]) -> bool:
    """Whether there are several columns of numbers, and nothing hints that the rows are the conditions."""
    taken = {subject, *(optional_column(table, name) for name in named)}
    if len(_score_columns(table, headings, taken)) < 2:
        return False
    keys = [name for name in table if folded(name) in (*ITEM_NAMES, "session") or BOOKKEEPING.fullmatch(name)]
    if optional_column(table, "condition") and table[subject].duplicated().any():
        return False
    return bool(headings) or not table.duplicated([*filter(None, taken), *keys]).any()


def _score_columns(table: pd.DataFrame, headings: Headings, taken: set[str | None]) -> list[str]:
    """Columns of mostly numbers, so that a typing error is refused and hides no condition."""

    def is_score(name: str) -> bool:
        last = folded(headings.get(name, (name,))[-1])
        if (
            name in taken
            or last in LISTENER_NAMES
            or BOOKKEEPING.fullmatch(name)
            or _NO_SCORE.fullmatch(last)
        ):
            return False
        # A column called `no` or `nr` may number the rows, or be noise reduction.
        is_counter = list(table[name]) == [str(number) for number in range(1, len(table) + 1)]
        return not (is_counter and last in _COUNTERS) and share_of_numbers(table, name) > 0.5

    return [name for name in headings or table.columns if name in table and is_score(name)]


def _levels(source: str, stacks: _Levels, factors: tuple[str, ...]) -> tuple[str, _Levels]:
    """What all headings begin with, as the `srt` of `srt_a_off`, and each column's level of each factor."""
    if len({len(stack) for stack in stacks.values()}) > 1:
        raise EarbenchError(f"{source}: some of these columns have more headings than others. Use `columns`.")
    depth, names = len(next(iter(stacks.values()))), list(stacks)
    if depth > 1 and len({stack[0] for stack in stacks.values()}) == 1:
        return _levels(source, {name: stack[1:] for name, stack in stacks.items()}, factors)
    if len(factors) == 1:
        return "", {name: (" / ".join(stack),) for name, stack in stacks.items()}
    if not factors or len(factors) == depth:
        return "", stacks
    if depth == 1 and (split := _split(names, len(factors))):
        return split
    raise EarbenchError(
        f"{source}: the columns {listing(names)} do not hold every combination of {' and '.join(factors)}. "
        f"Name each like {'_'.join(f'{factor}1' for factor in factors)}, or pick them with `columns`."
    )


def _split(names: list[str], n_factors: int) -> tuple[str, _Levels] | None:
    """Part the names at the first kind of mark that gives every combination of levels once."""
    for separator in _SEPARATORS:
        pattern = separator if len(separator) > 1 else re.escape(separator)
        # A mark after a mark is a sign, as in a_-5.
        parts = [[part.strip() for part in re.split(rf"(?<!{pattern}){pattern}", name)] for name in names]
        if len(set(map(len, parts))) > 1 or not all(map(all, parts)):
            continue
        by_place = list(zip(*parts, strict=True))
        varying = [place for place in by_place if len(set(place)) > 1]
        if len(varying) == n_factors and math.prod(len(set(place)) for place in varying) == len(names):
            common = "_".join(place[0] for place in by_place if len(set(place)) == 1)
            return common, dict(zip(names, zip(*varying, strict=True), strict=True))
    return None
