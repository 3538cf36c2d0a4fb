"""The keys of the study file's [analysis] section. docs/reference/analysis-plan.md explains each."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from earbench.analysis.plan import Scale, ScreeningRule, TrialModel
from earbench.stimuli.settings import Distinct, OneOrMore, Settings


def _false_is_off(limit: Any) -> Any:
    if limit is True:
        raise ValueError("give a score from 0 to 100, or false to turn the rule off.")
    return None if limit is False else limit


ScoreLimit = Annotated[Annotated[float, Field(ge=0, le=100)] | None, BeforeValidator(_false_is_off)]


class ContrastSection(Settings):
    weights: dict[str, float | str] = Field(min_length=2)
    scores: OneOrMore[str] | None = Field(None, min_length=1)


class EquivalenceSection(Settings):
    baseline: str
    margin: float = Field(gt=0)


class ScreeningSection(Settings):
    reference_below: ScoreLimit = ScreeningRule.reference_below
    mid_anchor_above: ScoreLimit = ScreeningRule.mid_anchor_above
    most_missed_percent: float = Field(ScreeningRule.most_missed_percent, ge=0, le=100)


class PowerSection(Settings):
    effect: float | None = None
    benefits: dict[str, float] = Field(default_factory=dict)
    effect_sd: float | None = None
    retest_sd: float | None = None
    listener_sd: float | None = None
    condition: str | None = None


class AnalysisSection(Settings):
    adjust: str | None = None
    baseline: str | None = None
    contrasts: dict[str, ContrastSection] = Field(default_factory=dict)
    equivalence: dict[str, EquivalenceSection] = Field(default_factory=dict)
    screening: ScreeningSection = ScreeningSection()
    scale: Scale = "logit"
    trial_model: TrialModel = "full"
    covariates: Distinct[str] = Field((), max_length=20)
    formula: str | dict[str, str] = Field(default_factory=dict)
    retest: tuple[Annotated[Distinct[str], Field(min_length=2)], ...] | None = None
    listeners: int | None = Field(None, ge=2, le=1000)
    power: dict[str, PowerSection] = Field(default_factory=dict)
