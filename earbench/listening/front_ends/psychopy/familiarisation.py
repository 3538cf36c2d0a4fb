"""The listener hears every version of every item, a few items at a time, as in MUSHRA's training."""

import math
from functools import partial

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.shapes import FAINT, WHITE, Box, Shape, Text
from earbench.listening.front_ends.psychopy.widgets import PROMPT, STOP, Button, Event, KeyPress, Look, Screen
from earbench.listening.pages import ListenPage
from earbench.listening.playback.player import Player
from earbench.listening.texts import Texts

ROWS_PER_SHEET = 6
_MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}

Cell = tuple[int, int]
"""A row of the sheet, and a column; column 0 is the reference, if the page has one."""


def row_rect(row: int) -> Rect:
    return Rect(40, 110 + 85 * row, 1200, 78)


def cell_rect(cell: Cell, column_count: int, has_reference: bool = True) -> Rect:
    top, left = row_rect(cell[0]).top + 11, 246 if has_reference else 54
    if cell[1] == 0:
        return Rect(54, top, 170, 56)
    pitch = min((1236 - left) / (column_count - has_reference), 140)
    return Rect(left + (cell[1] - 1) * pitch, top, pitch - 10, 56)


class FamiliarisationScreen(Screen):
    def __init__(self, page: ListenPage, texts: Texts, player: Player) -> None:
        super().__init__(texts, "")
        self._page = page
        self._player = player
        self._sheet_count = math.ceil(len(page.rows) / ROWS_PER_SHEET)
        self._open_sheet(0)

    def buttons(self) -> list[Button]:
        if self._playing:
            stop = Button(STOP, self.texts["stop"], self.silence, ("space",))
        else:
            stop = Button(STOP, self.texts["stop"], self.silence, look="disabled")
        return [*map(self._cell_button, self._cells), stop, self.next_button()]

    def content(self) -> list[Shape]:
        cards = [Box(row_rect(row), WHITE, FAINT, radius=12) for row in range(len(self._rows))]
        prompt = Text(
            PROMPT,
            self.texts["familiarisation" if self._page.has_reference else "familiarisation_alone"],
            align="left",
        )
        return [prompt, *cards, *self.footer("familiarisation_keys")]

    def missing(self) -> str | None:
        count = len(self._cells) - len(self._heard)
        return self.texts.filled("familiarisation_unheard", count=count) if count else None

    def silence(self) -> None:
        self._player.stop()
        self._playing = False

    def handle_other(self, event: Event) -> None:
        if not isinstance(event, KeyPress):
            return
        if event.name == "space" or (event.name in _MOVES and not self._heard):
            self._play(self._chosen)
        elif event.name in _MOVES:
            down, right = _MOVES[event.name]
            cell = self._chosen[0] + down, self._chosen[1] + right
            if cell in self._cells:
                self._play(cell)

    def go_on(self) -> None:
        if self._sheet + 1 == self._sheet_count:
            self.done = True
        else:
            self.silence()
            self._open_sheet(self._sheet + 1)

    def _open_sheet(self, sheet: int) -> None:
        self._sheet = sheet
        self.title = self.texts.worded(self._page.title) or self.texts["familiarisation_title"]
        if self._sheet_count > 1:
            self.title += f" ({sheet + 1}/{self._sheet_count})"
        self._rows = self._page.rows[sheet * ROWS_PER_SHEET : (sheet + 1) * ROWS_PER_SHEET]
        first = 0 if self._page.has_reference else 1
        self._cells = [(n, first + column) for n, row in enumerate(self._rows) for column in range(len(row))]
        names = [f"{sheet * ROWS_PER_SHEET + row + 1}/{column or 'reference'}" for row, column in self._cells]
        self._player.load((signal for row in self._rows for signal in row), names=names)
        self._heard: set[Cell] = set()
        self._chosen = self._cells[0]
        self._playing = False

    def _cell_button(self, cell: Cell) -> Button:
        look: Look = "visited" if cell in self._heard else "plain"
        if self._playing and cell == self._chosen:
            look = "strong"
        # Numbers, so that nobody takes them for the letters of a trial.
        label = str(cell[1]) if cell[1] else self.texts["reference"]
        rect = cell_rect(cell, len(self._rows[cell[0]]), self._page.has_reference)
        return Button(rect, label, partial(self._play, cell), (), look)

    def _play(self, cell: Cell) -> None:
        self._player.play(self._cells.index(cell), restart=cell[0] != self._chosen[0])
        self._chosen, self._playing = cell, True
        self._heard.add(cell)
