"""Gives listeners their places, from which their orders and lists follow."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from earbench.analysis.plan import PURE_TONE_AVERAGES
from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.listener import Listener
from earbench.listening.session.panel import Member, Panel, Unreadable, pool_for
from earbench.listening.session.store import Enrolment, Store
from earbench.listening.test_types.interludes import WithInterludes
from earbench.progress import say
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import GivenHearing, read_hearing
from earbench.stimuli.fibres import NORMAL_FIBRES, GivenFibres
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.planning import plan_of, wanted_variables
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import refuse_unrecorded_changes
from earbench.study.listeners.frozen_plan import record_plan
from earbench.study.listeners.protocol import Protocol, own_gains, protocol_of
from earbench.study.listeners.variables import Variables, checked_variables, read_listeners, unused_columns

_DISCOMFORT_DB_SPL = (40, 140)


@dataclass(frozen=True)
class _Entry:
    """What was said of a listener. All else stays as it is.

    Unless it `may_repeat` what is known, an ID that is in use is taken for a slip.
    """

    group: str | None = None
    audiogram: GivenHearing | None = None
    discomfort_db_spl: float | None = None
    replaces: str | None = None
    place: int | None = None
    variables: Variables = field(default_factory=dict)
    may_repeat: bool = True
    fibres: GivenFibres | None = None


def enrol(
    study: str | Path,
    listener: str,
    *,
    group: str | None = None,
    audiogram: str | Path | None = None,
    fibres: GivenFibres | None = None,
    discomfort_db_spl: float | None = None,
    replaces: str | None = None,
    place: int | None = None,
    variables: Variables | None = None,
    pilot: bool = False,
) -> Listener:
    """Enrol a listener. Until their first sitting, enrolling them again corrects the entry.

    Later it can still change their variables and discomfort level, or add an audiogram that is missing. The first
    real listener freezes the analysis plan.

    Parameters
    ----------
    listener
        A pseudonym.
    group
        One of the study's groups.
    audiogram
        A Bisgaard name, typed thresholds or a file.
    fibres
        The counts of nerve fibres that the model of the nerve is to assume, such as ``"7,0,0"``.
    discomfort_db_spl
        The listener's lowest level of discomfort. It lowers the level ceiling.
    replaces
        A listener who has dropped out, and whose group and place this one takes.
    place
        By default the group's first free place.
    variables
        The study's own, such as `{"age": 67, "sex": "f"}`. An empty value takes one away.
    pilot
        Enrol among the pilot listeners.
    """
    entry = _Entry(
        group, audiogram, discomfort_db_spl, replaces, place, variables or {}, bool(variables), fibres
    )
    [enrolled] = _enrol_all(Study(study), {listener: entry}, pilot)
    if isinstance(audiogram, str | Path) and (unused := unused_columns(audiogram)):
        say(
            f"Note: only the thresholds were taken from {audiogram}, not {listing(unused, most=len(unused))}. "
            "To store further columns as variables, enrol from it as a table."
        )
    return enrolled


def enrol_table(
    study: str | Path, table: str | Path, *, missing: Sequence[str] = (), pilot: bool = False
) -> list[Listener]:
    """Enrol, or correct, every listener of a table. If one is refused, nobody's entry changes.

    Parameters
    ----------
    table
        A CSV, TSV or xlsx file with a column `listener`. Thresholds, and columns that are named like the arguments
        of `enrol`, count as those. Each other column becomes a variable, or is named as left out.
    missing
        Codes for a missing value, such as "-999"; or "none" if a value that looks like one was measured.
    pilot
        Enrol among the pilot listeners.
    """
    entries, notes = read_listeners(
        Path(table).expanduser(), [missing] if isinstance(missing, str) else missing
    )
    enrolled = _enrol_all(Study(study), {name: _Entry(**entry) for name, entry in entries.items()}, pilot)
    for note in notes:
        say(f"Note: {note}")
    return enrolled


def lacking_variables(study: Study, listeners: Sequence[Listener]) -> Iterator[str]:
    """Say who lacks a variable that the plan names."""
    for name in wanted_variables(study, plan_of(study)):
        is_computed = name in PURE_TONE_AVERAGES
        if lacking := [
            one.id
            for one in listeners
            if name not in dict(one.variables) and not (is_computed and one.hearing)
        ]:
            yield f"Note: the analysis plan names {name}, unknown for {listing(lacking)}. Enrol them again with it."


def _enrol_all(study: Study, entries: dict[str, _Entry], pilot: bool) -> list[Listener]:
    """Every entry is checked before the first is stored."""
    panel, tests = Panel(study.data, pool_for(pilot=pilot)), listening_tests(study, required=True)
    protocol = protocol_of(study, tests)
    if not pilot:
        plan_of(study)  # A faulty plan must not be frozen.
    if len({name.casefold() for name in entries}) < len(entries):
        raise EarbenchError(
            "Two IDs differ only in letter case. Spell them alike, or make them clearly different."
        )
    with ExitStack() as locks:
        # One who is not enrolled yet has no session, and a long table would use up the open files.
        for listener in entries:
            if panel.file(listener).exists() or len(entries) == 1:
                locks.enter_context(panel.alone_with(listener))
        locks.enter_context(FileLock(panel.data / panel.pool / ".enrolling.lock"))
        readable, unreadable = panel.readable()
        members = {member.listener.id: member for member in readable}
        if not pilot and not all(name in members and members[name].visits for name in entries):
            refuse_unrecorded_changes(
                study, protocol, [m for n, m in members.items() if m.visits or n not in entries]
            )
        for listener, entry in entries.items():
            try:
                members[listener] = _member(
                    study, tests, protocol, panel, listener, entry, members, unreadable
                )
            except EarbenchError as error:
                raise (
                    EarbenchError(f"Listener {listener}: {error}") if len(entries) > 1 else error
                ) from None
        if not pilot:
            record_plan(study)
        for listener in entries:
            if members[listener].visits:
                with panel.open(listener) as store:
                    store.correct(members[listener].enrolment.listener)
            else:
                Store.create(panel.file(listener), members[listener].enrolment)
    enrolled = [members[listener].enrolment.listener for listener in entries]
    for note in () if pilot else lacking_variables(study, enrolled):
        say(note)
    return enrolled


def _member(
    study: Study,
    tests: Sequence[WithInterludes],
    protocol: Protocol,
    panel: Panel,
    listener: str,
    given: _Entry,
    everyone: dict[str, Member],
    unreadable: Sequence[Unreadable],
) -> Member:
    group, replaces, place, discomfort_db_spl = (
        given.group,
        given.replaces,
        given.place,
        given.discomfort_db_spl,
    )
    hearing = _hearing(given, listener, everyone[listener].listener.hearing if listener in everyone else None)
    if (
        discomfort_db_spl is not None
        and not _DISCOMFORT_DB_SPL[0] <= discomfort_db_spl <= _DISCOMFORT_DB_SPL[1]
    ):
        raise EarbenchError(f"{discomfort_db_spl:g} is no level of discomfort. Give 40 to 140 dB SPL.")
    if damaged := next((one for one in unreadable if one.file.stem == listener), None):
        raise EarbenchError(damaged.problem)
    # A damaged file may be restored, so its place stays taken.
    absent = [
        one.label.listener for one in unreadable if one.label and one.label.listener.id == one.file.stem
    ]
    members = dict(everyone)
    earlier = members.pop(listener, None)
    others = [member.listener for member in members.values()]
    variables = checked_variables(study, given.variables, earlier.listener if earlier else None, others)
    if earlier:
        if earlier.visits:
            return _corrected(earlier, tests, given, hearing, variables)
        group, replaces = group or earlier.listener.group, replaces or earlier.enrolment.replaces
        discomfort_db_spl = discomfort_db_spl or earlier.listener.discomfort_db_spl
    elif panel.file(listener).exists():
        raise EarbenchError(
            f"Listener {listener} has withdrawn. Run `earbench withdraw` again to erase this copy."
        )
    if replaces:
        group, place = _vacated(replaces, members, absent, group, place)
    group = _group(study, group)
    if earlier and place is None and group == earlier.listener.group:
        place = earlier.listener.place
    gone = {replaces, *(member.enrolment.replaces for member in everyone.values())}
    present = [member.listener for member in seated(list(members.values()))]
    place = _free_place([other for other in (*present, *absent) if other.id not in gone], group, place)
    entry = Listener(listener, place, group, hearing, discomfort_db_spl, variables=variables)
    gains: dict[str, list[str]] = {}
    for test in tests:  # Refuses a listener whom a condition cannot be fitted to.
        test.staging.own_conditions(entry)
        gains |= {c.name: own for c in test.staging.conditions if (own := own_gains(c, entry))}
    enrolment = Enrolment(entry, protocol, replaces, gains)
    if earlier:  # A withdrawal then also holds for a booth's copy of the earlier entry.
        enrolment = replace(enrolment, token=earlier.enrolment.token)
    return Member(enrolment, [], [], [])


def _hearing(given: _Entry, listener: str, known: Hearing | None) -> Hearing | None:
    """A new audiogram keeps the fibres that are known, and new fibres keep the audiogram."""
    hearing = known if given.audiogram is None else read_hearing(given.audiogram, listener=listener)
    if hearing is None:
        if given.fibres is not None:
            raise EarbenchError("`fibres` belong to an ear. Give its `audiogram` too, which may be normal.")
        return None
    is_unstated = hearing.fibres is NORMAL_FIBRES  # Normal counts that were read are another object.
    kept = known.fibres if known and is_unstated else None
    return read_hearing(hearing, fibres=kept if given.fibres is None else given.fibres)


def seated(members: Sequence[Member]) -> list[Member]:
    """Those who have not been replaced."""
    replaced = {member.enrolment.replaces for member in members}
    return [m for m in members if m.listener.id not in replaced and not m.gave_up_place]


def _corrected(
    member: Member,
    tests: Sequence[WithInterludes],
    given: _Entry,
    hearing: Hearing | None,
    variables: tuple[tuple[str, float | str], ...],
) -> Member:
    """Only what cannot change the meaning of a stored trial."""
    known = member.enrolment.listener
    entry = replace(
        known,
        hearing=hearing or known.hearing,
        discomfort_db_spl=given.discomfort_db_spl or known.discomfort_db_spl,
        variables=variables,
    )
    is_fixed = known.hearing or any(
        t.core.starts_from_audiogram and member.history(t.name).records for t in tests
    )
    seat = (
        (given.group or known.group).casefold(),
        given.place or known.place,
        given.replaces or member.enrolment.replaces,
    )
    is_moved = seat != (known.group.casefold(), known.place, member.enrolment.replaces)
    if is_moved or (entry == known and not given.may_repeat) or (is_fixed and entry.hearing != known.hearing):
        raise EarbenchError(
            f"Listener {known.id} has begun already, so the entry stays; only `variables` and `discomfort_db_spl` can "
            "change, and a missing `audiogram` can be added before any comfort test. `earbench run` goes on."
        )
    return replace(member, enrolment=replace(member.enrolment, listener=entry))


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
