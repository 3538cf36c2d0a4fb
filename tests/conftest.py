import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

import earbench  # noqa: F401 (before any test imports onnxruntime, whose telemetry it turns off)
from earbench.errors import MissingExtraError
from tests import rig

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def unavailable(reason):
    """Skip on a developer's machine; in CI nothing may be skipped."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require(module):
    """Import a module that comes with an extra. Without it, skip the test or the whole file."""
    if find_spec(module.partition(".")[0]) is None:
        unavailable(f"needs the package {module}, which the 'dev' extra installs")
    return import_module(module)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test in which earbench itself asks for an extra."""
    try:
        return (yield)
    except MissingExtraError as error:
        unavailable(str(error))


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


def _require_lab(module, *programs):
    missing = [program for program in programs if shutil.which(program) is None]
    if find_spec(module) is None:
        unavailable("needs the 'lab' extra")
    if missing:
        unavailable(f"needs the programs {', '.join(missing)}")


@pytest.fixture
def display(monkeypatch):
    """A virtual display, which the programs that the test starts will use."""
    _require_lab("psychopy", "Xvfb", "xdotool", "setxkbmap")
    with rig.virtual_display() as display:
        for name, value in display.environment.items():
            monkeypatch.setenv(name, value)
        yield display


@pytest.fixture
def sound_card(monkeypatch, request):
    """A recorded virtual sound card, which the programs that the test starts find as `rig.DEVICE`."""
    _require_lab("sounddevice", "pulseaudio", "pactl", "parec")
    # Not tmp_path, which can be too long for a socket's name.
    channel_count = getattr(request, "param", 2)
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.virtual_sound_card(Path(folder), channel_count) as sound_card,
    ):
        for name, value in sound_card.environment.items():
            monkeypatch.setenv(name, value)
        yield sound_card
