"""The report on staircases: the usual section on their thresholds, with the tracks that led to them."""

import math
from dataclasses import dataclass, field, replace

import pandas as pd

from earbench.analysis.report.parts import Figure, Finding, Section
from earbench.analysis.report.plots.matrix_plots import TRACK, track_plot
from earbench.analysis.report.wording import interval, number, with_unit
from earbench.analysis.results import Outcome, StudyResults
from earbench.analysis.sections.conditions import compare_conditions, in_study_order
from earbench.analysis.sections.listener_design import groups_of, listener_design, listener_noun
from earbench.analysis.sections.outcome import outcome_sections, parts_of
from earbench.analysis.statistics.cells import levels_of
from earbench.errors import listing
from earbench.wording import counted


@dataclass(frozen=True)
class ThresholdResults(Outcome):
    """`table` has a row per ended track, with its `track`, `target` and any `problem` for which it has no value.

    `trials` has `listener, condition, track, training, trial, position`, the last in the unit of the values. Where
    that `is_logarithmic`, they are base-10 logarithms, and the measure's unit begins with log10.
    """

    trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    is_logarithmic: bool = False

    def outcomes(self, study: StudyResults) -> list[Outcome]:
        return [Outcome(self.name, self.table.dropna(subset="value"), self.measure)]

    def sections(self, study: StudyResults) -> list[Section]:
        sections = []
        for empty, part in parts_of(self, study):
            tracks, sound = part.table, part.table.dropna(subset="value")
            section = empty
            if len(sound):
                section = outcome_sections(part, study)[0]
                section = replace(section, title=empty.title, folder=empty.folder)
            is_alone = tracks["condition"].nunique() == 1
            if len(sound) and (is_alone or self.is_logarithmic):
                cautions = [
                    text for text in section.cautions if not text.startswith("There is only one level of c")
                ]
                findings = [self._mean(rows, study) for _, rows in sound.groupby("condition", sort=False)]
                section = replace(section, findings=findings + section.findings, cautions=cautions)
            summary = (
                f"{counted(tracks['listener'].nunique(), listener_noun(study))} finished "
                f"{counted(len(tracks), 'staircase')}. A threshold is where {tracks['target'].iloc[0]:.1%} of "
                "answers are right."
            )
            cautions, figure = _lost_tracks(tracks), self._track_figure(tracks, study)
            sections.append(
                replace(
                    section,
                    summary=summary,
                    cautions=cautions + section.cautions,
                    blocks=[*section.blocks, figure],
                )
            )
        return sections

    def _mean(self, tracks: pd.DataFrame, study: StudyResults) -> Finding:
        """Of one condition's tracks, in the setting's own unit."""
        design, unit = listener_design(study, "value"), self.measure.unit.removeprefix("log10").strip()
        means = compare_conditions(tracks, replace(study, listeners=None), design, "tukey").by_condition.means
        found = means.loc[0, ["mean", "ci_low", "ci_high"]].to_numpy(float)
        mean, low, high = 10**found if self.is_logarithmic else found
        decimals = max(1, 1 - math.floor(math.log10(abs(mean) or 1)))
        what = f"{'geometric ' * self.is_logarithmic}mean {self.measure.label}"
        return Finding(
            f"With {tracks['condition'].iloc[0]}, the {what} was {f'{number(mean, decimals)} {unit}'.strip()}.",
            f"95% CI {interval(low, high, decimals)}" * math.isfinite(low),
            headline=True,
        )

    def _track_figure(self, tracks: pd.DataFrame, study: StudyResults) -> Figure:
        groups = groups_of(tracks["listener"], study)
        tracks = tracks.assign(training=False, flagged=tracks["value"].isna(), group=groups.astype(str))
        trials = self.trials[[*TRACK, "trial", "position"]].merge(
            tracks[[*TRACK, "flagged", "group"]], on=TRACK
        )
        label = with_unit(self.measure).removeprefix("threshold ").removeprefix("of ")
        label = label.replace(" (log10)", "").replace("log10 ", "")
        conditions = levels_of(in_study_order(tracks["condition"], study))
        drawing = track_plot(trials, conditions, levels_of(groups), "position", label)
        for axes in drawing.axes if self.is_logarithmic else ():
            axes.yaxis.set_major_formatter(lambda position, _: f"{float(f'{10**position:.2g}'):g}")
        return Figure("tracks", drawing, "The staircases, one line each. A flagged one gave no threshold.")


def _lost_tracks(tracks: pd.DataFrame) -> list[str]:
    if (lost := tracks[tracks["value"].isna()]).empty:
        return []
    named = listing((f"{row.listener} ({row.condition}: {row.problem})" for row in lost.itertuples()), most=6)
    return [
        f"There is no threshold from {len(lost)} of {counted(len(tracks), 'track')}: {named}. The means leave them "
        "out, so a threshold beyond a limit does not count. Widen the limits if this is common."
    ]
