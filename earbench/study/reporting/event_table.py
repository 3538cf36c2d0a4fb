"""Every trial's timed events, with reaction times."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from earbench.listening.events import Happening, TimedEvent
from earbench.listening.session.panel import Member
from earbench.listening.trials import Record

_OF_TRIAL = [
    "listener",
    "sitting",
    "test",
    "block",
    "trial",
    "kind",
    "number",
    "item",
    "condition",
    "training",
    "voided",
]
_OF_EVENT = ["event", "sound", "time_s", "reaction_time_s"]


def events_table(members: Sequence[Member]) -> pd.DataFrame:
    rows = []
    for member in members:
        for stored in member.trials:
            trial, is_voided = stored.record.trial, stored.record.void is not None
            place = member.listener.id, stored.visit, stored.test, trial.block, trial.key, trial.kind
            facts = (
                trial.number or None,
                trial.plan.get("item"),
                trial.condition,
                trial.training,
                is_voided,
            )
            rows += [(*place, *facts, *event) for event in _events_of(stored.record)]
    return pd.DataFrame(rows, columns=_OF_TRIAL + _OF_EVENT, dtype=object).infer_objects()


def _events_of(record: Record) -> Iterator[tuple[str, str, float, float]]:
    """An answer that was not timed has one row, without a time."""
    events = record.answer.events
    if not events and (record.answer.values or not record.void):
        yield Happening.RESPONSE.value, "", math.nan, math.nan
    has_sound = "plays" in record.answer.values or any(
        event.what == Happening.SOUND_ONSET for event in events
    )
    start_s = min(
        _times_s(events, Happening.SOUND_ONSET if has_sound else Happening.PAGE_SHOWN), default=math.nan
    )
    pause_s = min(
        (time_s for time_s in _times_s(events, Happening.PAUSED) if time_s > start_s), default=math.inf
    )
    for what, time_s, sound in events:
        is_reaction = what in (Happening.RESPONSE_BEGUN, Happening.RESPONSE) and time_s < pause_s
        yield what, sound, time_s, round(time_s - start_s, 6) if is_reaction else math.nan


def _times_s(events: Sequence[TimedEvent], what: Happening) -> Iterator[float]:
    return (event.time_s for event in events if event.what == what)
