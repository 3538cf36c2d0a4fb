"""How long a training runs, how fast it learns meanwhile, and when it is checked."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from earbench.errors import EarbenchError

_WARM_UP_STEPS = 30
_LEAST_STEPS_PER_CHECK = 25


@dataclass(frozen=True)
class Schedule:
    steps: int
    max_minutes: float | None

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise EarbenchError(f"`steps` is {self.steps}. Give 1 or more, or leave it out.")
        if self.max_minutes is not None and not self.max_minutes > 0:
            raise EarbenchError(
                f"`max_minutes` is {self.max_minutes:g}. Give a time above 0, or leave it out."
            )

    def run(self, most_checks: int) -> Iterator[tuple[int, float, bool]]:
        """Each step, its share of the peak rate of learning, and whether a check follows it.

        The rate falls to 0 at whichever limit is nearer.
        """
        started, done, checked, checked_step = time.monotonic(), 0.0, 0.0, 0
        for step in count(1):
            share_of_rate = min(step / _WARM_UP_STEPS, 1) * (1 - done)
            done = max(step / self.steps, (time.monotonic() - started) / 60 / (self.max_minutes or math.inf))
            is_due = done >= checked + 1 / most_checks and step >= checked_step + _LEAST_STEPS_PER_CHECK
            yield step, share_of_rate, is_due or done >= 1
            if done >= 1:
                return
            if is_due:
                checked, checked_step = done, step
