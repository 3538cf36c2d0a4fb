"""The loop around a screen, with a scripted window in place of a real one."""

import time

import pytest

from earbench.listening.desk.desk import Desk
from earbench.listening.front_ends.psychopy.front_end import WindowFrontEnd
from earbench.listening.front_ends.psychopy.widgets import KeyPress
from earbench.listening.pages import ChoosePage, PageWithdrawn, SessionStopped, TranscribePage, pair_page
from earbench.listening.texts import texts_for
from tests.listening.screens.driving import SOUND, NotingPlayer

PAIR = pair_page(SOUND, SOUND, SOUND, "preference", True, 1, 1)


class Booth:
    """A window whose input comes from a generator, which yields the keys of one poll at a time."""

    def __init__(self, script):
        self.desk, self.player, self.caption, self._script = Desk(), NotingPlayer(), "", script(self)
        self.present = WindowFrontEnd(self, self.player, texts_for(), self.desk).present

    def show(self, shapes):
        pass

    def set_caption(self, caption):
        self.caption = caption

    def events(self):
        return [KeyPress(name) for name in next(self._script).split()]


def test_either_side_pauses_in_silence_and_either_side_goes_on():
    def script(booth):
        yield "a b left enter"  # From before the page was visible.
        yield "a escape b"
        assert booth.desk.paused.is_set()
        assert (booth.player.playing, booth.caption) == (None, "Paused - earbench")
        booth.desk.paused.clear()
        yield ""
        yield ""
        yield "b"
        booth.desk.paused.set()
        yield ""
        assert booth.player.playing is None
        yield "enter"
        assert not booth.desk.paused.is_set()
        yield "left enter"  # The rest of a double press on the pause page.
        yield "right enter"

    answer = Booth(script).present(PAIR)
    assert answer.values == {"choice": "b", "plays": [1, 1]}
    happened = ["page_shown", *["paused", "resumed"] * 2, "response_begun", "response", "page_left"]
    assert [event.what for event in answer.events] == happened


def test_the_response_is_the_last_change_of_the_answer_and_not_playing_or_going_on():
    polled_s = []

    def script(booth):
        for keys in ("", "a b", "left", "a", "right", "b", "enter"):
            polled_s.append(time.perf_counter())
            yield keys

    booth = Booth(script)
    times_s = {
        event.what: event.time_s + booth.present.__self__._zero_s for event in booth.present(PAIR).events
    }
    assert times_s["page_shown"] < polled_s[1] + 1e-6
    assert polled_s[2] - 1e-6 < times_s["response_begun"] < polled_s[3]
    assert polled_s[4] - 1e-6 < times_s["response"] < polled_s[5] < times_s["page_left"]


def test_escape_just_after_an_answer_keeps_both():
    booth = Booth(lambda _: iter(["", "down enter escape"]))
    assert booth.present(ChoosePage("?", ("yes", "no"))).values == {"choice": 0}
    assert booth.desk.paused.is_set()


@pytest.mark.parametrize(("flag", "outcome"), [("ending", SessionStopped), ("withdrawn", PageWithdrawn)])
@pytest.mark.parametrize("finished", [False, True])
def test_a_page_that_is_broken_off_leaves_no_sound_and_no_request_for_marks(flag, outcome, finished):
    def script(booth):
        while not booth.player.starts:
            yield ""
        if finished:
            booth.player.finished, booth.player.playing = True, None
        yield ""
        assert bool(booth.desk.marking) == finished
        getattr(booth.desk, flag).set()
        yield ""

    booth = Booth(script)
    with pytest.raises(outcome):
        booth.present(TranscribePage(SOUND, "marked"))
    assert booth.player.playing is None
    assert booth.desk.marking is None
