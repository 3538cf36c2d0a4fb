"""Run earbench's Windows build under Wine: the portable tests, and a PsychoPy sitting on a network share.

    .venv/bin/python tools/under_wine.py [--folder FOLDER] [--only {tests,sitting}] [pytest's arguments]

It is for Debian 12, after `python3 start.py test`, and needs uv and micromamba on the PATH. As root it installs
Wine. The folder takes about 3 GB, and is used again by later runs.
"""

# ruff: noqa: E402 (the tests' helpers are imported from the checkout)
import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from earbench.listening.front_ends.psychopy.familiarisation import cell_rect
from earbench.listening.front_ends.psychopy.widgets import NEXT
from tests import rig
from tests.listening.screens import test_front_end as mushra
from tests.listening.screens.clicking import arrive_at, go_past

PYTHON = "3.11"  # With 3.12, worker processes die under Wine 8, and PsychoPy has no wheels.
LAB = "Müller Łódź"  # Its second word is outside the code page of a western Windows.
SHARE = r"\\labserver\studies"
DEVICE = "Null Output, Windows WASAPI shared"  # Wine refuses exclusive mode.
PORTABLE_TESTS = [
    "tests/platforms",
    "tests/evaluation/test_workers.py::test_a_dying_worker_costs_only_its_row_and_workers_use_one_thread",
    "tests/listening/test_store_formats.py::test_a_new_sitting_migrates_the_file_and_keeps_all_of_it",
    "tests/stimuli/spatial/test_sofa.py",
    "tests/stimuli/test_audio_files.py",
    "tests/study/remote/test_serving.py::test_an_answer_counts_once_however_often_it_comes",
    "tests/study/test_released_study.py::test_it_goes_on_without_an_amendment",
    "tests/study/test_released_study.py::test_its_export_has_every_released_column_and_value",
    "tests/study/test_withdrawal.py::test_all_that_a_merge_left_is_erased_and_nobody_elses",
    "tests/study/test_withdrawal.py::test_a_withdrawal_waits_for_a_command_under_way",
]


class Wine:
    def __init__(self, folder):
        self.folder, self.prefix = folder, folder / "prefix"
        self.python = folder / "venv/Scripts/python.exe"
        self.packages = folder / "venv/Lib/site-packages"
        self.share = self.prefix.joinpath("dosdevices/unc", *SHARE.strip("\\").split("\\"))
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
        }
        self.environment |= {
            "WINEPREFIX": str(self.prefix),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=d;winedbg.exe=d;ucrtbase=n,b",
            "LC_ALL": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }

    def options(self):
        """Python does not start under Wine unless its streams are pipes."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return pipes | {"env": self.environment, "cwd": ROOT, "encoding": "utf-8", "errors": "replace"}

    def run(self, *command):
        """Show what it prints, and stop if it fails."""
        with subprocess.Popen(list(map(str, command)), **self.options()) as process:
            process.stdin.close()
            lines = [line for line in process.stdout if not print(line, end="", flush=True)]
        if process.returncode:
            sys.exit(f"Failed with status {process.returncode}: {' '.join(map(str, command))}")
        return "".join(lines)

    def earbench(self, *arguments):
        """-P, so that the installed wheel runs and not the checkout."""
        return ["wine", str(self.python), "-P", "-m", "earbench", *map(str, arguments)]

    def set_up(self):
        if not shutil.which("wine"):
            self.run("apt-get", "install", "-qq", "--no-install-recommends", "wine", "wine64")
        base = self.folder / "python"
        if not base.exists():
            windows_python = ["--platform", "win-64", "-c", "conda-forge", f"python={PYTHON}"]
            self.run("micromamba", "create", "-qy", "-p", base, *windows_python)
        if not self.python.exists():
            self.run("wineboot", "-i")
            self.run("wine", "winecfg", "-v", "win10")
            # Wine 8 lacks a library that pydantic-core needs.
            exports = self.folder / "prng.def"
            exports.write_text(
                "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
            )
            library = self.prefix / "drive_c/windows/system32/bcryptprimitives.dll"
            self.run("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", library, exports)
            self.run("wine", base / "python.exe", "-m", "venv", "--without-pip", self.folder / "venv")

    def install_earbench(self):
        self.run("uv", "build", "-q", "--wheel", "--clear", "-o", self.folder / "wheel")
        [wheel] = (self.folder / "wheel").glob("*.whl")
        self.run(
            *("uv", "pip", "install", "-q", "--target", self.packages, "--link-mode", "copy"),
            *("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON),
            *("--only-binary", ":all:", "-c", "constraints.txt", "--reinstall-package", "earbench"),
            f"earbench[all,test] @ {wheel.as_uri()}",
            "sofar",
        )
        # Wine 8 lacks a function that pyserial binds when PsychoPy imports it.
        ports = self.packages / "serial/tools/list_ports_windows.py"
        text = ports.read_text().replace("= cfgmgr32.CM_MapCrToWin32Err", "= cfgmgr32.CM_Get_Device_IDW")
        ports.write_text(re.sub(r"(?m)^CM_MapCrToWin32Err\.(argtypes|restype).*", "", text))
        shutil.rmtree(self.share / LAB, ignore_errors=True)
        (self.share / LAB).mkdir(parents=True)


def run_tests(wine, arguments):
    temporary = rf"{SHARE}\{LAB}\tests"
    pytest = [
        "-m",
        "pytest",
        "-v",
        "--tb",
        "short",
        "-m",
        "not rig",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        temporary,
    ]
    wine.run("wine", wine.python, *pytest, *(arguments or PORTABLE_TESTS))


def run_sitting(wine, display, sound_card):
    """From the check-up to the withdrawal. The clicks come from Linux, where the sound is recorded."""
    here, there = wine.share / LAB / "study", rf"{SHARE}\{LAB}\study"
    (here / "speech").mkdir(parents=True)
    burst = 0.1 * np.random.default_rng(0).standard_normal(9600) * np.hanning(9600)
    soundfile.write(here / "speech/α.wav", burst, 16000)
    (here / "study.toml").write_text(mushra.STUDY)

    assert "It is on a network share" in wine.run(*wine.earbench("doctor", there, "--device", DEVICE))
    ratings = [100, 0, 37, 81, 12]
    command = wine.earbench("run", there, "--listener", "L01", "--device", DEVICE)
    with rig.running(command, **wine.options()) as session:
        threading.Thread(target=shutil.copyfileobj, args=(session.stdout, sys.stdout, 1), daemon=True).start()
        go_past(display, "Welcome")
        display.wait_for_title("Set the volume")
        display.click(mushra.PLAY, mushra.LOUDER, NEXT)
        go_past(display, "What you will do")
        display.wait_for_title("Get to know the sounds")
        display.click(*(cell_rect((0, column), 5) for column in range(5)), NEXT)
        go_past(display, "Practice")
        display.wait_for_title("Practice trial")
        mushra.rate(display, ratings)
        go_past(display, "The test begins")
        display.wait_for_title("Trial 1 of 1")
        signals, [gain_db] = mushra.next_signals(here), mushra.stored(here)[1]
        for column, signal in zip(mushra.COLUMNS, signals.values(), strict=True):
            sound_card.forget()
            display.click(column.button)
            rig.wait_for(partial(has_played, sound_card, mushra.at_the_ears(signal, gain_db)), "the stimulus")
        mushra.rate(display, ratings)
        arrive_at(display, "Thank you")
        display.click(NEXT)
        assert session.wait(rig.PATIENCE_S) == 0

    wine.run(*wine.earbench("export", there, "--out", rf"{there}\export"))
    exported = pd.read_csv(here / "export/quality/ratings.csv")
    assert dict(zip(exported["condition"], exported["score"], strict=True)) == dict(
        zip(signals, ratings, strict=True)
    )
    wine.run(*wine.earbench("withdraw", there, "--listener", "L01"))
    assert not [*here.glob("data/listeners/*.sqlite"), *here.glob("export/**/*.csv")]


def has_played(sound_card, expected):
    """Whether the recording holds what Linux computes for the same study, to within rounding."""
    recording, peak = sound_card.recording(), np.abs(expected[:, 0]).argmax()
    starts = np.flatnonzero(np.isclose(recording[:, 0], expected[peak, 0], rtol=1e-5, atol=0)) - peak
    parts = (recording[start : start + len(expected)] for start in starts if start >= 0)
    return any(
        len(part) == len(expected) and np.allclose(part, expected, rtol=1e-5, atol=1e-9) for part in parts
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "wine-for-earbench"))
    parser.add_argument("--only", choices=["tests", "sitting"])
    given, for_pytest = parser.parse_known_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    wine = Wine(given.folder.resolve())
    rig.PATIENCE_S = 300  # Imports are slow under Wine.
    # Wine finds the display and the sound card when its first process starts.
    with (
        tempfile.TemporaryDirectory() as sound_folder,
        rig.virtual_sound_card(Path(sound_folder)) as sound_card,
        rig.virtual_display() as display,
    ):
        wine.environment |= display.environment | {"PULSE_SERVER": sound_card.environment["PULSE_SERVER"]}
        try:
            wine.set_up()
            wine.install_earbench()
            if given.only != "sitting":
                run_tests(wine, for_pytest)
            if given.only != "tests":
                run_sitting(wine, display, sound_card)
        finally:
            subprocess.run(["wineserver", "--kill"], env=wine.environment, check=False)
    print("Passed under Wine.")


if __name__ == "__main__":
    main()
