"""A cue, a fixation mark while two talkers speak, and a question. All is grey, so that no light moves the pupil."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import STAGE_HEIGHT, STAGE_WIDTH, Rect
from earbench.listening.front_ends.psychopy.heard_once import HeardOnceScreen
from earbench.listening.front_ends.psychopy.shapes import GREY, INK, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import KEY_HELP, NEXT, TITLE, Button, Event, KeyPress
from earbench.listening.pages import AttendPage, PageWithdrawn
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

# It reaches past the stage, to fill a display of any shape.
_GROUND = Box(Rect.around(STAGE_WIDTH / 2, STAGE_HEIGHT / 2, 2 * STAGE_WIDTH, 2 * STAGE_HEIGHT), GREY)
_X, _Y = STAGE_WIDTH / 2, STAGE_HEIGHT / 2
_MARK = [Box(Rect.around(_X, _Y, 36, 4), INK), Box(Rect.around(_X, _Y, 4, 36), INK)]
_ANSWERS = Rect(240, 240, 800, 360)


def answer_rect(index: int, count: int) -> Rect:
    pitch = min(_ANSWERS.height / count, 110)
    return Rect.around(
        _X, _ANSWERS.centre[1] + (index - (count - 1) / 2) * pitch, _ANSWERS.width, pitch * 0.8
    )


class AttendScreen(HeardOnceScreen):
    def __init__(self, page: AttendPage, texts: Texts, player: Player) -> None:
        super().__init__(texts, page.heading(texts), page.question, page.signal, player)
        self._page, self.lead_in_s = page, page.cue_s
        self._choice: int | None = None

    def buttons(self) -> list[Button]:
        if not self.answerable:
            return []
        count = len(self._page.options)
        return [
            *(
                Button(
                    answer_rect(n, count),
                    option,
                    partial(self._choose, n),
                    (str(n + 1),),
                    "grey_chosen" if n == self._choice else "grey",
                    26,
                )
                for n, option in enumerate(self._page.options)
            ),
            Button(
                NEXT,
                self.texts["next"],
                self.go_on,
                ("enter",),
                "grey_disabled" if self.missing() else "grey",
            ),
        ]

    def shapes(self) -> list[Shape]:
        if self.answerable:
            return [
                _GROUND,
                Text(TITLE, self.title, 24, align="left"),
                Text(Rect(100, 110, 1080, 110), self._page.question, 32),
                Text(KEY_HELP, self.texts["question_keys"], 18),
                *(shape for button in self.buttons() for shape in button.shapes()),
            ]
        is_left = self._page.side == "left"
        arrow = Text(Rect.around(_X + (-48 if is_left else 48), _Y - 2, 48, 80), "<" if is_left else ">", 44)
        cue = [
            Text(TITLE, self.title, 24, align="left"),
            Text(Rect(100, 240, 1080, 60), self.texts[f"attention_{self._page.side}"], 32),
            Text(Rect(100, 420, 1080, 60), self._page.voice, 32),
        ]
        return [_GROUND, *_MARK, arrow, *([] if self.has_begun else cue)]

    def afterwards(self) -> list[Shape]:
        return [_GROUND, *_MARK]

    def missing(self) -> str | None:
        return super().missing() or (self.texts["question_unanswered"] if self._choice is None else None)

    def values(self) -> dict[str, Any]:
        return {"choice": self._choice, **super().values()}

    def handle_other(self, event: Event) -> None:
        last = len(self._page.options) - 1
        if self.answerable and event in (KeyPress("down"), KeyPress("right")):
            self._choose(last if self._choice is None else min(self._choice + 1, last))
        elif self.answerable and event in (KeyPress("up"), KeyPress("left")):
            self._choose(0 if self._choice is None else max(self._choice - 1, 0))

    def tick(self, now_s: float, *, paused: bool) -> None:
        if self.has_begun and not (self._playing or self._heard or paused):
            raise PageWithdrawn  # A pause cut it short.
        super().tick(now_s, paused=paused)

    def _choose(self, index: int) -> None:
        self._choice = index
