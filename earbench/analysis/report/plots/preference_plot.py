"""The scale of a paired-preference test."""

import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import COLOURS, INK, MUTED, figure_style, new_figure, wrapped


@figure_style()
def preference_plot(abilities: pd.DataFrame) -> Figure:
    """One row per condition of one scale, the most preferred on top."""
    abilities = abilities.sort_values("log_ability", kind="stable")
    labels = [wrapped(name, 28) for name in abilities["condition"]]
    figure = new_figure(0.85 + len(labels) * (0.26 + 0.08 * max(label.count("\n") for label in labels)), 5)
    axes, rows = figure.subplots(), range(len(labels))
    axes.axvline(0, color=MUTED, lw=0.7)
    axes.hlines(rows, abilities["ci_low"], abilities["ci_high"], color=INK, lw=1.1)
    axes.plot(abilities["log_ability"], rows, "o", ms=5.5, mew=0, color=COLOURS[0])
    axes.set_yticks(rows, labels)
    axes.set(
        ylim=(-0.6, len(labels) - 0.4),
        xlabel=wrapped(f"Log odds of being preferred to {abilities['reference'].iloc[0]}", 70),
    )
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure
