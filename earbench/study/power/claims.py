"""The claims that the report on one test would make, judged for a simulated panel."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from earbench.analysis.plan import Plan
from earbench.analysis.results import Votes
from earbench.analysis.statistics.cells import Cells, Design
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.contrasts import contrasts_table, planned_table
from earbench.analysis.statistics.crossed import fit_crossed
from earbench.analysis.statistics.linear_model import fit
from earbench.analysis.statistics.mean_sets import MeanSet, linear_sets
from earbench.stimuli.signal import Samples

_NOTHING_MISSING = pd.DataFrame(columns=["subject", "cell", "problem", "action"])


@dataclass(frozen=True)
class Claims:
    """That `condition` differs from `baseline`, and whatever the `plan` declares. Its `adjust` is set."""

    conditions: list[str]
    condition: str
    baseline: str
    groups: list[str]
    plan: Plan

    @property
    def names(self) -> list[str]:
        names = [f"{self.condition} differs from {self.baseline}"]
        names += [f"planned contrast {contrast.name}" for contrast in self.plan.contrasts]
        if equivalence := self.plan.equivalence:
            names.append(f"{self._equivalent} is within ±{equivalence.margin:g} of {equivalence.baseline}")
        return names

    def made(self, scores: Samples | Votes) -> list[bool]:
        """`scores` has a row per listener, and the listeners go to the groups in turn."""
        means, adjust = self._means(scores), str(self.plan.adjust)
        if means is None:
            return [False] * len(self.names)
        made = [self._differs(means, adjust)]
        if self.plan.contrasts:
            made += list(
                planned_table(self.plan.contrasts, [means] * len(self.plan.contrasts), adjust)["p_adjusted"]
                < ALPHA
            )
        if equivalence := self.plan.equivalence:
            estimate, se, df = means.estimate(self._difference(self._equivalent, equivalence.baseline))[0]
            # Both one-sided tests reject if the 90% interval lies within the margin.
            made.append(se > 0 and abs(estimate) + se * special.stdtrit(df, 1 - ALPHA) < equivalence.margin)
        return made

    def _means(self, scores: Samples | Votes) -> MeanSet | None:
        if isinstance(scores, Votes):
            groups = self.groups or [""]
            cell = scores.listener % len(groups) * len(self.conditions) + scores.cell
            levels = {"group": groups, "condition": self.conditions}
            return fit_crossed(scores._replace(cell=cell), levels, len(groups)).mean_set("condition")
        model = fit(self._cells(scores))
        if model is None or not model.df:
            return None
        return next(each for each in linear_sets(model) if each.factor == "condition")

    def _differs(self, means: MeanSet, adjust: str) -> bool:
        estimate, se, df = means.estimate(self._difference(self.condition, self.baseline))[0]
        p = 2 * special.stdtr(df, -abs(estimate) / se) if se else 1
        # Any adjusted p lies between the plain one and Bonferroni's, which settles most runs at less cost.
        if not ALPHA / math.comb(len(self.conditions), 2) <= p < ALPHA:
            return bool(p < ALPHA)
        pairs = contrasts_table([means], adjust)
        compared = [{a, b} for a, b in zip(pairs["a"], pairs["b"], strict=True)]
        return bool(pairs["p_adjusted"].iloc[compared.index({self.condition, self.baseline})] < ALPHA)

    def _difference(self, a: str, b: str) -> Samples:
        return np.array([[(name == a) - (name == b) for name in self.conditions]], float)

    @property
    def _equivalent(self) -> str:
        assert self.plan.equivalence
        return self.baseline if self.condition == self.plan.equivalence.baseline else self.condition

    def _cells(self, scores: Samples) -> Cells:
        kept, levels = np.flatnonzero(np.isfinite(scores).all(axis=1)), {"condition": self.conditions}
        design, groups = Design("score", "listener", ("condition",)), np.empty((len(kept), 0), int)
        if len(self.groups) > 1:
            design, levels = (
                Design("score", "listener", ("condition",), ("group",)),
                levels | {"group": self.groups},
            )
            groups = kept[:, None] % len(self.groups)
        return Cells(design, levels, list(map(str, kept)), scores[kept], groups, _NOTHING_MISSING, [], 1)
