"""Objective metrics against listeners' results."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    INK,
    MARKERS,
    MUTED,
    figure_style,
    new_figure,
    side_legend,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import (
    grid_shape,
    panel_axes,
    round_ticks,
    stripe,
    value_label,
)
from earbench.analysis.report.wording import with_unit
from earbench.analysis.results import Measure

_MOST_PANELS_ACROSS = 3
_MOST_CONDITIONS_NAMED = 16


@figure_style()
def agreement_plot(
    points: pd.DataFrame,
    conditions: list[str],
    metrics: Mapping[str, Measure],
    heard: Measure,
    titles: Mapping[str, str],
) -> Figure:
    """A panel per metric, with better upward and to the right. A point without an `item` is a mean."""
    is_named = len(conditions) <= _MOST_CONDITIONS_NAMED
    figure, grid = _panels(
        len(metrics), max(1.85, 0.2 * points["condition"].nunique() * is_named / math.ceil(len(metrics) / 3))
    )
    handles = {}
    for axes, (metric, measure) in zip(grid, metrics.items(), strict=True):
        own = points[points["metric"] == metric]
        for condition in conditions:
            rows = own[own["condition"] == condition]
            if rows.empty:
                continue
            label = of_level("condition", condition)
            items, mean = (
                rows.loc[keep, ["metric_value", "listener_value"]].T
                for keep in (rows["item"] != "", rows["item"] == "")
            )
            axes.plot(*items.to_numpy(), "o", ms=2.6, mew=0, alpha=0.4, label=label)
            (handles[condition],) = axes.plot(*mean.to_numpy(), "o", ms=5.5, mew=0.6, label=label, zorder=3)
        x, y = own.loc[own["item"] == "", ["metric_value", "listener_value"]].to_numpy(dtype=float).T
        axes.plot(*np.polynomial.Polynomial.fit(x, y, 1).linspace(2), color=MUTED, lw=0.7, zorder=1)
        axes.set_title(titles[metric], fontweight="normal")
        axes.set_xlabel(wrapped(with_unit(measure) + ", better to the right" * measure.lower_is_better, 28))
        axes.xaxis.set_inverted(measure.lower_is_better)
        round_ticks(axes.xaxis, 4)
        round_ticks(axes.yaxis, 5)
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel(wrapped(value_label(heard, "upward"), 26))
    grid[0].yaxis.set_inverted(heard.lower_is_better)
    side_legend(figure, handles if is_named else {}, "Condition")
    return figure


@figure_style()
def correlation_plot(tests: Mapping[str, pd.DataFrame], levels: Mapping[str, str]) -> Figure:
    """A panel per test and a row per metric, in the first test's order. `levels` names the kinds of r."""
    labels = pd.concat(tests.values()).drop_duplicates("metric").set_index("metric")["label"]
    figure, grid = _panels(len(tests), 0.7 + 0.3 * len(labels))
    handles = {}
    for axes, (test, table) in zip(grid, tests.items(), strict=True):
        stripe(axes.axhspan, len(labels))
        axes.axvline(0, color=INK, lw=0.6)
        for index, (level, name) in enumerate(levels.items()):
            if len(own := table[table["level"] == level]):
                rows = labels.index.get_indexer(own["metric"]) + 0.27 * (index - 1)
                axes.hlines(rows, own["ci_low"], own["ci_high"], color=COLOURS[index], lw=1)
                (handles[name],) = axes.plot(
                    own["r"], rows, MARKERS[index], ms=4.5, mew=0, color=COLOURS[index]
                )
        axes.set(
            xlim=(-1.06, 1.06), xticks=[-1, -0.5, 0, 0.5, 1], xlabel="Correlation with the listeners (r)"
        )
        axes.set_title(wrapped(test, 28))
        axes.tick_params(axis="y", length=0)
    grid[0].set_yticks(range(len(labels)), [wrapped(label, 26) for label in labels])
    grid[0].set_ylim(len(labels) - 0.5, -0.5)
    side_legend(figure, handles)
    return figure


def _panels(n_panels: int, row_in: float) -> tuple[Figure, list[Axes]]:
    n_rows, n_columns = shape = grid_shape(n_panels, _MOST_PANELS_ACROSS)
    figure = new_figure(0.3 + n_rows * row_in, 2.5 + 2 * n_columns)
    return figure, panel_axes(figure, shape, n_panels, sharey=True)
