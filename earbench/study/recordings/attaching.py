"""Reads recordings, finds their trials by their markers, and stores each trial's values with its listener."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from earbench.errors import EarbenchError, MissingExtraError, PartlyDoneError, listing
from earbench.listening.events import Happening
from earbench.listening.session.panel import Member, Panel, Pool, pool_for
from earbench.listening.test_types.interludes import WithInterludes
from earbench.physiology.choices import FileChoices, Modality, PupilChoices
from earbench.physiology.formats.opening import open_recordings, recording_files
from earbench.physiology.matching import NoMatch, Onsets, Run, match
from earbench.physiology.pupil_trials import with_unit
from earbench.physiology.recording import NothingToRead, Recording
from earbench.progress import with_progress
from earbench.study.definition.study import Study
from earbench.study.listeners.each_listener import for_each_listener
from earbench.study.listeners.in_use import using_listeners
from earbench.study.listeners.verdicts import REMOTE
from earbench.study.recordings.attached import attached_files, attached_to, simulated_folder, stored_path
from earbench.study.recordings.heard_trials import LABELS, heard_trials, settings_of, times_of
from earbench.study.recordings.trial_values import Measuring, Source
from earbench.wording import counted

_FORMAT = 1


@dataclass
class Account:
    """What became of some files. Those in `passed_over` hold nothing of the wanted kind."""

    lines: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def add(self, other: "Account") -> None:
        for name, own in vars(self).items():
            own += getattr(other, name)

    def note(self, error: EarbenchError, about: object) -> None:
        if isinstance(error, MissingExtraError):
            raise error
        text = str(error) if str(about) in str(error) else f"{about}: {error}"
        (self.passed_over if isinstance(error, NothingToRead) else self.refusals).append(text)


def attach(
    study: str | Path,
    *,
    eeg: str | Path | None = None,
    pupil: str | Path | None = None,
    listener: str | None = None,
    bad_channels: Sequence[str] | None = None,
    simulated: bool = False,
    pilot: bool = False,
) -> list[str]:
    """Store each trial's EEG tracking and pupil dilation, and return lines that sum this up.

    A recording's markers tell whose it is and where its trials lie. If some files do not match, the others are
    attached, and an `EarbenchError` names the rest. The recordings themselves are neither copied nor changed.

    Parameters
    ----------
    study
        The study file, or its folder.
    eeg, pupil
        A recording, or a folder with any number of them. With neither, those that were attached before are read
        again, as is needed after a change to `[physiology]`.
    listener
        Whose the recordings are. By default a file may be anyone's.
    bad_channels
        One listener's EEG channels that are to be left out. They stay so until another list is given.
    simulated, pilot
        The recordings are of these listeners, and not of the real ones.
    """
    opened = Study(study)
    panel, account = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot)), Account()
    given: dict[Modality, str | Path | None] = {"eeg": eeg, "pupil": pupil}
    bad_channels = [bad_channels] if isinstance(bad_channels, str) else bad_channels
    with using_listeners(opened):
        members, wanted = _members(panel, listener), defaultdict[str, dict[Modality, list[Path]]](dict)
        for modality, path in given.items():
            own = Account()
            if path:
                files = _by_listener(opened, modality, Path(path), members, bool(listener), own)
            elif not any(given.values()):
                files = {
                    m.listener.id: found
                    for m in members
                    if (found := attached_files(opened, m.attached, modality))
                }
            else:
                continue
            for name, own_files in files.items():
                wanted[name][modality] = own_files
            account.add(own)
        if (
            bad_channels is not None
            and sum("eeg" in each for each in wanted.values()) != 1
            and not account.refusals
        ):
            raise EarbenchError(
                "`bad_channels` is for one listener's EEG. Give their file as `eeg`, or `listener`."
            )
        if not (wanted or any(given.values())):
            raise EarbenchError(
                "Nothing has been attached yet. Give a recording or a folder as `eeg` or `pupil`."
            )
        # One job for each listener: two at once would lock each other out.
        jobs = [(panel.pool, name, wanted[name], bad_channels) for name in sorted(wanted)]
        done = for_each_listener(opened, _attach_files, jobs, "Recordings")
    accounts = [pair for each in done for pair in each.items()]
    for _, own in accounts:
        account.add(own)
    served = {modality for modality, own in accounts if own.lines}
    if account.refusals or any(path and modality not in served for modality, path in given.items()):
        refusals = "\n".join(dict.fromkeys(account.refusals or account.passed_over))
        if account.lines:
            raise PartlyDoneError("\n".join([*account.lines, "The rest was not attached:", refusals]))
        raise EarbenchError(refusals)
    return [*account.lines, *(f"Passed over: {text}" for text in account.passed_over)]


def sittings_of(member: Member) -> list[Onsets]:
    """Those in the booth that played a sound."""
    times_s = defaultdict[int, list[float]](list)
    for stored in member.trials:
        times_s[stored.visit] += times_of(stored.record, Happening.SOUND_ONSET)
    return [
        Onsets(member.listener.id, visit["sitting"], np.sort(own), visit.get("marker_id", ""))
        for visit in member.visits
        if (own := times_s[visit["sitting"]]) and visit.get("venue") != REMOTE
    ]


def measurings_of(study: Study, tests: Sequence[WithInterludes], member: Member) -> list[Measuring]:
    every = (
        Measuring(study, test.core, member.listener, heard_trials(member, test.name, type(test.core)))
        for test in tests
    )
    return [each for each in every if each.trials]


def attach_to(
    member: Member,
    panel: Panel,
    measurings: Sequence[Measuring],
    modality: Modality,
    files: Sequence[Path],
    bad_channels: Sequence[str] | None = None,
) -> Account:
    """One listener's files. A file that was attached before stays, unless a new one holds any of its trials."""
    account, name = Account(), member.listener.id
    measurings = [each for each in measurings if modality == "pupil" or each.test.has_streams]
    if not measurings:
        needed = "an attention test" if modality == "eeg" else "a test that plays one sound in each trial"
        raise EarbenchError(f"There is nothing to measure, as they have finished no trial of {needed}.")
    study, sources = measurings[0].study, []
    for file in files:
        try:
            found = _sources(study, modality, file, member, panel)
            if not any(each.held_by(source.match, modality) for source in found for each in measurings):
                raise NothingToRead(f"{file} holds no whole trial that is analysed.")
            sources += found
        except EarbenchError as error:
            account.note(error, file)
    for measuring in measurings:
        if not (
            new := {number for source in sources for number in measuring.held_by(source.match, modality)}
        ):
            continue
        test = measuring.test.name
        earlier = attached_to(member, modality, test) or {"recordings": []}
        kept = {study.resolve(each["file"]) for each in earlier["recordings"]}
        kept -= {study.resolve(each["file"]) for each in earlier["recordings"] if new & {*each["trials"]}}
        kept -= {source.recording.file.resolve() for source in sources}
        if lost := [file for file in kept if not file.exists()]:
            raise EarbenchError(
                f"Other trials of test {test} came from {listing(lost)}, which is no longer there. Give a folder with "
                "all of this listener's recordings."
            )
        own = [
            *(source for file in sorted(kept) for source in _sources(study, modality, file, member, panel)),
            *sources,
        ]
        bad = earlier.get("bad_channels", ()) if bad_channels is None else bad_channels
        values = _values(measuring, modality, own, bad)
        with panel.open(name) as store:
            store.attach(modality, test, json.dumps(values, default=lambda array: array.tolist()))
        account.lines += _summary(f"{name}, test {test}, {LABELS[modality]}", values, len(measuring.trials))
    return account


def _attach_files(
    study: Study,
    tests: Sequence[WithInterludes],
    pool: Pool,
    listener: str,
    files: Mapping[Modality, Sequence[Path]],
    bad_channels: Sequence[str] | None,
) -> dict[Modality, Account]:
    panel, accounts = Panel(study.data, pool), {}
    for modality, own in files.items():
        try:
            with panel.alone_with(listener):
                [member] = _members(panel, listener)
                measurings = measurings_of(study, tests, member)
                accounts[modality] = attach_to(member, panel, measurings, modality, own, bad_channels)
        except EarbenchError as error:
            (failed := Account()).note(error, f"Listener {listener}")
            accounts[modality] = Account(refusals=failed.refusals + failed.passed_over)
    return accounts


def _members(panel: Panel, listener: str | None) -> list[Member]:
    if listener:
        with panel.open(listener) as store:
            members = list(filter(None, [panel.member_in(store.file)]))
    else:
        members = panel.readable()[0]
    if not any(map(sittings_of, members)):
        raise EarbenchError(
            f"{f'Listener {listener} has' if listener else f'The listeners in {panel.data / panel.pool} have'} no "
            "timed sounds from the booth, so there is nothing to match a recording with. For others, add "
            "`pilot=True` or `simulated=True`."
        )
    return members


def _by_listener(
    study: Study, modality: Modality, path: Path, members: Sequence[Member], is_one: bool, account: Account
) -> dict[str, list[Path]]:
    """A file that is named after a listener is not opened yet. Its markers must still be theirs."""
    names, files = [member.listener.id for member in members], defaultdict(list)
    sittings = [sitting for member in members for sitting in sittings_of(member)]
    for file in with_progress(recording_files(path), "Finding the listeners"):
        place = str(file.relative_to(path)) if path.is_dir() else file.name
        owners = names if is_one else [name for name in names if _is_named_in(name, place)]
        try:
            for owner in owners if len(owners) == 1 else _owners(_matched(study, modality, file, sittings)):
                files[owner].append(file)
        except EarbenchError as error:
            account.note(error, file)
    return dict(sorted(files.items()))


def _is_named_in(listener: str, place: str) -> bool:
    """A bare number could be anything."""
    word = rf"(?<![^\W_]){re.escape(listener)}(?![^\W_])"
    return not listener.isdigit() and bool(re.search(word, place, re.IGNORECASE))


def _owners(sources: Sequence[Source]) -> list[str]:
    return sorted({run.of.listener for source in sources for run in source.match.runs})


def _sources(study: Study, modality: Modality, file: Path, member: Member, panel: Panel) -> list[Source]:
    if not file.exists():
        raise EarbenchError(f"{file} is no longer there. Give its new place as `{modality}`.")
    try:
        return _matched(study, modality, file, sittings_of(member))
    except NoMatch as error:
        others = [each for other in panel.readable()[0] for each in sittings_of(other)]
        owners = []
        with suppress(EarbenchError):
            owners = _owners(_matched(study, modality, file, others))
        if not owners:
            raise
        raise EarbenchError(
            f"Its markers are those of {listing(owners)}, and not of {member.listener.id}. If the file only has the "
            f"wrong name, rename it, or add `listener={owners[0]}`."
        ) from error


def _matched(study: Study, modality: Modality, file: Path, sittings: Sequence[Onsets]) -> list[Source]:
    """The file's recordings that match. It is refused if none does."""
    choices: FileChoices = study.file.physiology.of(modality)
    if file.resolve().parent == simulated_folder(study).resolve():
        choices = choices.for_any_file()
    sources, errors = [], []
    for recording in open_recordings(file, modality, choices):
        try:
            found = match(recording, sittings, None if choices.marker is None else str(choices.marker))
            if isinstance(choices, PupilChoices):
                recording = with_unit(recording, choices.unit)
            sources.append(Source(recording, found))
        except NoMatch as error:
            errors.append(error)
    if not sources:
        raise errors[0]
    return sources


def _values(
    measuring: Measuring, modality: Modality, sources: Sequence[Source], bad_channels: Sequence[str]
) -> dict[str, Any]:
    study, held, facts = measuring.study, dict[int, tuple[Recording, Run]](), []
    for source in sources:
        recording, runs = source.recording, measuring.held_by(source.match, modality)
        if twice := next((held[number][0] for number in runs if number in held), None):
            remedy = (
                f"Name one as stream in [physiology.{modality}]"
                if twice.file == recording.file
                else "Give only one"
            )
            raise EarbenchError(f"{twice.name} and {recording.name} hold the same trials. {remedy}.")
        held |= {number: (recording, run) for number, run in runs.items()}
        used = sorted({id(run): run for run in runs.values()}.values(), key=lambda run: -len(run.onsets_s))
        if used:
            facts.append(
                {
                    "file": stored_path(study, recording.file),
                    "name": recording.name,
                    "trials": list(runs),
                    "marker": source.match.marker,
                    "markers": sum(len(run.onsets_s) for run in used),
                    "drift_ppm": round(1e6 * used[0].drift, 1),
                    "largest_error_ms": round(1000 * max(run.largest_error_s for run in used), 2),
                    "note": recording.note,
                }
            )
    values = measuring.eeg(held, bad_channels) if modality == "eeg" else measuring.pupil(held)
    settings = settings_of(study, modality, measuring.test.name)
    return {"format": _FORMAT, "settings": settings, "recordings": facts, **values}


def _summary(heading: str, values: dict[str, Any], trial_count: int) -> Iterator[str]:
    problems = Counter(own["problem"] for own in values["trials"].values())
    yield f"{heading}: {problems.pop('', 0)} of {counted(trial_count, 'trial')} count."
    for own in values["recordings"]:
        yield (
            f"  {own['name']}: {counted(own['markers'], 'sound')} matched by {own['marker']}, within "
            f"{own['largest_error_ms']:.1f} ms; its clock drifts by {own['drift_ppm']:+z.0f} ppm. {own['note']}"
        ).rstrip()
    if lacking := trial_count - len(values["trials"]):
        yield f"  Lost, as no recording holds them with certainty: {counted(lacking, 'trial')}."
    for problem, count in problems.items():
        yield f"  Lost, as {problem}: {counted(count, 'trial')}."
    if "channels" in values:
        left_out = f" Left out as bad: {listing(values['left_out'], most=64)}." * bool(values["left_out"])
        yield f"  {counted(len(values['channels']), 'channel')} used.{left_out}"
    elif values["usual_mm"] is None:
        yield "  The sizes are not in millimetres, so dilation is in percent of this listener's usual diameter."
