"""What people call the columns of their tables."""

import re
from dataclasses import dataclass

from earbench.errors import EarbenchError

SCORE_NAMES = ("score", "value", "rating", "srt_db", "srt", "correct", "words_correct", "percent_correct")
LISTENER_NAMES = ("listener", "subject", "participant", "listener_id", "subject_id", "participant_id", "id")
ITEM_NAMES = ("speech", "item")

BOTH_EARS = ("binaural", "better_ear")
"""Channels that stand for a whole scene, in place of its single channels."""

BOOKKEEPING = re.compile(
    r"(trials?|repeat|repetition|rep|run|track|position|order|channel|delay_ms|problem|data_label|column \d+)",
    re.IGNORECASE,
)
"""Counters and the like, which are no factor unless they are named as one."""


@dataclass(frozen=True)
class TableLayout:
    """What the user said of a table. `others` are further columns that are named, as in a formula.

    `missing` are codes for a missing value. With `no_practice`, every page of a webMUSHRA test is an item.
    `total` is the number of answers behind each score, or their column. `is_binomial` is None if it was not said.
    """

    dv: str | None = None
    subject: str | None = None
    within: tuple[str, ...] = ()
    between: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    sheet: str | None = None
    others: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    no_practice: bool = False
    total: str | None = None
    is_binomial: bool | None = None

    @property
    def named(self) -> tuple[str, ...]:
        return (*self.within, *self.between, *self.others)


def check_one_part_each(columns: list[str]) -> None:
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise EarbenchError(f"The column '{twice[0]}' is named twice. Give each column one part.")
