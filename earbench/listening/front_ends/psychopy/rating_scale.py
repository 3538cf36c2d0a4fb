"""The scale of ratings: 0 to 100 in labelled bands, with a slider and a play button per signal."""

from collections.abc import Sequence
from dataclasses import dataclass

from earbench.listening.front_ends.psychopy.geometry import Point, Rect
from earbench.listening.front_ends.psychopy.shapes import (
    ACCENT,
    FAINT,
    INK,
    LINE,
    MUTED,
    TINT,
    WHITE,
    Box,
    Shape,
    Text,
)

SCALE = Rect(240, 206, 1000, 330)
OVERSHOOT = 20
"""A click this far past an end of the scale still counts, which makes 0 and 100 easy to hit."""


def rating_at(y: float) -> int:
    return min(max(round(100 * (SCALE.bottom - y) / SCALE.height), 0), 100)


def y_of(rating: float) -> float:
    return SCALE.bottom - SCALE.height * rating / 100


def scale_shapes(bands: Sequence[str]) -> list[Shape]:
    """The grid behind the sliders. `bands` run from worst to best."""
    shapes: list[Shape] = [Box(SCALE, WHITE)]
    step = 100 / len(bands)
    for number, label in enumerate(bands):
        rect = Rect(40, y_of(step * (number + 1)), 150, SCALE.height / len(bands))
        shapes.append(Text(rect, label, 21, align="left"))
    for rating in (step * edge for edge in range(len(bands) + 1)):
        shapes.append(Box(Rect(40, y_of(rating), 150, 1), LINE))
        shapes.append(Box(Rect(SCALE.left, y_of(rating), SCALE.width, 1), LINE))
        shapes.append(Text(Rect(194, y_of(rating) - 13, 38, 26), f"{rating:.0f}", 18, MUTED, align="right"))
    return shapes


@dataclass(frozen=True)
class Column:
    """The place of signal `index` of `count`."""

    index: int
    count: int

    @property
    def x(self) -> float:
        return SCALE.left + SCALE.width * (self.index + 0.5) / self.count

    @property
    def width(self) -> float:
        return min(SCALE.width / self.count - 10, 120)

    @property
    def button(self) -> Rect:
        return Rect.around(self.x, 588, self.width, 56)

    @property
    def slider(self) -> Rect:
        return Rect.around(self.x, SCALE.centre[1], self.width, SCALE.height + 2 * OVERSHOOT)

    def point_of(self, rating: int) -> Point:
        return self.x, y_of(rating)

    def shapes(self, rating: int | None, active: bool, band_count: int) -> list[Shape]:
        middle = SCALE.centre[1]
        shapes: list[Shape] = []
        if active:
            shapes.append(Box(self.slider, TINT, radius=10))
            edges = (100 * edge / band_count for edge in range(band_count + 1))
            marks = (Rect(self.slider.left, y_of(mark), self.width, 1) for mark in edges)
            shapes += [Box(mark, LINE) for mark in marks]
        track = Rect.around(self.x, middle, 12, SCALE.height + 8)
        shapes.append(Box(track, WHITE if active else FAINT, ACCENT if active else LINE, radius=6))
        if rating is not None:
            knob = Rect.around(*self.point_of(rating), 62, 34)
            shapes.append(Box(knob, ACCENT if active else WHITE, ACCENT if active else MUTED, radius=9))
            shapes.append(Text(knob, str(rating), 22, WHITE if active else INK, bold=True))
        return shapes
