"""A sentence that plays once, and the two open ways to answer it: typed, or aloud for the experimenter."""

import unicodedata
from typing import Any

from earbench.listening.desk.desk import Desk
from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.heard_once import HeardOnceScreen
from earbench.listening.front_ends.psychopy.message import BODY, CARD
from earbench.listening.front_ends.psychopy.shapes import (
    ACCENT,
    FAINT,
    INK,
    LINE,
    TINT,
    WHITE,
    Box,
    Shape,
    Text,
)
from earbench.listening.front_ends.psychopy.widgets import Button, Event, KeyPress
from earbench.listening.pages import LONGEST_TYPED, PageWithdrawn, TranscribePage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

TYPED_PROMPT = Rect(130, 130, 1020, 90)
FIELD = Rect(130, 250, 1020, 220)


class SentenceScreen(HeardOnceScreen):
    def __init__(self, page: TranscribePage, texts: Texts, player: Player) -> None:
        title = page.heading(texts)
        super().__init__(
            texts, title, texts[f"{page.response}_prompt"], page.signal, player, page.noise, page.settle_s
        )

    def tick(self, now_s: float, *, paused: bool) -> None:
        if self.has_begun and not (self._playing or self._heard or paused):
            raise PageWithdrawn  # A pause cut it short, and a second hearing would be an easier one.
        super().tick(now_s, paused=paused)


class TypedScreen(SentenceScreen):
    _typed = ""

    def content(self) -> list[Shape]:
        ready = self.answerable
        inside = Rect.around(*FIELD.centre, FIELD.width - 48, FIELD.height - 24)
        return [
            Box(CARD, WHITE, FAINT, radius=14),
            Text(TYPED_PROMPT, self.prompt, 40, INK if ready else ACCENT, bold=True),
            Box(FIELD, WHITE if ready else FAINT, ACCENT if ready else LINE, radius=10),
            Text(inside, self._typed + ("_" if ready else ""), 44),
            Text(Rect(130, 490, 1020, 70), self.texts["typed_empty"] if ready else "", 26),
            self.key_help("typed_keys"),
        ]

    def values(self) -> dict[str, Any]:
        return {"typed": self._typed.strip(), **super().values()}

    def write(self, text: str) -> None:
        # Also while the sound is ending: someone who looks at the keys would not see "boat" become "oat".
        if self.has_begun:
            self._typed = unicodedata.normalize("NFC", self._typed + text)[:LONGEST_TYPED]

    def handle_other(self, event: Event) -> None:
        if event == KeyPress("backspace"):
            self._typed = self._typed[:-1]


class MarkedScreen(SentenceScreen):
    def __init__(self, page: TranscribePage, texts: Texts, player: Player, desk: Desk) -> None:
        super().__init__(page, texts, player)
        self._marks: list[bool] | None = None
        self._desk = desk

    def buttons(self) -> list[Button]:
        return []

    def content(self) -> list[Shape]:
        fill, ink = (TINT, INK) if self.answerable else (WHITE, ACCENT)
        return [Box(CARD, fill, FAINT, radius=14), Text(BODY, self.prompt, 56, ink, bold=True)]

    def values(self) -> dict[str, Any]:
        return {"marks": self._marks, **super().values()}

    def on_heard(self) -> None:
        self._desk.sentence_has_ended()

    def tick(self, now_s: float, *, paused: bool) -> None:
        super().tick(now_s, paused=paused)
        if self.answerable:
            self._marks = self._desk.take_marks()
            self.done = self._marks is not None
