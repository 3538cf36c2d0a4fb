"""The study's one font. There is no fallback, so what it cannot show is refused before a listener sits down."""

import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont, features

from earbench.errors import EarbenchError, MissingExtraError
from earbench.listening.front_ends.psychopy.lines import is_right_to_left
from earbench.listening.texts import FONT_SUFFIXES, Texts

_NEVER_DRAWN = ("Cc", "Cf")


def check_texts(texts: Texts, words: Iterable[str]) -> None:
    """Refuse characters that the font cannot show, in the texts or in `words`, a study's own. Opens no window."""
    from matplotlib.ft2font import FT2Font

    name = texts["font"]
    try:
        regular, bold = (FT2Font(str(_font_file(name, bold))).get_charmap() for bold in (False, True))
    except (OSError, RuntimeError) as error:
        raise EarbenchError(
            f"The font '{name}' cannot be read ({error}). Correct the text 'font'."
        ) from error
    places = {text: f"the text '{key}'" for key, text in texts.by_key.items() if key != "font"}
    places |= {word: f"'{word[:60]}'" for word in words}
    for text, place in places.items():
        for character in text:
            code = ord(character)
            if not (code in regular and code in bold) and unicodedata.category(character) not in _NEVER_DRAWN:
                raise EarbenchError(
                    f"The font '{name or 'Noto Sans'}' cannot show '{character}' (U+{code:04X}) in {place}. "
                    "Set the text 'font' to the name or file of a font that can."
                )
        if any(map(_needs_shaping, text)) and not features.check("raqm"):
            raise EarbenchError(
                f"The letters of {place} would be shown in the wrong order or form. Install the FriBiDi "
                "library, with which Pillow lays out such scripts."
            )


@lru_cache(maxsize=64)
def font(name: str, size_px: int, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_font_file(name, bold), size_px)


def _needs_shaping(character: str) -> bool:
    """Right-to-left scripts, and those of South Asia, from Devanagari to Sinhala."""
    return is_right_to_left(character) or "\u0900" <= character <= "\u0dff"


@cache
def _font_file(name: str, bold: bool) -> Path:
    if not name:
        # PsychoPy's own copy, so that every computer shows the same screen.
        psychopy = find_spec("psychopy")
        if psychopy is None or psychopy.origin is None:
            raise MissingExtraError("A listening session", "lab")
        file_name = "NotoSans-Bold.ttf" if bold else "NotoSans-Regular.ttf"
        return Path(psychopy.origin).parent / "assets" / "fonts" / file_name
    if name.lower().endswith(FONT_SUFFIXES):
        return Path(name)
    from matplotlib.font_manager import FontProperties, findfont

    wanted = FontProperties(family=[name], weight="bold" if bold else "normal")
    try:
        return Path(findfont(wanted, fallback_to_default=False))
    except ValueError as error:
        raise EarbenchError(
            f"No font named '{name}' was found. Put its file in the study's folder, and set the text 'font' "
            "to the file's name."
        ) from error
