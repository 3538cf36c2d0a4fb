"""The claims that the report on one test would make, judged for a simulated panel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.plan import Plan
from earbench.analysis.results import Votes
from earbench.analysis.statistics.anova import anova_rows, subsets
from earbench.analysis.statistics.cells import Cells, Design
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.contrasts import pair_p, planned_table
from earbench.analysis.statistics.crossed import fit_crossed
from earbench.analysis.statistics.linear_model import fit
from earbench.analysis.statistics.mean_sets import MeanSet, linear_sets
from earbench.stimuli.signal import Samples

_NOTHING_MISSING = pd.DataFrame(columns=["subject", "cell", "problem", "action"])


@dataclass(frozen=True)
class Claims:
    """That `condition` differs from `baseline`, and whatever the `plan` declares. Its `adjust` is set.

    Parameters
    ----------
    factors
        The levels of each factor of the ANOVA.
    crossed
        The positions of the conditions that the factors span, in the order of all their levels' combinations.
    compares_groups
        Whether the groups' overall means are simulated, so that they can be compared.
    """

    conditions: list[str]
    condition: str
    baseline: str
    groups: list[str]
    plan: Plan
    factors: dict[str, list[str]]
    crossed: list[int]
    compares_groups: bool
    bs1534: bool

    @cached_property
    def effects(self) -> list[tuple[str, ...]]:
        """Those of the ANOVA, except that of two conditions, which is their difference."""
        names = (*["group"] * (len(self.groups) > 1), *self.factors)
        idle = [
            (),
            *[("group",)] * (not self.compares_groups),
            *[tuple(self.factors)] * (len(self.conditions) == 2),
        ]
        return [effect for effect in subsets(names) if effect not in idle]

    @property
    def names(self) -> list[str]:
        names = [f"{self.condition} differs from {self.baseline}"]
        names += [f"planned contrast {contrast.name}" for contrast in self.plan.contrasts]
        if equivalence := self.plan.equivalence:
            names.append(f"{self._equivalent} is within ±{equivalence.margin:g} of {equivalence.baseline}")
        return names + [
            f"{'interaction' if effect[1:] else 'main effect'} of {' × '.join(effect)}"
            for effect in self.effects
        ]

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
            made.append(
                se > 0 and abs(estimate) + se * scipy.special.stdtrit(df, 1 - ALPHA) < equivalence.margin
            )
        if self.effects:
            p = {row["factors"]: row.get("p_reported", 1) for row in self._anova(scores)}
            made += [p[effect] < ALPHA for effect in self.effects]
        return made

    def _anova(self, scores: Samples | Votes) -> list[dict[str, Any]]:
        levels = ({"group": self.groups} if self.groups[1:] else {}) | self.factors
        if isinstance(scores, Votes):
            n_groups, place = max(len(self.groups), 1), pd.Index(self.crossed).get_indexer(scores.cell)
            votes = scores._replace(cell=scores.listener % n_groups * len(self.crossed) + place)
            crossed = fit_crossed(Votes(*(column[place >= 0] for column in votes)), levels, n_groups)
            return crossed.tests().to_dict("records")
        cells = self._cells(scores)
        values = cells.values[:, self.crossed].reshape(-1, *map(len, self.factors.values()))
        design = replace(cells.design, within=tuple(self.factors))
        model = fit(replace(cells, design=design, levels=levels, values=values))
        assert model
        return anova_rows(model, bs1534=self.bs1534)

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
        p = 2 * scipy.special.stdtr(df, -abs(estimate) / se) if se else 1
        # Any adjusted p lies between the plain one and Bonferroni's, which settles most runs at less cost.
        if not ALPHA / math.comb(len(self.conditions), 2) <= p < ALPHA:
            return bool(p < ALPHA)
        return pair_p(means, self.condition, self.baseline, adjust) < ALPHA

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
