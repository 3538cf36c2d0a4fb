"""The keys of the study file's [analysis] section. docs/reference/analysis-plan.md explains each."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from earbench.analysis.plan import ScreeningRule
from earbench.stimuli.settings import OneOrMore, Settings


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


class AnalysisSection(Settings):
    adjust: str | None = None
    baseline: str | None = None
    contrasts: dict[str, ContrastSection] = Field(default_factory=dict)
    equivalence: dict[str, EquivalenceSection] = Field(default_factory=dict)
    screening: ScreeningSection = ScreeningSection()
