"""The spread of each condition's ratings on the MUSHRA scale."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import (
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
    word_scale,
)
from earbench.analysis.report.wording import sentence_case, with_unit
from earbench.analysis.results import Measure
from earbench.analysis.statistics.rating_summary import FENCE_IQRS


@figure_style()
def box_plot(
    ratings: pd.DataFrame,
    summary: pd.DataFrame,
    measure: Measure,
    scale_words: Sequence[str],
) -> Figure:
    """One box for each row of `summary`, from its own `q1`, `median` and `q3`."""
    labels, extra_in = row_labels(summary["condition"])
    figure = new_figure(0.8 + len(labels) * (0.3 + extra_in), 5)
    axes = figure.subplots()
    for row, box in enumerate(summary.itertuples()):
        scores = ratings.loc[ratings["condition"] == box.condition, "score"].to_numpy()
        inside = (scores >= box.q1 - FENCE_IQRS * box.iqr) & (scores <= box.q3 + FENCE_IQRS * box.iqr)
        label, beyond = of_level("condition", box.condition), np.unique(scores[~inside].round(1))
        whiskers = [scores[inside].min(), box.q1, np.nan, box.q3, scores[inside].max()]
        axes.plot(whiskers, [row] * len(whiskers), color=INK, lw=0.7)
        axes.barh(row, box.iqr, 0.5, box.q1, facecolor=(MUTED, 0.3), edgecolor=MUTED, lw=0.8, label=[label])
        axes.plot([box.median] * 2, [row - 0.25, row + 0.25], color=INK, lw=1.8, solid_capstyle="butt")
        axes.plot(beyond, [row] * len(beyond), "o", ms=2.6, mew=0.5, color=MUTED, mfc="none", label=label)
    name_rows(axes, labels)
    word_scale(axes, scale_words)
    axes.set_xlabel(wrapped(sentence_case(with_unit(measure)), 70))
    return figure
