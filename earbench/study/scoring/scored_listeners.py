"""Whom a study's scores are for: its listeners, audiograms that stand in for them, or those that were given."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from earbench.errors import EarbenchError, listing
from earbench.evaluation.scoring.named_audiograms import Audiograms, each_of, is_file, named_hearings
from earbench.evaluation.scoring.scene_items import ScoredListener
from earbench.files import replacing
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import own_condition
from earbench.listening.session.panel import Panel
from earbench.stimuli.pipeline import Condition
from earbench.study.definition.study import Study
from earbench.study.listeners.enrolment import seated
from earbench.study.listeners.in_use import unless_read_only
from earbench.wording import counted

STAND_IN_MARK = " (stand-in)"
"""No pseudonym has a space or a bracket, so a stand-in is never taken for a person."""
_NOTE = "scored_audiograms.json"


@dataclass(frozen=True)
class Audience:
    """Listeners by the name that their rows bear, and what a reader of the scores must know of them."""

    listeners: dict[str, Listener]
    notices: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """A sentence for each listener's file that cannot be read."""

    @property
    def has_people(self) -> bool:
        return not all(listener.simulated for listener in self.listeners.values())


def audience_of(study: Study, audiograms: Audiograms | None, *, needs_hearing: bool) -> Audience:
    """The given audiograms; else the enrolled listeners; else stand-ins."""
    members, unreadable = Panel(study.data, "listeners").readable()
    enrolled = {member.listener.id: member.listener for member in seated(members)}
    audience = _audience(study, enrolled, audiograms, needs_hearing)
    notices = (*audience.notices, *_unlearned_notices(study, audience))
    return replace(audience, notices=notices, left_out=tuple(one.notice for one in unreadable))


def _audience(
    study: Study, enrolled: dict[str, Listener], audiograms: Audiograms | None, needs_hearing: bool
) -> Audience:
    if not needs_hearing:
        named_hearings(_by_name(audiograms))  # Nothing will use them, but a mistake is still one.
        return Audience(enrolled if any(listener.learned for listener in enrolled.values()) else {})
    given = _given(study, _by_name(audiograms), enrolled)
    if given.listeners:
        return given
    usual = _enrolled_or_stand_ins(study, enrolled)
    return replace(usual, notices=(*given.notices, *usual.notices))


def _by_name(audiograms: Audiograms | None) -> list[str | Path]:
    named = [one for one in each_of(audiograms) if isinstance(one, str | Path)]
    if isinstance(audiograms, Mapping) or len(named) < len(each_of(audiograms)):
        raise EarbenchError(
            "The report must find these audiograms again. Give `audiogram` as names, typed thresholds or files."
        )
    return named


def _enrolled_or_stand_ins(study: Study, enrolled: dict[str, Listener]) -> Audience:
    measured = {name: listener for name, listener in enrolled.items() if listener.hearing}
    if not measured:
        return stand_ins(study)
    lacking = [name for name in enrolled if name not in measured]
    notice = f"Objective scores leave out {listing(lacking)}, for want of an audiogram."
    return Audience(measured, (notice,) if lacking else ())


def _unlearned_notices(study: Study, audience: Audience) -> list[str]:
    """People who are scored with a condition's standard setting, because its test has yet to learn theirs."""
    notices = []
    for name, test in study.file.tests.items():
        if not (keys := set(test.learned_parameters)):
            continue
        if waiting := [
            who
            for who, listener in audience.listeners.items()
            if not listener.simulated
            and not any(
                found.condition in (test.conditions or ()) and keys <= set(json.loads(found.parameters_json))
                for found in listener.learned
            )
        ]:
            notices.append(
                f"Objective scores of {listing(test.conditions or ())} are without what test “{name}” will learn "
                f"for {listing(waiting)}."
            )
    return notices


def stand_ins(study: Study) -> Audience:
    """The study's `simulated_audiograms`, each once."""
    of_groups = [text for group in study.file.groups.values() for text in group.simulated_audiograms]
    texts = of_groups or study.file.listening.simulated_audiograms
    with study.at("simulated_audiograms"):
        return _standing_in([study.resolve(t) if study.resolve(t).is_file() else t for t in texts])


def with_own_conditions(
    study: Study, audience: Audience, conditions: list[Condition]
) -> list[ScoredListener]:
    enrolled = {file.stem for file in Panel(study.data, "listeners").files()}
    scored = []
    for name, listener in audience.listeners.items():
        own = {c.name: own_condition(c, listener) for c in conditions}
        differing = {c.name: own[c.name] for c in conditions if c.needs_hearing or own[c.name] != c}
        # What is made for a person lies where a withdrawal erases it, or nowhere.
        cache = study.cache if listener.simulated else study.cache_of(name) if name in enrolled else None
        scored.append(ScoredListener(name, listener.hearing, differing, cache))
    return scored


def remember_audiograms(study: Study, audiograms: Audiograms | None) -> None:
    """Note what `evaluate` was given, so that the report is about the same audiograms."""
    given = [_lasting_name(study, Path(one)) if is_file(one) else str(one) for one in _by_name(audiograms)]
    _note(study, given)


def remembered_audiograms(study: Study) -> list[str | Path]:
    return [study.folder / one if is_file(one) else one for one in _noted(study)]


def forget_audiogram_file(study: Study, listener: str) -> None:
    """A file that is called after a withdrawn listener holds nobody else, and is about to be deleted."""
    with suppress(EarbenchError):  # No report is written while the note is damaged.
        _note(study, [one for one in _noted(study) if not (is_file(one) and Path(one).stem == listener)])


def _lasting_name(study: Study, file: Path) -> str:
    """Relative where it can be, so that the study's folder can move."""
    file = file.expanduser().resolve()
    return (file.relative_to(study.folder) if file.is_relative_to(study.folder) else file).as_posix()


def _noted(study: Study) -> list[str]:
    own, of_release = study.workspace / _NOTE, study.cache / _NOTE
    if not (file := next(filter(Path.is_file, (own, of_release)), None)):
        return []
    try:
        given = TypeAdapter(list[str]).validate_json(file.read_bytes())
    except ValueError as error:
        raise EarbenchError(
            f"{file} is damaged, so it is unknown which audiograms the scores are for. Run `earbench evaluate` again."
        ) from error
    if file == of_release:
        with unless_read_only():
            _note(study, given)
    return given


def _note(study: Study, given: list[str]) -> None:
    if given:
        with replacing(study.workspace / _NOTE) as partial:
            partial.write_text(json.dumps(given), encoding="utf-8")
    else:
        (study.workspace / _NOTE).unlink(missing_ok=True)
    (study.cache / _NOTE).unlink(missing_ok=True)


def _given(study: Study, audiograms: list[str | Path], enrolled: dict[str, Listener]) -> Audience:
    """A file holds people. One who is enrolled keeps what their tests have learned; one who withdrew is left out."""
    typed, panel = (
        _standing_in([one for one in audiograms if not is_file(one)]),
        Panel(study.data, "listeners"),
    )
    hearings = named_hearings(filter(is_file, audiograms))
    people = {
        name: replace(enrolled.get(name, Listener(name)), hearing=hearing)
        for name, hearing in hearings.items()
        if name in enrolled or not panel.withdrawal_mark(name).exists()
    }
    notices = [
        f"Objective scores are for the audiograms that `evaluate` was given: {listing(people)}."
    ] * bool(people)
    if withdrawn := len(hearings) - len(people):
        notices.append(
            f"Objective scores leave out {counted(withdrawn, 'given audiogram')}, after a withdrawal."
        )
    return Audience(people | typed.listeners, (*notices, *typed.notices))


def _standing_in(audiograms: list[str | Path]) -> Audience:
    hearings = named_hearings(audiograms)
    notice = (
        f"Objective scores that depend on the listener are for stand-in audiograms ({listing(hearings)}), not for "
        "people, and without what a listening test would learn."
    )
    listeners = {
        name + STAND_IN_MARK: Listener(name, hearing=hearing, simulated=True)
        for name, hearing in hearings.items()
    }
    return Audience(listeners, (notice,) if listeners else ())
