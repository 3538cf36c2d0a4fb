"""Type III ANOVA for any mix of within and between factors: univariate, corrected, and multivariate."""

import math
from collections.abc import Iterator
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.decomposition import svd
from earbench.analysis.statistics.linear_model import LinearModel
from earbench.analysis.statistics.sphericity import HUYNH_FELDT, REPORTED, corrected_test, sphericity

MULTIVARIATE = "multivariate"
ALWAYS_WRITTEN = ("effect", "df1", "df2", "F", "p", "pes", "ges", "eps_gg", "eps_hf", "p_gg", "p_hf")
COLUMNS = (
    *ALWAYS_WRITTEN,
    *REPORTED,
    *("ss", "ss_error", "mauchly_w", "mauchly_p", "pillai", "mv_F", "mv_df1", "mv_df2", "mv_p"),
)
# ITU-R BS.1534-3, Attachment 4.
BS1534_LEAST_EPSILON, BS1534_SPARE_LISTENERS = 0.85, 30


def anova_table(model: LinearModel, *, bs1534: bool = False) -> pd.DataFrame:
    """One row per effect, in R's order. `factors` holds the effect's factors as a tuple.

    With `bs1534`, the reported test is chosen as ITU-R BS.1534-3 asks. An effect whose error term is zero has
    no F and no p.
    """
    return pd.DataFrame(anova_rows(model, bs1534=bs1534), columns=[*COLUMNS, "factors"])


def anova_rows(model: LinearModel, *, bs1534: bool = False) -> list[dict[str, Any]]:
    design = model.cells.design
    rows, all_error = [], 0.0
    for within in subsets(design.within):
        residuals = _error_term(model, within)
        means = _project(model.means, [name in within for name in design.within])
        ss_error = float(np.sum(residuals**2))
        if ss_error <= residuals.size * model.rounding**2:
            ss_error = 0.0
        all_error += ss_error
        dimensions = residuals.shape[1]
        shape = sphericity(residuals, model.df) if ss_error else {}
        for between in subsets(design.between):
            if between or within:
                effect = _hypothesis(model, means.reshape(model.group_sizes.size, -1), between)
                row = {"effect": ":".join(between + within), "factors": between + within, **shape}
                row |= {"ss": float(np.sum(effect**2)), "ss_error": ss_error}
                row |= {"df1": effect.size, "df2": model.df * dimensions}
                if ss_error and (dimensions == 1 or "mauchly_w" in shape):
                    row |= _pillai(effect, residuals, model.df)
                rows.append(row)
    for row in rows:
        if row["ss_error"]:
            row |= _tests(row, all_error, model, bs1534)
    return rows


def subsets(names: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Every subset, the empty one first and main effects before interactions."""
    for mask in sorted(range(2 ** len(names)), key=int.bit_count):
        yield tuple(name for bit, name in enumerate(names) if mask >> bit & 1)


def _error_term(model: LinearModel, factors: tuple[str, ...]) -> np.ndarray:
    """The residuals on orthonormal contrasts of an effect's within factors, one contrast in each column."""
    in_effect = [name in factors for name in model.cells.design.within]
    return _project(model.residuals, in_effect).reshape(len(model.residuals), -1)


@cache
def basis(n_levels: int, in_effect: bool) -> np.ndarray:
    """Orthonormal rows: contrasts for a factor in the effect, else its average."""
    return scipy.linalg.helmert(n_levels) if in_effect else np.full((1, n_levels), n_levels**-0.5)


def _project(array: np.ndarray, in_effect: list[bool]) -> np.ndarray:
    """Put the last axes, one per within factor, on the effect's orthonormal basis."""
    first = array.ndim - len(in_effect)
    for flag in in_effect:
        array = np.tensordot(array, basis(array.shape[first], flag), axes=(first, 1))
    return array


def _hypothesis(model: LinearModel, means: np.ndarray, between: tuple[str, ...]) -> np.ndarray:
    """The effect, scaled so that its cross-products are those of the hypothesis."""
    # Contrasts on the groups' means, each group counting equally, are the Type III hypotheses.
    cells = model.cells
    bases = (basis(len(cells.levels[name]), name in between) for name in cells.design.between)
    contrasts = reduce(np.kron, [basis(1, in_effect=False), *bases])
    covariance = (contrasts / model.group_sizes.ravel()) @ contrasts.T
    return np.linalg.solve(np.linalg.cholesky(covariance), contrasts @ means)


def _pillai(effect: np.ndarray, residuals: np.ndarray, df: int) -> dict[str, float]:
    q, p = effect.shape
    _, sizes, directions = svd(residuals)
    roots = scipy.linalg.svdvals(effect @ directions.T / sizes) ** 2
    trace, s = float(np.sum(roots / (1 + roots))), min(p, q)
    df1, df2 = p * q, s * (df - p + s)
    f = df2 / df1 * trace / float(np.sum(1 / (1 + roots)))
    return {
        "pillai": trace,
        "mv_F": f,
        "mv_df1": df1,
        "mv_df2": df2,
        "mv_p": scipy.special.fdtrc(df1, df2, f),
    }


def _tests(row: dict[str, Any], all_error: float, model: LinearModel, bs1534: bool) -> dict[str, Any]:
    ss, ss_error, df1, df2 = row["ss"], row["ss_error"], row["df1"], row["df2"]
    f = (ss / df1) / (ss_error / df2)
    found = {
        "F": f,
        "p": scipy.special.fdtrc(df1, df2, f),
        "pes": ss / (ss + ss_error),
        "ges": ss / (ss + all_error),
    }
    found |= corrected_test(f, df1, df2, row, HUYNH_FELDT if bs1534 else None)
    if bs1534 and "mauchly_w" in row:
        most_levels = max(model.cells.shape(model.cells.design.within))
        is_small = len(model.cells.subjects) < most_levels + BS1534_SPARE_LISTENERS
        if not (is_small and row.get("eps_hf", math.nan) > BS1534_LEAST_EPSILON):
            found |= {f"reported_{name}": row[f"mv_{name}"] for name in ("F", "df1", "df2")}
            found |= {"reported_test": MULTIVARIATE, "p_reported": row["mv_p"]}
    return found
