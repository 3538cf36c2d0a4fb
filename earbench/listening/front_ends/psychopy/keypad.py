"""The answer to spoken digits: a telephone's keypad."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.grid import PROMPT
from earbench.listening.front_ends.psychopy.sentence import SentenceScreen
from earbench.listening.front_ends.psychopy.shapes import ACCENT, FAINT, INK, LINE, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Button, Look
from earbench.listening.pages import TranscribePage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

CARD = Rect(40, 104, 1200, 512)
_KEYS = "123456789 0<"


def key_rect(key: str) -> Rect:
    row, column = divmod(_KEYS.index(key), 3)
    return Rect.around(640 + 162 * (column - 1), 286 + 92 * row, 150, 80)


class KeypadScreen(SentenceScreen):
    def __init__(self, page: TranscribePage, texts: Texts, player: Player) -> None:
        super().__init__(page, texts, player)
        self._offered, self._count = page.grid[0], len(page.grid)
        self._digits: list[str] = []

    def buttons(self) -> list[Button]:
        look: Look = "plain" if self.answerable else "waiting"
        may_delete: Look = "plain" if self.answerable and self._digits else "waiting"
        return [
            *(Button(key_rect(key), key, partial(self.write, key), (), look, 40) for key in self._offered),
            Button(key_rect("<"), self.texts["keypad_delete"], self._delete, ("backspace",), may_delete),
            self.next_button(),
        ]

    def content(self) -> list[Shape]:
        ready = self.answerable
        shapes: list[Shape] = [
            Text(PROMPT, self.prompt, 27, INK if ready else ACCENT, bold=True),
            Box(CARD, WHITE, FAINT, radius=14),
        ]
        for place in range(self._count):
            slot = Rect.around(640 + 96 * (place - (self._count - 1) / 2), 174, 84, 96)
            is_next = ready and place == len(self._digits)
            shapes.append(Box(slot, WHITE if ready else FAINT, ACCENT if is_next else LINE, radius=10))
            shapes.append(Text(slot, "".join(self._digits[place : place + 1]), 56, ACCENT, bold=True))
        return shapes + (self.footer("keypad_keys") if ready else [self.key_help("keypad_keys")])

    def missing(self) -> str | None:
        unanswered = self.texts.filled("keypad_unanswered", count=self._count)
        return super().missing() or (unanswered if len(self._digits) < self._count else None)

    def values(self) -> dict[str, Any]:
        return {"words": list(self._digits), **super().values()}

    def write(self, text: str) -> None:
        # As text and not by key, since some keyboards need Shift for a digit. Also while the noise runs out.
        if self.has_begun:
            self._digits = [*self._digits, *(key for key in text if key in self._offered)][: self._count]

    def _delete(self) -> None:
        self._digits.pop()
