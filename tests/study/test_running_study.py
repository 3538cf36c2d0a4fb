"""Edits, corrections and withdrawals in a study that has listeners."""

import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.session.panel import Panel
from earbench.study.definition.study import Study
from earbench.study.listeners.enrolment import seated
from earbench.study.scoring.scored_listeners import audience_of
from tests.study.test_listeners import PAIRED, edit, take_part

GAIN = "def gain(pascals, rate_hz, db, other=0):\n    return pascals * 10 ** (db / 20)\n"
OWN = 'function = "own.py:gain", settings = { db = 0, other = 0 }, delay_ms = 0'
TABLE = f"""
[conditions.aided]
chain = [{{ {OWN} }}, {{ processor = "gain_table", settings = {{ file = "gains.csv" }} }}]
[tests.p]
type = "paired"
items = 1
conditions = ["off", "aided"]
"""
TUNED = f"""
[conditions.own]
chain = [{{ {OWN} }}]
[tests.t]
type = "personalise"
conditions = "own"
parameters.db = {{ low = -6, high = 6 }}
comparisons = 2
items = 1
"""


@pytest.fixture(autouse=True)
def own_function(tmp_path):
    (tmp_path / "own.py").write_text(GAIN)


def write_gains(folder, **gains_db):
    rows = "".join(f"{name},{hz},{db}\n" for name, db in gains_db.items() for hz in (500, 4000))
    (folder / "gains.csv").write_text(f"listener,frequency_hz,65\n{rows}")


def members(path):
    return Panel(Study(path).data, "listeners").members()


def test_an_enrolled_listeners_gains_need_an_amendment_and_other_rows_do_not(write_study, tmp_path):
    path = write_study(TABLE)
    write_gains(tmp_path, Ann=10)
    earbench.enrol(path, "Ann", audiogram="N2")
    with pytest.raises(EarbenchError, match="no gains for listener Bob"):
        earbench.enrol(path, "Bob", audiogram="N2")
    write_gains(tmp_path, Bob=5, Ann=10)
    earbench.enrol(path, "Bob", audiogram="N2")
    write_gains(tmp_path, Bob=5, Ann=20)
    with pytest.raises(EarbenchError, match="earbench amend"):
        earbench.run(path, "Ann")
    assert earbench.amend(path, "refitted") == [
        "conditions.aided: the gains of the listener at place 1 changed"
    ]
    assert earbench.status(path).warnings == []


def test_check_finds_a_sound_that_is_too_loud_for_one_listener(write_study, tmp_path):
    path = write_study(TABLE + 'loudness = "as_processed"\n')
    write_gains(tmp_path, Ann=0, Bob=20)
    earbench.enrol(path, "Bob", audiogram="N2", discomfort_db_spl=80)
    with pytest.raises(EarbenchError, match=r"listener Bob.*ceiling of 80"):
        earbench.check(path)


def test_an_export_leaves_the_users_own_file_alone(write_study, tmp_path):
    path, own = write_study(PAIRED), tmp_path / "audiograms.csv"
    own.write_text(text := "listener,250,4000\nAnn,20,40\nBob,30,50\n")
    earbench.enrol(path, "Ann", audiogram=own)
    with pytest.raises(EarbenchError, match=r"audiograms\.csv, which this study did not write"):
        earbench.export(path, tmp_path)
    earbench.withdraw(path, "Ann")
    assert own.read_text() == text


def test_a_replaced_listener_stays_out_when_the_replacement_withdraws(write_study):
    path = write_study(PAIRED)
    earbench.enrol(path, "a")
    earbench.enrol(path, "b", replaces="a")
    earbench.withdraw(path, "b")
    assert earbench.enrol(path, "c").place == 1
    assert [member.listener.id for member in seated(members(path))] == ["c"]
    with pytest.raises(EarbenchError, match="was replaced"):
        earbench.run(path, "a")


def test_a_discomfort_level_and_a_missing_audiogram_can_follow_the_first_sitting(write_study):
    path = write_study(PAIRED + "items = 1\n")
    take_part(path, "a")
    (before,) = members(path)
    earbench.enrol(path, "a", audiogram="N2", discomfort_db_spl=85)
    (after,) = members(path)
    assert after.listener.hearing and after.listener.discomfort_db_spl == 85
    assert (after.trials, after.enrolment.token) == (before.trials, before.enrolment.token)
    with pytest.raises(EarbenchError, match="begun already"):
        earbench.enrol(path, "a", audiogram="N3")


def test_pages_need_no_audiogram_for_a_condition_that_nobody_hears(write_study):
    rest = 'conditions = ["off", "on"]\n[tests.rest]\ntype = "pages"\nwait_s = 5\n'
    path = write_study(PAIRED + rest + '[conditions.scored]\nprocessor = "nal_r"\n')
    earbench.enrol(path, "a")
    edit(path, "nal_r", "camfit")
    assert earbench.status(path).warnings == []


def test_a_tuning_that_has_begun_keeps_its_parameters_and_scores_say_who_lacks_it(write_study):
    path = write_study(TUNED)
    take_part(path, "done")
    earbench.enrol(path, "waits")
    (notice,) = audience_of(Study(path), None, needs_hearing=False).notices
    assert notice.endswith("will learn for waits.")
    edit(path, "parameters.db", "parameters.other")
    with pytest.raises(EarbenchError, match="new names"):
        earbench.amend(path, "a reason")


def test_a_withdrawal_reaches_measurements_made_for_the_listener(write_study, tmp_path, monkeypatch):
    path = write_study(
        PAIRED.replace('[conditions.on]\nprocessor = "wiener"\n', "").replace("paired", "words")
    )
    monkeypatch.setattr(
        "earbench.study.scoring.measuring.write_report",
        lambda report, out: (out / "report.html").write_text("Ann"),
    )
    earbench.enrol(path, "Ann")
    earbench.measure(path, listener="Ann", audiogram="N2")
    assert (tmp_path / "measurements" / "report.html").exists()
    earbench.withdraw(path, "Ann")
    assert not (tmp_path / "measurements" / "report.html").exists()
