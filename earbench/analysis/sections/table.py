"""The report on one score in a table from anywhere."""

from itertools import combinations

from earbench.analysis.plan import Plan
from earbench.analysis.report.findings import effect_findings
from earbench.analysis.report.parts import Figure, Section
from earbench.analysis.report.plots.mean_plots import (
    MOST_LEVELS_DRAWN,
    can_plot_interaction,
    interaction_plot,
    level_plot,
    plot_caption,
)
from earbench.analysis.report.statistics_methods import comparison_methods, plan_methods
from earbench.analysis.report.tables import comparison_tables
from earbench.analysis.report.tables.check_tables import assumption_cautions
from earbench.analysis.report.wording import factor_name, joined
from earbench.analysis.results import Measure
from earbench.analysis.sections.conditions import further_tables
from earbench.analysis.sections.planned import planned_parts
from earbench.analysis.sections.standings import standings_of
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.comparison import Comparison
from earbench.analysis.statistics.linear_model import LinearModel
from earbench.wording import counted

_MOST_FIGURES = 6


def table_section(
    comparison: Comparison, measure: Measure, plan: Plan | None = None, *, draws: bool = True
) -> Section:
    decimals = comparison_tables.decimals_of(comparison)
    plan, methods = plan or Plan(), comparison_methods(comparison)
    if len(comparison.contrasts):
        methods[-1] += f" The p values of pairs are {ADJUSTMENTS[comparison.adjust]}."
    planned_findings, planned_tables = planned_parts(comparison, plan, measure)
    return Section(
        "Results",
        summary=_summary(comparison),
        findings=[*planned_findings, *effect_findings(comparison, measure)],
        cautions=[*comparison.cautions, *assumption_cautions(comparison)],
        blocks=[
            *(_figures(comparison.model, measure) if comparison.model and draws else []),
            comparison_tables.anova_table(comparison),
            *planned_tables,
            comparison_tables.means_table(comparison.means, measure, decimals),
            *comparison_tables.contrast_tables(comparison.contrasts, measure, decimals),
            *further_tables(comparison, comparison, comparison.cells.design.within, measure),
        ],
        methods=[*methods, *plan_methods(plan)],
        standings=standings_of(comparison, measure),
    )


def _summary(comparison: Comparison) -> str:
    cells, design = comparison.cells, comparison.cells.design
    text = f"The analysis has {counted(len(cells.subjects), design.unit)}."
    for kind, factors in (("Within", design.within), ("Between", design.between)):
        if factors:
            sized = (f"{name} ({counted(len(cells.levels[name]), 'level')})" for name in factors)
            text += f" {kind} {design.unit}s: {joined(sized)}."
    if cells.most_repeats > 1:
        text += f" Up to {cells.most_repeats} rows in a cell were averaged."
    return text


def _figures(model: LinearModel, measure: Measure) -> list[Figure]:
    """Each pair of factors that can be drawn, and each factor that is in no such pair."""
    levels = model.cells.levels
    pairs = []
    for pair in combinations(sorted(levels, key=lambda name: -len(levels[name])), 2):
        pairs += [order for order in (pair, pair[::-1]) if can_plot_interaction(model, *order)][:1]
    alone = [
        (name,)
        for name in levels
        if len(levels[name]) <= MOST_LEVELS_DRAWN
        and (name == "condition" or not any(name in p for p in pairs))
    ]
    figures = []
    for number, factors in enumerate([*alone, *pairs][:_MOST_FIGURES], 1):
        if len(factors) == 1:
            drawing = level_plot([(model, measure)], factors[0], levels[factors[0]])
        else:
            drawing = interaction_plot(model, measure, factors[0], factors[1])
        caption = (
            f"Mean {measure.label} by {joined(map(factor_name, factors))}. {plot_caption(model, factors)}"
        )
        figures.append(Figure(f"figure_{number}", drawing, caption))
    return figures
