"""The audiograms that a command is to score for, by the name that their rows bear."""

from collections.abc import Iterable
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.output_scorer import storable
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.audiogram_input import read_all_hearing, read_hearing

Audiograms = str | Path | Iterable[str | Path]
"""One or more of: a name such as `N3`, typed thresholds, or a file of one or more listeners."""


def each_of(given: Audiograms | None) -> list[str | Path]:
    return [] if given is None else [given] if isinstance(given, str | Path) else list(given)


def is_file(given: str | Path) -> bool:
    return isinstance(given, Path) or Path(given.strip()).suffix[1:].isalpha()


def named_hearings(given: Audiograms | None) -> dict[str, Hearing]:
    """A file gives all its listeners by ID; any other audiogram is called as it was typed."""
    hearings: dict[str, Hearing] = {}
    for one in each_of(given):
        found = read_all_hearing(one) if is_file(one) else {_label(str(one)): read_hearing(one)}
        for name, hearing in found.items():
            if hearings.setdefault(storable(name), hearing) != hearing:
                raise EarbenchError(f"Two different audiograms are called '{name}'. Rename one.")
    return hearings


def _label(typed: str) -> str:
    text = " ".join(typed.split())
    return text.upper() if len(text) == len("N3") else text
