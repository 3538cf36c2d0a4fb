"""What the experimenter can see of a running session, and do to it."""

import math
from collections.abc import Callable
from typing import Any

from earbench.errors import EarbenchError
from earbench.listening.session.session import Session
from earbench.listening.session.store import StoredTrial, history_of
from earbench.listening.test_types.interludes import trial_in_words
from earbench.listening.trials import Procedure, Void


class Supervisor:
    """`heading` holds the facts of the sitting that do not change; `dose_percent` gives the week's dose so far."""

    def __init__(
        self, session: Session, heading: dict[str, Any], dose_percent: Callable[[], float | None]
    ) -> None:
        self._session, self._store = session, session.store
        self._heading, self._dose_percent = heading, dose_percent
        self._notes: set[tuple[str, str]] = set()

    def snapshot(self) -> dict[str, Any]:
        listener, current = self._store.listener, self._session.current
        with self._store.lock:
            trials = [stored for stored in self._store.trials() if stored.id != self._session.unsettled]
        tests, by_name = [], {test.name: test for test in self._session.tests}
        trials = [s for s in trials if s.test in by_name and s.type == by_name[s.test].settings.type]
        for test in self._session.tests:
            history = history_of(trials, test.name)
            done, total = test.progress(listener, history)
            is_current = current is not None and current[0] is test
            tests.append(
                {
                    "name": test.name,
                    "type": test.settings.type,
                    "done": done,
                    "total": total,
                    "current": is_current,
                    "results": [result._asdict() for result in test.running_results(history)],
                }
            )
        return {
            **self._heading,
            "listener": listener.id,
            "group": listener.group,
            "dose_percent": self._dose_percent(),
            "tests": tests,
            "current": current
            and {
                "test": current[0].name,
                **{key: getattr(current[1], key) for key in ("block", "condition", "training")},
            },
            "trials": [_row(by_name[stored.test], stored) for stored in trials if stored.record.trial.block],
            "notes": self._store.notes(),
        }

    def add_note(self, text: str, key: str) -> None:
        """A note that is sent again with its `key`, because the reply was lost, is stored once."""
        if not text.strip():
            raise EarbenchError("The note is empty. Type its text first.")
        with self._store.lock:
            if (text.strip(), key) not in self._notes:
                self._store.add_note(text.strip())
                self._notes.add((text.strip(), key))

    def void_trial(self, id: int, reason: str) -> None:
        self._void(lambda stored: stored.id == id, Void("trial", reason.strip()))

    def void_block(self, test: str, block: str, reason: str) -> None:
        self._void(
            lambda stored: (stored.test, stored.record.trial.block) == (test, block),
            Void("block", reason.strip()),
        )

    def _void(self, is_meant: Callable[[StoredTrial], bool], void: Void) -> None:
        if not void.reason:
            raise EarbenchError("Give a reason; it is stored with the trial.")
        with self._store.lock:
            counting = [stored for stored in self._store.trials() if not stored.record.void]
            meant = list(filter(is_meant, counting))
            if not meant:
                raise EarbenchError("There is no such trial that still counts.")
            if meant[0].test in (test.name for test in self._session.tests if test.learns):
                self._refuse_to_unlearn(meant[0].test, counting)
            self._store.void([stored.id for stored in meant], void)
            self._session.desk.withdrawn.set()

    def _refuse_to_unlearn(self, test: str, counting: list[StoredTrial]) -> None:
        names = [test.name for test in self._session.tests]
        later = names[names.index(test) + 1 :]
        if user := next((s.test for s in counting if s.test in later and s.record.trial.block), None):
            raise EarbenchError(
                f"The test '{user}' has begun with what '{test}' found, which would change. Void its blocks first."
            )


def _row(test: Procedure, stored: StoredTrial) -> dict[str, Any]:
    """`id` only serves to void it. People know a trial by its block and the `number` on the listener's screen."""
    trial, void = stored.record.trial, stored.record.void
    return {
        "id": stored.id,
        "number": trial.number or None,
        "test": stored.test,
        "block": trial.block,
        "condition": trial.condition,
        "snr_db": None if trial.plan.get("snr_db") == math.inf else trial.plan.get("snr_db"),
        **trial_in_words(test, stored.record)._asdict(),
        "underruns": stored.record.answer.underruns,
        "void": void.reason if void else "",
    }
