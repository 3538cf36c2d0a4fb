import shutil
from pathlib import Path

import matplotlib
import pytest

from earbench.errors import EarbenchError
from earbench.listening.front_ends.psychopy.fonts import check_texts
from earbench.listening.front_ends.psychopy.lines import wrapped
from earbench.listening.texts import texts_for
from tests.listening.screens.driving import need_the_font

GEORGIAN = "ყური"


@pytest.mark.parametrize("language", ["en", "de"])
def test_the_built_in_font_shows_latin_greek_and_cyrillic(language):
    need_the_font()
    check_texts(texts_for(language), ["Łódź", "αυτί", "ухо", "two\nlines"])


@pytest.mark.parametrize(
    ("replacements", "words", "cause"),
    [
        ({}, ["ear", "耳朵"], r"cannot show '耳' \(U\+8033\) in '耳朵'"),
        ({"next": GEORGIAN}, [], "in the text 'next'"),
        ({"font": "No Such Sans"}, [], "No font named 'No Such Sans'"),
        ({"font": "absent.ttf"}, [], "'absent.ttf' cannot be read"),
    ],
)
def test_what_cannot_be_shown_is_refused(replacements, words, cause):
    need_the_font()
    with pytest.raises(EarbenchError, match=cause):
        check_texts(texts_for("en", replacements), words)


@pytest.mark.parametrize("font", ["DejaVu Sans", "own.ttf"])
def test_another_font_is_found_by_name_or_in_the_studys_folder(font, tmp_path):
    shutil.copy(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf", tmp_path / "own.ttf")
    texts = texts_for("en", {"font": font}, tmp_path)
    check_texts(texts, [GEORGIAN])
    with pytest.raises(EarbenchError, match="cannot show"):
        check_texts(texts, ["耳"])


def test_lines_break_between_words_or_chinese_characters_but_not_before_punctuation():
    assert wrapped("one two three\n\n你好世界再见吧。", len, 7) == [
        "one two",
        "three",
        "",
        "你好世界再见",
        "吧。",
    ]
