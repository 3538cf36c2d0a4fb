"""What a researcher declares about an analysis before seeing the data."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from earbench.errors import EarbenchError

Scale = Literal["logit", "rau", "percent"]
"""How right-or-wrong answers are analysed: by the binomial model, or by ANOVA in that unit."""

TrialModel = Literal["full", "andersen2021"]
"""For scores of single trials: with listener by condition and time on task, or with a listener's intercept alone."""

Status = Literal["planned", "post hoc", "declared"]
"""Whether a claim was in the frozen plan. It is only declared where nobody knows when it was made."""

PURE_TONE_AVERAGES = ("pta", "pta_worse", "pta_left", "pta_right")
"""Covariates that follow from the audiogram. The first is the better ear's."""

_BASELINE_NAMES = (
    *("unprocessed", "baseline", "control", "off", "none", "bypass"),
    *("noisy", "unaided", "original", "standard", "omni", "pre", "before"),
)
_LARGEST_WEIGHT = 10**6
_WRITTEN_WEIGHT = re.compile(r"[+-]?(\d{1,20}(/0*[1-9]\d{0,6})?|\d{0,20}\.\d{1,20})")


@dataclass(frozen=True)
class PlannedContrast:
    """A weighted sum of the means of conditions. The weights add up to zero."""

    name: str
    weights: Mapping[str, float]
    status: Status = "planned"


@dataclass(frozen=True)
class Equivalence:
    """The claim that conditions lie within `margin`, in the score's own unit, of `baseline`."""

    baseline: str
    margin: float
    status: Status = "planned"


@dataclass(frozen=True)
class ScreeningRule:
    """MUSHRA post-screening. The defaults are those of ITU-R BS.1534-3; a limit of None turns its rule off.

    `frozen` is the rule of the frozen plan, where this one has replaced it since.
    """

    reference_below: float | None = 90
    mid_anchor_above: float | None = 90
    most_missed_percent: float = 15
    frozen: "ScreeningRule | None" = None


@dataclass(frozen=True)
class Plan:
    """The plan for one score. With no `adjust`, each kind of score keeps its usual adjustment.

    Parameters
    ----------
    test
        The test or metric that the score comes from.
    retests
        Each names tests that repeat one another, in the order of their visits.
    post_hoc
        Those of "covariates" and "formula" that differ from the frozen plan.
    """

    adjust: str | None = None
    contrasts: tuple[PlannedContrast, ...] = ()
    equivalence: Equivalence | None = None
    screening: ScreeningRule = ScreeningRule()
    by_score: Mapping[str, "Plan"] = field(default_factory=dict)
    baseline: str | None = None
    scale: Scale = "logit"
    covariates: tuple[str, ...] = ()
    formula: str | None = None
    test: str = ""
    retests: tuple[tuple[str, ...], ...] = ()
    post_hoc: tuple[str, ...] = ()
    trial_model: TrialModel = "full"

    def of(self, name: str) -> "Plan":
        """The plan for one test or metric of a study."""
        return self.by_score.get(name, replace(self, by_score={}))


def baseline_among(levels: Collection[str], wanted: str | None) -> str:
    """The wanted level if it is there; else one that is named like a baseline; else the first."""
    folded = {level.casefold(): level for level in levels}
    usual = [folded[name] for name in _BASELINE_NAMES if name in folded]
    words = {level: re.findall("[a-z]+", level.casefold()) for level in levels}
    usual += [level for name in _BASELINE_NAMES for level in levels if name in words[level]]
    return next(level for level in [wanted, *usual, *levels] if level is not None and level in levels)


def planned_contrast(name: str, weights: Mapping[str, float | str]) -> PlannedContrast:
    """Check a user's weights, which may be written as fractions such as "1/3"."""
    read = {}
    for condition, weight in weights.items():
        if isinstance(weight, str) and not _WRITTEN_WEIGHT.fullmatch(weight):
            raise EarbenchError(f"the weight '{weight}' of {condition} is no number. Write -1, 0.5 or 1/3.")
        read[condition] = float(Fraction(weight) if isinstance(weight, str) else weight)
    size = sum(map(abs, read.values()))
    if not 1 / _LARGEST_WEIGHT < size < _LARGEST_WEIGHT:
        raise EarbenchError("the weights compare nothing. Give one condition 1 and another -1, say.")
    if abs(total := sum(read.values())) > 1e-9 * size:
        raise EarbenchError(
            f'the weights add up to {total:.6g}, and must add up to 0. Write thirds and the like as "1/3".'
        )
    return PlannedContrast(name, {condition: weight for condition, weight in read.items() if weight})


def written_contrast(text: str) -> PlannedContrast:
    """Read `a=1, b=-1/2, c=-1/2`. The text is also the contrast's name."""
    terms = [term.rpartition("=") for term in text.split(",")]
    weights = {condition.strip(): weight.strip() for condition, _, weight in terms}
    try:
        if not all(weights) or len(weights) < len(terms):
            raise EarbenchError("give each condition once, with its weight, as in a=1,b=-1.")
        return planned_contrast(text.strip(), weights)
    except EarbenchError as error:
        raise EarbenchError(f"In the contrast '{text}', {error}") from None
