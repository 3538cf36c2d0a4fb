"""The figures' font without its rules for complex scripts, which took a third of a report's time to embed."""

import re
from functools import cache
from pathlib import Path

import matplotlib
from fontTools.ttLib import TTFont
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from earbench.files import replacing

_SHAPING_TABLES = ("GDEF", "GPOS", "GSUB", "MATH")
# Every one of our fonts has these letters, and none of them needs shaping.
_PLAIN = re.compile(r"[\n -~\xa0-\u017f−–‘’“”…]*")


def use_lean_font(figure: Figure) -> None:
    """For a PDF file. An SVG file names its fonts instead."""
    lean = _lean_copy(Path(findfont(FontProperties())))
    for text in figure.findobj(Text):
        if _PLAIN.fullmatch(text.get_text()):
            text.get_fontproperties().set_file(lean)


@cache
def _lean_copy(font_file: Path) -> Path:
    copy = Path(matplotlib.get_cachedir(), f"earbench-{font_file.stem}-{font_file.stat().st_size}.ttf")
    if copy.exists():
        return copy
    with TTFont(font_file, fontNumber=0, recalcTimestamp=False) as font, replacing(copy) as partial:
        for table in filter(font.__contains__, _SHAPING_TABLES):
            del font[table]
        font.save(partial)
    return copy
