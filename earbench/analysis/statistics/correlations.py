"""How closely a metric follows listeners' results. Callers turn both so that higher is better."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.adjustment import adjusted_p
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.linear_model import CONFIDENCE

# Two points always lie on a line, and Fisher's z has n - 3 degrees of freedom.
LEAST_POINTS, LEAST_POINTS_TESTED = 3, 4
_NEARLY_ONE = 1 - 1e-12
_MOST_SWEEPS = 500


@dataclass(frozen=True)
class Correlation:
    """Pearson's r with its interval and two-sided p, and Spearman's rho. What cannot be had is NaN."""

    n: int
    r: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p: float = math.nan
    rho: float = math.nan


def pearson(x: np.ndarray, y: np.ndarray) -> float:
    """Over the places where both have a value; NaN if those are too few, or either is constant there."""
    both = np.isfinite(x) & np.isfinite(y)
    x, y = x[both], y[both]
    if len(x) < LEAST_POINTS or any(np.ptp(v) <= 1e-9 * max(1, np.abs(v).max()) for v in (x, y)):
        return math.nan
    return float(np.corrcoef(x, y)[0, 1])


def correlation(x: np.ndarray, y: np.ndarray) -> Correlation:
    """For independent points: Fisher's interval and the t test."""
    both = np.isfinite(x) & np.isfinite(y)
    x, y, r = x[both], y[both], pearson(x, y)
    if math.isnan(r):
        return Correlation(len(x))
    if len(x) < LEAST_POINTS_TESTED:
        return Correlation(len(x), r, rho=_spearman(x, y))
    test = scipy.stats.pearsonr(x, y)
    low, high = test.confidence_interval(CONFIDENCE)
    return Correlation(len(x), r, low, high, test.pvalue, _spearman(x, y))


def item_correlation(x: np.ndarray, y: np.ndarray, sources: np.ndarray, *, centred: bool) -> Correlation:
    """For grids of shape (items, conditions), with each item's mean taken off if `centred`.

    Points share conditions, and items share `sources` such as recordings. So the variance of Fisher's z is
    the sum of two jackknife variances, one over each, with Satterthwaite's degrees of freedom.
    """
    both = np.isfinite(x) & np.isfinite(y)
    rows, columns = both.any(axis=1), both.any(axis=0)
    grids = np.where(both, [x, y], np.nan)[:, rows][:, :, columns]
    sources = sources[rows]

    def points(part: np.ndarray) -> np.ndarray:
        if centred:
            counts = np.maximum(np.isfinite(part).sum(axis=2, keepdims=True), 1)
            part = part - np.nansum(part, axis=2, keepdims=True) / counts
        return part.reshape(2, -1)

    def fisher_z(part: np.ndarray) -> float:
        return float(np.arctanh(np.clip(pearson(*points(part)), -_NEARLY_ONE, _NEARLY_ONE)))

    n, r = int(both.sum()), pearson(*points(grids))
    if math.isnan(r):
        return Correlation(n)
    rho = _spearman(*points(grids)[:, np.isfinite(grids[0]).ravel()])
    n_conditions, distinct = grids.shape[2], np.unique(sources)
    if n_conditions < LEAST_POINTS_TESTED or len(distinct) < 2:
        return Correlation(n, r, rho=rho)
    jackknives = (
        [fisher_z(np.delete(grids, column, axis=2)) for column in range(n_conditions)],
        [fisher_z(grids[:, sources != source]) for source in distinct],
    )
    dfs = np.array([len(values) - 1 for values in jackknives])
    variances = dfs * np.array([np.var(values) for values in jackknives])
    if not variances.sum() > 0:
        return Correlation(n, r, rho=rho)
    z, se, df = fisher_z(grids), math.sqrt(variances.sum()), variances.sum() ** 2 / np.sum(variances**2 / dfs)
    low, high = np.tanh(scipy.stats.t.interval(CONFIDENCE, df, z, se))
    return Correlation(n, r, low, high, 2 * scipy.stats.t.sf(abs(z) / se, df), rho)


def williams_p(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p that two metrics correlate equally with `y` (Williams 1959; Steiger 1980, equation 7)."""
    points = np.array([y, first, second])
    y, first, second = points[:, np.isfinite(points).all(axis=0)]
    n, a, b, between = len(y), pearson(y, first), pearson(y, second), pearson(first, second)
    if n < LEAST_POINTS_TESTED or math.isnan(a + b):
        return math.nan
    determinant = max(0, 1 - a**2 - b**2 - between**2 + 2 * a * b * between)
    spread = 2 * determinant * (n - 1) / (n - 3) + ((a + b) / 2) ** 2 * (1 - between) ** 3
    if abs(a - b) < 1e-9 or spread < 1e-24:
        return 1.0 if abs(a - b) < 1e-9 else math.nan
    return float(2 * scipy.stats.t.sf(abs(a - b) * math.sqrt((n - 1) * (1 + between) / spread), n - 3))


def panel_means(by_listener: pd.DataFrame) -> pd.Series:
    """The mean of each column. Where listeners (rows) have gaps, their own high or low scoring is allowed for.

    This is the least-squares fit of listener plus column, so without gaps it is the plain mean.
    """
    means = by_listener.mean()
    for _ in range(_MOST_SWEEPS if by_listener.isna().any(axis=None) else 0):
        offsets = (by_listener - means).mean(axis=1)
        before, means = means, by_listener.sub(offsets - offsets.mean(), axis=0).mean()
        if not (means - before).abs().max() > 1e-9:
            break
    return means


def clear_pairs(by_listener: pd.DataFrame) -> list[tuple[str, str]]:
    """The (better, worse) columns that differ in paired t tests over listeners, with Holm's adjustment."""
    names = list(by_listener)
    first, second = np.triu_indices(len(names), 1)
    values = by_listener.to_numpy(dtype=float)
    differences = pd.DataFrame(values[:, first] - values[:, second])
    n, mean, se = (getattr(differences, name)().to_numpy(dtype=float) for name in ("count", "mean", "sem"))
    p = 2 * scipy.stats.t.sf(np.abs(mean) / np.where(se > 1e-9, se, np.nan), n - 1)
    # Where all listeners agree exactly, the sign test stands in.
    p = np.where((se <= 1e-9) & (np.abs(mean) > 1e-9), 0.5 ** (n - 1), p)
    return [
        (names[first[i]], names[second[i]]) if mean[i] > 0 else (names[second[i]], names[first[i]])
        for i in np.flatnonzero(adjusted_p(p) < ALPHA)
    ]


def _spearman(x: np.ndarray, y: np.ndarray) -> float:
    return pearson(scipy.stats.rankdata(x.round(9)), scipy.stats.rankdata(y.round(9)))
