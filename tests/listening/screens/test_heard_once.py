"""However a sentence's page ends, a sentence that has begun to sound never sounds again."""

from itertools import repeat

import pytest

from earbench.listening.desk.supervisor import Supervisor
from earbench.listening.front_ends.psychopy.front_end import WindowFrontEnd
from earbench.listening.front_ends.psychopy.widgets import KeyPress
from earbench.listening.pages import SessionStopped
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.test_types.words import Words, WordsSettings
from earbench.listening.texts import texts_for
from tests.listening.screens.driving import NotingPlayer
from tests.listening.sittings import Watched, open_session, sit, staging


class Crash(Exception):
    pass


class ScriptedWindow:
    def __init__(self, script):
        self._script = script

    def show(self, shapes):
        pass

    def set_caption(self, caption):
        pass

    def events(self):
        return [KeyPress(name) for name in next(self._script).split()]


def void(session):
    Supervisor(session, {}, lambda: None).void_trial(2, "coughed")
    yield ""


def end(session):
    session.desk.ending.set()
    yield ""


def escape_and_go_on(session):
    yield from ("escape", "enter", "", "")


def escape_and_quit(session):
    yield from ("escape", "q")


def crash(session):
    yield ""
    raise Crash


@pytest.fixture(scope="module", params=["closed", "open", "typed", "marked"])
def test(request):
    conditions = staging(off="unprocessed")
    if request.param in ("typed", "marked"):
        return Words(WordsSettings(type="words", response=request.param), conditions)
    settings = MatrixSettings(type="matrix", response=request.param, sentences=10, training_lists=0)
    return Matrix(settings, conditions)


def interrupt_the_third_sentence(test, folder, slip, moment):
    """Return the items that the window was given, and all records once a simulated listener has done the rest."""
    session, player = open_session([test], folder), NotingPlayer()
    listener = Watched()

    def script():
        yield ""
        while moment != "before" and not player.starts:
            yield ""
        player.finished = moment == "after"
        yield ""
        yield from slip(session)
        session.desk.ending.set()
        yield from repeat("")

    window, third = WindowFrontEnd(ScriptedWindow(script()), player, texts_for(), session.desk), []

    class Booth:
        needs_key = True

        def present(self, page):
            if len(listener.pages) < 3:
                return listener.present(page)
            third.append(session.current[1].plan["item"])
            return window.present(page)

    with pytest.raises((SessionStopped, Crash)):
        session.run(Booth())
    assert player.starts == (moment != "before")
    return third, [stored.record for stored in sit([test], folder, Watched()).store.trials()][1:]


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr("earbench.listening.front_ends.psychopy.front_end.DOUBLE_CLICK_S", 0)


@pytest.mark.parametrize("moment", ["during", "after"])
@pytest.mark.parametrize("slip", [void, end, escape_and_go_on, escape_and_quit, crash])
def test_a_sentence_that_has_begun_is_used_up(test, tmp_path, monkeypatch, slip, moment):
    monkeypatch.setattr("earbench.listening.front_ends.psychopy.heard_once.LEAD_IN_S", 0.05)
    offered, records = interrupt_the_third_sentence(test, tmp_path, slip, moment)
    [heard] = [record for record in records if record.trial.plan["item"] == offered[0]]
    assert heard.void.kind == "interrupted"
    assert slip is crash or heard.answer.events[0].what == "page_shown"
    assert sum(record.void is None for record in records) == 10
    # The session goes on by itself, with another sentence, after a void and after a pause that cut one short.
    assert len(set(offered)) == 1 + (slip is void or (slip, moment) == (escape_and_go_on, "during"))


@pytest.mark.parametrize("slip", [end, escape_and_quit])
def test_a_sentence_that_has_not_begun_is_kept(test, tmp_path, monkeypatch, slip):
    monkeypatch.setattr("earbench.listening.front_ends.psychopy.heard_once.LEAD_IN_S", 60)
    offered, records = interrupt_the_third_sentence(test, tmp_path, slip, "before")
    assert [record.void for record in records] == [None] * 10
    assert records[2].trial.plan["item"] == offered[0]
