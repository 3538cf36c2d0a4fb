"""A scene over time, and below it the classes and strengths of each condition that steers itself."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbench.analysis.report.plots.figure_style import (
    COLOURS,
    DASHES,
    INK,
    LETTERS_PER_INCH,
    MUTED,
    figure_style,
    new_figure,
    wrapped,
)
from earbench.analysis.results import TimeCourse

CLASS_NAMES = {"speech": "Speech", "speech_in_noise": "Speech in noise", "noise": "Noise", "music": "Music"}
_CLASS_COLOURS = (COLOURS[6], COLOURS[0], "#b9c0c9", COLOURS[1])
_PANEL_WIDTH_IN, _FEWEST_LETTERS, _LEVEL_RANGE_DB = 5.0, 7, 45


@figure_style()
def time_plot(course: TimeCourse, steered: Sequence[str]) -> Figure:
    figure = new_figure(2.0 + 1.9 * len(steered))
    panels = figure.subplots(1 + 2 * len(steered), sharex=True, squeeze=False)[:, 0]
    _draw_scene(panels[0], course)
    for name, classes, strengths in zip(steered, panels[1::2], panels[2::2], strict=True):
        own = course.decisions[course.decisions["condition"] == name]
        shares = own[list(CLASS_NAMES)].mul(own["class"] != "silence", axis=0)
        classes.stackplot(own["time_s"], shares.T, labels=CLASS_NAMES.values(), colors=_CLASS_COLOURS, lw=0)
        classes.set(title=wrapped(name, 70, 1), ylabel="Probability", ylim=(0, 1), yticks=[0, 0.5, 1])
        strengths.plot(own["time_s"], own["beam"], color=INK, lw=1.2, label="Beam")
        strengths.plot(
            own["time_s"], own["postfilter"], color=COLOURS[5], lw=1.2, ls=DASHES[1], label="Postfilter"
        )
        strengths.set(ylabel="Strength", ylim=(-0.06, 1.06), yticks=[0, 0.5, 1])
    for axes in panels:
        for edge_s in (0, *course.parts["stop_s"]):
            axes.axvline(edge_s, color=MUTED, lw=0.5)
        axes.legend(loc="center left", bbox_to_anchor=(1.005, 0.5), handlelength=1.6, labelspacing=0.3)
    panels[-1].set(
        xlabel="Time (s)", xlim=(min(course.levels["time_s"].min(), 0), course.parts["stop_s"].max())
    )
    figure.align_ylabels()
    return figure


def _draw_scene(axes: Axes, course: TimeCourse) -> None:
    levels = course.levels
    top_db = levels[["speech_db_spl", "noise_db_spl"]].max(axis=None) + 3
    bottom_db = min(top_db - _LEVEL_RANGE_DB, levels["noise_db_spl"].dropna().quantile(0.1) - 5)
    axes.plot(levels["time_s"], levels["speech_db_spl"], color=COLOURS[0], lw=0.8, label="Speech")
    axes.fill_between(
        levels["time_s"], bottom_db, levels["noise_db_spl"], color="#d5dae0", lw=0, label="Noise"
    )
    axes.set(ylabel="dB SPL", ylim=(bottom_db, top_db))
    letters_per_s = _PANEL_WIDTH_IN * LETTERS_PER_INCH / (levels["time_s"].max() - levels["time_s"].min() + 1)
    names = []
    for part in course.parts.itertuples():
        letters = int(letters_per_s * (part.stop_s - part.start_s))
        names.append(
            wrapped(f"{part.part}. {part.name}", letters, 3) if letters >= _FEWEST_LETTERS else str(part.part)
        )
    above = axes.secondary_xaxis("top")
    above.set_xticks((course.parts["start_s"] + course.parts["stop_s"]) / 2, names, fontsize=7.5)
    above.tick_params(length=0)
    above.spines["top"].set_visible(False)
