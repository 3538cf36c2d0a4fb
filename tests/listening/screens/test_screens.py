"""The screens' rules, driven by events, without a window or a sound card."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.errors import EarbenchError
from earbench.listening.front_ends.psychopy.familiarisation import cell_rect
from earbench.listening.front_ends.psychopy.geometry import Viewport
from earbench.listening.front_ends.psychopy.painter import Painter
from earbench.listening.front_ends.psychopy.rating import REFERENCE, WAVEFORM, WHOLE
from earbench.listening.front_ends.psychopy.rating_scale import Column
from earbench.listening.front_ends.psychopy.widgets import NEXT, Pointer
from earbench.listening.pages import (
    ChoosePage,
    ListenPage,
    RatePage,
    VolumePage,
    message_page,
    pair_page,
)
from earbench.listening.texts import Phrase
from tests.listening.screens.driving import SOUND, do, drag, need_the_font, opened, status

A, B, C = (Column(index, 3) for index in range(3))


def trial(count=3, attribute="quality"):
    return RatePage(
        Phrase(attribute), Phrase(f"{attribute}_bands"), (SOUND,) * count, SOUND.amplified(0), True
    )


def on_waveform(time_s):
    return WAVEFORM.left + WAVEFORM.width * time_s / 4, WAVEFORM.centre[1]


def test_no_next_until_all_are_heard_and_rated_and_one_has_100():
    screen, _ = opened(trial())
    for steps, still_missing in [
        ((), "Still to hear: A, B, C"),
        ((A.button, A.point_of(0), B.button, C.button), "Still to rate: B, C"),
        ((C.point_of(40), B.button, B.point_of(99)), "Give 100"),
    ]:
        do(screen, *steps, NEXT, "enter")
        assert not screen.done
        assert still_missing in status(screen)
    do(screen, B.point_of(100), NEXT)
    assert screen.done
    assert screen.values() == {"ratings": [0, 100, 40], "plays": [1, 2, 1]}


def test_only_the_playing_signals_slider_moves():
    page = trial()
    screen, player = opened(page)
    do(screen, A.point_of(10), "up", B.button, A.point_of(20))
    assert "Play A first" in status(screen)
    do(screen, REFERENCE, B.point_of(30), "up")
    assert player.loaded[player.playing] is page.reference
    do(screen, C.button, "space", C.point_of(40))
    assert screen.values()["ratings"] == [None, None, None]
    do(screen, "a")
    drag(screen, A.point_of(50), (B.x, -500))
    screen.handle(Pointer("press", A.point_of(70)))
    do(screen, "b")
    screen.handle(Pointer("drag", A.point_of(5)))
    assert screen.values()["ratings"] == [70, None, None]


def test_a_trial_can_be_done_by_keyboard():
    screen, player = opened(trial())
    do(screen, "right", "home", "up", "b", "pagedown", "down", "right", "end", "up")
    player.position_s = 1.0
    do(screen, "1")
    player.position_s = 3.0
    do(screen, "2", "enter")
    assert player.loop_s == (1, 3)
    assert screen.done
    assert screen.values()["ratings"] == [100, 39, 1]


def test_the_loop_is_marked_adjusted_and_kept_across_signals():
    screen, player = opened(trial())
    do(screen, "a")
    drag(screen, on_waveform(3), on_waveform(1))
    assert player.loop_s == (1, 3)
    drag(screen, on_waveform(3.02), on_waveform(2))
    do(screen, on_waveform(0.5), "b")
    assert player.loop_s == (1, 2)
    do(screen, WHOLE)
    assert player.loop_s == (0, 4)


@given(st.lists(st.tuples(st.floats(0, 4), st.floats(-1, 5)), min_size=1, max_size=5))
def test_a_loop_lies_in_the_signal_and_lasts_500_ms(drags):
    screen, player = opened(trial())
    do(screen, "a")
    for start_s, end_s in drags:
        drag(screen, on_waveform(start_s), on_waveform(end_s))
        assert 0 <= player.loop_s[0] <= player.loop_s[1] - 0.49999 <= 3.50002


def test_thirteen_signals_are_refused():
    with pytest.raises(EarbenchError, match="12 signals, not 13"):
        opened(trial(13))


def test_the_volume_rises_only_while_it_is_heard_and_stops_short_of_clipping():
    screen, player = opened(VolumePage(SOUND, (SOUND.amplified(10),)))
    do(screen, "up", "up", "enter")
    assert not screen.done
    assert player.gain_db is None
    do(screen, "space")
    assert player.gain_db == pytest.approx(-47, abs=0.02)
    do(screen, *["up"] * 40)
    assert "highest" in status(screen)
    do(screen, "space", "down", "enter")
    assert screen.done
    assert screen.values()["gain_db"] == player.gain_db == pytest.approx(-13, abs=0.02)


def test_familiarisation_needs_every_sound_of_every_sheet():
    rows = tuple((SOUND.amplified(-row), SOUND.amplified(-row - 10)) for row in range(7))
    screen, player = opened(ListenPage(rows))
    for row, column in itertools.product(range(6), range(2)):
        do(screen, NEXT, cell_rect((row, column), 2))
        assert player.loaded[player.playing] is rows[row][column]
        assert player.restarted == (row > 0 and column == 0)
    do(screen, NEXT, "space", "enter")
    assert not screen.done
    assert player.loaded[player.playing] is rows[6][0]
    do(screen, "right", "enter")
    assert screen.done


@pytest.mark.parametrize(
    "page",
    [
        trial(12, "noise_intrusiveness"),
        trial(3, "speech_quality"),
        ListenPage(((SOUND,) * 13,) * 6),
        VolumePage(SOUND, ()),
        ChoosePage("?", ("option",) * 14, (SOUND,) * 9),
        pair_page(SOUND, SOUND, SOUND, "clarity", True, 1, 2),
        *(ChoosePage("?", ("option",) * count) for count in (2, 7, 9, 14)),
        *map(message_page, ["welcome", "mushra_practice", "mushra_start", "finished"]),
    ],
)
def test_buttons_are_large_apart_and_on_the_stage(page):
    rects = [button.rect for button in opened(page)[0].buttons()]
    assert all(min(r.width, r.height) >= 56 and r.right <= 1280 and r.bottom <= 720 for r in rects)
    for a, b in itertools.combinations(rects, 2):
        assert a.right < b.left or b.right < a.left or a.bottom < b.top or b.bottom < a.top


@given(st.integers(1280, 3840), st.integers(720, 2160), st.integers(0, 100))
def test_every_rating_has_a_pixel_on_every_display(width, height, rating):
    viewport = Viewport(width, height)
    screen, _ = opened(trial())
    do(screen, "a", viewport.to_stage(viewport.to_pixel(A.point_of(rating))))
    assert screen.values()["ratings"][0] == rating


def test_painting_only_the_changes_gives_the_picture_of_painting_everything():
    need_the_font()
    screen, player = opened(trial())
    stepwise, at_once = Painter(Viewport(1366, 768), ""), Painter(Viewport(1366, 768), "")
    for step in ("a", "home", "b", "down", "down"):
        do(screen, step)
        stepwise.paint(screen.shapes())
    assert stepwise.paint(screen.shapes()) is None
    player.position_s = 2.0
    left, _, right, _ = stepwise.paint(screen.shapes())
    assert right - left < 6
    at_once.paint(screen.shapes())
    assert stepwise.picture.tobytes() == at_once.picture.tobytes()
