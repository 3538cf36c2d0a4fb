"""The adaptive tracks of a matrix test, and the psychometric functions behind them."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from earbench.analysis.report.plots.figure_style import (
    INK,
    figure_style,
    look,
    new_figure,
    side_legend,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import (
    grid_shape,
    panel_axes,
    round_ticks,
)
from earbench.analysis.statistics.psychometric import intelligibility, pooled_slope_per_db

TRACK = ["listener", "condition", "track", "training"]
LEAST_SENTENCES_PER_POINT = 5
_MOST_PANELS_ACROSS = 4


@figure_style()
def track_plot(
    trials: pd.DataFrame,
    conditions: list[str],
    groups: list[str],
    column: str = "snr_db",
    label: str = "SNR (dB)",
) -> Figure:
    """A panel for training and for each condition. `trials` also has `group` and `flagged`; `column` adapts."""
    panels = [("Training", trials[trials["training"]])]
    panels += [(name, trials[~trials["training"] & (trials["condition"] == name)]) for name in conditions]
    panels = [(title, rows) for title, rows in panels if len(rows)]
    n_rows, n_columns = shape = grid_shape(len(panels), _MOST_PANELS_ACROSS)
    figure = new_figure(0.6 + 1.6 * n_rows, 0.8 + 2.1 * n_columns)
    grid = panel_axes(figure, shape, len(panels))
    margin = np.ptp(trials[column]) / 20 or 1
    limits = (trials[column].min() - margin, trials[column].max() + margin)
    longest = trials.groupby(TRACK).size().max()
    handles = {}
    for index, (axes, (title, rows)) in enumerate(zip(grid, panels, strict=True)):
        for (flagged, group), tracks in rows.sort_values("trial").groupby(["flagged", "group"]):
            lines = [
                np.column_stack([np.arange(len(snr)) + 1, snr]) for _, snr in tracks.groupby(TRACK)[column]
            ]
            colour, _, dashes = ("black", "", ":") if flagged else look(groups.index(group))
            width, alpha = (1.0, 1.0) if flagged else (0.7, 0.55)
            drawn = LineCollection(lines, colors=colour, lw=width, alpha=alpha, linestyles=[dashes])
            is_condition = not flagged and not rows["training"].any()
            drawn.set_label(of_level("condition", title) if is_condition else of_level("group", group))
            axes.add_collection(drawn, autolim=False)
            handles["flagged" if flagged else group] = Line2D([], [], color=INK, lw=width, ls=dashes)
        axes.set(xlim=(0.5, longest + 0.5), ylim=limits)
        axes.set_title(wrapped(title, 80 // n_columns), y=1)
        round_ticks(axes.xaxis, 3, integer=True)
        round_ticks(axes.yaxis, 5)
        axes.grid(axis="y")
        if index % n_columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(wrapped(label, 24))
        if index + n_columns >= len(panels):
            axes.set_xlabel("Trial")
    side_legend(figure, {name: handles[name] for name in [*groups, "flagged"] if name and name in handles})
    return figure


@figure_style()
def psychometric_plot(
    tracks: pd.DataFrame, trials: pd.DataFrame, conditions: list[str], groups: list[str]
) -> Figure:
    """A panel per group and a curve per condition, through the mean SRT with the pooled slope.

    Each track's trials are moved by its distance from the mean SRT, or differences between listeners would
    flatten the points.
    """
    figure = new_figure(2.9, 2 + 2.5 * len(groups))
    grid = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    trials = trials[[*TRACK, "snr_db", "words_correct", "words_total"]].merge(tracks, on=TRACK)
    if is_whole := (tracks["scoring"] == "whole").all():
        trials = trials.assign(words_correct=trials["words_correct"] // trials["words_total"], words_total=1)
    share = trials["words_correct"] / trials["words_total"]
    trials["percent"] = 100 * (share - trials["guess_rate"]) / (1 - trials["guess_rate"])
    trials["distance_db"] = trials["snr_db"] - trials["srt_db"]
    handles = {}
    for (group, condition), own in trials.groupby(["group", "condition"]):
        axes, dashes = grid[groups.index(group)], look(conditions.index(condition)).dashes
        label = of_level("condition", condition)
        srt_db = own.drop_duplicates(TRACK).groupby("listener")["srt_db"].mean().mean()
        distance_db, target = np.linspace(-7, 7, 60), own["target"].iloc[0]
        curve = intelligibility(distance_db, pooled_slope_per_db(own, target), target)
        axes.plot(srt_db + distance_db, 100 * curve, label=label, lw=1.1, ls=dashes)
        steps = own.groupby(own["distance_db"].round())
        points = steps[["distance_db", "percent"]].mean()[steps.size() >= LEAST_SENTENCES_PER_POINT]
        points = points[points["distance_db"].abs() <= distance_db[-1]]
        axes.plot(srt_db + points["distance_db"], points["percent"], "o", label=label, ms=4, mew=0)
        handles[condition] = Line2D([], [], label=label, lw=1.1, ls=dashes, marker="o", ms=4, mew=0)
    for axes, group in zip(grid, groups, strict=True):
        axes.set(xlabel="SNR (dB)", yticks=range(0, 101, 25))
        axes.set_title(wrapped(group, 30), y=1)
        round_ticks(axes.xaxis, 6)
        axes.grid(axis="y")
    grid[0].set_ylabel("Items wholly right (%)" if is_whole else "Words understood (%)")
    side_legend(figure, {name: handles[name] for name in conditions if name in handles}, "Condition")
    return figure
