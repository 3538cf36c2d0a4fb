"""The folded section on one metric: its figure and all its tables, for each audiogram."""

from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Figure, Section, Table
from earbench.analysis.report.plots.mean_plots import can_plot_interaction, interaction_plot, plot_caption
from earbench.analysis.report.tables.comparison_tables import crossed_means_table
from earbench.analysis.report.wording import NO_VALUE
from earbench.analysis.results import Measure
from earbench.analysis.sections.conditions import ConditionComparison
from earbench.analysis.sections.metric_analysis import MetricAnalysis
from earbench.analysis.statistics.cells import Design, gather_cells
from earbench.analysis.statistics.linear_model import fit

_MOST_AUDIOGRAMS_WORDED = 6


def metric_detail(analyses: list[MetricAnalysis], folder: str) -> Section:
    first = analyses[0]
    measure, comparison = first.measure, first.comparison
    section = Section(f"{measure.label} in detail", folder, cautions=first.cautions)
    if len(analyses) > 1:
        return _by_audiogram(section, analyses)
    if comparison is None:
        return section
    figures = [
        figure
        for across in comparison.background[-1:]
        for figure in comparison.figure(measure, across, "condition", f"by_{across}")
    ]
    blocks: list[Table | Figure] = [
        *(figures or comparison.factor_figure(measure)),
        *_tables(comparison, measure),
    ]
    return replace(section, findings=comparison.findings(measure), blocks=blocks)


def _tables(comparison: ConditionComparison, measure: Measure) -> list[Table]:
    by_background = [
        crossed_means_table(comparison.by_condition, "condition", by, measure) for by in comparison.background
    ]
    return [*by_background, *comparison.tables(measure)]


def _by_audiogram(section: Section, analyses: list[MetricAnalysis]) -> Section:
    """Its cautions stand at the top of the report, where they name their audiograms."""
    tables: dict[str, dict[str, Table]] = {}
    findings = []
    for each in analyses:
        if each.comparison:
            for table in _tables(each.comparison, each.measure):
                tables.setdefault(table.name, {})[each.audiogram] = table
            if len(analyses) <= _MOST_AUDIOGRAMS_WORDED:
                findings += [
                    replace(finding, text=f"For {each.audiogram}: {finding.text}")
                    for finding in each.comparison.findings(each.measure)
                ]
    blocks: list[Table | Figure] = [*_audiogram_figure(analyses), *map(_stacked, tables.values())]
    return replace(section, findings=findings, cautions=[], blocks=blocks)


def _stacked(tables: dict[str, Table]) -> Table:
    """The audiograms' tables of one name, one beneath the other."""
    data = pd.concat({name: table.data for name, table in tables.items()}, names=["audiogram"])
    data = data.reset_index("audiogram").rename(columns={"audiogram": "listener"})
    visible = {name: table for name, table in tables.items() if table.shown is not None and len(table.shown)}
    if not visible:
        return replace(next(iter(tables.values())), data=data)
    first = next(iter(visible.values()))
    shown = pd.concat({name: table.shown for name, table in visible.items()}).fillna(NO_VALUE)
    names = shown.index.get_level_values(0)
    shown.insert(0, "Audiogram", names.where(~names.duplicated(), ""))
    marked = {name: table.strong for name, table in visible.items() if table.strong is not None}
    return replace(
        first,
        data=data,
        # Audiograms can differ in their number of recordings, which some captions end on.
        caption=first.caption
        if len({t.caption for t in visible.values()}) == 1
        else first.caption.split(",")[0],
        shown=shown,
        text_columns=first.text_columns + 1,
        strong=pd.concat(marked).eq(True) if marked else None,
        note=max((table.note for table in visible.values()), key=len),
        folded=first.folded or len(visible) > _MOST_AUDIOGRAMS_WORDED,
    )


def _audiogram_figure(analyses: list[MetricAnalysis]) -> list[Figure]:
    """Drawn only where every audiogram has the same recordings and conditions, so that it equals the tables."""
    cells = [each.comparison.by_condition.cells for each in analyses if each.comparison]
    kept = {(tuple(each.subjects), tuple(each.levels.get("condition", ()))) for each in cells}
    if len(cells) < len(analyses) or len(kept) > 1:
        return []
    [(recordings, conditions)] = kept
    rows = pd.concat(each.scenes.assign(audiogram=each.audiogram) for each in analyses)
    rows = rows[rows["speech"].isin(recordings) & rows["condition"].isin(conditions)]
    if rows.empty:
        return []
    factors = ("audiogram", "condition")
    model = fit(gather_cells(rows, Design("value", "speech", within=factors, unit="recording")))
    if model is None or not can_plot_interaction(model, *factors):
        return []
    measure = analyses[0].measure
    caption = f"{measure.label} by audiogram and condition. {plot_caption(model, factors)}"
    return [Figure("by_audiogram", interaction_plot(model, measure, *factors), caption)]
