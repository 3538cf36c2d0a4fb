"""Marginal means, their pairwise differences, simple effects and planned contrasts."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.plan import PlannedContrast
from earbench.analysis.statistics.adjustment import adjusted_p, critical_t, tukey_p
from earbench.analysis.statistics.linear_model import CONFIDENCE
from earbench.analysis.statistics.mean_sets import MeanSet
from earbench.analysis.statistics.shares import ShareDifferences, bounded_ends, percent_slope
from earbench.analysis.statistics.sphericity import REPORTED

MOST_LEVELS_COMPARED = 40
_PLACE = ("factor", "by", "by_level")
_T_TEST = ("estimate", "se", "df", "t", "p", "p_adjusted", "adjustment")
_F_TEST = ("df1", "df2", "F", "p", *REPORTED)


def means_table(sets: Sequence[MeanSet]) -> pd.DataFrame:
    rows = [
        (each.factor, each.by, each.by_level, level, count, *mean)
        for each in sets
        for level, count, mean in zip(each.levels, each.counts, each.means, strict=True)
    ]
    table = with_intervals(pd.DataFrame(rows, columns=[*_PLACE, "level", "n", "mean", "se", "df"]), "mean")
    if any(each.shares for each in sets):
        table["ci_low"], table["ci_high"] = bounded_ends(table["mean"], table["ci_high"] - table["mean"])
        table["log_odds"] = scipy.special.logit(table["mean"] / 100)
        table["log_odds_se"] = table["se"] / percent_slope(table["log_odds"].to_numpy())
    return table


def contrasts_table(sets: Iterable[MeanSet], adjust: str) -> pd.DataFrame:
    """`a` minus `b` for all pairs of levels, adjusted within each set."""
    rows, shares = [], []
    for each in _compared(sets):
        n_means = len(each.levels)
        first, second = np.triu_indices(n_means, 1)
        weights = _pair_weights(n_means)
        if each.shares:
            shares.append(each.shares(weights))
        tests = _t_tests(shares[-1] if each.shares else each.estimate(weights), n_means, adjust)
        rows += [
            (each.factor, each.by, each.by_level, each.levels[a], each.levels[b], *test, adjust, n_means)
            for a, b, test in zip(first, second, tests, strict=True)
        ]
    table = with_intervals(pd.DataFrame(rows, columns=[*_PLACE, "a", "b", *_T_TEST, "n_means"]), "estimate")
    sizes, critical = table.pop("n_means").to_numpy(), np.ones(len(table))
    for n_means in set(sizes):
        critical[sizes == n_means] = critical_t(table["df"][sizes == n_means].to_numpy(), n_means, adjust)
    reach = critical * table["se"].to_numpy(dtype=float)
    table = table.assign(
        ci_low_adjusted=table["estimate"] - reach, ci_high_adjusted=table["estimate"] + reach
    )
    if shares:
        joined = ShareDifferences(*np.hstack(shares))
        table["ci_low_adjusted"], table["ci_high_adjusted"] = joined.ends(critical)
        table = _with_log_odds(table, joined)
    return table


def pair_p(means: MeanSet, a: str, b: str, adjust: str) -> float:
    """One `p_adjusted` of `contrasts_table`, for a simulation that has no time for the table."""
    weights = _pair_weights(len(means.levels))
    found = means.shares(weights) if means.shares else means.estimate(weights)
    is_pair = weights[:, means.levels.index(a)] * weights[:, means.levels.index(b)] != 0
    return _t_tests(found, len(means.levels), adjust)[is_pair, -1].item()


def simple_effects_table(sets: Iterable[MeanSet]) -> pd.DataFrame:
    """The F test of each factor at each level of another. `p_adjusted` is Holm's, over those levels."""
    rows = [
        {"factor": each.factor, "by": each.by, "by_level": each.by_level, **each.test()}
        for each in _compared(sets)
        if each.by
    ]
    table = pd.DataFrame(rows, columns=[*_PLACE, *_F_TEST]).astype({"p_reported": float})
    return table.assign(p_adjusted=table.groupby(["factor", "by"])["p_reported"].transform(adjusted_p))


def planned_table(
    contrasts: Sequence[PlannedContrast], owners: Sequence[MeanSet | None], adjust: str
) -> pd.DataFrame:
    """Each contrast on the means of its owner. All are one family, even those that cannot be tested."""
    # Tukey's method is for pairs alone.
    adjust = "holm" if adjust == "tukey" else adjust
    is_binomial = any(means and means.shares for means in owners)
    found = np.full((len(contrasts), len(ShareDifferences._fields) if is_binomial else 3), np.nan)
    for row, contrast, means in zip(found, contrasts, owners, strict=True):
        if means:
            weights = np.array([[contrast.weights.get(level, 0) for level in means.levels]])
            row[:] = np.ravel(means.shares(weights) if means.shares else means.estimate(weights))
    estimates = ShareDifferences(*found.T) if is_binomial else found
    rows = [
        (means.factor if means else "", contrast.name, *test, adjust)
        for contrast, means, test in zip(contrasts, owners, _t_tests(estimates, 0, adjust), strict=True)
    ]
    table = with_intervals(pd.DataFrame(rows, columns=["factor", "contrast", *_T_TEST]), "estimate")
    return _with_log_odds(table, estimates) if isinstance(estimates, ShareDifferences) else table


def with_intervals(table: pd.DataFrame, centre: str) -> pd.DataFrame:
    se, df = (table[name].to_numpy(dtype=float) for name in ("se", "df"))
    half_width = se * scipy.special.stdtrit(df, (1 + CONFIDENCE) / 2)
    return table.assign(ci_low=table[centre] - half_width, ci_high=table[centre] + half_width)


def _pair_weights(n_means: int) -> np.ndarray:
    first, second = np.triu_indices(n_means, 1)
    return np.eye(n_means)[first] - np.eye(n_means)[second]


def _compared(sets: Iterable[MeanSet]) -> Iterable[MeanSet]:
    return (each for each in sets if 1 < len(each.levels) <= MOST_LEVELS_COMPARED)


def _with_log_odds(table: pd.DataFrame, shares: ShareDifferences) -> pd.DataFrame:
    low, high = shares.ends(scipy.special.stdtrit(shares.df, (1 + CONFIDENCE) / 2))
    log_odds, se = shares.size * (shares.a - shares.b), shares.size * shares.se
    return table.assign(ci_low=low, ci_high=high, log_odds=log_odds, log_odds_se=se)


def _t_tests(found: np.ndarray | ShareDifferences, n_means: int, adjust: str) -> np.ndarray:
    if isinstance(found, ShareDifferences):
        estimates, t = found.in_points, found.t
    else:
        estimates, t = found, found[:, 0] / np.where(found[:, 1] > 0, found[:, 1], np.nan)
    df = estimates[:, 2]
    p = 2 * scipy.special.stdtr(df, -np.abs(t))
    adjusted = tukey_p(p, t, n_means, df) if adjust == "tukey" and len(p) > 1 else adjusted_p(p, adjust)
    return np.column_stack([estimates, t, p, adjusted])
