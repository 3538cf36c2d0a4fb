"""Every metric against one listening test, as tables."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from earbench.analysis.results import Measure
from earbench.analysis.sections.panel_results import PanelResult, metric_grid
from earbench.analysis.statistics import correlations
from earbench.analysis.statistics.adjustment import adjusted_p


@dataclass(frozen=True)
class Prediction:
    """`correlations` has a row per metric and level, the closest metric by condition first.

    `points` has `metric, item, condition, metric_value, listener_value`; a condition's mean has no item.
    `notes` maps what a reader must know of some metrics' scores to those metrics' labels.
    """

    outcome: PanelResult
    correlations: pd.DataFrame
    per_item: pd.DataFrame
    points: pd.DataFrame
    n_clear_pairs: int
    notes: dict[str, list[str]]

    @property
    def by_condition(self) -> pd.DataFrame:
        return self.correlations[self.correlations["level"] == "condition"]


def predict(outcome: PanelResult, scores: pd.DataFrame, measures: dict[str, Measure]) -> Prediction:
    """Correlations are signed so that agreement is positive, whichever way each scale runs."""
    heard_sign = 1 if outcome.measure.higher_is_better else -1
    pairs = correlations.clear_pairs(heard_sign * outcome.by_listener)
    y, heard = heard_sign * outcome.means.to_numpy(dtype=float), outcome.by_item
    # Scenes made from one recording are not independent. Other items stand for themselves.
    speech = scores.drop_duplicates("item").set_index("item")["speech"]
    sources = np.array([speech.get(item, item) for item in heard.index], dtype=str)
    levels = {"within item": True} if outcome.relative else {"item": False, "within item": True}
    rows, per_item, points, merits = [], [], [], {}
    notes: dict[str, list[str]] = {}
    for name, measure in measures.items():
        grid, note = metric_grid(scores[scores["metric"] == name], outcome)
        means = _condition_means(grid)
        gaps = (
            "were at their limit or failed in places, which are left out"
            if grid.isna().any(axis=None)
            else ""
        )
        for text in filter(None, [note, gaps if len(grid) else f"are missing for test “{outcome.name}”"]):
            notes.setdefault(text, []).append(measure.label)
        sign = 1 if measure.higher_is_better else -1
        merits[name] = merit = sign * means
        leads = np.array([merit[better] - merit[worse] for better, worse in pairs])
        common = {"metric": name, "label": measure.label, "sign": sign * heard_sign}
        ordering = {"clear_pairs": np.isfinite(leads).sum(), "pairs_in_order": (leads > 1e-9).sum()}
        rows.append(
            common | {"level": "condition"} | asdict(correlations.correlation(merit.to_numpy(), y)) | ordering
        )
        points.append(_points(name, means.to_frame("").T, outcome.means.to_frame("").T))
        if len(heard) < 2:
            continue
        scored = (
            grid.groupby(outcome.items).apply(_condition_means).reindex(heard.index)
            if len(grid)
            else heard * np.nan
        )
        x_items, y_items = sign * scored.to_numpy(dtype=float), heard_sign * heard.to_numpy(dtype=float)
        for level, centred in levels.items():
            found = correlations.item_correlation(x_items, y_items, sources, centred=centred)
            rows.append(common | {"level": level} | asdict(found))
        per_item += [
            {"metric": name, "item": item} | asdict(correlations.correlation(x, own))
            for item, x, own in zip(heard.index, x_items, y_items, strict=True)
        ]
        points.append(_points(name, scored, heard))
    table = _ranked(pd.DataFrame(rows), merits, y)
    return Prediction(outcome, table, pd.DataFrame(per_item), pd.concat(points), len(pairs), notes)


def _condition_means(grid: pd.DataFrame) -> pd.Series:
    """Over the same scenes for all conditions, without a condition that fails on most of them."""
    grid = grid.dropna(how="all")
    return grid.loc[:, grid.isna().mean() <= 0.5].dropna().mean().reindex(grid.columns).astype(float)


def _points(metric: str, scored: pd.DataFrame, heard: pd.DataFrame) -> pd.DataFrame:
    places = pd.MultiIndex.from_product([heard.index, heard.columns], names=["item", "condition"])
    values = {"metric_value": scored.to_numpy().ravel(), "listener_value": heard.to_numpy().ravel()}
    return pd.DataFrame({"metric": metric, **values}, places).dropna().reset_index()


def _ranked(table: pd.DataFrame, merits: dict[str, pd.Series], y: np.ndarray) -> pd.DataFrame:
    """Sort the metrics, allow for their number, and test the closest against each other one."""
    table["p_holm"] = table.groupby("level")["p"].transform(adjusted_p)
    is_overall = table["level"] == "condition"
    # A metric that lacks conditions has an easier task, so it cannot lead.
    ranked = table[is_overall].assign(n=table["n"].where(table["r"].notna()))
    best, *others = order = list(ranked.sort_values(["n", "r", "pairs_in_order"], ascending=False)["metric"])
    p = np.array(
        [correlations.williams_p(y, merits[best].to_numpy(), merits[name].to_numpy()) for name in others]
    )
    against = dict(zip(others, adjusted_p(p), strict=True))
    table["p_against_closest"] = table["metric"].map(against).where(is_overall).astype(float)
    return table.sort_values(
        "metric", key=lambda names: names.map(order.index), kind="stable", ignore_index=True
    )
