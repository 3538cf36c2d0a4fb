"""Paired preference."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from earbench.analysis.results import Measure, Outcome
from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Listener
from earbench.listening.pages import message_page, pair_page
from earbench.listening.test_types.base import CHOICE_S, Tables
from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.test_types.scene_tests import SceneTest, SceneTestSettings
from earbench.listening.trials import (
    Histories,
    History,
    Kind,
    Prepared,
    Record,
    RunningResult,
    Staging,
    Trial,
    TrialInWords,
)
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples, Signal
from earbench.wording import counted

MOST_TRIALS = 5000
_PLAYS = 2
_SAME_SHARE = 0.2


class PairedSettings(SceneTestSettings):
    baseline: str | None = None
    repeats: int = Field(1, ge=1, le=100)
    same: bool = True
    question: Literal["preference", "clarity", "comfort"] = "preference"


class Choices(PowerModel):
    unit = "preference points"
    usual_effect, usual_effect_sd, usual_retest_sd = 30, 20, 0

    def __init__(self, test: "Paired", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        pairs = Counter(tuple(sorted((trial.plan["a"], trial.plan["b"]))) for trial in self.trials)
        identity = dict(zip(self.conditions, np.eye(len(self.conditions)), strict=True))
        self._pairs = np.array([identity[a] - identity[b] for a, b in pairs])
        self._counts = np.array(list(pairs.values()))
        self._same_share = _SAME_SHARE if test.settings.same else 0.0
        self.baseline = test.settings.baseline

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        margins = (random.normal(benefits @ self._pairs.T, retest_sd) / 100).clip(-1, 1)
        same = np.minimum(self._same_share, 1 - np.abs(margins))
        chances = np.stack([(1 - same + margins) / 2, same, (1 - same - margins) / 2], axis=-1).clip(0, 1)
        answers = random.multinomial(self._counts, chances)
        return 100 * (answers[..., 0] - answers[..., 2]) / self._counts @ np.linalg.pinv(self._pairs).T

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each pair is judged {counted(self._counts[0], 'time')}"
            + (f", and {self._same_share:.0%} of answers are “same”" if self._same_share else "")
            + (
                f"; a listener’s margin in a pair varies by an SD of {retest_sd:g} points"
                if retest_sd
                else ""
            )
            + ". A condition that is chosen 65 times against 35 is 30 preference points ahead."
        )


class Paired(SceneTest):
    """Each pair on each item, in rounds of random order. Each condition of a pair is equally often on each side."""

    settings: PairedSettings
    power_model = Choices
    needs_reference = has_means = False
    columns: ClassVar = {
        "a": "The condition on the left. Columns that end in _a describe its signal.",
        "b": "The condition on the right. Columns that end in _b describe its signal.",
        "repeat": "The round, from 1.",
        "choice": "Which was chosen: a (on the left), b, or same.",
    }

    def __init__(self, settings: PairedSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        names, baseline = [condition.name for condition in staging.conditions], settings.baseline
        if baseline is not None and baseline not in names:
            raise EarbenchError(
                f"the baseline '{baseline}' is not among its conditions. {suggest(baseline, names)}"
            )
        self.pairs = [pair for pair in combinations(sorted(names), 2) if baseline is None or baseline in pair]
        self.count = len(self.pairs) * len(self.items) * settings.repeats
        if not self.pairs:
            raise EarbenchError("a paired test needs at least two conditions. Add one.")
        if self.count > MOST_TRIALS:
            raise EarbenchError(
                f"{self.count} trials are more than the limit of {MOST_TRIALS}. Set a baseline, or fewer items."
            )

    def plan(self, listener: Listener) -> Iterator[Trial]:
        yield Trial("instructions", {"text": "paired_instructions"}, kind=Kind.MESSAGE)
        cells = [
            (i, item, p, pair)
            for i, item in enumerate(sorted(self.items))
            for p, pair in enumerate(self.pairs)
        ]
        for repeat in range(1, self.settings.repeats + 1):
            order = generator_for(self.staging.seed, self.name, listener.seat, repeat).permutation(len(cells))
            for number, (item_index, item, pair_index, pair) in enumerate((cells[n] for n in order), start=1):
                # Sides swap from item to item and from round to round; an odd one out swaps from place to place.
                a, b = pair[::-1] if (item_index + pair_index + repeat + listener.place) % 2 else pair
                plan = {
                    "item": item,
                    "a": a,
                    "b": b,
                    "repeat": repeat,
                    "number": (repeat - 1) * len(cells) + number,
                }
                yield Trial(
                    json.dumps([repeat, item, *pair], ensure_ascii=False), plan, block=f"round {repeat}"
                )

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            return Prepared(message_page(plan["text"]))
        clean, heard = self.sounds(plan["item"], listener, plan["a"], plan["b"])
        a, b = heard[plan["a"]], heard[plan["b"]]
        page = pair_page(
            a.signal, b.signal, clean, self.settings.question, self.settings.same, plan["number"], self.count
        )
        return Prepared(page, {"labels": self.items[plan["item"]].labels, "a": a.facts(), "b": b.facts()})

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        for item in self.items:
            for pair in self.pairs:
                _, heard = self.sounds(item, listener, *pair)
                yield from (presented.signal for presented in heard.values())

    def running_results(self, history: History) -> list[RunningResult]:
        chosen = Counter(self.in_words(record).answer for record in history.tasks)
        counts = ", ".join(f"{name} {count} ×" for name, count in chosen.most_common())
        return [RunningResult(f"Chosen in {counted(chosen.total(), 'pair')}: {counts}")] if chosen else []

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        plan, choice = record.trial.plan, record.answer.values.get("choice", "")
        answer = plan[choice] if choice in ("a", "b") else choice and "no difference"
        return TrialInWords(f"{plan['item']}: {plan['a']} or {plan['b']}", answer)

    def describe(self) -> str:
        settings = self.settings
        which = f"each condition with {settings.baseline}" if settings.baseline else "all pairs of conditions"
        level = (
            "the louder was turned down to the other's loudness"
            if settings.loudness == "matched"
            else "kept their levels"
        )
        return (
            f"Listeners compared {which} on {counted(len(self.items), 'item')}, in "
            f"{counted(settings.repeats, 'round')} of random order ({counted(self.count, 'trial')}), "
            f"judging {settings.question}; "
            f"{'they could answer “same”' if settings.same else 'they had to choose'}. Sides were balanced, and both "
            f"signals had to be heard. The two were time-aligned, and {level}."
        )

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`choices` has a row per trial; `a` was on the left."""
        rows = [
            {
                "listener": listener,
                "item": record.trial.plan["item"],
                **record.played["labels"],
                "trial": record.trial.plan["number"],
                **{key: record.trial.plan[key] for key in ("repeat", "a", "b")},
                "choice": record.answer.values["choice"],
                **{f"{key}_{side}": value for side in "ab" for key, value in record.played[side].items()},
                "duration_s": record.answer.duration_s,
                "underruns": record.answer.underruns,
            }
            for listener, history in histories.items()
            for record in history.tasks
        ]
        return {"choices": pd.DataFrame(rows)}

    def results(self, tables: Tables) -> list[Outcome]:
        return [Outcome(self.name, tables["choices"], Measure("preference", "points"), "choices")]

    def trial_s(self, trial: Trial) -> float:
        return _PLAYS * 2 * self.items[trial.plan["item"]].speech.duration_s + CHOICE_S
