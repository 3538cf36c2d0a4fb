"""The power of a forced choice: at fixed settings, and of a staircase."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy

from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.trials import Trial
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples
from earbench.wording import counted

if TYPE_CHECKING:
    from earbench.listening.test_types.forced_choice.choice_test import ChoiceTest

_TRACKS = 200
_WIDTH_STEPS = 4
"""A psychometric function rises from 12 % to 88 % of its range over so many of the last steps."""


class PercentCorrect(PowerModel):
    """A baseline cannot be told from itself, so it stands for guessing, and benefits count from there."""

    unit = "percentage points"
    usual_effect, usual_effect_sd, usual_retest_sd = 15, 10, 0
    adjust = "holm"

    def __init__(self, test: "ChoiceTest", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        self._chance, self.baseline = test.settings.chance, test.baseline
        self.conditions, self._count = self.conditions_of(test), len(trials) // len(test.targets)

    @staticmethod
    def conditions_of(test: "ChoiceTest") -> list[str]:
        return [*filter(None, [test.baseline]), *test.targets]

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        start = self._chance - benefits[:, :1] / 100 if self.baseline else (1 + self._chance) / 2
        shares = (start + random.normal(benefits, retest_sd) / 100).clip(0, 1)
        percent = 100 * random.binomial(self._count, shares) / self._count
        if self.baseline:
            percent[:, 0] = 100 * self._chance
        return percent

    def assumptions(self, retest_sd: float) -> str:
        where = (
            f"The benefit is how far a condition lies above the {self._chance:.0%} of guessing, for which "
            f"{self.baseline} stands"
            if self.baseline
            else "Scores lie halfway between guessing and 100%"
        )
        return (
            f"Each condition has {counted(self._count, 'trial')}, each right by chance. {where}. A t test on the "
            "listeners’ percentages stands in for the report’s binomial model."
        )


class StaircaseThresholds(PowerModel):
    """A track's error does not depend on its condition, so errors are drawn from a stock of real tracks."""

    unit = "units of the staircase"

    def __init__(self, test: "ChoiceTest", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        assert test.settings.staircase
        self._rule = rule = test.settings.staircase
        self._chance, self._step = test.settings.chance, rule.position(rule.steps[-1])
        self.unit = test.threshold_measure.unit or self.unit
        self.usual_effect, self.usual_effect_sd, self.usual_retest_sd = (
            self._step,
            self._step / 2,
            self._step / 2,
        )
        easiest, hardest = map(rule.position, (rule.easiest, rule.hardest))
        self.largest_effect, self._middle = abs(easiest - hardest), (easiest + hardest) / 2
        self._count = test.count // rule.usual_trials // len(test.targets)
        random = generator_for(test.staging.seed, "power", test.name, "tracks")
        self._errors = np.array(
            [self._error(true, random) for true in random.normal(self._middle, self._step / 2, _TRACKS)]
        )

    @staticmethod
    def conditions_of(test: "ChoiceTest") -> list[str]:
        return test.targets

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        errors = random.choice(self._errors, (*benefits.shape, self._count))
        thresholds = random.normal(self._middle - benefits[..., None] + errors, retest_sd)
        return np.ma.masked_invalid(thresholds).mean(axis=2).filled(np.nan)

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Thresholds lie midway between the limits, and the psychometric function rises over about "
            f"{_WIDTH_STEPS * self._step:.3g} {self.unit}. In {_TRACKS} tracks through this test’s rule, "
            f"{np.isnan(self._errors).mean():.1%} gave no threshold, and the others erred by an SD of "
            f"{np.nanstd(self._errors):.2g}. The true threshold varies by another {retest_sd:.3g} from track to track."
        )

    def _error(self, true: float, random: np.random.Generator) -> float:
        rule, chance = self._rule, self._chance
        slope = np.sign(rule.easiest - rule.hardest) * 4 / (_WIDTH_STEPS * self._step)
        at_threshold = scipy.special.logit((rule.target - chance) / (1 - chance))
        trials: list[tuple[float, bool]] = []
        while not (course := rule.course(trials)).is_over:
            noticed = scipy.special.expit(slope * (rule.position(course.value) - true) + at_threshold)
            trials.append((course.value, random.random() < chance + (1 - chance) * noticed))
        return rule.position(course.threshold) - true
