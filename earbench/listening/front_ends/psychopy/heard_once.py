"""A page whose sound plays once, by itself, and is then answered."""

from typing import Any

from earbench.listening.front_ends.psychopy.shapes import Shape
from earbench.listening.front_ends.psychopy.widgets import Screen
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts
from earbench.stimuli.signal import Signal

LEAD_IN_S = 0.3
"""From the page appearing to its sound."""


class HeardOnceScreen(Screen):
    """Nothing can be handed in until the sound has ended. A tone that a pause cuts short starts again."""

    lead_in_s = LEAD_IN_S

    def __init__(
        self,
        texts: Texts,
        title: str,
        question: str,
        signal: Signal,
        player: Player,
        noise: Signal | None = None,
        settle_s: float = 0.0,
    ) -> None:
        super().__init__(texts, title)
        self._question = question
        self._plays, self.has_begun = 0, False
        self._starts_at_s: float | None = None
        self._playing = False
        self._heard = False
        self._player = player
        self._settle_s = None if noise is None else settle_s
        player.load([signal], noise)

    @property
    def answerable(self) -> bool:
        return self._heard and not self.done

    @property
    def prompt(self) -> str:
        if self.done:
            return self.texts["waiting"]
        return self._question if self._heard else self.texts["sentence_listen"]

    def caption(self) -> str:
        return f"{self.title}: {self.prompt}"

    def missing(self) -> str | None:
        return None if self.answerable else self.prompt

    def values(self) -> dict[str, Any]:
        return {"plays": self._plays}

    def afterwards(self) -> list[Shape]:
        # The next sound follows at once, and a blank screen in between would be a flash.
        return self.shapes()

    def tick(self, now_s: float, *, paused: bool) -> None:
        settled_at_s = 0.0
        if self._settle_s is not None and not paused:
            settled_at_s = self._player.run_noise(now_s) + self._settle_s
        if self._playing:
            self._notice_the_end()
        elif not (self._heard or paused):
            if self._starts_at_s is None:
                self._starts_at_s = max(now_s + self.lead_in_s, settled_at_s)
            elif now_s >= self._starts_at_s:
                self._player.play_once(0)
                self._playing = self.has_begun = True
                self._plays += 1

    def silence(self) -> None:
        self._notice_the_end()
        if self._playing:
            self._player.stop()
        self._playing, self._starts_at_s = False, None

    def on_heard(self) -> None:
        """The sound has just ended."""

    def _notice_the_end(self) -> None:
        if self._playing and self._player.finished:
            self._playing, self._heard = False, True
            self.on_heard()
