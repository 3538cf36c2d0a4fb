"""Maximum-likelihood inverse reinforcement learning, as far as Ni et al. (2023) define it."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import scipy

from earbench.listening.learners.learner import Judgement, Learner, Point, Points, as_point
from earbench.stimuli.seeds import generator_for

TRAJECTORY_LENGTH = 31
_RIDGE = 0.01  # Keeps the weights finite where a listener never errs.
_FEW_SETTINGS = 1024


class Mlirl(Learner):
    """The state is the setting preferred so far in a trajectory, and the action a random other one."""

    default_comparisons = 7 * TRAJECTORY_LENGTH
    round_length = TRAJECTORY_LENGTH
    description = "maximum-likelihood inverse reinforcement learning (after Ni et al., 2023)"

    def next_pair(self, comparisons: Sequence[Judgement]) -> tuple[Point, Point]:
        trajectory, step = divmod(len(comparisons), TRAJECTORY_LENGTH)
        state = self.space.standard
        if step:
            last = comparisons[-1]
            state = last.second if last.verdict < 0 else last.first
        actions = self._actions(generator_for(*self.seed_names, "trajectory", trajectory))
        in_turn = (as_point(action) for action in np.roll(actions, -step, axis=0))
        return state, next((a for a in in_turn if not np.allclose(a, state)), self.space.standard)

    def best(self, comparisons: Sequence[Judgement]) -> Point:
        decided = [comparison for comparison in comparisons if comparison.verdict]
        if not decided:
            return self.space.standard
        features = np.array(
            [c.verdict * (_features(np.array(c.first)) - _features(np.array(c.second))) for c in decided]
        )

        def cost(weights: Points) -> tuple[float, Points]:
            rewards = features @ weights
            return (
                _RIDGE * weights @ weights - scipy.special.log_expit(rewards).sum(),
                2 * _RIDGE * weights - scipy.special.expit(-rewards) @ features,
            )

        slopes, curvatures = np.split(
            scipy.optimize.minimize(cost, np.zeros(features.shape[1]), jac=True).x, 2
        )
        grids = (np.linspace(-1, 1, count) for count in self.space.level_counts)
        return tuple(
            float(grid[np.argmax(slope * grid + curvature * grid**2)])
            for grid, slope, curvature in zip(grids, slopes, curvatures, strict=True)
        )

    def _actions(self, random: np.random.Generator) -> Points:
        """With two values in each of five bands, these are all 31 settings beside the standard."""
        if math.prod(self.space.level_counts) > _FEW_SETTINGS:
            return self.space.draw(TRAJECTORY_LENGTH, random)
        settings = np.array(list(product(*(np.linspace(-1, 1, count) for count in self.space.level_counts))))
        return random.permutation(settings[~np.isclose(settings, self.space.standard).all(axis=1)])


def _features(point: Points) -> Points:
    """With two values per parameter the squares are constant, which leaves the paper's one feature per band."""
    return np.concatenate([point, point**2])
