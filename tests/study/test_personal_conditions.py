"""Conditions that differ between listeners, from the study file to what is played."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.desk.supervisor import Supervisor
from earbench.listening.pages import Answer, ChoosePage, SessionStopped
from earbench.listening.session.panel import Panel
from earbench.listening.session.session import Session
from earbench.listening.trials import History
from earbench.stimuli.levels import loudness_db
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.reporting.methods import conditions_paragraph
from tests.listening.sittings import Watched

AIDED = '[conditions.aided]\nprocessor = "nal_r"\n'
TILT = """
import numpy
def tilt(pascals, rate_hz, treble_db):
    spectrum = numpy.fft.rfft(pascals)
    spectrum[len(spectrum) // 4 :] *= 10 ** (treble_db / 20)
    return numpy.fft.irfft(spectrum, len(pascals))
"""
TUNED = """
[conditions.own]
function = "tilt.py:tilt"
settings = { treble_db = 0 }
delay_ms = 0
[tests.tuning]
type = "personalise"
conditions = "own"
parameters.treble_db = { low = -12, high = 12, step = 2 }
comparisons = 14
items = 1
[tests.blind]
type = "paired"
visit = 2
"""


def treble_db(signal):
    power = np.abs(np.fft.rfft(signal.pascals[0])) ** 2
    return 10 * np.log10(power[len(power) // 4 :].sum() / power[: len(power) // 4].sum())


def sit(path, front_end, listener="L1"):
    study = Study(path)
    with Panel(study.data, "listeners").open(listener) as store, suppress(SessionStopped):
        Session(listening_tests(study), store).run(front_end)
    return Panel(study.data, "listeners").members()[0]


def test_each_listener_hears_their_own_gain_in_each_ear_and_so_is_the_mushra_reference(write_study, tmp_path):
    path = write_study(AIDED + '[tests.m]\ntype = "mushra"\nloudness = "as_processed"\n')
    (tmp_path / "a.csv").write_text(
        "listener,ear,250,8000\nL1,left,40,40\nL1,right,60,60\nL2,left,20,20\nL2,right,20,20\n"
    )
    (test,) = listening_tests(Study(path))
    levels = {}
    for name in ("L1", "L2"):
        signals = test.core.signals_of(
            next(iter(test.core.items)), earbench.enrol(path, name, audiogram=tmp_path / "a.csv")
        )
        levels[name] = {
            key: 10 * np.log10(np.mean(p.signal.pascals**2, axis=1)) for key, p in signals.items()
        }
    # NAL-R gives 0.31 + 3 x 0.05 dB for each dB of a flat loss, wherever its gain is positive.
    for signal in ("aided", "reference", "anchor35"):
        assert np.diff(levels["L1"][signal])[0] == pytest.approx(20 * 0.46, abs=1)
        assert levels["L1"][signal][0] > levels["L2"][signal][0] + 6
    assert levels["L1"]["off"] == pytest.approx(levels["L2"]["off"])


def test_gain_for_a_hearing_loss_needs_an_audiogram_and_a_calibrated_rig(write_study):
    path = write_study(AIDED + '[listening]\nlevel = "comfortable"\n[tests.p]\ntype = "paired"\n')
    with pytest.raises(EarbenchError, match="listener L1 has none"):
        earbench.enrol(path, "L1")
    assert not Panel(Study(path).data, "listeners").files()
    earbench.enrol(path, "L1", audiogram="N3")
    with pytest.raises(EarbenchError, match="needs known levels"):
        earbench.run(path, "L1")


def test_a_setting_is_learned_across_a_break_and_is_then_the_listeners_own_on_fresh_speech(
    write_study, tmp_path
):
    (tmp_path / "tilt.py").write_text(TILT)
    path = write_study(TUNED)
    listener = earbench.enrol(path, "L1")
    standard = next(iter(listening_tests(Study(path))[0].rehearse(listener)))

    def likes_6_db_more_treble(page, answer):
        if not isinstance(page, ChoosePage):
            return answer
        a, b = (abs(treble_db(signal) - treble_db(standard) - 6) for signal in page.signals)
        return Answer({"choice": "same" if abs(a - b) < 0.5 else "a" if a < b else "b", "plays": [1, 1]})

    first, second = Watched(6, likes_6_db_more_treble), Watched(None, likes_6_db_more_treble)
    assert not sit(path, first).listener.learned
    member = sit(path, second)
    assert [learned.parameters_json for learned in member.listener.learned] == ['{"treble_db": 6}']
    *tuning, blind = (page for page in first.pages + second.pages if isinstance(page, ChoosePage))
    assert [page.number for page in tuning] == list(range(1, 15))
    for page in tuning:
        assert loudness_db(page.signals[0]) == pytest.approx(loudness_db(page.signals[1]), abs=0.01)
        assert loudness_db(page.signals[0]) < loudness_db(standard) + 0.01
    assert abs(treble_db(blind.signals[0]) - treble_db(blind.signals[1])) == pytest.approx(6, abs=0.1)
    assert blind.key.clean.content_hash() != tuning[0].key.clean.content_hash()
    assert any(Study(path).cache_of("L1").iterdir())

    with Panel(Study(path).data, "listeners").open("L1") as store:
        desk = Supervisor(Session(listening_tests(Study(path)), store), {}, lambda: None)
        with pytest.raises(EarbenchError, match="'blind' has begun with what 'tuning' found"):
            desk.void_block("tuning", "round 1", "slip")

    # A pair that is voided before then is made up for, and the result is worked out again.
    test, records = listening_tests(Study(path))[0], member.history("tuning").records
    assert test.next_trial(listener, History(records)) is None
    assert test.next_trial(listener, History(records[:3] + records[4:])).plan["number"] == 14


def test_the_methods_say_what_a_test_sets_in_a_condition(write_study, tmp_path):
    (tmp_path / "tilt.py").write_text(TILT)
    paragraph = conditions_paragraph(Study(write_study(TUNED)))
    assert paragraph.endswith("with each listener’s own treble_db from test “tuning”.")
    assert paragraph.count("from test") == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("parameters.treble_db", "parameters.treble", "no parameter 'treble'.*treble_db"),
        ("low = -12", "low = 2", "own value 0 is not between"),
        ("step = 2", "step = 5", "do not end at high"),
        ('conditions = "own"', "", "name the one condition"),
        ("items = 1", "items = 2", "personalisation has not used"),
        ("items = 1", "items = 1\nvisit = 3", "earlier test 'blind' plays already"),
    ],
)
def test_a_personalisation_that_cannot_work_is_refused_ahead(write_study, tmp_path, old, new, message):
    (tmp_path / "tilt.py").write_text(TILT)
    with pytest.raises(EarbenchError, match=message):
        listening_tests(Study(write_study(TUNED.replace(old, new))))


def test_a_simulated_listeners_own_loss_is_not_added_to_a_simulated_one(write_study):
    path = write_study(
        '[conditions.impaired]\nprocessor = "hearing_loss"\n[listening]\nsimulated_audiograms = "N2"\n'
        '[tests.words]\ntype = "words"\nsnr_db = 10\n'
    )
    earbench.simulate(path, 2)
    scores = pd.read_csv(
        next(f for f in earbench.export(path, path.parent / "out", simulated=True) if f.stem == "word_scores")
    )
    percent = scores.groupby("condition").percent_correct.mean()
    assert percent.off > 20 and percent.impaired == pytest.approx(percent.off, abs=15)
