"""The true effects that a simulation of power assumes."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from earbench.analysis.results import Votes
from earbench.errors import EarbenchError, suggest
from earbench.listening.test_types.power_model import PowerModel
from earbench.stimuli.signal import Samples
from earbench.study.definition.analysis_plan import PowerSection


@dataclass(frozen=True)
class Effects:
    """`benefits` has a row for each group and a column for each condition. `stated` is what they were made from."""

    stated: PowerSection
    condition: str
    baseline: str
    benefits: Samples
    size: float
    sd: float
    retest_sd: float

    @property
    def is_example(self) -> bool:
        return self.stated.effect is None and not self.stated.benefits

    def scores(self, responses: PowerModel, n_listeners: int, random: np.random.Generator) -> Samples | Votes:
        """A row for each simulated listener. They go to the groups in turn."""
        true = self.benefits[np.arange(n_listeners) % len(self.benefits)]
        # Each condition takes half the variance, so that any difference has the stated SD.
        scores = responses.scores(
            true + random.normal(0, self.sd / math.sqrt(2), true.shape), self.retest_sd, random
        )
        if self.stated.listener_sd is None:
            return scores
        means = random.normal(true.mean(axis=1), self.stated.listener_sd)
        if isinstance(scores, Votes):
            own = pd.Series(scores.score).groupby(scores.listener).transform("mean").to_numpy()
            return scores._replace(score=scores.score - own + means[scores.listener])
        return scores + (means - scores.mean(axis=1))[:, None]


def effects_of(
    responses: PowerModel, stated: PowerSection, groups: list[str], baseline: str | None, declared: str | None
) -> Effects:
    """`baseline` was asked for; else it is the `declared` one, or the first."""
    conditions, most, test = responses.conditions, responses.largest_effect, responses.test.name
    if stated.effect is not None and stated.benefits:
        raise EarbenchError("`effect` and `benefits` exclude each other. Keep one.")
    size = responses.usual_effect if stated.effect is None else stated.effect
    sd = responses.usual_effect_sd if stated.effect_sd is None else stated.effect_sd
    retest_sd = responses.usual_retest_sd if stated.retest_sd is None else stated.retest_sd
    for option, value, least in (
        ("`effect`", size, -most),
        ("`effect_sd`", sd, 0),
        ("`retest_sd`", retest_sd, 0),
        ("`listener_sd`", stated.listener_sd or 0, 0),
        *((f"The benefit of {name}", value, -most) for name, value in stated.benefits.items()),
    ):
        if not least <= value <= most:
            raise EarbenchError(f"{option} is {value:g}. Give {least:g} to {most:g} {responses.unit}.")
    for name in filter(None, (stated.condition, baseline)):
        if name not in conditions:
            raise EarbenchError(f"The test '{test}' has no condition '{name}'. {suggest(name, conditions)}")
    baseline = baseline or next(
        n for n in (declared, *conditions) if n in conditions and n != stated.condition
    )
    if stated.condition == baseline:
        raise EarbenchError(f"`condition` and `baseline` are both '{baseline}'. Name two conditions.")
    benefits = _benefits(stated, conditions, groups)
    gains = dict(
        zip(conditions, (benefits - benefits[:, [conditions.index(baseline)]]).mean(axis=0), strict=True)
    )
    condition = stated.condition or max(
        (n for n in conditions[::-1] if n != baseline), key=lambda n: abs(gains[n])
    )
    if not stated.benefits:
        benefits[:, conditions.index(condition)] = gains[condition] = size
    return Effects(stated, condition, baseline, benefits, gains[condition], sd, retest_sd)


def _benefits(stated: PowerSection, conditions: list[str], groups: list[str]) -> Samples:
    """A condition's holds in each group that has none of its own for it. A group's is added to all its scores."""
    benefits = np.zeros((max(len(groups), 1), len(conditions)))
    cells = {f"{group}/{name}": (g, c) for g, group in enumerate(groups) for c, name in enumerate(conditions)}
    for name, value in sorted(
        stated.benefits.items(), key=lambda it: (it[0] not in conditions, it[0] not in cells)
    ):
        if name in conditions:
            benefits[:, conditions.index(name)] = value
        elif name in cells:
            benefits[cells[name]] = value
        elif name not in groups:
            advice = suggest(name, [*conditions, *groups, *cells])
            raise EarbenchError(f"`benefits`: '{name}' is no condition, group or group/condition. {advice}")
        elif stated.listener_sd is None:
            raise EarbenchError("To compare groups, say with `listener_sd` how much their listeners differ.")
        else:
            benefits[groups.index(name)] += value
    return benefits
