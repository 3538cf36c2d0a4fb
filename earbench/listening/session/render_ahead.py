"""Renders the trials that may come next while the listener is busy with this one."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Self

from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.trials import History, Prepared, Procedure, Record, Trial


class RenderAhead:
    def __init__(self) -> None:
        # One thread renders everything, so a user's processor never runs twice at once.
        self._worker = ThreadPoolExecutor(1)
        self._pending: dict[str, Future[Prepared]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.shutdown(cancel_futures=True)

    def prepare(self, test: Procedure, trial: Trial, listener: Listener, history: History) -> Prepared:
        """Return this trial, and begin on those that can follow it."""
        wanted = self._pending.pop(_name(test, trial), None)
        for unwanted in self._pending.values():
            unwanted.cancel()
        prepared = (wanted or self._worker.submit(test.prepare, trial, listener)).result()
        self._pending = {}
        for values in test.possible_answers(trial):
            following = test.next_trial(
                listener, history.plus(Record(trial, prepared.played, Answer(values)))
            )
            if following and _name(test, following) not in self._pending:
                self._pending[_name(test, following)] = self._worker.submit(test.prepare, following, listener)
        return prepared


def _name(test: Procedure, trial: Trial) -> str:
    return json.dumps([test.name, asdict(trial)])
