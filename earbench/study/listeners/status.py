"""Where a study stands."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from earbench.errors import listing
from earbench.listening.playback.dose import weekly_percent
from earbench.listening.session.panel import Panel, pool_for
from earbench.listening.session.store import history_of
from earbench.notebook import ShownInNotebook
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import unrecorded_changes
from earbench.study.listeners.enrolment import seated
from earbench.study.listeners.protocol import protocol_of
from earbench.study.listeners.verdicts import verdicts_on, with_verdicts


@dataclass(frozen=True)
class Status(ShownInNotebook):
    """`progress` has a row per listener and test; `order` is the order of conditions allocated to them.

    `results` has each listener's results so far, in words.
    """

    progress: pd.DataFrame
    warnings: list[str]
    results: pd.DataFrame


def status(study: str | Path, *, simulated: bool = False, pilot: bool = False) -> Status:
    """Say how far each listener is, their results so far, and what needs attention."""
    opened = Study(study)
    panel = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot))
    (members, unreadable), tests = panel.readable(), listening_tests(opened)
    in_seats = {member.listener.id for member in seated(members)}
    rows, results = [], []
    for member in members:
        listener, dose_percent = member.listener, weekly_percent(member.visits)
        for test in tests:
            # Another kind of test may have had this name before.
            history = history_of([t for t in member.trials if t.type == test.settings.type], test.name)
            done, total = test.progress(listener, history)
            results += [
                {"listener": listener.id, "test": test.name, **result._asdict()}
                for result in test.running_results(history)
            ]
            state = (
                "finished"
                if not test.next_trial(listener, history)
                else "begun"
                if history.records
                else "waiting"
            )
            rows.append(
                {
                    "listener": listener.id,
                    "group": listener.group,
                    "place": listener.place,
                    "visit": test.settings.visit,
                    "test": test.name,
                    "state": state if listener.id in in_seats else "replaced",
                    "done": done,
                    "total": total,
                    "voided": sum(record.void is not None for record in history.records),
                    "dose_percent": None if dose_percent is None else round(dose_percent, 1),
                    "order": "" if test.learns else ", ".join(test.core.block_conditions(listener)),
                }
            )
    warnings = [one.notice for one in unreadable] + [
        f"{', '.join(filter(None, (row['listener'], row['test'], row['block'])))}: {row['warning']}"
        for row in results
        if row["warning"]
    ]
    if panel.pool == "listeners" and (
        changes := unrecorded_changes(opened, protocol_of(opened, tests), members)
    ):
        warnings.append(f"Not yet recorded with `earbench amend`: {listing(changes)}.")
    for seat, count in Counter(m.listener.seat for m in seated(members)).items():
        if count > 1:
            sharing = listing(m.listener.id for m in seated(members) if m.listener.seat == seat)
            warnings.append(
                f"{sharing} have the same place, and so the same order. Use `earbench enrol --place` in each booth."
            )
    known = {member.listener.id for member in members} | {one.file.stem for one in unreadable}
    if copies := {file.stem for file in panel.files()} - known:
        warnings.append(
            f"{listing(sorted(copies))} withdrew, but a copy is here. Run `earbench withdraw` again."
        )
    return Status(
        with_verdicts({"": pd.DataFrame(rows)}, verdicts_on(opened, members))[""],
        warnings,
        pd.DataFrame(results, columns=["listener", "test", "block", "condition", "result"]),
    )
