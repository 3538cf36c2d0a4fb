"""Renders the trials that may come next while the listener is busy with this one."""

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Self

from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.trials import History, Prepared, Procedure, Record, Trial

_WAITED_FOR = 0


@dataclass(frozen=True)
class Rendering:
    make: Callable[[], Prepared]
    future: Future[Prepared] = field(default_factory=Future)


class Renderer:
    """One thread renders everything, so a user's processor never runs twice at once. Listeners may share it."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._waiting: PriorityQueue[tuple[int, int, Rendering]] = PriorityQueue()
        self._turns = count()

    def queue(self, rendering: Rendering, rank: int) -> None:
        """The lowest rank goes first. What is queued again is still made only once."""
        self._waiting.put((rank, next(self._turns), rendering))
        self._worker.submit(self._make_one)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        while not self._waiting.empty():
            self._waiting.get()[2].future.cancel()

    def _make_one(self) -> None:
        rendering = self._waiting.get()[2]
        if not rendering.future.done() and rendering.future.set_running_or_notify_cancel():
            try:
                rendering.future.set_result(rendering.make())
            except BaseException as error:
                rendering.future.set_exception(error)


class RenderAhead:
    """For one listener. `pending` holds the trials that can follow, by their `name_of`."""

    def __init__(self, renderer: Renderer | None = None) -> None:
        self._renderer = renderer or Renderer()
        self.pending: dict[str, Rendering] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def prepare(self, test: Procedure, trial: Trial, listener: Listener, history: History) -> Prepared:
        """Return this trial, and begin on those that can follow it."""
        others, self.pending = dict(self.pending), {}
        wanted = others.pop(name_of(test, trial), None) or Rendering(partial(test.prepare, trial, listener))
        for unwanted in others.values():
            unwanted.future.cancel()
        self._renderer.queue(wanted, _WAITED_FOR)
        prepared, pending = wanted.future.result(), {}
        for values in test.possible_answers(trial):
            following = test.next_trial(
                listener, history.plus(Record(trial, prepared.played, Answer(values)))
            )
            if following and (name := name_of(test, following)) not in pending:
                pending[name] = Rendering(partial(test.prepare, following, listener))
                self._renderer.queue(pending[name], len(pending))
        self.pending = pending
        return prepared


def name_of(test: Procedure, trial: Trial) -> str:
    return json.dumps([test.name, vars(trial)], default=repr)
