"""The power of a rating test."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from earbench.analysis.results import Votes
from earbench.listening.test_types.power_model import CROSSED, ITEM_SHARE, PowerModel, shared_votes
from earbench.listening.trials import Trial
from earbench.stimuli.signal import Samples
from earbench.wording import counted

if TYPE_CHECKING:
    from earbench.listening.test_types.opinion.rating_test import RatingTest

_LISTENER_SD_STEPS = 0.4


class OpinionPower(PowerModel):
    """Of one scale: the test's last, which in P.835 is the overall quality."""

    unit, random_effects = "scale points", CROSSED
    test: "RatingTest"

    def __init__(self, test: "RatingTest", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        self._name, self._scale = list(test.scales.items())[-1]
        step, codes = self._scale.step, self._scale.codes
        self.usual_effect, self.usual_effect_sd, self.usual_retest_sd = 0.3 * step, 0.2 * step, 0.7 * step
        self.largest_effect = codes[-1] - codes[0]

    @staticmethod
    def conditions_of(test: "RatingTest") -> list[str]:
        """None with a single recording, which is no sample of items."""
        return PowerModel.conditions_of(test) * (len({item.speech for item in test.items.values()}) > 1)

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Votes:
        codes, spread = self._scale.codes, (benefits.max(axis=1) + benefits.min(axis=1)).mean() / 2
        offsets = random.normal(
            (codes[0] + codes[-1]) / 2, _LISTENER_SD_STEPS * self._scale.step, (len(benefits), 1)
        )
        votes = shared_votes(self.test, offsets + benefits - spread, retest_sd, random)
        return votes._replace(score=votes.score.round().clip(codes[0], codes[-1]))

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each listener rates {counted(self.test.count, 'sound')} near the middle of the scale “{self._name}”. A "
            f"vote varies by an SD of {retest_sd:g} before it is rounded, and a sound by {ITEM_SHARE * retest_sd:.2g} "
            "about its condition’s mean. Items are a sample too, so more listeners cannot make up for too few of "
            "them. Nobody is screened out."
        )
