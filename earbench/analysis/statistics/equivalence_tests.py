"""Two one-sided t tests (Schuirmann 1987) of each level against a baseline."""

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.plan import Equivalence
from earbench.analysis.statistics.adjustment import adjusted_p
from earbench.analysis.statistics.comparison import ALPHA


def equivalence_tests(
    pairs: pd.DataFrame, equivalence: Equivalence, *, higher_is_better: bool | None
) -> pd.DataFrame:
    """From a factor's pairwise contrasts, one row per level. `estimate` is the level minus the baseline.

    `p_lower` tests that the difference is above minus the margin, and `p_upper` that it is below the margin.
    """
    baseline, margin = equivalence.baseline, equivalence.margin
    pairs = pairs[(pairs["a"] == baseline) | (pairs["b"] == baseline)]
    is_first = pairs["b"] == baseline
    estimate, se, df = (pairs[name].to_numpy(dtype=float) for name in ("estimate", "se", "df"))
    estimate, se = np.where(is_first, estimate, -estimate), np.where(se > 0, se, np.nan)
    half_width = se * scipy.stats.t.ppf(1 - ALPHA, df)
    t_lower, t_upper = (estimate + margin) / se, (estimate - margin) / se
    p_lower, p_upper = scipy.stats.t.sf(t_lower, df), scipy.stats.t.cdf(t_upper, df)
    table = pd.DataFrame(
        {
            "level": pairs["a"].where(is_first, pairs["b"]).to_numpy(),
            "baseline": baseline,
            "margin": margin,
            "estimate": estimate,
            "se": se,
            "df": df,
            "ci90_low": estimate - half_width,
            "ci90_high": estimate + half_width,
            "t_lower": t_lower,
            "p_lower": p_lower,
            "t_upper": t_upper,
            "p_upper": p_upper,
            "p_equivalent": np.maximum(p_lower, p_upper),
            "p_not_worse": {True: p_lower, False: p_upper, None: np.nan}[higher_is_better],
        }
    )
    for name in ("p_equivalent", "p_not_worse"):
        table[f"{name}_holm"] = adjusted_p(table[name])
    verdicts = {
        "not estimable": np.isnan(estimate),
        "untested": np.isnan(se),
        "equivalent": table["p_equivalent"] < ALPHA,
    }
    if higher_is_better is None:
        verdicts |= {"lower": p_lower > 1 - ALPHA, "higher": p_upper > 1 - ALPHA}
        verdicts |= {"not lower": p_lower < ALPHA, "not higher": p_upper < ALPHA}
    else:
        verdicts |= {"not worse": table["p_not_worse"] < ALPHA, "worse": table["p_not_worse"] > 1 - ALPHA}
    return table.assign(verdict=np.select(list(verdicts.values()), list(verdicts), "inconclusive"))
