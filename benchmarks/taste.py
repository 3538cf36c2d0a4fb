"""A simulated listener's hidden preference among settings, for trying out learners."""

from typing import Literal, get_args

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from earbench.listening.learners.learner import Point, Points, Space
from earbench.stimuli.seeds import generator_for

Shape = Literal["bowl", "ridge", "bump", "cone", "lopsided"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
ERROR_RATE = 1 / 7
_FARTHEST_IDEAL = 0.8


class Taste:
    """Utility falls away from an ideal setting, in one of five shapes, and some parameters matter more.

    Between two random settings the answer is wrong one time in seven. A `careless` listener errs at that rate
    on any pair; the others err more, the closer the two are in utility.
    """

    def __init__(self, space: Space, *seed_names: int | str) -> None:
        random, count = generator_for(*seed_names, "taste"), len(space.standard)
        self.shape: Shape = SHAPES[random.integers(len(SHAPES))]
        self.careless = bool(random.integers(2))
        self.ideal = space.nearest(random.uniform(-_FARTHEST_IDEAL, _FARTHEST_IDEAL, count))
        self._weights = random.dirichlet(np.full(count, 2.0))
        self._axes = np.linalg.qr(random.standard_normal((count, count)))[0]
        gaps = np.abs(self.utility(space.draw(500, random)) - self.utility(space.draw(500, random)))
        self._noise_sd = brentq(lambda sd: np.mean(ndtr(-gaps[gaps > 0] / sd)) - ERROR_RATE, 1e-9, 1e3)

    def utility(self, points: Points | Point) -> Points:
        """At most 0, at the ideal."""
        away = np.asarray(points) - self.ideal
        match self.shape:
            case "bowl":
                return -(away**2) @ self._weights
            case "ridge":
                return -((away @ self._axes) ** 2) @ self._weights
            case "bump":
                return np.exp(-2 * away**2 @ self._weights) - 1
            case "cone":
                return -np.abs(away) @ self._weights
            case "lopsided":
                return -(np.where(away > 0, 2, 1) ** 2 * away**2) @ self._weights

    def verdict(self, first: Point, second: Point, random: np.random.Generator) -> Literal[-1, 1]:
        lead = float(self.utility(first) - self.utility(second))
        if self.careless:
            lead = (lead or random.normal()) * (-1 if random.random() < ERROR_RATE else 1)
        else:
            lead += random.normal(0, self._noise_sd)
        return 1 if lead > 0 else -1
