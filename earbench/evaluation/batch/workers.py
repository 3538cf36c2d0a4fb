"""Tasks run in worker processes, where a crash in compiled code or a user's algorithm cannot end a batch."""

import os
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress

import psutil
from loky import ProcessPoolExecutor, cpu_count
from loky.process_executor import TerminatedWorkerError

from earbench.errors import EarbenchError
from earbench.evaluation.batch.tasks import Task, run_task
from earbench.evaluation.scoring.output_scorer import Row
from earbench.stimuli.users_code.guest import end_descendants

# One thread each: the workers already fill the cores, and sums then come out the same for any number of jobs.
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "NUMEXPR_NUM_THREADS",
    ),
    "1",
)
_CRASHED = "The worker process died twice on this row: a crash, or too little memory. Try it with fewer jobs."


def worker_count(jobs: int | None) -> int:
    """Return `jobs`, or by default the number of cores that this process may use."""
    if jobs is not None and jobs < 1:
        raise EarbenchError(
            f"The number of jobs must be 1 or more, not {jobs}. Leave it out to use all cores."
        )
    return jobs or cpu_count()


def start_workers(count: int) -> ProcessPoolExecutor:
    """Processes of one thread each, which end when this one does."""
    return ProcessPoolExecutor(count, initializer=_end_with_parent, initargs=(os.getpid(),), env=_ONE_THREAD)


def run_here(tasks: Iterable[Task]) -> Generator[tuple[Task, list[Row]], None, None]:
    """For work that is shorter than the start of a worker."""
    return ((task, run_task(task)) for task in tasks)


def run_locally(tasks: Iterable[Task], jobs: int) -> Generator[tuple[Task, list[Row]], None, None]:
    """Yield each task with its rows, as they finish."""
    idle: list[ProcessPoolExecutor] = []
    try:
        yield from run_with(idle, tasks, jobs)
    finally:
        for worker in idle:
            worker.shutdown()


def run_with(
    idle: list[ProcessPoolExecutor], tasks: Iterable[Task], jobs: int
) -> Generator[tuple[Task, list[Row]], None, None]:
    """Take workers from `idle` or start them, and leave them there afterwards.

    Each worker has an executor of its own, so that a death is traced to one task and disturbs no other.
    That task is tried again piece by piece, and only a piece that kills its worker again is given up.
    """
    fresh = iter(tasks)
    retries: deque[Task] = deque()
    running: dict[Future, tuple[ProcessPoolExecutor, Task, bool]] = {}
    try:
        while True:
            while len(running) < jobs:
                is_retry = bool(retries)
                task = retries.popleft() if is_retry else next(fresh, None)
                if task is None:
                    break
                worker = idle.pop() if idle else start_workers(1)
                running[_submit(worker, task)] = worker, task, is_retry
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, task, is_retry = running.pop(future)
                if not isinstance(future.exception(), TerminatedWorkerError):
                    idle.append(worker)
                    yield task, future.result()
                    continue
                worker.shutdown(kill_workers=True)
                if is_retry:
                    yield task, task.failed(_CRASHED)
                else:
                    retries.extend(task.singles())
    finally:
        for worker, _, _ in running.values():
            worker.shutdown(kill_workers=True)


def _submit(worker: ProcessPoolExecutor, task: Task) -> Future:
    try:
        return worker.submit(run_task, task)
    except TerminatedWorkerError as error:  # it died while idle
        future: Future = Future()
        future.set_exception(error)
        return future


def _end_with_parent(parent_id: int) -> None:
    """Leave no worker behind when the batch itself is killed, nor a program that one has started."""

    def watch() -> None:
        # Not `os.getppid`, which on Windows goes on naming a parent that has ended.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and (psutil.WINDOWS or parent.status() != psutil.STATUS_ZOMBIE):
                time.sleep(1)
        end_descendants(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
