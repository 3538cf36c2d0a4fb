"""A question, answered with one of its options or on a line between two."""

import math
from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Point, Rect
from earbench.listening.front_ends.psychopy.shapes import ACCENT, FAINT, MUTED, TINT, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Button, Event, KeyPress, Screen
from earbench.listening.pages import ChoosePage
from earbench.listening.texts import Texts

QUESTION = Rect(40, 66, 1200, 96)
OPTIONS = Rect(40, 170, 1200, 448)
COLUMN_LENGTH = 7
SLIDER_CARD = Rect(40, 190, 1200, 380)
TRACK = Rect(140, 322, 1000, 16)

_SLIDER_STEPS = {"right": 1, "up": 1, "left": -1, "down": -1, "pageup": 10, "pagedown": -10}
_SLIDER_STEPS |= {"home": -100, "end": 100}
_UNSET_STARTS_AT = 50


def option_rect(index: int, count: int) -> Rect:
    rows = count if count <= COLUMN_LENGTH else math.ceil(count / 2)
    column, row = divmod(index, rows)
    pitch = min(OPTIONS.height / rows, 110)
    y = OPTIONS.centre[1] + (row - (rows - 1) / 2) * pitch
    if rows == count:
        return Rect.around(OPTIONS.centre[0], y, 800, pitch * 7 / 8)
    return Rect.around(OPTIONS.centre[0] + (305 if column else -305), y, 590, pitch * 7 / 8)


def slider_point(choice: int, track: Rect = TRACK) -> Point:
    return track.left + track.width * choice / 100, track.centre[1]


class Slider:
    """A visual analogue scale, which shows no number. `height` is that of its marker."""

    def __init__(self, track: Rect, height: float) -> None:
        self.track, self.height = track, height
        self.held = False

    def shapes(self, choice: int | None) -> list[Shape]:
        ends = (Rect.around(*slider_point(end, self.track), 6, self.height * 2 / 3) for end in (0, 100))
        shapes: list[Shape] = [Box(self.track, TINT, MUTED), *(Box(end, MUTED) for end in ends)]
        if choice is not None:
            shapes.append(
                Box(Rect.around(*slider_point(choice, self.track), 40, self.height), ACCENT, radius=12)
            )
        return shapes

    def moved(self, choice: int | None, event: Event) -> int | None:
        track = self.track
        if isinstance(event, KeyPress):
            if event.name in _SLIDER_STEPS:
                choice = (_UNSET_STARTS_AT if choice is None else choice) + _SLIDER_STEPS[event.name]
        else:
            if event.action == "press":
                self.held = Rect.around(*track.centre, track.width + 160, self.height + 64).holds(event.point)
            if self.held:
                choice = round(100 * (event.point[0] - track.left) / track.width)
                self.held = event.action != "release"
        return None if choice is None else min(max(choice, 0), 100)


class _QuestionScreen(Screen):
    def __init__(self, page: ChoosePage, texts: Texts) -> None:
        super().__init__(texts, page.heading(texts))
        self._question = Text(QUESTION, texts.worded(page.question), 32)
        self._options, self._codes = [texts.worded(option) for option in page.options], page.codes
        self._choice: int | None = None

    def caption(self) -> str:
        return f"{self.title}: {' '.join(self._question.text.split())}"

    def values(self) -> dict[str, Any]:
        return {"choice": None if self._choice is None else self._codes[self._choice]}


class OptionsScreen(_QuestionScreen):
    def buttons(self) -> list[Button]:
        return [*map(self._option_button, range(len(self._options))), self.next_button()]

    def content(self) -> list[Shape]:
        return [self._question, *self.footer("question_keys")]

    def missing(self) -> str | None:
        return self.texts["question_unanswered"] if self._choice is None else None

    def handle_other(self, event: Event) -> None:
        last = len(self._options) - 1
        if event in (KeyPress("down"), KeyPress("right")):
            self._choose(0 if self._choice is None else min(self._choice + 1, last))
        elif event in (KeyPress("up"), KeyPress("left")):
            self._choose(last if self._choice is None else max(self._choice - 1, 0))

    def _option_button(self, index: int) -> Button:
        rect, choose = option_rect(index, len(self._options)), partial(self._choose, index)
        return Button(
            rect, self._options[index], choose, (), "strong" if index == self._choice else "plain", 26
        )

    def _choose(self, index: int) -> None:
        self._choice = index


class SliderScreen(_QuestionScreen):
    def __init__(self, page: ChoosePage, texts: Texts) -> None:
        super().__init__(page, texts)
        self._slider = Slider(TRACK, 96)

    def content(self) -> list[Shape]:
        low, high = self._options
        return [
            self._question,
            Box(SLIDER_CARD, WHITE, FAINT, radius=14),
            Text(Rect(100, 400, 500, 120), low, 28, bold=True, align="left"),
            Text(Rect(680, 400, 500, 120), high, 28, bold=True, align="right"),
            *self._slider.shapes(self._choice),
            *self.footer("slider_keys"),
        ]

    def missing(self) -> str | None:
        return self.texts["slider_unanswered"] if self._choice is None else None

    def silence(self) -> None:
        self._slider.held = False

    def handle_other(self, event: Event) -> None:
        self._choice = self._slider.moved(self._choice, event)
