"""p values adjusted for the number of comparisons."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from earbench.analysis.statistics.linear_model import CONFIDENCE
from earbench.errors import EarbenchError, suggest

ADJUSTMENTS = {
    "tukey": "adjusted by Tukey’s method",
    "holm": "adjusted by Holm’s method",
    "hochberg": "adjusted by Hochberg’s method",
    "bonferroni": "adjusted by Bonferroni’s method",
    "none": "not adjusted",
}
_MOST_QUANTILES = 16
_WIDEST_RANGE = 14  # Beyond it, the tail is below 1e-16.
# Below this, which only a starved mixed model reaches, Bonferroni's bound stands in for Tukey's method.
_LEAST_DF = 0.999


def adjustment_named(name: str) -> str:
    if name.casefold() not in ADJUSTMENTS:
        raise EarbenchError(f"There is no adjustment '{name}'. {suggest(name, ADJUSTMENTS)}")
    return name.casefold()


def tukey_p(p: np.ndarray, t: np.ndarray, n_means: int, df: np.ndarray) -> np.ndarray:
    """Adjust all pairs of `n_means` means."""
    # The bounds hold exactly, and keep the far tail right, where the integral runs out of digits.
    tail = studentized_range_sf(np.abs(t) * 2**0.5, n_means, df)
    return np.fmin(np.maximum(tail, p), np.minimum(p * len(p), 1))


def adjusted_p(family: ArrayLike, method: str = "holm") -> np.ndarray:
    """Adjust by any method but Tukey's. A test without a p still counts in the family's size."""
    p = np.asarray(family, dtype=float)
    if method == "none" or len(p) <= 1:
        return p
    if method == "holm":
        # statsmodels runs the garbage collector in each call of this method, which takes seconds in all.
        order = np.argsort(p)
        adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))[np.argsort(order)]
    else:
        from statsmodels.stats.multitest import multipletests

        name = "simes-hochberg" if method == "hochberg" else method
        adjusted = multipletests(np.nan_to_num(p, nan=1), method=name)[1]
    return np.where(np.isnan(p), np.nan, np.minimum(adjusted, 1))


def critical_t(df: np.ndarray, n_means: int, method: str) -> np.ndarray:
    """For intervals that hold for all pairs at once. The stepwise methods have none, so get Bonferroni's."""
    n_pairs = 1 if method == "none" else n_means * (n_means - 1) / 2
    critical = scipy.special.stdtrit(df, 1 - (1 - CONFIDENCE) / 2 / n_pairs)
    if method == "tukey" and n_pairs > 1 and (known := df >= _LEAST_DF).any():
        critical[known] = _tukey_quantiles(n_means, df[known])
    return critical


def _tukey_quantiles(n_means: int, df: np.ndarray) -> np.ndarray:
    distinct = np.unique(df.round(6))
    if len(distinct) <= _MOST_QUANTILES:
        return np.interp(df, distinct, [_tukey_t(n_means, each) for each in distinct])
    # In a mixed model each pair has its own df, and the quantile is smooth in 1 / df.
    nodes = np.linspace(1 / distinct[-1], 1 / distinct[0], _MOST_QUANTILES)
    return np.exp(
        scipy.interpolate.CubicSpline(nodes, np.log([_tukey_t(n_means, 1 / at) for at in nodes]))(1 / df)
    )


def studentized_range_sf(q: np.ndarray, n_means: int, df: float | np.ndarray) -> np.ndarray:
    """The upper tail of the studentized range.

    SciPy integrates adaptively for each value, too slowly for the thousand pairs of a MUSHRA test. Both
    integrands are smooth and bell-shaped, so the trapezoidal rule on a fixed grid agrees with it to 1e-9.
    """
    q, df = np.broadcast_arrays(q, np.asarray(df, float))
    range_sf, tail = _range_sf(n_means), np.full(q.shape, np.nan)
    is_finite = (df >= _LEAST_DF) & (df < np.inf)
    sd, weights = _sd_grids(df[is_finite])
    tail[is_finite] = np.sum(range_sf(np.minimum(q[is_finite, None] * sd, _WIDEST_RANGE)) * weights, axis=1)
    tail[df == np.inf] = range_sf(np.minimum(q[df == np.inf], _WIDEST_RANGE))
    return tail.clip(0, 1)


@lru_cache
def _range_sf(n_means: int) -> Callable[[np.ndarray], np.ndarray]:
    """The upper tail of the range of standard normal values."""
    largest, ranges = np.arange(-8, 8.5, 0.2)[:, None], np.linspace(0, _WIDEST_RANGE, 2001)
    below = scipy.special.ndtr(largest)
    weights = np.exp(-(largest**2) / 2) * below ** (n_means - 1)
    all_near = (1 - scipy.special.ndtr(largest - ranges) / below) ** (n_means - 1)
    return scipy.interpolate.CubicSpline(ranges, np.sum(weights * (1 - all_near), axis=0) / weights.sum())


def _sd_grids(df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of estimates of a unit SD for each df, and their weights."""
    ends = 2 * scipy.special.gammaincinv(df / 2, 1e-14), scipy.special.chdtri(df, 1e-14)
    lowest, highest = np.log(ends / df) / 2
    n_steps = np.max((highest - lowest) / np.minimum(0.08, 0.4 / df**0.5), initial=1)
    log_sd = np.linspace(lowest, highest, math.ceil(n_steps) + 1, axis=1)
    sd = np.exp(log_sd)
    return sd, scipy.special.softmax(df[:, None] * (log_sd - sd**2 / 2), axis=1)


@lru_cache
def _tukey_t(n_means: int, df: float) -> float:
    def excess(t: float) -> float:
        return studentized_range_sf(np.array([t * 2**0.5]), n_means, df)[0] - (1 - CONFIDENCE)

    return scipy.optimize.brentq(
        excess, 1, scipy.special.stdtrit(df, 1 - (1 - CONFIDENCE) / n_means**2), xtol=1e-10
    )
