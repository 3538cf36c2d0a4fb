"""Shapes to pixels. Only what changed is painted again, so that drawing leaves the processor to the sound."""

from dataclasses import replace
from functools import lru_cache

from PIL import Image, ImageColor, ImageDraw

from earbench.listening.front_ends.psychopy.fonts import font
from earbench.listening.front_ends.psychopy.geometry import Rect, Viewport
from earbench.listening.front_ends.psychopy.lines import is_right_to_left, wrapped
from earbench.listening.front_ends.psychopy.shapes import PAPER, Bars, Box, Shape, Text

Area = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

OVERSAMPLING = 3
LINE_HEIGHT = 1.36
OUTLINE_WIDTH = 2
SMALLEST_FONT_PX = 8


class Painter:
    """Keeps a picture of the window up to date."""

    def __init__(self, viewport: Viewport, font_name: str) -> None:
        self._font_name = font_name
        self.picture = Image.new("RGB", (viewport.width, viewport.height), PAPER)
        self._viewport = viewport
        self._shown: list[Shape] = []

    def paint(self, shapes: list[Shape]) -> Area | None:
        """Paint shapes, later ones on top, and return the area that changed."""
        changed = [self._area(shape.rect) for shape in set(shapes) ^ set(self._shown)]
        self._shown = shapes
        if not changed:
            return None
        lefts, tops, rights, bottoms = zip(*changed, strict=True)
        left, top = max(min(lefts), 0), max(min(tops), 0)
        right, bottom = min(max(rights), self.picture.width), min(max(bottoms), self.picture.height)
        part = Image.new("RGB", (right - left, bottom - top), PAPER)
        for shape in shapes:
            x0, y0, x1, y1 = self._area(shape.rect)
            if max(x0, left) < min(x1, right) and max(y0, top) < min(y1, bottom):
                # Without its place, so that a shape that only moves comes from the cache.
                unplaced = replace(shape, rect=Rect(0, 0, x1 - x0, y1 - y0))
                patch = _patch(unplaced, self._viewport.scale, self._font_name)
                part.paste(patch, (x0 - left, y0 - top), patch)
        self.picture.paste(part, (left, top))
        return left, top, right, bottom

    def _area(self, rect: Rect) -> Area:
        to_pixel = self._viewport.to_pixel
        return *to_pixel((rect.left, rect.top)), *to_pixel((rect.right, rect.bottom))


@lru_cache(maxsize=512)
def _patch(shape: Shape, scale: float, font_name: str) -> Image.Image:
    size = int(shape.rect.width), int(shape.rect.height)
    if isinstance(shape, Box):
        return _box(shape, size, scale)
    patch = Image.new("RGBA", size, (*ImageColor.getrgb(shape.colour), 0))
    if isinstance(shape, Text):
        _write(ImageDraw.Draw(patch), shape, scale, font_name)
    else:
        _draw_bars(ImageDraw.Draw(patch), shape)
    return patch


def _box(box: Box, size: tuple[int, int], scale: float) -> Image.Image:
    factor = OVERSAMPLING if box.radius else 1
    patch = Image.new("RGBA", (size[0] * factor, size[1] * factor))
    ImageDraw.Draw(patch).rounded_rectangle(
        (0, 0, patch.width - 1, patch.height - 1),
        radius=round(box.radius * scale * factor),
        fill=box.fill,
        outline=box.outline,
        width=round(OUTLINE_WIDTH * scale) * factor,
    )
    return patch.reduce(factor)


def _draw_bars(draw: ImageDraw.ImageDraw, bars: Bars) -> None:
    width, middle = int(bars.rect.width), bars.rect.height / 2
    for x in range(width):
        half = bars.heights[x * len(bars.heights) // width] * middle
        draw.line((x, middle - half, x, middle + half), fill=bars.colour)


def _write(draw: ImageDraw.ImageDraw, text: Text, scale: float, font_name: str) -> None:
    width, height = text.rect.width, text.rect.height
    for size_px in range(max(round(text.size * scale), SMALLEST_FONT_PX), SMALLEST_FONT_PX - 1, -1):
        face = font(font_name, size_px, text.bold)
        lines = wrapped(text.text.expandtabs(4), face.getlength, width)
        line_height = size_px * LINE_HEIGHT
        if len(lines) * line_height <= height and max(map(face.getlength, lines)) <= width:
            break
    top = (height - len(lines) * line_height) / 2
    align = "right" if text.align == "left" and is_right_to_left(text.text) else text.align
    x, anchor = {"left": (0, "lm"), "center": (width / 2, "mm"), "right": (width, "rm")}[align]
    for number, line in enumerate(lines):
        draw.text((x, round(top + (number + 0.5) * line_height)), line, text.colour, face, anchor)
