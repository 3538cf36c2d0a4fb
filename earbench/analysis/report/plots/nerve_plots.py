"""The auditory nerve's responses, and its errors by phoneme class."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    INK,
    figure_style,
    look,
    new_figure,
    side_legend,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import grid_shape, name_rows, panel_axes, round_ticks, stripe

PROBE_TITLES = {"click": "Click", "step": "Step of level", "modulated": "Modulated tone", "speech": "Speech"}
_EARS: dict[str, dict[str, Any]] = {
    "normal": {"color": "#b9c0c9", "lw": 2.4},
    "unaided": {"color": INK, "lw": 0.7, "ls": (0, (3, 1.2))},
    "aided": {"color": COLOURS[5], "lw": 1.0},
}


@figure_style()
def probes_plot(responses: pd.DataFrame) -> Figure:
    """A row for each condition, and a column for each probe but the speech."""
    by_condition, probes = list(responses.groupby("condition", sort=False)), list(PROBE_TITLES)[:-1]
    figure = new_figure(0.65 + 1.1 * len(by_condition))
    grid = figure.subplots(len(by_condition), len(probes), sharex="col", sharey="col", squeeze=False)
    handles: dict[str, Artist] = {}
    for panels, (condition, rows) in zip(grid, by_condition, strict=True):
        for axes, probe in zip(panels, probes, strict=True):
            own = rows[rows["probe"] == probe]
            for ear, style in _EARS.items():
                (handles[ear.capitalize()],) = axes.plot(own["time_ms"], own[ear] / 1000, **style)
            round_ticks(axes.yaxis, 3)
            axes.margins(x=0)
            axes.grid()
        panels[0].set_ylabel(wrapped(str(condition), 16, 3))
    for axes, probe in zip(grid[0], probes, strict=True):
        axes.set_title(PROBE_TITLES[probe])
        axes.set_ylim(bottom=0)
    figure.supxlabel("Time (ms)", fontsize=8)
    figure.supylabel("Population (1000 spikes/s)", fontsize=8)
    side_legend(figure, handles, "Ear")
    return figure


@figure_style()
def neurogram_plot(neurograms: pd.DataFrame) -> Figure:
    """The normal and the unaided ear, then each condition, on one scale of colour."""
    by_condition = list(neurograms.groupby("condition", sort=False))
    pictures = [(f"{ear.capitalize()} ear", by_condition[0][1], ear) for ear in ("normal", "unaided")]
    pictures += [(f"With {condition}", rows, "aided") for condition, rows in by_condition]
    n_rows, n_columns = grid_shape(len(pictures), 3)
    figure = new_figure(0.45 + 1.55 * n_rows)
    grid = panel_axes(figure, (n_rows, n_columns), len(pictures), sharex=True, sharey=True)
    highest = neurograms["normal"].max()
    for place, (axes, (title, rows, ear)) in enumerate(zip(grid, pictures, strict=True)):
        rates = rows.pivot(index="pole_hz", columns="time_ms", values=ear)
        extent = (0, rates.columns[-1] / 1000, 0, len(rates))
        image = axes.imshow(
            rates,
            "magma",
            vmin=0,
            vmax=highest,
            origin="lower",
            extent=extent,
            aspect="auto",
            interpolation="none",
        )
        ticks_khz = np.array([0.25, 0.5, 1, 2, 4, 8])
        places = np.interp(np.log(1000 * ticks_khz), np.log(rates.index), np.arange(len(rates)) + 0.5)
        axes.set_yticks(places, [f"{khz:g}" for khz in ticks_khz])
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_title(wrapped(title, 76 // n_columns, 2))
        axes.tick_params(labelbottom=place + n_columns >= len(pictures))
    figure.colorbar(image, ax=grid, label="Spikes/s", extend="max", aspect=12 * n_rows + 8, pad=0.02)
    figure.supxlabel("Time (s)", fontsize=8)
    figure.supylabel("Channel (kHz)", fontsize=8)
    return figure


@figure_style()
def phoneme_plot(means: pd.DataFrame, conditions: list[str]) -> Figure:
    """A panel for each `listener`, with a row for each `phonemes` and a mark for each `condition` at its `mean`."""
    panels, classes = list(means.groupby("listener", sort=False)), list(means["phonemes"].unique())
    shape = grid_shape(len(panels), 3)
    figure = new_figure(
        0.5 + shape[0] * (0.4 + len(classes) * max(0.22, 0.06 * len(conditions))), 2.8 + 1.6 * shape[1]
    )
    handles: dict[str, Artist] = {}
    offsets = 0.75 * ((np.arange(len(conditions)) + 0.5) / len(conditions) - 0.5)
    for place, (axes, (listener, rows)) in enumerate(
        zip(panel_axes(figure, shape, len(panels)), panels, strict=True)
    ):
        for index, condition in enumerate(conditions):
            own = rows[rows["condition"] == condition]
            (handles[condition],) = axes.plot(
                own["mean"],
                own["phonemes"].map(classes.index) + offsets[index],
                ls="none",
                ms=3.8,
                color=look(index).colour,
                marker=look(index).marker,
                label=of_level("condition", condition),
            )
        stripe(axes.axhspan, len(classes))
        name_rows(axes, classes, shown=place % shape[1] == 0)
        axes.set(title=wrapped(str(listener), 24, 2), xlim=(0, 1.08 * rows["mean"].max() or 1))
        round_ticks(axes.xaxis, 5)
    figure.supxlabel("NRMSE (%), better to the left", fontsize=8)
    side_legend(figure, handles)
    return figure
