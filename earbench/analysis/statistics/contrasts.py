"""Marginal means, their pairwise differences, simple effects and planned contrasts."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import special

from earbench.analysis.plan import PlannedContrast
from earbench.analysis.statistics.adjustment import adjusted_p, critical_t, tukey_p
from earbench.analysis.statistics.linear_model import CONFIDENCE
from earbench.analysis.statistics.mean_sets import MeanSet
from earbench.analysis.statistics.sphericity import REPORTED

MOST_LEVELS_COMPARED = 40
_PLACE = ("factor", "by", "by_level")
_T_TEST = ("estimate", "se", "df", "t", "p", "p_adjusted", "adjustment")
_F_TEST = ("df1", "df2", "F", "p", *REPORTED)


def means_table(sets: Iterable[MeanSet]) -> pd.DataFrame:
    rows = [
        (each.factor, each.by, each.by_level, level, count, *mean)
        for each in sets
        for level, count, mean in zip(each.levels, each.counts, each.means, strict=True)
    ]
    return with_intervals(pd.DataFrame(rows, columns=[*_PLACE, "level", "n", "mean", "se", "df"]), "mean")


def contrasts_table(sets: Iterable[MeanSet], adjust: str) -> pd.DataFrame:
    """`a` minus `b` for all pairs of levels, adjusted within each set."""
    rows = []
    for each in _compared(sets):
        n_means = len(each.levels)
        first, second = np.triu_indices(n_means, 1)
        tests = _t_tests(each.estimate(np.eye(n_means)[first] - np.eye(n_means)[second]), n_means, adjust)
        rows += [
            (each.factor, each.by, each.by_level, each.levels[a], each.levels[b], *test, adjust, n_means)
            for a, b, test in zip(first, second, tests, strict=True)
        ]
    table = with_intervals(pd.DataFrame(rows, columns=[*_PLACE, "a", "b", *_T_TEST, "n_means"]), "estimate")
    sizes, reach = table.pop("n_means").to_numpy(), table["se"].to_numpy(dtype=float, copy=True)
    for n_means in set(sizes):
        reach[sizes == n_means] *= critical_t(table["df"][sizes == n_means].to_numpy(), n_means, adjust)
    return table.assign(ci_low_adjusted=table["estimate"] - reach, ci_high_adjusted=table["estimate"] + reach)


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
    estimates = np.full((len(contrasts), 3), np.nan)
    for row, contrast, means in zip(estimates, contrasts, owners, strict=True):
        if means:
            row[:] = means.estimate(np.array([[contrast.weights.get(level, 0) for level in means.levels]]))[0]
    rows = [
        (means.factor if means else "", contrast.name, *test, adjust)
        for contrast, means, test in zip(contrasts, owners, _t_tests(estimates, 0, adjust), strict=True)
    ]
    return with_intervals(pd.DataFrame(rows, columns=["factor", "contrast", *_T_TEST]), "estimate")


def with_intervals(table: pd.DataFrame, centre: str) -> pd.DataFrame:
    se, df = (table[name].to_numpy(dtype=float) for name in ("se", "df"))
    half_width = se * special.stdtrit(df, (1 + CONFIDENCE) / 2)
    return table.assign(ci_low=table[centre] - half_width, ci_high=table[centre] + half_width)


def _compared(sets: Iterable[MeanSet]) -> Iterable[MeanSet]:
    return (each for each in sets if 1 < len(each.levels) <= MOST_LEVELS_COMPARED)


def _t_tests(estimates: np.ndarray, n_means: int, adjust: str) -> np.ndarray:
    estimate, se, df = estimates.T
    t = estimate / np.where(se > 0, se, np.nan)
    p = 2 * special.stdtr(df, -np.abs(t))
    adjusted = tukey_p(p, t, n_means, df) if adjust == "tukey" and len(p) > 1 else adjusted_p(p, adjust)
    return np.column_stack([estimates, t, p, adjusted])
