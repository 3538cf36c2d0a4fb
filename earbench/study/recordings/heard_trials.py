"""What a listener heard and when, from their file alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from earbench.listening.events import Happening
from earbench.listening.session.panel import Member
from earbench.listening.session.store import StoredTrial
from earbench.listening.test_types.base import TestType
from earbench.listening.trials import Kind, Record
from earbench.physiology.choices import Modality
from earbench.stimuli.spatial.heads import SOUND_M_PER_S
from earbench.study.definition.study import Study

LABELS: dict[Modality, str] = {"eeg": "EEG", "pupil": "pupil"}


@dataclass(frozen=True)
class HeardTrial:
    """A trial that counts. `position` is its place among all of the test's that sounded, voided ones too.

    `span_s` is its speech on the sitting's clock, as it left the sound card; None if it has a `problem`.
    """

    stored: StoredTrial
    condition: str
    position: int
    onset_s: float
    span_s: tuple[float, float] | None
    problem: str = ""


def heard_trials(member: Member, test: str, test_type: type[TestType]) -> list[HeardTrial]:
    """No trials for a test that plays several sounds or conditions in each, as a response belongs to none of them."""
    trials, position = [], 0
    for stored in (stored for stored in member.trials if stored.test == test):
        record, trial = stored.record, stored.record.trial
        onsets_s, offsets_s = (
            times_of(record, what) for what in (Happening.SOUND_ONSET, Happening.SOUND_OFFSET)
        )
        position += trial.kind == Kind.TASK and bool(onsets_s)
        condition = trial.condition or trial.plan.get("condition")
        if (
            record.void
            or trial.training
            or trial.kind != Kind.TASK
            or not (condition and isinstance(condition, str))
        ):
            continue
        if len(onsets_s) == len(offsets_s) == 1:
            start_s, end_s = test_type.speech_span_s(trial, offsets_s[0] - onsets_s[0])
            span_s = onsets_s[0] + start_s, onsets_s[0] + end_s
            trials.append(HeardTrial(stored, condition, position, onsets_s[0], span_s))
        else:
            problem = "it played several sounds" if len(onsets_s) > 1 else "its sound was not timed"
            trials.append(HeardTrial(stored, condition, position, np.nan, None, problem))
    several = sum(len(times_of(each.stored.record, Happening.SOUND_ONSET)) > 1 for each in trials)
    return [] if 2 * several > len(trials) else trials


def delay_s(study: Study, modality: Modality, condition: str) -> float:
    """From a sound's marker to its place among a recording's samples. A computed condition is played without delay."""
    choices, section = study.file.physiology, study.file.conditions.get(condition)
    own_s = choices.of(modality).delay_ms / 1000
    if section is None or not section.device:
        return own_s
    return own_s + choices.distance_m / SOUND_M_PER_S + (section.delay_ms or 0) / 1000


def settings_of(study: Study, modality: Modality, test: str) -> dict[str, Any]:
    """All in the study file that decides a test's values. Values from different settings are never pooled."""
    names = (study.file.tests[test].conditions or study.file.conditions) if test in study.file.tests else ()
    delays_ms = {
        name: round(1000 * delay_s(study, modality, name), 3)
        for name in names
        if study.file.conditions[name].device
    }
    return study.file.physiology.of(modality).of_analysis() | ({"delays_ms": delays_ms} if delays_ms else {})


def times_of(record: Record, what: Happening) -> list[float]:
    return [event.time_s for event in record.answer.events if event.what == what]
