"""The closed-set answer to a matrix sentence: a word from every column."""

from functools import partial
from typing import Any

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.lines import is_right_to_left
from earbench.listening.front_ends.psychopy.sentence import SentenceScreen
from earbench.listening.front_ends.psychopy.shapes import ACCENT, INK, TINT, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import Button, Event, KeyPress, Look
from earbench.listening.pages import TranscribePage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

PROMPT = Rect(40, 56, 1200, 40)
GRID = Rect(34, 104, 1212, 520)

Grid = tuple[tuple[str, ...], ...]


def word_rect(grid: Grid, column: int, row: int) -> Rect:
    width, height = GRID.width / len(grid), GRID.height / max(map(len, grid))
    place = len(grid) - 1 - column if is_right_to_left(grid[0][0]) else column
    return Rect(GRID.left + place * width + 6, GRID.top + row * height + 2, width - 12, height - 4)


class GridScreen(SentenceScreen):
    def __init__(self, page: TranscribePage, texts: Texts, player: Player) -> None:
        super().__init__(page, texts, player)
        self._grid = page.grid
        self._rects = {
            (column, row): word_rect(page.grid, column, row)
            for column, words in enumerate(page.grid)
            for row in range(len(words))
        }
        self._rows: dict[int, int] = {}
        self._column = 0
        self._by_keyboard = False

    def buttons(self) -> list[Button]:
        return [*(self._word_button(*cell) for cell in self._rects), self.next_button()]

    def content(self) -> list[Shape]:
        if not self.answerable:
            return [Text(PROMPT, self.prompt, 27, ACCENT, bold=True), self.key_help("grid_keys")]
        shapes = [Text(PROMPT, self.prompt, 27, INK, bold=True), *self.footer("grid_keys")]
        if self._by_keyboard:
            top = self._rects[self._column, 0]
            frame = Rect.around(top.centre[0], GRID.centre[1], top.width + 12, GRID.height + 8)
            shapes.append(Box(frame, TINT, ACCENT, radius=14))
        return shapes

    def missing(self) -> str | None:
        unanswered = len(self._rows) < len(self._grid)
        return super().missing() or (self.texts["grid_unanswered"] if unanswered else None)

    def values(self) -> dict[str, Any]:
        words = [self._grid[column][row] for column, row in sorted(self._rows.items())]
        return {"words": words, **super().values()}

    def handle_other(self, event: Event) -> None:
        if not (self.answerable and isinstance(event, KeyPress)):
            return
        if event.name in ("left", "right"):
            onwards = (event.name == "right") != is_right_to_left(self._grid[0][0])
            self._column = min(max(self._column + (1 if onwards else -1), 0), len(self._grid) - 1)
        elif event.name in ("up", "down"):
            step, before_first = (1, -1) if event.name == "down" else (-1, 0)
            row = self._rows.get(self._column, before_first) + step
            self._rows[self._column] = row % len(self._grid[self._column])
        else:
            return
        self._by_keyboard = True

    def _word_button(self, column: int, row: int) -> Button:
        look: Look = "strong" if self._rows.get(column) == row else "plain"
        choose = partial(self._choose, column, row)
        word = self._grid[column][row]
        return Button(self._rects[column, row], word, choose, (), look if self.answerable else "waiting", 26)

    def _choose(self, column: int, row: int) -> None:
        self._rows[column], self._column, self._by_keyboard = row, column, False
