"""Where each listener sat, and whether their answers count. The server, the report and the export all ask here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.listening.events import Happening
from earbench.listening.session.panel import Member
from earbench.listening.test_types.base import Check
from earbench.listening.test_types.headphones import HEADPHONE_CHECK, HeadphoneCheck
from earbench.listening.test_types.interludes import without_interludes
from earbench.listening.test_types.registry import TEST_TYPES
from earbench.study.definition.study import Study
from earbench.wording import counted

BOOTH, REMOTE, BOTH = "booth", "remote", "both"
WHOLE_STUDY = ""


@dataclass(frozen=True)
class Verdict:
    """One listener's `checks` and `venues`, each by test. Those of `WHOLE_STUDY` belong to no one test."""

    checks: Mapping[str, Sequence[Check]]
    venues: Mapping[str, str]

    @property
    def failed(self) -> list[Check]:
        return [check for checks in self.checks.values() for check in checks if not check.passed]

    @property
    def reason(self) -> str:
        return "; ".join(check.detail for check in self.failed)

    @property
    def counts_at_all(self) -> bool:
        """They have begun a test in which they count."""
        return any(map(self.counts_in, self.venues.keys() - {WHOLE_STUDY, HEADPHONE_CHECK}))

    def venue(self, test: str = WHOLE_STUDY) -> str:
        return self.venues.get(test, self.venues[WHOLE_STUDY])

    def counts_in(self, test: str) -> bool:
        """In the booth, a check speaks only for its own test. A remote listener gives up their place, and so all."""
        if self.venue(test) == BOOTH:
            return all(check.passed for check in self.checks.get(test, ()))
        return not self.failed


Verdicts = Mapping[str, Verdict]
"""By listener's ID."""


def verdict_on(study: Study, member: Member, successor: str | None = None) -> Verdict:
    """`successor` has taken the listener's place."""
    at = {visit["sitting"]: visit.get("venue", BOOTH) for visit in member.visits}
    seen = {WHOLE_STUDY: set(at.values())}
    for stored in member.trials:
        seen.setdefault(stored.test, set()).add(at.get(stored.visit, BOOTH))
    checks = {
        WHOLE_STUDY: [
            *HeadphoneCheck.checks(member.history(HEADPHONE_CHECK)),
            *_attention(member, {n for n in at if at[n] == REMOTE}, study.file.remote.most_hurried_percent),
        ]
    }
    for test, type_name in dict.fromkeys((stored.test, stored.type) for stored in member.trials):
        if test != HEADPHONE_CHECK:
            with suppress(EarbenchError):  # The export says that the type is not installed.
                history = without_interludes(member.history(test))
                checks[test] = TEST_TYPES.find(type_name, study.folder).checks(history)
    verdict = Verdict(
        checks, {test: BOTH if len(own) > 1 else min(own, default="") for test, own in seen.items()}
    )
    if member.enrolment.came_by_link and (successor or member.gave_up_place) and not verdict.failed:
        checks[WHOLE_STUDY].append(Check("place", False, f"gave up their place to {successor or 'another'}"))
    return verdict


def verdicts_on(study: Study, members: Sequence[Member]) -> dict[str, Verdict]:
    successors = {member.enrolment.replaces: member.listener.id for member in members}
    return {m.listener.id: verdict_on(study, m, successors.get(m.listener.id)) for m in members}


def venues_in(test: str, members: Sequence[Member], verdicts: Verdicts) -> dict[str, str]:
    """Of those who have begun a test and count in it."""
    own = {member.listener.id: verdicts[member.listener.id] for member in members}
    return {name: one.venue(test) for name, one in own.items() if test in one.venues and one.counts_in(test)}


def refuse_if_all_are_out(verdicts: Verdicts) -> None:
    if out := [f"{listener} ({verdict.reason})" for listener, verdict in verdicts.items() if verdict.failed]:
        raise EarbenchError(
            f"There are no results to report, as screening left out {listing(out, most=4)}. The export has their "
            "trials, and every check in screening.csv. To keep hurried listeners, raise most_hurried_percent."
        )


def has_remote(verdicts: Verdicts) -> bool:
    return any(verdict.venue() in (REMOTE, BOTH) for verdict in verdicts.values())


def checks_table(verdicts: Verdicts) -> pd.DataFrame:
    rows = [
        (listener, test, *check)
        for listener, verdict in verdicts.items()
        for test, checks in verdict.checks.items()
        for check in checks
    ]
    columns = ["listener", "test", "check", "passed", "detail", "withholds_acceptance"]
    return pd.DataFrame(rows, columns=columns).astype({"passed": bool, "withholds_acceptance": bool})


def venues_table(verdicts: Verdicts, sat_in: Mapping[str, Mapping[str, str]]) -> pd.DataFrame | None:
    """None if all sat in a booth. `sat_in` has, by the name of each of a report's results, its listeners' venues."""
    overall = {listener: verdict.venue() for listener, verdict in verdicts.items()}
    rows = [
        (who, name, venue)
        for name, own in {WHOLE_STUDY: overall, **sat_in}.items()
        for who, venue in own.items()
    ]
    return pd.DataFrame(rows, columns=["listener", "results", "venue"]) if has_remote(verdicts) else None


def with_verdicts(tables: Mapping[str, pd.DataFrame], verdicts: Verdicts) -> dict[str, pd.DataFrame]:
    """Give each table of listeners' rows `venue` if anyone was remote, and `screened_out` if anyone was checked.

    A table's name begins with its test's, if it has one.
    """
    is_checked = any(checks for verdict in verdicts.values() for checks in verdict.checks.values())
    marked = dict(tables)
    for name, table in tables.items():
        if "listener" not in table:
            continue
        tests = table["test"] if "test" in table else [name.rpartition("/")[0]] * len(table)
        rows = list(zip(table["listener"], tests, strict=True))
        known = {(listener, test): verdicts[listener] for listener, test in set(rows) if listener in verdicts}
        if has_remote(verdicts) and "venue" in table:  # Only remote sittings store theirs.
            table = table.fillna({"venue": BOOTH})
        elif has_remote(verdicts):
            venues = {row: verdict.venue(row[1]) for row, verdict in known.items()}
            table = table.assign(venue=list(map(venues.get, rows)))
        if is_checked:
            are_out = {row: not v.counts_in(row[1]) if row[1] else bool(v.failed) for row, v in known.items()}
            table = table.assign(screened_out=list(map(are_out.get, rows)))
        marked[name] = table
    return marked


def _attention(member: Member, remote_sittings: set[int], most_percent: float) -> Iterator[Check]:
    answers = [
        record.answer
        for stored in member.trials
        if stored.visit in remote_sittings and stored.test != HEADPHONE_CHECK
        if not ((record := stored.record).void or record.trial.training) and "plays" in record.answer.values
    ]
    if answers:
        remarks = (Happening.UNHEARD, Happening.HURRIED)
        count = sum(any(event.what in remarks for event in answer.events) for answer in answers)
        detail = f"answered {count} of {counted(len(answers), 'trial')} unheard or in a hurry"
        yield Check(
            "attention", 100 * count <= most_percent * len(answers), detail, withholds_acceptance=True
        )
