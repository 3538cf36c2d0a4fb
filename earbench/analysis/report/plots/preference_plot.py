"""The scale of a paired-preference test."""

import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    INK,
    MUTED,
    figure_style,
    new_figure,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import (
    name_rows,
    row_labels,
)


@figure_style()
def preference_plot(abilities: pd.DataFrame) -> Figure:
    """One row per condition of one scale, the most preferred on top."""
    abilities = abilities.sort_values("log_ability", kind="stable")[::-1]
    labels, extra_in = row_labels(abilities["condition"])
    figure = new_figure(0.85 + len(labels) * (0.26 + extra_in), 5)
    axes, rows = figure.subplots(), range(len(labels))
    axes.axvline(0, color=MUTED, lw=0.7)
    axes.hlines(rows, abilities["ci_low"], abilities["ci_high"], color=INK, lw=1.1)
    for row, (name, ability) in enumerate(zip(abilities["condition"], abilities["log_ability"], strict=True)):
        axes.plot(ability, row, "o", ms=5.5, mew=0.8, color=COLOURS[0], label=of_level("condition", name))
    name_rows(axes, labels)
    axes.set_xlabel(wrapped(f"Log odds of being preferred to {abilities['reference'].iloc[0]}", 45))
    return figure
