"""What the tests that play the study's own scenes have in common."""

from abc import abstractmethod
from collections.abc import Iterator

from pydantic import Field

from earbench.listening.listener import Listener
from earbench.listening.presentation import LoudnessPolicy
from earbench.listening.test_types.base import TestType
from earbench.listening.trials import History, Staging, TestSettings, Trial
from earbench.stimuli.settings import OneOrMore


class SceneTestSettings(TestSettings):
    items: int | None = Field(None, ge=1)
    noise: OneOrMore[str] | None = Field(None, min_length=1)
    snr_db: OneOrMore[float] | None = Field(None, min_length=1)
    loudness: LoudnessPolicy = "matched"
    max_item_s: float = Field(12.0, gt=0, le=60)


class SceneTest(TestType):
    """A test whose trials are all known ahead, and play the study's scenes, its `items`."""

    settings: SceneTestSettings
    plays_scenes = True

    def __init__(self, settings: SceneTestSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        self.items = {item.name: item for item in staging.scenes(settings)}
        self._plans: dict[str, list[Trial]] = {}

    @abstractmethod
    def plan(self, listener: Listener) -> Iterator[Trial]:
        """Every trial of a listener, in order."""

    def trials(self, listener: Listener) -> list[Trial]:
        if listener.seat not in self._plans:
            self._plans[listener.seat] = list(self.plan(listener))
        return self._plans[listener.seat]

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered = history.answered
        return next((trial for trial in self.trials(listener) if trial.key not in answered), None)

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        keys = {trial.key for trial in self.trials(listener) if trial.block}
        return len(keys & history.answered.keys()), len(keys)
