"""Screens that only have text: a message, a break, consent, and the pause."""

import math
from functools import partial
from typing import Any

from earbench.listening.desk.desk import Desk
from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.lines import sheets
from earbench.listening.front_ends.psychopy.shapes import FAINT, INK, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import STATUS, STOP, Button, Look, Screen
from earbench.listening.pages import ConsentPage, SessionStopped
from earbench.listening.texts import Texts

CARD = Rect(40, 80, 1200, 526)
BODY = Rect(130, 96, 1020, 494)
BACK = STOP
# Neither lies where a page has Next or Pause, so that a double click does no harm.
END_SESSION = Rect(300, 630, 320, 56)
RESUME = Rect(660, 630, 320, 56)
AGREE, DECLINE = Rect(270, 630, 340, 56), Rect(640, 630, 340, 56)


class MessageScreen(Screen):
    """A long text takes several sheets. The last cannot be left before `wait_s` have passed."""

    def __init__(self, texts: Texts, title: str, body: str, wait_s: float = 0.0) -> None:
        super().__init__(texts, title)
        self._heading = title
        self._sheets = sheets(body)
        self._remaining_s = wait_s
        self._over_at_s: float | None = None
        self._turn_to(0)

    def buttons(self) -> list[Button]:
        back = Button(BACK, self.texts["back"], lambda: self._turn_to(self._sheet - 1), ("left", "backspace"))
        return [back, self.next_button()] if self._sheet else [self.next_button()]

    def content(self) -> list[Shape]:
        return [
            Box(CARD, WHITE, FAINT, radius=14),
            Text(BODY, self._sheets[self._sheet], 30, align="left"),
            Text(STATUS, self.missing() or "", 28, INK, align="right"),
        ]

    def missing(self) -> str | None:
        if self._remaining_s <= 0 or self._sheet + 1 < len(self._sheets):
            return None
        minutes, seconds = divmod(math.ceil(self._remaining_s), 60)
        return self.texts.filled("break_remaining", time=f"{minutes}:{seconds:02}")

    def caption(self) -> str:
        return ": ".join(filter(None, (self.title, self.missing())))

    def tick(self, now_s: float, *, paused: bool) -> None:
        if self._over_at_s is None:
            self._over_at_s = now_s + self._remaining_s
        self._remaining_s = self._over_at_s - now_s

    def go_on(self) -> None:
        if self._sheet + 1 == len(self._sheets):
            self.done = True
        else:
            self._turn_to(self._sheet + 1)

    def _turn_to(self, sheet: int) -> None:
        self._sheet = sheet
        if len(self._sheets) > 1:
            self.title = f"{self._heading} ({sheet + 1}/{len(self._sheets)})"


class ConsentScreen(MessageScreen):
    """The choice comes on the last sheet, and takes Next as well, so that no stray click or key decides it."""

    def __init__(self, page: ConsentPage, texts: Texts) -> None:
        super().__init__(texts, page.heading(texts), page.body)
        self._consent: bool | None = None

    def buttons(self) -> list[Button]:
        if self._sheet + 1 < len(self._sheets):
            return super().buttons()
        return [
            self._answer_button(True, AGREE, "consent_agree", "1"),
            self._answer_button(False, DECLINE, "consent_decline", "2"),
            *super().buttons(),
        ]

    def content(self) -> list[Shape]:
        card_and_text = super().content()[:2]
        return card_and_text + [self.key_help("consent_keys")] * (self._sheet + 1 == len(self._sheets))

    def missing(self) -> str | None:
        is_open = self._consent is None and self._sheet + 1 == len(self._sheets)
        return self.texts["question_unanswered"] if is_open else None

    def caption(self) -> str:
        return self.title

    def values(self) -> dict[str, Any]:
        return {"consent": self._consent}

    def _answer_button(self, consent: bool, rect: Rect, text: str, key: str) -> Button:
        look: Look = "strong" if consent is self._consent else "plain"
        return Button(rect, self.texts[text], partial(setattr, self, "_consent", consent), (key,), look)


class PauseScreen(Screen):
    def __init__(self, texts: Texts, desk: Desk) -> None:
        super().__init__(texts, texts["paused_title"])
        self._desk = desk

    def buttons(self) -> list[Button]:
        return [
            Button(END_SESSION, self.texts["end_session"], self._end_session, ("q",)),
            Button(RESUME, self.texts["resume"], self._desk.paused.clear, ("enter",), "strong"),
        ]

    def content(self) -> list[Shape]:
        return [Box(CARD, WHITE, FAINT, radius=14), Text(BODY, self.texts["paused"], 30, align="left")]

    def _end_session(self) -> None:
        raise SessionStopped
