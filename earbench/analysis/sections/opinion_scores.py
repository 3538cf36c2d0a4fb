"""The report on one scale of a rating test: the usual section, with each sound's mean and the votes for each step."""

from dataclasses import dataclass, replace

import pandas as pd

from earbench.analysis.report.parts import Section, Table
from earbench.analysis.report.wording import number
from earbench.analysis.results import Outcome, StudyResults
from earbench.analysis.sections.conditions import in_study_order
from earbench.analysis.sections.listener_design import listener_noun
from earbench.analysis.sections.outcome import outcome_sections, parts_of
from earbench.analysis.sections.underruns import underrun_cautions
from earbench.wording import counted


@dataclass(frozen=True)
class OpinionScores(Outcome):
    """`table` has a row per vote. `steps` are the scores that the scale allows; none for a slider."""

    steps: tuple[int, ...] = ()

    def sections(self, study: StudyResults) -> list[Section]:
        parts = (part.table for _, part in parts_of(self, study))
        return [
            self._with_votes(
                section, votes.assign(condition=in_study_order(votes["condition"], study)), study
            )
            for section, votes in zip(outcome_sections(self, study), parts, strict=True)
        ]

    def _with_votes(self, section: Section, votes: pd.DataFrame, study: StudyResults) -> Section:
        sounds = votes.groupby(["item", "condition"], observed=True)["value"].agg(
            votes="count", mean="mean", sd="std"
        )
        each = " to ".join(dict.fromkeys(map(str, sounds["votes"].agg(["min", "max"]))))
        way = "higher" if self.measure.higher_is_better else "lower"
        summary = (
            f"{counted(votes['listener'].nunique(), listener_noun(study))} gave {counted(len(votes), 'vote')} on "
            f"{counted(len(sounds), 'sound')} ({each} for each). The score is the mean {self.measure.label}: "
            f"{way} is better."
        )
        tables = [*self._step_table(votes), Table("sound_means", sounds.reset_index(), "Each sound’s mean")]
        return replace(
            section,
            summary=summary,
            cautions=[*section.cautions, *underrun_cautions(votes)],
            blocks=[*section.blocks, *tables],
        )

    def _step_table(self, votes: pd.DataFrame) -> list[Table]:
        if not self.steps:
            return []
        counts = pd.crosstab(votes["condition"], votes["value"]).reindex(
            columns=list(self.steps), fill_value=0
        )
        shown = counts.div(counts.sum(axis=1), axis=0).map(lambda share: number(100 * share, 0))
        shown = shown.rename(columns=lambda step: number(step, 0)).assign(Votes=counts.sum(axis=1))
        shown = shown.rename_axis(index="Condition", columns=None).reset_index()
        data = counts.rename(columns=str).rename_axis(columns=None).reset_index()
        return [Table("votes_by_step", data, "Votes for each step, in percent", shown, folded=True)]
