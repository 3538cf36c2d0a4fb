"""Text to lines, and long text to sheets, in any script."""

import re
import unicodedata
from collections.abc import Callable

_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
# What a line keeps together: a Chinese or Japanese character with its punctuation, or else a word.
_PIECE = re.compile(f" *(?:[{_WIDE}][、。，！？」）]*|[^ {_WIDE}]{{1,32}})")

LINE_LETTERS = 68
SHEET_LINES = 12


def is_right_to_left(text: str) -> bool:
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"


def wrapped(text: str, measure: Callable[[str], float], width: float) -> list[str]:
    return [line.strip(" ") for paragraph in text.split("\n") for line in _lines(paragraph, measure, width)]


def sheets(text: str) -> list[str]:
    """Split a text into what a screen holds, between paragraphs where possible.

    Letters are counted and not measured, so that every display has the same sheets.
    """
    filled: list[list[str]] = [[]]
    for paragraph in text.strip().split("\n"):
        lines = _lines(paragraph, _letters, LINE_LETTERS)
        lines[-1] += "\n"
        if len(lines) <= SHEET_LINES < len(filled[-1]) + len(lines):
            filled.append([])
        for line in lines:
            if len(filled[-1]) == SHEET_LINES:
                filled.append([])
            filled[-1].append(line)
    return [sheet for lines in filled if (sheet := "".join(lines).strip())] or [""]


def _lines(paragraph: str, measure: Callable[[str], float], width: float) -> list[str]:
    """Joined again, the lines are the paragraph."""
    lines = [""]
    for piece in _PIECE.findall(paragraph):
        if lines[-1] and measure((lines[-1] + piece).lstrip(" ")) > width:
            lines.append("")
        lines[-1] += piece
    return lines


def _letters(line: str) -> int:
    return len(line) + len(re.findall(f"[{_WIDE}]", line))
