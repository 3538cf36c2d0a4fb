"""What every learner is. It sees numbers only, and knows nothing of sound."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, ...]
"""A setting: each parameter from -1 (the low end of its range) to 1 (the high end)."""
Points = NDArray[np.float64]


@dataclass(frozen=True)
class Space:
    """The settings to choose from: `level_counts` evenly spaced values of each parameter."""

    level_counts: tuple[int, ...]
    standard: Point

    def nearest(self, points: Points) -> Points:
        steps = np.array(self.level_counts) - 1
        return np.round((np.clip(points, -1, 1) + 1) / 2 * steps) / steps * 2 - 1

    def draw(self, count: int, random: np.random.Generator) -> Points:
        counts = np.array(self.level_counts)
        return random.integers(counts, size=(count, len(counts))) / (counts - 1) * 2 - 1


@dataclass(frozen=True)
class Judgement:
    """`verdict` is 1 where `first` was preferred, -1 where `second` was, and 0 for no difference."""

    first: Point
    second: Point
    verdict: Literal[-1, 0, 1]


class Learner(ABC):
    """Keeps no state: the same comparisons give the same pair, so that a test resumes where it stopped."""

    default_comparisons: ClassVar[int]
    round_length: ClassVar[int]
    """Comparisons to a block, after which there can be a break."""
    description: ClassVar[str]

    def __init__(self, space: Space, *seed_names: int | str) -> None:
        self.space, self.seed_names = space, seed_names

    @abstractmethod
    def next_pair(self, comparisons: Sequence[Judgement]) -> tuple[Point, Point]:
        """Two different settings to compare."""

    @abstractmethod
    def best(self, comparisons: Sequence[Judgement]) -> Point:
        """The setting that the listener is thought to prefer; without evidence, the standard."""


def as_point(values: Points) -> Point:
    return tuple(values.tolist())
