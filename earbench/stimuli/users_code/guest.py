"""The script that a user's function runs in. It answers calls from `host`, and notes the files that they use.

It imports nothing of earbench, so that it starts quickly and leaves the user's code a clean process.
"""

import faulthandler
import importlib.machinery
import importlib.util
import inspect
import json
import os
import pickle
import queue
import signal
import site
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, BinaryIO, NamedTuple

import numpy as np

# Windows keeps Python's compiled modules in DLLs, and counts the whole environment among the package folders.
STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, str(Path(sys.base_prefix, "DLLs")) + os.sep)
PACKAGE_FOLDERS = tuple(
    folder + os.sep
    for folder in (*site.getsitepackages(), site.getusersitepackages())
    if folder not in site.PREFIXES
)
_NOT_THE_USERS = (*STANDARD_LIBRARY, *PACKAGE_FOLDERS, "<", __file__)
_LONGEST_PATH = 1024
_GRACE_S = 2

_read: set[str] = set()
_written: set[str] = set()


class Audiogram(NamedTuple):
    """One ear's thresholds, as a user's function gets them."""

    frequencies_hz: np.ndarray
    thresholds_db_hl: np.ndarray

    def at(self, frequencies_hz: Any) -> np.ndarray:
        """Interpolate on a logarithmic frequency axis; beyond its ends the audiogram is flat."""
        wanted = np.log(np.maximum(frequencies_hz, 1))
        return np.interp(wanted, np.log(self.frequencies_hz), self.thresholds_db_hl)


def main(file: str) -> None:
    # The pipes move aside, so that what the user's code prints or reads cannot disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable()
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    sys.argv = [file]
    sys.path.insert(0, str(Path(file).parent))
    sys.path.append(str(Path.cwd()))
    _always_compile_users_modules()
    sys.addaudithook(_note_opening)

    module, known_modules, reported = None, set(sys.modules), set[str]()
    has_run = False
    while call := calls.get():
        name, arguments, keywords, audiogram = call
        if audiogram is not None:
            keywords["audiogram"] = Audiogram(*audiogram)
        reply: dict[str, Any] = {}
        try:
            if not has_run:
                sys.settrace(_note_named_files)
            module = module or _load(file)
            function, has_run = _function(module, name), has_run or arguments is not None
            reply["value"] = _plain(
                _parameters(function) if arguments is None else function(*arguments, **keywords)
            )
        except BaseException as error:
            reply["error"] = _explained(error)
        sys.settrace(None)
        sys.stdout.flush()
        for new in sys.modules.keys() - known_modules:
            known_modules.add(new)
            with suppress(Exception):
                _read.add(vars(sys.modules[new])["__file__"] + "")
        reply["read"], reply["written"] = _read - reported, _written
        reported |= reply["read"]
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _listen(requests: BinaryIO, calls: queue.SimpleQueue[Any]) -> None:
    """When earbench ends, however it ends, so does this process, even in the middle of a call."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(requests))
    calls.put(None)
    time.sleep(_GRACE_S)
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    end_descendants(os.getpid())
    os._exit(1)


def end_descendants(process_id: int) -> None:
    """End all that a process has started, without the process groups that Windows lacks."""
    import psutil

    with suppress(psutil.Error):
        for descendant in psutil.Process(process_id).children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()


def _always_compile_users_modules() -> None:
    """Cached bytecode misses an edit that is made within the same second."""
    loader = importlib.machinery.SourceFileLoader
    cached = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        if self.path.startswith(_NOT_THE_USERS):
            return cached(self, name)
        return self.source_to_code(self.get_data(self.path), self.path)

    loader.get_code = get_code  # type: ignore[method-assign, assignment]


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "ctypes.dlopen") and isinstance(arguments[0], str | bytes | os.PathLike):
        writes = event == "open" and arguments[2] & (os.O_APPEND | os.O_TRUNC | os.O_CREAT | os.O_WRONLY)
        (_written if writes else _read).add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100


def _note_named_files(frame: FrameType, event: str, argument: object) -> None:
    """Compiled libraries open files unseen, so a file also counts if the user's code hands its name to one.

    This slows Python down, so it lasts only for the import and the first call.
    """
    caller, place = frame.f_back, frame.f_code.co_filename
    if (
        caller
        and place.startswith(PACKAGE_FOLDERS)
        and not caller.f_code.co_filename.startswith(_NOT_THE_USERS)
    ):
        for value in _flat(frame.f_locals.values()):
            if issubclass(type(value), str | Path) and len(str(value)) < _LONGEST_PATH:
                with suppress(OSError, ValueError):
                    if Path(value).is_file():
                        _read.add(str(Path(value).absolute()))


def _flat(values: Any) -> Iterator[Any]:
    for value in values:
        yield from value[:8] if type(value) is tuple else value.values() if type(value) is dict else (value,)


def _load(file: str) -> ModuleType:
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), Path(file).parents))
    names = [*(package.name for package in reversed(packages)), Path(file).stem]
    if packages and all(map(str.isidentifier, names)) and names[0] not in sys.modules:
        sys.path.insert(0, str(packages[-1].parent))
        return importlib.import_module(".".join(names).removesuffix(".__init__"))
    name = Path(file).stem if Path(file).stem not in sys.modules else "users_algorithm"
    loader = importlib.machinery.SourceFileLoader(name, file)
    specification = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert specification
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    loader.exec_module(module)
    return module


def _function(module: ModuleType, name: str) -> Any:
    if not callable(found := getattr(module, name, None)):
        known = [key for key, value in vars(module).items() if callable(value)]
        advice = "".join(f" Did you mean '{close}'?" for close in get_close_matches(name, known, 1))
        raise NameError(f"{Path(module.__file__ or '').name} has no function '{name}'.{advice}")
    return found


def _parameters(function: Any) -> str:
    """In JSON, for each parameter: "required", "none" or "default" by its default, or "any" for **keywords."""
    found = {}
    for name, each in inspect.signature(function).parameters.items():
        default = "required" if each.default is each.empty else "none" if each.default is None else "default"
        if each.kind is not each.VAR_POSITIONAL:
            found[name] = "any" if each.kind is each.VAR_KEYWORD else default
    return json.dumps(found)


def _plain(value: object) -> np.ndarray:
    """Only arrays travel back, as earbench could not unpack an object of the user's own class."""
    if value is None or (isinstance(value, tuple) and np.isscalar(value[-1])):
        raise TypeError(
            f"it returned {'None' if value is None else 'a tuple'}. Return the samples, or the score, alone."
        )
    array = np.asarray(value)
    return np.full(array.shape, None) if array.dtype.hasobject else array


def _explained(error: BaseException) -> tuple[str, str, str]:
    """The last place in the user's code, the kind of error, and its text."""
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(_NOT_THE_USERS)
    ]
    place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return place, type(error).__name__, str(error)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):  # On Windows, Ctrl+C reaches this process too.
        main(sys.argv[1])
