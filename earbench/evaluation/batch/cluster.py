"""Tasks on the workers of a Dask scheduler. Only file names and rows travel: workers read the audio."""

import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import get_ident
from typing import Any
from uuid import uuid4

from loky import ProcessPoolExecutor

from earbench import __version__
from earbench.errors import EarbenchError, MissingExtraError
from earbench.evaluation.batch.tasks import Task
from earbench.evaluation.batch.workers import run_with
from earbench.evaluation.scoring.output_scorer import Row, problem_of

_CONNECT_S = 10
_RECOUNT_S = 2.0
_TASKS_PER_THREAD = 3  # enough that no worker waits, and few enough that the scheduler's memory stays flat
_MOST_TRIES = 3
_LOST = "Workers of the cluster died again and again on this row. Give them more memory or time."

_processes: dict[int, list[ProcessPoolExecutor]] = {}
"""On a Dask worker: each of its threads' idle scoring process."""


class Cluster:
    """A connection to a scheduler. `say` tells the user of a wait."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise MissingExtraError("`scheduler`", "cluster") from None
        self._address, self._say, self._killed = address, say, distributed.KilledWorker
        try:
            if not address.strip():
                raise ValueError("the address is empty")
            self._client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise EarbenchError(
                f"No Dask scheduler answers at '{address}' ({error}). Give the address that `dask scheduler` "
                "prints, such as tcp://127.0.0.1:8786."
            ) from None

    def thread_count(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise self._lost_scheduler() from error

    def run(self, tasks: Iterable[Task]) -> Generator[tuple[Task, list[Row]], None, None]:
        """Yield each task with its rows, as they finish. Workers may come and go meanwhile."""
        fresh = ((task, 1) for task in tasks)
        retries: deque[tuple[Task, int]] = deque()
        running: dict[str, tuple[Any, Task, int]] = {}
        ended: SimpleQueue[Any] = SimpleQueue()
        threads, next_count = -1, 0.0
        while True:
            if time.monotonic() >= next_count:
                before, threads, next_count = threads, self.thread_count(), time.monotonic() + _RECOUNT_S
                if before and not threads:
                    self._say(f"Waiting for workers to join {self._address}.")
            while len(running) < _TASKS_PER_THREAD * max(threads, 1):
                if (upcoming := retries.popleft() if retries else next(fresh, None)) is None:
                    break
                future = self._submit(upcoming[0])
                future.add_done_callback(ended.put)
                running[future.key] = future, *upcoming
            if not running:
                return
            try:
                future, task, tries = running.pop(ended.get(timeout=_RECOUNT_S).key)
            except Empty:
                continue
            try:
                rows = self._rows(future)
            except self._killed:
                if tries < _MOST_TRIES:
                    retries.extend((single, tries + 1) for single in task.singles())
                    continue
                rows = task.failed(_LOST)
            yield task, rows

    def close(self) -> None:
        # Fresh processes for the next run, which may follow a change to a user's code.
        with suppress(Exception):
            self._client.run(_end_idle_processes, on_error="ignore", callback_timeout=_CONNECT_S)
        self._client.close()

    def _submit(self, task: Task) -> Any:
        try:
            return self._client.submit(_score, _Sealed(task), __version__, key=f"earbench-{uuid4().hex}")
        except Exception as error:
            if self._client.status != "running":
                raise self._lost_scheduler() from error
            raise

    def _rows(self, future: Any) -> list[Row]:
        try:
            return future.result()
        except (self._killed, EarbenchError):
            raise
        except CancelledError as error:
            raise self._lost_scheduler() from error
        except Exception as error:
            raise EarbenchError(
                f"The cluster could not run a task ({problem_of(error)}). Start the scheduler and its workers "
                "in the same Python environment as this command."
            ) from error

    def _lost_scheduler(self) -> EarbenchError:
        return EarbenchError(
            f"The scheduler at {self._address} is gone. Finished rows are kept: start it, and run the command again."
        )


class _Sealed:
    """Keeps Dask from searching a task for others to wait for, which takes it apart field by field."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _score(sealed: _Sealed, version: str) -> list[Row]:
    """Each thread of a Dask worker hands its task to a process, as a local run does.

    Threads would share PESQ's and NumPy's global state, and a crash would take the others' tasks with it.
    """
    if version != __version__:
        raise EarbenchError(f"A worker has earbench {__version__}, not {version}. Install the same on all.")
    # Dask's workers are daemons, which may have no children lest these outlive them. Ours end with their parent.
    if multiprocessing.current_process().daemon:
        multiprocessing.current_process().daemon = False
    idle = _processes.setdefault(get_ident(), [])
    return [row for _, rows in run_with(idle, [sealed.task], jobs=1) for row in rows]


def _end_idle_processes() -> None:
    for idle in list(_processes.values()):
        with suppress(IndexError):
            idle.pop().shutdown(wait=False)
