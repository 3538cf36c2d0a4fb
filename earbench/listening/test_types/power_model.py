"""Simulated listeners who hear nothing, and whose true scores follow a stated effect. For power."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from earbench.analysis.results import Votes
from earbench.listening.listener import Listener
from earbench.listening.trials import Procedure, Trial
from earbench.stimuli.signal import Samples

if TYPE_CHECKING:
    from earbench.listening.test_types.scene_tests import SceneTest

_MIDDLE, _LISTENER_SD = 50, 10
CROSSED = "listener and item as crossed random effects"
ITEM_SHARE = 0.3
"""Where items are a sample, the SD of a sound about its condition's mean, as a share of a single rating's."""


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
    random_effects = "the listener as the unit"

    def __init__(self, test: Procedure, trials: Sequence[Trial]) -> None:
        self.test, self.trials = test, trials
        named, names = Counter(trial.condition for trial in trials), self.conditions_of(test)
        # One that has no trials of its own, such as a standard, gets no score.
        self.conditions = [name for name in names if named[name] or named[""]] or names
        self.counts = np.array([named[name] + named[""] / len(self.conditions) for name in self.conditions])

    @staticmethod
    def conditions_of(test: Any) -> list[str]:
        """Those whose scores are compared."""
        return [condition.name for condition in test.staging.conditions]

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples | Votes:
        """Both have the shape (listeners, conditions). A score is NaN where the report would have none.

        A test whose outcome has `random_items` gives its single votes instead, with the conditions as cells.
        """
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


def shared_votes(test: "SceneTest", true: Samples, retest_sd: float, random: np.random.Generator) -> Votes:
    """Each listener's votes on their own share of the sounds. `true` has the shape (listeners, conditions)."""
    listener, sound, speech, condition = _shares(test, len(true))
    of_sounds = random.normal(0, ITEM_SHARE * retest_sd, (len(test.items), true.shape[1]))
    scores = random.normal(true[listener, condition] + of_sounds[sound, condition], retest_sd)
    return Votes(listener, speech, condition, scores)


@lru_cache(maxsize=1)
def _shares(test: "SceneTest", n_listeners: int) -> np.ndarray:
    """For each vote: the listener, item, speech recording and condition, each counted from 0."""
    conditions = {condition.name: n for n, condition in enumerate(test.staging.conditions)}
    recordings: dict[str, int] = {}
    items = {
        name: (n, recordings.setdefault(item.speech.name, len(recordings)))
        for n, (name, item) in enumerate(test.items.items())
    }
    in_noise = {
        name for name, item in test.items.items() if item.noise
    } or test.items  # as the report parts them
    return np.transpose(
        [
            (n, *items[item], conditions[name])
            for n in range(n_listeners)
            for item, name in test.share(Listener("", n + 1))
            if name in conditions and item in in_noise
        ]
    )
