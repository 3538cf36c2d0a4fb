"""The scales on which a sound is rated: those of the ITU, or a study's own."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from earbench.analysis.results import Measure
from earbench.listening.pages import MOST_LABELS
from earbench.listening.texts import Phrase, Wording
from earbench.stimuli.settings import Settings

SLIDER_STEP = 25
"""A slider counts as a scale of five steps, where a gold item's tolerance or a variance is given in steps."""


class OwnScale(Settings):
    question: str = Field(min_length=1)
    labels: tuple[str, ...] = Field(min_length=2, max_length=MOST_LABELS)
    slider: bool = False
    higher_is_better: bool = True

    @model_validator(mode="after")
    def _slider_has_two_ends(self) -> Self:
        if self.slider and len(self.labels) != 2:
            raise ValueError("a slider needs two labels, which name its ends.")
        return self


@dataclass(frozen=True)
class Scale:
    """`codes` are the scores that it gives, from the lowest up. `in_words` is for the methods."""

    question: Wording
    labels: tuple[Wording, ...]
    codes: range
    measure: Measure
    in_words: str

    @property
    def is_slider(self) -> bool:
        return len(self.codes) > len(self.labels)

    @property
    def step(self) -> int:
        return SLIDER_STEP if self.is_slider else 1


def own_scale(name: str, scale: OwnScale, *, is_centred: bool) -> Scale:
    first = -(len(scale.labels) // 2) if is_centred else 1
    codes = range(101) if scale.slider else range(first, first + len(scale.labels))
    ends = f"from {codes[0]} ({scale.labels[0]}) to {codes[-1]} ({scale.labels[-1]})".replace(
        "from -", "from −"
    )
    measure = Measure(name, "points", scale.higher_is_better)
    return Scale(scale.question, scale.labels, codes, measure, f"“{scale.question}” {ends}")


def _built_in(key: str, label: str, unit: str, ends: str, codes: range = range(1, 6)) -> Scale:
    labels = f"{key}_bands" if len(codes) == 5 else f"{key}_options"
    steps = tuple(Phrase(labels, label=step) for step in range(len(codes)))
    return Scale(Phrase(key), steps, codes, Measure(label, unit), f"the {label} {ends}")


_GOOD = "from 1 (bad) to 5 (excellent)"
BUILT_IN_SCALES = {
    "acr": {"quality": _built_in("acr", "quality", "MOS", _GOOD)},
    "dcr": {
        "degradation": _built_in(
            "dcr", "degradation score", "DMOS", "from 1 (very annoying) to 5 (inaudible)"
        )
    },
    "ccr": {
        "comparison": _built_in(
            "ccr", "relative quality", "CMOS", "from −3 (much worse) to 3 (much better)", range(-3, 4)
        )
    },
    "p835": {
        "speech": _built_in(
            "p835_speech", "speech quality", "MOS", "from 1 (very distorted) to 5 (not distorted)"
        ),
        "background": _built_in(
            "p835_background", "background score", "MOS", "from 1 (very intrusive) to 5 (not noticeable)"
        ),
        "overall": _built_in("p835_overall", "overall quality", "MOS", _GOOD),
    },
}
