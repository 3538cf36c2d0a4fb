"""Comfort targets, after Ni et al. (2023): a tone rises in 5 dB steps until it is too loud, then steps back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import scipy
from pydantic import Field

from earbench.analysis.results import TestResults
from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import LEARNED, with_parameters
from earbench.listening.pages import LoudnessPage, message_page
from earbench.listening.test_types.base import READING_S, Tables, TestType
from earbench.listening.texts import Phrase
from earbench.listening.trials import (
    Histories,
    History,
    Kind,
    Prepared,
    Record,
    Staging,
    TestSettings,
    Trial,
    TrialInWords,
)
from earbench.stimuli.processors.adro import CENTRES_HZ
from earbench.stimuli.processors.references import threshold_db_spl
from earbench.stimuli.settings import OneOrMore
from earbench.stimuli.signal import Signal, pascals_at

STEP_DB = 5
_START_ABOVE_THRESHOLD_DB = 15
_START_RANGE_DB_SPL = (40, 65)
_TRACK_S = 45
_TONE_S, _RAMP_S, _RATE_HZ = 1.0, 0.05, 48_000


class ComfortSettings(TestSettings):
    parameter: str = "comfort_db_spl"
    frequencies_hz: OneOrMore[Annotated[float, Field(ge=100, le=7500)]] = Field(
        CENTRES_HZ, min_length=1, max_length=24
    )
    highest_db_spl: float = Field(90.0, ge=_START_RANGE_DB_SPL[1], le=110)

    @property
    def learned_parameters(self) -> list[str]:
        return [self.parameter]


@dataclass(frozen=True)
class _Track:
    """`level_db_spl` is the next tone's, or once `done` the target. `capped`: a limit, not the listener, set it."""

    level_db_spl: float
    falling: bool = False
    capped: bool = False
    done: bool = False

    def after(self, record: Record, highest_db_spl: float) -> "_Track":
        plan, refused = record.trial.plan, record.void is not None and record.void.kind == "refused"
        # An answer counts only where it was due, so that no voided trial can make the level jump.
        is_due = (plan["level_db_spl"], plan["falling"]) == (self.level_db_spl, self.falling)
        if self.done or not is_due or (record.void and not refused):
            return self
        if refused or record.answer.values["too_loud"]:
            softer_db_spl = max(self.level_db_spl - STEP_DB, 0)
            return _Track(softer_db_spl, True, refused or not softer_db_spl, done=not softer_db_spl)
        if self.falling:
            return replace(self, done=True)
        if self.level_db_spl + STEP_DB > highest_db_spl:
            return replace(self, capped=True, done=True)
        return _Track(self.level_db_spl + STEP_DB)


class Comfort(TestType):
    """From its last page on, the test's conditions have the measured targets for this listener."""

    settings: ComfortSettings
    learns = needs_calibration = starts_from_audiogram = True
    has_means = False
    columns: ClassVar = {
        "comfort_db_spl": "The comfort target that was found, in dB SPL.",
        "capped": "True if a limit, and not the listener, set the target.",
        "level_db_spl": "The tone's level, in dB SPL.",
        "too_loud": "True if the listener found the tone too loud.",
    }

    def __init__(self, settings: ComfortSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        if not settings.conditions:
            raise EarbenchError('name the conditions that get the measured targets: conditions = ["NAME"].')
        if list(settings.frequencies_hz) != sorted(set(settings.frequencies_hz)):
            raise EarbenchError("frequencies_hz must rise, with one frequency for each band.")
        for condition in staging.conditions:
            with_parameters(
                condition, {settings.parameter: [settings.highest_db_spl] * len(settings.frequencies_hz)}
            )

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered = history.answered
        if "instructions" not in answered:
            return Trial("instructions", {"text": "comfort_instructions"}, kind=Kind.MESSAGE)
        tracks = self._tracks(listener, history)
        for number, (frequency_hz, track) in enumerate(tracks.items(), start=1):
            if not track.done:
                plan = {
                    "frequency_hz": frequency_hz,
                    "level_db_spl": track.level_db_spl,
                    "falling": track.falling,
                    "number": number,
                }
                return Trial(f"tone {len(history.records)}", plan, f"{frequency_hz:g} Hz")
        targets = {self.settings.parameter: [track.level_db_spl for track in tracks.values()]}
        result = {
            "text": "part_over",
            "targets": [[hz, track.level_db_spl, track.capped] for hz, track in tracks.items()],
            LEARNED: {condition.name: targets for condition in self.staging.conditions},
        }
        key = f"result after {sum(bool(record.trial.block) for record in history.records)} tones"
        return None if key in answered else Trial(key, result, kind=Kind.RESULT)

    def possible_answers(self, trial: Trial) -> list[dict[str, bool]]:
        return []  # A tone is made in no time.

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            return Prepared(message_page(plan["text"]))
        signal, count = tone(plan["frequency_hz"], plan["level_db_spl"]), len(self.settings.frequencies_hz)
        question, title = Phrase("tone_softer" if plan["falling"] else "tone_prompt"), Phrase("tone_title")
        return Prepared(LoudnessPage(question, signal, title=title, number=plan["number"], count=count))

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        return (tone(hz, track.level_db_spl) for hz, track in self._tracks(listener, History()).items())

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        tracks = self._tracks(listener, history).values()
        return sum(track.done for track in tracks), len(tracks)

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        answer = {True: "too loud", False: "not too loud", None: ""}[record.answer.values.get("too_loud")]
        return TrialInWords(f"A tone at {record.trial.plan['level_db_spl']:g} dB SPL", answer)

    def describe(self) -> str:
        frequencies = ", ".join(f"{hz:g}" for hz in self.settings.frequencies_hz)
        return (
            f"Comfort targets were measured with {_TONE_S:g} s tones of {frequencies} Hz in both ears. Each rose in "
            f"{STEP_DB} dB steps until the listener found it too loud, at most to {self.settings.highest_db_spl:g} "
            "dB SPL or the level ceiling, then fell until it was comfortable; that level was the target."
        )

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`comfort_targets` has a row per listener and band, and `tones` one per answer."""
        targets, tones = [], []
        for listener, history in histories.items():
            records = history.answered.values()
            results = [record.trial.plan["targets"] for record in records if record.trial.kind == Kind.RESULT]
            targets += [(listener, *band) for band in (results[-1] if results else ())]
            tones += [
                (
                    listener,
                    r.trial.plan["frequency_hz"],
                    r.trial.plan["level_db_spl"],
                    r.answer.values["too_loud"],
                )
                for r in history.tasks
            ]
        return {
            "comfort_targets": pd.DataFrame(
                targets, columns=["listener", "frequency_hz", "comfort_db_spl", "capped"]
            ),
            "tones": pd.DataFrame(tones, columns=["listener", "frequency_hz", "level_db_spl", "too_loud"]),
        }

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.personalisation import ComfortResults  # Sections are slow to import.

        targets = tables["comfort_targets"]
        return [ComfortResults(self.name, targets)] if len(targets) else []

    def duration_s(self, trials: Sequence[Trial]) -> float:
        return READING_S + _TRACK_S * len(self.settings.frequencies_hz)

    def _tracks(self, listener: Listener, history: History) -> dict[float, _Track]:
        frequencies_hz = self.settings.frequencies_hz
        tracks = dict(zip(frequencies_hz, map(_Track, _starts_db_spl(listener, frequencies_hz)), strict=True))
        for record in history.records:
            if record.trial.kind == Kind.TASK and (hz := record.trial.plan["frequency_hz"]) in tracks:
                tracks[hz] = tracks[hz].after(record, self.settings.highest_db_spl)
        return tracks


def _starts_db_spl(listener: Listener, frequencies_hz: Sequence[float]) -> list[float]:
    """A little above the better ear's threshold, and never loud."""
    ears = (listener.hearing.left, listener.hearing.right) if listener.hearing else ()
    known = [np.nan_to_num(threshold_db_spl(ear, frequencies_hz), nan=np.inf) for ear in ears]
    levels = np.min(known or [np.zeros(len(frequencies_hz))], axis=0) + _START_ABOVE_THRESHOLD_DB
    return (STEP_DB * np.round(np.clip(levels, *_START_RANGE_DB_SPL) / STEP_DB)).tolist()


def tone(frequency_hz: float, level_db_spl: float) -> Signal:
    """The level is that of its steady part."""
    time_s = np.arange(round(_TONE_S * _RATE_HZ)) / _RATE_HZ
    wave = (
        np.sqrt(2)
        * np.sin(2 * np.pi * frequency_hz * time_s)
        * scipy.signal.windows.tukey(len(time_s), 2 * _RAMP_S / _TONE_S)
    )
    return Signal(pascals_at(level_db_spl) * wave, _RATE_HZ)
