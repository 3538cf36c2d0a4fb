"""The look that all figures share, and their way to vector files."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from earbench.analysis.report.plots.lean_font import use_lean_font

# Okabe and Ito's colours stay apart for colour-blind readers; markers and dashes do so in grey print.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#000000", "#CC79A7", "#D55E00", "#56B4E9", "#777777")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (2, 1.2))) * 2
INK = "#15202b"
MUTED = "#6b7480"
STRIPE = "#f4f6f8"
DOTS: dict[str, Any] = {"marker": "o", "linestyle": "none", "ms": 2.6, "mew": 0, "alpha": 0.35}
"""Individual values, behind their means."""
# One, one and a half, and two columns of a journal: 85, 130 and 175 mm.
COLUMN_WIDTHS_IN = (85 / 25.4, 130 / 25.4, 175 / 25.4)
PAGE_WIDTH_IN = COLUMN_WIDTHS_IN[-1]
# The room that text takes.
LETTERS_PER_INCH = 15
LINE_IN = 0.135

_IMAGE_DPI = 300
_STYLE = {
    # One font, and nothing bold: embedding a font is the slowest part of a figure.
    "font.size": 8,
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    # A fixed height saves measuring every axis at every draw.
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "grid.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    # A dollar sign in a user's name is not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "earbench",
    # TrueType, since publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw and save inside this, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG file, so the reader's fonts supply letters that ours lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def column_width_in(needed_in: float) -> float:
    """The narrowest journal width that is wide enough."""
    return next((width for width in COLUMN_WIDTHS_IN if width >= needed_in), PAGE_WIDTH_IN)


def new_figure(height_in: float, width_in: float = PAGE_WIDTH_IN) -> Figure:
    return Figure(figsize=(column_width_in(width_in), height_in), layout="constrained")


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: Any


def look(index: int) -> Look:
    """Past the last colour, the markers shift by one, so that no two series look alike."""
    turn, place = divmod(index, len(COLOURS))
    return Look(COLOURS[place], MARKERS[(place + turn) % len(MARKERS)], DASHES[place])


def wrapped(label: str, width: int, most_lines: int = 4) -> str:
    """Break a label into a few lines. A longer one loses its middle, as names often differ only at the end."""
    label = "".join(letter if letter.isprintable() else " " for letter in label)
    wrapper = textwrap.TextWrapper(width := max(width, 2))
    wrapper.wordsep_re = re.compile(r"(\s+|(?<=\w[_/-]))")
    lines = wrapper.wrap(label)
    if len(lines) > most_lines:
        if len(label) > (room := width * most_lines):
            label = f"{label[: (room - 1) // 2]}…{label[-(room // 2) :]}"
        lines = [label[start : start + width] for start in range(0, len(label), width)]
    return "\n".join(lines)


def side_legend(figure: Figure, handles: Mapping[str, Artist], title: str | None = None) -> None:
    """A legend to the right; where it would not fit there, the figure grows to hold it below."""
    if not handles:
        return
    labels = [wrapped(name, 22) for name in handles]
    n_columns = 1
    if is_below := _legend_height_in(labels, 1) > figure.get_figheight():
        labels = [wrapped(name, 32) for name in handles]
        longest = max(len(line) for label in labels for line in label.split("\n"))
        n_columns = max(int(figure.get_figwidth() / (0.55 + longest / LETTERS_PER_INCH)), 1)
        figure.set_figheight(figure.get_figheight() + _legend_height_in(labels, n_columns))
    legend = figure.legend(
        handles.values(),
        [""] * len(handles),
        title=title and wrapped(title, 20),
        loc="outside lower center" if is_below else "outside right center",
        ncols=n_columns,
        alignment="left",
        borderaxespad=0.2,
    )
    # Set afterwards, or matplotlib would hide a name that begins with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _legend_height_in(labels: list[str], n_columns: int) -> float:
    entries_in = [0.055 + LINE_IN * (label.count("\n") + 1) for label in labels]
    return 0.3 + sum(entries_in) / len(labels) * math.ceil(len(labels) / n_columns)


@figure_style()
def vector_files(figure: Figure, label: str | None) -> dict[str, bytes]:
    """The figure as `svg` and `pdf`, with a label such as "Simulated listeners" above it."""
    if label:
        figure.suptitle(label, x=0.005, ha="left", fontsize=7.5, color="#8a4b00")
    if engine := figure.get_layout_engine():
        # Once, for both files; with an engine left in place, each would be laid out and drawn twice.
        engine.execute(figure)
        figure.set_layout_engine(None)
    files = {}
    for kind, date in (("svg", "Date"), ("pdf", "CreationDate")):
        if kind == "pdf":
            use_lean_font(figure)
        file = io.BytesIO()
        figure.savefig(file, format=kind, dpi=_IMAGE_DPI, metadata={date: None})
        files[kind] = file.getvalue()
    return files
