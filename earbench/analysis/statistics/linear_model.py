"""The multivariate linear model: each subject's cells are one response, each group has its own means."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy
from numpy.typing import ArrayLike

from earbench.analysis.statistics.cells import Cells
from earbench.analysis.statistics.shares import bounded_ends

CONFIDENCE = 0.95


@dataclass(frozen=True)
class LinearModel:
    """A fit with one mean per group and cell.

    Parameters
    ----------
    means
        Shape (*between levels, *within levels).
    group_sizes
        Shape (*between levels).
    residuals
        Shape (subjects, *within levels).
    rounding
        A spread below this is rounding error, not variation.
    own_half_width
        Gives a mean's error bar, where that does not follow from the subjects' residuals alone.
    """

    cells: Cells
    means: np.ndarray
    group_sizes: np.ndarray
    residuals: np.ndarray
    df: int
    rounding: float
    own_half_width: Callable[["MarginalMean"], float] | None = None

    def variance(self, residuals: np.ndarray) -> float:
        """The variance of one response, given its residuals; NaN with no degree of freedom."""
        if not self.df:
            return math.nan
        variance = float(residuals @ residuals) / self.df
        return variance if variance > self.rounding**2 else 0.0

    def half_width(self, se: np.ndarray) -> np.ndarray:
        return se * scipy.special.stdtrit(self.df, (1 + CONFIDENCE) / 2)

    def ends(self, mean: ArrayLike, half_width: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """An error bar's two ends. Those of percent correct stay between 0 and 100."""
        if self.cells.design.total and self.df:
            return bounded_ends(mean, half_width)
        lowest, highest = self.cells.design.scale_ends
        return np.maximum(np.subtract(mean, half_width), lowest), np.minimum(
            np.add(mean, half_width), highest
        )


@dataclass(frozen=True)
class MarginalMean:
    """A mean over the other factors, in which every group counts equally.

    Its variance is that of `residuals` times `variance_factor`. Means of different groups are independent.
    `individuals` are the subjects' own means, NaN for one who has no value there.
    """

    mean: float
    group: tuple[int, ...]
    variance_factor: float
    residuals: np.ndarray
    within_residuals: np.ndarray
    individuals: np.ndarray


def fit(cells: Cells) -> LinearModel | None:
    """Fit the model, or return None if some group has no subject."""
    between_shape = cells.shape(cells.design.between)
    n_groups = math.prod(between_shape)
    group = cells.group_numbers
    sizes = np.bincount(group, minlength=n_groups)
    if not cells.subjects or not sizes.all():
        return None
    means = np.stack([cells.values[group == index].mean(axis=0) for index in range(n_groups)])
    return LinearModel(
        cells=cells,
        means=means.reshape(cells.shape(cells.design.factors)),
        group_sizes=sizes.reshape(between_shape),
        residuals=cells.values - means[group],
        df=len(group) - n_groups,
        rounding=1e-12 * float(np.abs(cells.values).max()),
    )


def with_own_errors(
    cells: Cells, means: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray]
) -> LinearModel:
    """Another model's means for a figure. It can `estimate` a value, its error and its df for weights on them.

    In place of residuals stands each cell's own weight, so that a marginal mean comes with its weights.
    """
    design = cells.design
    shape = cells.shape(design.between)
    sizes = np.bincount(cells.group_numbers, minlength=math.prod(shape)).reshape(shape)

    def half_width(mean: MarginalMean) -> float:
        groups = np.zeros(shape)
        groups[mean.group] = 1
        _, se, df = estimate(np.kron(groups.ravel() / groups.sum(), mean.residuals)[None])[0]
        return float(se * scipy.special.stdtrit(df, (1 + CONFIDENCE) / 2))

    weights = np.eye(len(means) // sizes.size).reshape(-1, *cells.shape(design.within))
    means = means.reshape(cells.shape(design.factors))
    return LinearModel(cells, means, sizes, weights, len(cells.subjects) - sizes.size, 0, half_width)


def marginal_means(model: LinearModel, factors: tuple[str, ...]) -> dict[tuple[str, ...], MarginalMean]:
    """Return the mean of each combination of levels, keyed by the levels in the order of `factors`."""
    cells, design = model.cells, model.cells.design
    within = tuple(name for name in design.within if name in factors)
    between = tuple(name for name in design.between if name in factors)

    def average(array: np.ndarray, axes: tuple[str, ...]) -> np.ndarray:
        return array.mean(axis=tuple(i for i, name in enumerate(axes) if name and name not in factors))

    means = average(model.means, design.factors)
    given, axes = np.isfinite(cells.values), ("", *design.within)
    shares = average(given, axes)
    values = average(np.where(given, cells.values, 0), axes) / np.where(shares, shares, np.nan)
    residuals = average(model.residuals, axes)
    groups_pooled = model.group_sizes.size / math.prod(cells.shape(between))
    variance_factors = average(1 / model.group_sizes, design.between) / groups_pooled
    groups = cells.groups[:, [design.between.index(name) for name in between]]
    within_residuals = _without_subject_offsets(residuals)

    found = {}
    for positions in product(*map(range, cells.shape(factors))):
        at = dict(zip(factors, positions, strict=True))
        group, cell = tuple(at[name] for name in between), tuple(at[name] for name in within)
        column: tuple[slice | int, ...] = (slice(None), *cell)
        found[tuple(cells.levels[name][at[name]] for name in factors)] = MarginalMean(
            mean=float(means[group + cell]),
            group=group,
            variance_factor=float(variance_factors[group]),
            residuals=residuals[column],
            within_residuals=within_residuals[column],
            individuals=values[column][(groups == group).all(axis=1)],
        )
    return found


def ordinary_half_width(model: LinearModel, mean: MarginalMean) -> float:
    if model.own_half_width:
        return model.own_half_width(mean)
    return float(model.half_width(np.sqrt(model.variance(mean.residuals) * mean.variance_factor)))


def within_half_width(model: LinearModel, mean: MarginalMean) -> float:
    """Half the within-subject interval; the ordinary one where the means share no subject."""
    if model.own_half_width:
        return model.own_half_width(mean)
    return float(model.half_width(np.sqrt(model.variance(mean.within_residuals) * mean.variance_factor)))


def _without_subject_offsets(residuals: np.ndarray) -> np.ndarray:
    # Cousineau (2005), with the correction of Morey (2008).
    n_cells = residuals[0].size
    if n_cells == 1:
        return residuals
    offsets = residuals.mean(axis=tuple(range(1, residuals.ndim)), keepdims=True)
    return (residuals - offsets) * math.sqrt(n_cells / (n_cells - 1))
