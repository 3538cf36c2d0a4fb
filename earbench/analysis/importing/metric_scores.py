"""The table that `score` or `evaluate` wrote, reduced to one score per item, condition and metric."""

from collections.abc import Sequence

import pandas as pd

from earbench.analysis.importing.column_names import BOTH_EARS
from earbench.analysis.sections.score_limits import scene_values
from earbench.errors import EarbenchError, listing
from earbench.tables import folded

_KEYS = ["item", "condition", "metric"]
_OF_ONE_ROW = ("channel", "listener", "delay_ms", "problem", "note", "version", "fingerprint")


def has_metric_scores(table: pd.DataFrame) -> bool:
    return {*_KEYS, "channel", "value", "problem"} <= set(table)


def reduced_scores(rows: pd.DataFrame, named: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """Combine the ears as a study's report does, unless their column is `named`. `value` holds numbers."""
    kept = [name for name in _OF_ONE_ROW if name in rows and name in map(folded, named)]
    # R and pandas number the rows, in a column without a name.
    rows = rows.drop(columns="column 1", errors="ignore")
    rows = _with_usable_listeners(rows if "listener" in rows else rows.assign(listener=""), kept, notes)
    if "channel" not in kept:
        is_of_both = rows["channel"].isin(BOTH_EARS)
        rows = rows[
            is_of_both | ~is_of_both.groupby([rows[key] for key in (*_KEYS, "listener")]).transform("any")
        ]
    labels = [name for name in rows if name not in ("value", *_OF_ONE_ROW)]
    notes += _combination_notes(rows, labels, kept)
    kept = list(dict.fromkeys([*kept, "listener"]))
    keys = [*labels, *kept]
    rows = rows.assign(value=scene_values(rows, keys))
    rows = rows.drop_duplicates(keys).drop(columns=set(_OF_ONE_ROW) - set(kept), errors="ignore")
    counts = rows["value"].isna().groupby(rows["condition"], sort=False).agg(["sum", "size"])
    if failing := [f"{n} of {size} for {name}" for name, n, size in counts.itertuples() if n]:
        notes.append(f"Some scores failed: {listing(failing)}. The table’s column 'problem' says why.")
    return rows


def _with_usable_listeners(rows: pd.DataFrame, kept: list[str], notes: list[str]) -> pd.DataFrame:
    is_general = rows["listener"] == ""
    if "listener" in kept:
        if is_general.all():
            raise EarbenchError(f"{rows.attrs['source']}: no row has a listener. Leave out that column.")
        if is_general.any():
            general = listing(rows.loc[is_general, "metric"].unique())
            notes.append(f"Left out, as they do not depend on the listener: {general}.")
        return rows[~is_general]
    has_score = rows["value"].notna().groupby(rows["listener"]).any().drop("", errors="ignore")
    if has_score.all() or not has_score.any():
        return rows
    hopeless = has_score.index[~has_score]
    notes.append(f"Left out, with no score at all: the audiogram of {listing(hopeless)}.")
    return rows[~rows["listener"].isin(hopeless)]


def _combination_notes(rows: pd.DataFrame, labels: list[str], kept: list[str]) -> list[str]:
    ways = {}
    if "channel" not in kept:
        ways["the better ear’s score was used"] = rows["channel"] == "better_ear"
        ways["the channels were averaged"] = rows.duplicated([*labels, "listener"])
    return [
        f"For {listing(rows.loc[where, 'metric'].unique())}, {way}."
        for way, where in ways.items()
        if where.any()
    ]
