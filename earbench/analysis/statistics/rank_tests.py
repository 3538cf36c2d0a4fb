"""Friedman's, Wilcoxon's and the sign test. `values` has a row per subject and a column per level."""

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.adjustment import adjusted_p

MOST_SUBJECTS_EXACT = 100
_DIGITS = 10


def friedman(values: np.ndarray) -> pd.DataFrame:
    """One row: the test, corrected for ties, and Kendall's W. SciPy's refuses two levels."""
    n, k = values.shape
    ranks = scipy.stats.rankdata(_tied(values, values), axis=1) - (k + 1) / 2
    spread = np.sum(ranks**2)
    chi2 = (k - 1) * np.sum(ranks.sum(axis=0) ** 2) / spread if spread else np.nan
    test = {"n": n, "chi2": chi2, "df": k - 1, "p": scipy.stats.chi2.sf(chi2, k - 1)}
    return pd.DataFrame([test | {"kendall_w": chi2 / (n * (k - 1))}])


def pairwise_rank_tests(values: np.ndarray, levels: list[str], adjust: str) -> pd.DataFrame:
    """`a` minus `b` for all pairs, without the subjects whose difference is zero.

    `p` is the normal approximation with corrections for ties and continuity.
    """
    first, second = np.triu_indices(len(levels), 1)
    # One level's pairs at a time, so that memory stays that of `values`.
    blocks = [_signed(_tied(values[:, [a]] - values[:, a + 1 :], values)) for a in range(len(levels) - 1)]
    table = pd.concat(blocks, ignore_index=True)
    table.insert(0, "a", [levels[a] for a in first])
    table.insert(1, "b", [levels[b] for b in second])
    return table.assign(
        p_holm=adjusted_p(table["p"]),
        p_adjusted=adjusted_p(table["p"], adjust),
        p_sign_adjusted=adjusted_p(table["p_sign"], adjust),
        adjustment=adjust,
    )


def _signed(differences: np.ndarray) -> pd.DataFrame:
    n, n_pairs = differences.shape
    above, below = (differences > 0).sum(axis=0), (differences < 0).sum(axis=0)
    n_nonzero = above + below
    # The zeros take the lowest ranks, so the others move down by their number.
    ranks = scipy.stats.rankdata(np.abs(differences), axis=0) - (n - n_nonzero)
    ranks[differences == 0] = 0
    v = np.sum(ranks * (differences > 0), axis=0)
    # Each rank is in V or not with equal chance, which gives its mean and variance, with ties too.
    lead, sd = np.abs(v - ranks.sum(axis=0) / 2), np.sqrt(np.sum(ranks**2, axis=0)) / 2
    sd[n_nonzero == 0] = np.nan
    p_exact = np.full(n_pairs, np.nan)
    is_plain = (n_nonzero == n) & np.diff(np.sort(ranks, axis=0), axis=0).all(axis=0)
    if n <= MOST_SUBJECTS_EXACT and is_plain.any():
        p_exact[is_plain] = scipy.stats.wilcoxon(differences[:, is_plain], method="exact").pvalue
    p_sign = np.minimum(1, 2 * scipy.stats.binom.cdf(np.minimum(above, below), n_nonzero, 0.5))
    return pd.DataFrame(
        {
            "n_nonzero": n_nonzero,
            "n_a_higher": above,
            "n_b_higher": below,
            "median_difference": np.median(differences, axis=0),
            "V": v,
            "p": 2 * scipy.stats.norm.sf(np.maximum(lead - 0.5, 0) / sd),
            "p_no_continuity": 2 * scipy.stats.norm.sf(lead / sd),
            "p_exact": p_exact,
            "p_sign": np.where(n_nonzero > 0, p_sign, np.nan),
        }
    )


def _tied(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Round, so that rounding error in a mean or a difference does not break a tie."""
    largest = np.abs(values).max()
    return np.round(numbers, _DIGITS - int(np.log10(largest))) if largest else numbers
