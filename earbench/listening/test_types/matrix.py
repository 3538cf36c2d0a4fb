"""Matrix sentences and digits in noise: an adaptive track to the speech reception threshold (SRT) in fixed noise."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import scipy
from pydantic import Field, model_validator

from earbench.analysis.results import TestResults
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.test_types.base import Tables
from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.test_types.speech.adaptive import (
    ASSUMED_SLOPE_PER_DB,
    Fit,
    expected_score,
    fit_track,
    mean_of_track,
    next_step_db,
    up_down_db,
)
from earbench.listening.test_types.speech.list_blocks import (
    Attempt,
    counted,
    counted_blocks,
    was_refused,
)
from earbench.listening.test_types.speech.list_test import MATCHED, ListTest, ListTestSettings
from earbench.listening.test_types.speech.matrix_grid import (
    Grid,
    as_digits,
    column_count,
    keypad,
    unbalanced_lists,
    word_grid,
)
from earbench.listening.test_types.speech.word_scoring import answer_text, marks_of
from earbench.listening.trials import Histories, History, Record, RunningResult, Staging, Trial
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples

_RETREAT_DB = 3.0
_MOST_GUESSED_WHOLE = 0.1
_NEAR_CAP_DB = 4.0
_FEWEST_FOR_RUNNING_SRT = 6
_TRACKS = 400
_SRT_BELOW_START_DB, _SRT_SD_DB = 7, 2
_SRT_COLUMNS = (
    *("listener", "condition", "track", "srt_db", "guess_rate", "training", "converged"),
    *("hit_cap", "slope_per_db", "target", "response", "lists", "scoring", "flagged_srt_db"),
)
_TRIAL_COLUMNS = (
    *("listener", "condition", "track", "trial", "snr_db", "words_correct", "stimulus_hash"),
    *("training", "capped", "item", "spoken", "answer", "marks", "number", "words_total"),
)


class MatrixSettings(ListTestSettings):
    response: Literal["closed", "open"] = "closed"
    scoring: Literal["words", "whole"] = "words"
    step_db: float = Field(2.0, ge=0.5, le=6)
    target: float = Field(0.5, ge=0.2, le=0.8)
    sentences: int = Field(20, ge=10, le=100)
    training_lists: int = Field(2, ge=0, le=20)
    noise: str = MATCHED
    noise_db_spl: float = Field(65.0, ge=0, le=100)
    start_snr_db: float = Field(0.0, ge=-60, le=60)
    min_snr_db: float = Field(-40.0, ge=-60, le=60)
    max_snr_db: float = Field(20.0, ge=-60, le=60)
    max_speech_db_spl: float = Field(85.0, ge=0, le=110)

    @property
    def highest_snr_db(self) -> float:
        return min(self.max_snr_db, self.max_speech_db_spl - self.noise_db_spl)

    @model_validator(mode="after")
    def _keys_suit_the_scoring(self) -> Self:
        if self.scoring == "whole" and self.target != 0.5:
            raise ValueError(
                "items that are scored whole go one up, one down, which finds 0.5. Remove target."
            )
        if self.scoring == "words" and "step_db" in self.model_fields_set:
            raise ValueError('step_db has no effect without scoring = "whole". Remove it.')
        return self

    @model_validator(mode="after")
    def _starts_between_the_caps(self) -> Self:
        if not self.min_snr_db <= self.start_snr_db <= self.highest_snr_db:
            raise ValueError(
                f"start_snr_db is {self.start_snr_db:g}, but min_snr_db, max_snr_db and max_speech_db_spl allow "
                f"only {self.min_snr_db:g} to {self.highest_snr_db:g} dB. Change one of them."
            )
        return self


class Thresholds(PowerModel):
    """A track's error does not depend on its condition, so errors are drawn from a stock of real tracks."""

    unit = "dB"
    usual_effect, usual_effect_sd, usual_retest_sd = 1, 0.7, 0.5
    largest_effect = 20
    test: "Matrix"

    def __init__(self, test: "Matrix", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        settings, random = self.test.settings, generator_for(test.staging.seed, "power", test.name, "tracks")
        self._srt_db = max(
            settings.start_snr_db - _SRT_BELOW_START_DB, (settings.min_snr_db + settings.highest_snr_db) / 2
        )
        true_db = random.normal(self._srt_db, _SRT_SD_DB, _TRACKS)
        histories = {str(n): self._track(srt_db, random) for n, srt_db in enumerate(true_db)}
        tracks = test.tables(histories)["srt"]
        self._errors_db = (tracks["srt_db"].where(tracks["converged"]) - true_db).to_numpy()

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        errors_db = random.choice(self._errors_db, (*benefits.shape, self.test.settings.repeats))
        srts_db = random.normal(self._srt_db - benefits[..., None] + errors_db, retest_sd)
        return np.ma.masked_invalid(srts_db).mean(axis=2).filled(np.nan)

    def assumptions(self, retest_sd: float) -> str:
        flagged = np.isnan(self._errors_db)
        return (
            f"SRTs lie near {self._srt_db:g} dB, with a slope of {ASSUMED_SLOPE_PER_DB:.0%} per dB. In {_TRACKS} "
            f"tracks through this test’s adaptive rule and fit, {flagged.mean():.1%} were flagged, and the others "
            f"erred by an SD of {np.nanstd(self._errors_db):.2f} dB. The true SRT varies by another {retest_sd:g} dB "
            "from track to track. A listener with no sound track in some condition is left out; the report would "
            "keep their other tracks, and so have a little more power."
        )

    def _track(self, srt_db: float, random: np.random.Generator) -> History:
        settings, history = self.test.settings, History()
        while (trial := self.test.next_trial(Listener(""), history)) and trial.plan.get("block", 1) == 1:
            above_db = trial.plan.get("snr_db", 0) - srt_db
            understood = scipy.special.expit(
                4 * ASSUMED_SLOPE_PER_DB * above_db + scipy.special.logit(settings.target)
            )
            draws = np.resize(random.random(1 if self.test.is_whole else self.test.slots), self.test.slots)
            marks = draws < expected_score(understood, self.test.guess_rate)
            history = history.plus(Record(trial, {}, Answer({"marks": marks.tolist()})))
        return history


class Matrix(ListTest):
    settings: MatrixSettings
    _grid: Grid
    power_model = Thresholds
    instructions = "matrix_instructions"
    columns: ClassVar = {
        **ListTest.columns,
        "track": "The track's number, from 1, training included.",
        "srt_db": "The SNR at which the fit reaches the target, or with whole scoring the track's mean, in dB; "
        "empty if the track is flagged.",
        "flagged_srt_db": "The same figure for a flagged track, which is no threshold.",
        "target": "The share of words understood at the SRT, or of whole items.",
        "guess_rate": "The share of words that guessing gets right, or of whole items.",
        "scoring": "words, or whole if an item counts only when all its words are right.",
        "words_total": "How many words the item has.",
        "slope_per_db": "The fitted share per dB at the midpoint; empty if the track does not determine it.",
        "converged": "False if the track is flagged, so that it has no SRT.",
        "capped": "True if the sentence was held at a limit of SNR or level.",
        "hit_cap": "True if any sentence of the track was capped.",
        "response": "closed (chosen from the matrix or keypad) or open.",
        "lists": "The lists that the sentences came from.",
    }

    def __init__(self, settings: MatrixSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        if self.noise(settings.noise) is None:
            raise self.refusal("noise", f"an SRT is an SNR, so it needs a noise. Use '{MATCHED}' or another.")
        digits = as_digits(self.material)
        self.material, self._are_digits = digits or self.material, bool(digits)
        self.slots, self.is_whole = column_count(self.material, self._are_digits), settings.scoring == "whole"
        length, is_stated = self.list_length, "sentences" in settings.model_fields_set
        self.lists_per_block = math.ceil(settings.sentences / length)
        if (is_stated and settings.sentences % length) or self.lists_per_block > len(self.lists):
            raise self.refusal(
                "sentences",
                f"a track of {settings.sentences} cannot be made of whole lists, as there are {len(self.lists)} "
                f"of {length} sentences. Give a multiple of {length}, up to {length * len(self.lists)}.",
            )
        self.response, self._grid, self.guess_rate = "marked", (), 0.0
        if settings.response == "closed":
            self.response = "keypad" if digits else "grid"
            self._grid = (keypad if digits else word_grid)(self.material, self.slots)
            chances = [1 / len(column) for column in self._grid]
            self.guess_rate = round(math.prod(chances) if self.is_whole else fmean(chances), 10)
        if self.guess_rate > (_MOST_GUESSED_WHOLE if self.is_whole else 0.5):
            raise self.refusal(
                "scoring",
                f"guessing would get {self.guess_rate:.0%} right, so the track would not find the SRT. Use "
                'scoring = "words", or material with more choices.',
            )

    def grid(self) -> Grid:
        return self._grid

    def cells(self) -> list[tuple[str, dict[str, Any]]]:
        settings = self.settings
        facts = {
            "noise": settings.noise,
            "target": settings.target,
            "guess_rate": self.guess_rate,
            **({"step_db": settings.step_db} if self.is_whole else {}),
        }
        return [(name, facts) for name in self.conditions]

    def trial_facts(self, records: Sequence[Record]) -> dict[str, Any]:
        settings, track = self.settings, counted(records)
        wanted_db = settings.start_snr_db
        if track:
            scores = list(map(_score, track))
            step_db = (
                up_down_db(scores[-1], settings.step_db)
                if self.is_whole
                else next_step_db(scores, settings.target, self.guess_rate)
            )
            wanted_db = round(track[-1].trial.plan["snr_db"] + step_db, 2)
        below_refused_db = [
            record.trial.plan["snr_db"] - _RETREAT_DB for record in records if was_refused(record)
        ]
        snr_db = max(settings.min_snr_db, min(wanted_db, settings.highest_snr_db, *below_refused_db))
        return {
            "snr_db": snr_db,
            "speech_db_spl": settings.noise_db_spl + snr_db,
            "capped": snr_db != wanted_db or bool(records and was_refused(records[-1])),
        }

    def block_result(self, attempt: Attempt) -> RunningResult:
        track, settings = counted(attempt.records), self.settings
        after = f"after {len(track)} of {self.lists_per_block * self.list_length}"
        if _hit_cap(track):
            return RunningResult(
                f"No SRT {after}", warning="The track has reached a cap, so it gives no SRT."
            )
        fit = _fit(track) if len(track) >= _FEWEST_FOR_RUNNING_SRT else None
        srt = f"{fit.srt_db:z.1f} dB".replace("-", "−") if fit and fit.converged else ""
        if attempt.is_over:
            if srt and attempt.gives_a_result:
                return RunningResult(f"SRT {srt}")
            cause = "did not settle" if attempt.gives_a_result else "ran out of unheard sentences"
            return RunningResult(f"No SRT {after}", warning=f"The track {cause}, so it gives no SRT.")
        next_db = self.trial_facts(attempt.records)["snr_db"]
        cap_db = min(settings.min_snr_db, settings.highest_snr_db, key=lambda cap_db: abs(cap_db - next_db))
        warning = (
            f"The track is at {next_db:z.1f} dB, near its cap of {cap_db:g} dB, where it would give no SRT."
        )
        return RunningResult(
            f"SRT about {srt} {after}" if srt else f"No SRT yet {after}",
            warning=warning.replace("-", "−") if abs(cap_db - next_db) <= _NEAR_CAP_DB else "",
        )

    def can_retreat(self, refused: Trial) -> bool:
        return refused.plan["snr_db"] > self.settings.min_snr_db

    def possible_answers(self, trial: Trial) -> list[dict[str, Any]]:
        if not trial.block:
            return [{}]
        if trial.plan["number"] == trial.plan["count"]:
            counts: Sequence[int] = [self.slots]  # Whatever it is, the next track starts alike.
        elif self.is_whole:
            counts = [self.slots, 0] if trial.plan["number"] % 2 else [0, self.slots]
        else:
            usual = self.slots * expected_score(self.settings.target, self.guess_rate)
            counts = sorted(range(self.slots + 1), key=lambda count: abs(count - usual))
        return [{"marks": [column < count for column in range(self.slots)]} for count in counts]

    def advice(self) -> list[str]:
        advice = super().advice()
        if uneven := unbalanced_lists(self.material, self.lists):
            advice.append(
                f"tests.{self.name}: list '{uneven[0]}' does not hold every word equally often, so lists may "
                "differ in difficulty. Check the table."
            )
        if self._are_digits and not self.settings.training_lists:
            advice.append(f"tests.{self.name}: unless your listeners know the test, set training_lists = 1.")
        elif not self._are_digits and self.settings.training_lists < 2:
            advice.append(
                f"tests.{self.name}: new listeners improve by about 2 dB over their first two lists. Unless "
                "yours are trained, set training_lists = 2."
            )
        return advice

    def describe(self) -> str:
        settings, items = (
            self.settings,
            f"sets of {self.slots} digits" if self._are_digits else "matrix sentences",
        )
        response = {
            "grid": f"chose the words in a grid (closed set, guess rate {100 * self.guess_rate:.3g} %)",
            "keypad": f"entered the digits on a keypad (closed set, guess rate {100 * self.guess_rate:.3g} %)",
            "marked": "repeated each sentence and the experimenter marked the words (open set)",
        }[self.response]
        scored, rule, srt = (
            "words understood",
            "followed Brand and Kollmeier (2002)",
            "a maximum-likelihood fit of a logistic function to all sentences of its track",
        )
        if self.is_whole:
            scored, rule, srt = (
                "items wholly right",
                f"went one up, one down in steps of {settings.step_db:g} dB",
                "the mean SNR from the fifth item to the one after the last (Smits et al. 2013), or, in a track "
                "that had not turned by its seventh item, from the item at which it did",
            )
        return (
            f"The SNR for {100 * settings.target:g} % of {scored} was measured with tracks of "
            f"{self.lists_per_block * self.list_length} {items}, {settings.repeats} per condition after "
            f"{settings.training_lists} for training. {self.describe_material()} The noise ({settings.noise}) was "
            f"fixed at {settings.noise_db_spl:g} dB SPL before processing. The speech level {rule} "
            f"from {settings.start_snr_db:g} dB SNR, between {settings.min_snr_db:g} and "
            f"{settings.highest_snr_db:g} dB. Listeners {response}. Each SRT is {srt}."
        )

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`srt` has a row per finished track, and `matrix_trials` one per sentence that counts."""
        tracks, trials = [], []
        for listener, records, finished in counted_blocks(histories):
            first, plans = records[0].trial, [record.trial.plan for record in records]
            track = {
                "listener": listener,
                "condition": first.condition,
                "track": first.plan["block"],
                "training": first.training,
            }
            for place, (record, plan) in enumerate(zip(records, plans, strict=True), start=1):
                marks = marks_of(plan["words"], record.answer.values)
                trials.append(
                    track
                    | {key: plan[key] for key in ("snr_db", "capped", "item")}
                    | {
                        "trial": place,
                        "number": record.trial.number,
                        "words_correct": sum(marks),
                        "words_total": len(marks),
                        "stimulus_hash": record.played.get("stimulus_hash"),
                        "spoken": " ".join(spellings[0] for spellings in plan["words"]),
                        "answer": answer_text(record.answer.values),
                        "marks": " ".join(str(int(mark)) for mark in marks),
                    }
                )
            if finished:
                target, guess_rate = first.plan["target"], first.plan["guess_rate"]
                fit, hit_cap = _fit(records), _hit_cap(records)
                is_sound = fit.converged and not hit_cap
                tracks.append(
                    track
                    | {
                        "srt_db" if is_sound else "flagged_srt_db": round(fit.srt_db, 3),
                        "guess_rate": guess_rate,
                        "converged": is_sound,
                        "hit_cap": hit_cap,
                        "slope_per_db": round(fit.slope_per_db, 4),
                        "target": target,
                        "response": "closed" if guess_rate else "open",
                        "scoring": "whole" if "step_db" in first.plan else "words",
                        "lists": " + ".join(first.plan["lists"]),
                    }
                )
        flags = dict.fromkeys(("training", "converged", "hit_cap"), bool)
        return {
            "srt": pd.DataFrame(tracks, columns=_SRT_COLUMNS).astype(flags),
            "matrix_trials": pd.DataFrame(trials, columns=_TRIAL_COLUMNS).astype({"training": bool}),
        }

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.matrix import MatrixResults  # Sections are slow to import.

        return [MatrixResults(self.name, tables["srt"], tables["matrix_trials"])]


def _fit(track: Sequence[Record]) -> Fit:
    first, snrs_db = track[0].trial.plan, [record.trial.plan["snr_db"] for record in track]
    if "step_db" in first:
        return mean_of_track(snrs_db, list(map(_score, track)), first["step_db"])
    return fit_track(snrs_db, list(map(_score, track)), first["target"], first["guess_rate"])


def _hit_cap(track: Sequence[Record]) -> bool:
    return any(record.trial.plan["capped"] for record in track)


def _score(record: Record) -> float:
    marks = marks_of(record.trial.plan["words"], record.answer.values)
    return float(all(marks)) if "step_db" in record.trial.plan else sum(marks) / len(marks)
