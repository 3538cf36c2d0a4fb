"""Gold items and traps, whose answers are known, and the checks of ITU-T P.808 on a listener's ratings."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import variance
from typing import Self

from pydantic import Field, model_validator

from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.test_types.base import Check
from earbench.listening.test_types.opinion.scales import Scale
from earbench.listening.trials import History, Record
from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.settings import Settings, UsersFile
from earbench.wording import counted

GOLD, TRAP = "gold", "trap"
"""Kinds of trial. Neither is a task, so no result counts them."""

BUILT_IN_TRAPS = {n: BUILT_IN_SPEECH.parent / "synthetic_traps" / f"synthetic-{n}.ogg" for n in range(1, 6)}
_FEWEST_FOR_VARIANCE = 10


class Trap(Settings):
    """A recording whose voice says which `answer` to give."""

    file: UsersFile
    answer: int


class Gold(Settings):
    """A `file`, or a `condition` on any item, whose `answer` is known: on every scale, or on those named.

    Where sounds are heard in pairs, a file is compared with its `reference`, or else with itself.
    """

    file: UsersFile | None = None
    reference: UsersFile | None = None
    condition: str | None = None
    answer: int | dict[str, int] = Field(union_mode="left_to_right")

    @model_validator(mode="after")
    def _is_one_sound(self) -> Self:
        if (self.file is None) == (self.condition is None):
            raise ValueError("give exactly one of file and condition.")
        if self.reference and not self.file:
            raise ValueError("reference has no effect without file. Remove it.")
        return self


def expected_by_scale(
    answer: int | Mapping[str, int], scales: Mapping[str, Scale], what: str
) -> dict[str, int]:
    expected = dict.fromkeys(scales, answer) if isinstance(answer, int) else dict(answer)
    if not expected:
        raise EarbenchError(f"{what} has no answer. Give one for {listing(scales)}.")
    for name, score in expected.items():
        if name not in scales:
            raise EarbenchError(
                f"{what} has an answer for '{name}', which is no scale. {suggest(name, scales)}"
            )
        if score not in (codes := scales[name].codes):
            raise EarbenchError(
                f"{what} has the answer {score}, but the scale '{name}' goes from {codes[0]} to {codes[-1]}. Change it."
            )
    return expected


def score_of(record: Record) -> int:
    """In a comparison that played the rated sound first, the sign is turned back."""
    return record.answer.values["choice"] * (-1 if record.trial.plan.get("turned") else 1)


def is_met(record: Record) -> bool:
    plan = record.trial.plan
    return plan["expected"] is None or abs(score_of(record) - plan["expected"]) <= plan["tolerance"]


def known_records(history: History) -> list[Record]:
    return [record for record in history.answered.values() if record.trial.kind in (GOLD, TRAP)]


def checks_of(history: History) -> Iterator[Check]:
    for kind, noun, fault in (
        (TRAP, "trap", "answered wrongly"),
        (GOLD, "gold item", "rated more than one step off"),
    ):
        if records := [record for record in known_records(history) if record.trial.kind == kind]:
            missed = len({record.trial.block for record in records if not is_met(record)})
            of_all = counted(len({record.trial.block for record in records}), noun)
            detail = f"{missed} of {of_all} {'was' if missed == 1 else 'were'} {fault}"
            yield Check(kind, missed <= records[-1].trial.plan["allowed_misses"], detail, kind == TRAP)
    yield from _variance_check([record for record in history.tasks if not record.trial.training])


def _variance_check(votes: Sequence[Record]) -> Iterator[Check]:
    """Only a finished test is judged, and by the scale on which the ratings vary most."""
    last = votes[-1].trial.plan if votes else {}
    if not last.get("least_variance") or len(votes) < last["votes"]:
        return
    by_scale: dict[str, list[float]] = {}
    for record in votes:
        by_scale.setdefault(record.trial.plan["scale"], []).append(
            score_of(record) / record.trial.plan["step"]
        )
    if variances := [variance(steps) for steps in by_scale.values() if len(steps) >= _FEWEST_FOR_VARIANCE]:
        detail = (
            f"the ratings had a variance of {max(variances):.2f}, where {last['least_variance']:g} is needed"
        )
        yield Check("variance", max(variances) >= last["least_variance"], detail)
