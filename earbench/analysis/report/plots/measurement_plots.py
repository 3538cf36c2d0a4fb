"""What conditions do to test sounds. Each table has `series`: a condition, or one of its channels."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator, NullLocator

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    MUTED,
    figure_style,
    look,
    new_figure,
    side_legend,
    wrapped,
)
from earbench.analysis.report.plots.looks import of_level
from earbench.analysis.report.plots.plot_axes import (
    panel_axes,
)

_POLAR_FLOOR_DB = -30
_STEP_RANGE_DB = 40


@figure_style()
def gain_plot(gain: pd.DataFrame) -> Figure:
    figure, panels = _panels(gain, "Frequency (kHz)", "Gain (dB)")
    handles: dict[str, Artist] = {}
    for axes, rows in panels:
        for index, (_, curve) in enumerate(rows.groupby(["sound", "input_db_spl"], sort=False)):
            name = f"{curve['sound'].iloc[0].capitalize()}, {curve['input_db_spl'].iloc[0]:g}"
            (handles[name],) = axes.plot(curve["frequency_hz"] / 1000, curve["gain_db"], **_line(index))
        _log_axis(axes, [0.25, 0.5, 1, 2, 4])
    _at_least(panels[0][0], -5, 5)
    side_legend(figure, handles, "Input (dB SPL)")
    return figure


@figure_style()
def input_output_plot(curves: pd.DataFrame) -> Figure:
    figure, panels = _panels(curves, "Input (dB SPL)", "Output (dB SPL)")
    handles: dict[str, Artist] = {}
    ends = curves["input_db_spl"].agg(["min", "max"])
    for axes, rows in panels:
        (unity,) = axes.plot(ends, ends, color=MUTED, lw=0.6)
        for index, (hz, curve) in enumerate(_by(rows, "frequency_hz")):
            (handles[_khz(hz)],) = axes.plot(curve["input_db_spl"], curve["output_db_spl"], **_line(index))
        axes.xaxis.set_major_locator(MultipleLocator(20))
        axes.yaxis.set_major_locator(MultipleLocator(20))
    panels[0][0].set_ylim(bottom=max(panels[0][0].get_ylim()[0], 0))
    side_legend(figure, handles | {"No gain": unity})
    return figure


@figure_style()
def steps_plot(steps: pd.DataFrame) -> Figure:
    figure, panels = _panels(steps, "Time after the step (ms)", "Output re final level (dB)")
    handles: dict[str, Artist] = {}
    for axes, rows in panels:
        margins = axes.axhspan(-4, 3, color="#e6e9ed", lw=0, zorder=0)
        for index, (step, curve) in enumerate(_by(rows, "step")):
            name = {"attack": "55 to 90 dB SPL", "release": "90 to 55 dB SPL"}[step]
            level_db = curve["re_final_db"].clip(-_STEP_RANGE_DB, _STEP_RANGE_DB)
            (handles[name],) = axes.plot(curve["time_ms"], level_db, **_line(index))
        _log_axis(axes, [1, 10, 100, 1000])
    _at_least(panels[0][0], -10, 10)
    side_legend(figure, handles | {"−4 to +3 dB": margins})
    return figure


@figure_style()
def click_plot(click: pd.DataFrame) -> Figure:
    figure, panels = _panels(click, "Time after the click (ms)", "Output (Pa)", sharey=False)
    for axes, rows in panels:
        axes.axvline(0, color=MUTED, lw=0.6)
        axes.plot(
            rows["time_ms"], rows["pascals"], lw=0.9, label=of_level("condition", rows["condition"].iloc[0])
        )
        axes.yaxis.set_major_locator(MaxNLocator(4))
    return figure


@figure_style()
def modulation_plot(modulation: pd.DataFrame) -> Figure:
    figure = new_figure(max(2.4, 0.2 * modulation["series"].nunique()), 5)
    axes = figure.subplots()
    handles: dict[str, Artist] = {}
    for index, (series, rows) in enumerate(_by(modulation, "series")):
        marks: dict[str, Any] = {"marker": look(index).marker, "ms": 4, "mfc": "none"}
        marks["label"] = of_level("condition", rows["condition"].iloc[0])
        (handles[series],) = axes.plot(rows["modulation_hz"], rows["transfer_db"], **_line(index), **marks)
    _log_axis(axes, sorted(modulation["modulation_hz"].unique()))
    _at_least(axes, -3, 1)
    axes.set(xlabel="Modulation rate (Hz)", ylabel="Change in modulation depth (dB)")
    axes.grid()
    side_legend(figure, handles)
    return figure


@figure_style()
def polar_plot(polar: pd.DataFrame) -> Figure:
    figure, panels = _panels(polar, polar=True)
    handles: dict[str, Artist] = {}
    top_db = float(np.clip(5 * math.ceil(polar["gain_db"].max() / 5 - 0.1), 5, 20))
    for axes, rows in panels:
        for index, (hz, curve) in enumerate(_by(rows, "frequency_hz")):
            closed = curve.iloc[[*range(len(curve)), 0]]
            gain_db = closed["gain_db"].clip(_POLAR_FLOOR_DB, top_db)
            angles = np.unwrap(np.radians(closed["azimuth_deg"]))
            (handles[_khz(hz)],) = axes.plot(angles, gain_db, **_line(index, 0.9))
        noise = np.radians(rows["noise_deg"].iloc[0])
        (mark,) = axes.plot(noise, top_db, "o", color=COLOURS[5], ms=4, clip_on=False, zorder=4)
        axes.set(
            theta_offset=np.pi / 2, ylim=(_POLAR_FLOOR_DB, top_db), yticks=[-20, -10, 0], rlabel_position=340
        )
        axes.set_xticks(np.radians(range(0, 360, 45)), ["0°", "", "90°", "", "180°", "", "270°", ""])
        axes.tick_params(labelsize=6.5, pad=-1, labelcolor=MUTED)
        axes.spines["polar"].set_color(MUTED)
    side_legend(figure, handles | {"Noise": mark})
    return figure


def _panels(
    table: pd.DataFrame, xlabel: str = "", ylabel: str = "", *, sharey: bool = True, polar: bool = False
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    series = list(_by(table, "series"))
    n_columns = min(len(series), 3 if polar or len(series) in (5, 6, 9) else 4)
    n_rows = math.ceil(len(series) / n_columns)
    figure = new_figure(
        0.5 + (1.9 if polar or n_columns < 3 else 1.45) * n_rows, 1.2 + 1.9 * n_columns + (n_columns == 1)
    )
    shared = {"sharex": not polar, "sharey": sharey and not polar}
    grid = panel_axes(figure, (n_rows, n_columns), len(series), subplot_kw={"polar": polar}, **shared)
    for index, axes in enumerate(grid):
        name = wrapped(series[index][0], 76 // max(n_columns, 2))
        axes.set_title(name, loc="center" if polar else None, pad=16 if polar else None)
        axes.grid(True)
        if not polar and index + n_columns >= len(series):
            axes.tick_params(labelbottom=True)
    if not polar:
        figure.supxlabel(xlabel, fontsize=8)
        figure.supylabel(ylabel, fontsize=8)
    return figure, [(axes, rows) for axes, (_, rows) in zip(grid, series, strict=True)]


def _by(table: pd.DataFrame, column: str) -> Iterator[tuple[Any, pd.DataFrame]]:
    return iter(table.groupby(column, sort=False))


def _line(index: int, width: float = 1.2) -> dict[str, Any]:
    return {"color": look(index).colour, "ls": look(index).dashes, "lw": width}


def _log_axis(axes: Axes, ticks: list[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def _at_least(axes: Axes, low: float, high: float) -> None:
    """Keeps rounding errors from filling the height of a plot."""
    bottom, top = axes.get_ylim()
    axes.set_ylim(min(bottom, low), max(top, high))


def _khz(frequency_hz: float) -> str:
    return f"{frequency_hz / 1000:g} kHz"
