import os
import random
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from earbench.errors import EarbenchError
from earbench.listening.desk.supervisor import Supervisor
from earbench.listening.events import TimedEvent
from earbench.listening.listener import Listener
from earbench.listening.pages import (
    Answer,
    ChoosePage,
    InvalidAnswer,
    Key,
    PageWithdrawn,
    RatePage,
    ReadPage,
    SoundRefused,
    TranscribePage,
    VolumePage,
    message_page,
)
from earbench.listening.session.render_ahead import RenderAhead
from earbench.listening.session.session import Sitting
from earbench.listening.test_types.interludes import Question, WithInterludes, answers_table
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.test_types.mushra import Mushra, MushraSettings
from earbench.listening.test_types.paired import Paired, PairedSettings
from tests.listening.sittings import ITEMS, SPEECH, Watched, open_session, sit, staging


def matrix(sentences=10, **conditions):
    settings = MatrixSettings(type="matrix", sentences=sentences, training_lists=0)
    return Matrix(settings, staging(**(conditions or {"off": "unprocessed"})))


def paired():
    return Paired(PairedSettings(type="paired"), staging(off="unprocessed", nr="wiener"))


def records(session):
    return [stored.record for stored in session.store.trials()]


def on_page(kind, numbers, action):
    """Meddle with some of the pages of one kind, counted from 1."""
    seen = []

    def meddle(page, answer):
        seen.extend([page] * (is_meant := isinstance(page, kind) and page.has_sound))
        return action(answer) if is_meant and len(seen) in numbers else answer

    return meddle


def assert_each_sentence_came_once(stored, counting):
    sentences = [record for record in stored if record.trial.block]
    assert len({record.trial.plan["item"] for record in sentences}) == len(sentences)
    assert sum(record.void is None for record in sentences) == counting


def break_up(answer):
    return replace(answer, underruns=1)


def refuse(answer):
    raise SoundRefused("too loud")


def test_stepping_by_hand_stores_what_the_loop_stores(tmp_path):
    session, listener = open_session([matrix()], tmp_path / "a"), Watched()
    while page := session.next_page(with_key=True):
        session.submit(listener.present(page))
    assert len(records(session)) == 11
    assert records(session) == records(sit([matrix()], tmp_path / "b", Watched()))


def test_a_page_comes_without_its_key_and_stands_until_it_has_a_valid_answer(tmp_path):
    session = open_session([matrix()], tmp_path)
    session.next_page()
    session.submit(Answer())
    page = session.next_page()
    assert page.key == Key() and len(session.desk.spoken) == 5
    good = Answer(
        {"words": [column[0] for column in page.grid], "plays": 1}, events=(TimedEvent("response", 2.5),)
    )
    for bad in (
        Answer({"words": ["made up"] * 5, "plays": 1}),
        replace(good, duration_s=float("nan")),
        replace(good, underruns=-1),
        replace(good, events=(TimedEvent("sneeze", 1.0),)),
        replace(good, events=(TimedEvent("response", "soon"),)),
    ):
        with pytest.raises(InvalidAnswer):
            session.submit(bad)
        assert records(session)[1].answer == Answer()
    session.submit(good)
    with pytest.raises(InvalidAnswer, match="No page waits"):
        session.submit(good)
    assert [(record.answer, record.void) for record in records(session)[1:]] == [(good, None)]


def test_asking_again_gives_the_same_pair_but_never_the_same_sentence(tmp_path):
    for name, test, is_same in (("pair", paired(), True), ("sentence", matrix(), False)):
        session, offered = open_session([test], tmp_path / name), []
        session.next_page()
        session.submit(Answer())
        for _ in range(2):
            session.next_page()
            offered.append(session.current[1].plan["item"])
        assert (offered[0] == offered[1]) == is_same


def test_a_sitting_is_stored_only_after_its_opening_pages_and_with_their_answers(tmp_path):
    sound = next(iter(paired().rehearse(Listener(""))))
    session = open_session([paired()], tmp_path, sitting=Sitting({"visit": 1}, [VolumePage(sound, ())]))
    session.next_page()
    assert session.store.visits() == []
    session.submit(Answer({"gain_db": -12.0}))
    session.next_page()
    assert [(visit["visit"], visit["gain_db"]) for visit in session.store.visits()] == [(1, -12)]


def test_a_sentence_with_an_underrun_is_marked_and_replaced_at_the_same_snr(tmp_path):
    session = sit([matrix()], tmp_path, Watched(meddle=on_page(TranscribePage, [3], break_up)))
    sentences = [record for record in records(session) if record.trial.block]
    assert [record.void and record.void.kind for record in sentences] == [None, None, "underrun"] + [None] * 8
    assert sentences[2].trial.plan["snr_db"] == sentences[3].trial.plan["snr_db"]


def test_endless_underruns_stop_the_session(tmp_path):
    with pytest.raises(EarbenchError, match="broke up in 5 trials in a row"):
        sit([matrix()], tmp_path, Watched(meddle=on_page(TranscribePage, range(99), break_up)))


@pytest.mark.parametrize("choice", [0, 1])
@pytest.mark.parametrize("kind", [ChoosePage, RatePage])
def test_five_underruns_in_a_row_stop_a_rating_test_whether_or_not_answers_are_kept(tmp_path, kind, choice):
    conditions = staging(off="unprocessed", nr="wiener")
    test = (
        Paired(PairedSettings(type="paired", repeats=4), conditions)
        if kind is ChoosePage
        else Mushra(
            MushraSettings(type="mushra"),
            replace(conditions, scenes=lambda _: [replace(ITEMS[0], speech=s) for s in SPEECH[:8]]),
        )
    )
    disturb = on_page(kind, [1, 3, 4, 5, 6, 7, 8], break_up)
    listener = Watched(
        meddle=lambda p, a: (
            Answer({"choice": choice}) if isinstance(p, ChoosePage) and not p.signals else disturb(p, a)
        )
    )
    session = open_session([test], tmp_path)
    with pytest.raises(EarbenchError, match="broke up in 5 trials in a row"):
        session.run(listener)
    assert sum(page.has_sound for page in listener.pages) == 7
    assert records(session)[-1].void.kind == "underrun"


def test_a_void_on_the_closing_page_brings_the_trial_that_is_owed(tmp_path):
    closing = message_page("finished")
    session = open_session([matrix()], tmp_path, sitting=Sitting(closing=closing))

    def void_once(page, answer):
        if page is closing and len(listener.pages) == 12:
            Supervisor(session, {}, lambda: None).void_trial(11, "coughed")
            raise PageWithdrawn
        return answer

    listener = Watched(meddle=void_once)
    session.run(listener)
    assert [type(page) for page in listener.pages[11:]] == [ReadPage, TranscribePage, ReadPage]
    assert_each_sentence_came_once(records(session), counting=10)


def test_the_view_numbers_options_as_the_export_does(tmp_path):
    questions = {
        "option": Question(text="?", options=("a", "b", "c")),
        "slider": Question(text="?", options=("a", "b"), slider=True),
    }
    listener = Watched(
        meddle=lambda p, a: Answer({"choice": 2}) if isinstance(p, ChoosePage) and not p.signals else a
    )
    session = sit([WithInterludes(matrix(), questions)], tmp_path, listener)
    assert [row["answer"] for row in Supervisor(session, {}, lambda: None).snapshot()["trials"][-2:]] == [
        "3: c",
        "2",
    ]
    assert answers_table({"L1": session.histories["q"]})["value"].tolist() == [3, 2]


@pytest.mark.parametrize(("choice", "shown"), [(0, 4), (1, 3)])
def test_a_pair_with_an_underrun_is_offered_again(tmp_path, choice, shown):
    disturb = on_page(ChoosePage, [2], break_up)
    listener = Watched(
        meddle=lambda p, a: (
            Answer({"choice": choice}) if isinstance(p, ChoosePage) and not p.signals else disturb(p, a)
        )
    )
    session = sit([paired()], tmp_path, listener)
    pairs = [record for record in records(session) if record.trial.block]
    assert (len(pairs), pairs[1].answer.underruns, sum(record.void is None for record in pairs)) == (
        shown,
        1,
        3,
    )


def test_a_refused_sound_ends_a_fixed_test_and_caps_an_adaptive_one(tmp_path):
    with pytest.raises(SoundRefused):
        sit([paired()], tmp_path / "a", Watched(meddle=on_page(ChoosePage, [1], refuse)))
    session = sit([matrix()], tmp_path / "b", Watched(meddle=on_page(TranscribePage, [1], refuse)))
    assert Matrix.tables({"L1": session.histories["q"]})["srt"]["hit_cap"].tolist() == [True]


def test_a_voided_track_stays_in_the_file_and_is_run_again(tmp_path):
    session = open_session([matrix()], tmp_path)
    supervisor = Supervisor(session, {}, lambda: None)

    def void(answer):
        current = supervisor.snapshot()["current"]
        assert len(supervisor.snapshot()["trials"]) == 4  # The one that is playing is not listed.
        with pytest.raises(EarbenchError, match="reason"):
            supervisor.void_block("q", current["block"], " ")
        supervisor.void_block("q", current["block"], "headphones slipped")
        raise PageWithdrawn

    session.run(Watched(meddle=on_page(TranscribePage, [5], void)))
    assert [r.void and r.void.kind for r in records(session)[1:]] == ["block"] * 4 + ["interrupted"] + [
        None
    ] * 10
    assert supervisor.snapshot()["trials"][0]["void"] == "headphones slipped"
    assert len(Matrix.tables({"L1": session.histories["q"]})["matrix_trials"]) == 10


def test_rendering_ahead_changes_no_trial(tmp_path):
    with RenderAhead() as ahead:
        early = sit([matrix(nr="wiener")], tmp_path / "a", Watched(), ahead=ahead)
    assert records(early) == records(sit([matrix(nr="wiener")], tmp_path / "b", Watched()))


def test_a_full_disk_stops_the_session_and_loses_nothing(tmp_path):
    session, listener = open_session([matrix(30)], tmp_path / "a"), Watched()
    database = session.store._database
    database.execute(f"PRAGMA max_page_count = {database.execute('PRAGMA page_count').fetchone()[0] + 2}")
    with pytest.raises(EarbenchError, match=r"disk is full.*are kept"):
        session.run(listener)
    before = records(session)
    assert len(before) == len(listener.pages) > 2
    after = records(sit([matrix(30)], tmp_path / "a", Watched()))
    assert after[: len(before)] == before
    assert_each_sentence_came_once(after, counting=30)


def kill_at_random(folder, kills):
    """Each child goes on with the session, and writes to a pipe what it hears."""
    tests, chance = [matrix(100)], random.Random(1)
    started = time.monotonic()
    trial_count = len(records(sit(tests, folder / "unbroken", Watched(), pool="listeners")))
    trial_s, stored, heard = (time.monotonic() - started) / trial_count, [], []
    for _ in range(kills):
        hearing, told = os.pipe()
        if not (child := os.fork()):

            def tell(page, answer, told=told):
                os.write(told, f"{' '.join(page.key.spoken)}\n".encode())
                return answer

            sit(tests, folder, Watched(meddle=tell), pool="listeners")
            os._exit(0)
        os.close(told)
        with os.fdopen(hearing, "rb", buffering=0) as pipe:
            first = pipe.readline()
            time.sleep(chance.uniform(0, trial_s) * chance.choice([0.05, 1]))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL, "the session ended before the last kill"
            pages = (first + pipe.read()).splitlines()
        heard += filter(None, pages)
        with open_session(tests, folder, pool="listeners").store as store:
            before, stored = stored, [trial.record for trial in store.trials()]
        assert stored[: len(before)] == before
        assert sum(record.void is None for record in stored[len(before) :]) >= len(pages) - 1
    assert len(set(heard)) == len(heard)
    assert any(record.void for record in stored)
    assert_each_sentence_came_once(records(sit(tests, folder, Watched(), pool="listeners")), counting=100)


def test_kills_lose_no_answer_and_let_no_sentence_come_again(tmp_path):
    # In a process of its own, which has no threads and so may fork.
    script = f"from tests.listening.test_session import *; kill_at_random(Path({str(tmp_path)!r}), 30)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
