"""Panels and axes: names that stay legible, units, and the direction that is better."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from earbench.analysis.report.plots.figure_style import LETTERS_PER_INCH, LINE_IN, MUTED, STRIPE, wrapped
from earbench.analysis.report.wording import sentence_case, with_unit
from earbench.analysis.results import Measure

_LONGEST_SLANTED = 24


def grid_shape(n_panels: int, most_across: int) -> tuple[int, int]:
    n_rows = math.ceil(n_panels / most_across)
    return n_rows, math.ceil(n_panels / n_rows)


def panel_axes(figure: Figure, shape: tuple[int, int], n_panels: int, **options: Any) -> list[Axes]:
    """The first `n_panels` of a grid, row by row."""
    grid = list(figure.subplots(*shape, squeeze=False, **options).flat)
    for axes in grid[n_panels:]:
        axes.remove()
    return grid[:n_panels]


def row_labels(names: Iterable[str]) -> tuple[list[str], float]:
    """Labels for a y axis, and the inches that each row needs for their further lines."""
    labels = [wrapped(name, 28) for name in names]
    return labels, 0.08 * max(label.count("\n") for label in labels)


def name_rows(axes: Axes, labels: Sequence[str], *, shown: bool = True) -> None:
    """A row for each label, the first on top."""
    axes.set_yticks(range(len(labels)) if shown else [], labels if shown else [])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def stripe(span: Callable[..., object], count: int) -> None:
    """Shade every other row or column. `span` is an `axhspan` or `axvspan`."""
    for place in range(0, count, 2):
        span(place - 0.5, place + 0.5, color=STRIPE, lw=0, zorder=0)


def round_ticks(axis: Axis, most: int, *, integer: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=integer))


def longest_word(levels: list[str]) -> int:
    return max(len(word) + 1 for level in levels for word in re.split("[ _]", level))


def level_labels(levels: list[str], place_in: float) -> tuple[dict[str, str], dict[str, Any], float]:
    """Labels for an x axis, how they are turned, and their height in inches: level, slanted or else upright."""
    letters, longest = int(LETTERS_PER_INCH * place_in), max(map(len, levels))
    if longest_word(levels) <= letters and longest <= 3 * letters:
        return (
            {level: wrapped(level, letters) for level in levels},
            {},
            LINE_IN * math.ceil(longest / letters),
        )
    if longest <= _LONGEST_SLANTED and place_in > 2 * LINE_IN:
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        labels = {level: wrapped(level, _LONGEST_SLANTED) for level in levels}
        return labels, slant, 0.6 * longest / LETTERS_PER_INCH
    n_lines = min(max(int(place_in / LINE_IN - 0.5), 1), 3)
    width = min(longest, 48 if n_lines == 1 else 30)
    upright = {"rotation": 90, "multialignment": "right"}
    return {level: wrapped(level, width, n_lines) for level in levels}, upright, width / LETTERS_PER_INCH


def value_label(measure: Measure, direction: str) -> str:
    label = sentence_case(with_unit(measure))
    return label if not measure.lower_is_better else f"{label}, better {direction}"


def value_axis(axes: Axes, measure: Measure, ticks: Sequence[str]) -> None:
    if ticks:
        names = [wrapped(f"{name} ({value})", 24) for value, name in enumerate(ticks, 1)]
        axes.set_yticks(range(1, len(ticks) + 1), names)
        axes.set_ylim(0.6, len(ticks) + 0.4)
    axes.yaxis.set_inverted(measure.lower_is_better)
    axes.set_ylabel(wrapped(value_label(measure, "upward"), 42))


def word_scale(axes: Axes, words: Sequence[str]) -> None:
    edges = np.linspace(0, 100, len(words) + 1)
    axes.set(xlim=(-1, 101), xticks=edges)
    for word, middle in zip(words, (edges[:-1] + edges[1:]) / 2, strict=True):
        axes.text(
            middle, 1.01, word, transform=axes.get_xaxis_transform(), ha="center", va="bottom", color=MUTED
        )
