"""The keys of a choice test. docs/reference/choice.md explains each."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from earbench.listening.test_types.forced_choice.staircase import Staircase
from earbench.listening.test_types.scene_tests import SceneTestSettings

_LEAST_ABOVE_CHANCE = 0.15


class ChoiceSettings(SceneTestSettings):
    task: Literal["abx", "odd_one", "detection"] = "abx"
    intervals: int = Field(3, ge=2, le=6)
    baseline: str | None = None
    question: str | None = Field(None, min_length=1)
    repeats: int = Field(1, ge=1, le=100)
    practice: int = Field(2, ge=0, le=50)
    replay: bool | None = None
    feedback: bool = False
    staircase: Staircase | None = None

    @property
    def chance(self) -> float:
        return 1 / 2 if self.task == "abx" else 1 / self.intervals

    @model_validator(mode="before")
    @classmethod
    def _detection_keeps_its_noise_level(cls, given: Any) -> Any:
        is_detection = isinstance(given, dict) and given.get("task") == "detection"
        return {"loudness": "as_processed"} | given if is_detection else given

    @model_validator(mode="after")
    def _keys_suit_the_task(self) -> Self:
        if self.task == "abx" and "intervals" in self.model_fields_set:
            raise ValueError('intervals has no effect on ABX. Remove it, or set task = "odd_one".')
        if self.task == "odd_one" and self.intervals == 2 and self.question is None:
            raise ValueError(
                "of two sounds, neither is the odd one. Add a question that says what to listen for."
            )
        if self.task == "detection" and self.baseline:
            raise ValueError("in detection, the other intervals hold the noise alone. Remove the baseline.")
        if self.staircase and self.staircase.target < self.chance + _LEAST_ABOVE_CHANCE:
            raise ValueError(
                f"with down = {self.staircase.down}, the staircase aims at {self.staircase.target:.0%} right, and "
                f"guessing gets {self.chance:.0%}. Raise down."
            )
        return self
