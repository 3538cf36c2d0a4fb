"""One value for each listener against one covariate, which is a number or a label."""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.cells import levels_of
from earbench.analysis.statistics.linear_model import CONFIDENCE

COLUMNS = ("n", "slope", "ci_low", "ci_high", "intercept", "r", "F", "df1", "df2", "p")


def regression(x: pd.Series, y: pd.Series) -> dict[str, Any]:
    """Least squares and its F test. The `slope` of two labels is the second's mean less the first's.

    What the data cannot tell is left out.
    """
    if pd.api.types.is_numeric_dtype(x):
        columns = x.to_numpy(dtype=float)[:, None]
    else:
        columns = np.equal.outer(x.to_numpy(), np.array(levels_of(x)[1:], dtype=object)).astype(float)
    values, df1, df2 = y.to_numpy(dtype=float), columns.shape[1], len(y) - columns.shape[1] - 1
    if df2 < 1 or x.nunique() < 2:
        return {"n": len(y)}
    about, deviations = columns - columns.mean(axis=0), values - values.mean()
    slopes = np.linalg.lstsq(about, deviations)[0]
    explained, error = np.sum((about @ slopes) ** 2), np.sum((deviations - about @ slopes) ** 2)
    if explained + error <= 1e-20 * values @ values:
        return {"n": len(y)}
    f = explained / df1 / (error / df2) if error else math.inf
    found = {"n": len(y), "F": f, "df1": df1, "df2": df2, "p": scipy.special.fdtrc(df1, df2, f)}
    if df1 == 1:
        reach = scipy.special.stdtrit(df2, (1 + CONFIDENCE) / 2) * math.sqrt(error / df2 / np.sum(about**2))
        found |= {"slope": slopes[0], "ci_low": slopes[0] - reach, "ci_high": slopes[0] + reach}
        found["intercept"] = values.mean() - slopes[0] * columns.mean()
        found["r"] = math.copysign(math.sqrt(explained / (explained + error)), slopes[0])
    return found
