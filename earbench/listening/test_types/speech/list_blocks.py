"""The blocks of a matrix or word test, and what a listener's history says of each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from earbench.listening.trials import Histories, History, Kind, Record, Trial

_CLOSES = "closes"


@dataclass(frozen=True)
class Block:
    """Lists that are heard in one go. `turn` decides which, and `facts` go into every plan."""

    number: int
    turn: int
    condition: str
    training: bool
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"list-{self.number}"

    def is_like(self, trial: Trial) -> bool:
        """Whether a trial measured what this block does: the same condition, and at a fixed SNR the same scene."""
        if self.training or trial.training:
            return self.training == trial.training
        scene = ("noise", "snr_db") if "speech_db_spl" in self.facts else ()
        return self.condition == trial.condition and all(
            self.facts.get(key) == trial.plan.get(key) for key in scene
        )


@dataclass(frozen=True)
class Attempt:
    """A block's latest run that was not voided whole. `closed`: it ran out of unheard items."""

    number: int = 1
    records: Sequence[Record] = ()
    closed: bool = False

    @property
    def is_over(self) -> bool:
        return self.closed or self._has_share(1)

    @property
    def gives_a_result(self) -> bool:
        return self._has_share(0.5 if self.closed else 1)

    def closing(self, block: Block) -> Trial:
        """The page that ends it early. Tables are made without the material, and learn it from this."""
        plan = {"text": "part_over", _CLOSES: [block.name, self.number]}
        return Trial(f"{block.name}.{self.number}.closed", plan, kind=Kind.CLOSING)

    def _has_share(self, share: float) -> bool:
        return (
            bool(self.records) and len(counted(self.records)) >= share * self.records[0].trial.plan["count"]
        )


def was_refused(record: Record) -> bool:
    return record.void is not None and record.void.kind == "refused"


def counted(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.void is None]


def counted_blocks(histories: Histories) -> Iterator[tuple[str, list[Record], bool]]:
    """Each listener's blocks: the trials that count, and whether they give a result."""
    for listener, history in histories.items():
        for attempt in current_attempts(history).values():
            if kept := counted(attempt.records):
                yield listener, kept, attempt.gives_a_result


def list_records(history: History) -> list[Record]:
    """A history also holds instructions, questions and breaks."""
    return [record for record in history.records if record.trial.kind == Kind.TASK]


def current_attempts(history: History) -> dict[str, Attempt]:
    """By the name of each block that has begun."""
    closed = [tuple(r.trial.plan[_CLOSES]) for r in history.records if r.trial.kind == Kind.CLOSING]
    by_block: dict[str, list[Record]] = {name: [] for name, _ in closed}
    for record in list_records(history):
        by_block.setdefault(record.trial.block, []).append(record)
    attempts = {}
    for name, records in by_block.items():
        voided = (r.trial.plan["attempt"] for r in records if r.void and r.void.kind == "block")
        number = max(voided, default=0) + 1
        own = [record for record in records if record.trial.plan["attempt"] == number]
        attempts[name] = Attempt(number, own, (name, number) in closed)
    return attempts


def as_begun(planned: Sequence[Block], history: History) -> list[Block]:
    """The planned blocks, each under the number with which the listener began it.

    An amendment may add, drop or reorder conditions. A block then goes on as what it was, and what the listener
    still lacks comes after it.
    """
    unclaimed = {record.trial.plan["block"]: record.trial for record in list_records(history)}
    taken, begun, owed = set(unclaimed), [], []
    for block in planned:
        if number := next((n for n, trial in unclaimed.items() if block.is_like(trial)), None):
            del unclaimed[number]
            begun.append(replace(block, number=number))
        else:
            owed.append(block)
    free = (number for number in count(1) if number not in taken)
    blocks = begun + [replace(block, number=next(free)) for block in owed]
    return sorted(blocks, key=lambda block: block.number)
