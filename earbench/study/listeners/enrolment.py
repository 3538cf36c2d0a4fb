"""Gives listeners their places, from which their orders and lists follow."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.listener import Listener
from earbench.listening.session.panel import Member, Panel, pool_for
from earbench.listening.session.store import Enrolment, Store
from earbench.listening.test_types.interludes import WithInterludes
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import read_hearing
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import refuse_unrecorded_changes
from earbench.study.listeners.protocol import own_gains, protocol_of

_DISCOMFORT_DB_SPL = (40, 140)


def enrol(
    study: str | Path,
    listener: str,
    *,
    group: str | None = None,
    audiogram: str | Path | None = None,
    discomfort_db_spl: float | None = None,
    replaces: str | None = None,
    place: int | None = None,
    pilot: bool = False,
) -> Listener:
    """Enrol a listener. Until their first sitting, enrolling them again corrects the entry.

    Later it can still change their discomfort level, or add an audiogram that is missing.

    Parameters
    ----------
    listener
        A pseudonym.
    group
        One of the study's groups.
    audiogram
        A Bisgaard name, typed thresholds or a file.
    discomfort_db_spl
        The listener's lowest level of discomfort. It lowers the level ceiling.
    replaces
        A listener who has dropped out, and whose group and place this one takes.
    place
        By default the group's first free place.
    pilot
        Enrol among the pilot listeners.
    """
    opened = Study(study)
    panel = Panel(opened.data, pool_for(pilot=pilot))
    file = panel.file(listener)
    hearing = None if audiogram is None else read_hearing(audiogram, listener=listener)
    if (
        discomfort_db_spl is not None
        and not _DISCOMFORT_DB_SPL[0] <= discomfort_db_spl <= _DISCOMFORT_DB_SPL[1]
    ):
        raise EarbenchError(f"{discomfort_db_spl:g} is no level of discomfort. Give 40 to 140 dB SPL.")
    tests = listening_tests(opened, required=True)
    protocol = protocol_of(opened, tests)
    with panel.alone_with(listener), FileLock(panel.data / panel.pool / ".enrolling.lock"):
        readable, unreadable = panel.readable()
        members = {member.listener.id: member for member in readable}
        if damaged := next((one for one in unreadable if one.file.stem == listener), None):
            raise EarbenchError(damaged.problem)
        # A damaged file may be restored, so its place stays taken.
        absent = [
            one.label.listener for one in unreadable if one.label and one.label.listener.id == one.file.stem
        ]
        if earlier := members.pop(listener, None):
            if earlier.visits:
                if group or replaces or place:
                    raise _has_begun(listener)
                return _corrected(panel, earlier, tests, hearing, discomfort_db_spl)
            group, replaces = group or earlier.listener.group, replaces or earlier.enrolment.replaces
            hearing, discomfort_db_spl = (
                hearing or earlier.listener.hearing,
                discomfort_db_spl or earlier.listener.discomfort_db_spl,
            )
        elif file.exists():
            raise EarbenchError(
                f"Listener {listener} has withdrawn. Run `earbench withdraw` again to erase this copy."
            )
        if not pilot:
            refuse_unrecorded_changes(opened, protocol, list(members.values()))
        if replaces:
            group, place = _vacated(replaces, members, absent, group, place)
        group = _group(opened, group)
        if earlier and place is None and group == earlier.listener.group:
            place = earlier.listener.place
        gone = {replaces, *(member.enrolment.replaces for member in readable)}
        present = [member.listener for member in seated(list(members.values()))]
        place = _free_place([other for other in (*present, *absent) if other.id not in gone], group, place)
        entry = Listener(listener, place, group, hearing, discomfort_db_spl)
        gains: dict[str, list[str]] = {}
        for test in tests:  # Refuses a listener whom a condition cannot be fitted to.
            test.staging.own_conditions(entry)
            gains |= {c.name: own for c in test.staging.conditions if (own := own_gains(c, entry))}
        enrolment = Enrolment(entry, protocol, replaces, gains)
        if earlier:  # A withdrawal then also holds for a booth's copy of the earlier entry.
            enrolment = replace(enrolment, token=earlier.enrolment.token)
        Store.create(file, enrolment)
    return entry


def seated(members: Sequence[Member]) -> list[Member]:
    """Those who have not been replaced."""
    replaced = {member.enrolment.replaces for member in members}
    return [m for m in members if m.listener.id not in replaced and not m.gave_up_place]


def _corrected(
    panel: Panel,
    member: Member,
    tests: Sequence[WithInterludes],
    hearing: Hearing | None,
    discomfort_db_spl: float | None,
) -> Listener:
    """Only what cannot change the meaning of a stored trial."""
    known = member.enrolment.listener
    entry = replace(
        known,
        hearing=hearing or known.hearing,
        discomfort_db_spl=discomfort_db_spl or known.discomfort_db_spl,
    )
    is_fixed = known.hearing or any(
        t.core.starts_from_audiogram and member.history(t.name).records for t in tests
    )
    if entry == known or (is_fixed and entry.hearing != known.hearing):
        raise _has_begun(known.id)
    with panel.open(known.id) as store:
        store.correct(entry)
    return entry


def _has_begun(listener: str) -> EarbenchError:
    return EarbenchError(
        f"Listener {listener} has begun already, so the entry stays; only `discomfort_db_spl` can change, and a "
        "missing `audiogram` can be added before any comfort test. `earbench run` goes on."
    )


def _vacated(
    replaces: str, members: dict[str, Member], absent: list[Listener], group: str | None, place: int | None
) -> tuple[str, int]:
    known = {one.id: one for one in (*absent, *(member.listener for member in members.values()))}
    if replaces not in known:
        raise EarbenchError(
            f"There is no listener '{replaces}' to replace. The place of a withdrawn listener is free, "
            "and goes to the next one without `replaces`."
        )
    if successor := next((m for m in members.values() if m.enrolment.replaces == replaces), None):
        raise EarbenchError(
            f"The place of {replaces} is not free: {successor.listener.id} has taken it. Replace that listener."
        )
    leaving = known[replaces]
    if (group or leaving.group, place or leaving.place) != (leaving.group, leaving.place):
        raise EarbenchError(
            f"A replacement takes the group and place of {replaces}. Leave out `group` and `place`."
        )
    return leaving.group, leaving.place


def _group(study: Study, group: str | None) -> str:
    groups = {name.casefold(): name for name in study.file.groups}
    if not group and groups:
        raise EarbenchError(
            f"This study has groups. Enrol with `group` set to one of: {listing(groups.values())}."
        )
    if group and group.casefold() not in groups:
        raise EarbenchError(f"The study file has no [groups.{group}]. {suggest(group, groups.values())}")
    return groups[group.casefold()] if group else ""


def _free_place(others: Sequence[Listener], group: str, wanted: int | None) -> int:
    taken = {other.place: other.id for other in others if other.group == group}
    if wanted is None:
        return next(place for place in count(1) if place not in taken)
    if wanted < 1 or wanted in taken:
        raise EarbenchError(f"Place {wanted} is not free. Choose another from 1 up, or leave `place` out.")
    return wanted
