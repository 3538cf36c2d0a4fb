"""Percentages that are estimated and tested as log odds, so that no interval leaves the scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None]


class ShareDifferences(NamedTuple):
    """Each is `size` times the percentage at the log odds `a`, less that at `b`. `se` is that of a − b."""

    a: np.ndarray
    b: np.ndarray
    se_a: np.ndarray
    se_b: np.ndarray
    se: np.ndarray
    df: np.ndarray
    size: np.ndarray

    @property
    def t(self) -> np.ndarray:
        return (self.a - self.b) / np.where(self.se > 0, self.se, np.nan)

    @property
    def in_points(self) -> np.ndarray:
        """Rows of estimate, standard error by the delta method, and df."""
        a, b = percent_slope(self.a) * self.se_a, percent_slope(self.b) * self.se_b
        se = np.sqrt(np.maximum(a**2 + b**2 - 2 * a * b * self._correlation, 0)) * (self.se > 0)
        return np.column_stack([self.size * (percent(self.a) - percent(self.b)), self.size * se, self.df])

    def ends(self, critical_t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most on the confidence ellipse of `a` and `b`: 0 lies between if `t` is not beyond."""
        a = self.a + critical_t * self.se_a * np.cos(_ANGLES)
        b = self.b + critical_t * self.se_b * np.cos(_ANGLES - np.arccos(self._correlation))
        differences = self.size * (percent(a) - percent(b))
        return differences.min(axis=0), differences.max(axis=0)

    @property
    def _correlation(self) -> np.ndarray:
        product = np.maximum(2 * self.se_a * self.se_b, 1e-300)
        return np.clip((self.se_a**2 + self.se_b**2 - self.se**2) / product, -1, 1)


def percent(log_odds: np.ndarray) -> np.ndarray:
    return 100 * special.expit(log_odds)


def percent_slope(log_odds: np.ndarray) -> np.ndarray:
    return percent(log_odds) * special.expit(-log_odds)


def bounded_ends(mean_percent: ArrayLike, half_width: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The interval whose log odds are symmetric, from the half width that the delta method gives."""
    log_odds = special.logit(np.asarray(mean_percent, dtype=float) / 100)
    reach = np.asarray(half_width, dtype=float) / percent_slope(log_odds)
    return percent(log_odds - reach), percent(log_odds + reach)


def rationalised_arcsine(right: ArrayLike, total: ArrayLike) -> np.ndarray:
    """Studebaker (1985), J Speech Hear Res 28, 455: near percent in mid-range, and from −23 to 123 at most."""
    right, places = np.asarray(right, dtype=float), np.asarray(total, dtype=float) + 1
    return 146 / np.pi * (np.arcsin(np.sqrt(right / places)) + np.arcsin(np.sqrt((right + 1) / places))) - 23
