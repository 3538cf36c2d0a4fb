"""The Latin letters of the figures' font. Picking them from the whole font took a third of a report's time."""

from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from earbench.files import replacing

# Each of our fonts has these, and none needs rules for shaping.
_LETTERS = {*map(chr, (*range(0x20, 0x7F), *range(0xA0, 0x100))), *"\n−–‘’“”…"}


def use_lean_font(figure: Figure) -> None:
    """For a PDF file. An SVG file names its fonts instead."""
    lean = _lean_copy(Path(findfont(FontProperties())))
    for text in figure.findobj(Text):
        if _LETTERS.issuperset(text.get_text()):
            text.get_fontproperties().set_file(lean)


@cache
def _lean_copy(font_file: Path) -> Path:
    copy = Path(matplotlib.get_cachedir(), f"earbench-latin-{font_file.stem}-{font_file.stat().st_size}.ttf")
    if not copy.exists():
        from fontTools import subset  # Slow to import.

        options = subset.Options(font_number=0, legacy_kern=True, notdef_outline=True, name_IDs=["*"])
        options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "meta"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(_LETTERS))
        with subset.load_font(font_file, options) as font, replacing(copy) as partial:
            subsetter.subset(font)
            font.save(partial)
    return copy
