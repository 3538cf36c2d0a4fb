"""Whether a stimulus's place on the screen changed the answers. The listener is the unit."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.statistics.linear_model import CONFIDENCE
from earbench.analysis.statistics.preference import ordered


@dataclass(frozen=True)
class Bias:
    """A mean over listeners and its t test. Where all agree exactly, `t` is NaN and `p` a sign test's."""

    estimate: float
    ci_low: float
    ci_high: float
    t: float
    df: int
    p: float

    def as_table(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(self)])


def rating_bias(ratings: pd.DataFrame) -> Bias | None:
    """Points gained per place to the right, or None where the places or the listeners are too few."""
    ratings = ratings.dropna(subset=["score", "position"])
    values = ratings[["score", "position"]].astype(float)
    for keys in (["listener", "item"], ["item", "condition"]):
        values = values - values.groupby([ratings[key] for key in keys]).transform("mean")
    sums = values.mul(values["position"], axis=0).groupby(ratings["listener"]).sum()
    sums = sums[sums["position"] > 1e-9]
    # The conditions' means come from the same listeners, which costs one degree of freedom more.
    return _mean_test((sums["score"] / sums["position"]).to_numpy(), len(sums) - 2)


def side_bias(choices: pd.DataFrame, conditions: list[str]) -> Bias | None:
    """Percentage points above 50 that the left side wins, in the pairs that were played both ways round."""
    choices = ordered(choices, conditions)
    by_side = choices.groupby(["first", "second", "left"])["share"].mean().groupby(["first", "second"])
    choices = choices.join(by_side.mean().where(by_side.size() == 2).rename("fair"), on=["first", "second"])
    gain = ((choices["share"] - choices["fair"]) * np.where(choices["left"], 100, -100)).dropna()
    if "listener" in choices:
        gain = gain.groupby(choices["listener"]).mean()
    return _mean_test(gain.to_numpy(), len(gain) - 1)


def _mean_test(values: np.ndarray, df: int) -> Bias | None:
    if df < 1:
        return None
    mean = float(values.mean())
    se = math.sqrt(np.sum((values - mean) ** 2) / df / len(values))
    if se < 1e-9:
        return Bias(mean, math.nan, math.nan, math.nan, df, 1.0 if abs(mean) < 1e-9 else 0.5**df)
    half_width = se * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, df)
    return Bias(
        mean, mean - half_width, mean + half_width, mean / se, df, 2 * scipy.stats.t.sf(abs(mean / se), df)
    )
