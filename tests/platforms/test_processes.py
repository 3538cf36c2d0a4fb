"""Users' programs and workers, without process groups or a parent that changes. Each algorithm is a plain gain."""

import os
import runpy
import site
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import render
from earbench.stimuli.users_code import guest
from earbench.stimuli.users_code.host import Host, TimeLimitError, ending
from earbench.stimuli.users_code.identity import users_own
from earbench.study.definition.study import Study

DOUBLE = """
import sys, soundfile
print("α")
samples, rate_hz = soundfile.read(sys.argv[1])
soundfile.write(sys.argv[2], 2 * samples, rate_hz, "FLOAT")
"""
BATCH = """
import os, subprocess, sys, time
from earbench.evaluation.batch.workers import start_workers

def start_a_program(parent_id):
    os.getppid = lambda: parent_id  # as on Windows
    return os.getpid(), subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"]).pid

workers = start_workers(1)
print(os.getpid(), *workers.submit(start_a_program, os.getpid()).result(), flush=True)
time.sleep(300)
"""


def has_ended(process_id):
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(process_id)
        while process.is_running() and (psutil.WINDOWS or process.status() != psutil.STATUS_ZOMBIE):
            if time.monotonic() > deadline:
                process.kill()
                return False
            time.sleep(0.05)
    return True


def test_a_batch_file_is_found_without_its_ending_and_known_with_what_it_runs(study_with, lab, monkeypatch):
    monkeypatch.setenv("PATHEXT", ".COM;.EXE;.BAT;.CMD;.VBS")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    monkeypatch.setenv("OWN_PYTHON", sys.executable)
    line = '@"%OWN_PYTHON%" "%~dp0double.py" %*'
    if sys.platform != "win32":  # The shell reads the script's name from the batch file's own line.
        line = (
            f'#!/bin/sh\n# {line}\nexec "$OWN_PYTHON" $(sed -n \'2s/.*dp0\\([a-z.]*\\).*/\\1/p\' "$0") "$@"'
        )
    (lab / "enhance.bat").write_text(line + "\n")
    (lab / "enhance.bat").chmod(0o755)
    (lab / "double.py").write_text(DOUBLE, encoding="utf-8")
    study = Study(study_with('[conditions.mine]\ncommand = ["./enhance", "{input}", "{output}"]'))
    mine = study.conditions["mine"]
    assert {"double.py", "enhance.bat"} <= set(mine.identity.files_by_name)
    output = render(study.probe, mine, study.cache).signal
    assert output.pascals == pytest.approx(2 * study.probe.mixture().pascals, abs=1e-6)


def test_a_function_may_print_any_letter_and_only_its_own_files_count(study_with, lab, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    code = "import sqlite3\ndef enhance(x, rate_hz):\n    print('α')\n    return 2 * x\n"
    (lab / "mine.py").write_text(code, encoding="utf-8")
    study = Study(study_with('[conditions.mine]\nfunction = "mine.py:enhance"'))
    mine = study.conditions["mine"]
    assert list(mine.identity.files_by_name) == ["mine.py"] and "Lib" not in mine.identity.packages
    assert render(study.probe, mine).signal.pascals == pytest.approx(2 * study.probe.mixture().pascals)


def test_the_environment_is_no_package_and_windows_files_are_not_the_users(monkeypatch):
    """`site.getsitepackages` gives the prefix too on Windows, and a study may lie within that."""
    packages = str(Path(sys.prefix, "Lib", "site-packages"))
    monkeypatch.setattr(site, "getsitepackages", lambda: [sys.prefix, packages])
    assert runpy.run_path(guest.__file__)["PACKAGE_FOLDERS"][:-1] == (packages + os.sep,)
    system = [str(Path(sys.base_prefix, "DLLs", "_ssl.pyd")), r"C:\WINDOWS\System32\kernel32.dll"]
    assert users_own([*system, r"C:\study\mine.py"]) == [r"C:\study\mine.py"]


def test_a_time_limit_also_ends_what_the_program_started(lab, monkeypatch):
    monkeypatch.delattr(os, "killpg", raising=False)
    child = "import os, time; print(os.getpid(), flush=True); time.sleep(300)"
    program = [
        sys.executable,
        "-c",
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])",
    ]
    for timeout_s in (1, 5, 30):  # A busy machine may not have started the child yet.
        with (lab / "log").open("wb") as log, pytest.raises(TimeLimitError):
            Host().run(program, log, called="it", folder=lab, timeout_s=timeout_s)
        if said := (lab / "log").read_text():
            break
    assert has_ended(int(said))


def test_what_cannot_start_and_what_crashes_is_explained(lab):
    (lab / "enhance.py").write_text("print()")
    with pytest.raises(EarbenchError, match=r"enhance\.py cannot be started.*name its interpreter"):
        Host().run([lab / "enhance.py"], subprocess.DEVNULL, called="it", folder=lab, timeout_s=60)
    assert ending(3221225477) == "status 0xC0000005"


def test_a_killed_batch_leaves_no_worker_and_no_program():
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BATCH], **streams) as batch:
        parent, *others = map(int, batch.stdout.readline().split())
        psutil.Process(parent).kill()
        assert list(map(has_ended, others)) == [True, True]
