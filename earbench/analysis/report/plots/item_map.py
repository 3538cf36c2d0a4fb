"""Mean ratings of many items and conditions, as a shaded grid."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import INK, figure_style, new_figure, wrapped
from earbench.analysis.report.wording import sentence_case, with_unit
from earbench.analysis.results import Measure

_DARK_BELOW = 55


@figure_style()
def item_map(means: pd.DataFrame, measure: Measure) -> Figure:
    """`means` has a row per item and a column per condition, from 0 to 100."""
    items = [wrapped(item, 36) for item in means.index]
    row_in = 0.2 + 0.11 * max(item.count("\n") for item in items)
    figure = new_figure(1.1 + row_in * len(items), 2.4 + 0.38 * means.shape[1])
    axes, values = figure.subplots(), means.to_numpy(dtype=float)
    mesh = axes.pcolormesh(values, cmap="cividis", vmin=0, vmax=100, edgecolors="white", linewidth=0.6)
    for row, column in np.argwhere(np.isfinite(values)):
        value = values[row, column]
        colour = "white" if value < _DARK_BELOW else INK
        text = axes.text(
            column + 0.5, row + 0.5, f"{value:.0f}", ha="center", va="center", color=colour, size=7
        )
        text.set_in_layout(False)
    conditions = [wrapped(name, 24) for name in means.columns]
    axes.set_xticks(
        np.arange(len(conditions)) + 0.5, conditions, rotation=35, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(np.arange(len(items)) + 0.5, items)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(
        mesh, label=wrapped(sentence_case(with_unit(measure)), min(8 + 3 * len(items), 40)), aspect=25
    )
    bar.ax.spines[:].set_visible(False)
    return figure
