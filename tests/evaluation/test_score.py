"""Folders, the table and resuming."""

import os
import sys
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.evaluation.batch import scores_file
from earbench.evaluation.metrics import METRICS
from earbench.evaluation.scoring.file_items import FileItem

pytestmark = pytest.mark.usefixtures("in_process")
X, N = 0.1 * np.random.default_rng(1).standard_normal((2, 8000))


@pytest.fixture
def run(write, tmp_path):
    for name in ("01", "NA", "=talker/b"):
        write(f"clean/{name}.wav", X)
        write(f"off/{name}.wav", X + 0.1 * N)

    def score(**changes):
        given = {"reference": tmp_path / "clean", "processed": tmp_path / "off", "out": tmp_path / "s.csv"}
        return earbench.score(**given | {"metrics": "snr"} | changes)

    return score


@pytest.fixture
def calls(monkeypatch):
    """The pairs for which the SNR was really computed."""
    seen, real = [], METRICS["snr"]
    monkeypatch.setitem(METRICS, "snr", replace(real, compute=lambda p: seen.append(p) or real.compute(p)))
    return seen


def test_every_input_has_a_row_whatever_goes_wrong(run, write, tmp_path):
    write("clean/lonely.wav", X)
    write("off/orphan.wav", X)
    for name in ("broken", "twice", "flac"):
        write(f"clean/{name}.wav", X)
    (tmp_path / "off/broken.wav").write_text("not audio")
    write("off/twice.wav", X)
    write("off/twice.flac", X, subtype="PCM_24")
    write("off/flac.flac", X + 0.1 * N, subtype="PCM_24")
    table = run(metrics="snr,si_sdr")
    assert len(table) == 16
    snr = table[table["metric"] == "snr"].set_index("item")
    assert list(snr.loc[["01", "NA", "=talker/b", "flac"], "value"]) == pytest.approx([20] * 4, abs=0.3)
    words = {"lonely": "no partner", "orphan": "no partner", "broken": "cannot be read", "twice": "same name"}
    assert all(word in snr.at[item, "problem"] for item, word in words.items())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8_is_scored(run, tmp_path):
    for folder in ("clean", "off"):
        (tmp_path / folder / "01.wav").rename(tmp_path / folder / os.fsdecode(b"caf\xe9.wav"))
    assert run()["value"].notna().sum() == 3


def test_conditions_with_one_folder_name_stay_apart(run, write, tmp_path):
    folders = [write(f"{name}/out/01.wav", X).parent for name in ("a", "b")]
    assert set(run(processed=[*folders, tmp_path / "off"])["condition"]) == {"a/out", "b/out", "off"}


def test_finished_rows_are_kept_and_failed_ones_retried(run, write, calls):
    write("clean/late.wav", X)
    first = run()
    assert (len(calls), first["value"].isna().sum()) == (3, 1)
    write("off/late.wav", X + N)
    second = run()
    assert (len(calls), second["value"].isna().sum()) == (4, 0)
    pd.testing.assert_frame_equal(second[:3], first[:3], check_exact=True)


def test_nothing_stale_is_reused(run, write, calls, monkeypatch):
    run()
    write("off/01.wav", X + N)
    write("clean/NA.wav", X + 0.1 * N)
    assert list(run()["value"]) == pytest.approx([0, 20, 100], abs=0.3)
    assert len(calls) == 5
    run(align=False)
    assert len(calls) == 8
    monkeypatch.setitem(METRICS, "snr", replace(METRICS["snr"], revision=99))
    run(align=False)
    assert len(calls) == 11


def test_scores_that_are_not_asked_for_again_are_set_aside(run, calls, tmp_path):
    run()
    assert set(run(metrics="si_sdr")["metric"]) == {"si_sdr"}
    assert set(pd.read_csv(tmp_path / "s.earlier.csv")["metric"]) == {"snr"}
    assert run(metrics="snr,si_sdr")["value"].notna().sum() == 6
    assert len(calls) == 3
    assert not (tmp_path / "s.earlier.csv").exists()


def test_a_stopped_run_keeps_its_rows_and_marks_the_rest(run, tmp_path, monkeypatch):
    real, seen = METRICS["snr"], []

    def stop_at_the_third(pair):
        seen.append(pair)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return real.compute(pair)

    monkeypatch.setitem(METRICS, "snr", replace(real, compute=stop_at_the_third))
    with pytest.raises(KeyboardInterrupt):
        run()
    assert list(pd.read_csv(tmp_path / "s.csv")["problem"].fillna("").str[:10]) == ["", "", "Not scored"]
    assert run()["value"].notna().all()
    assert len(seen) == 4


def test_a_stopped_run_marks_the_rows_that_it_has_not_checked(run, tmp_path, monkeypatch):
    first = run()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FileItem, "reference", Mock(side_effect=KeyboardInterrupt))
        run()
    assert pd.read_csv(tmp_path / "s.csv")["note"].str.contains("not yet checked").all()
    pd.testing.assert_frame_equal(run(), first)


def test_a_table_too_large_for_a_spreadsheet_resumes(run, calls, monkeypatch):
    table = run()
    monkeypatch.setattr(scores_file, "MOST_BYTES", 10)
    pd.testing.assert_frame_equal(run(), table)
    assert len(calls) == 3


def test_two_runs_do_not_write_one_table(run, tmp_path):
    with (
        scores_file.alone_with_table(tmp_path / "s.csv"),
        pytest.raises(EarbenchError, match="Another command"),
    ):
        run()


def test_a_table_saved_by_a_spreadsheet_still_resumes(run, calls, tmp_path):
    table = run()
    table.to_csv(tmp_path / "s.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(run(), table)
    assert len(calls) == 3


@pytest.mark.parametrize("content", [b"listener,score\nA,3\n", b"notes", b"\0\1\2"])
def test_an_unrelated_file_is_not_replaced(run, tmp_path, content):
    (tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(EarbenchError, match="left as it is"):
        run()
    assert (tmp_path / "s.csv").read_bytes() == content


def test_columns_added_by_hand_are_not_lost(run, tmp_path):
    run().assign(remark="mine").to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(EarbenchError, match="remark would be lost"):
        run()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"metrics": "stoi,sii_snr"}, "earbench invert"),
        ({"metrics": ["sii"]}, "noise apart"),
        ({"jobs": 0}, "1 or more"),
        ({"processed": []}, "nothing to score"),
        ({"reference": "nowhere"}, "does not exist"),
        ({"out": "scores.wav"}, "ends in .csv"),
    ],
)
def test_refusals_name_the_cause(run, changes, words):
    with pytest.raises(EarbenchError, match=words):
        run(**changes)
