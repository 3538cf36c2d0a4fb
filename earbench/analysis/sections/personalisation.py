"""What was measured or learned for each listener: comfort targets, and personalised settings."""

from dataclasses import dataclass

import pandas as pd

from earbench.analysis.report.parts import Figure, Finding, Section, Table
from earbench.analysis.report.plots.profile_plot import profile_plot
from earbench.analysis.report.wording import joined, number, titled
from earbench.analysis.results import StudyResults, TestResults
from earbench.analysis.sections.listener_design import listener_noun
from earbench.wording import counted

_LINES = "Thin lines are single listeners, and the thick line is their median."


@dataclass(frozen=True)
class ComfortResults(TestResults):
    """One measurement of comfort targets. `targets` has `listener, frequency_hz, comfort_db_spl, capped`."""

    targets: pd.DataFrame

    def sections(self, study: StudyResults) -> list[Section]:
        return [comfort_section(self, study)]


@dataclass(frozen=True)
class PersonaliseResults(TestResults):
    """One personalisation of a condition.

    `learned` has `listener, parameter, value`, and `comparisons` has `listener, trial, choice`. `standard` gives,
    for each of the condition's parameters, its entries as `learned` names them, with their standard values.
    """

    condition: str
    learned: pd.DataFrame
    comparisons: pd.DataFrame
    standard: dict[str, dict[str, float]]

    @property
    def tuned_conditions(self) -> list[str]:
        return [self.condition]

    def sections(self, study: StudyResults) -> list[Section]:
        return [personalise_section(self, study)]


def comfort_section(test: ComfortResults, study: StudyResults) -> Section:
    targets = test.targets
    wide = targets.pivot(index="listener", columns="frequency_hz", values="comfort_db_spl")
    wide = wide.rename(columns="{:g}".format)
    who, medians = counted(len(wide), listener_noun(study)), wide.median()
    capped = targets.loc[targets["capped"], "listener"]
    caution = (
        f"{counted(len(capped), 'comfort target')} (of {joined(capped.unique())}) stopped at a level limit, and "
        "may lie below what the listener would have accepted."
        if len(capped)
        else ""
    )
    return Section(
        titled("Comfort targets", test.name),
        summary=f"{who} judged tones in {counted(wide.shape[1], 'band')}.",
        findings=[
            Finding(
                f"The median comfort target lay between {number(medians.min(), 0)} and {number(medians.max(), 0)} "
                f"dB SPL across the bands{', or higher, as some stopped at a limit' * bool(len(capped))}."
            )
        ],
        cautions=[caution] if caution else [],
        blocks=[
            Figure(
                "comfort_targets",
                profile_plot({"Comfort target (dB SPL)": wide}, "Frequency (Hz)", {}),
                f"Comfort targets of {who}. {_LINES}",
            ),
            Table(
                "comfort_targets",
                targets,
                "Comfort targets (dB SPL)",
                _shown(wide.add_suffix(" Hz")),
                folded=True,
            ),
        ],
        label=study.listener_label,
    )


def personalise_section(test: PersonaliseResults, study: StudyResults) -> Section:
    wide = test.learned.pivot(index="listener", columns="parameter", values="value")
    standard = {name: value for entries in test.standard.values() for name, value in entries.items()}
    wide = wide.reindex(columns=list(standard))
    who, changed = counted(len(wide), listener_noun(study)), wide.ne(pd.Series(standard)).any(axis=1)
    same = test.comparisons["choice"].eq("same").mean()
    profiles = {parameter: wide[list(entries)] for parameter, entries in test.standard.items()}
    return Section(
        titled("Personalisation", test.name),
        summary=f"{who} tuned the condition {test.condition}; {same:.0%} of the answers were “same”.",
        findings=[
            Finding(
                f"For {changed.sum()} of {who}, the learned setting differs from the standard. Whether it is "
                "better is for a blind test to show."
            )
        ],
        blocks=[
            Figure(
                "learned",
                profile_plot(profiles, "Band", standard),
                f"The learned settings of {who}. {_LINES} The standard setting is dashed.",
            ),
            Table("learned", test.learned, "The learned settings", _shown(wide), folded=True),
            Table("comparisons", test.comparisons),
        ],
        label=study.listener_label,
    )


def _shown(wide: pd.DataFrame) -> pd.DataFrame:
    texts = wide.map(lambda value: f"{value:g}".replace("-", "−"))
    return texts.rename_axis(index="Listener", columns=None).reset_index()
