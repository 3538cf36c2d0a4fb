"""How many auditory-nerve fibres each place in the cochlea has. Fewer than normal is cochlear synaptopathy."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.stimuli.signal import Samples

_NORMAL_COUNTS = (13.0, 3.0, 3.0)  # Verhulst, Altoè and Vasilkov (2018)
_MOST = 50
_FREQUENCIES_HZ = (20, 20_000)
_ADVICE = (
    "Give the fibres of high, medium and low rate, such as 13,3,3 (normal) or 7,0,0; or by frequency, such as "
    "'1000:13,3,3 8000:7,0,0'."
)
_FREQUENCY_LABEL = re.compile(r"(?:^|[\s,;])(\d*\.?\d+) ?(khz|hz|k)?\s*[:=]", re.IGNORECASE)


@dataclass(frozen=True)
class Fibres:
    """The fibres of high, medium and low spontaneous rate at each place. `read_fibres` makes one.

    `counts` has three numbers for each of `frequencies_hz`; without frequencies, three for all places.
    """

    counts: tuple[tuple[float, ...], ...] = (_NORMAL_COUNTS,)
    frequencies_hz: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.counts) != max(len(self.frequencies_hz), 1) or any(len(row) != 3 for row in self.counts):
            raise EarbenchError(f"Nerve fibres come in three classes, so they need three counts. {_ADVICE}")
        if wrong := [count for row in self.counts for count in row if not 0 <= count <= _MOST]:
            raise EarbenchError(
                f"One place has from 0 to {_MOST} fibres of a class, not {wrong[0]:g}. {_ADVICE}"
            )
        bounded = (_FREQUENCIES_HZ[0], *self.frequencies_hz, _FREQUENCIES_HZ[1] + 1)
        if not all(low < high for low, high in pairwise(bounded)):
            raise EarbenchError(
                f"The frequencies of fibre counts must be in Hz, and rise, each once. {_ADVICE}"
            )

    def __str__(self) -> str:
        rows = [",".join(f"{count:.10g}" for count in row) for row in self.counts]
        return (
            " ".join(f"{hz:.10g}:{row}" for hz, row in zip(self.frequencies_hz, rows, strict=False))
            or rows[0]
        )

    def at(self, frequencies_hz: ArrayLike) -> Samples:
        """Shape (3, frequencies). It is straight on a logarithmic frequency axis, and flat beyond the ends."""
        known = np.log(self.frequencies_hz or (1,))
        return np.array(
            [np.interp(np.log(frequencies_hz), known, kind) for kind in np.transpose(self.counts)]
        )


NORMAL_FIBRES = Fibres()

GivenFibres = str | Sequence[float] | Mapping[float, Sequence[float]] | Fibres
"""Such as ``"7,0,0"`` or ``(7, 0, 0)``; by frequency, ``"1k:13,3,3 8k:7,0,0"`` or a dict of counts by Hz."""


def read_fibres(given: GivenFibres) -> Fibres:
    """Read the counts of high-, medium- and low-rate fibres at each place. Normal is 13, 3, 3."""
    if isinstance(given, Fibres):
        return given
    try:
        if isinstance(given, str):
            rows = _typed(given.strip())
        else:
            rows = list(given.items()) if isinstance(given, Mapping) else [(1000, given)]
        frequencies_hz, counts = zip(
            *sorted((float(hz), tuple(map(float, row))) for hz, row in rows), strict=True
        )
    except (ValueError, TypeError):
        raise EarbenchError(f"'{given}' are not counts of nerve fibres. {_ADVICE}") from None
    fibres = Fibres(counts, frequencies_hz)
    return fibres if len(set(counts)) > 1 else Fibres(counts[:1])


def _typed(text: str) -> list[tuple[float, Any]]:
    if text.casefold() == "normal":
        return [(1000, _NORMAL_COUNTS)]
    before, *parts = _FREQUENCY_LABEL.split(text)
    if before and parts:
        raise ValueError("counts without a frequency")
    rows = zip(parts[::3], parts[1::3], parts[2::3], strict=True) if parts else [("1000", "", text)]
    return [
        (
            float(number) * (1000 if "k" in (unit or "").casefold() else 1),
            re.findall(r"[^\s,;/()\[\]]+", counts),
        )
        for number, unit, counts in rows
    ]
