"""A batch's table while it fills: what earlier runs left, what this one has finished, and what is missing."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from earbench.evaluation.batch.scores_file import (
    all_columns,
    earlier_file,
    journal_file,
    read_finished,
    read_journal,
    write_scores,
)
from earbench.evaluation.batch.tasks import metrics_of, rows_of
from earbench.evaluation.metrics import Metric
from earbench.evaluation.scoring.items import Item
from earbench.evaluation.scoring.output_scorer import Row, failure

_PENDING = "Not scored yet: the run was stopped. Run the same command again."
_UNCHECKED = "From an earlier run, and not yet checked against the audio."

_Cells = tuple[Any, ...]
_Request = tuple[str, str, str]
"""A condition, a listener and a metric."""


class Ledger:
    """The table holds what was asked for, in an order that does not depend on the order of work.

    Finished rows of other items, conditions, listeners or metrics move to `NAME.earlier.csv`, and come back
    from there when they are asked for again. `borrow_from` is another table, whose rows are used but left alone.
    Without a `path`, nothing is read or written.
    """

    def __init__(
        self,
        path: Path | None,
        items: Sequence[Item],
        metrics: Sequence[Metric],
        extra_columns: Sequence[str],
        borrow_from: Path | None = None,
    ) -> None:
        self._path, self._items, self._metrics = path, items, metrics
        self._columns = all_columns(extra_columns)
        self._metric_of = {row: metric.name for metric in metrics for row in metric.rows}
        self._done: dict[str, list[_Cells]] = {}
        self._unchecked: dict[str, list[_Cells]] = {}
        self.set_aside_count = 0
        if path:
            self._resume(path, extra_columns, borrow_from)

    def _resume(self, path: Path, extra_columns: Sequence[str], borrow_from: Path | None) -> None:
        items, metrics = self._items, self._metrics
        own = self._latest(
            read_finished(earlier_file(path), extra_columns),
            read_finished(path, extra_columns),
            read_journal(path),
        )
        borrowed = self._latest(read_finished(borrow_from, extra_columns)) if borrow_from else {}
        set_aside: list[_Cells] = []
        for item in items:
            stored = self._by_request(own.pop(item.name, ()))
            offered = self._by_request(borrowed.pop(item.name, ()))
            asked = ((c.condition, c.listener, m.name) for c in item.cases for m in metrics_of(c, metrics))
            if kept := [cells for key in asked for cells in stored.pop(key, offered.get(key, []))]:
                self._unchecked[item.name] = kept
            set_aside += chain(*stored.values())
        set_aside += chain(*own.values())
        self.set_aside_count = len(set_aside)
        if set_aside:
            write_scores(set_aside, earlier_file(path), self._columns)
        self.save()
        if not set_aside:
            earlier_file(path).unlink(missing_ok=True)

    def finished_before(self, item: Item) -> list[Row]:
        return [self._unpacked(cells) for cells in self._unchecked.get(item.name, ())]

    def add(self, item: Item, rows: list[Row]) -> None:
        """Take a task's rows. They are in the journal when this returns, so that a kill loses none."""
        if self._path:
            with journal_file(self._path).open("a", encoding="utf-8") as journal:
                journal.write(json.dumps(rows) + "\n")
        added = list(map(self._packed, rows))
        self._done[item.name] = self._done.get(item.name, []) + added
        requests, earlier = self._by_request(added), self._by_request(self._unchecked.pop(item.name, ()))
        if rest := [cells for key, each in earlier.items() if key not in requests for cells in each]:
            self._unchecked[item.name] = rest

    def save(self) -> pd.DataFrame:
        """Write the whole table, with a row for all that is still missing."""
        table = write_scores(chain.from_iterable(map(self._rows, self._items)), self._path, self._columns)
        if self._path:
            journal_file(self._path).unlink(missing_ok=True)
        return table

    def _rows(self, item: Item) -> Iterator[_Cells]:
        unchecked = (
            {**row, **item.labels, "note": f"{_UNCHECKED} {row['note']}".strip()}
            for row in self.finished_before(item)
        )
        known = self._by_request(map(self._packed, unchecked)) | self._by_request(
            self._done.get(item.name, ())
        )
        for case in item.cases:
            for metric in metrics_of(case, self._metrics):
                if rows := known.get((case.condition, case.listener, metric.name)):
                    yield from rows
                else:
                    yield from map(self._packed, rows_of(item, case, {"": failure(metric, _PENDING)}))

    def _latest(self, *sources: Iterable[Row]) -> dict[str, list[_Cells]]:
        """By item. A later source's rows replace those that an earlier one has for the same score."""
        gathered: dict[str, list[_Cells]] = {}
        for source in sources:
            fresh: dict[str, list[_Cells]] = {}
            for row in source:
                note = row["note"].removeprefix(_UNCHECKED).strip()
                fresh.setdefault(row["item"], []).append(self._packed(row | {"note": note}))
            for name, rows in fresh.items():
                merged = self._by_request(gathered.get(name, ())) | self._by_request(rows)
                gathered[name] = list(chain(*merged.values()))
        return gathered

    def _by_request(self, rows: Iterable[_Cells]) -> dict[_Request, list[_Cells]]:
        gathered: dict[_Request, list[_Cells]] = {}
        for cells in rows:
            row = self._unpacked(cells)
            metric = self._metric_of.get(row["metric"]) or row["metric"]
            gathered.setdefault((row["condition"], row["listener"], metric), []).append(cells)
        return gathered

    def _packed(self, row: Row) -> _Cells:
        """A tuple that shares its texts with other rows takes a fifth of a dictionary's memory."""
        cells = map(row.get, self._columns)
        return tuple(sys.intern(cell) if type(cell) is str else cell for cell in cells)

    def _unpacked(self, cells: _Cells) -> Row:
        return dict(zip(self._columns, cells, strict=True))
