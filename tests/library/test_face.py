"""The public names load lazily, and are typed for a program outside earbench."""

import subprocess
import sys
from pathlib import Path

import pytest

import earbench

PROGRAM = """
import numpy as np
import earbench

signal: earbench.Signal = earbench.processor("wiener")(earbench.read_audio("a.wav", 100))
value: float = earbench.metrics.stoi(reference=signal, processed=np.ones(9), rate_hz=16000)
earbench.score(reference=[signal], processed={"a": [np.ones(9)], "b": "folder"}, metrics=["snr", earbench.metrics.stoi])
earbench.scoer  # wrong
earbench.metrics.stio  # wrong
earbench.metrics.stoi(signal, signal)  # wrong
earbench.simulate("study.toml", listeners="3")  # wrong
text: str = earbench.metrics.stoi(processed=signal)  # wrong
"""


def test_importing_loads_nothing_heavy_and_every_name_is_there():
    code = "import sys, earbench; print(*sys.modules)"
    assert "numpy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    wanted = {
        "Signal",
        "read_audio",
        "write_audio",
        "read_hearing",
        "Metric",
        "Processor",
        "metrics",
        "score",
    }
    assert wanted <= set(dir(earbench))
    assert [name for name in dir(earbench) if not getattr(earbench, name).__doc__] == []


def test_a_type_checker_finds_just_the_mistakes_of_a_users_program(monkeypatch):
    api = pytest.importorskip("mypy.api")
    root = Path(earbench.__file__).parent.parent
    program = Path("program.py").absolute()
    program.write_text(PROGRAM)
    monkeypatch.chdir(root)  # for the project's cache, which spares most of the time
    lines = api.run([str(program)])[0].splitlines()
    found = {
        int(line.split("program.py:")[1].split(":")[0])
        for line in lines
        if "program.py:" in line and ": error" in line
    }
    assert found == {n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
