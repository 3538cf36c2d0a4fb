"""Buttons, input events, and the frame that all screens share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from earbench.listening.front_ends.psychopy.geometry import Point, Rect
from earbench.listening.front_ends.psychopy.shapes import (
    ACCENT,
    FAINT,
    GREY,
    INK,
    LINE,
    MUTED,
    NOTICE,
    TINT,
    WHITE,
    Box,
    Shape,
    Text,
)
from earbench.listening.texts import Texts

TITLE = Rect(40, 12, 1000, 48)
PAUSE = Rect(1080, 12, 160, 48)
PROMPT = Rect(40, 62, 1200, 38)
STOP = Rect(40, 630, 150, 56)
STATUS = Rect(210, 630, 830, 56)
NEXT = Rect(1060, 630, 180, 56)
KEY_HELP = Rect(40, 691, 1200, 25)

Look = Literal["plain", "strong", "visited", "waiting", "disabled", "grey", "grey_chosen", "grey_disabled"]
_FILL_OUTLINE_INK = {
    "plain": (WHITE, MUTED, INK),
    "strong": (ACCENT, ACCENT, WHITE),
    "visited": (TINT, LINE, INK),
    "waiting": (FAINT, FAINT, MUTED),
    "disabled": (FAINT, FAINT, "#6b7887"),
    # For a grey screen whose brightness must not change.
    "grey": (GREY, INK, INK),
    "grey_chosen": ("#6f6f6f", INK, WHITE),
    "grey_disabled": (GREY, "#7d7d7d", "#6a6a6a"),
}


@dataclass(frozen=True)
class Pointer:
    """The left mouse button, at a point of the stage."""

    action: Literal["press", "drag", "release"]
    point: Point


@dataclass(frozen=True)
class KeyPress:
    """A key by its lower-case name, such as `a`, `1`, `up` or `enter`."""

    name: str


@dataclass(frozen=True)
class Typed:
    """What the keyboard's layout made of one or more keys."""

    text: str


Event = Pointer | KeyPress


@dataclass(frozen=True)
class Button:
    rect: Rect
    label: str
    action: Callable[[], None]
    keys: tuple[str, ...] = ()
    look: Look = "plain"
    size: float = 24

    def is_hit_by(self, event: Event | Typed) -> bool:
        if isinstance(event, KeyPress):
            return event.name in self.keys
        return isinstance(event, Pointer) and event.action == "press" and self.rect.holds(event.point)

    @property
    def ink(self) -> str:
        return _FILL_OUTLINE_INK[self.look][2]

    def shapes(self) -> list[Shape]:
        fill, outline, ink = _FILL_OUTLINE_INK[self.look]
        inside = Rect.around(*self.rect.centre, self.rect.width - 16, self.rect.height - 6)
        return [Box(self.rect, fill, outline, radius=10), Text(inside, self.label, self.size, ink, bold=True)]


class Screen:
    """A page's state. It takes events and gives shapes, and is `done` once the listener has gone on."""

    has_begun = True
    """False for as long as a sound that plays by itself has not started."""

    def __init__(self, texts: Texts, title: str) -> None:
        self.texts = texts
        self.title = title
        self.done = False

    def buttons(self) -> list[Button]:
        return [self.next_button()]

    def content(self) -> list[Shape]:
        """What is drawn besides the title and the buttons."""
        return []

    def missing(self) -> str | None:
        """What the listener has to do before going on."""
        return None

    def values(self) -> dict[str, Any]:
        return {}

    def silence(self) -> None:
        """Stop this screen's sound."""

    def handle_other(self, event: Event) -> None:
        """Take an event that was meant for no button."""

    def write(self, text: str) -> None:
        """Take typed text."""

    def tick(self, now_s: float, *, paused: bool) -> None:
        """Let time pass. This is called from when the page first shows, also during a pause."""

    def caption(self) -> str:
        return self.title

    def afterwards(self) -> list[Shape]:
        """What shows until the next page is ready."""
        return [Text(Rect(130, 280, 1020, 120), self.texts["waiting"], 28, MUTED)]

    def go_on(self) -> None:
        self.done = True

    def handle(self, event: Event | Typed) -> None:
        if isinstance(event, Typed):
            self.write(event.text)
            return
        button = next((button for button in self.buttons() if button.is_hit_by(event)), None)
        if button is None:
            self.handle_other(event)
        elif button.look not in ("waiting", "disabled", "grey_disabled"):
            button.action()

    def shapes(self) -> list[Shape]:
        shapes = [Text(TITLE, self.title, 32, bold=True, align="left"), *self.content()]
        return shapes + [shape for button in self.buttons() for shape in button.shapes()]

    def next_button(self) -> Button:
        return Button(
            NEXT, self.texts["next"], self.go_on, ("enter",), "disabled" if self.missing() else "strong"
        )

    def footer(self, key_help: str, notice: str | None = None, **values: object) -> list[Shape]:
        """Say what is still missing, and which keys there are."""
        notice = notice or self.missing()
        return [
            Text(STATUS, notice or self.texts["ready"], 22, NOTICE if notice else MUTED, align="right"),
            self.key_help(key_help, **values),
        ]

    def key_help(self, key: str, **values: object) -> Text:
        return Text(KEY_HELP, self.texts.filled(key, **values), 18, MUTED)
