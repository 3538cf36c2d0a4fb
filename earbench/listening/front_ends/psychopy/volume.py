"""The volume screen. The level moves one step a press, so that it cannot jump."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.message import CARD
from earbench.listening.front_ends.psychopy.shapes import ACCENT, FAINT, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Button, Look, Screen
from earbench.listening.pages import VolumePage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

INSTRUCTION = Rect(130, 110, 1020, 150)
METER = Rect(240, 290, 800, 130)
QUIETER = Rect(240, 464, 240, 88)
PLAY = Rect(520, 464, 240, 88)
LOUDER = Rect(800, 464, 240, 88)


class VolumeScreen(Screen):
    def __init__(self, page: VolumePage, texts: Texts, player: Player) -> None:
        super().__init__(texts, texts["volume_title"])
        self._player = player
        steps = player.volume_steps(page.sample, page.loudest)
        self._sample = page.sample.resampled(player.rate_hz)
        self._gains_db = steps.gains_db
        self._step = steps.start
        self._playing = False
        self._heard = False

    def buttons(self) -> list[Button]:
        texts = self.texts
        if self._playing:
            toggle = Button(PLAY, texts["stop"], self.silence, ("space",), size=28)
        else:
            toggle = Button(PLAY, texts["volume_play"], self._play, ("space",), "strong", 28)
        return [
            self._step_button(QUIETER, texts["volume_quieter"], -1, ("down", "left")),
            toggle,
            self._step_button(LOUDER, texts["volume_louder"], +1, ("up", "right")),
            self.next_button(),
        ]

    def content(self) -> list[Shape]:
        shapes: list[Shape] = [
            Box(CARD, WHITE, FAINT, radius=14),
            Text(INSTRUCTION, self.texts["volume"], 28, align="left"),
        ]
        count = len(self._gains_db)
        pitch = METER.width / count
        for step in range(count):
            height = METER.height * (0.15 + 0.85 * step / (count - 1))
            bar = Rect(METER.left + (step + 0.15) * pitch, METER.bottom - height, 0.7 * pitch, height)
            shapes.append(Box(bar, ACCENT if step <= self._step else FAINT, radius=3))
        at_highest = self._heard and self._step == count - 1
        return shapes + self.footer("volume_keys", self.texts["volume_highest"] if at_highest else None)

    def missing(self) -> str | None:
        return None if self._heard else self.texts["volume_unheard"]

    def values(self) -> dict[str, Any]:
        return {"gain_db": self._gains_db[self._step]}

    def silence(self) -> None:
        self._player.stop()
        self._playing = False

    def _step_button(self, rect: Rect, label: str, change: int, keys: tuple[str, ...]) -> Button:
        # Never louder unheard: the next Play would come as a shock.
        possible = 0 <= self._step + change < len(self._gains_db) and (self._playing or change < 0)
        look: Look = "plain" if possible else "disabled"
        return Button(rect, label, partial(self._change, change), keys, look, 28)

    def _change(self, change: int) -> None:
        self._step += change
        self._player.gain_db = self._gains_db[self._step]
        if self._playing:
            self._play()

    def _play(self) -> None:
        self._player.gain_db = self._gains_db[self._step]
        self._player.load([self._sample])
        self._player.play(0)
        self._playing = self._heard = True
