"""The stored trials of a forced choice as tables, with the threshold of each track."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from earbench.listening.test_types.base import Tables
from earbench.listening.test_types.forced_choice.staircase import Course, Staircase
from earbench.listening.trials import Histories, History, Record

COLUMNS = {
    "condition": "The condition in the target interval.",
    "baseline": "What the other intervals held. It is empty if that was the condition itself, or its noise alone.",
    "order": "What each interval held: the target or the standard. In ABX they are A, B and X.",
    "right_answer": "The interval that was to be chosen, or in ABX the one that X equalled.",
    "answer": "What the listener chose.",
    "correct": "True if the answer was right.",
    "plays": "How often each interval was started.",
    "snr_db": "The SNR of the study's scene, in dB. A staircase on the SNR has its own in the column value.",
    "track": "The staircase's number, from 1; 0 for practice.",
    "vary": "What the staircase varied: snr_db, or a setting of the condition.",
    "value": "What the staircase gave the target in this trial, in the unit of what it varied.",
    "threshold": "The mean of the last reversals, in the unit of what was varied; empty if there is a problem.",
    "target": "The share of right answers at the threshold.",
    "reversals": "The values at the reversals that are averaged.",
    "trials": "How many trials the track took.",
    "problem": "Why the track gives no threshold.",
}


def is_right(record: Record) -> bool:
    return record.answer.values["choice"] == record.trial.plan["correct"]


def tracks_in(history: History) -> dict[str, list[Record]]:
    """The trials of each staircase that count, by block."""
    tracks: dict[str, list[Record]] = {}
    for record in history.tasks:
        if "staircase" in record.trial.plan:
            tracks.setdefault(record.trial.block, []).append(record)
    return tracks


def course_of(track: Sequence[Record]) -> Course:
    """A track keeps the rule with which it began."""
    rule = Staircase(**track[0].trial.plan["staircase"])
    return rule.course((record.trial.plan["value"], is_right(record)) for record in track)


def choice_tables(histories: Histories) -> Tables:
    """`choice_trials` has a row per trial, and `thresholds` one per track that has ended."""
    trials = [
        _trial_row(listener, record) for listener, history in histories.items() for record in history.tasks
    ]
    tracks = [
        _track_row(listener, records, course)
        for listener, history in histories.items()
        for records in tracks_in(history).values()
        if (course := course_of(records)).is_over
    ]
    return {"choice_trials": pd.DataFrame(trials), "thresholds": pd.DataFrame(tracks)}


def _trial_row(listener: str, record: Record) -> dict[str, Any]:
    trial, plan, sounds = record.trial, record.trial.plan, record.played["sounds"]
    return {
        "listener": listener,
        "item": plan["item"],
        **record.played["labels"],
        "condition": trial.condition,
        "baseline": plan["baseline"],
        "block": trial.block,
        "trial": trial.number,
        "training": trial.training,
        **({"track": plan.get("track", 0), "value": plan["value"]} if "value" in plan else {}),
        "order": " ".join(plan["order"]),
        "right_answer": plan["correct"],
        "answer": record.answer.values["choice"],
        "correct": is_right(record),
        "plays": " ".join(map(str, record.answer.values["plays"])),
        **{
            f"{key}_{role}": value
            for role in ("target", "standard")
            for key, value in sounds[plan["order"].index(role)].items()
        },
        "duration_s": record.answer.duration_s,
        "underruns": record.answer.underruns,
    }


def _track_row(listener: str, records: Sequence[Record], course: Course) -> dict[str, Any]:
    first, labels = records[0].trial, records[0].played["labels"]
    rule = Staircase(**first.plan["staircase"])
    return {
        "listener": listener,
        "condition": first.condition,
        **{key: labels[key] for key in ("noise", "snr_db") if key in labels},
        "track": first.plan["track"],
        "vary": rule.vary,
        "threshold": course.threshold,
        "target": round(rule.target, 4),
        "reversals": " ".join(f"{value:g}" for value in course.reversals),
        "trials": len(records),
        "problem": course.problem,
    }
