"""A slider for each sound. With a reference, it is a MUSHRA trial after ITU-R BS.1534-3."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Point, Rect
from earbench.listening.front_ends.psychopy.loop_editor import GRIP_REACH, LoopEditor
from earbench.listening.front_ends.psychopy.question import QUESTION
from earbench.listening.front_ends.psychopy.rating_scale import Column, rating_at, scale_shapes
from earbench.listening.front_ends.psychopy.shapes import Shape, Text
from earbench.listening.front_ends.psychopy.widgets import PROMPT, STOP, Button, Event, KeyPress, Look, Screen
from earbench.listening.pages import LETTERS, RatePage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Phrase, Texts

WAVEFORM = Rect(240, 108, 1000, 68)
WHOLE = Rect(40, 114, 150, 56)
REFERENCE = Rect(40, 560, 150, 56)

_WAVEFORM_TARGET = Rect.around(*WAVEFORM.centre, WAVEFORM.width + 2 * GRIP_REACH, WAVEFORM.height)
_RATING_STEPS = {"up": 1, "down": -1, "pageup": 10, "pagedown": -10, "home": 100, "end": -100}
_UNSET_STARTS_AT = 50


class RatingScreen(Screen):
    """Sounds are numbered as the page's signals are, and the open reference comes after them.

    Only a reference's waveform is shown, for marking a loop: that of a rated sound would tell on it.
    """

    def __init__(self, page: RatePage, texts: Texts, player: Player) -> None:
        super().__init__(texts, page.heading(texts))
        self._page, count, question = page, len(page.signals), texts.worded(page.question)
        sounds = [*page.signals, page.reference] if page.reference else page.signals
        self._bands = texts.labels(page.labels.key) if isinstance(page.labels, Phrase) else page.labels
        self._backdrop = [
            Text(PROMPT, question, align="left") if page.reference else Text(QUESTION, question, 32),
            *scale_shapes(self._bands),
        ]
        self._columns = [Column(index, count) for index in range(count)]
        self._editor = LoopEditor(WAVEFORM, sounds[-1])
        self._reference = count
        self._ratings: list[int | None] = [None] * count
        self._plays = [0] * len(sounds)
        self._playing: int | None = None
        self._playing_loop_s = self._editor.loop_s
        self._held: Column | LoopEditor | None = None
        self._notice: str | None = None
        self._player = player
        player.load(sounds, names=[*LETTERS[:count], "reference"])

    def buttons(self) -> list[Button]:
        texts = self.texts
        stop_look: Look = "disabled" if self._playing is None else "plain"
        whole_look: Look = "disabled" if self._editor.is_whole else "plain"
        with_reference = [
            self._play_button(self._reference, REFERENCE, texts["reference"], "R"),
            Button(WHOLE, texts["mushra_whole"], self._loop_whole, ("0",), whole_look, 22),
        ]
        return [
            *(
                self._play_button(c.index, c.button, LETTERS[c.index], LETTERS[c.index])
                for c in self._columns
            ),
            *(with_reference if self._page.reference else ()),
            Button(STOP, texts["stop"], self.silence, ("space",), stop_look),
            self.next_button(),
        ]

    def content(self) -> list[Shape]:
        shapes = self._backdrop + (
            self._editor.shapes(self._player.position_s) if self._page.reference else []
        )
        for column, rating in zip(self._columns, self._ratings, strict=True):
            shapes += column.shapes(rating, column.index == self._playing, len(self._bands))
        keys = "mushra_keys" if self._page.reference else "rating_keys"
        return shapes + self.footer(keys, self._notice, letters=", ".join(LETTERS[: len(self._columns)]))

    def missing(self) -> str | None:
        if len(self._plays) == 1 and self._ratings == [None]:
            return self.texts["slider_unanswered" if self._plays[0] else "volume_unheard"]
        indices = range(len(self._columns))
        unheard = [LETTERS[n] for n in indices if not self._plays[n]]
        unrated = [LETTERS[n] for n in indices if self._plays[n] and self._ratings[n] is None]
        parts = [
            self.texts.filled(key, letters=", ".join(letters))
            for key, letters in (("mushra_unrated", unrated), ("mushra_unheard", unheard))
            if letters
        ]
        if parts:
            return "   ·   ".join(parts)
        return None if 100 in self._ratings or not self._page.needs_top else self.texts["mushra_no_top"]

    def values(self) -> dict[str, Any]:
        return {"ratings": list(self._ratings), "plays": self._plays[: self._reference]}

    def silence(self) -> None:
        self._player.stop()
        self._playing = self._held = self._notice = None

    def handle_other(self, event: Event) -> None:
        if isinstance(event, KeyPress):
            self._press_key(event.name)
            return
        if event.action == "press":
            self._grab(event.point)
        if isinstance(self._held, LoopEditor):
            self._held.drag(event.point[0])
        elif self._held and self._held.index == self._playing:
            self._ratings[self._held.index] = rating_at(event.point[1])
        if event.action == "release":
            self._held = None
            self._follow_loop()

    def _grab(self, point: Point) -> None:
        self._held = self._notice = None
        column = next((column for column in self._columns if column.slider.holds(point)), None)
        if self._page.reference and _WAVEFORM_TARGET.holds(point):
            self._held = self._editor
            self._editor.press(point[0])
        elif column and column.index == self._playing:
            self._held = column
        elif column:
            key = "mushra_not_playing" if len(self._plays) > 1 else "volume_unheard"
            self._notice = self.texts.filled(key, letter=LETTERS[column.index])

    def _press_key(self, name: str) -> None:
        self._notice = None
        playing, position_s = self._playing, self._player.position_s
        if name in ("left", "right"):
            current = len(self._plays) - 1 if playing is None else playing
            self._play((current + (1 if name == "right" else -1)) % len(self._plays))
        elif name in _RATING_STEPS and playing is not None and playing != self._reference:
            rating = self._ratings[playing]
            moved = (_UNSET_STARTS_AT if rating is None else rating) + _RATING_STEPS[name]
            self._ratings[playing] = min(max(moved, 0), 100)
        elif name in ("1", "2") and self._page.reference and position_s is not None:
            start_s, stop_s = self._editor.loop_s
            self._editor.span(stop_s if name == "1" else start_s, position_s)
            self._follow_loop()

    def _play_button(self, sound: int, rect: Rect, label: str, key: str) -> Button:
        look: Look = "strong" if sound == self._playing else "plain"
        label = label if len(self._plays) > 1 else self.texts["volume_play"]
        return Button(rect, label, partial(self._play, sound), (key.lower(),), look)

    def _play(self, sound: int) -> None:
        self._notice = None
        # Starting the playing sound again would put a dip into it.
        if sound != self._playing:
            self._playing, self._playing_loop_s = sound, self._editor.loop_s
            self._plays[sound] += 1
            self._player.play(sound, loop_s=self._playing_loop_s if self._page.reference else None)

    def _loop_whole(self) -> None:
        self._editor.reset()
        self._follow_loop()

    def _follow_loop(self) -> None:
        if self._playing is not None and self._playing_loop_s != self._editor.loop_s:
            self._playing_loop_s = self._editor.loop_s
            self._player.play(self._playing, loop_s=self._playing_loop_s)
