"""What the tests that play the study's own scenes have in common."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import ClassVar

from pydantic import Field

from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Listener
from earbench.listening.orders import order_for
from earbench.listening.own_conditions import fitting_of
from earbench.listening.presentation import (
    LoudnessPolicy,
    Presented,
    present_clean,
    present_condition,
    through_fitting,
    with_loudness,
)
from earbench.listening.test_types.base import TestType
from earbench.listening.trials import History, Kind, Staging, TestSettings, Trial
from earbench.stimuli.finished import REFERENCE
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.scene import Scene
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.settings import OneOrMore
from earbench.stimuli.signal import Signal

_ITEMS_IN_MEMORY = 32
_SOUNDS_IN_MEMORY = 128


class SceneTestSettings(TestSettings):
    items: int | None = Field(None, ge=1)
    noise: OneOrMore[str] | None = Field(None, min_length=1)
    snr_db: OneOrMore[float] | None = Field(None, min_length=1)
    loudness: LoudnessPolicy = "matched"
    max_item_s: float = Field(12.0, gt=0, le=60)

    aligns_files: ClassVar[bool] = True
    """Finished audio is heard in time with the item's other files."""

    @property
    def usual_items(self) -> int:
        """How many recordings are drawn, if there are so many and `items` does not say."""
        return 6


class SceneTest(TestType):
    """A test whose trials are all known ahead, and play the study's scenes, its `items`."""

    settings: SceneTestSettings
    plays_scenes = True

    def __init__(self, settings: SceneTestSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        self.items = {item.name: item for item in staging.scenes(settings)}
        self._plans: dict[str, list[Trial]] = {}
        self._scene = lru_cache(2)(lambda item: self.items[item].build())
        self._as_processed = lru_cache(_SOUNDS_IN_MEMORY)(self._process)
        self._as_clean = lru_cache(_ITEMS_IN_MEMORY)(self._clean)
        self._as_played = lru_cache(2 * _ITEMS_IN_MEMORY)(self._level)

    @abstractmethod
    def plan(self, listener: Listener) -> Iterator[Trial]:
        """Every trial of a listener, in order. Tasks without a `number` are numbered from 1."""

    def known_trials(self, listener: Listener) -> list[Trial]:
        if listener.seat not in self._plans:
            numbers = count(1)
            trials = [
                replace(trial, number=next(numbers))
                if trial.kind == Kind.TASK and not trial.number and "number" not in trial.plan
                else trial
                for trial in self.plan(listener)
            ]
            if twice := [key for key, times in Counter(trial.key for trial in trials).items() if times > 1]:
                raise EarbenchError(
                    f"The test '{self.name}' has the trial '{twice[0]}' twice. Give each its own key."
                )
            self._plans[listener.seat] = trials
        return self._plans[listener.seat]

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered = history.answered
        return next((trial for trial in self.known_trials(listener) if trial.key not in answered), None)

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        keys = {trial.key for trial in self.known_trials(listener) if trial.kind == Kind.TASK}
        return len(keys & history.answered.keys()), len(keys)

    def conditions_in_order(self, listener: Listener, names: Sequence[str] = ()) -> list[str]:
        """All conditions, or those named, in the order that the study gives this listener's place."""
        staging = self.staging
        names = names or [condition.name for condition in staging.conditions]
        return [
            names[index] for index in order_for(listener, len(names), staging.order, staging.seed, self.name)
        ]

    def shuffled(self, names: Iterable[str], listener: Listener, *purpose: str | int) -> list[str]:
        """A random order, which is always the same for one listener's place and one `purpose`."""
        random = generator_for(self.staging.seed, self.name, listener.seat, *purpose)
        return random.permutation(sorted(names)).tolist()

    def sounds(self, item: str, listener: Listener, *conditions: str) -> tuple[Signal, dict[str, Presented]]:
        """An item's clean speech, and some or all conditions as this listener hears them. One may be "reference".

        Where loudness is matched, the louder ones are turned down, so that none is louder than it was fitted.
        """
        return self._as_played(item, self.staging.stand_in_for(listener), *sorted(conditions))

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        for item in self.items:
            yield from (presented.signal for presented in self.sounds(item, listener)[1].values())

    def share(self, listener: Listener) -> list[tuple[str, str]]:
        """The items and conditions that a listener hears; by default all."""
        return [(item, condition.name) for item in self.items for condition in self.staging.conditions]

    @staticmethod
    def rehearses_own_share(listener: Listener) -> bool:
        """A person need not wait for what they will not hear. A stand-in, as in `check`, stands for everyone."""
        return bool(listener.id) and not listener.simulated

    def check_baseline(self, baseline: str) -> None:
        names = [*(condition.name for condition in self.staging.conditions), REFERENCE]
        if baseline not in names:
            raise EarbenchError(
                f"the baseline '{baseline}' is not among its conditions. {suggest(baseline, names)}"
            )

    def presented(self, scene: Scene, listener: Listener, name: str) -> Presented:
        """A condition at its own level, or the reference, which is fitted like the first condition that is."""
        conditions = self.staging.own_conditions(listener)
        if name != REFERENCE:
            return present_condition(scene, *conditions[name])
        fitting = next(filter(None, (fitting_of(condition) for condition, _ in conditions.values())), None)
        return present_clean(through_fitting(scene.reference, fitting) if fitting else scene.reference, scene)

    def _process(self, item: str, listener: Listener, name: str) -> Presented:
        return self.presented(self._scene(item), listener, name)

    def _clean(self, item: str) -> Signal:
        scene = self._scene(item)
        return present_clean(scene.reference, scene).signal

    def _level(self, item: str, listener: Listener, *conditions: str) -> tuple[Signal, dict[str, Presented]]:
        names = conditions or [condition.name for condition in self.staging.conditions]
        clean, heard = (
            self._as_clean(item),
            {name: self._as_processed(item, listener, name) for name in names},
        )
        softest = min((presented.signal for presented in heard.values()), key=loudness_db)
        return clean, {name: with_loudness(p, self.settings.loudness, softest) for name, p in heard.items()}
