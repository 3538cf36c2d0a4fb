"""The boundary between where audio comes from (files, scenes) and how it is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from earbench.evaluation.pairs import Takes
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.signal import Signal


class Case(NamedTuple):
    """A condition as one listener hears it, or as all do.

    `version` is set where the output was made for the listener. Cases with the same condition and version
    have the same output.
    """

    condition: str
    listener: str = ""
    hearing: Hearing | None = None
    version: str = ""


def common_cases(condition: str, hearings: Mapping[str, Hearing | None]) -> list[Case]:
    """The cases of an output that is the same for everyone."""
    return [Case(condition), *(Case(condition, name, hearing) for name, hearing in hearings.items())]


@dataclass(frozen=True)
class Inversion:
    """A condition's other phase-inversion takes: what identifies them, and how to get each channel's."""

    hashes: tuple[str, ...]
    takes_at_delay: Callable[[int], list[Takes]]
    in_quiet: bool = False


@dataclass(frozen=True)
class Output:
    """What a condition made of an item, with its delay left in.

    Without delay, the item's reference begins at sample `start`. The delay is sought against `fed`, the
    condition's input, or else against the reference, unless the declared one `delay_is_exact`. `notes` say what
    was converted on the way. Where the condition simulates a hearing loss, `before_hearing_loss` gives the
    output without it. It is `in_pascals` unless it came as digital samples, from a file or an array.
    """

    signal: Signal
    start: int = 0
    fed: Signal | None = None
    declared_delay_samples: int | None = None
    delay_is_exact: bool = False
    before_hearing_loss: Callable[[], "Output"] | None = None
    notes: tuple[str, ...] = ()
    inversion: Callable[[], Inversion] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    in_pascals: bool = False


class Item(Protocol):
    """One reference and its cases. It is small and picklable: a worker loads the audio.

    Its methods raise `EarbenchError` for audio that cannot be had.
    """

    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> Mapping[str, str | float]: ...

    @property
    def cases(self) -> Sequence[Case]: ...

    @property
    def recording(self) -> Path | None:
        """The file whose whole sound the reference is, if there is one."""

    def reference(self) -> Signal: ...

    def output(self, case: Case) -> Output: ...
