"""A question that is answered by typing a number or a text."""

import unicodedata
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.question import QUESTION
from earbench.listening.front_ends.psychopy.shapes import ACCENT, FAINT, MUTED, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Event, KeyPress, Screen
from earbench.listening.pages import LONGEST_WRITTEN, WritePage
from earbench.listening.texts import Texts

CARD = Rect(40, 170, 1200, 436)
TEXT_FIELD, NUMBER_FIELD = Rect(80, 200, 1120, 326), Rect(440, 280, 400, 130)
_LONGEST_NUMBER = 16


class WrittenScreen(Screen):
    def __init__(self, page: WritePage, texts: Texts) -> None:
        super().__init__(texts, page.heading(texts))
        self._page, self._question, self._typed = page, texts.worded(page.question), ""

    def caption(self) -> str:
        return f"{self.title}: {' '.join(self._question.split())}"

    def content(self) -> list[Shape]:
        field = NUMBER_FIELD if self._page.limits else TEXT_FIELD
        inside, typed = Rect.around(*field.centre, field.width - 48, field.height - 24), f"{self._typed}_"
        return [
            Text(QUESTION, self._question, 32),
            Box(CARD, WHITE, FAINT, radius=14),
            Box(field, WHITE, ACCENT, radius=10),
            Text(inside, typed, 56) if self._page.limits else Text(inside, typed, 30, align="left"),
            Text(Rect(80, field.bottom + 12, 1120, 56), self._page.hint(self.texts), 24, MUTED),
            *self.footer("typed_keys"),
        ]

    def missing(self) -> str | None:
        return None if self._page.accepts(self._typed) else self._page.hint(self.texts)

    def values(self) -> dict[str, Any]:
        return {"typed": self._typed.strip()}

    def write(self, text: str) -> None:
        longest = _LONGEST_NUMBER if self._page.limits else LONGEST_WRITTEN
        self._typed = unicodedata.normalize("NFC", self._typed + text)[:longest]

    def handle_other(self, event: Event) -> None:
        if event == KeyPress("backspace"):
            self._typed = self._typed[:-1]
