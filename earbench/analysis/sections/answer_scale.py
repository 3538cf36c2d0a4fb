"""The scale on which right-or-wrong answers are analysed."""

from dataclasses import replace

import pandas as pd

from earbench.analysis.plan import Scale
from earbench.analysis.results import Measure
from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.shares import rationalised_arcsine

_METHODS = {
    "logit": [],
    "percent": ["Right and wrong answers were added up in each cell, and analysed as percent correct."],
    "rau": [
        "Right and wrong answers were added up in each cell, and analysed in rationalised arcsine units (RAU; "
        "Studebaker 1985)."
    ],
}


def on_scale(rows: pd.DataFrame, design: Design, scale: Scale) -> tuple[pd.DataFrame, Design]:
    """Take percent correct out of `design.total`. For an ANOVA, each cell gets one score from all its answers."""
    if scale == "logit" or not design.total:
        return rows, design
    keys, dv, total = [design.subject, *design.factors, *design.items], design.dv, design.total
    counts = rows.assign(**{dv: rows[dv] * rows[total] / 100, total: rows[total].where(rows[dv].notna())})
    sums = counts.groupby(keys, observed=True, sort=False, as_index=False)[[dv, total]].sum(min_count=1)
    return sums.assign(**{dv: scores_on(scale, sums[dv], sums[total])}), replace(design, total="", items=())


def scores_on(scale: Scale, right: pd.Series, total: pd.Series) -> pd.Series:
    """In RAU if that is the scale, and otherwise in percent."""
    total = total.where(total > 0)
    return (
        pd.Series(rationalised_arcsine(right, total), right.index) if scale == "rau" else 100 * right / total
    )


def measure_on(scale: Scale, measure: Measure) -> Measure:
    return replace(measure, unit="RAU" if scale == "rau" else "%")


def scale_methods(scale: Scale) -> list[str]:
    return list(_METHODS[scale])
