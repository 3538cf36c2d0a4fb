"""The slope of the psychometric function that several adaptive tracks share."""

import numpy as np
import pandas as pd
import scipy

_SLOPE_LIMITS_PER_DB = (0.01, 1.0)


def intelligibility(distance_db: np.ndarray, slope_per_db: float, target: float) -> np.ndarray:
    """The share of words understood at a distance from the SRT, without guessing."""
    return scipy.special.expit(4 * slope_per_db * distance_db + scipy.special.logit(target))


def pooled_slope_per_db(trials: pd.DataFrame, target: float) -> float:
    """Maximum likelihood on `distance_db, words_correct, words_total, guess_rate`.

    One track's own slope is too noisy.
    """
    distance_db, correct, total, guess_rate = (
        trials[["distance_db", "words_correct", "words_total", "guess_rate"]].to_numpy(float).T
    )

    def misfit(slope_per_db: float) -> float:
        chance = guess_rate + (1 - guess_rate) * intelligibility(distance_db, slope_per_db, target)
        return -scipy.stats.binom.logpmf(correct, total, chance.clip(1e-6, 1 - 1e-6)).sum()

    return float(scipy.optimize.minimize_scalar(misfit, bounds=_SLOPE_LIMITS_PER_DB, method="bounded").x)
