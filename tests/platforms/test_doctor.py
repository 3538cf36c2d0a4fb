"""The check-up. Sound and display are real in the test marked `rig`, and elsewhere not installed."""

import errno
import shutil
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest
from typer.testing import CliRunner

import earbench
from earbench import errors
from earbench.cli.main import app
from earbench.study.doctor import checkup, study_folder
from earbench.study.doctor.study_folder import folder_diagnoses
from tests.platforms.test_installing import PROJECT
from tests.rig import DEVICE

PAIRED = '[conditions.a]\nprocessor = "unprocessed"\n[conditions.b]\nprocessor = "wiener"\n[tests.t]\ntype = "paired"'


def flagged(folder):
    found = [each for each in folder_diagnoses(folder) if each.state != "ok"]
    assert all(each.remedy for each in found)
    return [f"{each.state}: {each.found}" for each in found]


@pytest.fixture(autouse=True)
def free_gb(monkeypatch):
    disk = SimpleNamespace(free=50e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: disk)
    return lambda gb: setattr(disk, "free", gb * 1e9)


def test_every_extra_for_users_is_checked():
    assert set(checkup.EXTRAS) == set(PROJECT["optional-dependencies"]) - {"all", "docs", "test", "dev"}


def test_the_command_says_what_is_left_out_or_broken_and_which_python_to_use(lab, monkeypatch):
    def load(module):
        if module == "onnxruntime":
            raise ImportError("DLL load failed")

    monkeypatch.setattr(checkup, "find_spec", lambda module: module in ("h5py", "onnxruntime"))
    monkeypatch.setattr(checkup, "import_module", load)
    for module in (errors, checkup):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32", version_info=(3, 12, 0)))
    done = CliRunner().invoke(app, ["doctor", str(lab)])
    said = " ".join(done.stdout.split())
    assert done.exit_code == 1 and said.endswith("Not ready for a session. Mend: Extras.")
    for part in (
        "sessions need Python 3.11",
        "Installed: sofa.",
        "PROBLEM 'lab' is left out",
        "py -3.11 -m venv",
        "note 'pesq' is left out. It is for the PESQ metrics. Installing it takes a C compiler",
        "'onnx' does not load: DLL load failed Install Microsoft's Visual C++",
    ):
        assert part in said


def test_a_plain_folder_passes_and_is_left_as_it_was(lab):
    assert flagged(lab) == [] and list(lab.iterdir()) == []
    with pytest.raises(earbench.EarbenchError, match="does not exist"):
        earbench.doctor(lab / "typo")


@pytest.mark.parametrize("top", ["OneDrive - University", "Dropbox (Lab)", "Mobile Documents", "marked"])
def test_a_synchronised_folder_is_a_problem(tmp_path, top):
    (folder := tmp_path / top / "study").mkdir(parents=True)
    (tmp_path / top / (".stfolder" if top == "marked" else "plain")).mkdir()
    [found] = flagged(folder)
    assert found.startswith(f"problem: It lies in {folder.resolve().parent}, which is synchronised")


def test_a_share_is_noted(lab, monkeypatch):
    mounts = [SimpleNamespace(mountpoint=lab.resolve().anchor, fstype="cifs")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    assert flagged(lab)[0].startswith("note: It is on a network share")
    mounts.append(SimpleNamespace(mountpoint=str(lab.resolve()), fstype="ext4"))
    assert flagged(lab) == []
    assert study_folder._is_on_a_share(PureWindowsPath(r"\\server\share\study"))


@pytest.mark.parametrize(("gb", "found"), [(1, "note: Only 1000 MB"), (0.05, "problem: Only 50 MB")])
def test_little_space_is_told(lab, free_gb, gb, found):
    free_gb(gb)
    assert flagged(lab) == [f"{found} are free."]


def test_a_folder_that_refuses_files_or_long_paths_is_a_problem(lab, monkeypatch):
    def touch(path):
        if len(str(path)) > len(str(lab.resolve())) + 100:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory")

    def refuse(**_):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(type(lab), "touch", touch)
    assert "leaves too few" in flagged(lab)[0]
    monkeypatch.setattr(study_folder, "tempfile", SimpleNamespace(TemporaryDirectory=refuse))
    assert flagged(lab) == [f"problem: A listener's file cannot be stored in {lab}: Access is denied."]


@pytest.mark.skipif(sys.platform == "win32", reason="stands in for a share that ignores flock")
def test_locks_that_hold_nobody_off_are_a_problem(lab, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    assert flagged(lab)[0].startswith("problem: Locks do not work")


@pytest.mark.rig
def test_the_sound_device_and_a_window_are_opened_in_silence(
    study_with, display, sound_card, earbench_command
):
    done = earbench_command("doctor", study_with(PAIRED), "--device", DEVICE)
    said = " ".join(done.stdout.split())
    assert done.returncode == 1 and said.endswith("Mend: Sound."), done.stdout + done.stderr
    for part in (
        "'pulse, ALSA' opens at 48000 Hz",
        "may resample or mix",
        "This study needs known levels. For known levels, run: earbench calibrate",
        "screen 0 has 1280 × 720 pixels",
    ):
        assert part in said
    assert not sound_card.recording().any()
