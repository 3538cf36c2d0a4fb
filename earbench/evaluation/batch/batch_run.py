"""A batch of scores: resumed from its table, spread over workers, and saved as it goes."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from earbench.errors import EarbenchError, FileInUseError
from earbench.evaluation.batch.cluster import Cluster
from earbench.evaluation.batch.ledger import Ledger
from earbench.evaluation.batch.scores_file import alone_with_table, earlier_file
from earbench.evaluation.batch.tasks import Task, metrics_of
from earbench.evaluation.batch.workers import run_here, run_locally, worker_count
from earbench.evaluation.metrics import METRICS, Metric, Needs
from earbench.evaluation.scoring.file_items import FileItem
from earbench.evaluation.scoring.items import Item
from earbench.evaluation.scoring.output_scorer import Options, Row
from earbench.progress import say

MOST_SCORES = 2_000_000
_SAVE_EVERY_S = 1.0
_WORK_PER_SAVE = 50  # so that saving takes a fixed share of the time, however long the table
_TASKS_PER_WORKER = 4
_MOST_CONDITIONS_PER_TASK = 50

_Run = Callable[[Iterable[Task]], Generator[tuple[Task, list[Row]], None, None]]


def run_batch(
    items: Sequence[Item],
    metrics: Sequence[Metric],
    options: Options,
    out: Path | None,
    *,
    jobs: int | None,
    scheduler: str | None = None,
    extra_columns: Sequence[str] = (),
    borrow_from: Path | None = None,
) -> pd.DataFrame:
    """Score every item's cases, write the table to any `out` and return it. `Ledger` says what the table holds."""
    total = sum(len(metrics_of(case, metrics)) for item in items for case in item.cases)
    if total > MOST_SCORES:
        raise EarbenchError(
            f"Items, conditions, listeners and metrics make {total:,} scores, where the limit for one table is "
            f"{MOST_SCORES:,}. Split the work."
        )
    is_one_pair = _is_one_safe_pair(items, metrics)
    with (
        _workers(jobs, scheduler, is_one_pair) as (workers, run),
        alone_with_table(out) if out else nullcontext(),
    ):
        ledger = Ledger(out, items, metrics, extra_columns, borrow_from)
        if out and ledger.set_aside_count:
            say(f"{ledger.set_aside_count} scores that were not asked for now are in {earlier_file(out)}.")
        try:
            with closing(run(_tasks(items, metrics, options, ledger, workers))) as results:
                _collect(results, ledger, total)
        except BaseException:
            if out:
                _save_unless_open(ledger)
                say(f"Stopped: {out} is not complete. The same command goes on from here.")
            raise
        return ledger.save()


def _is_one_safe_pair(items: Sequence[Item], metrics: Sequence[Metric]) -> bool:
    """Others' code, such as PESQ's, may crash, so it always runs in a worker."""
    return (
        len(items) == 1
        and isinstance(items[0], FileItem)
        and len({case.condition for case in items[0].cases}) == 1
        and all(metric == METRICS.get(metric.name) and not metric.package for metric in metrics)
    )


@contextmanager
def _workers(jobs: int | None, scheduler: str | None, is_one_pair: bool) -> Iterator[tuple[int, _Run]]:
    if scheduler is None:
        count = worker_count(jobs)
        yield count, run_here if is_one_pair else partial(run_locally, jobs=count)
    elif jobs is not None:
        raise EarbenchError(
            "`jobs` counts local processes, and `scheduler` uses a cluster's. Give one of them."
        )
    else:
        with closing(Cluster(scheduler, say)) as cluster:
            yield max(cluster.thread_count(), 1), cluster.run


def _collect(results: Iterable[tuple[Task, list[Row]]], ledger: Ledger, total: int) -> None:
    next_save = time.monotonic() + _SAVE_EVERY_S
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task("Scoring", total=total)
        for task, rows in results:
            ledger.add(task.item, rows)
            progress.advance(bar, task.size)
            if (started := time.monotonic()) >= next_save:
                _save_unless_open(ledger)
                next_save = started + max(_SAVE_EVERY_S, _WORK_PER_SAVE * (time.monotonic() - started))


def _save_unless_open(ledger: Ledger) -> None:
    with suppress(FileInUseError):  # Someone looks at the table meanwhile. The journal keeps the rows.
        ledger.save()


def _tasks(
    items: Sequence[Item], metrics: Sequence[Metric], options: Options, ledger: Ledger, workers: int
) -> Iterator[Task]:
    """One task for each item, unless there are too few items to keep the workers busy."""
    # With a model of the ear the reference is half the work, and each part would do that again.
    splits_freely = workers > 1 and not any(Needs.AUDIOGRAM in metric.needs for metric in metrics)
    wanted = math.ceil(workers * (_TASKS_PER_WORKER if splits_freely else 1) / len(items))
    for item in items:
        conditions = list(dict.fromkeys(case.condition for case in item.cases))
        parts = min(max(wanted, math.ceil(len(conditions) / _MOST_CONDITIONS_PER_TASK)), len(conditions))
        finished = ledger.finished_before(item)
        for part in range(parts):
            own = set(conditions[part::parts])
            cases = tuple(case for case in item.cases if case.condition in own)
            yield Task(item, cases, tuple(metrics), options, [r for r in finished if r["condition"] in own])
