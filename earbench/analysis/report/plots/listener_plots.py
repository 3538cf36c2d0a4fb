"""Plots with a point for each listener: benefit against a covariate, and change between visits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import COLOURS, INK, MUTED, figure_style, new_figure, wrapped
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import grid_shape, panel_axes, round_ticks
from earbench.analysis.report.wording import number
from earbench.analysis.statistics.cells import levels_of
from earbench.analysis.statistics.linear_model import CONFIDENCE

MOST_PANELS = 12
_MOST_POINTS = 1000


@figure_style()
def covariate_plot(panels: Mapping[str, pd.DataFrame], x_label: str, y_label: str, *, zero: bool) -> Figure:
    """A panel for each condition's `x` and `y`: with a line if `x` is numbers, and else each level's mean."""
    figure, grid = _panels(len(panels), x_label, y_label)
    for axes, (title, points) in zip(grid, panels.items(), strict=True):
        y = points["y"].to_numpy(dtype=float)
        if zero:
            axes.axhline(0, color=MUTED, lw=0.6)
        if pd.api.types.is_numeric_dtype(points["x"]):
            x = points["x"].to_numpy(dtype=float)
            _line(axes, x, y)
        else:
            levels = levels_of(points["x"])
            places = pd.Index(levels).get_indexer(points["x"])
            x = places + 0.3 * (np.arange(len(y)) * 0.618 % 1 - 0.5)
            at = np.arange(len(levels))
            axes.hlines(np.bincount(places, y) / np.bincount(places), at - 0.25, at + 0.25, color=INK, lw=1.1)
            axes.set_xticks(at, [wrapped(level, 12) for level in levels])
            axes.set_xlim(-0.6, len(levels) - 0.4)
        _dots(axes, x, y, title)
    return figure


@figure_style()
def bland_altman_plot(
    panels: Mapping[str, tuple[np.ndarray, np.ndarray, Mapping[str, float]]],
    x_label: str,
    y_label: str,
    decimals: int,
) -> Figure:
    """A panel for each pair of visits' scores, with their limits of agreement."""
    figure, grid = _panels(len(panels), x_label, y_label)
    for axes, (title, (first, later, limits)) in zip(grid, panels.items(), strict=True):
        axes.axhline(0, color=MUTED, lw=0.5)
        axes.axhspan(limits["ci_low"], limits["ci_high"], color=MUTED, alpha=0.15, lw=0)
        for name, dashes in (("limit_low", "--"), ("bias", "-"), ("limit_high", "--")):
            axes.axhline(limits[name], color=INK, lw=0.8, ls=dashes)
        _dots(axes, (first + later) / 2, later - first, title)
        low, bias, high = (number(limits[name], decimals) for name in ("limit_low", "bias", "limit_high"))
        axes.set_title(f"{wrapped(title, 34)}\nMean {bias}, limits {low} to {high}".strip())
        round_ticks(axes.xaxis, 5)
    return figure


def _panels(count: int, x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    n_rows, n_columns = shape = grid_shape(count, 3)
    figure = new_figure(0.5 + 2.1 * n_rows, 0.8 + 2.1 * n_columns)
    grid = panel_axes(figure, shape, count, sharey=True)
    for index, axes in enumerate(grid):
        axes.set_xlabel(wrapped(x_label, 36) * (index + n_columns >= count))
        axes.set_ylabel(wrapped(y_label, 34) * (index % n_columns == 0))
    return figure, grid


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, title: str) -> None:
    every = len(x) // _MOST_POINTS + 1
    axes.plot(
        x[::every],
        y[::every],
        "o",
        ms=4,
        mew=0,
        alpha=0.7,
        color=COLOURS[0],
        zorder=3,
        label=of_level("condition", title),
    )
    axes.set_title(wrapped(title, 34))
    axes.margins(y=0.08)


def _line(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """The least-squares line, in its confidence band."""
    if len(x) < 3 or not np.ptp(x):
        return
    line, at = np.polynomial.Polynomial.fit(x, y, 1), np.linspace(x.min(), x.max(), 40)
    variance = np.sum((y - line(x)) ** 2) / (len(x) - 2) * (1 + (at - x.mean()) ** 2 / x.var()) / len(x)
    reach = scipy.special.stdtrit(len(x) - 2, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    axes.fill_between(at, line(at) - reach, line(at) + reach, color=MUTED, alpha=0.15, lw=0)
    axes.plot(at, line(at), color=INK, lw=1)
    round_ticks(axes.xaxis, 5)
