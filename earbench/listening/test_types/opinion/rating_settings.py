"""The keys of a rating test. docs/reference/rating.md explains each."""

import sys
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from earbench.listening.test_types.opinion.known_answers import (
    Gold,
    Trap,
)
from earbench.listening.test_types.opinion.scales import OwnScale
from earbench.listening.test_types.scene_tests import SceneTestSettings
from earbench.stimuli.finished import REFERENCE

MOST_KNOWN = 100


class RatingSettings(SceneTestSettings):
    method: Literal["acr", "dcr", "ccr", "p835"] = "acr"
    scales: dict[str, OwnScale] = Field(default_factory=dict, max_length=10)
    baseline: str = REFERENCE
    rate_reference: bool = False
    per_listener: int | None = Field(None, ge=1)
    practice: int = Field(3, ge=0, le=50)
    gold: tuple[Gold, ...] = Field((), max_length=MOST_KNOWN)
    traps: tuple[Trap, ...] = Field((), max_length=MOST_KNOWN)
    synthetic_traps: int = Field(0, ge=0, le=MOST_KNOWN)
    allowed_misses: int = Field(0, ge=0)
    least_variance: float | None = Field(None, ge=0, le=4)

    aligns_files: ClassVar = False

    @property
    def usual_items(self) -> int:
        return sys.maxsize

    @property
    def is_paired(self) -> bool:
        return self.method in ("dcr", "ccr")

    @field_validator("method", mode="before")
    @classmethod
    def _in_any_spelling(cls, given: Any) -> Any:
        return given.casefold().replace(".", "") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        if self.method == "p835" and self.scales:
            raise ValueError('P.835 has its own three scales. For yours, use method = "acr".')
        if not self.is_paired and (self.baseline != REFERENCE or any(gold.reference for gold in self.gold)):
            raise ValueError(
                "a baseline, or a gold item's reference, is heard only in dcr and ccr. Remove it."
            )
        if self.method == "ccr" and any(len(scale.labels) % 2 == 0 for scale in self.scales.values()):
            raise ValueError("a ccr scale has “the same” in its middle. Give it an odd number of labels.")
        return self
