"""Scores that never share a mean: those in quiet and in noise, and those for different audiograms."""

import numpy as np
import pandas as pd


def is_quiet(rows: pd.DataFrame) -> pd.Series:
    quiet = pd.Series(False, rows.index)
    if "noise" in rows:
        quiet |= rows["noise"].astype(str).str.casefold() == "quiet"
    if "snr_db" in rows:
        quiet |= pd.to_numeric(rows["snr_db"], errors="coerce") == np.inf
    return quiet


def by_background(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows "in noise" and "in quiet"; or, where there is only one kind, all of them under ""."""
    quiet = is_quiet(rows)
    return {"in noise": rows[~quiet], "in quiet": rows[quiet]} if quiet.nunique() > 1 else {"": rows}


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
