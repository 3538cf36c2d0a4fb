"""Who listened: their groups and their audiograms."""

import pandas as pd

from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots.audiogram_plot import audiogram_plot
from earbench.analysis.report.wording import NO_VALUE, joined, number, sentence_case
from earbench.analysis.results import StudyResults
from earbench.analysis.sections.listener_design import groups_of, listener_noun
from earbench.analysis.sections.listener_variables import pure_tone_averages
from earbench.analysis.statistics.cells import levels_of
from earbench.wording import counted


def listeners_section(listeners: pd.DataFrame, study: StudyResults) -> Section:
    table = pd.DataFrame(
        {"listener": listeners["listener"], "group": groups_of(listeners["listener"], study)}
    )
    sizes = table.groupby("group", observed=True).size()
    summary = f"The study has {counted(len(table), listener_noun(study))}"
    shown = table.rename(columns=str.capitalize).astype(str)
    if any(sizes.index):
        summary += f": {joined(f'{size} in {group}' for group, size in sizes.items())}"
    else:
        shown = shown.drop(columns="Group")
    text_columns, note = shown.shape[1], ""
    blocks: list[Table | Figure] = []
    if study.audiograms is not None and len(study.audiograms):
        audiograms = study.audiograms.astype({"frequency_hz": float, "threshold_db_hl": float})
        groups = groups_of(audiograms["listener"], study)
        caption = (
            f"Audiograms of {counted(audiograms['listener'].nunique(), listener_noun(study))}. "
            "Thin lines are single ears, and thick lines medians."
        )
        if audiograms["threshold_db_hl"].isna().any():
            caption += (
                " Triangles count the ears with no response, which the median takes as worse than "
                "any threshold."
            )
        if (audiograms["threshold_db_hl"] == 0).all():
            summary += ". Every threshold in their audiograms is 0 dB HL"
        else:
            drawing = audiogram_plot(audiograms.assign(group=groups.astype(str)), levels_of(groups))
            blocks.append(Figure("audiograms", drawing, caption))
        blocks.append(
            Table("audiograms", audiograms.assign(no_response=audiograms["threshold_db_hl"].isna()))
        )
        for ear, averages in pure_tone_averages(audiograms).items():
            average = table["listener"].map(averages)
            table[f"pta_{ear}_db_hl"] = average
            shown[f"PTA {ear} (dB HL)"] = average.map(lambda level: number(level, 1))
        note = f"PTA: the mean at 0.5, 1, 2 and 4 kHz; {NO_VALUE} where one of them has no threshold."
    for name, values in listeners.drop(columns=["listener", "group"]).items():
        table[name], shown[name] = values, values.map(_written)
        if known := _summed_up(values.dropna()):
            summary += f". {sentence_case(str(name))}: {known}"
    blocks.append(Table("listeners", table, "The listeners", shown, text_columns, note=note, folded=True))
    return Section("Listeners", summary=f"{summary}.", blocks=blocks, label=study.listener_label)


def _written(value: float | str) -> str:
    return NO_VALUE if pd.isna(value) else value if isinstance(value, str) else f"{value:g}"


def _summed_up(values: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(values):
        return f"mean {values.mean():.3g}, from {values.min():g} to {values.max():g}" if len(values) else ""
    counts = values.value_counts()
    return joined(f"{count} {level}" for level, count in counts.items()) if 0 < len(counts) <= 6 else ""
