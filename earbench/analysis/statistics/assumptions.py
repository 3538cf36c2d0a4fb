"""Checks of what the F tests assume, sphericity aside: normal residuals and equal variances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.comparison import Comparison
from earbench.analysis.statistics.linear_model import LinearModel
from earbench.analysis.statistics.mixed_model import MixedModel

NORMALITY, EQUAL_VARIANCES = "normality", "equal variances"
MOST_RESIDUALS_TESTED = 5000
_COLUMNS = (
    *("check", "of", "among", "n", "statistic", "df1", "df2", "p"),
    *("skewness", "excess_kurtosis", "sd_ratio", "size_ratio"),
)
_Rows = Iterator[dict[str, Any]]


def assumption_checks(comparison: Comparison) -> pd.DataFrame:
    """Shapiro and Wilk's test, and Brown and Forsythe's. The ratios are of the largest group to the smallest."""
    rows: list[dict[str, Any]] = []
    if comparison.mixed and comparison.mixed.formula.is_binomial:
        return pd.DataFrame(columns=_COLUMNS)
    if comparison.mixed:
        # An incomplete design's errors do not rest on equal variances.
        rows += _of_mixed(comparison.mixed, [] if comparison.model else comparison.mixed.factors)
    elif comparison.model and len(comparison.anova):
        rows += _of_linear(comparison.model)
    return pd.DataFrame(rows, columns=_COLUMNS)


def _of_mixed(model: MixedModel, factors: list[str]) -> _Rows:
    residuals = model.fit.residuals
    yield from _normality(residuals, "residuals")
    for factor in factors:
        yield from _equal_variances(residuals, pd.factorize(model.rows[factor])[0], "residuals", factor)


def _of_linear(model: LinearModel) -> _Rows:
    design = model.cells.design
    residuals = model.residuals.reshape(len(model.residuals), -1)
    offsets = residuals.mean(axis=1, keepdims=True)
    strata = {f"{design.unit}s’ means": offsets} if design.between and not design.relative else {}
    strata[f"residuals within {design.unit}s"] = residuals - offsets
    for name, values in strata.items():
        if np.abs(values).max() > model.rounding:
            # Two cells' residuals mirror each other, which would hide any skew.
            yield from _normality(values[:, 0] if values.shape[1] == 2 else values.ravel(), name)
            yield from _equal_variances(values, model.cells.group_numbers, name, " × ".join(design.between))


def _normality(values: np.ndarray, name: str) -> _Rows:
    if len(values) >= 3 and np.ptp(values):
        row = {"check": NORMALITY, "of": name, "among": "", "n": len(values)}
        if len(values) <= MOST_RESIDUALS_TESTED:
            row["statistic"], row["p"] = scipy.stats.shapiro(values / values.std())
        yield row | {"skewness": scipy.stats.skew(values), "excess_kurtosis": scipy.stats.kurtosis(values)}


def _equal_variances(values: np.ndarray, groups: np.ndarray, name: str, among: str) -> _Rows:
    """An ANOVA on the distances from each group's median, in as many dimensions as `values` has columns."""
    samples = [own.to_numpy() for _, own in pd.DataFrame(values).groupby(groups)]
    sizes = [len(sample) for sample in samples]
    distances = [np.linalg.norm(sample - np.median(sample, axis=0), axis=1) for sample in samples]
    if len(samples) < 2 or min(sizes) < 3 or not any(map(np.ptp, distances)):
        return
    f, p = scipy.stats.f_oneway(*distances)
    sds = [float(np.sqrt(sample.var(axis=0, ddof=1).sum())) for sample in samples]
    row = {"check": EQUAL_VARIANCES, "of": name, "among": among, "n": len(values), "statistic": f, "p": p}
    row |= {"df1": len(samples) - 1, "df2": len(values) - len(samples), "size_ratio": max(sizes) / min(sizes)}
    yield row | {"sd_ratio": max(sds) / min(sds) if min(sds) else np.inf}
