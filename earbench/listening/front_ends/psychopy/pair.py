"""One paired comparison: hear both, then choose."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.question import QUESTION
from earbench.listening.front_ends.psychopy.shapes import FAINT, MUTED, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import STOP, Button, Event, Key, Look, Screen
from earbench.listening.pages import PairPage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

LETTERS = "AB"
PLAY_BUTTONS = (Rect(100, 230, 340, 120), Rect(840, 230, 340, 120))
CHOICES = {"a": Rect(100, 456, 340, 120), "same": Rect(470, 456, 340, 120), "b": Rect(840, 456, 340, 120)}
_STEPS = {"pair_listen": Rect(40, 170, 1200, 208), "pair_choose": Rect(40, 396, 1200, 208)}


class PairScreen(Screen):
    def __init__(self, page: PairPage, texts: Texts, player: Player) -> None:
        super().__init__(texts, texts.filled("pair_title", number=page.number, count=page.count))
        self._question = texts[page.question]
        self._choices = [choice for choice in CHOICES if page.allow_same or choice != "same"]
        self._choice: str | None = None
        self._plays = [0, 0]
        self._playing: int | None = None
        self._player = player
        player.load([page.a, page.b])

    def buttons(self) -> list[Button]:
        stop_look: Look = "disabled" if self._playing is None else "plain"
        return [
            *map(self._play_button, (0, 1)),
            *map(self._choice_button, self._choices),
            Button(STOP, self.texts["stop"], self.silence, ("space",), stop_look),
            self.next_button(),
        ]

    def content(self) -> list[Shape]:
        shapes: list[Shape] = [Text(QUESTION, self._question, 32)]
        for key, card in _STEPS.items():
            label = Text(Rect(100, card.top + 10, 1080, 42), self.texts[key], 24, MUTED, True, "left")
            shapes += [Box(card, WHITE, FAINT, radius=14), label]
        return shapes + self.footer("pair_keys")

    def missing(self) -> str | None:
        unheard = [letter for letter, plays in zip(LETTERS, self._plays, strict=True) if not plays]
        if unheard:
            return self.texts.filled("pair_unheard", letters=", ".join(unheard))
        return None if self._choice else self.texts["question_unanswered"]

    def values(self) -> dict[str, Any]:
        return {"choice": self._choice, "plays": list(self._plays)}

    def silence(self) -> None:
        self._player.stop()
        self._playing = None

    def handle_other(self, event: Event) -> None:
        if event not in (Key("left"), Key("right")) or not all(self._plays):
            return
        onwards = self._choices if event == Key("right") else self._choices[::-1]
        # The first press chooses the side that it points to, so that neither side is the easier one.
        place = onwards.index(self._choice) + 1 if self._choice else len(onwards)
        self._choose(onwards[min(place, len(onwards) - 1)])

    def _play_button(self, sound: int) -> Button:
        playing, letter = sound == self._playing, LETTERS[sound]
        label = self.texts.filled("pair_playing" if playing else "pair_play", letter=letter)
        look: Look = "strong" if playing else "plain"
        return Button(PLAY_BUTTONS[sound], label, partial(self._play, sound), (letter.lower(),), look, 36)

    def _choice_button(self, choice: str) -> Button:
        look: Look = "strong" if choice == self._choice else "plain" if all(self._plays) else "disabled"
        label, size = (self.texts["pair_same"], 32) if choice == "same" else (choice.upper(), 52)
        return Button(CHOICES[choice], label, partial(self._choose, choice), (), look, size)

    def _choose(self, choice: str) -> None:
        self._choice = choice

    def _play(self, sound: int) -> None:
        # Starting the playing sound again would put a dip into it.
        if sound != self._playing:
            self._playing = sound
            self._plays[sound] += 1
            self._player.play(sound)
