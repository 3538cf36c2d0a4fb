"""Sounds that play by themselves, whole and one after the other, before a choice is made."""

from dataclasses import replace

from earbench.listening.front_ends.psychopy.choice import ChoiceScreen, has_number_keys
from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.heard_once import LEAD_IN_S
from earbench.listening.front_ends.psychopy.question import Slider
from earbench.listening.front_ends.psychopy.shapes import Shape, Text
from earbench.listening.front_ends.psychopy.widgets import STOP, Button, Event, Look
from earbench.listening.pages import GAP_S, ChoosePage, PageWithdrawn
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

TRACK = Rect(140, 484, 1000, 16)


class InTurnScreen(ChoiceScreen):
    def __init__(self, page: ChoosePage, texts: Texts, player: Player) -> None:
        super().__init__(page, texts, player)
        self.has_begun = False
        self._heard_count = 0
        self._starts_at_s: float | None = None

    @property
    def answerable(self) -> bool:
        return self._heard_count == len(self._plays)

    def buttons(self) -> list[Button]:
        return [button for button in super().buttons() if button.rect != STOP]

    def caption(self) -> str:
        return self.title if self.answerable else f"{self.title}: {self.missing()}"

    def missing(self) -> str | None:
        return super().missing() if self.answerable else self.texts["in_turn_listen"]

    def tick(self, now_s: float, *, paused: bool) -> None:
        self._notice_the_end()
        if self.answerable or paused or self._playing is not None:
            return
        if self._starts_at_s is None:
            if self._page.is_used_up and self.has_begun and not self._heard_count:
                raise PageWithdrawn  # A pause cut it short, and a second hearing would be an easier one.
            self._starts_at_s = now_s + (GAP_S if self._heard_count else LEAD_IN_S)
        elif now_s >= self._starts_at_s:
            self._starts_at_s, self.has_begun = None, True
            self._play(self._heard_count)

    def silence(self) -> None:
        self._notice_the_end()
        super().silence()
        if not self.answerable:
            self._heard_count, self._starts_at_s = 0, None

    def _notice_the_end(self) -> None:
        if self._playing is not None and self._player.finished:
            self._playing = None
            self._heard_count += not self.answerable

    def _key_footer(self) -> list[Shape]:
        page = self._page
        keys = "once_keys" if page.is_used_up else "scale_keys" if has_number_keys(page) else "in_turn_keys"
        letters = ", ".join(self._keys) if len(self._keys) > 1 else self.texts["space_key"]
        return self.footer(keys, letters=letters)

    def _play_button(self, sound: int) -> Button:
        button, is_playing = super()._play_button(sound), sound == self._playing
        may_play = self.answerable and not self._page.is_used_up
        look: Look = "strong" if is_playing else "plain" if may_play else "waiting"
        if len(self._plays) == 1:
            label = self.texts["in_turn_again" if may_play and not is_playing else "in_turn_playing"]
            return replace(button, label=label, keys=("space",), look=look)
        if may_play:
            return button
        return replace(
            button, label=button.label if is_playing else self._page.names[sound], keys=(), look=look
        )

    def _choice_button(self, choice: int) -> Button:
        button = super()._choice_button(choice)
        if self._page.is_used_up and button.label in self._page.names:
            return replace(button, keys=(self._keys[self._page.names.index(button.label)].lower(),))
        return button

    def _play(self, sound: int) -> None:
        if sound != self._playing:
            self._playing = sound
            self._plays[sound] += 1
            self._player.play_once(sound)


class InTurnSliderScreen(InTurnScreen):
    def __init__(self, page: ChoosePage, texts: Texts, player: Player) -> None:
        super().__init__(page, texts, player)
        self._slider = Slider(TRACK, 64)

    def content(self) -> list[Shape]:
        low, high = map(self.texts.worded, self._page.options)
        return [
            *super().content(),
            Text(Rect(100, 530, 500, 64), low, 24, bold=True, align="left"),
            Text(Rect(680, 530, 500, 64), high, 24, bold=True, align="right"),
            *self._slider.shapes(self._choice),
        ]

    def missing(self) -> str | None:
        return (
            self.texts["slider_unanswered"] if self.answerable and self._choice is None else super().missing()
        )

    def handle_other(self, event: Event) -> None:
        if self.answerable:
            self._choice = self._slider.moved(self._choice, event)

    def _choice_buttons(self) -> list[Button]:
        return []
