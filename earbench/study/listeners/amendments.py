"""An edit that changes what enrolled listeners hear needs a recorded reason."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError, listing
from earbench.files import replacing
from earbench.listening.own_conditions import with_parameters
from earbench.listening.session.panel import Member, Panel
from earbench.listening.session.store import now
from earbench.listening.test_types.interludes import WithInterludes
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.frozen_plan import plan_records, record_plan
from earbench.study.listeners.protocol import Protocol, differences, own_gains, protocol_of
from earbench.wording import as_typed

AMENDMENT_FORMAT = 1


def amend(study: str | Path, reason: str) -> list[str]:
    """Record the study as it now stands as an amendment, and return what changed. The report lists it.

    A change to the frozen analysis plan needs no amendment, but gets its `reason` from one.
    """
    opened = Study(study)
    tests, (members, _) = listening_tests(opened), Panel(opened.data, "listeners").readable()
    protocol = protocol_of(opened, tests)
    changes = unrecorded_changes(opened, protocol, members)
    if not reason.strip():
        raise EarbenchError("Give the amendment a reason, with `reason`.")
    refuse_what_cannot_go_on(opened, tests, members)
    of_plan = (
        [f"analysis plan: {change}" for change in record_plan(opened, reason.strip())]
        if members and plan_records(opened)
        else []
    )
    if of_plan and not changes:
        return of_plan
    if not changes:
        raise EarbenchError(
            "Nothing that an enrolled listener hears has changed, nor a frozen plan, so there is nothing to amend."
        )
    gains = {member.enrolment.token: _gains_now(opened, protocol, member) for member in members}
    amendment = {"format": AMENDMENT_FORMAT, "time": now(), "reason": reason.strip(), "changes": changes}
    # A file each, so that booths merge by copying.
    file = opened.data / "amendments" / f"{str(amendment['time']).replace(':', '')}.json"
    with replacing(file) as partial:
        text = json.dumps({**amendment, "protocol": protocol, "gains": gains}, indent=1)
        partial.write_text(text, encoding="utf-8")
    return changes + of_plan


def amendments_of(study: Study) -> list[dict[str, Any]]:
    """Oldest first, each with `time`, `reason`, `changes`, `protocol` and `gains`."""
    amendments = []
    for file in sorted((study.data / "amendments").glob("[0-9]*.json")):
        try:
            amendments.append(json.loads(file.read_bytes()))
        except ValueError as error:
            raise EarbenchError(f"{file} is damaged ({error}). Restore it from a copy.") from error
    return amendments


def unrecorded_changes(study: Study, protocol: Protocol, members: Sequence[Member]) -> list[str]:
    """How the study differs from what its listeners were enrolled for, or from its last amendment."""
    last = amendments_of(study)[-1:]
    changes: list[str] = []
    for member in members:
        agreed, gains = member.enrolment.protocol, member.enrolment.gains
        if last and last[0]["time"] > member.enrolment.time:
            agreed, gains = last[0]["protocol"], last[0].get("gains", {}).get(member.enrolment.token, gains)
        changes += differences(agreed, protocol)
        # By place, because an amendment outlasts a withdrawal.
        place = (
            f"place {member.listener.place}{member.listener.group and f' of group {member.listener.group}'}"
        )
        changes += (
            f"conditions.{name}: the gains of the listener at {place} changed"
            for name, present in _gains_now(study, protocol, member).items()
            if gains.get(name, present) != present
        )
    return list(dict.fromkeys(changes))


def refuse_unrecorded_changes(study: Study, protocol: Protocol, members: Sequence[Member]) -> None:
    if changes := unrecorded_changes(study, protocol, members):
        raise EarbenchError(
            f"The study has changed since listeners were enrolled: {listing(changes, most=5)}.\n"
            f'Undo that, or record it: earbench amend {as_typed(study.path)} --reason "why"'
        )


def _gains_now(study: Study, protocol: Protocol, member: Member) -> dict[str, list[str]]:
    gains = {}
    for name in protocol["conditions"]:
        with suppress(EarbenchError):  # Without gains nothing is played, and `run` says why.
            if hashes := own_gains(study.conditions[name], member.listener):
                gains[name] = hashes
    return gains


def refuse_what_cannot_go_on(
    study: Study, tests: Sequence[WithInterludes], members: Sequence[Member]
) -> None:
    """Stored trials, and what was learned from them, must still fit the tests and conditions of their names."""
    for member in members:
        for test in tests:
            with study.at("tests", test.name):
                if types := {t.type for t in member.trials if t.test == test.name} - {test.settings.type}:
                    raise EarbenchError(
                        f"listeners have begun it as a {listing(types)} test. Give the new test a new name."
                    )
                test.next_trial(member.listener, member.history(test.name))
        for learned in member.listener.learned:
            try:
                if learned.condition in study.conditions:
                    with_parameters(study.conditions[learned.condition], json.loads(learned.parameters_json))
            except EarbenchError as error:
                raise EarbenchError(
                    f"What was learned for {member.listener.id} no longer fits: {error}\n"
                    f"Give the changed condition a name other than '{learned.condition}'."
                ) from error
