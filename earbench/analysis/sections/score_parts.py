"""Scores that never share a mean: those in quiet and in noise, and those for different audiograms."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Section
from earbench.tables import optional_column

_QUIET = ("quiet", "inf", "+inf", "infinity")


def background_of(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that tell quiet from noise, under our own names for them."""
    found = {"noise": optional_column(table, "noise", "background", "masker")}
    found["snr_db"] = optional_column(table, "snr_db", "snr")
    return {name: table[column] for name, column in found.items() if column}


def is_quiet(rows: pd.DataFrame) -> pd.Series:
    quiet = pd.Series(False, rows.index)
    for column in background_of(rows).values():
        quiet |= column.isin([each for each in column.unique() if str(each).casefold() in _QUIET])
    return quiet


def by_background(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows "in noise" and "in quiet"; or, where there is only one kind, all of them under ""."""
    quiet = is_quiet(rows)
    return {"in noise": rows[~quiet], "in quiet": rows[quiet]} if quiet.nunique() > 1 else {"": rows}


def in_parts(rows: pd.DataFrame, section_of: Callable[[pd.DataFrame], Section]) -> list[Section]:
    """One section; or one for the rows in noise and then one for those in quiet, whose folder ends in _quiet."""
    sections = {where: section_of(own) for where, own in by_background(rows).items()}
    return [
        replace(section, title=f"{section.title} {where}".strip(), folder="_quiet" * (where == "in quiet"))
        for where, section in sections.items()
    ]


def by_audiogram(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """One metric's rows for each `listener`; or, where there are not several, all of them under "".

    A condition whose score does not depend on the listener stands in each part.
    """
    listeners = [name for name in rows["listener"].unique() if name]
    if len(listeners) < 2:
        return {"": rows}
    common = rows["listener"] == ""
    parts = {}
    for name in listeners:
        own = rows["listener"] == name
        parts[name] = rows[own | (common & ~rows["condition"].isin(rows.loc[own, "condition"]))]
    return parts
