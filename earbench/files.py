"""Files that are written whole or not at all, named so that any system takes them, and known by their content."""

import hashlib
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from earbench.errors import FileInUseError

PARTIAL_FILES = ".*.partial"
"""The pattern of what a killed command may leave half written."""

_COARSEST_CLOCK_S = 2
_WAITS_S = (0.01, 0.04, 0.15, 0.3, 0.5)
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\..*)?", re.IGNORECASE)


def is_device_name(name: str) -> bool:
    """Whether Windows takes a file or folder of this name for a device, as it does `AUX` and `con.csv`."""
    return bool(_DEVICE_NAME.fullmatch(name))


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Give a path to write to. It takes the place of `file` if the block ends well."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        _move(partial, file)
    except OSError as error:
        if error.filename in (partial, str(partial)):
            error.filename = str(file)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_if_in_use(files: Iterable[Path]) -> None:
    """Ask before the first of several files is replaced, so that a refusal leaves all as they were."""
    for file in files:
        with suppress(FileNotFoundError):
            _move(file, file)  # This changes nothing, but Windows refuses it for an open file.


def _move(source: Path, target: Path) -> None:
    """Windows replaces no file that is open. A virus scanner or another booth soon lets go; Excel does not."""
    for wait_s in _WAITS_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait_s)
    raise FileInUseError(
        f"{target} is open in another program, or is read-only, and was left as it is. "
        "Close it, and run the same command again."
    )


def write_whole(file: Path, content: str | bytes) -> None:
    """Write a small file so that even a power cut leaves either the old content or the new."""
    with replacing(file) as partial, partial.open("wb") as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
        stream.flush()
        os.fsync(stream.fileno())


def digest_of(file: Path) -> str:
    """The SHA-256 of a file's content. Large weights are read once, and again when they change."""
    status = file.stat()
    # Within a tick of the file system's clock, a second change would leave no trace.
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _COARSEST_CLOCK_S
    stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (_digest if is_settled else _digest.__wrapped__)(file, stamp)


def digest_of_all(files: Iterable[Path]) -> str:
    """One SHA-256 for the contents of several files, in their order."""
    return hashlib.sha256(b"".join(bytes.fromhex(digest_of(file)) for file in files)).hexdigest()


@lru_cache(maxsize=16384)
def _digest(file: Path, stamp: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
