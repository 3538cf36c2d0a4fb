"""The permutation test of medians in ITU-R BS.1534-3, with the listener as the unit."""

from itertools import combinations

import numpy as np
import pandas as pd

from earbench.analysis.statistics.adjustment import adjusted_p

N_PERMUTATIONS = 10_000


def median_tests(ratings: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Two-sided tests of `a` minus `b` for all pairs, on the trials that have both, with ratings to 0.1.

    The recommendation shuffles single ratings as if each came from another listener. Here all of a listener's
    ratings of `a` change places with those of `b`, or none do.
    """
    trials = ratings.pivot(index=["listener", "item"], columns="condition", values="score").round(1)
    owners, listeners = pd.factorize(trials.index.get_level_values("listener"), sort=True)
    swaps = (
        np.random.default_rng(1534).integers(2, size=(1 + N_PERMUTATIONS, len(listeners))).astype(np.float32)
    )
    swaps[0] = 0  # The ratings as they were given.
    rows = []
    for a, b in combinations(conditions, 2):
        pair = trials[[a, b]].to_numpy(dtype=float)
        if (has_both := np.isfinite(pair).all(axis=1)).any():
            gaps = _median_gaps(pair[has_both], owners[has_both], swaps)
            rows.append((a, b, gaps[0], np.mean(np.abs(gaps) >= abs(gaps[0]) - 1e-9)))
    table = pd.DataFrame(rows, columns=["a", "b", "median_difference", "p"])
    return table.assign(p_adjusted=adjusted_p(table["p"], "hochberg"))


def _median_gaps(pair: np.ndarray, owners: np.ndarray, swaps: np.ndarray) -> np.ndarray:
    """From each listener's cumulative counts of the distinct ratings, which spares sorting every permutation."""
    values, places = np.unique(pair, return_inverse=True)
    counts = np.zeros((2, swaps.shape[1], len(values)), dtype=np.float32)
    np.add.at(counts, (np.arange(2), owners[:, None], places.reshape(pair.shape)), 1)
    first, second = counts.cumsum(axis=2)
    moved, half = swaps @ (second - first), len(pair) / 2

    def medians(so_far: np.ndarray) -> np.ndarray:
        return (values[(so_far >= half).argmax(axis=1)] + values[(so_far > half).argmax(axis=1)]) / 2

    return medians(first.sum(axis=0) + moved) - medians(second.sum(axis=0) - moved)
