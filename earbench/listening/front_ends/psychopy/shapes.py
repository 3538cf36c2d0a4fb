"""What screens are drawn from. Shapes are values, so that the painter can tell what has changed."""

from dataclasses import dataclass
from typing import Literal

from earbench.listening.front_ends.psychopy.geometry import Rect

PAPER = "#f4f6f9"
WHITE = "#ffffff"
INK = "#14202e"
MUTED = "#4a5868"
LINE = "#aab5c2"
FAINT = "#e3e8ee"
ACCENT = "#0b57b8"
TINT = "#d9e8fb"
GREY = "#9a9a9a"
NOTICE = "#963c00"


@dataclass(frozen=True)
class Box:
    rect: Rect
    fill: str
    outline: str | None = None
    radius: float = 0


@dataclass(frozen=True)
class Text:
    """Wrapped in its rectangle, and made smaller if it would not fit."""

    rect: Rect
    text: str
    size: float = 24
    colour: str = INK
    bold: bool = False
    align: Literal["left", "center", "right"] = "center"


@dataclass(frozen=True)
class Bars:
    """A waveform: evenly spaced bars about the middle, with heights from 0 to 1."""

    rect: Rect
    heights: tuple[float, ...]
    colour: str


Shape = Box | Text | Bars
