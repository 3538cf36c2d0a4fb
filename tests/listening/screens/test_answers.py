"""The rules of the screens for sentences, pairs, questions and notices."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.listening.desk.desk import Desk
from earbench.listening.front_ends.psychopy.geometry import Viewport
from earbench.listening.front_ends.psychopy.grid import word_rect
from earbench.listening.front_ends.psychopy.message import BACK, BODY
from earbench.listening.front_ends.psychopy.question import option_rect, slider_point
from earbench.listening.front_ends.psychopy.widgets import NEXT, Typed
from earbench.listening.pages import ChoosePage, Key, ReadPage, TranscribePage, pair_page
from tests.listening.screens.driving import CHOICES, PLAY_BUTTONS, SOUND, do, drag, opened, status, text_in

GRID = tuple(tuple(f"{column}{row}" for row in range(10)) for column in "abcde")
SPOKEN = ("secret", "words")


def sentence(response, desk=None):
    return opened(TranscribePage(SOUND, response, GRID, key=Key(SOUND, SPOKEN)), desk)


def wait(screen, *times_s, paused=False):
    for time_s in times_s:
        screen.tick(time_s, paused=paused)


def hear(screen, player):
    wait(screen, 100, 101)
    player.finished = True
    wait(screen, 102)


def test_the_grid_takes_a_word_per_column_and_only_after_the_sentence():
    screen, player = sentence("grid")
    wait(screen, 0, 0.29)
    assert player.starts == 0
    wait(screen, 0.31, 5)
    do(screen, *(word_rect(GRID, column, 0) for column in range(5)), "down", NEXT)
    assert screen.values() == {"words": [], "plays": 1}
    hear(screen, player)
    do(screen, *(word_rect(GRID, *cell) for cell in [(4, 9), (0, 1), (2, 5), (1, 3), (0, 2)]), NEXT)
    assert not screen.done
    do(screen, word_rect(GRID, 3, 0), NEXT)
    assert screen.done
    assert screen.values() == {"words": ["a2", "b3", "c5", "d0", "e9"], "plays": 1}


def test_the_grid_can_be_answered_by_keyboard():
    screen, player = sentence("grid")
    hear(screen, player)
    keys = "left down right up right down down right up down right right up up enter"
    do(screen, *keys.split())
    assert screen.done
    assert screen.values()["words"] == ["a0", "b9", "c1", "d0", "e8"]


def test_a_right_to_left_grid_starts_on_the_right():
    grid = (("דוד",), ("קנה",))
    assert word_rect(grid, 0, 0).left > word_rect(grid, 1, 0).right


def test_a_pause_before_or_after_a_sentence_keeps_it():
    screen, player = sentence("typed")
    wait(screen, 0)
    screen.silence()
    wait(screen, 1, 2, paused=True)
    wait(screen, 3, 3.2)
    assert player.starts == 0
    wait(screen, 4)
    player.finished = True
    screen.silence()
    wait(screen, 7, 8)
    do(screen, "enter")
    assert screen.done
    assert screen.values() == {"typed": "", "plays": 1}
    assert player.starts == 1


def test_typing_loses_no_early_letter_and_is_handed_in_after_the_sound():
    screen, player = sentence("typed")
    do(screen, Typed("left over"))
    wait(screen, 0, 1)
    do(screen, Typed("B"), "enter", NEXT)
    assert not screen.done
    hear(screen, player)
    do(screen, Typed("a\u0308re\u0301"), "backspace", "space", Typed(" 耳 ухо "), "enter")
    assert screen.done
    assert screen.values()["typed"] == "Bär 耳 ухо"


def test_marks_are_asked_for_after_the_sound_and_count_during_a_pause():
    desk = Desk(spoken=SPOKEN)
    screen, player = sentence("marked", desk)
    wait(screen, 0, 1, 2)
    assert desk.marking is None
    hear(screen, player)
    do(screen, "enter", NEXT)
    assert not screen.done
    assert desk.marking.spoken == SPOKEN
    assert "secret" not in repr(screen.shapes()) + screen.caption()
    screen.silence()
    assert desk.give_marks(desk.marking.number, [False, True])
    wait(screen, 103, paused=True)
    assert screen.done
    assert screen.values() == {"marks": [False, True], "plays": 1}


def test_a_pair_is_answered_only_once_both_are_heard():
    page = pair_page(SOUND.amplified(-1), SOUND.amplified(-2), SOUND, "preference", False, 1, 2)
    screen, player = opened(page)
    do(screen, PLAY_BUTTONS[1], CHOICES["b"], "right", NEXT)
    assert player.loaded[player.playing] is page.signals[1]
    assert status(screen) == "Still to hear: A"
    do(screen, PLAY_BUTTONS[0], "a", CHOICES["same"], NEXT)
    assert player.loaded[player.playing] is page.signals[0]
    assert not screen.done
    do(screen, "b", CHOICES["a"], NEXT)
    assert screen.done
    assert screen.values() == {"choice": "a", "plays": [1, 2]}


@pytest.mark.parametrize(
    ("keys", "choice"), [("left", "a"), ("right", "b"), ("left right", "same"), ("right left left left", "a")]
)
def test_a_pair_can_be_answered_by_keyboard(keys, choice):
    screen, _ = opened(pair_page(SOUND, SOUND, SOUND, "comfort", True, 1, 2))
    do(screen, "a", "b", *keys.split(), "enter")
    assert screen.done
    assert screen.values()["choice"] == choice


@pytest.mark.parametrize("count", [2, 7, 8, 13, 14])
def test_every_option_can_be_clicked_or_reached_by_key_and_none_is_preset(count):
    for index, by_key in itertools.product(range(count), (False, True)):
        screen, _ = opened(ChoosePage("?", ("same label",) * count))
        do(screen, NEXT, "enter")
        assert not screen.done
        do(screen, *(["down"] * (index + 1) if by_key else [option_rect(index, count)]), NEXT)
        assert screen.done
        assert screen.values() == {"choice": index}


def test_fifteen_options_are_refused():
    with pytest.raises(EarbenchError, match="14 options, not 15"):
        opened(ChoosePage("?", ("option",) * 15))


@given(st.integers(1280, 3840), st.integers(720, 2160), st.integers(0, 100))
def test_the_slider_starts_unset_and_reaches_every_value_on_every_display(width, height, choice):
    viewport = Viewport(width, height)
    screen, _ = opened(ChoosePage("?", ("low", "high"), slider=True))
    do(screen, (640, 100), NEXT)
    assert not screen.done
    do(screen, viewport.to_stage(viewport.to_pixel(slider_point(choice))))
    assert screen.values() == {"choice": choice}
    drag(screen, slider_point(choice), (5000, 0))
    do(screen, "pagedown", "left")
    assert screen.values() == {"choice": 89}


def test_a_break_lasts_its_time_which_runs_on_in_a_pause():
    screen, _ = opened(ReadPage(wait_s=90))
    wait(screen, 10, 35)
    do(screen, NEXT, "enter")
    assert (screen.title, status(screen), screen.done) == ("Break", "You can go on in 1:05.", False)
    wait(screen, 100, paused=True)
    do(screen, NEXT)
    assert screen.done


@pytest.mark.parametrize("sentence", ["Read all of this with care. ", "请仔细阅读这段说明。", "One line\n\n"])
def test_a_long_notice_pages_on_and_loses_nothing(sentence):
    screen, _ = opened(ReadPage(sentence * 100, title="Title"))
    do(screen, NEXT, BACK)
    read = []
    while not screen.done:
        read.append(text_in(screen, BODY))
        do(screen, NEXT)
    assert len(read) > 1
    assert screen.title == f"Title ({len(read)}/{len(read)})"
    assert "".join("".join(read).split()) == "".join(sentence.split()) * 100
