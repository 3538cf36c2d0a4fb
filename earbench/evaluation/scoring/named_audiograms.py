"""The audiograms that a command is to score for, by the name that their rows bear."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Number
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError
from earbench.evaluation.scoring.output_scorer import storable
from earbench.stimuli.audiogram import Audiogram, Hearing
from earbench.stimuli.audiogram_input import GivenHearing, read_all_hearing, read_hearing
from earbench.stimuli.fibres import GivenFibres, read_fibres

Audiograms = GivenHearing | Iterable[GivenHearing] | Mapping[str, GivenHearing]
"""One or more of: a name such as `N3`, typed thresholds, a file of one or more listeners, or a `Hearing`."""
Profiles = GivenFibres | Iterable[GivenFibres]
"""One or more counts of nerve fibres."""


def each_of(given: Audiograms | None) -> list[GivenHearing]:
    if given is None or isinstance(given, str | Path | Hearing | Audiogram):
        return [] if given is None else [given]
    return list(given.values() if isinstance(given, Mapping) else given)


def is_file(given: GivenHearing) -> bool:
    return isinstance(given, Path) or (isinstance(given, str) and Path(given.strip()).suffix[1:].isalpha())


def named_hearings(given: Audiograms | None) -> dict[str, Hearing]:
    """A file gives all its listeners by ID; any other audiogram is called by its key, or as it was typed."""
    if isinstance(given, Mapping):
        return {storable(str(name)): read_hearing(one, listener=str(name)) for name, one in given.items()}
    hearings: dict[str, Hearing] = {}
    for place, one in enumerate(each_of(given)):
        label = _label(one) if isinstance(one, str) else f"audiogram {place}"
        found = read_all_hearing(str(one)) if is_file(one) else {label: read_hearing(one)}
        for name, hearing in found.items():
            if hearings.setdefault(storable(name), hearing) != hearing:
                raise EarbenchError(f"Two different audiograms are called '{name}'. Rename one.")
    return hearings


def with_fibres(hearings: Mapping[str, Hearing], given: Profiles) -> dict[str, Hearing]:
    """Each listener with each profile, in place of their own. Where there are several, the names tell them apart."""
    each: list[Any] = [given]
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        parts = list(given)
        each = [parts] if all(isinstance(part, Number) for part in parts) else parts
    profiles = dict.fromkeys(map(read_fibres, each))
    return {
        name + f" fibres {fibres}" * (len(profiles) > 1): replace(hearing, fibres=fibres)
        for name, hearing in hearings.items()
        for fibres in profiles
    }


def _label(typed: str) -> str:
    text = " ".join(typed.split())
    return text.upper() if len(text) == len("N3") else text
