"""What differs on Windows. Elsewhere a stand-in does as Windows does; tools/under_wine.py runs the real thing."""

import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

from earbench import files

STUDY = """
metrics = "snr"
[material]
speech = "speech.wav"
[scenes]
lead_in_s = 0.5
"""


@pytest.fixture
def lab(tmp_path):
    """A folder whose name troubles code pages, shells and URIs."""
    (folder := tmp_path / "R&D Łódź #1").mkdir()
    return folder


@pytest.fixture
def study_with(lab):
    def write(rest):
        soundfile.write(lab / "speech.wav", np.random.default_rng(0).normal(0, 0.1, 16000), 16000)
        (lab / "study.toml").write_text(STUDY + rest, encoding="utf-8")
        return lab / "study.toml"

    return write


@pytest.fixture
def held_open(monkeypatch):
    """Have a file open as Excel does. CPython's `replace` and `unlink` then fail on Windows with EACCES."""
    monkeypatch.setattr(files, "_WAITS_S", (0, 0))

    @contextmanager
    def hold(file):
        def refusing(call):
            def guarded(*paths, **options):
                if any(Path(path).absolute() == file for path in paths):
                    raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]))
                return call(*paths, **options)

            return guarded

        with file.open("rb"), monkeypatch.context() as patch:
            for name in ("replace", "rename", "unlink") if sys.platform != "win32" else ():
                patch.setattr(os, name, refusing(getattr(os, name)))
            yield

    return hold
