"""A note of the scenes that were written as files, so that what comes back is held to the scene that went out."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from earbench.errors import EarbenchError
from earbench.files import digest_of, write_whole
from earbench.stimuli.signal import Signal

_SAMPLES = 24
_TOLERANCE = 1e-3  # Another computer rounds differently.


class WrittenScene(NamedTuple):
    """When a scene's file was written, a few of its samples, and the digests of processed files that were older."""

    time_ns: int
    full_scale_db_spl: float
    pascals: list[float]
    older: list[str]

    @classmethod
    def of(cls, file: Path, heard: Signal, full_scale_db_spl: float, older: list[str]) -> Self:
        return cls(
            file.stat().st_mtime_ns, full_scale_db_spl, [float(f"{x:.5g}") for x in _samples(heard)], older
        )

    def is_of(self, heard: Signal) -> bool:
        return bool(
            np.linalg.norm(_samples(heard) - self.pascals) <= _TOLERANCE * np.linalg.norm(self.pascals)
        )


def note_written(folder: Path, scenes: Mapping[str, WrittenScene]) -> None:
    """A file for each time, so that booths merge by copying."""
    write_whole(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}.json", json.dumps(scenes))


def written_before(processed: Path, stem: str, folder: Path) -> WrittenScene | None:
    """The last version of a scene that is older than a processed file, or else the first."""
    notes = [note for file in sorted(folder.glob("[0-9]*.json")) if stem in (note := _read(file))]
    versions = [WrittenScene(*note[stem]) for note in notes]
    # A copy bears a new time, but keeps its digest.
    time_ns, digest = processed.stat().st_mtime_ns, digest_of(processed)
    older = [version for version in versions if version.time_ns <= time_ns and digest not in version.older]
    return older[-1] if older else next(iter(versions), None)


@lru_cache(maxsize=64)
def _read(file: Path) -> dict[str, list]:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise EarbenchError(f"{file} is damaged ({error}). Restore it from a copy, or delete it.") from error


def _samples(heard: Signal) -> np.ndarray:
    return heard.pascals.sum(axis=0)[np.linspace(0, heard.sample_count - 1, _SAMPLES).astype(int)]
