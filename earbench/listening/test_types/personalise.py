"""Personalisation by paired comparison: a learner picks each pair of settings, and ends with the listener's own."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any, ClassVar, Literal

import pandas as pd
from pydantic import Field

from earbench.analysis.results import TestResults
from earbench.errors import EarbenchError
from earbench.listening.learners.bayesian import BayesianLearner
from earbench.listening.learners.learner import Judgement, Learner
from earbench.listening.learners.mlirl import Mlirl
from earbench.listening.learners.parameter_space import Parameters, ParameterSpace, Range, flattened
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import LEARNED, own_condition
from earbench.listening.pages import ChoosePage, message_page, pair_page
from earbench.listening.presentation import present_clean, present_condition, with_loudness
from earbench.listening.test_types.base import READING_S, TRIAL_S, Tables, TestType
from earbench.listening.test_types.scene_tests import SceneTestSettings
from earbench.listening.trials import Histories, History, Kind, Prepared, Record, Staging, Trial
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.scene import Scene
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal
from earbench.wording import counted

LEARNERS: dict[str, type[Learner]] = {"bayesian": BayesianLearner, "mlirl": Mlirl}
_RETREAT_DB = 3.0
_MOST_RETREATS = 4
_ITEMS_IN_MEMORY = 32


class PersonaliseSettings(SceneTestSettings):
    parameters: dict[str, Range] = Field(min_length=1)
    learner: Literal["bayesian", "mlirl"] = "bayesian"
    comparisons: int | None = Field(None, ge=1, le=500)
    question: Literal["preference", "clarity", "comfort"] = "preference"

    @property
    def learned_parameters(self) -> list[str]:
        return list(self.parameters)


class Personalise(TestType):
    """From its last page on, the test's one condition has the learned setting for this listener."""

    settings: PersonaliseSettings
    learns = plays_scenes = True
    has_means = False
    columns: ClassVar = {
        "choice": "Which was chosen: a (on the left), b, or same.",
        "a_*": "That parameter's value on the left. Columns that end in _a describe the signal.",
        "b_*": "That parameter's value on the right. Columns that end in _b describe the signal.",
        "parameter": "The name of the condition's parameter.",
        "value": "The value that was learned for the listener.",
    }

    def __init__(self, settings: PersonaliseSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        if len(settings.conditions or ()) != 1:
            raise EarbenchError('name the one condition that this test tunes: conditions = "NAME".')
        self.items = {item.name: item for item in staging.scenes(settings)}
        self.condition = staging.conditions[0]
        self.parameters = ParameterSpace(self.condition, settings.parameters)
        self._learner_type = LEARNERS[settings.learner]
        self.count = settings.comparisons or self._learner_type.default_comparisons
        self._standard = lru_cache(_ITEMS_IN_MEMORY)(self._render_standard)

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered = history.answered
        if "instructions" not in answered:
            return Trial("instructions", {"text": "paired_instructions"}, kind=Kind.MESSAGE)
        pairs = history.tasks
        comparisons = [self._comparison(record) for record in pairs]
        learner = self._learner_type(self.parameters.space, self.staging.seed, self.name, listener.seat)
        if len(pairs) >= self.count:
            # Named after the last pair, so that a pair that is voided later leads to a new result.
            key = f"result after {pairs[-1].trial.key}"
            if key in answered:
                return None
            best = self.parameters.at(learner.best(comparisons))
            return Trial(key, {"text": "part_over", LEARNED: {self.condition.name: best}}, kind=Kind.RESULT)
        first, second = map(self.parameters.at, learner.next_pair(comparisons))
        item, first_side = self._item_and_side(listener, len(pairs))
        refused = takewhile(lambda r: r.void and r.void.kind == "refused", reversed(history.records))
        plan = {
            "item": item,
            "number": len(pairs) + 1,
            "first": first_side,
            **dict(zip("ab" if first_side == "a" else "ba", (first, second), strict=True)),
            "retreat_db": _RETREAT_DB * min(len(list(refused)), _MOST_RETREATS),
        }
        block = f"round {len(pairs) // self._learner_type.round_length + 1}"
        return Trial(f"pair {len(history.records)}", plan, block, self.condition.name)

    def possible_answers(self, trial: Trial) -> list[dict[str, Any]]:
        return [{"choice": choice} for choice in ("a", "b", "same")] if trial.block else [{}]

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            return Prepared(message_page(plan["text"]))
        scene, standard = self._standard(plan["item"], listener)
        pair = [
            present_condition(scene, own_condition(self.condition, listener, plan[side]), None)
            for side in "ab"
        ]
        # No setting that the learner tries is ever louder than the standard fitting.
        softest = min(standard, *(heard.signal for heard in pair), key=loudness_db)
        a, b = (
            with_loudness(heard, self.settings.loudness, softest.amplified(-plan["retreat_db"]))
            for heard in pair
        )
        clean = present_clean(scene.reference, scene).signal
        page = pair_page(a.signal, b.signal, clean, self.settings.question, True, plan["number"], self.count)
        return Prepared(page, {"labels": self.items[plan["item"]].labels, "a": a.facts(), "b": b.facts()})

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        for item in self.items:
            yield self._standard(item, listener)[1]
        low, high = self.parameters.ends()
        plan = {"item": next(iter(self.items)), "number": 1, "a": low, "b": high, "retreat_db": 0.0}
        page = self.prepare(Trial("", plan), listener).page
        assert isinstance(page, ChoosePage)
        yield from page.signals

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        return len(history.tasks), self.count

    def describe(self) -> str:
        level = (
            "turned down to the loudness of the softest of the two and the standard setting"
            if self.settings.loudness == "matched"
            else "left at their processed levels"
        )
        return (
            f"The condition {self.condition.name} was personalised in {counted(self.count, 'paired comparison')} "
            f"of {self.settings.question} on {counted(len(self.items), 'item')}, chosen by "
            f"{self._learner_type.description}, over {self.parameters.describe()}. Listeners could answer “same”. "
            f"The two signals were time-aligned and {level}."
        )

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`comparisons` has a row per pair, with `a` on the left; `learned` one per listener and parameter."""
        comparisons = [
            {
                "listener": listener,
                "trial": number,
                "item": record.trial.plan["item"],
                "choice": record.answer.values["choice"],
                **{
                    f"{s}_{name}": value
                    for s in "ab"
                    for name, value in flattened(record.trial.plan[s]).items()
                },
                **{f"{key}_{side}": value for side in "ab" for key, value in record.played[side].items()},
                "duration_s": record.answer.duration_s,
            }
            for listener, history in histories.items()
            for number, record in enumerate(history.tasks, start=1)
        ]
        learned = [
            (listener, condition, name, value)
            for listener, history in histories.items()
            for condition, parameters in learned_parameters(history)
            for name, value in flattened(parameters).items()
        ]
        return {
            "comparisons": pd.DataFrame(comparisons),
            "learned": pd.DataFrame(learned, columns=["listener", "condition", "parameter", "value"]),
        }

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.personalisation import (
            PersonaliseResults,  # Sections are slow to import.
        )

        standard = {key: flattened({key: value}) for key, value in self.parameters.standard.items()}
        found = PersonaliseResults(
            self.name, self.condition.name, tables["learned"], tables["comparisons"], standard
        )
        return [found] if len(found.learned) else []

    def duration_s(self, trials: Sequence[Trial]) -> float:
        return READING_S + TRIAL_S * self.count

    def _item_and_side(self, listener: Listener, done: int) -> tuple[str, str]:
        """Items come in shuffled rounds; of every two pairs, the learner's first setting is once on each side."""
        names = (self.staging.seed, self.name, listener.seat)
        lap, place = divmod(done, len(self.items))
        item = generator_for(*names, "items", lap).permutation(sorted(self.items))[place]
        return str(item), "ab"[(generator_for(*names, "sides", done // 2).integers(2) + done) % 2]

    def _comparison(self, record: Record) -> Judgement:
        plan = record.trial.plan
        if set(flattened(plan["a"])) != set(flattened(self.parameters.standard)):
            raise EarbenchError(
                f"Listeners have begun the test '{self.name}' with other parameters. Undo the edit, or give the "
                "test and its condition new names. For simulated listeners, run `earbench simulate` again."
            )
        choice = record.answer.values["choice"]
        first, second = (self.parameters.point_of(plan[s]) for s in ("ab" if plan["first"] == "a" else "ba"))
        return Judgement(first, second, 0 if choice == "same" else 1 if choice == plan["first"] else -1)

    def _render_standard(self, item: str, listener: Listener) -> tuple[Scene, Signal]:
        scene, standard = self.items[item].build(), self.parameters.standard
        return scene, present_condition(scene, own_condition(self.condition, listener, standard), None).signal


def learned_parameters(history: History) -> Iterator[tuple[str, Parameters]]:
    """What a test found last, for each condition that it sets."""
    results = [r.trial.plan[LEARNED] for r in history.answered.values() if r.trial.kind == Kind.RESULT]
    yield from (results[-1] if results else {}).items()
