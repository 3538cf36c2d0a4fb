"""Finished audio: items whose conditions are files that were made elsewhere, and are taken as they are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, read_audio
from earbench.stimuli.delay_course import Course
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.output_timing import time_output
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.scene import Scene, SceneRecipe
from earbench.stimuli.signal import Signal

REFERENCE = "reference"
"""The name of the reference among an item's files. No condition may have it."""

LONGEST_S = 900
RAMP_S = 0.005
"""Outside a file, its first and last samples glide to zero in this time."""
SILENCE_S = 0.025
"""Before and after an item, so that the player's own fades lie outside its sound."""


class FinishedFiles(Processor):
    """Begins the chain of a condition whose input is its own file of each item."""

    name = "files"
    causal = False

    place: str
    full_scale_db_spl: float | None

    def apply(self, signal: Signal, context: Context) -> Signal:
        return signal

    def fingerprint(self) -> str:
        return f"files {self.full_scale_db_spl}"

    def describe(self) -> str:
        return f"finished audio from {self.place}"


@dataclass(frozen=True)
class FileSet:
    """One item's files by condition, with any reference first. An error stands where a file cannot be had.

    Without a calibration a sample of 1 is read as 1 Pa, and the level means nothing.
    """

    name: str
    files: Mapping[str, Path | EarbenchError] = field(hash=False)
    full_scale_db_spl: float | None

    @property
    def paths(self) -> dict[str, Path]:
        return {name: file for name, file in self.files.items() if isinstance(file, Path)}

    def only(self, names: Iterable[str]) -> "FileSet":
        wanted = set(names)
        return replace(self, files={name: file for name, file in self.files.items() if name in wanted})

    def read(self, name: str) -> Signal:
        if isinstance(file := self.files[name], EarbenchError):
            raise file
        full_scale = UNIT_FULL_SCALE_DB_SPL if self.full_scale_db_spl is None else self.full_scale_db_spl
        return read_audio(file, full_scale, LONGEST_S)

    def scene(self, level_db_spl: float = 0.0, *, is_matched: bool = False) -> "FinishedScene":
        first = self.read(next(iter(self.files)))
        return FinishedScene(
            **vars(_scene_of(self.name, first)), files=self, level_db_spl=level_db_spl, is_matched=is_matched
        )


@dataclass(frozen=True, kw_only=True)
class FinishedScene(Scene):
    """Its `speech` is the item's first file, which gives all the others their time.

    Files without a calibration are heard at `level_db_spl`: each if it `is_matched`, and else the loudest.
    """

    files: FileSet
    level_db_spl: float
    is_matched: bool

    def course_of(self, name: str | None) -> Course:
        return self._timeline.courses[name] if name else Course(0)

    @property
    def unrelated(self) -> list[str]:
        """The files in which nothing of the first was found."""
        return self._timeline.unrelated

    def placed(self, signal: Signal, course: Course) -> Signal:
        """Lay a signal into the time that all the item's files take together, at the highest of their rates."""
        line = self._timeline
        whole = _with_ramps(course.steadied(signal))
        zero_s = (round(RAMP_S * signal.rate_hz) + course.delay_samples) / signal.rate_hz
        start = round(zero_s * line.rate_hz) + line.start
        return whole.resampled(line.rate_hz).excerpt(start, start + line.sample_count)

    def gain_db(self, heard: Signal) -> float:
        if self.files.full_scale_db_spl is not None:
            return 0.0
        return self.level_db_spl - (loudness_db(heard) if self.is_matched else self._timeline.loudest_db)

    @cached_property
    def _timeline(self) -> "_Timeline":
        courses, times_s, loudnesses_db, rates_hz = {}, [0.0, self.speech.duration_s], [], []
        unrelated: list[str] = []
        for index, name in enumerate(self.files.files):
            signal = _playable(self.files.read(name) if index else self.speech, self.files.paths[name])
            course = Course(0)
            if index:
                timing = time_output(fed=self.speech.resampled(signal.rate_hz), output=signal)
                course, unrelated = timing.common, unrelated + [name] * (not timing.is_found)
            sounding = np.flatnonzero(course.steadied(signal).pascals.any(axis=0))
            times_s += [(n - course.delay_samples) / signal.rate_hz for n in (sounding[0], sounding[-1] + 1)]
            courses[name] = course
            loudnesses_db.append(loudness_db(signal))
            rates_hz.append(signal.rate_hz)
        rate_hz = max(rates_hz)
        start, stop = (round(s * rate_hz) for s in (min(times_s) - SILENCE_S, max(times_s) + SILENCE_S))
        return _Timeline(courses, rate_hz, start, stop - start, max(loudnesses_db), unrelated)


@dataclass(frozen=True)
class _Timeline:
    """`start` counts from the first sample of the item's first file."""

    courses: dict[str, Course]
    rate_hz: int
    start: int
    sample_count: int
    loudest_db: float
    unrelated: list[str]


@dataclass(frozen=True, kw_only=True)
class FinishedRecipe(SceneRecipe):
    """An item that has all its files. `speech` is the longest of them, and `rate_hz` that of the first."""

    files: FileSet
    is_matched: bool

    @property
    def name(self) -> str:
        return self.files.name

    @property
    def labels(self) -> dict[str, str | float]:
        return {"speech": self.name}

    def build(self) -> FinishedScene:
        return self.files.scene(self.speech_db_spl, is_matched=self.is_matched)


def own_file(scene: Scene, condition: str) -> Scene:
    """What goes into a condition's chain: its file of this item."""
    if not isinstance(scene, FinishedScene):
        raise EarbenchError(f"Condition '{condition}' is finished audio, and cannot be given other sounds.")
    is_first = condition == next(iter(scene.files.files))
    return _scene_of(scene.name, scene.speech if is_first else scene.files.read(condition))


def _scene_of(name: str, signal: Signal) -> Scene:
    return Scene(name, signal, signal.with_pascals(np.zeros_like(signal.pascals)), (0, signal.sample_count))


def _playable(signal: Signal, file: Path) -> Signal:
    if not np.isfinite(signal.pascals).all():
        raise EarbenchError(f"{file} holds NaN or infinity. Replace or remove the file.")
    if not signal.pascals.any():
        raise EarbenchError(f"{file} is silent, so there is nothing to play. Replace or remove the file.")
    if len(signal.channels) > 2:
        raise EarbenchError(
            f"{file} has {len(signal.channels)} channels, and headphones take one or two. Save it as it is to be heard."
        )
    return signal


def _with_ramps(signal: Signal) -> Signal:
    """A step from silence would click, and a fade would take the first sound away."""
    count, pascals = round(RAMP_S * signal.rate_hz), signal.pascals
    ramp = np.sin(np.pi / 2 * np.arange(count) / count) ** 2
    return signal.with_pascals(np.hstack([pascals[:, :1] * ramp, pascals, pascals[:, -1:] * ramp[::-1]]))
