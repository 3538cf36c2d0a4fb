"""What every listening test is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from earbench.listening.listener import Listener
from earbench.listening.orders import OrderRule
from earbench.listening.own_conditions import own_condition
from earbench.listening.pages import Answer, DevicePage, Page
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.settings import OneOrMore, Settings
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.directions import Direction
from earbench.stimuli.spatial.layout import Layout


class Kind(StrEnum):
    """What a trial is for, and so what its plan holds. A test type may add kinds of its own, as plain text."""

    TASK = "task"
    """What the test is about: a rating, a choice, a sentence."""
    FAMILIARISATION = "familiarisation"
    """Sounds to listen to, with nothing to answer."""
    MESSAGE = "message"
    """`text` is a key of the listener's texts."""
    RESULT = "result"
    """A message that also holds what the test has `learned` of the listener."""
    CLOSING = "closing"
    """A message that `closes` a block early."""
    WAIT = "wait"

    # The interludes, which the study puts around any test's trials. The test itself never sees them.
    INSTRUCTIONS = "interlude/instructions"
    QUESTION = "interlude/question"
    BREAK = "interlude/break"
    DEVICE = "interlude/device"


@dataclass(frozen=True)
class Trial:
    """One page that a procedure asks for.

    `key` names it within its test, and `plan` holds only what JSON can. Trials of one `block`, such as an
    adaptive track, can be voided together, and questions and breaks come between blocks; instructions have
    none. `condition` is set where a block has only one. `number` is the one on the listener's screen, by which
    the experimenter and the tables know it too; by default it is the plan's.
    """

    key: str
    plan: dict[str, Any] = field(default_factory=dict)
    block: str = ""
    condition: str = ""
    training: bool = False
    kind: str = Kind.TASK
    number: int = 0

    def __post_init__(self) -> None:
        if not self.number and type(planned := self.plan.get("number")) is int:
            object.__setattr__(self, "number", planned)

    @property
    def is_message(self) -> bool:
        return self.kind in (Kind.MESSAGE, Kind.RESULT, Kind.CLOSING)

    @property
    def is_interlude(self) -> bool:
        return self.kind.startswith("interlude/")


def released_kind(key: str, plan: Mapping[str, Any]) -> Kind:
    """The kind of a trial of store format 1, which holds none. Only our own seven test types wrote that format."""
    if key.startswith("interlude/"):
        marks = {"body": Kind.INSTRUCTIONS, "options": Kind.QUESTION, "device": Kind.DEVICE}
        otherwise = Kind.BREAK
    else:
        marks = {
            "learned": Kind.RESULT,
            "closes": Kind.CLOSING,
            "text": Kind.MESSAGE,
            "items": Kind.FAMILIARISATION,
        }
        otherwise = Kind.TASK if plan else Kind.WAIT
    return next((kind for mark, kind in marks.items() if mark in plan), otherwise)


def released_trial(facts: dict[str, Any]) -> Trial:
    """A trial of store format 1. The key of a list's sentence ends in its number."""
    key, plan = facts["key"], facts["plan"]
    number = int(key.rpartition(".")[2]) if "attempt" in plan else 0
    return Trial(**facts, kind=released_kind(key, plan), number=number)


@dataclass(frozen=True)
class Prepared:
    """A trial's page, and the facts of what it plays (hashes, delays, gains), which are stored with the answer.

    `device` must have been confirmed in this sitting before the page is shown.
    """

    page: Page
    played: dict[str, Any] = field(default_factory=dict)
    device: DevicePage | None = None


@dataclass(frozen=True)
class Void:
    """Why a trial does not count.

    The experimenter voided it or its block; the sound broke up or was refused; or a sentence was interrupted
    before it had its answer.
    """

    kind: Literal["trial", "block", "underrun", "refused", "interrupted"]
    reason: str


@dataclass(frozen=True)
class Record:
    """A trial that took place. One that was refused or interrupted has an empty answer."""

    trial: Trial
    played: dict[str, Any]
    answer: Answer
    void: Void | None = None


@dataclass(frozen=True)
class History:
    """A listener's trials of one test, oldest first, voided ones too. It is all the state that a procedure has."""

    records: tuple[Record, ...] = ()

    @property
    def answered(self) -> dict[str, Record]:
        """The trials that count, by key."""
        return {record.trial.key: record for record in self.records if record.void is None}

    @property
    def tasks(self) -> list[Record]:
        """The trials that count, without messages and the like."""
        return [record for record in self.answered.values() if record.trial.kind == Kind.TASK]

    def plus(self, record: Record) -> "History":
        return History((*self.records, record))


class TrialInWords(NamedTuple):
    """What a trial played and what the listener answered, for the experimenter and for `voided.csv`."""

    heard: str
    answer: str


class RunningResult(NamedTuple):
    """A listener's result so far, in words for the experimenter. Without a `block`, it is the whole test's."""

    result: str
    block: str = ""
    condition: str = ""
    warning: str = ""


class TestSettings(Settings):
    """The keys that every `[tests.NAME]` section has."""

    __test__ = False  # not one for pytest

    type: str
    visit: int = Field(1, ge=1, le=100)
    conditions: OneOrMore[str] | None = Field(None, min_length=1)
    instructions: str | None = None
    ask: OneOrMore[str] = ()
    break_every: int | None = Field(None, ge=1)
    break_s: float = Field(30.0, gt=0, le=3600)

    @property
    def learned_parameters(self) -> list[str]:
        """The parameters of its conditions that the test sets for each listener."""
        return []


@dataclass(frozen=True)
class Staging:
    """What the study gives one of its tests.

    `resolve` turns a path in the study file into a real one, and `noise` a noise's name in `[material]` into
    its source (None for quiet). `scenes` gives the study's scenes for a test's settings. `rate_hz` is set where
    the study states one (`rate_is_stated`), or a user's code is bound to the study's.
    """

    name: str
    conditions: tuple[Condition, ...]
    seed: int
    order: OrderRule = "williams"
    language: str = "en"
    lead_in_s: float = 2.0
    rate_hz: int | None = None
    rate_is_stated: bool = False
    layout: Layout | None = None
    loudspeakers_deg: tuple[Direction, ...] | None = None
    cache: Path | None = None
    resolve: Callable[[str], Path] = Path
    noise: Callable[[str], NoiseSource | None] = lambda name: None
    scenes: Callable[[Any], Sequence[SceneRecipe]] = lambda settings: ()
    cache_of: Callable[[str], Path | None] = lambda listener: None

    def own_conditions(self, listener: Listener) -> dict[str, tuple[Condition, Path | None]]:
        """Each condition as a listener gets it, and its cache: what is made for them alone lies apart."""
        own = {condition.name: own_condition(condition, listener) for condition in self.conditions}
        shared = {c.name for c in self.conditions if not c.needs_hearing and own[c.name] == c}
        return {
            name: (c, self.cache if name in shared else self.cache_of(listener.id)) for name, c in own.items()
        }

    def stand_in_for(self, listener: Listener) -> Listener:
        """One and the same for all who hear the same sounds, so that these are rendered once."""
        is_personal = listener.learned or any(condition.needs_hearing for condition in self.conditions)
        return listener if is_personal else Listener("")


Histories = Mapping[str, History]
"""By listener's ID."""


class Procedure(ABC):
    """A test as a pure state machine. Its draws depend on the listener's seat, so a replacement gets the same."""

    learns = False
    """It sets parameters of its conditions for each listener, which hold in all later tests."""

    def __init__(self, settings: TestSettings, staging: Staging) -> None:
        self.name, self.settings, self.staging = staging.name, settings, staging

    @abstractmethod
    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        """The trial that follows, or None at the end. The same history gives the same trial."""

    @abstractmethod
    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        """Render what the trial plays. It may be called ahead of time, in another thread."""

    @abstractmethod
    def rehearse(self, listener: Listener) -> Iterable[Signal]:
        """Render what the test will play, or where it adapts, how each condition starts; a typical signal first."""

    @abstractmethod
    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        """How many trials with a response are done, and how many there are."""

    def possible_answers(self, trial: Trial) -> list[dict[str, Any]]:
        """Values that lead to different next trials, likeliest first, so that those can be rendered ahead."""
        return [{}]

    def running_results(self, history: History) -> list[RunningResult]:
        """What the experimenter's view and `status` show. No listener sees it."""
        return []

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        """A voided trial may have no answer."""
        values = (value for key, value in record.answer.values.items() if key != "plays")
        return TrialInWords(str(record.trial.plan.get("item", "")), ", ".join(map(str, values)))

    def shown_words(self) -> Iterable[str]:
        """The study's own texts that this test puts on the listener's screen."""
        return ()

    def advice(self) -> list[str]:
        """What `check` should say about a design that is allowed but weak."""
        return []

    def offered_trials(self, listener: Listener) -> Iterator[Trial]:
        """Every trial of a listener who gives the likeliest answers. Nothing is rendered."""
        history = History()
        while trial := self.next_trial(listener, history):
            yield trial
            history = history.plus(Record(trial, {}, Answer(self.possible_answers(trial)[0])))

    def block_conditions(self, listener: Listener) -> Iterator[str]:
        """The conditions of the test's blocks in their order, without training. By default it is walked through."""
        block = ""
        for trial in self.offered_trials(listener):
            if trial.block and not trial.condition:
                return
            if trial.condition and not trial.training and trial.block != block:
                block = trial.block
                yield trial.condition
