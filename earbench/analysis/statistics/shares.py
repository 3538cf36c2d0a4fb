"""Percentages that are estimated as log odds, so that no interval leaves the scale."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

_AROUND = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None]


class ShareDifferences(NamedTuple):
    """Each is `size` times the percentage at the log odds `a`, less that at `b`. `se` is that of a − b.

    It is tested on the log odds, as in R, or `by_angle`.
    """

    a: np.ndarray
    b: np.ndarray
    se_a: np.ndarray
    se_b: np.ndarray
    se: np.ndarray
    df: np.ndarray
    size: np.ndarray
    by_angle: np.ndarray

    @property
    def t(self) -> np.ndarray:
        a, b, se_a, se_b = self._tested
        se = self._combined(se_a, se_b)
        return (a - b) / np.where(se > 0, se, np.nan)

    @property
    def in_points(self) -> np.ndarray:
        """Rows of estimate, standard error by the delta method, and df."""
        se = self._combined(percent_slope(self.a) * self.se_a, percent_slope(self.b) * self.se_b)
        return np.column_stack([self.size * (percent(self.a) - percent(self.b)), self.size * se, self.df])

    def ends(self, critical_t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most on the confidence ellipse of `a` and `b`: 0 lies between if `t` is not beyond."""
        a, b, se_a, se_b = self._tested
        a = a + critical_t * se_a * np.cos(_AROUND)
        b = b + critical_t * se_b * np.cos(_AROUND - np.arccos(self._correlation))
        a, b = (np.where(self.by_angle, 100 * np.sin(x.clip(0, np.pi / 2)) ** 2, percent(x)) for x in (a, b))
        return self.size * (a - b).min(axis=0), self.size * (a - b).max(axis=0)

    @property
    def _tested(self) -> np.ndarray:
        """`a`, `b` and their errors on the scale of the test."""
        (a, of_a), (b, of_b) = angle(self.a), angle(self.b)
        return np.where(self.by_angle, [a, b, of_a * self.se_a, of_b * self.se_b], self[:4])

    def _combined(self, se_a: np.ndarray, se_b: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(se_a**2 + se_b**2 - 2 * se_a * se_b * self._correlation, 0)) * (self.se > 0)

    @property
    def _correlation(self) -> np.ndarray:
        product = np.maximum(2 * self.se_a * self.se_b, 1e-300)
        return np.clip((self.se_a**2 + self.se_b**2 - self.se**2) / product, -1, 1)


def percent(log_odds: np.ndarray) -> np.ndarray:
    return 100 * scipy.special.expit(log_odds)


def percent_slope(log_odds: np.ndarray) -> np.ndarray:
    return percent(log_odds) * scipy.special.expit(-log_odds)


def angle(log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The arcsine of the share's root, and its slope.

    Towards 100 % the error of log odds grows faster than they do, so a test of them loses the largest benefits
    (Hauck and Donner 1977). The angle's error stays the same.
    """
    share = scipy.special.expit(log_odds)
    return np.arcsin(np.sqrt(share)), np.sqrt(share * (1 - share)) / 2


def bounded_ends(mean_percent: ArrayLike, half_width: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The interval whose log odds are symmetric, from the half width that the delta method gives."""
    log_odds = scipy.special.logit(np.asarray(mean_percent, dtype=float) / 100)
    reach = np.asarray(half_width, dtype=float) / percent_slope(log_odds)
    return percent(log_odds - reach), percent(log_odds + reach)


def rationalised_arcsine(right: ArrayLike, total: ArrayLike) -> np.ndarray:
    """Studebaker (1985), J Speech Hear Res 28, 455: near percent in mid-range, and from −23 to 123 at most."""
    right, places = np.asarray(right, dtype=float), np.asarray(total, dtype=float) + 1
    return 146 / np.pi * (np.arcsin(np.sqrt(right / places)) + np.arcsin(np.sqrt((right + 1) / places))) - 23
