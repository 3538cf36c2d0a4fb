"""Simulated listeners who hear nothing, and whose true scores follow a stated effect. For power."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from earbench.listening.trials import Procedure, Trial
from earbench.stimuli.signal import Samples

_MIDDLE, _LISTENER_SD = 50, 10


class PowerModel:
    """Turns true benefits into the scores that the report analyses, with the chance of the test's trials.

    The `usual_` figures are the defaults of `power`, in the test's `unit`. Unless `scores` is replaced, a score
    is the mean of a condition's trials, which are normal and have no bounds. `trials` are a listener's tasks,
    without training; those that name no condition are shared out equally.
    """

    unit: str
    usual_effect: float
    usual_effect_sd: float
    usual_retest_sd: float
    largest_effect = 100.0
    adjust = "tukey"
    baseline: str | None = None

    def __init__(self, test: Procedure, trials: Sequence[Trial]) -> None:
        self.test, self.trials = test, trials
        named, names = Counter(trial.condition for trial in trials), [c.name for c in test.staging.conditions]
        # One that has no trials of its own, such as a standard, gets no score.
        self.conditions = [name for name in names if named[name] or named[""]] or names
        self.counts = np.array([named[name] + named[""] / len(self.conditions) for name in self.conditions])

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        """Both have the shape (listeners, conditions). A score is NaN where the report would have none."""
        return random.normal(benefits, retest_sd / np.sqrt(self.counts))

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each condition’s score is a mean over trials ({self.counts.mean():g} for each listener), which vary "
            f"by an SD of {retest_sd:g} {self.unit} and meet no end of their scale."
        )


def around_the_middle(benefits: Samples, random: np.random.Generator) -> Samples:
    """True scores on a scale from 0 to 100."""
    offsets = random.normal(_MIDDLE, _LISTENER_SD, (len(benefits), 1))
    return (
        offsets + benefits - (benefits.max(axis=1, keepdims=True) + benefits.min(axis=1, keepdims=True)) / 2
    )
