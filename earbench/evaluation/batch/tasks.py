"""The unit of work that a worker does: one item's cases and metrics in, rows out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.items import Case, Item
from earbench.evaluation.scoring.output_scorer import (
    Options,
    OutputScorer,
    ReferenceWork,
    Result,
    Row,
    failure,
    problem_of,
)


def metrics_of(case: Case, metrics: Sequence[Metric]) -> list[Metric]:
    """Where all hear the same output, only a metric that needs an audiogram is scored for each listener."""
    return [m for m in metrics if case.version or bool(case.listener) == (Needs.AUDIOGRAM in m.needs)]


def rows_of(item: Item, case: Case, results: Mapping[str, Result], **columns: str) -> list[Row]:
    """Turn a metric's result for each channel into rows of the table."""
    place = {"item": item.name, "condition": case.condition, "listener": case.listener, **item.labels}
    return [
        {**place, "channel": channel, "metric": name, **cells, **columns}
        for channel, result in results.items()
        for name, cells in result.items()
    ]


@dataclass(frozen=True)
class Task:
    """Cases of one item go together, so that work on their reference is done once.

    `finished` holds the item's rows from an earlier run; those whose fingerprint still fits are kept.
    """

    item: Item
    cases: tuple[Case, ...]
    metrics: tuple[Metric, ...]
    options: Options
    finished: Sequence[Row] = ()

    def requests(self) -> Iterator[tuple[Case, Metric]]:
        return ((case, metric) for case in self.cases for metric in metrics_of(case, self.metrics))

    @property
    def size(self) -> int:
        return sum(1 for _ in self.requests())

    def singles(self) -> list["Task"]:
        """Split into one task for each case and metric."""
        return [replace(self, cases=(case,), metrics=(metric,)) for case, metric in self.requests()]

    def failed(self, problem: str) -> list[Row]:
        """Return a row with `problem` for all that this task should have given."""
        return [
            row
            for case, metric in self.requests()
            for row in rows_of(self.item, case, {"": failure(metric, problem)})
        ]


def run_task(task: Task) -> list[Row]:
    """Score a task. Whatever goes wrong becomes the problem of the rows that it concerns."""
    work = ReferenceWork(task.item, task.options, task.finished)
    # One audiogram after the other, as the work on a reference is for one; an output is kept until its last use.
    ranks = {hearing: rank for rank, hearing in enumerate(dict.fromkeys(c.hearing for c in task.cases))}
    requests = sorted(task.requests(), key=lambda request: ranks[request[0].hearing])
    uses = Counter((case.condition, case.version) for case, _ in requests)
    scorers: dict[tuple[str, str], OutputScorer | str] = {}
    rows: list[Row] = []
    for case, metric in requests:
        key = case.condition, case.version
        uses[key] -= 1
        if Needs.NO_REFERENCE not in metric.needs and isinstance(work.loaded, str):
            rows += rows_of(task.item, case, {"": failure(metric, work.loaded)})
            continue
        if key not in scorers:
            scorers[key] = _scorer(task, case, work)
        rows += _rows(task.item, case, metric, work, scorers[key] if uses[key] else scorers.pop(key))
    return rows


def _scorer(task: Task, case: Case, work: ReferenceWork) -> OutputScorer | str:
    """Return the output's scorer, or why there is none."""
    alike = (
        other for other in task.cases if (other.condition, other.version) == (case.condition, case.version)
    )
    try:
        return OutputScorer(work, task.item.output(case), [one.hearing for one in alike if one.hearing])
    # A user's function may well call sys.exit.
    except (Exception, SystemExit) as error:
        return problem_of(error)


def _rows(
    item: Item, case: Case, metric: Metric, work: ReferenceWork, scorer: OutputScorer | str
) -> list[Row]:
    if isinstance(scorer, str):
        problem = scorer
    else:
        try:
            return rows_of(item, case, scorer.results(metric, case.hearing), **scorer.output.columns)
        except Exception as error:
            problem = problem_of(error)
    channels = metric.channels(("",) if isinstance(work.loaded, str) else work.loaded.channels)
    return rows_of(item, case, dict.fromkeys(channels, failure(metric, problem)))
