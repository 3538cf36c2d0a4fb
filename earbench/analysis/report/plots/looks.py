"""Each condition's colour and marker, which it keeps in every figure and on the page."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from earbench.analysis.report.plots.figure_style import COLOURS, INK

_TAG = "_of "
_BASELINE = (COLOURS[-1], "o")
# No triangle points up or down, as those say "better" and "worse" on the scoreboard.
_MARKERS = "sDP>X*<"
_NO_MARKERS = ("None", "none", "", "_")

Looks = dict[frozenset[tuple[str, str]], tuple[str, str]]
"""A colour and marker, by the factors and levels that name a condition."""


def of_level(factor: str, level: str, others: Mapping[str, str] | None = None) -> str:
    """The `label` for an artist that shows this level, or this cell of several factors. A legend inherits it."""
    return _TAG + json.dumps({factor: level, **(others or {})})


def looks_of(levels: Sequence[tuple[str, str]], baselines: Sequence[tuple[str, str]]) -> Looks:
    """Baselines are grey. Past the last colour the markers shift by one, so that no two levels look alike."""
    looks = {frozenset([level]): _BASELINE for level in baselines}
    for index, level in enumerate(level for level in dict.fromkeys(levels) if level not in baselines):
        turn, place = divmod(index, len(COLOURS) - 1)
        looks[frozenset([level])] = (COLOURS[place], _MARKERS[(place + turn) % len(_MARKERS)])
    return looks


def paint(figure: Figure, looks: Looks) -> None:
    """Give each labelled artist its condition's look. Beside them, those of anything else turn black."""
    artists: list[Any] = [
        one for axes in figure.axes for one in (*axes.lines, *axes.collections, *axes.patches)
    ]
    artists += [handle for legend in figure.legends for handle in legend.legend_handles]
    found = {}
    for artist in artists:
        if str(artist.get_label()).startswith(_TAG):
            cell = json.loads(artist.get_label().removeprefix(_TAG)).items()
            keys = (*(frozenset([level]) for level in cell), frozenset(cell))
            found[artist] = next((looks[key] for key in keys if key in looks), None)
    for artist, look in found.items() if any(found.values()) else ():
        colour, marker = look or (INK, "o")
        if isinstance(artist, Patch):
            artist.set(facecolor=(colour, 0.3), edgecolor=colour)
            continue
        artist.set_color(colour)
        if isinstance(artist, Line2D) and artist.get_marker() not in _NO_MARKERS:
            artist.set_marker(marker)


def outline(marker: str) -> str:
    """A marker as the points of an SVG polygon around the origin, about 9 wide."""
    style = MarkerStyle(marker)
    size = {"D": 7.5, "s": 8, "*": 13}.get(marker, 9.5)
    points = np.asarray(style.get_path().to_polygons(style.get_transform() + Affine2D().scale(10 * size))[0])
    return " ".join(f"{x / 10:.1f},{-y / 10:.1f}" for x, y in points)
