"""Listeners' means as Andersen et al. (2021) draw them, and curves over time with their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from matplotlib.figure import Figure

from earbench.analysis.report.parts import Standings
from earbench.analysis.report.plots.figure_style import (
    INK,
    MUTED,
    figure_style,
    look,
    new_figure,
    side_legend,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import grid_shape, level_labels, panel_axes, round_ticks
from earbench.analysis.report.plots.significance_marks import Family, mark_differences

_GREY = "#aab2bc"


@dataclass(frozen=True)
class Panel:
    """`means` has a row per listener and a column per condition. The marks come from the `standings`."""

    title: str
    means: pd.DataFrame
    standings: Standings | None
    chance: float | None = None


@figure_style()
def listener_lines_plot(panels: list[Panel], value_label: str) -> tuple[Figure, str]:
    """Also the sentence that explains its marks."""
    n_rows, n_columns = shape = grid_shape(len(panels), 2)
    levels = list(panels[0].means.columns)
    figure = new_figure(1, n_columns * max(2.6, 0.9 * len(levels)))
    labels, turn, labels_in = level_labels(levels, (figure.get_figwidth() / n_columns - 0.7) / len(levels))
    figure.set_figheight(0.3 + n_rows * (2.15 + labels_in))
    x, sentences = np.arange(len(levels)), []
    for axes, panel in zip(panel_axes(figure, shape, len(panels)), panels, strict=True):
        means = panel.means.reindex(columns=levels)
        axes.plot(x, means.T.to_numpy(), "o-", color=_GREY, lw=0.5, ms=2.6, mew=0)
        for place, (level, own) in enumerate(means.items()):
            bar = axes.errorbar(
                place, own.mean(), own.sem(), fmt="o", color=INK, ms=5, lw=1.1, capsize=3.5, zorder=4
            )
            for artist in bar.get_children():
                artist.set_label(of_level("condition", str(level)))
            for cap in bar.lines[1]:
                cap.set_markeredgecolor("auto")
        if panel.chance is not None:
            axes.axhline(panel.chance, color=MUTED, lw=0.7, ls=(0, (2, 2)))
        axes.set_xticks(x, [labels[level] for level in levels], **turn)
        axes.set(xlim=(-0.4, len(levels) - 0.6), title=panel.title, ylabel=wrapped(value_label, 34))
        round_ticks(axes.yaxis, 6)
        axes.grid(axis="y")
        if panel.standings and set(tested := panel.standings.means.set_index("level")["mean"].to_dict()) <= {
            *levels
        }:
            family = Family(
                axes, "condition", tested, {level: float(levels.index(level)) for level in tested}
            )
            sentences.append(mark_differences([family], [panel.standings.pairs]))
    return figure, min(filter(None, sentences), key=lambda text: text.startswith("No pair"), default="")


@figure_style()
def curves_plot(panels: Mapping[str, pd.DataFrame], time_label: str, value_label: str) -> Figure:
    """Each panel is a table of `mean_curves`, under its title."""
    figure, handles = new_figure(2.7, 4.5 + len(panels)), {}
    for axes, (title, curves) in zip(
        panel_axes(figure, (1, len(panels)), len(panels), sharey=True), panels.items(), strict=True
    ):
        for index, (condition, curve) in enumerate(curves.groupby("condition", observed=True)):
            label, (colour, _, dashes) = of_level("condition", str(condition)), look(index)
            axes.fill_between(
                curve["time"], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.16, lw=0, label=label
            )
            [handles[str(condition)]] = axes.plot(
                curve["time"], curve["mean"], color=colour, ls=dashes, lw=1.2, label=label
            )
        axes.axhline(0, color=MUTED, lw=0.6, zorder=1)
        axes.axvline(0, color=MUTED, lw=0.6, zorder=1)
        axes.set(title=title, xlabel=time_label)
        axes.margins(x=0)
        round_ticks(axes.yaxis, 6)
    figure.axes[0].set_ylabel(wrapped(value_label, 38))
    side_legend(figure, handles, "Condition")
    return figure


def mean_curves(rows: pd.DataFrame, time: str, value: str) -> pd.DataFrame:
    """By `condition` and `time`: the mean of the listeners' own means, with its 95% interval."""
    own = rows.groupby(["condition", time, "listener"], observed=True)[value].mean()
    curves = own.groupby(["condition", time], observed=True).agg(n="count", mean="mean", se="sem")
    half_width = curves.pop("se") * scipy.stats.t.ppf(0.975, curves["n"] - 1)
    curves = curves.assign(ci_low=curves["mean"] - half_width, ci_high=curves["mean"] + half_width)
    return curves.reset_index().rename(columns={time: "time"})
