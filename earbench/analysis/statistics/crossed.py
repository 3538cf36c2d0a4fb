"""Votes whose listeners and items are both samples: crossed random effects, estimated by moments.

A mean is the plain mean of its votes. The variance of any weighted sum of means has a part from the listeners and
one from the items, less what they share (Cameron, Gelbach and Miller 2011). No spread is assumed to be the same in
all conditions, and the cost grows only with the votes. Where everyone rates everything, this is exactly the
analysis of variance's (MS listeners + MS items − MS interaction) / N, with Satterthwaite's degrees of freedom.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.results import Votes
from earbench.analysis.statistics import anova
from earbench.analysis.statistics.cells import Cells
from earbench.analysis.statistics.linear_model import LinearModel, with_own_errors
from earbench.analysis.statistics.mean_sets import MeanSet
from earbench.analysis.statistics.sphericity import corrected_test, sphericity


@dataclass(frozen=True)
class CrossedModel:
    """Cells are all combinations of the `levels`, the last factor changing fastest.

    Parameters
    ----------
    n_groups
        The combinations of the between factors' levels, which come first.
    by_listener, by_item, by_both
        The covariance of the `means`, if only listeners, only items, or both were samples.
    floors
        The first of these without the items' own offsets, and the second without the listeners'. No variance is
        taken to be less, since that would need a variance component below zero.
    listener_shares, item_shares
        Each listener's or item's votes in each cell, over the square of the cell's votes.
    is_sound
        Marks the cells with at least two listeners and two items.
    """

    levels: Mapping[str, Sequence[str]]
    n_groups: int
    means: np.ndarray
    by_listener: np.ndarray
    by_item: np.ndarray
    by_both: np.ndarray
    floors: tuple[np.ndarray, np.ndarray]
    listener_shares: np.ndarray
    item_shares: np.ndarray
    is_sound: np.ndarray

    def estimate(self, weights: np.ndarray) -> np.ndarray:
        """Rows of estimate, standard error and df."""
        used, parts = np.abs(weights) > 1e-12, (self.by_listener, self.by_item, self.by_both, *self.floors)
        listeners, items, *estimates = (np.sum(weights @ part * weights, axis=1).clip(0) for part in parts)
        variance = np.maximum.reduce(estimates)
        variance[variance < 1e-24 * np.nanmax(self.means**2)] = 0
        n_groups = used.reshape(len(weights), self.n_groups, -1).any(axis=2).sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            df_listeners = np.maximum(_effective_count(weights, self.listener_shares) - n_groups, 1)
            df_items = np.maximum(_effective_count(weights, self.item_shares) - 1, 1)
            shared = (listeners + items - variance).clip(0)
            doubt = listeners**2 / df_listeners + items**2 / df_items + shared**2 / (df_listeners * df_items)
            fewest = np.minimum(df_listeners, df_items)
            df = np.where(variance > 0, np.maximum(variance**2 / doubt, fewest), fewest)
        estimate = np.where(used @ np.isnan(self.means), np.nan, weights @ np.nan_to_num(self.means))
        return np.column_stack([estimate, *np.where(used @ ~self.is_sound, np.nan, [np.sqrt(variance), df])])

    def test(self, weights: np.ndarray) -> dict[str, Any]:
        """The F test of orthonormal contrasts, by the ratio of their squares to their variances."""
        estimate, se, df = self.estimate(weights).T
        if np.isnan(se).any() or not se.any():
            return {}
        covariances = (weights @ part @ weights.T for part in (self.by_both, *self.floors))
        sizes, directions = scipy.linalg.eigh(max(covariances, key=np.trace))
        f, q, typical_df = float(estimate @ estimate / (se @ se)), len(weights), float(df @ se**2 / (se @ se))
        shape = sphericity((directions * np.sqrt(sizes.clip(0))).T, typical_df)
        found = {"df1": q, "df2": q * typical_df, "F": f, "p": scipy.special.fdtrc(q, q * typical_df, f)}
        found |= {name: shape[name] for name in ("eps_gg", "eps_hf") if shape}
        return found | corrected_test(f, q, q * typical_df, shape)

    def tests(self) -> pd.DataFrame:
        rows = [
            self.test(
                reduce(np.kron, (anova.basis(len(own), name in effect) for name, own in self.levels.items()))
            )
            | {"effect": ":".join(effect), "factors": effect}
            for effect in anova.subsets(tuple(self.levels))
            if effect and all(len(own) > 1 for own in self.levels.values())
        ]
        return pd.DataFrame(rows, columns=[*anova.COLUMNS, "factors"])

    def sets(self) -> Iterator[MeanSet]:
        yield from map(self.mean_set, self.levels)
        for factor, by in permutations(self.levels, 2):
            yield from (self.mean_set(factor, by, level) for level in self.levels[by])

    def mean_set(self, factor: str, by: str = "", by_level: str = "") -> MeanSet:
        parts = {name: np.full((1, len(own)), 1 / len(own)) for name, own in self.levels.items()}
        parts[factor] = np.eye(len(self.levels[factor]))
        if by:
            parts[by] = np.eye(len(self.levels[by]))[[self.levels[by].index(by_level)]]
        rows = reduce(np.kron, parts.values())
        return MeanSet(
            *(factor, by, by_level, list(self.levels[factor])),
            counts=np.count_nonzero(self.listener_shares @ rows.T, axis=0).tolist(),
            means=self.estimate(rows),
            estimate=lambda weights: self.estimate(weights @ rows),
            test=lambda: self.test(scipy.linalg.helmert(len(rows)) @ rows),
        )

    def for_figures(self, cells: Cells) -> LinearModel:
        return with_own_errors(cells, self.means, self.estimate)


def votes_of(frame: pd.DataFrame, cells: Cells) -> Votes:
    design = cells.design
    rows = frame[np.isfinite(frame[design.dv].to_numpy(dtype=float))]
    positions = [pd.Index(cells.levels[name]).get_indexer(rows[name]) for name in design.factors]
    listener, item = (pd.factorize(rows[name])[0] for name in (design.subject, design.voted_on))
    cell = np.ravel_multi_index(positions, cells.shape(design.factors))
    return Votes(listener, item, cell, rows[design.dv].to_numpy(dtype=float))


def fit_crossed(votes: Votes, levels: Mapping[str, Sequence[str]], n_groups: int = 1) -> CrossedModel:
    n_cells, cell = math.prod(map(len, levels.values())), votes.cell
    counts = np.bincount(cell, minlength=n_cells)
    means = np.bincount(cell, votes.score, n_cells) / np.where(counts, counts, np.nan)
    errors, clusters = votes.score - means[cell], (votes.listener, votes.item)

    def summed(cluster: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(cluster * n_cells + cell, values, (cluster.max() + 1) * n_cells).reshape(
            -1, n_cells
        )

    def covariance(cluster: np.ndarray, values: np.ndarray) -> np.ndarray:
        pulls = summed(cluster, values / counts[cell])
        return pulls.T @ pulls

    def without_offsets(cluster: np.ndarray) -> np.ndarray:
        return errors - np.bincount(cluster, errors)[cluster] / np.bincount(cluster)[cluster]

    pairs = np.unique(votes.listener * (votes.item.max() + 1) + votes.item, return_inverse=True)[1]
    of_pairs = scipy.sparse.csr_array((errors / counts[cell], (pairs, cell)), (pairs.max() + 1, n_cells))
    listeners, items = (covariance(cluster, errors) for cluster in clusters)
    shares = [summed(cluster, 1 / counts[cell] ** 2) for cluster in clusters]
    # Residuals are smaller than errors, as each mean has taken a degree of freedom from both.
    sizes = np.array([_effective_count(np.eye(n_cells)[counts > 0], each) for each in shares])
    scales = np.zeros((2, n_cells))
    scales[:, counts > 0] = np.sqrt(sizes / np.maximum(sizes - 1, 1e-6))
    for_listeners, for_items = (np.outer(scale, scale) for scale in scales)
    return CrossedModel(
        levels=levels,
        n_groups=n_groups,
        means=means,
        by_listener=listeners * for_listeners,
        by_item=items * for_items,
        by_both=(listeners + items - (of_pairs.T @ of_pairs).toarray()) * for_listeners * for_items,
        floors=(
            covariance(votes.listener, without_offsets(votes.item)) * for_listeners,
            covariance(votes.item, without_offsets(votes.listener)) * for_items,
        ),
        listener_shares=shares[0],
        item_shares=shares[1],
        is_sound=np.minimum(*(np.count_nonzero(each, axis=0) for each in shares)) > 1,
    )


def _effective_count(weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """How many listeners or items of equal weight each row of `weights` rests on."""
    each = weights**2 @ shares.T
    return each.sum(axis=1) ** 2 / np.sum(each**2, axis=1)
