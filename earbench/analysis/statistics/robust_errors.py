"""Standard errors of a mixed model that come from the subjects' own residuals.

They are the bias-reduced sandwich of Bell and McCaffrey (2002), Survey Methodology 28, 169, on whitened
residuals, with their degrees of freedom.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

_MOST_VALUES_AT_ONCE = 1_000_000
_MOST_SUMS = 48


class _Pattern(NamedTuple):
    """Subjects of one group with the same cells: what each tells about the whitened coefficients.

    The `directions` are orthogonal, and the square of each one's length is its leverage.
    """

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
        return np.linalg.multi_dot([np.vstack([self.influence, self.unchecked]), self.root.T, weights.T])

    def of_sums(self, rows: np.ndarray) -> "RobustErrors":
        """The same errors, for coefficients that are these weighted sums."""
        return replace(self, root=rows @ self.root)

    def df(self, weights: np.ndarray, model_df: np.ndarray) -> np.ndarray:
        if len(self.root) > _MOST_SUMS:
            parts = (slice(at, at + _MOST_SUMS) for at in range(0, len(weights), _MOST_SUMS))
            return np.concatenate(
                [self.of_sums(weights[at]).df(np.eye(len(weights[at])), model_df[at]) for at in parts]
            )
        whitened = weights @ self.root
        length = np.linalg.norm(whitened, axis=1, keepdims=True)
        scale = 1 / np.where(length, length, np.nan)
        unit, size = weights * scale, max(1, _MOST_VALUES_AT_ONCE // self._forms[1].shape[1])
        doubt = np.concatenate([self._doubt(unit[at : at + size]) for at in range(0, len(unit), size)])
        return 1 / (doubt + np.sum((whitened @ self.unchecked.T * scale) ** 2, axis=1) ** 2 / model_df)

    @cached_property
    def _forms(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pattern's own share of the coefficients' covariance, and their pulls on all patterns side by side."""
        shares, pulls = [], []
        for n_subjects, directions, leverages in self.patterns:
            along = self.root @ directions.T * np.sqrt(n_subjects / (1 - leverages))
            shares.append(along @ along.T)
            pulls.append(along @ directions)
        return np.array(shares), np.hstack(pulls)

    def _doubt(self, unit: np.ndarray) -> np.ndarray:
        """One over the df of the sandwich, for contrasts whose variance in the model is one."""
        own = np.einsum("pij,ij->ip", unit @ self._forms[0], unit)
        pulls = (unit @ self._forms[1]).reshape(*own.shape, -1)
        products = pulls @ pulls.mT if pulls.shape[1] < pulls.shape[2] else pulls.mT @ pulls
        sizes = np.array([pattern.n_subjects for pattern in self.patterns])
        return (own * (own - 2 * np.vecdot(pulls, pulls))) @ (1 / sizes) + np.sum(products**2, axis=(1, 2))


def robust_errors(
    covariance: np.ndarray, n_subjects: int, whitened: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> RobustErrors:
    """`whitened` has, for subjects who are alike: their numbers, their fixed effects, and residuals in columns."""
    root = scipy.linalg.cholesky(covariance, lower=True)
    influence, unchecked, patterns = np.zeros((n_subjects, len(root))), [], []
    for subjects, fixed, errors in whitened:
        if len(fixed) > len(root):
            basis, fixed = np.linalg.qr(fixed)
            errors = basis.T @ errors
        fixed = fixed @ root
        leverages, left = scipy.linalg.eigh(fixed @ fixed.T, driver="evd")
        directions, alone = left.T @ fixed, leverages > 1 - 1e-7
        unchecked.append(directions[alone])
        left, leverages, directions = left[:, ~alone], leverages[~alone], directions[~alone]
        influence[subjects] = (errors.T @ left / np.sqrt(1 - leverages)) @ directions
        patterns.append(_Pattern(len(subjects), directions, leverages))
    return RobustErrors(root, influence, np.vstack(unchecked), patterns)
