"""Recordings on disk, as small handles that can be sent to workers."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.audio_files import (
    UNIT_FULL_SCALE_DB_SPL,
    duration_s,
    find_audio,
    only_file,
    open_audio,
    read_audio,
)
from earbench.stimuli.levels import active_level_db_spl
from earbench.stimuli.signal import Signal

BUILT_IN_SPEECH = Path(__file__).parent / "data" / "synthetic_speech"


@dataclass(frozen=True)
class Recording:
    """A named audio file. `stamp` changes with the file, so that nothing stale is kept in memory."""

    name: str
    path: Path
    stamp: tuple[int, int]

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "Recording":
        status = path.stat()
        return cls(name or path.stem, path, (status.st_mtime_ns, status.st_size))

    @property
    def own_rate_hz(self) -> int:
        with open_audio(self.path) as audio:
            return audio.samplerate

    @property
    def duration_s(self) -> float:
        return duration_s(self.path)

    def load(self, rate_hz: int) -> Signal:
        """Read the recording at a rate. Its level means nothing until a scene sets it."""
        return _load(self, rate_hz)

    def active_level_db_spl(self, rate_hz: int) -> float:
        """The active speech level of what `load` returns."""
        return _active_level(self, rate_hz)


def find_recordings(path: Path) -> list[Recording]:
    """List a file, or the audio files below a folder, in order of name."""
    return [Recording.at(only_file(files), item) for item, files in find_audio(path).items()]


@lru_cache(maxsize=64)
def _load(recording: Recording, rate_hz: int) -> Signal:
    signal = read_audio(recording.path, UNIT_FULL_SCALE_DB_SPL)
    if not np.isfinite(signal.pascals).all():
        raise EarbenchError(f"{recording.path} holds NaN or infinity. Replace or remove the file.")
    if not signal.pascals.any():
        raise EarbenchError(f"{recording.path} is silent. Replace or remove the file.")
    return signal.resampled(rate_hz)


@lru_cache(maxsize=4096)
def _active_level(recording: Recording, rate_hz: int) -> float:
    return active_level_db_spl(recording.load(rate_hz))
