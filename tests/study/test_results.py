"""`results` and `export`: the same tables, their codebook, and the timed events."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import earbench
from earbench.listening.events import TimedEvent
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.session.panel import Member
from earbench.listening.session.store import Enrolment, StoredTrial
from earbench.listening.trials import Record, Trial, Void
from earbench.study.reporting.codebook import UNEXPLAINED, codebook
from earbench.study.reporting.event_table import events_table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return shutil.copytree(
        Path(__file__).parents[1] / "stored" / "study", tmp_path_factory.mktemp("stored") / "study"
    )


@pytest.fixture(scope="module")
def results(study):
    return earbench.results(study)


def test_results_are_the_exports_tables(study, results, tmp_path):
    files = earbench.export(study, tmp_path / "out")
    assert files == [tmp_path / "out" / f"{name}.csv" for name in results]
    for file, table in zip(files, results.values(), strict=True):
        assert file.read_bytes().decode() == table.to_csv(index=False, lineterminator="\r\n")
    assert results["audiograms"]["threshold_db_hl"].dtype == results["srt/srt"]["srt_db"].dtype == float


def test_the_codebook_explains_every_column(results):
    book = results["codebook"]
    columns = [(f"{name}.csv", column) for name, table in results.items() for column in table]
    assert list(zip(book["file"], book["column"], strict=True)) == columns
    assert UNEXPLAINED not in set(book["meaning"])
    meanings = book.set_index(["file", "column"])["meaning"]
    assert "chose or typed" in meanings["srt/matrix_trials.csv", "answer"]
    assert "option's text" in meanings["srt/answers.csv", "answer"]


def test_the_export_can_be_deposited(study, results, tmp_path):
    files = earbench.export(study, tmp_path)
    assert (tmp_path / "study_file.toml").read_text("utf-8") == (study / "study.toml").read_text("utf-8")
    readme = (tmp_path / "README_export.txt").read_text("utf-8")
    assert all(file.relative_to(tmp_path).as_posix() in readme for file in files)
    assert ["earbench", "0.1.0", "sittings", "real"] in results["versions"].to_numpy().tolist()
    units = results["codebook"].groupby("column")["unit"].agg(set)
    expected = {"srt_db": "dB", "slope_per_db": "1/dB", "threshold_db_hl": "dB HL", "delay_ms_a": "ms"}
    expected |= {
        "score": "0 to 100",
        "percent_correct": "%",
        "target": "0 to 1",
        "enrolled": "UTC",
        "listener": "",
    }
    assert {column: units[column] for column in expected} == {
        column: {unit} for column, unit in expected.items()
    }


def test_a_types_own_meaning_comes_first_and_none_is_made_up():
    book = codebook(
        {"jnd/events": pd.DataFrame(columns=["gain_db", "odd[1]", "event"])},
        {"jnd": {"gain_db": "Step.", "odd[1]": "Odd."}},
    )
    assert book["meaning"].tolist()[:3] == ["Step.", "Odd.", UNEXPLAINED]


def test_answers_that_were_not_timed_get_no_times(results):
    events = results["events"]
    assert set(events["event"]) == {"response"} and events[["time_s", "reaction_time_s"]].isna().all(
        axis=None
    )
    sentences = events.query("test == 'srt' and kind == 'task' and not voided")
    assert sentences["item"].tolist() == results["srt/matrix_trials"]["item"].tolist()


def table_of(values, happened, void=None):
    """Events one second apart, from 10 s."""
    events = tuple(TimedEvent(what, 10.0 + n) for n, what in enumerate(happened.split()))
    record = Record(Trial("t"), {}, Answer(values, events=events), void)
    return events_table(
        [Member(Enrolment(Listener("L1")), [StoredTrial(1, 1, "", "q", "paired", record)], [], [])]
    )


@pytest.mark.parametrize(
    ("values", "happened", "expected_s"),
    [
        (
            {"plays": [1, 1]},
            "page_shown sound_onset sound_offset sound_onset response_begun response page_left",
            [3, 4],
        ),
        ({"choice": 0}, "page_shown response_begun response page_left", [1, 2]),
        ({"plays": 1}, "page_shown paused resumed sound_onset sound_offset response_begun response", [2, 3]),
        ({"plays": 1}, "page_shown sound_onset response_begun paused resumed response", [1, np.nan]),
        ({"plays": 1}, "page_shown response_begun response", [np.nan, np.nan]),  # The card had no clock.
    ],
)
def test_a_reaction_time_runs_from_the_first_onset_and_never_across_a_pause(values, happened, expected_s):
    times_s = table_of(values, happened).set_index("event")["reaction_time_s"]
    np.testing.assert_array_equal(times_s[["response_begun", "response"]], expected_s)
    assert times_s.drop(["response_begun", "response"]).isna().all()


def test_a_trial_without_an_answer_has_no_response():
    interrupted = Void("interrupted", "")
    assert table_of({}, "", interrupted).empty
    assert table_of({}, "page_shown sound_onset", interrupted)[["event", "voided"]].values.tolist() == [
        ["page_shown", True],
        ["sound_onset", True],
    ]
