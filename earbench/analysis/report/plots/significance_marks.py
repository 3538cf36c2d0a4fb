"""Marks on a plot of means, read from the table of contrasts so that the two cannot disagree."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import INK, figure_style
from earbench.analysis.report.wording import joined
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.comparison import ALPHA

_MOST_LEVELS_BRACKETED = 4
_STAR_LIMITS = (ALPHA, 0.01, 0.001)
_LINE_HEIGHT = 0.062  # of the axes


@dataclass(frozen=True)
class Family:
    """Drawn means that are compared in pairs: the levels of `factor`, overall or at one level of `by`.

    `places` are their positions along the x axis, or down the y axis if they stand `in_rows`. `scope` tells
    the reader what is compared, where that is not just the marks.
    """

    axes: Axes
    factor: str
    means: dict[str, float]
    places: dict[str, float]
    by: str = ""
    by_level: str = ""
    in_rows: bool = False
    scope: str = ""


class MeansFigure(Figure):
    """A figure that knows where its means are, so that it can be marked once the tests are known."""

    def __init__(self, **options: Any) -> None:
        super().__init__(layout="constrained", **options)
        self.families: list[Family] = []


@figure_style()
def mark_differences(families: Sequence[Family], contrasts: Sequence[pd.DataFrame]) -> str:
    """Mark each family from its table of contrasts, and return the sentence that explains the marks.

    A few means get brackets with stars; more get letters. Nothing is marked unless each table tests the very
    differences that are drawn.
    """
    tested = [_pairs_of(family, table) for family, table in zip(families, contrasts, strict=True)]
    if not tested or any(pairs.empty for pairs in tested):
        return ""
    first = families[0]
    how = joined(map(ADJUSTMENTS.__getitem__, pd.concat(tested)["adjustment"].unique()))
    clear = [
        {(pair.a, pair.b): pair.p_adjusted for pair in pairs.itertuples() if pair.p_adjusted < ALPHA}
        for pairs in tested
    ]
    if not any(clear):
        return f"No pair of means differs clearly{first.scope} (p {how})."
    if not first.in_rows and len(first.means) <= _MOST_LEVELS_BRACKETED:
        lines = [_draw_brackets(family, pairs) for family, pairs in zip(families, clear, strict=True)]
        _make_room(families, max(lines))
        return f"Brackets join means that differ{first.scope}: * p < .05, ** p < .01, *** p < .001, {how}."
    groups = [letter_groups(family.means, pairs) for family, pairs in zip(families, clear, strict=True)]
    if max(map(len, groups)) > len(ascii_letters):
        return ""
    lines = [_draw_letters(family, own) for family, own in zip(families, groups, strict=True)]
    if not first.in_rows:
        _make_room(families, max(lines))
    return f"Means that share no letter differ{first.scope} (p < .05, {how})."


def letter_groups(means: dict[str, float], different: Collection[tuple[str, str]]) -> list[set[str]]:
    """Sets of levels, from the highest mean down. Two levels share a set unless they are `different`."""
    levels = sorted(means, key=lambda level: -means[level])
    apart = {*different, *((b, a) for a, b in different)}
    groups: list[set[str]] = []
    for index, first in enumerate(levels):
        for second in [*levels[index + 1 :], first]:
            if (first, second) in apart or any({first, second} <= group for group in groups):
                continue
            group = {first, second}
            for level in levels:
                if not any((level, member) in apart for member in group):
                    group.add(level)
            groups.append(group)
    return groups


def _pairs_of(family: Family, contrasts: pd.DataFrame) -> pd.DataFrame:
    place = contrasts[["factor", "by", "by_level"]] == [family.factor, family.by, family.by_level]
    pairs = contrasts[place.all(axis=1)]
    listed = set(map(frozenset, zip(pairs["a"], pairs["b"], strict=True)))
    if listed != set(map(frozenset, combinations(family.means, 2))) or pairs["p_adjusted"].isna().all():
        return pairs[:0]
    drawn = [family.means[pair.a] - family.means[pair.b] for pair in pairs.itertuples()]
    return pairs if np.allclose(drawn, pairs["estimate"].astype(float)) else pairs[:0]


def _draw_brackets(family: Family, clear: dict[tuple[str, str], float]) -> int:
    """Stack the brackets downward from the top, the widest first, and return the number of lines."""
    spans = [(*sorted(family.places[level] for level in pair), p) for pair, p in clear.items()]
    lines: list[list[tuple[float, float]]] = []
    transform = family.axes.get_xaxis_transform()
    for left, right, p in sorted(spans, key=lambda span: (span[0] - span[1], span[0])):
        free = (line for line in lines if all(right <= start or left >= end for start, end in line))
        if (line := next(free, None)) is None:
            lines.append(line := [])
        line.append((left, right))
        y, gap = 1 - _LINE_HEIGHT * (lines.index(line) + 0.8), 0.03 * (right - left)
        x = np.repeat([left + gap, right - gap], 2)
        family.axes.plot(x, [y - 0.015, y, y, y - 0.015], transform=transform, color=INK, lw=0.6)
        stars = "*" * sum(p < limit for limit in _STAR_LIMITS)
        family.axes.text(x.mean(), y - 0.002, stars, transform=transform, ha="center", color=INK)
    return len(lines)


def _draw_letters(family: Family, groups: list[set[str]]) -> int:
    """Write each level's letters beside its row or above its column, and return the number of lines."""
    axes, lines = family.axes, 1
    for level, place in family.places.items():
        letters = "".join(
            letter for letter, group in zip(ascii_letters, groups, strict=False) if level in group
        )
        if family.in_rows:
            axes.annotate(
                letters,
                (1, place),
                (5, 0),
                axes.get_yaxis_transform(),
                "offset points",
                va="center",
                color=INK,
            )
        else:
            parts = textwrap.wrap(letters, max(40 // len(family.places), 1))
            lines = max(lines, len(parts))
            axes.text(
                place, 0.99, "\n".join(parts), transform=axes.get_xaxis_transform(), ha="center", va="top"
            )
    return lines


def _make_room(families: Sequence[Family], lines: int) -> None:
    """Extend the y axis, which the panels share, without ticks for values that cannot occur."""
    axes = families[0].axes
    bottom, top = axes.get_ylim()
    axes.set_yticks([tick for tick in axes.get_yticks() if min(bottom, top) <= tick <= max(bottom, top)])
    axes.set_ylim(bottom, bottom + (top - bottom) / (1 - min(_LINE_HEIGHT * lines + 0.01, 0.5)))
