"""Tries a user's algorithm on one scene, to learn what it is."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.user import UsersCode
from earbench.stimuli.scene import Scene
from earbench.stimuli.users_code.host import TimeLimitError
from earbench.stimuli.users_code.identity import Identity, digests, package_digests, users_own
from earbench.stimuli.users_code.mentions import mentioned_files


def identify(condition: Condition, scene: Scene, folder: Path, is_ours: Callable[[Path], bool]) -> Identity:
    """Run the condition twice. `folder` is the study's, and `is_ours` tells earbench's own files in it."""
    try:
        first = _outcome(condition, scene)
        files = digests(path for step in condition.users_code for path in _files(step, folder, is_ours))
        times = {path: _time_ns(path) for path in files}
        second = _outcome(condition, scene)
    except TimeLimitError as error:
        return Identity(refusal=str(error))
    read = {path for step in condition.users_code for path in step.host.files_read()}
    tools = digests(file for step in condition.users_code for file in step.named()[0] if _is_installed(file))
    return Identity(
        # What it writes when it runs, such as a log, is no part of it.
        files={path: digest for path, digest in files.items() if _time_ns(path) == times[path]},
        packages=package_digests(read) | {Path(path).name: digest for path, digest in tools.items()},
        output=first if first == second else "",
    )


def _outcome(condition: Condition, scene: Scene) -> str:
    """The hash of the output. A failure is no refusal, as other scenes may not meet it."""
    try:
        return render(scene, replace(condition, identity=Identity())).hash
    except EarbenchError as error:
        if isinstance(error.__cause__, TimeLimitError):
            raise error.__cause__ from None
        return "failed"


def _files(step: UsersCode, folder: Path, is_ours: Callable[[Path], bool]) -> list[str]:
    starts, texts = step.named()
    starts = [file.resolve() for file in starts if not _is_installed(file)]
    read = [Path(path).resolve() for path in users_own(step.host.files_read()) if Path(path).is_file()]
    homes = list(dict.fromkeys([folder, *(file.parent for file in starts)]))
    named = mentioned_files(texts, [*starts, *read], homes, is_ours)
    written = {Path(path).resolve() for path in step.host.files_written()}
    return users_own(str(file) for file in {*named, *read} - written)


def _is_installed(file: Path) -> bool:
    """An interpreter or a tool of the system counts as a package."""
    is_on_path = str(file.parent) in os.get_exec_path() and file.suffix.lower() in ("", ".exe")
    return is_on_path or bool(re.fullmatch(r"python[\d.]*(\.exe)?", file.name))


def _time_ns(path: str) -> int | None:
    return Path(path).stat().st_mtime_ns if Path(path).exists() else None
