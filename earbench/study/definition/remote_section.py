"""The keys of [remote]. docs/reference/remote.md explains each."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from earbench.stimuli.settings import Settings

MOST_REMOTE_LISTENERS = 10_000

_Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class ProlificSection(Settings):
    completed: _Code
    screened_out: _Code | None = None
    failed_checks: _Code | None = None
    no_consent: _Code | None = None


class RemoteSection(Settings):
    link: Literal["open", "invited"] = "open"
    places: int | None = Field(None, ge=1, le=MOST_REMOTE_LISTENERS)
    abandoned_after_min: float = Field(60.0, gt=0)
    headphone_check: bool = True
    most_hurried_percent: float = Field(20.0, ge=0, le=100)
    prolific: ProlificSection | None = None

    @model_validator(mode="after")
    def _all_keys_have_an_effect(self) -> Self:
        for key in ("abandoned_after_min", "prolific"):
            if self.link == "invited" and key in self.model_fields_set:
                raise ValueError(f'{key} is for an open link. Remove it, or set link = "open".')
        return self
