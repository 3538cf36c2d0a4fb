"""The spread of each condition's ratings on the MUSHRA scale."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import COLOURS, INK, MUTED, figure_style, new_figure, wrapped
from earbench.analysis.report.wording import sentence_case, with_unit
from earbench.analysis.results import Measure
from earbench.analysis.statistics.rating_summary import FENCE_IQRS


@figure_style()
def box_plot(
    ratings: pd.DataFrame,
    summary: pd.DataFrame,
    measure: Measure,
    muted: Collection[str],
    scale_words: Sequence[str],
) -> Figure:
    """One box for each row of `summary`, from its own `q1`, `median` and `q3`."""
    labels = [wrapped(name, 28) for name in summary["condition"]]
    figure = new_figure(0.8 + len(labels) * (0.3 + 0.08 * max(label.count("\n") for label in labels)), 5)
    axes = figure.subplots()
    for row, box in enumerate(summary.itertuples()):
        scores = ratings.loc[ratings["condition"] == box.condition, "score"].to_numpy()
        inside = (scores >= box.q1 - FENCE_IQRS * box.iqr) & (scores <= box.q3 + FENCE_IQRS * box.iqr)
        colour, beyond = MUTED if box.condition in muted else COLOURS[0], np.unique(scores[~inside].round(1))
        whiskers = [scores[inside].min(), box.q1, np.nan, box.q3, scores[inside].max()]
        axes.plot(whiskers, [row] * len(whiskers), color=INK, lw=0.7)
        axes.barh(row, box.iqr, 0.5, box.q1, facecolor=(colour, 0.3), edgecolor=colour, lw=0.8)
        axes.plot([box.median] * 2, [row - 0.25, row + 0.25], color=INK, lw=1.8, solid_capstyle="butt")
        axes.plot(beyond, [row] * len(beyond), "o", ms=2.6, mew=0.5, color=colour, mfc="none")
    edges = np.linspace(0, 100, len(scale_words) + 1)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(-1, 101), xticks=edges, ylim=(len(labels) - 0.4, -0.6))
    axes.set_xlabel(wrapped(sentence_case(with_unit(measure)), 70))
    axes.set_xticks((edges[:-1] + edges[1:]) / 2, scale_words, minor=True, color=MUTED)
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False, labeltop=True, pad=0)
    axes.tick_params(axis="x", which="minor", labelcolor=MUTED)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure
