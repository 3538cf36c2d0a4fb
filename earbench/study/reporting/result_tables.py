"""Tidy tables from the listeners' files alone: they need neither the material nor the tests' settings."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError
from earbench.listening.session.panel import Member
from earbench.listening.session.store import StoredTrial, history_of
from earbench.listening.test_types.base import Tables, TestType
from earbench.listening.test_types.interludes import answers_table, trial_in_words, without_interludes
from earbench.listening.trials import Histories, Kind
from earbench.stimuli.fibres import NORMAL_FIBRES


def tables_of_test(
    members: Sequence[Member], test: str, type_name: str, tabulate: Callable[[Histories], Tables]
) -> Tables:
    histories = {
        member.listener.id: history_of([stored for stored in member.trials if stored.type == type_name], test)
        for member in members
    }
    tables = tabulate({name: without_interludes(history) for name, history in histories.items()})
    changes = [
        (member.listener.id, trial.plan["block"], trial.condition, trial.plan["device"], stored.time)
        for member in members
        for stored in member.trials
        if stored.test == test and (trial := stored.record.trial).kind == Kind.DEVICE
    ]
    if taken := {"answers", "devices"} & tables.keys():
        raise EarbenchError(
            f"The test type '{type_name}' has a table '{taken.pop()}', as earbench has. Rename it."
        )
    if changes:
        tables["devices"] = pd.DataFrame(
            changes, columns=["listener", "block", "condition", "device", "confirmed"]
        )
    return {**tables, "answers": answers_table(histories)}


def listeners_table(members: Sequence[Member]) -> pd.DataFrame:
    rows = [
        (
            m.listener.id,
            m.listener.group,
            m.listener.place,
            m.enrolment.replaces,
            m.enrolment.time,
            m.listener.discomfort_db_spl,
        )
        for m in members
    ]
    table = pd.DataFrame(
        rows, columns=["listener", "group", "place", "replaces", "enrolled", "discomfort_db_spl"]
    )
    fibres = [m.listener.hearing.fibres if m.listener.hearing else None for m in members]
    if set(fibres) - {None, NORMAL_FIBRES}:
        table["fibres"] = [str(own or "") for own in fibres]
    return table.join(variables_table(members))


def variables_table(members: Sequence[Member]) -> pd.DataFrame:
    """The study's own variables. One that is not a number for everyone is text for all."""
    table = pd.DataFrame([dict(member.listener.variables) for member in members])
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].map(
            lambda own: own if isinstance(own, str) else f"{own:g}", na_action="ignore"
        )
    return table


def audiograms_table(members: Sequence[Member]) -> pd.DataFrame:
    """The threshold is NaN where there was no response."""
    rows = [
        (member.listener.id, ear, frequency_hz, threshold_db_hl)
        for member in members
        if member.listener.hearing
        for ear, audiogram in member.listener.hearing.ears.items()
        for frequency_hz, threshold_db_hl in sorted(
            [
                *zip(audiogram.frequencies_hz, audiogram.thresholds_db_hl, strict=True),
                *((frequency_hz, np.nan) for frequency_hz in audiogram.no_response_hz),
            ]
        )
    ]
    return pd.DataFrame(rows, columns=["listener", "ear", "frequency_hz", "threshold_db_hl"])


def _may_wait(stored: StoredTrial, member: Member) -> bool:
    """A sentence is stored as interrupted before it plays, and stays so until it has its answer."""
    void = stored.record.void
    return bool(
        stored is member.trials[-1]
        and void
        and void.kind == "interrupted"
        and not stored.record.answer.events
    )


def voided_table(members: Sequence[Member], types: Mapping[str, type[TestType]]) -> pd.DataFrame:
    """`types` are the test types by name."""
    return pd.DataFrame(
        {
            "listener": member.listener.id,
            "test": stored.test,
            "block": record.trial.block,
            "trial": record.trial.key,
            "time": stored.time,
            "kind": record.void.kind,
            "reason": record.void.reason
            + ", unless its sitting is still running" * _may_wait(stored, member),
            "number": record.trial.number or "",
            "condition": record.trial.condition,
            "snr_db": record.trial.plan.get("snr_db"),
            **trial_in_words(
                types.get(stored.type, TestType) if record.trial.block else TestType, record
            )._asdict(),
        }
        for member in members
        for stored in member.trials
        if (record := stored.record).void is not None
    )
