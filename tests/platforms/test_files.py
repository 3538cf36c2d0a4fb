"""Shares, open files, device names, long paths and code pages."""

import errno
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pandas as pd
import pytest

import earbench
from earbench import errors, files
from earbench.errors import EarbenchError, os_error_text
from earbench.evaluation.batch import batch_run, tasks
from earbench.listening.listener import Listener
from earbench.listening.session.panel import Panel
from earbench.listening.session.store import Enrolment, Store, address_of
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.study.definition.study import Study
from earbench.study.listeners.in_use import using_listeners

PAIRED = """
[conditions.con]
processor = "unprocessed"
[conditions.filtered]
processor = "wiener"
[tests.aux]
type = "paired"
"""
not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="needs a name that Windows refuses")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@not_on_windows
@pytest.mark.parametrize("path", [r"\\server\share\Müller #1 100%\L1.sqlite", r"\\?\C:\a?b\L1.sqlite"])
def test_sqlite_gets_a_windows_path_as_it_is_and_makes_no_file(tmp_path, monkeypatch, path):
    """Here the whole path is one file's name. The reader of URIs is SQLite's own, as on Windows."""
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        sqlite3.connect(address_of(PureWindowsPath(path)), uri=True)
    Path(path).touch()
    with closing(sqlite3.connect(address_of(PureWindowsPath(path)), uri=True)) as database:
        assert database.execute("PRAGMA database_list").fetchone()[2] == str(Path(path).resolve())


def test_an_open_table_is_named_and_no_score_is_lost(study_with, lab, held_open, monkeypatch):
    study, table, scored = study_with(PAIRED), lab / "scores.csv", []

    with ExitStack() as excel:

        def run(all_tasks, jobs):
            for task in all_tasks:
                if not scored:
                    excel.enter_context(held_open(table))
                scored.append(len(task.finished))
                yield task, tasks.run_task(task)

        monkeypatch.setattr(batch_run, "run_locally", run)
        monkeypatch.setattr(batch_run, "_SAVE_EVERY_S", 0)
        for _opened_while_it_runs_and_then_before in range(2):
            with pytest.raises(EarbenchError, match=r"scores\.csv is open in another program"):
                earbench.evaluate(study, jobs=2)
            assert scored == [0, 0] and not list(lab.glob(files.PARTIAL_FILES))
    assert earbench.evaluate(study, jobs=2)["value"].notna().all()
    assert scored == [0, 0, 1, 1]


def test_an_export_with_an_open_file_stays_whole_and_names_suit_windows(study_with, lab, held_open):
    study, out = study_with(PAIRED), lab / "export"
    earbench.simulate(study, 1)
    assert out / "(aux)/choices.csv" in earbench.export(study, out, simulated=True)
    before = contents(out)
    with held_open(out / "sittings.csv"), pytest.raises(EarbenchError, match=r"sittings\.csv is open"):
        earbench.export(study, out, simulated=True)
    assert contents(out) == before
    earbench.export(study, out, simulated=True)

    rendered = earbench.render(study, lab / "audio")["file"]
    assert all((lab / "audio" / name).is_file() for name in rendered)
    assert {"%61ux", "%63on"} <= {part for name in rendered for part in name.split("/")}


def test_a_report_with_an_open_file_stays_whole(lab, held_open):
    scores = pd.DataFrame(
        {"listener": list("aabbcc"), "condition": ["x", "y"] * 3, "score": [1, 2, 2, 4, 3, 7]}
    )
    earbench.analyze(scores, out=lab)
    before = contents(lab)
    with held_open(max(lab.rglob("*.csv"))), pytest.raises(EarbenchError, match="is open"):
        earbench.analyze(scores.assign(score=scores["score"] ** 2), out=lab)
    assert contents(lab) == before


def test_a_file_that_is_open_for_a_moment_is_replaced(lab, held_open, monkeypatch):
    files.write_whole(file := lab / "rig.json", "old")
    with ExitStack() as scanner:
        scanner.enter_context(held_open(file))
        monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda _: scanner.close()))
        files.write_whole(file, "new")
    assert contents(lab) == {file: b"new"}


def test_a_command_ends_well_while_another_looks_at_its_lock(study_with, lab, held_open):
    with ExitStack() as other, using_listeners(Study(study_with(PAIRED))):
        [lock] = lab.glob(".locks/*.lock")
        other.enter_context(held_open(lock))
    assert lock.exists()


def test_a_failed_write_names_the_file_that_was_meant(lab):
    with (
        pytest.raises(OSError, match=r"scores\.csv") as caught,
        files.replacing(lab / "scores.csv") as partial,
    ):
        raise OSError(errno.ENOSPC, "No space left on device", str(partial))
    assert os_error_text(caught.value).startswith(f"{lab / 'scores.csv'}: No space left on device. Check")


def test_a_path_that_is_too_long_for_windows_is_called_so(monkeypatch):
    """Windows itself says that the path was not found."""
    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform="win32"))
    short, long = (FileNotFoundError(errno.ENOENT, "No such file", "C:" + r"\folder" * n) for n in (3, 40))
    assert "too long" in os_error_text(long) and "too long" not in os_error_text(short)


@pytest.mark.parametrize("name", ["AUX", "nul", "Con", "COM1"])
def test_a_device_name_is_no_new_listeners_id(study_with, name):
    for command in (earbench.enrol, earbench.run):
        with pytest.raises(EarbenchError, match="Windows keeps that name for a device"):
            command(study_with(PAIRED), name)
    assert earbench.enrol(study_with(PAIRED), f"{name}2x").place == 1


@not_on_windows
def test_a_stored_listener_with_a_device_name_opens_and_can_withdraw(study_with, lab):
    study, panel = study_with(PAIRED), Panel(lab / "data", "listeners")
    Store.create(panel.named("AUX"), Enrolment(Listener("AUX")))
    with panel.open("AUX") as store:
        assert store.listener.id == "AUX"
    for _a_withdrawal_may_be_repeated in range(2):
        earbench.withdraw(study, "AUX")
    assert panel.files() == []


def test_listeners_come_in_one_order_on_every_system(lab, monkeypatch):
    panel = Panel(lab, "listeners")
    monkeypatch.setattr(Path, "glob", lambda *_: map(PureWindowsPath, ["a1.sqlite", "B1.sqlite"]))
    assert [file.stem for file in panel.files()] == ["B1", "a1"]


def test_two_files_of_one_scene_are_both_seen_on_a_share_without_inodes(lab, monkeypatch):
    for name in ("a.wav", "a.flac"):
        (lab / name).touch()
    real = Path.stat
    monkeypatch.setattr(Path, "stat", lambda path: SimpleNamespace(st_mode=real(path).st_mode, st_ino=0))
    found = ProcessedFolder(folder=lab).files_of("a")
    monkeypatch.undo()
    assert sorted(file.suffix.lower() for file in found) == [".flac", ".wav"]


def test_piped_output_is_utf_8_whatever_the_code_page(lab):
    done = subprocess.run(
        [sys.executable, "-m", "earbench", "init", "α-ł"],
        cwd=lab,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert done.returncode == 0 and done.stdout.decode().startswith("Wrote α-ł")
