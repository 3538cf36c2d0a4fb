"""What the sections on EEG and on the pupil share: several outcomes from the same trials, and the trials lost."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Section, Table
from earbench.analysis.report.wording import joined, number, sentence_case
from earbench.analysis.results import Outcome, StudyResults
from earbench.analysis.sections.listener_design import listener_noun
from earbench.analysis.sections.outcome import outcome_sections
from earbench.wording import counted

FIGURE_KEY = (
    "Small dots and thin lines are each listener’s means over trials. Large marks are their means, ± 1 standard error "
    "between listeners."
)
_UNEVEN_PERCENT = 15


def with_outcomes(section: Section, outcomes: Mapping[str, Outcome], study: StudyResults) -> Section:
    """Each outcome, by its folder, becomes a detail. Its standings, findings and cautions are the section's."""
    details = [
        replace(
            outcome_sections(outcome, study)[0], title=sentence_case(outcome.measure.label), folder=folder
        )
        for folder, outcome in outcomes.items()
    ]
    return replace(
        section,
        findings=[*section.findings, *(finding for each in details for finding in each.findings)],
        cautions=list(
            dict.fromkeys([*section.cautions, *(text for each in details for text in each.cautions)])
        ),
        details=[replace(each, findings=[], cautions=[], standings=[]) for each in details],
        methods=[text for each in details for text in each.methods[1:]],
        standings=[standings for each in details for standings in each.standings],
    )


def listener_means(outcome: Outcome) -> pd.DataFrame:
    return outcome.table.pivot_table("value", "listener", "condition", observed=True)


def with_losses(title: str, trials: pd.DataFrame, study: StudyResults) -> Section:
    """A section with only its summary and its table of losses. A trial with a `problem` is lost."""
    by_condition = trials.assign(lost=trials["problem"] != "").groupby("condition", observed=True)
    data = by_condition.agg(trials=("lost", "size"), lost=("lost", "sum"))
    data["lost_percent"] = 100 * data["lost"] / data["trials"]
    shown = data.rename(columns={"trials": "Trials", "lost": "Lost", "lost_percent": "Lost (%)"})
    shown["Lost (%)"] = [number(each, 1) for each in data["lost_percent"]]
    if "lost_percent" in trials:
        data["samples_lost_percent"] = by_condition["lost_percent"].mean()
        shown["Samples lost (%)"] = [number(each, 1) for each in data["samples_lost_percent"]]
    causes = trials.loc[trials["problem"] != "", "problem"].value_counts()
    note = " ".join(f"{counted(count, 'trial')} lost, as {cause}." for cause, count in causes.items())
    cautions = []
    if data["lost_percent"].max() - data["lost_percent"].min() > _UNEVEN_PERCENT and data["lost"].max() > 2:
        shares = joined(f"{share:.0f}% with {name}" for name, share in data["lost_percent"].items())
        cautions.append(f"Trials were lost unevenly, which can bias the comparison: {shares}.")
    kept = trials[trials["problem"] == ""]
    if kept.empty:
        cautions.append(f"No trial counts. {note}")
    return Section(
        title,
        summary=f"{len(kept)} of {counted(len(trials), 'trial')} count, from "
        f"{counted(kept['listener'].nunique(), listener_noun(study))}.",
        cautions=cautions,
        blocks=[
            Table(
                "losses",
                data.reset_index(),
                "Trials lost",
                shown.rename_axis("Condition").reset_index(),
                note=note,
                main=True,
            ),
            Table("trials", trials),
        ],
        label=study.listener_label,
    )
