"""Starts, watches and ends the processes of users' code."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.users_code import guest

DEFAULT_TIMEOUT_S = 60.0
_MOST_TIME_OUTS_IN_A_ROW = 3


class TimeLimitError(EarbenchError):
    """A user's code was stopped for taking too long."""


class RaisedError(EarbenchError):
    """A user's function raised an exception. `text` is what that said."""

    text = ""


@dataclass
class _State:
    process: subprocess.Popen[bytes] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    time_outs: int = 0


_states: dict[str, _State] = {}


@dataclass
class Host:
    """Runs one step of one condition. A function's process stays warm for as long as its host lives.

    A copy that is sent to a worker starts a process there, which serves all further copies. With
    `starts_afresh`, for a function that keeps a state, each call gets a new process.
    """

    _token: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)
    starts_afresh: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        weakref.finalize(self, _dismiss, self._token)

    @property
    def _state(self) -> _State:
        return _states.setdefault(self._token, _State())

    def files_read(self) -> set[str]:
        """Those that the function has read so far, but not written."""
        return self._state.read - self._state.written

    def files_written(self) -> set[str]:
        return self._state.written

    def call(
        self,
        file: Path,
        function: str,
        arguments: Sequence[object] | None,
        keywords: Mapping[str, object],
        *,
        called: str,
        folder: Path,
        timeout_s: float,
        audiogram: np.ndarray | None = None,
    ) -> np.ndarray:
        """Call a function of a Python file, which runs in `folder`. `called` names it in messages.

        `audiogram` has a row of frequencies and a row of thresholds.
        """
        with (state := self._state).lock:
            if self.starts_afresh:
                _close(state.process)
            if state.process is None or state.process.poll() is not None:
                command = [sys.executable, "-P", guest.__file__, str(file)]
                state.process = _start(command, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with self._watching(state.process, called, timeout_s):
                reply = _exchange(state.process, (function, arguments, dict(keywords), audiogram), called)
            state.read |= reply["read"]
            state.written = reply["written"] | state.written
        if "error" in reply:
            place, kind, text = reply["error"]
            error = RaisedError(f"{called} failed ({place or file.name}): {kind}: {text}")
            error.text = text
            raise error
        return reply["value"]

    def parameters(self, file: Path, function: str, *, folder: Path, timeout_s: float) -> dict[str, str]:
        """Load a function without calling it. `guest` says how its parameters are described."""
        return json.loads(
            self.call(file, function, None, {}, called=function, folder=folder, timeout_s=timeout_s).item()
        )

    def run(
        self, command: Sequence[str | Path], log: Any, *, called: str, folder: Path, timeout_s: float
    ) -> int:
        """Run a program to its end, with all that it prints in the file `log`, and return its status."""
        process = _start(command, folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        with self._watching(process, called, timeout_s):
            status = process.wait()
        _end(process)
        return status

    @contextmanager
    def _watching(self, process: subprocess.Popen[bytes], called: str, timeout_s: float) -> Iterator[None]:
        """End the process at its time limit, or if the block is left in any way but the usual."""
        state, is_late = self._state, threading.Event()

        def stop() -> None:
            is_late.set()
            _end(process)

        limit = f"its time limit of {timeout_s:g} s"
        timer = threading.Timer(min(timeout_s, threading.TIMEOUT_MAX), stop)
        timer.daemon = True
        try:
            if state.time_outs >= _MOST_TIME_OUTS_IN_A_ROW:
                raise TimeLimitError(
                    f"{called} was given up, having passed {limit} {state.time_outs} times in a row. "
                    "Raise timeout_s if it needs longer."
                )
            timer.start()
            yield
            if is_late.is_set():
                raise TimeLimitError
            state.time_outs = 0
        except BaseException:
            _end(process)
            if not is_late.is_set():
                raise
            state.time_outs += 1
            raise TimeLimitError(
                f"{called} was stopped at {limit}. Raise timeout_s if it needs longer."
            ) from None
        finally:
            timer.cancel()


def asks_for_audiogram(parameters: Mapping[str, str], settings: Mapping[str, object]) -> bool:
    """A parameter that has a value already, as a setting or by default, is the function's own affair."""
    return parameters.get("audiogram") in ("required", "none") and "audiogram" not in settings


def texts_among(value: object) -> Iterator[str]:
    """The texts in a function's settings, which may name files."""
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_among(part)


def ending(status: int) -> str:
    """Say how a process ended, by its status."""
    if status > 0xFFFF:  # Windows names its crashes so.
        return f"status 0x{status:X}"
    return f"status {status}" if status >= 0 else f"the signal “{signal.strsignal(-status)}”"


def _start(command: Sequence[str | Path], folder: Path, **streams: Any) -> subprocess.Popen[bytes]:
    """In a group of its own, where the system has those. What Python prints there is UTF-8 on every system."""
    words = list(map(str, command))
    # Windows hands a batch file to its shell, which would end the command at the & in a folder's name.
    is_batch = words[0].lower().endswith((".bat", ".cmd"))
    line = " ".join(f'"{word}"' if re.search(r"^$|[\s&|<>^(),;]", word) else word for word in words)
    try:
        return subprocess.Popen(
            line if is_batch else words,
            shell=is_batch,
            cwd=folder,
            env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
            start_new_session=True,
            **streams,
        )
    except OSError as error:
        raise EarbenchError(
            f"{words[0]} cannot be started: {error.strerror}. If it is a script, name its interpreter first."
        ) from error


def _exchange(process: subprocess.Popen[bytes], request: object, called: str) -> dict[str, Any]:
    assert process.stdin and process.stdout
    try:
        pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        with suppress(OSError):
            process.stdin.close()
        raise EarbenchError(
            f"{called} ended its process, with {ending(process.wait())}, in place of returning. "
            "Look for an exit or a crash in its compiled code, or for a lack of memory."
        ) from None


def _end(process: subprocess.Popen[bytes]) -> None:
    """With all that it started."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        guest.end_descendants(process.pid)
    process.kill()
    process.wait()


def _dismiss(token: str) -> None:
    _close(_states.pop(token, _State()).process)


def _close(process: subprocess.Popen[bytes] | None) -> None:
    """A guest whose pipe closes ends by itself, and may first close its own files."""
    if process and process.returncode is None:
        with suppress(OSError, ValueError):
            process.communicate()
        _end(process)
