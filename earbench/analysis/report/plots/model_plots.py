"""A mixed model's estimated means, and its residuals."""

from typing import Any

import numpy as np
import pandas as pd
import scipy
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    DOTS,
    INK,
    MUTED,
    column_width_in,
    figure_style,
    new_figure,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import (
    name_rows,
    row_labels,
    value_label,
)
from earbench.analysis.report.plots.significance_marks import Family, MeansFigure
from earbench.analysis.report.wording import factor_name, sentence_case, with_unit
from earbench.analysis.results import Measure
from earbench.analysis.statistics.mixed_model import MixedModel

MOST_DOTS_PER_LEVEL = 100
MOST_RESIDUALS_DRAWN = 1000
_DOTS: dict[str, Any] = DOTS | {"color": COLOURS[0]}


@figure_style()
def estimate_plot(means: pd.DataFrame, individuals: pd.Series, measure: Measure) -> MeansFigure:
    """One factor's rows of the table of means, in front of `individuals`, whose index has their levels."""
    factor, (labels, extra_in) = means["factor"].iloc[0], row_labels(means["level"])
    figure = MeansFigure(figsize=(column_width_in(4), 0.8 + (0.3 + extra_in) * len(means)))
    axes, rows = figure.subplots(), np.arange(len(means))
    for row, level in enumerate(means["level"]):
        label = of_level(factor, level)
        values = np.sort(individuals[individuals.index == level].to_numpy())
        values = values[_evenly(len(values), MOST_DOTS_PER_LEVEL)]
        axes.plot(values, row + 0.5 * (np.arange(len(values)) * 0.618 % 1 - 0.5), **_DOTS, label=label)
        axes.plot(means["mean"].iloc[row], row, "o", ms=5, color=COLOURS[0], label=label, zorder=4)
    axes.hlines(rows, means["ci_low"], means["ci_high"], color=INK, lw=1.1, zorder=3)
    name_rows(axes, labels)
    axes.set_xlabel(wrapped(value_label(measure, "to the right"), 80))
    axes.set_ylabel(wrapped(sentence_case(factor_name(factor)), 8 + 4 * len(means)))
    axes.xaxis.set_inverted(measure.lower_is_better)
    drawn, places = (dict(zip(means["level"], each, strict=True)) for each in (means["mean"], rows))
    figure.families.append(Family(axes, factor, drawn, places, in_rows=True))
    return figure


@figure_style()
def residual_plot(model: MixedModel, measure: Measure) -> Figure:
    order = np.argsort(model.fit.residuals)
    ranks = _evenly(len(order), MOST_RESIDUALS_DRAWN)
    residuals = model.fit.residuals[order[ranks]]
    fitted = model.rows[model.formula.response].to_numpy(dtype=float)[order[ranks]] - residuals
    quantiles = scipy.special.ndtri((ranks + 0.5) / len(order))
    figure = new_figure(2.6, 6)
    spread, normal = figure.subplots(1, 2, sharey=True)
    spread.axhline(0, color=MUTED, lw=0.6)
    spread.plot(fitted, residuals, **_DOTS)
    unit = f" ({measure.unit})" if measure.unit else ""
    spread.set(xlabel=wrapped(f"Fitted {with_unit(measure)}", 45), ylabel=f"Residual{unit}")
    normal.axline((0, 0), slope=model.fit.residuals.std(), color=MUTED, lw=0.6)
    normal.plot(quantiles, residuals, **_DOTS)
    normal.set(xlabel="Normal quantile")
    return figure


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
