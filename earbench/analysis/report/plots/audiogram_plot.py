"""Audiograms by ear and group."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    figure_style,
    look,
    new_figure,
    side_legend,
)

_OCTAVES_HZ = 125 * 2 ** np.arange(8)
_NO_RESPONSE_AT_DB = 127


@figure_style()
def audiogram_plot(audiograms: pd.DataFrame, groups: list[str]) -> Figure:
    """The right ear on the left, as in the clinic. `audiograms` also has `group`."""
    ears = sorted(audiograms["ear"].unique(), key=lambda ear: ear != "right")
    figure = new_figure(2.8, 2.5 * len(ears) + any(groups))
    grid = figure.subplots(1, len(ears), sharex=True, sharey=True, squeeze=False)[0]
    handles, unheard = {}, {}
    for (ear, group), rows in audiograms.groupby(["ear", "group"]):
        axes, index = grid[ears.index(ear)], groups.index(group) % len(COLOURS)
        colour, marker, dashes = look(index)
        for _, own in rows.sort_values("frequency_hz").groupby("listener"):
            octaves, levels_db_hl = np.log2(own["frequency_hz"]), own["threshold_db_hl"]
            axes.plot(octaves, levels_db_hl, color=colour, lw=0.6, alpha=0.3, ls=dashes)
        # No response is worse than any threshold, which a median can use and a mean cannot.
        thresholds = rows["threshold_db_hl"].fillna(np.inf).groupby(rows["frequency_hz"])
        medians = thresholds.median()[thresholds.size() >= rows["listener"].nunique() / 2]
        (handles[group],) = axes.plot(
            np.log2(medians.index),
            medians,
            marker=marker,
            color=colour,
            lw=1.5,
            ls=dashes,
            ms=4.5,
            mew=0,
            zorder=3,
        )
        counts = rows.loc[rows["threshold_db_hl"].isna(), "frequency_hz"].value_counts()
        for frequency_hz, count in counts.items():
            x = np.log2(frequency_hz) + 0.22 * (index - (len(groups) - 1) / 2)
            (unheard["no response"],) = axes.plot(x, _NO_RESPONSE_AT_DB, "v", mfc="none", color=colour, ms=5)
            axes.text(x, _NO_RESPONSE_AT_DB - 4, str(count), color=colour, ha="center", fontsize=7)
    lowest_hz, highest_hz = audiograms["frequency_hz"].agg(["min", "max"])
    octaves = _OCTAVES_HZ[(min(lowest_hz, 250) <= _OCTAVES_HZ) & (max(highest_hz, 8000) >= _OCTAVES_HZ)]
    top_db = np.fmin(-10, audiograms["threshold_db_hl"].min() - 5)
    for axes, ear in zip(grid, ears, strict=True):
        axes.set_xticks(np.log2(octaves), [f"{hz / 1000:g}" for hz in octaves])
        axes.set(title=f"{ear.capitalize()} ear", xlabel="Frequency (kHz)", yticks=range(0, 121, 20))
        axes.set_ylim(_NO_RESPONSE_AT_DB + 6, top_db)
        axes.set_xlim(np.log2(min(lowest_hz, 250)) - 0.4, np.log2(max(highest_hz, 8000)) + 0.4)
        axes.grid()
    grid[0].set_ylabel("Hearing threshold (dB HL)")
    side_legend(figure, {name: handles[name] for name in groups if name and name in handles} | unheard)
    return figure
