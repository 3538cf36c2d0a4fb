"""Standard errors of a mixed model that come from the subjects' own residuals.

They are the bias-reduced sandwich of Bell and McCaffrey (2002), Survey Methodology 28, 169, on whitened
residuals, with their degrees of freedom.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from earbench.analysis.statistics.decomposition import svd

_MOST_VALUES_AT_ONCE = 4_000_000


class _Pattern(NamedTuple):
    """Subjects of one group with the same cells: what each tells about the whitened coefficients."""

    n_subjects: int
    directions: np.ndarray
    leverages: np.ndarray


@dataclass(frozen=True)
class RobustErrors:
    """The coefficients are whitened by `root`, so that the model gives them unit covariance.

    Parameters
    ----------
    influence
        Each subject's pull on the whitened coefficients.
    unchecked
        Directions that rest on one subject alone, and so keep the model's own variance.
    """

    root: np.ndarray
    influence: np.ndarray
    unchecked: np.ndarray
    patterns: list[_Pattern]

    def spread(self, weights: np.ndarray) -> np.ndarray:
        """Its cross-products are the covariance of the weighted sums."""
        return np.vstack([self.influence, self.unchecked]) @ (weights @ self.root).T

    def df(self, weights: np.ndarray, model_df: np.ndarray) -> np.ndarray:
        whitened = weights @ self.root
        length = np.linalg.norm(whitened, axis=1, keepdims=True)
        whitened /= np.where(length, length, np.nan)
        size = max(1, _MOST_VALUES_AT_ONCE // (len(self.patterns) * len(self.root)))
        doubt = np.concatenate([self._doubt(whitened[at : at + size]) for at in range(0, len(weights), size)])
        return 1 / (doubt + np.sum((whitened @ self.unchecked.T) ** 2, axis=1) ** 2 / model_df)

    def _doubt(self, whitened: np.ndarray) -> np.ndarray:
        """One over the df of the sandwich, for contrasts whose variance in the model is one."""
        doubt, shared = np.zeros(len(whitened)), []
        for n_subjects, directions, leverages in self.patterns:
            along = whitened @ directions.T
            own = along**2 @ (leverages / (1 - leverages))
            pull = (along * leverages / np.sqrt(1 - leverages)) @ directions
            doubt += n_subjects * own * (own - 2 * np.sum(pull**2, axis=1))
            shared.append(pull * n_subjects**0.5)
        pulls = np.stack(shared, axis=1)
        products = pulls @ pulls.mT if pulls.shape[1] < pulls.shape[2] else pulls.mT @ pulls
        return doubt + np.sum(products**2, axis=(1, 2))


def robust_errors(
    covariance: np.ndarray, n_subjects: int, whitened: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> RobustErrors:
    """`whitened` has, for subjects who are alike: their numbers, their fixed effects, and residuals in columns."""
    root = scipy.linalg.cholesky(covariance, lower=True)
    influence, unchecked, patterns = np.zeros((n_subjects, len(root))), [], []
    for subjects, fixed, errors in whitened:
        left, sizes, directions = svd(fixed @ root)
        alone = sizes**2 > 1 - 1e-7
        unchecked.append(directions[alone])
        left, sizes, directions = left[:, ~alone], sizes[~alone], directions[~alone]
        influence[subjects] = (errors.T @ left * sizes / np.sqrt(1 - sizes**2)) @ directions
        patterns.append(_Pattern(len(subjects), directions, sizes**2))
    return RobustErrors(root, influence, np.vstack(unchecked), patterns)
