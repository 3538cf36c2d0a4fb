"""A Bayesian active learner: a Gaussian process over utility, which asks what best locates its peak."""

from collections.abc import Sequence

import numpy as np
import scipy

from earbench.listening.learners.learner import Judgement, Learner, Point, Points, Space, as_point
from earbench.stimuli.seeds import generator_for

# Utility is in units of the listener's own noise. A priori it is a hill near the standard setting.
_CURVATURE = 2.0
_CURVATURE_SD = 0.8
_SLOPE_SD = 2.0
_INTERACTION_SD = 0.4
_RIPPLE_SD = 0.7
_RIPPLE_LENGTH = 0.8
_RIPPLE_COUNT = 64
_LAPSE_RATE = 0.08

_SWEEPS = 6
_DAMPING = 0.6
_CANDIDATES = 400
_PLAUSIBLE_PEAKS = 64


class BayesianLearner(Learner):
    """Utility is linear in features whose weights have a Gaussian prior; answers are probit, with lapses."""

    default_comparisons = 50
    round_length = 25
    description = "a Bayesian active learner (Gaussian-process utility, probit answers with lapses)"

    def __init__(self, space: Space, *seed_names: int | str) -> None:
        super().__init__(space, *seed_names)
        count, random = len(space.standard), generator_for("ripples")
        self._ripples = random.normal(0, 1 / _RIPPLE_LENGTH, (count, _RIPPLE_COUNT))
        self._phases = random.uniform(0, 2 * np.pi, _RIPPLE_COUNT)
        self._couples = np.triu_indices(count, 1)

    def next_pair(self, comparisons: Sequence[Judgement]) -> tuple[Point, Point]:
        mean, covariance = self._posterior(comparisons)
        random = generator_for(*self.seed_names, "pair", len(comparisons))
        peak = self._peak(mean)
        # Where the peak may yet lie: the best of many settings under draws from the posterior.
        near = self._around(peak, random)
        draws = (
            mean + random.standard_normal((_PLAUSIBLE_PEAKS, len(mean))) @ np.linalg.cholesky(covariance).T
        )
        rivals = near[np.argmax(self._utility(near, draws.T), axis=0)]
        doubts = self._features(rivals) - self._features(peak[None])

        firsts = np.vstack([self._around(peak, random), self.space.draw(_CANDIDATES // 8, random)])
        seconds = self.space.nearest(2 * peak - firsts + random.normal(0, 0.15, firsts.shape))
        contrasts = self._features(firsts) - self._features(seconds)
        spreads = contrasts @ covariance
        leads = self._prior_utility(firsts) - self._prior_utility(seconds) + contrasts @ mean
        scale = np.sqrt(1 + np.sum(spreads * contrasts, axis=1))
        chance, slope = _answer_chance(leads / scale)
        # How much of the variance of the rivals' leads over the peak one answer is expected to remove.
        worth = np.sum((spreads @ doubts.T) ** 2, axis=1) * (slope / scale) ** 2 / (chance * (1 - chance))
        worth += 1e-9 * scale
        worth[(firsts == seconds).all(axis=1)] = -1
        chosen = np.argmax(worth)
        return as_point(firsts[chosen]), as_point(seconds[chosen])

    def best(self, comparisons: Sequence[Judgement]) -> Point:
        if not any(comparison.verdict for comparison in comparisons):
            return self.space.standard
        return as_point(self._peak(self._posterior(comparisons)[0]))

    def _features(self, points: Points) -> Points:
        """Scaled so that each weight is standard normal a priori."""
        away, (rows, columns) = points - self.space.standard, self._couples
        return np.hstack(
            [
                _SLOPE_SD * away,
                _CURVATURE_SD * away**2,
                _INTERACTION_SD * away[:, rows] * away[:, columns],
                _RIPPLE_SD * np.sqrt(2 / _RIPPLE_COUNT) * np.cos(points @ self._ripples + self._phases),
            ]
        )

    def _prior_utility(self, points: Points) -> Points:
        return -_CURVATURE * np.sum((points - self.space.standard) ** 2, axis=1)

    def _utility(self, points: Points, weights: Points) -> Points:
        return (self._prior_utility(points) + (self._features(points) @ weights).T).T

    def _posterior(self, comparisons: Sequence[Judgement]) -> tuple[Points, Points]:
        """The weights' mean and covariance, by expectation propagation over all answers at once."""
        firsts, seconds = (
            np.reshape([getattr(c, side) for c in comparisons], (-1, len(self.space.standard)))
            for side in ("first", "second")
        )
        verdicts = np.array([comparison.verdict for comparison in comparisons])
        contrasts = self._features(firsts) - self._features(seconds)
        offsets = self._prior_utility(firsts) - self._prior_utility(seconds)
        # "No difference" says that the lead is within the noise of zero: a Gaussian term, which stays.
        precisions, pulls = (verdicts == 0) * 1.0, np.where(verdicts == 0, -offsets, 0)
        for sweep in range(_SWEEPS + 1):
            covariance = np.linalg.inv(np.eye(contrasts.shape[1]) + (contrasts.T * precisions) @ contrasts)
            mean = covariance @ (contrasts.T @ pulls)
            if sweep == _SWEEPS:
                break
            variances = np.sum(contrasts @ covariance * contrasts, axis=1) + 1e-12
            others_variance = 1 / (1 / variances - precisions)
            others_mean = others_variance * (contrasts @ mean / variances - pulls)
            scale = np.sqrt(1 + others_variance)
            z = verdicts * (others_mean + offsets) / scale
            chance, slope = _answer_chance(z)
            shift = verdicts * slope / chance / scale
            shrink = np.maximum(slope / chance * (z + slope / chance), 0) / scale**2
            precision = shrink / (1 - shrink * others_variance)
            pull = shift + precision * (others_mean + others_variance * shift)
            step = _DAMPING * (verdicts != 0)
            precisions, pulls = precisions + step * (precision - precisions), pulls + step * (pull - pulls)
        return mean, covariance

    def _peak(self, weights: Points) -> Points:
        """Climb from the standard setting, by the best change of one parameter at a time."""
        counts = self.space.level_counts
        parameter = np.repeat(np.arange(len(counts)), counts)
        values = np.concatenate([np.linspace(-1, 1, count) for count in counts])
        point, height = self.space.nearest(np.array(self.space.standard)), -np.inf
        while True:
            moves = np.tile(point, (len(values), 1))
            moves[np.arange(len(values)), parameter] = values
            heights = self._utility(moves, weights)
            if heights.max() <= height + 1e-9:
                return self.space.nearest(point)
            point, height = moves[np.argmax(heights)], heights.max()

    def _around(self, peak: Points, random: np.random.Generator) -> Points:
        widths = random.uniform(0.1, 0.6, (_CANDIDATES, 1))
        return self.space.nearest(peak + widths * random.standard_normal((_CANDIDATES, len(peak))))


def _answer_chance(z: Points) -> tuple[Points, Points]:
    """The chance that a setting with this standardised lead is preferred, and its derivative."""
    kept = 1 - 2 * _LAPSE_RATE
    return _LAPSE_RATE + kept * scipy.special.ndtr(z), kept * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
