"""One tone, and whether it is too loud. The two answers keep their places, whatever the question."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.heard_once import HeardOnceScreen
from earbench.listening.front_ends.psychopy.message import CARD
from earbench.listening.front_ends.psychopy.shapes import ACCENT, FAINT, INK, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Button, Look
from earbench.listening.pages import LoudnessPage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

PROMPT = Rect(130, 150, 1020, 150)
FINE, TOO_LOUD = Rect(160, 370, 440, 150), Rect(680, 370, 440, 150)


class ToneScreen(HeardOnceScreen):
    def __init__(self, page: LoudnessPage, texts: Texts, player: Player) -> None:
        super().__init__(texts, page.heading(texts), texts.worded(page.question), page.signal, player)
        self._too_loud: bool | None = None

    def buttons(self) -> list[Button]:
        # "Too loud" works from the tone's start and stops it; a louder tone needs this one heard to its end.
        fine: Look = "plain" if self.answerable else "disabled"
        too_loud: Look = "plain" if self._plays and not self.done else "disabled"
        return [
            Button(FINE, self.texts["tone_fine"], partial(self._answer, False), ("left",), fine, 36),
            Button(
                TOO_LOUD, self.texts["tone_too_loud"], partial(self._answer, True), ("right",), too_loud, 36
            ),
        ]

    def content(self) -> list[Shape]:
        prompt = Text(PROMPT, self.prompt, 40, INK if self.answerable else ACCENT, bold=True)
        return [Box(CARD, WHITE, FAINT, radius=14), prompt, self.key_help("tone_keys")]

    def values(self) -> dict[str, Any]:
        return {"too_loud": self._too_loud, **super().values()}

    def _answer(self, too_loud: bool) -> None:
        self._too_loud, self.done = too_loud, True
