"""Hear every sound, then choose."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.question import QUESTION
from earbench.listening.front_ends.psychopy.shapes import FAINT, MUTED, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import STOP, Button, Event, KeyPress, Look, Screen
from earbench.listening.pages import ChoosePage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

SOUNDS, OPTIONS = Rect(100, 230, 1080, 120), Rect(100, 456, 1080, 120)
_STEPS = {"pair_listen": Rect(40, 170, 1200, 208), "pair_choose": Rect(40, 396, 1200, 208)}


def place_in(row: Rect, index: int, count: int) -> Rect:
    """Buttons spread from one end of their row to the other."""
    width = min(340, (row.width - 12 * (count - 1)) / count)
    share = index / (count - 1) if count > 1 else 0.5
    return Rect(row.left + share * (row.width - width), row.top, width, row.height)


def has_number_keys(page: ChoosePage) -> bool:
    return page.scale and all(len(str(code)) == 1 for code in page.codes)


def step_labels(page: ChoosePage, texts: Texts, buttons: list[Button]) -> list[Shape]:
    """A scale's numbers stand in one line, however many lines their words take."""
    shapes: list[Shape] = []
    sign = "+" if any(str(code).startswith("-") for code in page.codes) else ""
    for code, option, button in zip(page.codes, page.options, buttons, strict=True):
        left, top, width = button.rect.left + 6, button.rect.top, button.rect.width - 12
        number, words = f"{code:{sign}}".replace("-", "−") if code else "0", texts.worded(option)
        shapes += [
            Text(Rect(left, top + (6 if words else 36), width, 46), number, 32, button.ink, True),
            Text(Rect(left, top + 50, width, 64), words, 22, button.ink),
        ]
    return shapes


class ChoiceScreen(Screen):
    def __init__(self, page: ChoosePage, texts: Texts, player: Player) -> None:
        super().__init__(texts, page.heading(texts))
        self._page = page
        self._keys = [name.upper() for name in page.names]
        if not all(len(key) == 1 and key.isascii() and key.isalnum() for key in self._keys):
            self._keys = [str(number + 1) for number in range(len(page.names))]
        self._choice: int | None = None
        self._plays = [0] * len(page.signals)
        self._playing: int | None = None
        self._player = player
        player.load(page.signals, names=page.names)

    @property
    def answerable(self) -> bool:
        return all(self._plays)

    def buttons(self) -> list[Button]:
        stop_look: Look = "disabled" if self._playing is None else "plain"
        return [
            *map(self._play_button, range(len(self._plays))),
            *self._choice_buttons(),
            Button(STOP, self.texts["stop"], self.silence, ("space",), stop_look),
            self.next_button(),
        ]

    def content(self) -> list[Shape]:
        shapes: list[Shape] = [Text(QUESTION, self.texts.worded(self._page.question), 32)]
        for key, card in _STEPS.items():
            label = Text(Rect(100, card.top + 10, 1080, 42), self.texts[key], 24, MUTED, True, "left")
            shapes += [Box(card, WHITE, FAINT, radius=14), label]
        return shapes + self._key_footer()

    def shapes(self) -> list[Shape]:
        return super().shapes() + (
            step_labels(self._page, self.texts, self._choice_buttons()) if self._page.scale else []
        )

    def missing(self) -> str | None:
        unheard = [name for name, plays in zip(self._page.names, self._plays, strict=True) if not plays]
        if self._plays == [0]:
            return self.texts["volume_unheard"]
        if unheard:
            return self.texts.filled("pair_unheard", letters=", ".join(unheard))
        return self.texts["question_unanswered"] if self._choice is None else None

    def values(self) -> dict[str, Any]:
        choice = None if self._choice is None else self._page.codes[self._choice]
        return {"choice": choice, "plays": list(self._plays)}

    def silence(self) -> None:
        self._player.stop()
        self._playing = None

    def handle_other(self, event: Event) -> None:
        if event not in (KeyPress("left"), KeyPress("right")) or not self.answerable:
            return
        last = len(self._page.options) - 1
        # The first press chooses the side that it points to, so that neither side is the easier one.
        if event == KeyPress("right"):
            self._choose(last if self._choice is None else min(self._choice + 1, last))
        else:
            self._choose(0 if self._choice is None else max(self._choice - 1, 0))

    def _key_footer(self) -> list[Shape]:
        return self.footer("pair_keys", letters=", ".join(self._keys))

    def _choice_buttons(self) -> list[Button]:
        return [*map(self._choice_button, range(len(self._page.options)))]

    def _play_button(self, sound: int) -> Button:
        playing, rect = sound == self._playing, place_in(SOUNDS, sound, len(self._plays))
        label = self.texts.filled("pair_playing" if playing else "pair_play", letter=self._page.names[sound])
        label = label if len(self._plays) > 1 else self.texts["volume_play"]
        look: Look = "strong" if playing else "plain"
        return Button(rect, label, partial(self._play, sound), (self._keys[sound].lower(),), look, 36)

    def _choice_button(self, choice: int) -> Button:
        look: Look = "strong" if choice == self._choice else "plain" if self.answerable else "disabled"
        label, count = self.texts.worded(self._page.options[choice]), len(self._page.options)
        size = 52 if len(label) == 1 and label in self._page.names else 32 if count <= 5 else 24
        # Where every option is a sound, each lies under its own.
        names, are_sounds = self._page.names, set(self._page.options) <= set(self._page.names)
        rect = place_in(OPTIONS, *((names.index(label), len(names)) if are_sounds else (choice, count)))
        if self._page.scale:
            return Button(
                rect,
                "",
                partial(self._choose, choice),
                (str(self._page.codes[choice]),) * has_number_keys(self._page),
                look,
            )
        return Button(rect, label, partial(self._choose, choice), (), look, size)

    def _choose(self, choice: int) -> None:
        self._choice = choice

    def _play(self, sound: int) -> None:
        # Starting the playing sound again would put a dip into it.
        if sound != self._playing:
            self._playing = sound
            self._plays[sound] += 1
            self._player.play(sound)
