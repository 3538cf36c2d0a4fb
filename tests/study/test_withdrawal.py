"""A withdrawal erases all in reach, and tells the truth about the rest. Damage holds up nobody else."""

import errno
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earbench
from earbench.errors import EarbenchError
from earbench.listening.session.panel import Panel
from earbench.study.definition.study import Study
from earbench.study.listeners import in_use
from earbench.study.listeners.enrolment import seated
from earbench.study.reporting import outputs
from earbench.study.reporting.outputs import writing_output
from earbench.study.scoring import evaluation
from earbench.study.scoring.evaluation import scores_for_report
from earbench.study.scoring.measuring import measurements_for_report
from tests.study.test_listeners import take_part

STUDY = """
metrics = ["sii"]
[material]
items = 1
rate_hz = 16000
[scenes]
lead_in_s = 0.5
[conditions.off]
processor = "unprocessed"
[conditions.also]
processor = "unprocessed"
[tests.p]
type = "paired"
"""
GOES, STAYS = "Lxq1", "Lxq10"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled")
    (folder / "study.toml").write_text(STUDY)
    for name in (GOES, STAYS):
        take_part(folder, name, audiogram="N3")
    return folder


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setattr("earbench.evaluation.batch.batch_run.worker_count", lambda jobs: 1)


@pytest.fixture
def study(enrolled, tmp_path):
    return shutil.copytree(enrolled, tmp_path / "project" / "study")


def file_of(study, name=GOES):
    return study / "data" / "listeners" / f"{name}.sqlite"


def traces(folder):
    def holds(content):
        return GOES.encode() in content.replace(STAYS.encode(), b"")

    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file.name for file in files if holds(file.name.encode()) or holds(file.read_bytes()))


def members(study):
    return [member.listener.id for member in Panel(study / "data", "listeners").members()]


def change(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(statement)


DAMAGE = {
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "empty": lambda file: file.write_bytes(b""),
    "header": lambda file: file.write_bytes(bytes(100) + file.read_bytes()[100:]),
    "trial": lambda file: change(file, "UPDATE trials SET answer = '{\"val' WHERE id = 1"),
    "shape": lambda file: change(file, "UPDATE trials SET played = 'null' WHERE id = 1"),
    "sitting": lambda file: change(file, "UPDATE visits SET facts = ''"),
    "enrolment": lambda file: change(file, "DELETE FROM enrolment"),
}


@pytest.mark.parametrize("moved", ["project", "study", "inner"])
def test_an_export_is_reached_after_a_move(study, tmp_path, moved):
    earbench.export(study, study.parent / "results")
    earbench.export(study, study / "inner")
    if moved == "project":
        study = study.parent.rename(tmp_path / "project-2027") / "study"
    elif moved == "study":
        study = study.rename(tmp_path / "elsewhere")
    else:
        (study / "inner").rename(study / "renamed")
    assert len(earbench.withdraw(study, GOES)) == 2
    assert traces(tmp_path) == []


def test_no_export_keeps_a_listener_whom_only_the_study_file_names(study, tmp_path):
    (study / "study.toml").write_text(f"{STUDY}# {GOES} needs breaks, unlike {STAYS}.\n")
    earbench.simulate(study, 1)
    earbench.export(study, tmp_path / "simulated", simulated=True)
    assert earbench.withdraw(study, GOES) == [tmp_path / "simulated"]
    earbench.export(study, tmp_path / "later")
    assert traces(tmp_path) == ["study.toml"]
    assert f"[withdrawn] needs breaks, unlike {STAYS}." in (tmp_path / "later/study_file.toml").read_text()


def test_an_export_out_of_reach_is_named_and_reached_once_it_is_back(study, tmp_path, capsys):
    earbench.export(study, study / "same")
    earbench.export(study, tmp_path / "stick")
    (tmp_path / "stick").rename(tmp_path / "away")
    assert earbench.withdraw(study, GOES) == [study / "same"]
    assert f"Not found: the report or export that was in {tmp_path / 'stick'}" in capsys.readouterr().err
    (tmp_path / "away").rename(tmp_path / "stick")
    assert earbench.withdraw(study, GOES) == [tmp_path / "stick"]
    assert traces(tmp_path) == []


def test_another_studys_files_stay_though_they_have_the_same_id(study, tmp_path):
    earbench.export(study, tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    (other := study / "second.toml").write_text(STUDY)
    earbench.enrol(other, GOES, audiogram="N2")
    earbench.evaluate(other)
    for out in (tmp_path / "out", study / "theirs"):
        earbench.export(other, out)
    assert earbench.withdraw(study, GOES) == []
    assert (
        file_of(study / "second-files").exists() and GOES in (study / "second-files/scores.csv").read_text()
    )
    assert (study / "theirs/listeners.csv").exists() and (tmp_path / "out/listeners.csv").exists()


def test_an_export_of_the_release_is_replaced_and_reached(study):
    for folder in ("out", "old"):
        (study / folder).mkdir()
        (study / folder / "listeners.csv").write_text(f"listener\n{GOES}\n")
    register = {
        f"export {folder}": {"folder": folder, "files": ["listeners.csv"], "listeners": [f"listeners/{GOES}"]}
        for folder in ("out", "old")
    }
    (study / ".outputs.json").write_text(json.dumps(register))
    earbench.export(study, study / "out")
    assert len(earbench.withdraw(study, GOES)) == 2
    assert traces(study) == []


@pytest.mark.parametrize("content", ['{"export a": {"fol', "[]", '{"export a": 1}', ""])
def test_a_damaged_list_of_outputs_is_made_anew_and_owned_up_to(study, capsys, content):
    earbench.export(study, study / "a")
    earbench.export(study, study / "b")
    (study / ".outputs.json").write_text(content)
    earbench.export(study, study / "a")
    earbench.withdraw(study, GOES)
    assert traces(study) == []
    assert ".outputs.json, was damaged" in capsys.readouterr().err


def test_all_that_a_merge_left_is_erased_and_nobody_elses(study, tmp_path):
    earbench.evaluate(study)
    earbench.export(study, study / "export")
    (own := Study(study).cache_of(GOES)).mkdir(parents=True)
    (own / "audio.npz").write_text(GOES)
    shutil.copytree(shutil.copytree(study, tmp_path / "booth"), study / "data" / "booth 2")
    patterns = [
        "{} (1).sqlite",
        "{}-DESKTOP.sqlite",
        "{}.sqlite.bak",
        ".{}.sqlite",
        "old/{}",
        "{} 2.sqlite-journal",
    ]
    for name in (GOES, STAYS):
        for pattern in patterns:
            (copy := file_of(study).parent / pattern.format(name)).parent.mkdir(exist_ok=True)
            shutil.copy(file_of(study, name), copy)
    file_of(study).with_name(f"._{GOES}.sqlite").write_text("a Mac's")
    shutil.copy(file_of(study), study / "backup.sqlite")
    shutil.copy(study / "scores.csv", study / "scores (conflicted copy).csv")
    earbench.withdraw(study, GOES)
    assert traces(study) == []
    assert all((file_of(study).parent / pattern.format(STAYS)).exists() for pattern in patterns)
    assert set(pd.read_csv(study / "data/booth 2/scores.csv")["listener"]) == {STAYS}


def test_a_booths_own_enrolment_stays_withdrawn_and_the_id_can_be_used_again(study, tmp_path):
    (booth := tmp_path / "booth").mkdir()
    (booth / "study.toml").write_text(STUDY)
    earbench.enrol(booth, GOES)
    earbench.withdraw(study, GOES)
    shutil.copy(file_of(booth), file_of(study))
    assert members(study) == [STAYS]
    for _ in range(2):
        earbench.withdraw(study, GOES)
    assert traces(study) == []
    earbench.enrol(study, GOES)
    assert members(study) == [GOES, STAYS]


def test_an_unknown_id_is_refused_and_erases_nothing(study):
    earbench.export(study, study / "out")
    for options in ({"listener": "Lxq"}, {"listener": GOES, "pilot": True}):
        with pytest.raises(EarbenchError, match="no listener"):
            earbench.withdraw(study, **options)
    assert members(study) == [GOES, STAYS] and (study / "out/listeners.csv").exists()


def test_the_replacements_entry_forgets_the_id(study):
    earbench.enrol(study, "next", replaces=GOES)
    earbench.withdraw(study, GOES)
    earbench.export(study, study / "out")
    assert traces(study) == []
    assert pd.read_csv(study / "out/listeners.csv", index_col="listener")["place"]["next"] == 1


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_blocks_nobody_and_can_be_withdrawn(study, enrolled, capsys, damage):
    earbench.export(study, study / "before")
    DAMAGE[damage](file_of(study))
    with pytest.raises(EarbenchError, match=f"{GOES}.sqlite is damaged"):
        members(study)
    earbench.export(study, study / "after")
    assert f"{GOES}.sqlite is left out" in capsys.readouterr().err
    assert list(pd.read_csv(study / "after/listeners.csv")["listener"]) == [STAYS]
    assert list(pd.read_csv(study / "after/left_out.csv")["file"]) == [f"{GOES}.sqlite"]
    place = earbench.enrol(study, "new").place
    assert place == 3 or damage in ("empty", "enrolment")
    earbench.withdraw(study, GOES)
    assert traces(study) == []
    shutil.copy(file_of(enrolled), file_of(study))
    assert members(study) == [STAYS, "new"]


@given(length=st.integers(0, 30_000), name=st.sampled_from(["{}.sqlite", "{} (1).sqlite", "a/b/{}.sqlite"]))
def test_a_file_cut_anywhere_is_erased(enrolled, tmp_path_factory, length, name):
    study = shutil.copytree(enrolled, tmp_path_factory.mktemp("cut") / "study")
    (copy := file_of(study).parent / name.format(GOES)).parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(file_of(enrolled).read_bytes()[:length])
    earbench.withdraw(study, GOES)
    assert traces(study) == [] and members(study) == [STAYS]


def test_one_who_was_replaced_stays_out_while_the_replacement_is_damaged(study):
    take_part(study, "next", replaces=GOES)
    DAMAGE["trial"](file_of(study, "next"))
    readable, _ = Panel(study / "data", "listeners").readable()
    assert [member.listener.id for member in seated(readable)] == [STAYS]


def test_damaged_scores_lose_the_listeners_rows_only(study):
    earbench.evaluate(study)
    (study / "scores.csv").write_bytes((study / "scores.csv").read_bytes() + b'\xff,"\x00')
    earbench.withdraw(study, GOES)
    assert traces(study) == [] and STAYS.encode() in (study / "scores.csv").read_bytes()


def test_what_a_killed_command_left_is_erased(study, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = (
        "import os, sys, earbench, earbench.study.reporting.exporting as e\n"
        "write = e.write_table\n"
        "e.write_table = lambda *given: (write(*given), os._exit(9))\n"
        "earbench.export(sys.argv[1], sys.argv[1] + '/out')"
    )
    assert subprocess.run([sys.executable, "-c", program, study]).returncode == 9
    assert "listeners.csv" in traces(tmp_path)
    (study / ".abc.partial").write_text(GOES)
    earbench.withdraw(study, GOES)
    assert traces(tmp_path) == []


def test_a_withdrawal_waits_for_a_command_under_way(study, monkeypatch):
    score, withdrawing = (
        evaluation.run_batch,
        threading.Thread(target=earbench.withdraw, args=(study, GOES)),
    )

    def score_late(*given, **options):
        withdrawing.start()
        withdrawing.join(0.5)
        return score(*given, **options)

    monkeypatch.setattr(evaluation, "run_batch", score_late)
    earbench.evaluate(study)
    withdrawing.join()
    assert traces(study) == []


def test_a_report_and_a_withdrawal_do_not_cross(study, monkeypatch):
    monkeypatch.setattr(in_use, "LONGEST_WAIT_S", 0.2)
    with writing_output(Study(study), study / "report", [file_of(study)]) as scratch:
        (scratch / "report.html").write_text(GOES)
        with pytest.raises(EarbenchError, match="Nothing was erased"):
            earbench.withdraw(study, GOES)
    assert earbench.withdraw(study, GOES) == [study / "report"]
    with (
        pytest.raises(EarbenchError, match="just withdrawn"),
        writing_output(Study(study), study / "report", [file_of(study)]) as scratch,
    ):
        (scratch / "report.html").write_text(GOES)
    assert traces(study) == []


def test_a_file_that_cannot_be_deleted_is_named_and_the_rest_goes(study, monkeypatch):
    earbench.export(study, study / "out")
    unlink = Path.unlink

    def in_use_elsewhere(file, **options):
        if file.name == "listeners.csv":
            raise PermissionError(errno.EACCES, "Open in a spreadsheet", str(file))
        unlink(file, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", in_use_elsewhere)
        with pytest.raises(EarbenchError, match=r"(?s)only in part.*listeners\.csv"):
            earbench.withdraw(study, GOES)
    assert members(study) == [STAYS]
    earbench.withdraw(study, GOES)
    assert traces(study) == []


def test_the_releases_shared_audio_goes_and_the_rest_of_the_cache_stays(study):
    cache = Study(study).cache
    files = [
        cache / name
        for name in ("a.npz", "listeners/sim001/b.npz", "stimuli/c.npz", f"listeners/{STAYS}/d.npz")
    ]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    earbench.withdraw(study, GOES)
    assert [file.exists() for file in files] == [False, False, True, True]


def test_someone_in_a_file_of_audiograms_is_not_scored_again_and_the_file_is_named(study, capsys):
    (own := study / "clinic.csv").write_text("listener,250,4000\nAnn,20,40\nBob,30,50\n")
    earbench.evaluate(study, audiogram=own)
    with writing_output(Study(study), study / "report", []) as scratch:
        shutil.copy(study / "scores.csv", scratch)
    assert earbench.withdraw(study, "Ann") == [study / "report"]
    assert f"the ID Ann stands in them: {own}." in capsys.readouterr().err
    assert set(scores_for_report(Study(study), "listeners").table["listener"]) == {"Bob"}


def test_a_read_only_study_exports_again_and_again(study, tmp_path, monkeypatch, capsys):
    def refusing(write):
        def guarded(path, *given, **options):
            if Path(path).is_relative_to(study):
                raise OSError(errno.EROFS, "Read-only file system", str(path))
            return write(path, *given, **options)

        return guarded

    # File modes would not stop a test that runs as root.
    monkeypatch.setattr(Path, "mkdir", refusing(Path.mkdir))
    monkeypatch.setattr(in_use, "FileLock", refusing(in_use.FileLock))
    monkeypatch.setattr(outputs, "write_whole", refusing(outputs.write_whole))
    for _ in range(2):
        earbench.export(study, tmp_path / "out")
    assert list(pd.read_csv(tmp_path / "out/listeners.csv")["listener"]) == [GOES, STAYS]
    assert "delete it yourself" in capsys.readouterr().err


def test_a_report_is_the_same_without_the_cache_and_after_a_move(study, tmp_path, monkeypatch):
    monkeypatch.setattr("earbench.study.scoring.measuring.write_report", lambda report, out: None)
    monkeypatch.setattr("earbench.evaluation.measurement.suite._RESPONSES", {})
    (study / "clinic.csv").write_text("listener,250,4000\nAnn,20,40\n")
    before = earbench.evaluate(study, audiogram=["N4", study / "clinic.csv"])
    assert "After “earbench measure”" in measurements_for_report(Study(study)).setting
    earbench.measure(study)
    shutil.rmtree(study / "cache")
    moved = Study(study.rename(tmp_path / "moved"))
    pd.testing.assert_frame_equal(scores_for_report(moved, "listeners").table, before)
    assert "After “earbench measure”" not in measurements_for_report(moved).setting


def test_the_releases_note_of_audiograms_is_kept_and_a_damaged_cache_of_scores_made_anew(study):
    earbench.evaluate(study)
    (study / "cache").mkdir(exist_ok=True)
    (study / "cache/stand-ins.csv").write_bytes(b"item,cond\xff")
    assert scores_for_report(Study(study), "pilot").table["value"].notna().all()
    (study / "cache/scored_audiograms.json").write_text('["N4"]')
    for _ in range(2):
        assert set(scores_for_report(Study(study), "listeners").table["listener"]) == {"N4 (stand-in)"}
        shutil.rmtree(study / "cache", ignore_errors=True)


def test_every_command_goes_on_past_a_damaged_file_and_names_it(study):
    DAMAGE["trial"](file_of(study))
    notice = f"{GOES}.sqlite is left out. The file is damaged: trial 1 cannot be read"
    (warning,) = earbench.status(study).warnings
    assert notice in warning and notice in " ".join(earbench.check(study))
    assert notice in earbench.report(study).read_text(encoding="utf-8")
    assert earbench.run(study, STAYS).next_visit is None
    with pytest.raises(EarbenchError, match="is damaged"):
        earbench.run(study, GOES)
    earbench.withdraw(study, GOES)
    assert traces(study) == []


def test_workbooks_utf_16_files_and_folders_that_name_the_listener_are_named(write_study, tmp_path, capsys):
    path = write_study('[tests.q]\ntype = "mushra"\nitems = 1\n')
    earbench.enrol(path, "Zq1")
    pd.DataFrame({"listener": ["Zq1"]}).to_excel(tmp_path / "ears.xlsx")
    (tmp_path / "ears.txt").write_text("listener\nZq1\n", encoding="utf-16")
    (tmp_path / "sii for Zq1").mkdir()
    (tmp_path / "sii for Zq1" / "means.csv").write_text("1")
    earbench.withdraw(path, "Zq1")
    said = capsys.readouterr().err
    assert all(name in said for name in ("ears.xlsx", "ears.txt", "means.csv"))
