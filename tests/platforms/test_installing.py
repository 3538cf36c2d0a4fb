"""What is asked of pip on each platform. tools/resolve_wheels.py checks that the wheels exist."""

import importlib.util
import json
import tomllib
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from earbench import errors
from earbench.errors import MissingExtraError

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PINS = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
COMPUTERS = [("win32", "AMD64"), ("darwin", "x86_64"), ("darwin", "arm64"), ("linux", "x86_64")]
EVERYWHERE = pytest.mark.parametrize(("computer", "minor"), list(product(COMPUTERS, (11, 12, 13, 14))))


def asked(lines, computer, minor):
    facts = {"sys_platform": computer[0], "platform_machine": computer[1], "python_version": f"3.{minor}"}
    for wanted in map(Requirement, lines):
        if wanted.name == "earbench":
            for extra in wanted.extras:
                yield from asked(PROJECT["optional-dependencies"][extra], computer, minor)
        elif not wanted.marker or wanted.marker.evaluate(facts):
            yield wanted


@EVERYWHERE
def test_all_needs_no_compiler_and_the_pins_meet_its_bounds(computer, minor):
    wanted = list(asked([*PROJECT["dependencies"], "earbench[all]"], computer, minor))
    pins = [(pin.name, str(pin.specifier).lstrip("=")) for pin in asked(PINS, computer, minor)]
    assert "pesq" not in {each.name for each in wanted}
    assert len(pins) == len(dict(pins))
    assert [
        each for each in wanted for name, pin in pins if name == each.name and pin not in each.specifier
    ] == []


@EVERYWHERE
def test_where_lab_leaves_out_psychopy_the_message_names_a_python_that_has_it(computer, minor, monkeypatch):
    def has_psychopy(minor):
        return "psychopy-lib" in {each.name for each in asked(["earbench[lab]"], computer, minor)}

    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform=computer[0], version_info=(3, minor, 0)))
    message, newest = str(MissingExtraError("A session", "lab")), max(filter(has_psychopy, range(11, 15)))
    assert (f"Install Python 3.{newest}," in message) != has_psychopy(minor)
    assert message.endswith('pip install ".[lab]"')


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (
            {"url": "file:///lab/earbench-1-py3-none-any.whl", "archive_info": {}},
            "file:///lab/earbench-1-py3-none-any.whl",
        ),
        (
            {"url": "file:///lab/clone", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            "git+file:///lab/clone@ab12",
        ),
    ],
)
def test_an_extra_comes_from_the_same_wheel_or_commit(origin, source, tmp_path, monkeypatch):
    (tmp_path / "earbench-1.dist-info").mkdir()
    (tmp_path / "earbench-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert errors.how_to_install("web") == f'Run: pip install "earbench[web] @ {source}"'


@pytest.fixture
def start():
    """start.py, with a pip that fails to build pesq unless `has_compiler`."""
    specification = importlib.util.spec_from_file_location("start", ROOT / "start.py")
    specification.loader.exec_module(start := importlib.util.module_from_spec(specification))
    start.commands, start.has_compiler = [], False

    def run(command, **_):
        start.commands.append(list(map(str, command)))
        return SimpleNamespace(returncode=int("pesq" in start.commands[-1][-1] and not start.has_compiler))

    start.subprocess = SimpleNamespace(run=run)
    return start


@pytest.mark.parametrize("has_compiler", [False, True])
def test_the_demo_runs_without_a_compiler_and_says_what_it_left_out(start, has_compiler, capsys):
    start.has_compiler = has_compiler
    start.demo(["--out", "here"])
    assert start.commands[-1][1:] == ["demo", "--out", "here"]
    assert ("PESQ is left out" in capsys.readouterr().err) != has_compiler


def test_the_message_and_the_manual_build_pesqc2_as_the_tests_do(start):
    command = f"pip install {start.BUILD_PESQC2}"
    assert str(MissingExtraError("A metric", "pesqc2")).endswith(command)
    assert command in (ROOT / "docs/how-to/install.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("folder", ["Miller", "Müller"])
def test_on_windows_no_pth_file_names_a_folder_that_python_would_misread(start, folder):
    start.os, start.ROOT = SimpleNamespace(name="nt"), Path(folder)
    start.install(".")
    assert ("--editable" in start.commands[-1]) == folder.isascii()
