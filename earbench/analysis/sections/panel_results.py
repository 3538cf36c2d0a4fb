"""Each outcome, and each metric's scores, in one form in which they can be compared."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from earbench.analysis.results import Measure, Outcome, StudyResults
from earbench.analysis.sections.outcome import values_by
from earbench.analysis.sections.score_parts import is_quiet
from earbench.analysis.statistics.correlations import panel_means
from earbench.analysis.statistics.preference import listener_scores


@dataclass(frozen=True)
class PanelResult:
    """One test's results in the conditions that have objective scores.

    Parameters
    ----------
    by_listener, by_item
        A column per condition. `by_item` is empty unless the test's items were scored.
    items
        For each scored scene that stands for the test, the item that it belongs to.
    relative
        Only differences within an item mean anything.
    notes
        How the test's material differs from what was scored.
    """

    name: str
    measure: Measure
    means: pd.Series
    by_listener: pd.DataFrame
    by_item: pd.DataFrame
    items: pd.Series
    relative: bool = False
    notes: tuple[str, ...] = ()


def panel_results(outcome: Outcome, study: StudyResults, scores: pd.DataFrame) -> list[PanelResult]:
    """An outcome's results in noise, and those in quiet, each against the scores of its own kind.

    There is none without results in two scored conditions, or where a metric could predict nothing.
    """
    rows = outcome.table
    if rows.empty or "listener" not in rows or outcome.measure.higher_is_better is None:
        return []
    scored_in_quiet = is_quiet(scores)
    quiet = is_quiet(rows)
    if "item" in rows:
        quiet |= rows["item"].isin(["quiet", *scores.loc[scored_in_quiet, "item"]])
    parts = []
    for in_quiet, own in rows.groupby(quiet.to_numpy()):
        name = f"{outcome.name} in quiet" if in_quiet and not quiet.all() else outcome.name
        parts.append(
            _matched(replace(outcome, name=name, table=own), study, scores[scored_in_quiet == in_quiet])
        )
    return list(filter(None, parts))


def _matched(outcome: Outcome, study: StudyResults, scores: pd.DataFrame) -> PanelResult | None:
    rows, scenes = outcome.table, scores.drop_duplicates("item").set_index("item")
    has_own_speech = "item" not in rows and {"noise", "snr_db"} <= {*rows}
    items = _backgrounds(scenes) if has_own_speech else scenes.index.to_series()
    rows = rows.assign(item=_backgrounds(rows) if has_own_speech else rows.get("item", ""))
    rows, relative = rows.astype({"listener": str, "item": str}), outcome.distribution == "choices"
    rows = rows.query("a != b") if relative else values_by(rows, ["listener", "item", "condition"], outcome)
    is_scored = rows["item"].isin(items)
    if is_scored.any():
        unscored = rows.loc[~is_scored, "item"].nunique()
        notes = [f"Left out for lack of scores: {unscored} of its {rows['item'].nunique()} items."] * bool(
            unscored
        )
        rows, items = rows[is_scored], items[items.isin(rows["item"])]
    else:
        notes = ["The metrics are means over the study’s scenes, which are not this test’s own material."]
    if has_own_speech and is_scored.any():
        notes.append(
            "An item is one noise at one SNR. The metrics are of the study’s speech, not the test’s own."
        )
    if rows.empty or (not relative and rows["value"].isna().all()):
        return None
    means, by_listener, by_item = _preferences(rows) if relative else _averages(rows)
    order = dict.fromkeys([*study.conditions["condition"], *means.index])
    # Scores for anyone else lack the setting that these listeners heard.
    personal = [name for test in study.tests for name in test.tuned_conditions]
    as_heard = ~scores["condition"].isin(personal) | scores["listener"].isin(by_listener.index)
    scored = set(scores.loc[as_heard, "condition"]) & set(means.dropna().index)
    if len(conditions := [name for name in order if name in scored]) < 2:
        return None
    by_item = by_item.reindex(columns=conditions).iloc[: None if is_scored.any() else 0]
    by_listener = by_listener.reindex(columns=conditions)
    return PanelResult(
        outcome.name, outcome.measure, means[conditions], by_listener, by_item, items, relative, tuple(notes)
    )


def metric_grid(scores: pd.DataFrame, outcome: PanelResult) -> tuple[pd.DataFrame, str]:
    """One metric's scores as scenes by conditions, and a note if they were made for other listeners.

    A failed channel fails its score, and a failed score for one listener fails the mean over listeners.
    """
    scores = scores[scores["item"].isin(outcome.items.index) & scores["condition"].isin(outcome.means.index)]
    keys = [scores["item"], scores["condition"]]
    is_own = scores["listener"].isin(outcome.by_listener.index)
    is_common = scores["listener"] == ""
    # The panel's own scores, else those that hold for all, else those for other listeners' audiograms.
    fit = pd.Series(np.select([is_own, is_common], [2, 1], 0), scores.index)
    used = scores[fit == fit.groupby(keys).transform("max")]
    cells = used.groupby(["item", "condition"])["value"].agg(["mean", "count", "size"])
    grid = cells["mean"].where(cells["count"] == cells["size"]).unstack()
    owners, panel = set(used["listener"]) - {""}, set(outcome.by_listener.index)
    note = ""
    if owners and owners != panel:
        note = f"were made for the audiograms of {len(owners & panel)} of the {len(panel)} listeners"
        if not owners & panel:
            note = "were made for other audiograms than these listeners’"
    return grid.reindex(columns=outcome.means.index), note


def _averages(rows: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    cells = rows.astype({"condition": str}).pivot_table("value", "listener", ["item", "condition"])
    means = panel_means(cells)
    by_item = means.unstack()
    # As departures from the panel, so that a listener's missing items do not shift their means.
    departures = (cells - means).T.groupby("condition").mean().T
    overall = panel_means(by_item)
    return overall, departures + overall, by_item


def _preferences(choices: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    conditions = sorted({*choices["a"], *choices["b"]})

    def scored_for(owner: pd.Series | str) -> pd.DataFrame:
        scores = listener_scores(choices.assign(listener=owner), conditions)
        return scores.set_index(["listener", "condition"])["score"].unstack()

    by_listener = scored_for(choices["listener"])
    means = by_listener.mean() if by_listener.notna().all(axis=None) else scored_for("all").iloc[0]
    return means, by_listener, scored_for(choices["item"])


def _backgrounds(rows: pd.DataFrame) -> pd.Series:
    names = [
        f"{noise} at {snr_db:zg} dB SNR" if np.isfinite(snr_db) else "quiet"
        for noise, snr_db in zip(rows["noise"], pd.to_numeric(rows["snr_db"]), strict=True)
    ]
    return pd.Series(names, rows.index, dtype=str)
