"""Tries a user's algorithm or metric, to learn what it is."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import Condition, cache_file, render, run_chain
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.user import PythonFunction
from earbench.stimuli.scene import Scene
from earbench.stimuli.signal import Signal
from earbench.stimuli.stimulus_cache import keep, kept
from earbench.stimuli.users_code.host import Host, TimeLimitError
from earbench.stimuli.users_code.identity import Identity, digests, package_digests, users_own
from earbench.stimuli.users_code.mentions import mentioned_files

_NEARLY_THE_SAME = 1e-4  # Dither, or the rounding of a graphics card, stays below this share of the output.
_CHANGED = 1e-3
_LONGEST_TRY_S = 3

_Result = TypeVar("_Result", Signal, float)


class Hosted(Protocol):
    """A user's code that runs in a process of its own."""

    @property
    def host(self) -> Host: ...

    def named(self) -> tuple[list[Path], list[str]]: ...


def identify(
    condition: Condition, scene: Scene, folder: Path, cache: Path, is_ours: Callable[[Path], bool]
) -> Identity:
    """Run the condition twice. `folder` is the study's, and `is_ours` tells earbench's own files in it."""
    try:
        identity, first, second = tried(
            condition.users_code, lambda: render(scene, condition).signal, folder, is_ours
        )
    except TimeLimitError as error:
        return Identity(refusal=str(error))
    if first is None or second is None:
        return replace(identity, output="failed")
    if (distance := _distance(first, second)) > _NEARLY_THE_SAME:
        return identity
    if distance:
        first = _as_before(first, cache_file(cache, scene, replace(condition, identity=identity)))
    return replace(identity, output=first.content_hash())


def try_alone(step: PythonFunction, signal: Signal) -> Identity:
    """Outside a study, on the middle of a signal."""
    count = min(signal.sample_count, _LONGEST_TRY_S * signal.rate_hz)
    middle = signal.excerpt(start := (signal.sample_count - count) // 2, start + count)
    return tried([step], lambda: run_chain([step], middle, Context())[0], step.folder, lambda path: False)[0]


def tried(
    steps: Sequence[Hosted], run: Callable[[], _Result], folder: Path, is_ours: Callable[[Path], bool]
) -> tuple[Identity, _Result | None, _Result | None]:
    """What the steps load, and two results of `run`. Steps that keep a state start afresh from now on."""

    def files(written: set[Path]) -> dict[Path, int]:
        found = (file for step in steps for file in _files(step, folder, is_ours, written))
        return {file: file.stat().st_mtime_ns for file in found}

    first, before = _output(run), files(set())
    second, after = _output(run), files(set())
    if first is not None and steps and _distance(first, second) > _NEARLY_THE_SAME:
        # If a new process repeats the first output, the function is not random but keeps a state.
        _start_afresh(steps, True)
        second = _output(run)
        _start_afresh(steps, _distance(first, second) <= _NEARLY_THE_SAME)
    # What it writes when it runs, such as a log, is no part of it.
    written = {file for file, time_ns in after.items() if before.get(file) != time_ns}
    written |= {Path(path).resolve() for step in steps for path in step.host.files_written()}
    tools = digests(file for step in steps for file in step.named()[0] if _is_installed(file))
    identity = Identity(
        files=digests(files(written) if written else after),
        packages=package_digests({path for step in steps for path in step.host.files_read()})
        | {Path(path).name: digest for path, digest in tools.items()},
    )
    return identity, first, second


def _output(run: Callable[[], _Result]) -> _Result | None:
    """A failure is no refusal, as other sounds may not meet it."""
    try:
        return run()
    except TimeLimitError:
        raise
    except EarbenchError as error:
        if isinstance(error.__cause__, TimeLimitError):
            raise error.__cause__ from None
        return None


def _distance(one: Signal | float, other: Signal | float | None) -> float:
    ours, theirs = (np.asarray(each.pascals if isinstance(each, Signal) else each) for each in (one, other))
    if other is None or ours.shape != theirs.shape:
        return np.inf
    return float(np.linalg.norm(ours - theirs) / (np.linalg.norm(ours) or 1))


def _start_afresh(steps: Sequence[Hosted], always: bool) -> None:
    for step in steps:
        step.host.starts_afresh = always


def _as_before(output: Signal, file: Path) -> Signal:
    """An output that never repeats to the last bit is known by the first one like it."""
    if (earlier := kept(file, output.rate_hz)) and _distance(output, earlier[0]) < _CHANGED:
        return earlier[0]
    with suppress(OSError):  # A read-only study caches nothing.
        keep(file, output, (), {})
    return output


def _files(step: Hosted, folder: Path, is_ours: Callable[[Path], bool], written: set[Path]) -> list[Path]:
    starts, texts = step.named()
    starts = [file.resolve() for file in starts if not _is_installed(file)]
    read = [Path(path).resolve() for path in users_own(step.host.files_read())]
    homes = list(dict.fromkeys([folder, *(file.parent for file in starts)]))
    named = mentioned_files(texts, filter(Path.is_file, [*starts, *read]), homes, is_ours, written)
    return list(filter(Path.is_file, map(Path, users_own(map(str, {*named, *read} - written)))))


def _is_installed(file: Path) -> bool:
    """An interpreter or a tool of the system counts as a package."""
    is_on_path = file.parent in map(Path, os.get_exec_path()) and file.suffix.lower() in ("", ".exe")
    return is_on_path or bool(re.fullmatch(r"python[\d.]*(\.exe|\.EXE)?", file.name))
