"""What the experimenter can see of a running session, and do to it."""

import math
from collections.abc import Callable
from typing import Any

from earbench.errors import EarbenchError
from earbench.listening.session.session import Session
from earbench.listening.session.store import StoredTrial, history_of
from earbench.listening.test_types.interludes import question_value
from earbench.listening.trials import Kind, Void


class Supervisor:
    """`heading` holds the facts of the sitting that do not change; `dose_percent` gives the week's dose so far."""

    def __init__(
        self, session: Session, heading: dict[str, Any], dose_percent: Callable[[], float | None]
    ) -> None:
        self._session, self._store = session, session.store
        self._heading, self._dose_percent = heading, dose_percent

    def snapshot(self) -> dict[str, Any]:
        listener, current = self._store.listener, self._session.current
        with self._store.lock:
            trials = [stored for stored in self._store.trials() if stored.id != self._session.unsettled]
        tests = []
        for test in self._session.tests:
            done, total = test.progress(listener, history_of(trials, test.name))
            is_current = current is not None and current[0] is test
            tests.append(
                {
                    "name": test.name,
                    "type": test.settings.type,
                    "done": done,
                    "total": total,
                    "current": is_current,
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
            "trials": [_row(stored) for stored in trials if stored.record.trial.block],
            "notes": self._store.notes(),
        }

    def add_note(self, text: str) -> None:
        if not text.strip():
            raise EarbenchError("The note is empty. Type its text first.")
        self._store.add_note(text.strip())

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


def _row(stored: StoredTrial) -> dict[str, Any]:
    trial, answer, void = stored.record.trial, stored.record.answer, stored.record.void
    values = (
        [question_value(stored.record)]
        if trial.kind == Kind.QUESTION
        else [value for key, value in answer.values.items() if key != "plays"]
    )
    return {
        "id": stored.id,
        "test": stored.test,
        "block": trial.block,
        "condition": trial.condition,
        "key": trial.key,
        "snr_db": None if trial.plan.get("snr_db") == math.inf else trial.plan.get("snr_db"),
        "answer": _worded(values),
        "underruns": answer.underruns,
        "void": void.reason if void else "",
    }


def _worded(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_worded, value))
    return ("✓" if value else "✗") if isinstance(value, bool) else str(value)
