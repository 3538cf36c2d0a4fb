"""Each listener's values across bands or parameters, behind their median."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import COLOURS, MUTED, figure_style, new_figure, wrapped


@figure_style()
def profile_plot(profiles: Mapping[str, pd.DataFrame], x_label: str, standard: Mapping[str, float]) -> Figure:
    """A panel for each axis label in `profiles`, whose rows are listeners. `standard` adds a dashed line."""
    widths = [table.shape[1] + 0.5 for table in profiles.values()]
    figure = new_figure(2.5, 0.45 * sum(widths) + 0.6 * len(widths))
    grid = figure.subplots(1, len(profiles), squeeze=False, width_ratios=widths)[0]
    for axes, (label, table) in zip(grid, profiles.items(), strict=True):
        places, names = np.arange(table.shape[1]), list(table.columns)
        # Values lie on a grid, so listeners would hide each other.
        for shift, values in zip(np.linspace(-0.12, 0.12, len(table)), table.to_numpy(), strict=True):
            axes.plot(
                places + shift * (len(table) > 1), values, ".-", color=MUTED, lw=0.5, ms=2.5, alpha=0.45
            )
        axes.plot(places, table.median(), "o-", color=COLOURS[0], lw=1.6, ms=5, zorder=3)
        if standard:
            levels = [standard[name] for name in names]
            axes.hlines(levels, places - 0.5, places + 0.5, color=COLOURS[3], ls="--", lw=0.8)
        ticks = [name.removeprefix(label).strip("_") for name in names]
        axes.set_xticks(places if any(ticks) else [], ticks if any(ticks) else [])
        axes.set(
            ylabel=wrapped(label, 36), xlabel=x_label if any(ticks) else "", xlim=(-0.5, len(names) - 0.5)
        )
        axes.grid(axis="y")
    return figure
