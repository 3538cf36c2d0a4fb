"""Files that are written whole or not at all, and known by their content."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

PARTIAL_FILES = ".*.partial"
"""The pattern of what a killed command may leave half written."""

_COARSEST_CLOCK_S = 2


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Give a path to write to. It takes the place of `file` if the block ends well."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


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
