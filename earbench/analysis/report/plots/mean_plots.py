"""Means with within-subject intervals, in front of the individual values."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    DASHES,
    DOTS,
    INK,
    LETTERS_PER_INCH,
    MARKERS,
    MUTED,
    column_width_in,
    figure_style,
    side_legend,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import (
    grid_shape,
    level_labels,
    longest_word,
    name_rows,
    panel_axes,
    round_ticks,
    row_labels,
    stripe,
    value_axis,
    value_label,
    word_scale,
)
from earbench.analysis.report.plots.significance_marks import Family, MeansFigure
from earbench.analysis.report.wording import factor_name, sentence_case
from earbench.analysis.results import Measure
from earbench.analysis.statistics.linear_model import (
    LinearModel,
    MarginalMean,
    marginal_means,
    ordinary_half_width,
    within_half_width,
)
from earbench.wording import counted

MOST_LEVELS_DRAWN = 40
_MOST_MEANS_PER_ROW = 40
_MOST_ROWS = 4
_MOST_DOTS = 200
_MOST_LINES = 40
_MOST_PANELS_ACROSS = 3
_MOST_LEVELS_MARKED_APART = 12
# Colours and markers belong to the conditions, so a few series of anything else differ in how they are filled.
_FILLS = ("full", "none", "left", "right", "bottom", "top")
_MOST_LINES_BY_FILL = 3
_MATERIAL = ("item", "noise", "snr_db", "background")
_UNORDERED = ("item", "condition", "noise", "background")


def plot_caption(model: LinearModel, factors: tuple[str, ...]) -> str:
    """Say what the marks of a plot over `factors` are."""
    design, n = model.cells.design, len(model.cells.subjects)
    is_within = set(factors) & set(design.within) and not model.own_half_width
    kind = f"within-{design.unit.split()[-1]}" if is_within else "confidence"
    bars = f" with 95% {kind} intervals" if model.df else ""
    thinned = f" (at most {_MOST_DOTS} are drawn)" if n > _MOST_DOTS else ""
    means = "the mixed model’s means" if model.cells.incomplete or (design.total and model.df) else "means"
    means = "means" if design.voted_on else means
    return f"Large marks are {means}{bars}; small dots are the {counted(n, design.unit)}{thinned}."


@figure_style()
def level_plot(
    panels: Sequence[tuple[LinearModel, Measure]],
    factor: str,
    levels: list[str],
    *,
    controls: LinearModel | None = None,
    scale_words: Sequence[str] = (),
) -> MeansFigure:
    """One row per level and one panel per measure. `scale_words` name equal bands of a 0 to 100 scale.

    Where the model has a `group`, each fills the marks in its own way. The levels in `controls` are grey, with
    ordinary intervals, since they do not move with a listener's other ratings.
    """
    n_rows, n_columns = shape = grid_shape(len(panels), _MOST_PANELS_ACROSS)
    labels, extra_in = row_labels(levels)
    row_in = (0.3 if len(panels) == 1 else 0.2) + extra_in
    groups = panels[0][0].cells.levels.get("group", []) if factor != "group" else []
    row_in = max(row_in, 0.17 * len(groups))
    handles = {}
    width_in = column_width_in(4 * n_columns + len(groups))
    figure = MeansFigure(figsize=(width_in, n_rows * (0.55 + row_in * len(levels)) + 0.25))
    for index, axes in enumerate(panel_axes(figure, shape, len(panels))):
        model, measure = panels[index]
        for source in filter(None, [controls, model]):
            means = marginal_means(source, (factor, "group") if groups else (factor,))
            for (level, *group), mean in means.items():
                place, height = groups.index(group[0]) if groups else 0, 0.8 / max(len(groups), 1)
                row = levels.index(level) + height * (place + 0.5) - 0.4
                look: dict[str, Any] = {"color": MUTED if source is controls else INK}
                look["label"] = "" if source is controls else of_level(factor, level)
                dots, spread = _dots(mean.individuals)
                axes.plot(dots, row + 0.32 * height * spread, **DOTS, **look, clip_on=False)
                half_width = (ordinary_half_width if source is controls else within_half_width)(source, mean)
                axes.plot(source.ends(mean.mean, half_width), [row, row], color=INK, lw=1.1, zorder=3)
                fill = _filled(place if groups else int(source is controls))
                axes.plot(mean.mean, row, "o", **fill, **look, clip_on=False, zorder=4)
                handles["".join(group)] = Line2D([], [], marker="o", ls="none", color=INK, **fill)
        rows = {level: float(row) for row, level in enumerate(levels)}
        scope = ", averaged over groups" if groups else ""
        figure.families.append(Family(axes, factor, *_placed(model, factor, rows), in_rows=True, scope=scope))
        name_rows(axes, labels, shown=index % n_columns == 0)
        axes.set_xlabel(wrapped(value_label(measure, "to the right"), 80 // n_columns))
        axes.xaxis.set_inverted(measure.lower_is_better)
        round_ticks(axes.xaxis, 8 if n_columns == 1 else 5)
        if len(panels) > 1 or groups:
            stripe(axes.axhspan, len(levels))
        if factor != "condition":
            axes.set_ylabel(wrapped(sentence_case(factor_name(factor)), 8 + 4 * len(levels)))
        if scale_words:
            word_scale(axes, scale_words)
    side_legend(figure, handles if groups else {}, "Group")
    return figure


@figure_style()
def interaction_plot(
    model: LinearModel,
    measure: Measure,
    across: str,
    colour_by: str | None = None,
    panel_by: str | None = None,
    *,
    ticks: Sequence[str] = (),
) -> MeansFigure:
    """The levels of `across` on the x axis, a line for each level of `colour_by`, and better upward.

    `ticks` name the values 1, 2, 3 and so on.
    """
    levels = model.cells.levels
    xs, lines, panels = (levels[name] if name else [""] for name in (across, colour_by, panel_by))
    n_rows = 1
    if colour_by and across in _MATERIAL and across in _UNORDERED:
        n_rows = min(math.ceil(len(xs) * len(lines) * len(panels) / _MOST_MEANS_PER_ROW), _MOST_ROWS)
    per_row = math.ceil(len(xs) / n_rows)
    rows = [xs[start : start + per_row] for start in range(0, len(xs), per_row)]
    margins_in, n_places = 0.8 + 1.2 * (bool(ticks) + bool(colour_by)), per_row * len(panels)
    place_in = max(0.16 * (len(lines) + 2), min(longest_word(xs) + 1, 16) / LETTERS_PER_INCH)
    width_in = column_width_in(margins_in + max(n_places * place_in, 2))
    labels, turn, labels_in = level_labels(xs, (width_in - margins_in) / n_places)
    figure = MeansFigure(figsize=(width_in, 1.15 + len(rows) * (1.7 + labels_in)))
    grid = figure.subplots(len(rows), len(panels), sharey=True, squeeze=False)
    means = marginal_means(model, tuple(filter(None, (across, colour_by, panel_by))))
    is_paired = len(lines) == 2 and not panel_by and _is_marked_apart(model, across, colour_by)
    # No line joins unordered levels. Joined points stay close, or their shift would read as an effect.
    is_joined = across not in _UNORDERED
    step = (0.24 if is_joined else 0.8 if across == "item" else 0.5) / len(lines)
    shifts = {line: step * (index - (len(lines) - 1) / 2) for index, line in enumerate(lines)}
    by_fill = colour_by != "condition" and across not in _MATERIAL and len(lines) <= _MOST_LINES_BY_FILL
    handles = {}
    for axes, (row, panel) in zip(grid.flat, product(rows, panels), strict=True):
        if not is_joined and colour_by:
            stripe(axes.axvspan, len(row))
        for index, line in enumerate(lines):
            rest = [level for level, name in ((line, colour_by), (panel, panel_by)) if name]
            points, x = [means[(level, *rest)] for level in row], np.arange(len(row)) + shifts[line]
            label = of_level(colour_by or "", line)
            cells = [of_level(colour_by or across, line or level, {across: level}) for level in row]
            handles[line] = _draw_series(axes, model, points, x, step, index, label, cells if by_fill else [])
            if not colour_by:
                _join_subjects(axes, points, x, step)
            handles[line].set(linewidth=0.9, linestyle=DASHES[index] if is_joined else "none")
        columns = {level: float(position) for position, level in enumerate(row)}
        if colour_by and is_paired:
            for level, column in columns.items():
                places = {line: column + shifts[line] for line in lines}
                pair = {line: means[level, line].mean for line in lines}
                figure.families.append(Family(axes, colour_by, pair, places, across, level))
        elif across not in _MATERIAL or not colour_by:
            scope = f", averaged over {factor_name(colour_by)}" if colour_by else ""
            by = (panel_by or "", panel)
            figure.families.append(
                Family(axes, across, *_placed(model, across, columns, *by), *by, scope=scope)
            )
        axes.set_xticks(range(len(row)), [labels[level] for level in row], **turn)
        axes.set_xlim(-0.5, per_row - 0.5)
        axes.set_title(wrapped(panel, 30), y=1)
        axes.grid(axis="y")
    for axes in grid[-1]:
        axes.set_xlabel(wrapped(sentence_case(factor_name(across)), 45))
    for axes in grid[:, 0]:
        value_axis(axes, measure, ticks)
    if colour_by:
        side_legend(figure, handles, sentence_case(factor_name(colour_by)))
    return figure


def _draw_series(
    axes: Axes,
    model: LinearModel,
    points: list[MarginalMean],
    x: np.ndarray,
    step: float,
    style: int,
    label: str,
    cells: list[str],
) -> Line2D:
    """Draw one line's means at `x`. With labels in `cells`, each mean can get the look of its own condition."""
    dot_x, dots = _dots_at(points, x, step)
    y = np.array([point.mean for point in points])
    low, high = model.ends(y, [within_half_width(model, point) for point in points])
    mark = {"marker": MARKERS[style], "color": COLOURS[style], **_filled(style if cells else 0)}
    for own, cell in [(slice(n, n + 1), cell) for n, cell in enumerate(cells)] or [(slice(None), label)]:
        look: dict[str, Any] = {"color": COLOURS[style], "label": cell}
        axes.plot(dot_x[own].ravel(), dots[own].ravel(), **DOTS, **look)
        axes.vlines(x[own], low[own], high[own], lw=1.1, zorder=3, **look)
        # Caps are wider than a mark, which would hide a short interval.
        axes.plot(np.tile(x[own], 2), [*low[own], *high[own]], "_", ms=7, mew=0.7, **look)
        axes.plot(x[own], y[own], ls="none", zorder=4, label=cell, **mark)
    return axes.plot(x, y, markevery=[], label=label, **mark)[0]


def _filled(index: int) -> dict[str, Any]:
    """An open mark is white inside, so that it hides the bar behind it."""
    fill = _FILLS[index % len(_FILLS)]
    inside = {"mfc": "white"} if fill == "none" else {"fillstyle": fill, "mfcalt": "white"}
    return {"ms": 5, "mew": 0.8, **inside}


def _join_subjects(axes: Axes, points: list[MarginalMean], x: np.ndarray, step: float) -> None:
    if len(points[0].individuals) <= _MOST_LINES:
        axes.plot(*_dots_at(points, x, step), color=MUTED, lw=0.4, alpha=0.25, zorder=1)


def _dots_at(points: list[MarginalMean], x: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    dots, spread = map(np.array, zip(*(_dots(point.individuals) for point in points), strict=True))
    return x[:, None] + 0.28 * step * spread, dots


def _is_marked_apart(model: LinearModel, across: str, colour_by: str | None) -> bool:
    """Whether two lines are compared at each level, or else the levels with each other."""
    if len(model.cells.levels[across]) > _MOST_LEVELS_MARKED_APART:
        return False
    return across in _MATERIAL or colour_by in model.cells.design.within


def _placed(
    model: LinearModel, factor: str, places: dict[str, float], by: str = "", by_level: str = ""
) -> tuple[dict[str, float], dict[str, float]]:
    """The means of a factor's levels, and the places of those levels only."""
    rest = (by_level,) if by else ()
    found = marginal_means(model, (factor, by) if by else (factor,))
    means = {level: found[(level, *rest)].mean for level in model.cells.levels[factor]}
    return means, {level: places[level] for level in means}


def can_plot_interaction(model: LinearModel, across: str, colour_by: str | None) -> bool:
    """Whether the plot would be legible, and each of its lines would stay with the same subjects."""
    levels = model.cells.levels
    return (
        across in model.cells.design.within
        and len(levels[across]) <= MOST_LEVELS_DRAWN
        and (colour_by is None or 0 < len(levels.get(colour_by, ())) <= len(COLOURS))
    )


def _dots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values to draw, and for each subject a fixed sideways offset between -1 and 1."""
    if len(values) > _MOST_DOTS:
        ranked = np.sort(values[np.isfinite(values)])
        values = ranked[np.linspace(0, len(ranked) - 1, _MOST_DOTS).round().astype(int)]
    return values, 2 * ((0.5 + np.arange(len(values)) * (5**0.5 - 1) / 2) % 1) - 1
