"""The adaptive rule of Brand and Kollmeier (2002), and the maximum-likelihood fit of a finished track.

Items that are scored whole go one up, one down instead, and their SRT is a mean (Smits et al. 2013).

A `target` is a share of words understood. A listener who guesses scores more: see `expected_score`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from earbench.stimuli.signal import Samples

ASSUMED_SLOPE_PER_DB = 0.15
_FIRST_SPEED, _SLOWING, _LEAST_SPEED, _FAST = 1.5, 1.41, 0.1, 0.5
_FITTED_SLOPES_PER_DB = (0.02, 0.5)
_FIT_REACH_DB = 20.0
_FEWEST_REVERSALS = 2
_MOST_EXTRAPOLATION_DB = 1.0
_MOST_LATE_MISS = 0.25
_APPROACH, _LONGEST_APPROACH, _FEWEST_AVERAGED = 4, 6, 6
_MOST_STEPS, _LONGEST_STEP, _SHORTEST_STEP = 200, np.array([3.0, 0.5]), 1e-6

_Local = tuple[float, Samples, Samples]
"""A function's value, gradient and Hessian."""


@dataclass(frozen=True)
class Fit:
    """The SNR of the target. The slope is at the midpoint, and NaN where the track does not determine it."""

    srt_db: float
    slope_per_db: float
    converged: bool


def expected_score(understood: float, guess_rate: float) -> float:
    """The share of words right, if those that are not understood are guessed."""
    return guess_rate + (1 - guess_rate) * understood


def next_step_db(scores: Sequence[float], target: float = 0.5, guess_rate: float = 0.0) -> float:
    """The change of SNR after the last of a track's `scores`, which are shares of words right."""
    aim, last = expected_score(target, guess_rate), scores[-1]
    # The step that turns the track round is still made at the old speed.
    speed = max(_LEAST_SPEED, _FIRST_SPEED * _SLOWING ** -_reversals(scores[:-1], aim))
    # Near 100 % or 0 % a score can pass the target only by a little, so the approach would be slow.
    if speed >= _FAST and ((target >= 0.8 and last > aim) or (target <= 0.2 and last < aim)):
        speed *= 2
    return -speed * (last - aim) / ASSUMED_SLOPE_PER_DB


def fit_track(
    snrs_db: Sequence[float], scores: Sequence[float], target: float = 0.5, guess_rate: float = 0.0
) -> Fit:
    """Fit a logistic function above the guess rate to all sentences of a track."""
    levels, right = np.asarray(snrs_db, float), np.asarray(scores, float)
    late = len(levels) // 2

    def best(slopes_per_db: tuple[float, float]) -> Samples:
        reach_db = levels.min() - _FIT_REACH_DB, levels.max() + _FIT_REACH_DB
        start = np.array([np.median(levels[late:]), np.log(ASSUMED_SLOPE_PER_DB)])
        lowest, highest = np.transpose([reach_db, np.log(slopes_per_db)])
        return _descended(partial(_misfit, levels, right, target, guess_rate), start, lowest, highest)

    srt_db, log_slope = best(_FITTED_SLOPES_PER_DB)
    slope_per_db = np.exp(log_slope)
    if np.ptp(levels) == 0 or np.isclose(slope_per_db, _FITTED_SLOPES_PER_DB, rtol=1e-3).any():
        srt_db, slope_per_db = best((ASSUMED_SLOPE_PER_DB, ASSUMED_SLOPE_PER_DB))[0], np.nan
    aim = expected_score(target, guess_rate)
    converged = (
        _reversals(scores, aim) >= _FEWEST_REVERSALS
        and levels.min() - _MOST_EXTRAPOLATION_DB <= srt_db <= levels.max() + _MOST_EXTRAPOLATION_DB
        and abs(right[late:].mean() - aim) <= _MOST_LATE_MISS
    )
    return Fit(float(srt_db), float(slope_per_db), bool(converged))


def _misfit(levels: Samples, right: Samples, target: float, guess_rate: float, at: Samples) -> _Local:
    """The negative log-likelihood at an SRT and the logarithm of a slope."""
    steepness = 4 * math.exp(at[1])
    above = steepness * (levels - at[0])
    understood = np.exp(-np.logaddexp(0, -above - math.log(target / (1 - target))))
    chance = (guess_rate + (1 - guess_rate) * understood).clip(1e-300, 1 - 1e-15)
    known = understood / chance
    pull = (right - chance) * known
    bend = (1 - understood) * known * ((1 - guess_rate) * understood - (right - chance) * guess_rate / chance)
    slopes = np.array([np.full(len(levels), -steepness), above])
    gradient = -slopes @ pull
    curvature = slopes * bend @ slopes.T + [[0, gradient[0]], gradient]
    return float(-right @ np.log(chance) - (1 - right) @ np.log1p(-chance)), gradient, curvature


def _descended(
    misfit: Callable[[Samples], _Local], at: Samples, lowest: Samples, highest: Samples
) -> Samples:
    """Newton's method within bounds. Importing SciPy's optimisers would take `status` longer than all its work."""
    value, gradient, curvature = misfit(at)
    for _ in range(_MOST_STEPS):
        is_free = np.where(gradient > 0, at > lowest, at < highest)
        sizes, directions = np.linalg.eigh(curvature * np.outer(is_free, is_free))
        # Without their signs, the curvatures lead downhill everywhere.
        step = directions @ (-gradient * is_free @ directions / np.maximum(np.abs(sizes), 1e-9)) * is_free
        step /= max(np.abs(step / _LONGEST_STEP).max(), 1)
        while np.abs(step).max() > _SHORTEST_STEP:
            if (there := misfit(further := (at + step).clip(lowest, highest)))[0] < value:
                break
            step /= 2
        else:
            break
        at, (value, gradient, curvature) = further, there
    return at


def up_down_db(is_right: float, step_db: float) -> float:
    return -step_db if is_right else step_db


def mean_of_track(snrs_db: Sequence[float], scores: Sequence[float], step_db: float) -> Fit:
    """The mean SNR from the fifth item on, with the one that would have come next.

    A track that starts far from the SRT is still on its way there, and counts from the item at which it turns.
    """
    levels_db = [*snrs_db, snrs_db[-1] + up_down_db(scores[-1], step_db)]
    turn = next((n for n, score in enumerate(scores) if score != scores[0]), len(scores))
    averaged_db = levels_db[_APPROACH if turn <= _LONGEST_APPROACH else turn :] or levels_db
    converged = _reversals(scores, 0.5) >= _FEWEST_REVERSALS and len(averaged_db) >= _FEWEST_AVERAGED
    return Fit(float(np.mean(averaged_db)), np.nan, converged)


def _reversals(scores: Sequence[float], aim: float) -> int:
    above = [score > aim for score in scores if abs(score - aim) > 1e-9]
    return sum(earlier != later for earlier, later in pairwise(above))
