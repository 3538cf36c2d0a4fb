"""The up-down rule of Levitt (1971): harder after so many right answers in a row, easier after a wrong one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from pydantic import Field, model_validator

from earbench.stimuli.settings import OneOrMore, Settings

SNR = "snr_db"
MOST_TRIALS = 200
MOST_HELD = 4
"""A track that is held at a limit this often is given up."""


@dataclass(frozen=True)
class Course:
    """Where a track stands. `threshold` is NaN until it has ended well; a `problem` ends it without one."""

    value: float
    reversals: tuple[float, ...]
    threshold: float = math.nan
    problem: str = ""

    @property
    def is_over(self) -> bool:
        return bool(self.problem) or not math.isnan(self.threshold)


class Staircase(Settings):
    """The first of `steps` lasts for four reversals, the last for the `reversals` that are averaged, others for two.

    With fewer for the first, an early slip leaves the track far above the threshold with small steps.
    """

    vary: str = Field(min_length=1)
    easiest: float
    hardest: float
    start: float | None = None
    steps: OneOrMore[float] = Field(min_length=1, max_length=6)
    geometric: bool = False
    down: int = Field(2, ge=1, le=4)
    reversals: int = Field(10, ge=2, le=20, multiple_of=2)

    @model_validator(mode="after")
    def _can_be_walked(self) -> Self:
        low, high = sorted((self.easiest, self.hardest))
        if self.geometric and (low <= 0 or min(self.steps) <= 1):
            raise ValueError("geometric steps are factors above 1, between limits above 0. Change them.")
        if min(self.steps) <= 0 or list(self.steps) != sorted(self.steps, reverse=True):
            raise ValueError("steps are sizes above 0, from the largest to the smallest, such as [8, 4, 2].")
        if self.position(high) - self.position(low) < 3 * self.position(self.steps[-1]):
            raise ValueError(
                "easiest and hardest must lie at least three of the last steps apart. Change them."
            )
        if not low <= self.first <= high:
            raise ValueError("start must lie between easiest and hardest. Change it.")
        return self

    @property
    def first(self) -> float:
        return self.easiest if self.start is None else self.start

    @property
    def target(self) -> float:
        """The share of right answers on which it converges."""
        return 0.5 ** (1 / self.down)

    @property
    def usual_trials(self) -> int:
        """Roughly, with the threshold halfway to the hardest value."""
        descent = (
            abs(self.position(self.first) - self.position(self.hardest)) / 2 / self.position(self.steps[0])
        )
        return round(self.down * descent + (self._approach + self.reversals) * (1.1 * self.down + 0.6))

    @property
    def _approach(self) -> int:
        """The reversals that are not averaged."""
        return 2 * max(len(self.steps), 2)

    def describe(self) -> str:
        varied = "the SNR, with the noise fixed," if self.vary == SNR else self.vary
        steps = (
            f"{'factors' if self.geometric else 'steps'} of {', '.join(f'{step:g}' for step in self.steps)}"
        )
        return (
            f"A {self.down}-down, 1-up staircase (Levitt 1971), which aims at {self.target:.1%} right, varied "
            f"{varied} from {self.first:g}, between {self.easiest:g} and {self.hardest:g}, by {steps}. A threshold "
            f"is the {'geometric ' * self.geometric}mean of {self.reversals} reversals at the last step, after "
            f"{self._approach} that did not count."
        )

    def position(self, value: float) -> float:
        """A value, or a step, on the scale on which steps are equal."""
        return math.log10(value) if self.geometric else value

    def value_at(self, position: float) -> float:
        return float(f"{10**position if self.geometric else round(position, 9):.9g}")

    def moved(self, value: float, step: float, harder: int) -> float:
        """`harder` is 1, 0 or -1. The result stays within the limits."""
        way = harder if self.hardest > self.easiest else -harder
        low, high = sorted((self.easiest, self.hardest))
        return min(max(self.value_at(self.position(value) + way * self.position(step)), low), high)

    def course(self, trials: Iterable[tuple[float, bool]]) -> Course:
        """Follow a track's values, and whether each was answered rightly."""
        value, move, run, direction, held, problem = self.first, 0, 0, 0, 0, ""
        turns: list[float] = []
        approach = self._approach
        for count, (value, is_right) in enumerate(trials, start=1):
            run = run + 1 if is_right else 0
            if move := (-1 if not is_right else int(run == self.down)):
                turns += [value] * (move == -direction)
                held += value == (self.hardest if move > 0 else self.easiest)
                run, direction = 0, move
            if held == MOST_HELD:
                problem = f"held at the {'hardest' if move > 0 else 'easiest'} value"
            elif len(turns) == approach + self.reversals:
                averaged = tuple(turns[approach:])
                return Course(value, averaged, self.value_at(fmean(map(self.position, averaged))))
            elif count == MOST_TRIALS:
                problem = f"unfinished after {MOST_TRIALS} trials"
            if problem:
                break
        step = self.steps[min(max(len(turns) // 2 - 1, 0), len(self.steps) - 1)]
        return Course(self.moved(value, step, move), tuple(turns[approach:]), problem=problem)
