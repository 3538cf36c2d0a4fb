"""A table for a paper. It needs only booktabs, and any text in it compiles with pdflatex."""

import math
import re
import unicodedata
from functools import cache, lru_cache

from earbench.analysis.report.parts import Table
from earbench.analysis.report.wording import statistic_parts

MOST_ROWS = 1000
_LINES_PER_FLOAT = 38
# Letters that fit across the 345 pt of LaTeX's article class, the narrowest usual page.
_SIZES = ((r"\small", 72), (r"\footnotesize", 80), (r"\scriptsize", 90))
_LONGEST_UNBROKEN = 20
_SHRINK_TO_FIT = (
    r"\providecommand{\resizebox}[3]{#3}\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
)
_OPENING = "% Needs \\usepackage{booktabs}. With graphicx, a table that is too wide shrinks to fit.\n"

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma "
    "tau upsilon phi chi psi omega"
)
_MATHS = {
    **{chr(ord("α") + index): f"\\{name}" for index, name in enumerate(_GREEK.split()) if name != "o"},
    **{
        letter: "\\" + unicodedata.name(letter).split()[-1].title().replace("Lamda", "Lambda")
        for letter in "ΓΔΘΛΞΠΣΦΨΩ"
    },
    **{"−": "-", "<": "<", ">": ">", "|": "|", "×": r"\times", "±": r"\pm", "≤": r"\leq", "≥": r"\geq"},
    **{"²": "^2", "³": "^3", "°": r"^\circ", "µ": r"\mu", "∞": r"\infty", "≈": r"\approx", "·": r"\cdot"},
    **{"→": r"\rightarrow", "\\": r"\backslash", "~": r"\sim"},
    **{"{": r"\{", "}": r"\}", "′": "'"},
}
_LETTERS = {
    **{letter: f"${maths}$" for letter, maths in _MATHS.items()},
    **{letter: f"\\{letter}" for letter in "&%#_"},
    # Braces keep these from being read as an option of the row's end, or as half of a ligature.
    **{letter: f"{{{letter}}}" for letter in "[*`"},
    **{"$": r"$\$$", "^": r"\^{}", '"': "''", "‘": "{`}", "’": "'", "“": "{``}", "”": "''", "…": r"\dots{}"},
    **{"–": r"\textendash{}", "—": r"\textemdash{}"},
    **{letter: letter for letter in "ßæÆœŒøØłŁı"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_MARKUP = {"": "%s", "i": r"\textit{%s}", "sub": r"\textsubscript{%s}"}


def latex_table(table: Table, label: str | None, key: str) -> str:
    """The table as it is shown, in one float or, if it is long, in several. `key` is for \\ref."""
    rows = table.rows(MOST_ROWS)
    assert table.shown is not None
    headings = list(map(str, table.shown.columns))
    size, widths = _fitted(headings, rows, table.text_columns)
    columns = "l" * table.text_columns + "r" * len(headings)

    def line(cells: list[str], wraps: list[bool], anchor: str) -> str:
        boxed = [
            rf"\parbox[{anchor}]{{{width * 0.5:g}em}}{{\ragged{'right' if side == 'l' else 'left'}"
            rf"\strut {cell}\strut}}"
            if wrap
            else cell
            for cell, wrap, width, side in zip(cells, wraps, widths, columns, strict=False)
        ]
        return " & ".join(boxed) + r" \\"

    def wraps(texts: list[str]) -> list[bool]:
        return [len(text) > width for text, width in zip(texts, widths, strict=True)]

    floats: list[list[str]] = [[]]
    height = 0
    for row in rows:
        texts = [text for text, _ in row]
        cells = [rf"{{\boldmath\textbf{{{escaped(text)}}}}}" if bold else escaped(text) for text, bold in row]
        lines = max(math.ceil(len(text) / width) for text, width in zip(texts, widths, strict=True))
        if floats[-1] and (height := height + lines) > _LINES_PER_FLOAT:
            floats.append([])
            height = lines
        floats[-1].append(line(cells, wraps(texts), "t"))

    caption = escaped(". ".join(filter(None, [table.caption or table.name.capitalize(), label])))
    note = table.note
    if len(table.shown) > MOST_ROWS:
        note += f" The first {MOST_ROWS} of {len(table.shown)} rows; the CSV file has them all."
    parts = [
        [
            r"\begin{table}[tbp]",
            r"\addtocounter{table}{-1}\caption[]{" + caption + " (continued)}"
            if index
            else rf"\caption{{{caption}}}\label{{tab:{re.sub('[^A-Za-z0-9]+', '-', key)}}}",
            rf"\centering{size}\setlength{{\tabcolsep}}{{0.4em}}\smallskip",
            _SHRINK_TO_FIT + "{%",
            rf"\begin{{tabular}}{{@{{}}{columns[: len(headings)]}@{{}}}}",
            r"\toprule",
            line(list(map(_with_symbols, headings)), wraps(headings), "b"),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            *([rf"\par\smallskip\raggedright\textit{{Note.}} {_with_symbols(note)}\par"] if note else []),
            r"\end{table}",
        ]
        for index, body in enumerate(floats)
    ]
    return _OPENING + "\n\\clearpage\n".join(map("\n".join, parts)) + "\n"


@lru_cache(maxsize=4096)
def escaped(text: str) -> str:
    """Text as LaTeX that prints it, with places to break a long name."""
    pieces = []
    for word in re.split(r"(\S+)", unicodedata.normalize("NFC", text)):
        parts = re.findall(r"[^_/]{1,18}[_/]?|[_/]", word) if len(word) > _LONGEST_UNBROKEN else [word]
        pieces.append(r"\allowbreak{}".join("".join(map(_letter, part)) for part in parts))
    # Two hyphens would join into a dash.
    return re.sub("-(?=-)", "-{}", "".join(pieces))


@cache
def _letter(letter: str) -> str:
    if letter in _LETTERS:
        return _LETTERS[letter]
    if letter.isspace() or not letter.isprintable():
        return " "
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and all(mark in _ACCENTS for mark in marks):
        for mark in marks:
            base = f"\\{_ACCENTS[mark]}{{{base}}}"
        return base
    # XeLaTeX and LuaLaTeX can print any letter; pdflatex gets its number.
    return rf"{{\ifdefined\Umathcode {letter}\else[U+{ord(letter):04X}]\fi}}"


def _with_symbols(text: str) -> str:
    return "".join(_MARKUP[style] % escaped(part) for part, style in statistic_parts(text))


def _fitted(
    headings: list[str], rows: list[list[tuple[str, bool]]], text_columns: int
) -> tuple[str, list[int]]:
    """The largest font that fits, and each column's width in letters. Headings and names wrap; numbers never."""
    wanted, least = [], []
    for index, heading in enumerate(headings):
        longest = max((len(row[index][0]) for row in rows), default=0)
        word = max(map(len, heading.split()), default=0) + 1
        wanted.append(max(longest, len(heading), 1))
        least.append(max(min(word, wanted[-1]), longest if index >= text_columns else 0))
        least[-1] = min(max(least[-1], min(longest, _LONGEST_UNBROKEN)), wanted[-1], _LONGEST_UNBROKEN + 4)
    gaps = 2 * (len(headings) - 1)
    size, room = next((pair for pair in _SIZES if sum(least) + gaps <= pair[1]), _SIZES[-1])
    extra = sum(wanted) - sum(least)
    share = min(max(room - gaps - sum(least), 0) / extra, 1) if extra else 0
    return size, [low + int(share * (high - low)) for low, high in zip(least, wanted, strict=True)]
