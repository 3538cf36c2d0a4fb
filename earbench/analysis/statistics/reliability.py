"""Test and retest: intraclass correlations, the spread within listeners, and limits of agreement."""

import math

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.linear_model import CONFIDENCE

LEAST_SUBJECTS = 3
_UPPER = (1 + CONFIDENCE) / 2
_Z = float(scipy.special.ndtri(_UPPER))


def intraclass_correlations(scores: np.ndarray) -> pd.DataFrame:
    """The six forms of Shrout and Fleiss (1979), Psychol Bull 86, 420. `scores` has a row for each subject."""
    n, k = scores.shape
    subjects, visits, residual, within = _mean_squares(scores)
    df_within, df_residual = n * (k - 1), (n - 1) * (k - 1)

    def from_ratio(error: np.float64, df: int) -> np.ndarray:
        ratios = (
            subjects
            / error
            * np.array(
                [1, 1 / scipy.special.fdtri(n - 1, df, _UPPER), scipy.special.fdtri(df, n - 1, _UPPER)]
            )
        )
        return 1 - k / (ratios + k - 1)

    with np.errstate(divide="ignore", invalid="ignore"):
        icc = (subjects - residual) / (subjects + (k - 1) * residual + k * (visits - residual) / n)
        of_visits, of_residual = k * icc * visits, (n * (1 + (k - 1) * icc) - k * icc) * residual
        df = (of_visits + of_residual) ** 2 / (of_visits**2 / (k - 1) + of_residual**2 / df_residual)
        scaled = subjects * np.array(
            [1, 1 / scipy.special.fdtri(n - 1, df, _UPPER), scipy.special.fdtri(df, n - 1, _UPPER)]
        )
        absolute = n * (scaled - residual) / (k * visits + (k * n - k - n) * residual + n * scaled)
        single = np.array([from_ratio(within, df_within), absolute, from_ratio(residual, df_residual)])
        both = np.vstack([single, k * single / (1 + (k - 1) * single)])
        f = subjects / np.array([within, residual, residual] * 2)
    table = pd.DataFrame(both, columns=["icc", "ci_low", "ci_high"])
    table.insert(0, "type", ["ICC1", "ICC2", "ICC3", "ICC1k", "ICC2k", "ICC3k"])
    table = table.assign(F=f, df1=n - 1, df2=[df_within, df_residual, df_residual] * 2)
    return table.assign(p=scipy.special.fdtrc(n - 1, table["df2"], f), n=n)


def repeatability(scores: np.ndarray) -> dict[str, float]:
    """`within_sd` counts a common shift between visits as error, and `residual_sd` does not.

    Two scores of one subject differ by less than the `smallest_detectable_change` in 95 % of cases.
    """
    n, k = scores.shape
    _, _, residual, within = _mean_squares(scores)
    sd, df = math.sqrt(within), n * (k - 1)
    low, high = sd * np.sqrt(df / scipy.special.chdtri(df, [1 - _UPPER, _UPPER]))
    return {
        "within_sd": sd,
        "within_sd_ci_low": low,
        "within_sd_ci_high": high,
        "residual_sd": math.sqrt(residual),
        "smallest_detectable_change": _Z * math.sqrt(2) * sd,
    }


def limits_of_agreement(first: np.ndarray, later: np.ndarray) -> dict[str, float]:
    """Of `later` minus `first`, after Bland and Altman (1999), Stat Methods Med Res 8, 135."""
    changes, n = later - first, len(first)
    bias, sd, critical = changes.mean(), changes.std(ddof=1), scipy.special.stdtrit(n - 1, _UPPER)
    se = sd / math.sqrt(n)
    return {
        "n": n,
        "bias": bias,
        "ci_low": bias - critical * se,
        "ci_high": bias + critical * se,
        "p": 2 * scipy.special.stdtr(n - 1, -abs(bias) / se)
        if se > 1e-12 * np.abs(first).max()
        else math.nan,
        "sd": sd,
        "limit_low": bias - _Z * sd,
        "limit_high": bias + _Z * sd,
        "limit_ci_half_width": critical * sd * math.sqrt(1 / n + _Z**2 / (2 * (n - 1))),
    }


def _mean_squares(scores: np.ndarray) -> tuple[np.float64, np.float64, np.float64, np.float64]:
    """Between subjects, between visits, residual, and within subjects."""
    n, k = scores.shape
    within = scores - scores.mean(axis=1, keepdims=True)
    return (
        k * scores.mean(axis=1).var(ddof=1),
        n * scores.mean(axis=0).var(ddof=1),
        np.sum((within - within.mean(axis=0)) ** 2) / ((n - 1) * (k - 1)),
        np.sum(within**2) / (n * (k - 1)),
    )
