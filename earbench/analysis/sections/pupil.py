"""The report on the pupil's dilation."""

from dataclasses import dataclass, replace

import pandas as pd

from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots.physiology_plots import (
    Panel,
    curves_plot,
    listener_lines_plot,
    mean_curves,
)
from earbench.analysis.report.wording import decimals_for, number
from earbench.analysis.results import Measure, Outcome, StudyResults, TestResults
from earbench.analysis.sections.conditions import in_study_order
from earbench.analysis.sections.recorded import FIGURE_KEY, listener_means, with_losses, with_outcomes
from earbench.analysis.sections.score_parts import in_parts

_MEASURES = ("mean", "peak")


@dataclass(frozen=True)
class PupilResults(TestResults):
    """The tables `pupil_trials` and `pupil_traces` of the export. Without a good trial, only the first.

    Neither way is called better: a pupil is smaller with less effort, but also once the listener has given up.
    """

    test: str
    trials: pd.DataFrame
    traces: pd.DataFrame | None

    def outcomes(self, study: StudyResults) -> list[Outcome]:
        kept = self.trials[self.trials["problem"] == ""]
        kept = kept.assign(condition=in_study_order(kept["condition"], study))
        return [
            Outcome(
                f"{self.name}_{name}",
                kept.drop(columns=list(_MEASURES)).assign(value=kept[name]),
                Measure(f"{name} pupil dilation", self._unit, None),
                by_trial=True,
            )
            for name in _MEASURES
        ]

    def sections(self, study: StudyResults) -> list[Section]:
        trials = self.trials.assign(condition=in_study_order(self.trials["condition"], study))
        return in_parts(trials, lambda rows: replace(self, trials=rows)._section(study))

    @property
    def _unit(self) -> str:
        return "mm" if self.trials["unit"].iloc[0] == "mm" else "% of the usual diameter"

    def _section(self, study: StudyResults) -> Section:
        section = with_losses(f"Pupil dilation: {self.test}", self.trials, study)
        mean, _ = outcomes = self.outcomes(study)
        if self.traces is None or mean.table.empty:
            return section
        section = with_outcomes(section, dict(zip(_MEASURES, outcomes, strict=True)), study)
        standings = next((each for each in section.standings if each.measure == mean.measure), None)
        label = f"Change from baseline ({self._unit})"
        drawing, marks = listener_lines_plot([Panel("", listener_means(mean), standings)], label)
        caption = f"The pupil’s mean change, as in Figure 14 of Andersen et al. (2021). {FIGURE_KEY} {marks}"
        traces = self.traces.drop(columns="condition").merge(
            mean.table[["listener", "position", "condition"]]
        )
        # Beyond the shortest trial, the mean would step whenever one drops out.
        traces = traces[traces["time_s"] <= traces.groupby(["listener", "position"])["time_s"].max().min()]
        curves = mean_curves(traces, "time_s", "dilation")
        blocks: list[Table | Figure] = [
            Figure("dilation", drawing, caption.strip()),
            Figure(
                "traces",
                curves_plot({"": curves}, "Time from the start of the speech (s)", label),
                "The pupil through a trial, up to the end of the shortest. Lines are means over listeners, and bands "
                "their 95% intervals.",
                main=True,
            ),
            *section.blocks,
            _peaks_table(traces, self._unit),
            Table("traces", curves.rename(columns={"time": "time_s"})),
        ]
        summary = f"{section.summary} A wider pupil usually means more effort, until a listener gives up."
        return replace(section, summary=summary, blocks=blocks)


def _peaks_table(traces: pd.DataFrame, unit: str) -> Table:
    keys = ["listener", "condition"]
    means = (
        traces[traces["time_s"] >= 0]
        .groupby([*keys, "time_s"], observed=True)["dilation"]
        .mean()
        .dropna()
        .reset_index()
    )
    peaks = means.loc[means.groupby(keys, observed=True)["dilation"].idxmax()]
    peaks = peaks.rename(columns={"time_s": "peak_s", "dilation": "peak"})
    overall, decimals = (
        peaks.groupby("condition", observed=True)[["peak", "peak_s"]].mean(),
        decimals_for(peaks["peak"].to_numpy()),
    )
    shown = pd.DataFrame(
        {
            "Condition": overall.index,
            f"Peak ({unit})": [number(each, decimals) for each in overall["peak"]],
            "Latency (s)": [number(each, 1) for each in overall["peak_s"]],
        }
    )
    note = "Means over listeners. A single trial’s peak is higher, as it rides on the pupil’s own unrest."
    return Table(
        "averaged_peaks", peaks, "The peak of each listener’s averaged trace", shown, note=note, folded=True
    )
