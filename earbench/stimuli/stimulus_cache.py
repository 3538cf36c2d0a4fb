"""Keeps the output of users' code, each with the files that were loaded to make it."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from earbench.files import replacing
from earbench.stimuli.signal import Signal
from earbench.stimuli.users_code.identity import first_changed

_DAMAGE = OSError, EOFError, ValueError, KeyError, NotImplementedError, zipfile.BadZipFile


def folder_in(cache: Path) -> Path:
    return cache / "stimuli"


def outputs_in(cache: Path) -> dict[str, bool]:
    """Each output by its path, size and time, and whether the files that made it are still the same."""
    found = {}
    for file in sorted(folder_in(cache).glob("*.npz")):
        with suppress(*_DAMAGE), file.open("rb") as stream, np.load(stream) as stored:
            status, loaded = file.stat(), json.loads(str(stored["facts"]))[-1]
            found[f"{file} {status.st_size} {status.st_mtime_ns}"] = not first_changed(loaded)
    return found


def kept(file: Path, rate_hz: int) -> tuple[Signal, list[str]] | None:
    """The signal and its conversions; None if they are missing, damaged, or made with files that have changed."""
    with suppress(*_DAMAGE), file.open("rb") as stream, np.load(stream) as stored:
        channels, conversions, loaded = json.loads(str(stored["facts"]))
        if not first_changed(loaded):
            return Signal(stored["pascals"], rate_hz, tuple(channels)), conversions
    return None


def keep(file: Path, signal: Signal, conversions: Sequence[str], loaded: Mapping[str, str]) -> None:
    with replacing(file) as partial, partial.open("wb") as stream:
        np.savez(stream, pascals=signal.pascals, facts=json.dumps([signal.channels, conversions, loaded]))
