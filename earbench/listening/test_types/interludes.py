"""Instructions before a test, and questions and breaks between its blocks."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import pandas as pd
from pydantic import Field, model_validator

from earbench.listening.listener import Listener
from earbench.listening.pages import ChoosePage, DevicePage, Page, ReadPage, WritePage, typed_number
from earbench.listening.test_types.base import READING_S, TestType
from earbench.listening.trials import (
    Histories,
    History,
    Kind,
    Prepared,
    Procedure,
    Record,
    RunningResult,
    TestSettings,
    Trial,
    TrialInWords,
)
from earbench.stimuli.settings import Settings
from earbench.stimuli.signal import Signal

_PREFIX = "interlude/"
_QUESTION_S, _FREE_TEXT_S = 6, 45


class Question(Settings):
    """It is answered by one of its `options`, by a number between two limits, or in `free_text`."""

    text: str = Field(min_length=1)
    options: tuple[str, ...] = Field((), min_length=2, max_length=14)
    slider: bool = False
    number_between: tuple[float, float] | None = None
    decimals: int = Field(0, ge=0, le=2)
    """Never three, so that nobody's 1,000 is taken for one."""
    free_text: bool = False
    optional: bool = False

    @model_validator(mode="after")
    def _has_one_kind_of_answer(self) -> Self:
        if sum(map(bool, (self.options, self.number_between, self.free_text))) != 1:
            raise ValueError(
                "give exactly one of options, number_between = [lowest, highest] and free_text = true."
            )
        if self.slider and len(self.options) != 2:
            raise ValueError("a slider needs two options, which name its ends.")
        if self.optional and self.options:
            raise ValueError("only a number or free text can be optional. Add an option such as “No answer”.")
        if self.decimals and not self.number_between:
            raise ValueError("decimals has no effect without number_between. Remove it.")
        lowest, highest = self.number_between or (0, 1)
        if not -1e9 <= lowest < highest <= 1e9:
            raise ValueError("number_between is [lowest, highest], in that order and within ±1,000,000,000.")
        if any(round(limit, self.decimals) != limit for limit in (lowest, highest)):
            raise ValueError("a limit could not be typed with so few decimals. Set decimals.")
        return self

    def facts(self) -> dict[str, Any]:
        """For a trial's plan and the protocol. A question with options is stored as in format 1."""
        return self.model_dump(mode="json", include={"text", "options", "slider"} if self.options else None)

    def page(self) -> Page:
        if self.options:
            return ChoosePage(self.text, self.options, slider=self.slider)
        return WritePage(self.text, self.number_between, self.decimals, self.optional)


class PagesSettings(TestSettings):
    wait_s: float = Field(0.0, ge=0, le=3600)


class Pages(TestType):
    """A place between tests for instructions, a break or questions. It plays nothing."""

    settings: PagesSettings
    plays_conditions = has_means = False

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        return Trial("break", kind=Kind.WAIT) if self.settings.wait_s and not history.answered else None

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        return Prepared(ReadPage(wait_s=self.settings.wait_s))

    def rehearse(self, listener: Listener) -> Iterable[Signal]:
        return ()

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        return 0, 0

    def describe(self) -> str:
        return ""

    def trial_s(self, trial: Trial) -> float:
        return self.settings.wait_s


class WithInterludes(Procedure):
    """Puts the pages that a test's section asks for around the trials of any procedure."""

    def __init__(self, core: TestType, questions: Mapping[str, Question]) -> None:
        super().__init__(core.settings, core.staging)
        self.core, self.questions, self.learns = core, questions, core.learns

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        own = without_interludes(history)
        following, answered = self.core.next_trial(listener, own), history.answered
        return next((trial for trial in self._before(following, own) if trial.key not in answered), following)

    def _before(self, following: Trial | None, history: History) -> Iterator[Trial]:
        if self.settings.instructions:
            yield Trial(
                f"{_PREFIX}instructions", {"body": self.settings.instructions}, kind=Kind.INSTRUCTIONS
            )
        in_blocks = [record.trial for record in history.answered.values() if record.trial.block]
        last = in_blocks[-1] if in_blocks else Trial("")
        if following is not None and (not in_blocks or following.block == last.block):
            return
        for name, question in self.questions.items() if not last.training else ():
            plan = {"name": name, **question.facts()}
            yield Trial(
                f"{_PREFIX}{last.block}/ask/{name}", plan, last.block, last.condition, kind=Kind.QUESTION
            )
        block_count, every = len({trial.block for trial in in_blocks}), self.settings.break_every
        if following is not None and every and block_count % every == 0:
            yield Trial(f"{_PREFIX}{last.block}/break", {"wait_s": self.settings.break_s}, kind=Kind.BREAK)

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        if not trial.is_interlude:
            return self.core.prepare(trial, listener)
        plan = trial.plan
        if trial.kind == Kind.QUESTION:
            asked = {key: value for key, value in plan.items() if key != "name" and value}
            return Prepared(Question(**asked).page())
        return Prepared(ReadPage(**plan))

    def possible_answers(self, trial: Trial) -> list[dict[str, Any]]:
        return [{}] if trial.is_interlude else self.core.possible_answers(trial)

    def rehearse(self, listener: Listener) -> Iterable[Signal]:
        return self.core.rehearse(listener)

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        if not self.core.plays_conditions:
            return int(self.next_trial(listener, history) is None), 1
        return self.core.progress(listener, without_interludes(history))

    def running_results(self, history: History) -> list[RunningResult]:
        return self.core.running_results(without_interludes(history))

    def describe(self) -> str:
        when = "After each block, listeners were" if self.core.plays_conditions else "Listeners were"
        asked = " ".join(f"“{question.text}”" for question in self.questions.values())
        return f"{self.core.describe()} {f'{when} asked: {asked}' if asked else ''}".strip()

    def duration_s(self, listener: Listener) -> float:
        """At a usual pace."""
        trials = [] if self.learns else list(self.offered_trials(listener))
        each_s: dict[str, float] = {
            Kind.INSTRUCTIONS: READING_S,
            Kind.QUESTION: _QUESTION_S,
            Kind.BREAK: self.settings.break_s,
        }
        between_s = sum(
            _FREE_TEXT_S if trial.plan.get("free_text") else each_s[trial.kind]
            for trial in trials
            if trial.is_interlude
        )
        return between_s + self.core.duration_s([trial for trial in trials if not trial.is_interlude])

    def shown_words(self) -> Iterator[str]:
        yield self.settings.instructions or ""
        for question in self.questions.values():
            yield from (question.text, *question.options)
        yield from self.core.shown_words()

    def advice(self) -> list[str]:
        return self.core.advice()


def device_change(number: int, before: Trial, page: DevicePage) -> Trial:
    """The record of a confirmed device, which no procedure sees."""
    return Trial(
        f"{_PREFIX}device/{number}",
        {"device": page.instruction, "block": before.block},
        "",
        before.condition,
        kind=Kind.DEVICE,
    )


def without_interludes(history: History) -> History:
    return History(tuple(record for record in history.records if not record.trial.is_interlude))


def answer_to(record: Record) -> tuple[float, str]:
    """An option's number from 1 and its text, a slider's place, a typed number, or NaN and a typed text."""
    plan, values = record.trial.plan, record.answer.values
    if "typed" in values:
        typed = values["typed"].strip()
        return (typed_number(typed), "") if plan["number_between"] else (math.nan, typed)
    choice = int(values["choice"])
    return (choice, "") if plan["slider"] else (choice + 1, plan["options"][choice])


def trial_in_words(test: Procedure | type[Procedure], record: Record) -> TrialInWords:
    """Any trial of a test, its questions included. Options are numbered as in the export."""
    if record.trial.kind != Kind.QUESTION:
        return (test.core if isinstance(test, WithInterludes) else test).in_words(record)
    value, answer = answer_to(record)
    parts = ("" if math.isnan(value) else f"{value:.12g}", answer)
    return TrialInWords(record.trial.plan["text"], ": ".join(filter(None, parts)))


def answers_table(histories: Histories) -> pd.DataFrame:
    """One row per answered question."""
    rows = []
    for listener, history in histories.items():
        for record in history.answered.values():
            trial, plan = record.trial, record.trial.plan
            if trial.kind == Kind.QUESTION:
                rows.append((listener, plan["name"], trial.block, trial.condition, *answer_to(record)))
    return pd.DataFrame(rows, columns=["listener", "question", "block", "condition", "value", "answer"])
