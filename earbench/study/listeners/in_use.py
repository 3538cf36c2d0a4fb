"""Keeps a withdrawal and the commands that copy listeners' data from running at once.

Every lock ends with its process, however that ends.
"""

import errno
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from earbench.errors import EarbenchError
from earbench.progress import say
from earbench.study.definition.study import Study

LONGEST_WAIT_S = 30.0
_POLL_S = 0.1


@contextmanager
def unless_read_only() -> Iterator[None]:
    """Leave the block at a write that is not permitted."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


@contextmanager
def taking_turns(study: Study) -> Iterator[None]:
    """One command at a time. A read-only study needs no turns, as nothing in it changes."""
    with ExitStack() as stack:
        with unless_read_only():
            stack.enter_context(FileLock(_folder(study) / "turn"))
        yield


@contextmanager
def using_listeners(study: Study) -> Iterator[None]:
    """Hold off withdrawals. Any number of commands may do so at once."""
    file = _folder(study) / f"{uuid.uuid4().hex}.lock"
    with ExitStack() as stack:
        with taking_turns(study), unless_read_only():
            lock = FileLock(file).acquire()
            stack.callback(_discard, file)
            stack.enter_context(lock)
        yield


@contextmanager
def alone_with_study(study: Study) -> Iterator[None]:
    """Wait for the commands that use listeners' data, and hold off new ones."""
    turn = FileLock(_folder(study) / "turn", timeout=0)
    deadline, has_waited = time.monotonic() + LONGEST_WAIT_S, False
    while not _took_when_idle(turn, _folder(study)):
        if time.monotonic() > deadline:
            raise EarbenchError(
                "Nothing was erased, because another command is working with this study's listeners. "
                "Let it end, or stop it, and withdraw again."
            )
        if not has_waited:
            say("Waiting for another command on this study to end.")
        has_waited = True
        time.sleep(_POLL_S)
    try:
        yield
    finally:
        turn.release()


def _took_when_idle(turn: FileLock, folder: Path) -> bool:
    try:
        turn.acquire()
        for file in folder.glob("*.lock"):
            with FileLock(file, timeout=0):
                pass
            _discard(file)  # Its command was killed.
    except Timeout:
        turn.release()
        return False
    return True


def _discard(lock_file: Path) -> None:
    with suppress(OSError):  # Windows keeps it while another command looks at it.
        lock_file.unlink()


def _folder(study: Study) -> Path:
    return study.workspace / ".locks"
