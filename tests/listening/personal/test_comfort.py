import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earbench.listening.front_ends.psychopy.tone import FINE, TOO_LOUD
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, LoudnessPage
from earbench.listening.test_types.comfort import Comfort, ComfortSettings, tone
from earbench.listening.trials import History, Record, Void
from earbench.stimuli.audiogram_input import read_hearing
from tests.listening.screens.driving import SOUND, do, opened
from tests.listening.sittings import staging

LISTENER = Listener("L1", hearing=read_hearing("250:10 8000:10"))
TEST = Comfort(ComfortSettings(type="comfort", conditions="aid"), staging(aid="adro"))


def measured(limits_db_spl, ceiling_db_spl=200):
    history = History()
    while trial := TEST.next_trial(LISTENER, history):
        level, band = trial.plan.get("level_db_spl", 0), trial.plan.get("number", 1) - 1
        void = Void("refused", "") if level > ceiling_db_spl else None
        history = history.plus(Record(trial, {}, Answer({"too_loud": level > limits_db_spl[band]}), void))
    return Comfort.tables({"L1": history})


def test_the_target_is_the_last_step_below_too_loud_and_a_cap_is_flagged():
    tables = measured([72, 80, 32, 89, 120])
    assert tables["comfort_targets"]["comfort_db_spl"].tolist() == [70, 80, 30, 85, 90]
    assert tables["comfort_targets"]["capped"].tolist() == [False] * 4 + [True]
    assert tables["tones"]["level_db_spl"][:9].tolist() == [40, 45, 50, 55, 60, 65, 70, 75, 70]


def test_the_ceiling_ends_the_rise():
    targets = measured([72, 120, 120, 120, 120], ceiling_db_spl=78)["comfort_targets"]
    assert targets["comfort_db_spl"].tolist() == [70, 75, 75, 75, 75]
    assert targets["capped"].tolist() == [False] + [True] * 4


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["fine"] * 5 + ["loud", "refused", "void"]), max_size=40), st.randoms())
def test_whatever_is_voided_no_tone_is_more_than_a_step_above_one_that_was_accepted(events, random):
    records = [Record(TEST.next_trial(LISTENER, History()), {}, Answer())]
    for event in events:
        if event == "void" and len(records) > 1:
            which = random.randrange(1, len(records))
            old = records[which]
            records[which] = Record(old.trial, {}, old.answer, old.void or Void("trial", "slip"))
        trial = TEST.next_trial(LISTENER, History(tuple(records)))
        if not (trial and trial.block):
            return
        accepted = [
            r.trial.plan["level_db_spl"]
            for r in records
            if r.trial.block == trial.block and not r.void and not r.answer.values["too_loud"]
        ]
        assert trial.plan["level_db_spl"] <= max([35, *accepted]) + 5
        void = Void("refused", "") if event == "refused" else None
        records.append(Record(trial, {}, Answer({"too_loud": event == "loud"}), void))


def test_a_tone_has_its_level_and_no_click():
    signal = tone(700, 70)
    assert signal.excerpt(4800, 43200).level_db_spl == pytest.approx(70, abs=0.01)
    assert np.abs(signal.pascals[0, :48]).max() < 0.01 * np.abs(signal.pascals).max()


def test_too_loud_stops_the_tone_at_once_but_a_louder_one_needs_it_heard_to_its_end():
    screen, player = opened(LoudnessPage("How was it?", SOUND))
    do(screen, FINE, TOO_LOUD)
    for time_s in (0, 1):
        screen.tick(time_s, paused=False)
    do(screen, FINE, "left", "enter")
    assert not screen.done and player.playing is not None
    do(screen, TOO_LOUD)
    assert screen.done and screen.values() == {"too_loud": True, "plays": 1}
