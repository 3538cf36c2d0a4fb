"""Word and sentence recognition at fixed SNRs or in quiet."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from earbench.analysis.results import TestResults
from earbench.listening.test_types.base import Tables
from earbench.listening.test_types.power_model import PowerModel, around_the_middle
from earbench.listening.test_types.speech.list_blocks import Attempt, counted_blocks
from earbench.listening.test_types.speech.list_test import MATCHED, ListTest, ListTestSettings
from earbench.listening.test_types.speech.word_scoring import answer_text, marks_of
from earbench.listening.trials import Histories, Record, RunningResult, Staging, Trial
from earbench.stimuli.scene import QUIET
from earbench.stimuli.settings import OneOrMore
from earbench.stimuli.signal import Samples
from earbench.wording import counted

_BLOCK_COLUMNS = ("listener", "condition", "noise", "snr_db", "list", "training", "block")
_SCORE_COLUMNS = (
    *_BLOCK_COLUMNS,
    "words_correct",
    "words_total",
    "percent_correct",
    "items_correct",
    "items_total",
)
_TRIAL_COLUMNS = (
    *_BLOCK_COLUMNS,
    *(
        "trial",
        "item",
        "spoken",
        "answer",
        "marks",
        "words_correct",
        "words_total",
        "stimulus_hash",
        "number",
    ),
)


class WordsSettings(ListTestSettings):
    response: Literal["typed", "marked"] = "typed"
    noise: OneOrMore[str] = Field((MATCHED,), min_length=1)
    snr_db: OneOrMore[Annotated[float, Field(ge=-60, le=60)]] = Field((0.0,), min_length=1)
    level_db_spl: float = Field(65.0, ge=0, le=110)
    level_of: Literal["speech", "noise"] = "speech"


class WordScores(PowerModel):
    unit = "percentage points"
    usual_effect, usual_effect_sd, usual_retest_sd = 10, 6, 5

    def __init__(self, test: "Words", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        words: dict[str, Counter[str]] = {name: Counter() for name in self.conditions}
        for trial in self.trials:
            words[trial.condition][trial.block] += len(trial.plan["words"])
        self._words = np.array([list(by_list.values()) for by_list in words.values()])

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        true = around_the_middle(benefits, random)[..., None]
        percent = random.normal(true, retest_sd, (len(benefits), *self._words.shape)).clip(0, 100)
        return 100 * (random.binomial(self._words, percent / 100) / self._words).mean(axis=2)

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each condition has {counted(self._words.shape[1], 'list')} of {self._words.mean():.0f} words, scored "
            f"near 50%. Beside the chance of each word, a list varies by an SD of {retest_sd:g} points. "
            "The effect is the same in each noise and at each SNR. The runs are tested in percent, which in "
            "mid-range has the power of the report’s binomial model."
        )


class Words(ListTest):
    settings: WordsSettings
    power_model = WordScores
    instructions = "words_instructions"
    columns: ClassVar = {
        **ListTest.columns,
        "list": "The list's name.",
        "block": "The list's number in the order heard, from 1, training included.",
        "words_total": "How many words were spoken.",
        "percent_correct": "The percentage of the list's words that were right.",
        "items_correct": "How many items had every word right.",
        "items_total": "How many items the list had.",
    }

    def __init__(self, settings: WordsSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        self.response = settings.response
        for key, values in (("noise", settings.noise), ("snr_db", settings.snr_db)):
            if len(set(values)) < len(values):
                raise self.refusal(
                    key, f"an entry stands twice in {list(values)}. Remove one, or set repeats."
                )
        self._scenes: list[dict[str, Any]] = []
        for noise in settings.noise:
            if self.noise(noise) is None:
                self._scenes.append({"noise": QUIET, "speech_db_spl": settings.level_db_spl})
                continue
            for snr_db in settings.snr_db:
                speech_db_spl = settings.level_db_spl + (snr_db if settings.level_of == "noise" else 0)
                self._scenes.append({"noise": noise, "snr_db": snr_db, "speech_db_spl": speech_db_spl})

    def cells(self) -> list[tuple[str, dict[str, Any]]]:
        return [(condition, scene) for scene in self._scenes for condition in self.conditions]

    def block_result(self, attempt: Attempt) -> RunningResult:
        kept, plan = [record for record in attempt.records if not record.void], attempt.records[0].trial.plan
        marks = [
            mark for record in kept for mark in marks_of(record.trial.plan["words"], record.answer.values)
        ]
        scene = f"at {plan['snr_db']:g} dB SNR".replace("-", "−") if "snr_db" in plan else "in quiet"
        so_far = "" if attempt.is_over else " so far"
        is_lost = attempt.is_over and not attempt.gives_a_result
        return RunningResult(
            f"{np.mean(marks):.0%} right {scene} ({sum(marks)} of {len(marks)} words{so_far})",
            warning="The list ran out of unheard items, so it gives no score." if is_lost else "",
        )

    @staticmethod
    def background_of(record: Record) -> dict[str, Any]:
        return {"noise": record.trial.plan["noise"], "snr_db": record.trial.plan.get("snr_db", float("inf"))}

    def describe(self) -> str:
        settings = self.settings
        scenes = "; ".join(
            f"{scene['noise']} noise at {scene['snr_db']:g} dB SNR" if "snr_db" in scene else QUIET
            for scene in self._scenes
        )
        response = (
            "typed what they heard, and words were scored in any order, regardless of case and punctuation"
            if settings.response == "typed"
            else "repeated what they heard, and the experimenter marked the words"
        )
        level_of = "speech" if settings.level_of == "speech" else "noise (in quiet, the speech)"
        return (
            f"Recognition was measured in: {scenes}. The {level_of} was at {settings.level_db_spl:g} dB SPL before "
            f"processing. Lists per condition in each: {settings.repeats}, after {settings.training_lists} for "
            f"training. {self.describe_material()} Listeners {response}."
        )

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`word_scores` has a row per finished list, and `word_trials` one per item that counts."""
        scores, trials = [], []
        for listener, records, finished in counted_blocks(histories):
            first = records[0].trial
            block = {
                "listener": listener,
                "condition": first.condition,
                "noise": first.plan["noise"],
                "snr_db": first.plan.get("snr_db", math.inf),
                "list": first.plan["lists"][0],
                "training": first.training,
                "block": first.plan["block"],
            }
            all_marks = [marks_of(record.trial.plan["words"], record.answer.values) for record in records]
            for place, (record, marks) in enumerate(zip(records, all_marks, strict=True), start=1):
                trials.append(
                    block
                    | {
                        "trial": place,
                        "number": record.trial.number,
                        "item": record.trial.plan["item"],
                        "spoken": " ".join(spellings[0] for spellings in record.trial.plan["words"]),
                        "answer": answer_text(record.answer.values),
                        "marks": " ".join(str(int(mark)) for mark in marks),
                        "words_correct": sum(marks),
                        "words_total": len(marks),
                        "stimulus_hash": record.played.get("stimulus_hash"),
                    }
                )
            if finished:
                correct, total = sum(map(sum, all_marks)), sum(map(len, all_marks))
                scores.append(
                    block
                    | {
                        "words_correct": correct,
                        "words_total": total,
                        "percent_correct": 100 * correct / total,
                        "items_correct": sum(map(all, all_marks)),
                        "items_total": len(all_marks),
                    }
                )
        return {
            "word_scores": pd.DataFrame(scores, columns=_SCORE_COLUMNS).astype({"training": bool}),
            "word_trials": pd.DataFrame(trials, columns=_TRIAL_COLUMNS).astype({"training": bool}),
        }

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.words import WordsResults  # Sections are slow to import.

        return [WordsResults(self.name, tables["word_scores"])]
