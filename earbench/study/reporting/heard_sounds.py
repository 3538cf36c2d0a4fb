"""The sounds that a study's listeners hear, taken from the very pages that a session shows."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypeVar

from earbench.errors import EarbenchError
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import having_learned
from earbench.listening.presentation import Facts
from earbench.listening.session.panel import Member
from earbench.listening.session.store import as_known_from
from earbench.listening.test_types.interludes import WithInterludes
from earbench.listening.trials import History, Kind, Prepared, Record, Trial
from earbench.progress import say, with_progress
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study
from earbench.study.listeners.simulation import stand_in_panel
from earbench.study.reporting.scored_sounds import ScoredSound
from earbench.wording import counted

_Found = TypeVar("_Found")
_Shown = tuple[WithInterludes, Listener, Trial, Prepared]


def is_personal(test: WithInterludes, listener: Listener) -> bool:
    """Whether its sounds rest on a listener's hearing or answers."""
    return not test.core.known_trials(listener) or test.staging.stand_in_for(listener) is listener


def heard_sounds(
    study: Study, tests: Sequence[WithInterludes], members: Sequence[Member]
) -> Iterator[ScoredSound]:
    """Each once. Without `members`, a simulated listener with each of the study's audiograms takes the tests."""
    if members:
        shown = (one for member in with_progress(members, "Heard audio") for one in _of_member(tests, member))
    else:
        panel = {listener.hearing: listener for listener in reversed(stand_in_panel(study))}.values()
        shown = (one for who in with_progress(panel, "Heard audio") for one in _simulated(study, tests, who))
    seen = set()
    for test, listener, trial, prepared in shown:
        listeners = (listener.id,) * is_personal(test, listener)
        for sound in _on_page(test.name, listeners, trial, prepared):
            key = test.name, listeners, sound.item, sound.condition, sound.facts["played_hash"]
            if key not in seen:
                seen.add(key)
                yield sound


def _of_member(tests: Sequence[WithInterludes], member: Member) -> Iterator[_Shown]:
    """The trials that they have had, and those to come that do not depend on their answers."""
    by_name, lost = {test.name: test for test in tests}, 0
    for count, stored in enumerate(member.trials):
        hashes, trial = _stored_hashes(stored.record.played), stored.record.trial
        if trial.is_interlude:
            continue
        listener = as_known_from(member.enrolment.listener, member.trials[:count])
        try:
            prepared = by_name[stored.test].prepare(trial, listener)
        except (EarbenchError, LookupError):  # An amendment took its test, item or condition away.
            prepared = None
        if prepared and _stored_hashes(prepared.played) == hashes:
            yield by_name[stored.test], listener, trial, prepared
        elif hashes:
            lost += 1
    if lost:
        say(
            f"Left out: {counted(lost, 'trial')} of {member.listener.id}, whose sound the study no longer makes."
        )
    for test in tests:
        if test.learns and test.next_trial(member.listener, member.history(test.name)):
            return
        answered = member.history(test.name).answered
        for trial in test.core.known_trials(member.listener):
            if trial.key not in answered:
                yield test, member.listener, trial, test.prepare(trial, member.listener)


def _simulated(study: Study, tests: Sequence[WithInterludes], listener: Listener) -> Iterator[_Shown]:
    model = SimulatedListener(study.file.seed, listener)
    plans: list[dict[str, Any]] = []
    for test in tests:
        listener, history = having_learned(listener, plans), History()
        while trial := test.next_trial(listener, history):
            prepared = test.prepare(trial, listener)
            yield test, listener, trial, prepared
            history = history.plus(Record(trial, prepared.played, model.present(prepared.page)))
            if trial.kind == Kind.RESULT:
                plans.append(trial.plan)


def _on_page(test: str, listeners: Sequence[str], trial: Trial, prepared: Prepared) -> Iterator[ScoredSound]:
    signals = {
        signal.content_hash(): (field.name, signal)
        for field in fields(prepared.page)
        for signal in _within(getattr(prepared.page, field.name), Signal)
    }
    named = [facts for facts in _within(prepared.played, Facts) if facts["played_hash"] in signals]
    for facts in named:
        _, signal = signals[facts["played_hash"]]
        yield ScoredSound(signal, facts.item, facts.condition, listeners, test, {"trial": trial.key, **facts})
    # A tone or a running noise has no facts, and is called after its place on the page.
    for played_hash in sorted(signals.keys() - {facts["played_hash"] for facts in named}):
        place, signal = signals[played_hash]
        yield ScoredSound(
            signal, trial.block, place, listeners, test, {"trial": trial.key, "played_hash": played_hash}
        )


def _within(value: object, kind: type[_Found]) -> Iterator[_Found]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _within(part, kind)


def _stored_hashes(played: Mapping[str, object]) -> list[str]:
    return sorted(re.findall(r'"played_hash": "(\w+)"', json.dumps(played)))
