"""How far one listener is, from their file alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from earbench.listening.session.panel import Member
from earbench.listening.test_types.headphones import HEADPHONE_CHECK
from earbench.listening.trials import Procedure
from earbench.study.definition.study import Study
from earbench.study.listeners.verdicts import Verdict, verdict_on


@dataclass(frozen=True)
class ListenersCourse:
    """`next_visit` is None once they have finished or failed the headphone check.

    `votes` has the test, item and condition of each of their answers. `last_stored` is a Unix time.
    """

    next_visit: int | None
    last_sitting: dict[str, Any] | None
    verdict: Verdict
    done: int
    total: int
    votes: frozenset[tuple[str, str, str]]
    last_stored: float

    @property
    def is_mid_visit(self) -> bool:
        """Or they have not begun."""
        return self.next_visit is not None and self.next_visit <= (self.last_sitting or {}).get(
            "visit", self.next_visit
        )

    @property
    def is_over(self) -> bool:
        """One who is screened out ends the visit that they have begun, and has no other."""
        return self.next_visit is None or (bool(self.verdict.failed) and not self.is_mid_visit)

    @property
    def failed_headphones(self) -> bool:
        return _has_failed_headphones(self.verdict)


def course_of(study: Study, tests: Sequence[Procedure], member: Member) -> ListenersCourse:
    listener, verdict = member.listener, verdict_on(study, member)
    histories = {test: member.history(test.name) for test in tests if test.name != HEADPHONE_CHECK}
    owed = [test.settings.visit for test, history in histories.items() if test.next_trial(listener, history)]
    counts = [test.progress(listener, history) for test, history in histories.items()]
    votes = frozenset(
        (test.name, str(trial.plan["item"]), trial.condition or str(trial.plan.get("condition", "")))
        for test, history in histories.items()
        for trial in (record.trial for record in history.tasks)
        if "item" in trial.plan and not trial.training
    )
    return ListenersCourse(
        next_visit=None if _has_failed_headphones(verdict) else min(owed, default=None),
        last_sitting=member.visits[-1] if member.visits else None,
        verdict=verdict,
        done=sum(done for done, _ in counts),
        total=sum(total for _, total in counts),
        votes=votes,
        last_stored=member.last_stored,
    )


def _has_failed_headphones(verdict: Verdict) -> bool:
    return any(check.name == "headphones" for check in verdict.failed)
