"""A user's table with one paired choice per row."""

from pathlib import Path

import pandas as pd

from earbench.analysis.importing.column_names import LISTENER_NAMES
from earbench.analysis.importing.long_table import groups_of
from earbench.analysis.importing.score_table import check_filled, data_label, open_sheet
from earbench.analysis.sections.score_parts import background_of
from earbench.errors import EarbenchError, listing
from earbench.tables import find_column, line_of, optional_column

MOST_CONDITIONS = 100
_NAMES = {
    "a": ("a", "condition_a", "left"),
    "b": ("b", "condition_b", "right"),
    "choice": ("choice", "preferred", "winner", "answer", "response"),
}
_CHOICES = {"a": "a", "left": "a", "b": "b", "right": "b"} | dict.fromkeys(
    ("same", "tie", "equal", "no preference"), "same"
)


def read_choices(
    given: Path | pd.DataFrame, subject: str | None, group: str | None, sheet: str | None = None
) -> tuple[pd.DataFrame, str | None]:
    """Return `a, b, choice`, with `listener` and `group` if there are any, and what the table says of itself."""
    listener_names = (subject,) if subject else tuple(name for name in LISTENER_NAMES if name != "id")
    expect = [*listener_names, *(name for names in _NAMES.values() for name in names)]
    table = open_sheet(given, expect, sheet)[0].table()
    source = table.attrs["source"]
    if table.empty:
        raise EarbenchError(f"{source} has column names but no rows. It needs one row per choice.")
    columns = {role: find_column(table, *names) for role, names in _NAMES.items()}
    if listener := find_column(table, subject) if subject else optional_column(table, *listener_names):
        columns = {"listener": listener, **columns}
    if group:
        columns |= {"listener": find_column(table, *listener_names), "group": find_column(table, group)}
    choices = pd.DataFrame({role: table[column] for role, column in columns.items()})
    for column in columns.values():
        check_filled(table, column)
    if group:
        groups_of(table, columns["group"], columns["listener"])
    conditions = pd.concat([choices["a"], choices["b"]]).drop_duplicates()
    if len(conditions) > MOST_CONDITIONS:
        raise EarbenchError(f"{source} has {len(conditions)} conditions; the limit is {MOST_CONDITIONS}.")
    for labels in (conditions, *(choices[role].drop_duplicates() for role in columns if role not in _NAMES)):
        if len(alike := labels[labels.str.casefold().duplicated(keep=False)]):
            raise EarbenchError(
                f"{line_of(source, alike.index[-1])}: {listing(alike)} differ only in letter case. "
                "Spell them alike, or give them clearly different names."
            )
    if "underruns" in table:
        choices["underruns"] = table["underruns"]
    return choices.assign(choice=_sides(choices, source), **background_of(table)), data_label(table)


def _sides(choices: pd.DataFrame, source: str) -> pd.Series:
    """A choice names a side or the winning condition. Conditions may themselves be called A and B."""
    a, b, choice = (choices[role].str.casefold() for role in _NAMES)
    by_side = choice.map(_CHOICES)
    by_name = by_side.where(by_side == "same").mask(choice == a, "a").mask(choice == b, "b")
    readings = [reading for reading in (by_side, by_name) if reading.notna().all()]
    if not readings:
        line = min((by_side, by_name), key=lambda reading: reading.isna().sum()).isna().idxmax()
        raise EarbenchError(
            f"{line_of(source, line)}: the choice '{choices.at[line, 'choice']}' is not understood. "
            "Write a, b or same in every row, or else the winner's name or same in every row."
        )
    if (differs := readings[0] != readings[-1]).any():
        raise EarbenchError(
            f"{line_of(source, differs.idxmax())}: the choice '{choices.at[differs.idxmax(), 'choice']}' could be "
            "a side or a condition. Rename the conditions, or write left and right for the sides."
        )
    return readings[0]
