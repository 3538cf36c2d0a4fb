"""Sounds that play by themselves, the keypad, typed answers and consent, driven without a window."""

from itertools import count

import pytest

from earbench.listening.front_ends.psychopy.choice import OPTIONS, SOUNDS, place_in
from earbench.listening.front_ends.psychopy.in_turn import TRACK
from earbench.listening.front_ends.psychopy.keypad import key_rect
from earbench.listening.front_ends.psychopy.message import AGREE, DECLINE
from earbench.listening.front_ends.psychopy.question import slider_point
from earbench.listening.front_ends.psychopy.widgets import NEXT, Typed
from earbench.listening.pages import (
    ChoosePage,
    ConsentPage,
    InvalidAnswer,
    ListenPage,
    PageWithdrawn,
    TranscribePage,
    WritePage,
)
from tests.listening.screens.driving import SOUND, do, opened, status

CLOCK = count()
ACR = ChoosePage("How good?", tuple("vwxyz"), [SOUND], codes=range(1, 6), scale=True, playing="in_turn")


def intervals(playing):
    return ChoosePage("Which?", signals=[SOUND] * 3, names=("1", "2", "3"), playing=playing)


def start(screen):
    for _ in range(2):
        screen.tick(next(CLOCK), paused=False)


def hear(screen, player):
    start(screen)
    heard, player.finished = player.playing, True
    screen.tick(next(CLOCK), paused=False)
    player.finished = False
    return heard


def test_a_sound_cannot_be_rated_before_its_end_and_a_pause_starts_it_again():
    screen, player = opened(ACR)
    start(screen)
    do(screen, place_in(OPTIONS, 3, 5), "4", "right", "space", NEXT)
    assert (status(screen), screen.values()) == ("Listen to the end …", {"choice": None, "plays": [1]})
    screen.silence()
    hear(screen, player)
    do(screen, "4", "space", "enter")
    assert screen.done and screen.values() == {"choice": 4, "plays": [3]}


def test_sounds_play_in_order_and_again_only_where_the_page_allows():
    for playing, plays, choice in (("in_turn", [1, 2, 2], None), ("once", [1, 1, 1], 2)):
        screen, player = opened(intervals(playing))
        assert [hear(screen, player), hear(screen, player)] == [0, 1]
        do(screen, "1", place_in(OPTIONS, 0, 3))
        assert hear(screen, player) == 2 and screen.values()["choice"] is None
        do(screen, place_in(SOUNDS, 1, 3), "3")
        assert screen.values() == {"choice": choice, "plays": plays}


def test_a_pause_between_sounds_that_play_once_withdraws_the_page():
    screen, player = opened(intervals("once"))
    screen.silence()
    assert not screen.has_begun
    hear(screen, player)
    screen.silence()
    with pytest.raises(PageWithdrawn):
        start(screen)


def test_a_slider_moves_once_its_sound_has_ended():
    screen, player = opened(ChoosePage("?", ("low", "high"), [SOUND], slider=True, playing="in_turn"))
    do(screen, slider_point(20, TRACK))
    hear(screen, player)
    assert screen.values()["choice"] is None
    do(screen, slider_point(30, TRACK), "right", NEXT)
    assert screen.done and screen.values() == {"choice": 31, "plays": [1]}


def test_the_keypad_takes_as_many_of_its_digits_as_were_spoken():
    page = TranscribePage(SOUND, "keypad", (tuple("012345689"),) * 3)
    screen, player = opened(page)
    hear(screen, player)
    do(screen, "backspace", key_rect("0"), Typed("7x5"), NEXT)
    assert "Enter 3 digits" in status(screen)
    do(screen, Typed("12"), key_rect("<"), key_rect("8"), NEXT)
    assert screen.done and screen.values() == {"words": ["0", "5", "8"], "plays": 1}
    page.check(screen.values())


@pytest.mark.parametrize(
    ("typed", "is_taken"),
    [
        ("-2,5", True),
        (" 1000 ", True),
        *((bad, False) for bad in ("", "1,000", "1001", "1e2", "nan", "٣", "3.", "1 0")),
    ],
)
def test_a_number_is_taken_only_within_its_limits(typed, is_taken):
    screen, _ = opened(WritePage("How many?", (-5, 1000), decimals=2))
    do(screen, Typed(typed), "enter")
    assert screen.done == is_taken


def test_free_text_may_be_left_out_only_if_it_is_optional():
    WritePage("Why?", optional=True).check({"typed": ""})
    for typed in (" ", "x" * 1001, "\ud83d", 3):
        with pytest.raises(InvalidAnswer):
            WritePage("Why?").check({"typed": typed})


def test_consent_is_given_on_the_last_sheet_and_enter_alone_never_gives_it():
    screen, _ = opened(ConsentPage("A line.\n" * 20))
    do(screen, AGREE, "1", "enter", "enter", "enter")
    assert (screen.done, screen.values()) == (False, {"consent": None})
    do(screen, AGREE, DECLINE, NEXT)
    assert (screen.done, screen.values()) == (True, {"consent": False})


def test_getting_to_know_sounds_that_have_no_reference():
    screen, player = opened(ListenPage(((SOUND, SOUND),), has_reference=False))
    do(screen, "space", "right", "enter")
    assert (
        [button.label for button in screen.buttons()[:2]] == ["1", "2"]
        and screen.done
        and player.playing == 1
    )
