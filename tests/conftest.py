import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

import earbench  # noqa: F401 (before any test imports onnxruntime, whose telemetry it turns off)
from tests import rig

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def unavailable(reason):
    """Skip on a developer's machine; in CI nothing may be skipped."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        unavailable("needs the recordings and reference values in ../shared")
    return folder


@pytest.fixture(scope="session")
def earbench_command():
    """Run the command as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "earbench", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture(scope="session", autouse=True)
def _no_real_rigs(tmp_path_factory):
    """No test reads or changes this computer's own calibrations."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBENCH_RIGS", str(tmp_path_factory.mktemp("rigs")))
        yield


def _require(module, *programs):
    missing = [program for program in programs if shutil.which(program) is None]
    if find_spec(module) is None:
        unavailable("needs the 'lab' extra")
    if missing:
        unavailable(f"needs the programs {', '.join(missing)}")


@pytest.fixture
def display(monkeypatch):
    """A virtual display, which the programs that the test starts will use."""
    _require("psychopy", "Xvfb", "xdotool", "setxkbmap")
    with rig.virtual_display() as display:
        for name, value in display.environment.items():
            monkeypatch.setenv(name, value)
        yield display


@pytest.fixture
def sound_card(monkeypatch, request):
    """A recorded virtual sound card, which the programs that the test starts find as `rig.DEVICE`."""
    _require("sounddevice", "pulseaudio", "pactl", "parec")
    # Not tmp_path, which can be too long for a socket's name.
    channel_count = getattr(request, "param", 2)
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.virtual_sound_card(Path(folder), channel_count) as sound_card,
    ):
        for name, value in sound_card.environment.items():
            monkeypatch.setenv(name, value)
        yield sound_card
