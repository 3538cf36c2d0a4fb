"""Does one job for each listener: here for a few, and in worker processes for many."""

import uuid
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from earbench.evaluation.batch.workers import start_workers, worker_count
from earbench.listening.test_types.interludes import WithInterludes
from earbench.progress import with_progress
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study

_Result = TypeVar("_Result")
_FEWEST_FOR_WORKERS = 5


def for_each_listener(
    study: Study,
    work: Callable[..., _Result],
    jobs: Sequence[tuple[Any, ...]],
    description: str,
    tests: Sequence[WithInterludes] | None = None,
) -> list[_Result]:
    """`work` takes the study, its tests, and then a job's arguments."""
    if len(jobs) < _FEWEST_FOR_WORKERS:
        tests = tests or listening_tests(study)
        return [work(study, tests, *job) for job in with_progress(jobs, description)]
    call, workers = (study.path.resolve(), uuid.uuid4()), start_workers(min(worker_count(None), len(jobs)))
    try:
        waiting = [workers.submit(_in_worker, call, work, *job) for job in jobs]
        return [each.result() for each in with_progress(waiting, description)]
    finally:
        workers.shutdown(kill_workers=True)


def _in_worker(call: tuple[Path, uuid.UUID], work: Callable[..., _Result], *job: Any) -> _Result:
    return work(*_opened(*call), *job)


@lru_cache(maxsize=1)
def _opened(path: Path, call: uuid.UUID) -> tuple[Study, list[WithInterludes]]:
    """Once per process and call, so that its listeners share what has been rendered."""
    study = Study(path)
    return study, listening_tests(study)
