"""Who is listening."""

import re
from dataclasses import dataclass

from earbench.stimuli.audiogram import Hearing

RESERVED_VARIABLES = (
    *("listener", "group", "place", "replaces", "enrolled", "discomfort_db_spl"),
    *("audiogram", "fibres", "pool"),
    *("condition", "item", "speech", "noise", "snr_db", "list", "block", "trial", "position"),
    *("score", "value", "correct", "total"),
)
"""Columns of earbench's own tables, which no variable of a listener may be called."""


def variable_name(written: str) -> str:
    """As a formula can take it: `Aid use (years)` becomes `aid_use_years`."""
    return "_".join(re.findall(r"[^\W_]+", written.casefold()))


@dataclass(frozen=True)
class Learned:
    """Parameters that a test has found for one listener's version of a condition."""

    condition: str
    parameters_json: str


@dataclass(frozen=True)
class Listener:
    """A pseudonym, and its `place` in its group, from 1, which decides all orders and lists."""

    id: str
    place: int = 1
    group: str = ""
    hearing: Hearing | None = None
    discomfort_db_spl: float | None = None
    simulated: bool = False
    learned: tuple[Learned, ...] = ()
    """Follows from the stored trials; empty at enrolment."""
    variables: tuple[tuple[str, float | str], ...] = ()
    """The study's own, such as age, by name. They decide nothing that is heard."""

    @property
    def seat(self) -> str:
        """A name for random draws that a replacement inherits."""
        return f"{self.group}/{self.place}"
