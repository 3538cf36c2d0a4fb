"""One scene over time: what automatics made of it, and what each condition gained in each of its parts."""

import pandas as pd

from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots.time_plot import CLASS_NAMES, time_plot
from earbench.analysis.report.wording import NO_VALUE, number
from earbench.analysis.results import StudyResults, TimeCourse

_MOST_DRAWN = 4
_METHOD = (
    "Automatics were steered by earbench’s environment classifier, with one decision for both ears. For phase "
    "inversion, they decided once, on speech plus noise, and the other takes met the same decisions."
)


def time_course_section(course: TimeCourse, study: StudyResults) -> Section:
    steered = list(course.decisions["condition"].unique()) if len(course.decisions) else []
    caption = "The scene’s levels at the input. Before 0 s lies the lead-in."
    if steered:
        caption += " Below them, the classes’ probabilities, and the strengths from 0 for off to 1 for full."
    if len(steered) > _MOST_DRAWN:
        caption += f" The first {_MOST_DRAWN} conditions that steer themselves are drawn."
    blocks: list[Table | Figure] = [
        Figure("over_time", time_plot(course, steered[:_MOST_DRAWN]), caption, main=True)
    ]
    rows = course.by_part.merge(course.parts, on="part")
    rows["Part"] = rows["part"].astype(str) + ". " + rows["name"]
    blocks += [_benefits(rows)] if "sii_snr_benefit" in rows else []
    blocks += [_steering(rows)] if "class" in rows else []
    blocks += [Table("levels", course.levels), Table("parts", course.parts)]
    blocks += [Table("decisions", course.decisions)] if steered else []
    return Section(
        "Over time",
        summary=f"One scene as an example: {course.item}.",
        blocks=blocks,
        label=study.speech_label,
        methods=[_METHOD] if steered else [],
    )


def _benefits(rows: pd.DataFrame) -> Table:
    rows = rows.dropna(subset="sii_snr_benefit")
    wide = rows.pivot(index="Part", columns="condition", values="sii_snr_benefit")
    wide = wide.reindex(index=rows["Part"].unique(), columns=rows["condition"].unique())
    shown = wide.map(lambda value: number(value, 1), na_action="ignore").fillna(NO_VALUE)
    return Table(
        "benefit_by_part",
        rows[["condition", "part", "name", "sii_snr_benefit"]],
        "SII-weighted SNR benefit (dB) in each part with speech and noise",
        shown.reset_index(allow_duplicates=True),
        note="The mean of the ears, with the time that a condition takes to adapt.",
        main=True,
    )


def _steering(rows: pd.DataFrame) -> Table:
    rows = rows.dropna(subset="class")
    shown = pd.DataFrame(
        {
            "Condition": rows["condition"].mask(rows["condition"].duplicated(), ""),
            "Part": rows["Part"],
            "Commonest class": rows["class"].map(lambda name: CLASS_NAMES.get(name, name.capitalize())),
            "Reached after (s)": [number(value, 1) for value in rows["reached_s"]],
            "Changes of class": [number(value, 0) for value in rows["switches"]],
            "Beam": [number(value, 2) for value in rows["beam"]],
            "Postfilter": [number(value, 2) for value in rows["postfilter"]],
        }
    )
    columns = ["condition", "part", "name", "class", "reached_s", "switches", "beam", "postfilter"]
    note = "The strengths are means over the part."
    return Table("steering", rows[columns], "What the automatics did", shown, 3, note=note, main=True)
