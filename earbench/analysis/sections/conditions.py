"""A study's conditions compared on one score: by their factors, and one against another."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from earbench.analysis.plan import Plan
from earbench.analysis.report import wording
from earbench.analysis.report.findings import effect_findings
from earbench.analysis.report.parts import Figure, Finding, Standings, Table
from earbench.analysis.report.plots.mean_plots import can_plot_interaction, interaction_plot, plot_caption
from earbench.analysis.report.statistics_methods import comparison_methods, plan_methods
from earbench.analysis.report.tables import comparison_tables, model_tables
from earbench.analysis.report.tables.check_tables import assumption_cautions, residual_table, sphericity_table
from earbench.analysis.results import Measure, StudyResults
from earbench.analysis.sections.listener_design import groups_of
from earbench.analysis.sections.planned import planned_parts
from earbench.analysis.sections.ranks import rank_tables
from earbench.analysis.sections.standings import standings_of
from earbench.analysis.statistics.cells import Design, gather_cells, is_crossed
from earbench.analysis.statistics.comparison import Comparison, compare, missing_cautions
from earbench.analysis.statistics.linear_model import LinearModel, fit
from earbench.analysis.statistics.single_trials import PASSAGE, POSITION


@dataclass(frozen=True)
class ConditionComparison:
    """`by_condition` has every condition; `factorial` has those that the study's factors span, if any.

    `model` is for figures: it keeps `condition` as a factor even where there is only one.

    `background` are the within factors that describe the material, not the conditions. Their own effects
    are worded and compared in pairs only if the test `studies_background`.
    """

    by_condition: Comparison
    model: LinearModel | None
    factorial: Comparison | None
    baselines: list[str]
    background: tuple[str, ...]
    cautions: list[str]
    plan: Plan = field(default_factory=Plan)
    studies_background: bool = False

    @property
    def main(self) -> Comparison:
        return self.factorial or self.by_condition

    @property
    def methods(self) -> list[str]:
        paragraphs = [*comparison_methods(self.main), *comparison_methods(self.by_condition)]
        return [*reversed(dict.fromkeys(reversed(paragraphs))), *plan_methods(self.plan)]

    @property
    def _hidden(self) -> tuple[str, ...]:
        return () if self.studies_background else self.background

    def findings(self, measure: Measure) -> list[Finding]:
        findings = planned_parts(self.by_condition, self.plan, measure, "condition")[0]
        # The scoreboard has the conditions, but not the factors that they are made of.
        factors = set(self.factorial.cells.design.within) - set(self.background) if self.factorial else set()
        return findings + effect_findings(self.main, measure, self._hidden, factors)

    def standings(self, measure: Measure, scope: str = "") -> list[Standings]:
        return [
            each for each in standings_of(self.by_condition, measure, scope) if each.factor == "condition"
        ]

    def tables(self, measure: Measure) -> list[Table]:
        main, by_condition = self.main, self.by_condition
        anova = comparison_tables.anova_table(main)
        means, contrasts = by_condition.means, by_condition.contrasts
        if self.factorial:
            if self.baselines:
                anova = replace(anova, caption=f"{anova.caption}, without {wording.joined(self.baselines)}")
            means = _joined(main.means, means)
            contrasts = _joined(main.contrasts, contrasts)
        decimals = comparison_tables.decimals_of(by_condition)
        return [
            anova,
            *planned_parts(by_condition, self.plan, measure, "condition")[1],
            comparison_tables.means_table(means, measure, decimals),
            *comparison_tables.contrast_tables(contrasts, measure, decimals, hidden=self._hidden),
            *further_tables(main, by_condition, ("condition",), measure, self._hidden),
        ]

    def figure(
        self,
        measure: Measure,
        across: str,
        colour_by: str | None,
        name: str,
        *,
        by_group: bool = False,
        ticks: Sequence[str] = (),
    ) -> list[Figure]:
        """An interaction plot, where the factors are there and can be told apart."""
        model = self.model if "condition" in (across, colour_by) else self.main.model
        if model is None or not can_plot_interaction(model, across, colour_by):
            return []
        panel_by = "group" if by_group and model.cells.design.between else None
        factors = tuple(filter(None, (across, colour_by, panel_by)))
        caption = f"{measure.label} by {wording.joined(map(wording.factor_name, factors))}. "
        drawing = interaction_plot(model, measure, across, colour_by, panel_by, ticks=ticks)
        return [Figure(name, drawing, wording.sentence_case(caption + plot_caption(model, factors)))]

    def factor_figure(
        self, measure: Measure, name: str = "factors", ticks: Sequence[str] = ()
    ) -> list[Figure]:
        if self.factorial is None:
            return []
        cells = self.factorial.cells
        studied = [factor for factor in cells.design.within if factor not in self.background]
        studied.sort(key=lambda factor: -len(cells.levels[factor]))
        if len(studied) < 2:
            return []
        return self.figure(measure, studied[0], studied[1], name, by_group=True, ticks=ticks)

    def main_figures(self, measure: Measure, name: str, ticks: Sequence[str] = ()) -> list[Figure]:
        """Every condition by group, and the study's factors; only the latter where that shows it all."""
        group = "group" if self.by_condition.cells.design.between else None
        n_factors = len(self.main.cells.design.within) - len(self.background)
        if (
            n_factors == 2
            and not (group or self.baselines)
            and (whole := self.factor_figure(measure, name, ticks))
        ):
            return whole
        return [
            *self.figure(measure, "condition", group, name, ticks=ticks),
            *self.factor_figure(measure, ticks=ticks),
        ]


def further_tables(
    main: Comparison, whole: Comparison, ranked: Sequence[str], measure: Measure, hidden: tuple[str, ...] = ()
) -> list[Table]:
    """The simple effects and checks of `main`; the rank tests and missing values of the `whole` design."""
    if main.cells.design.voted_on:  # The others would take the items as fixed.
        return [comparison_tables.simple_effects_table(main, hidden)]
    # Ranks can only be compared between subjects who have every level.
    complete = replace(whole, cells=whole.cells.complete())
    mixed = main.mixed
    return [
        comparison_tables.simple_effects_table(main, hidden),
        *([model_tables.variance_table(mixed, folded=True), model_tables.fit_table(mixed)] if mixed else []),
        *([model_tables.coefficient_table(mixed)] if mixed and main.cells.design.trial_model else []),
        *(table for factor in ranked for table in rank_tables(complete, factor, measure)),
        *sphericity_table(main),
        residual_table(main),
        comparison_tables.missing_table(whole),
    ]


def in_study_order(conditions: pd.Series, study: StudyResults) -> pd.Series:
    """Make a column of condition names categorical, with names that the study lacks last."""
    order = dict.fromkeys([*study.conditions["condition"], *conditions.unique()])
    return conditions.astype(pd.CategoricalDtype(list(order)))


def compare_conditions(
    frame: pd.DataFrame,
    study: StudyResults,
    design: Design,
    adjust: str,
    plan: Plan | None = None,
    *,
    bs1534: bool = False,
) -> ConditionComparison:
    """Compare the conditions in `frame`. `design` gives the score, the subject and the background factors.

    Where the subjects are listeners in groups, `group` is a between factor. `plan` is `study.plan.of(name)` for
    the test or metric: its adjustment replaces `adjust`, and its contrasts and equivalence test join the
    findings and tables. With `bs1534`, ITU-R BS.1534-3 chooses the reported test. The result's `methods` are
    the paragraphs for the report.
    """
    plan = plan or study.plan.of("")
    adjust = plan.adjust or adjust
    background = tuple(name for name in design.within if frame[name].nunique() > 1)
    of_trials = [name for name in (POSITION, PASSAGE) if design.trial_model and name in frame]
    frame = frame[
        [design.subject, design.dv, *background, *filter(None, [design.voted_on, design.total]), *of_trials]
    ].assign(condition=in_study_order(frame["condition"], study))
    design, cautions = replace(design, within=("condition", *background)), []
    is_panel = design.subject == "listener"
    if is_panel and (groups := groups_of(frame["listener"], study)).nunique() > 1:
        frame = frame.assign(group=groups)
        counts = frame[np.isfinite(frame[design.dv])].groupby("group", observed=True)["listener"].nunique()
        if len(counts) == groups.nunique() and counts.max() > 1:
            design = replace(design, between=("group",))
        else:
            cautions.append("The groups are pooled: too few of their listeners have a value.")
    # A score fails on a recording for a reason, so a model that fills the gap would flatter its condition.
    by_condition = compare(frame, design, adjust, bs1534=bs1534, complete_only=not is_panel)
    if by_condition.anova.empty and design.between and by_condition.cells.left_out:
        design = replace(design, between=())
        by_condition = compare(frame, design, adjust, bs1534=bs1534)
        cautions.append("The groups are pooled: too few of their listeners have complete data.")
    model = by_condition.model if "condition" in by_condition.levels else fit(gather_cells(frame, design))
    result = ConditionComparison(
        by_condition, model, None, [], background, cautions + by_condition.cautions, plan
    )
    result = _with_factorial(result, frame, study, design)
    is_checked = is_panel and not by_condition.cells.design.voted_on
    return replace(
        result, cautions=result.cautions + (assumption_cautions(result.main) if is_checked else [])
    )


def _with_factorial(
    result: ConditionComparison, frame: pd.DataFrame, study: StudyResults, design: Design
) -> ConditionComparison:
    by_condition = result.by_condition
    levels = study.conditions.set_index("condition")[list(study.factors)].astype(str)
    levels = levels[levels.ne("").all(axis=1) & levels.index.isin(by_condition.levels.get("condition", []))]
    levels = levels.loc[:, levels.nunique() > 1]
    if levels.empty or by_condition.anova.empty:
        return result
    if not is_crossed(levels, list(levels.columns)):
        caution = (
            f"Not every combination of {wording.joined(levels.columns)} is there, "
            "so the conditions are compared as the levels of one factor."
        )
        return replace(result, cautions=[*result.cautions, caution])

    levels.columns = [f"{name} (factor)" if name in frame.columns else name for name in levels.columns]
    # Both analyses use the same subjects, so that their means agree.
    inside = frame[
        frame["condition"].isin(levels.index) & frame[design.subject].isin(by_condition.cells.subjects)
    ]
    inside = inside[np.isfinite(inside[design.dv])].copy()
    for name, level in levels.items():
        inside[name] = pd.Categorical(level.loc[inside["condition"]], categories=level.unique())
    design = replace(design, within=(*levels.columns, *result.background))
    factorial = compare(inside, design, by_condition.adjust, bs1534=by_condition.bs1534)
    # The missing cells have been named by their conditions.
    cautions = [text for text in factorial.cautions if text not in missing_cautions(factorial.cells)]
    return replace(
        result,
        factorial=factorial,
        baselines=[name for name in by_condition.cells.levels["condition"] if name not in levels.index],
        cautions=list(dict.fromkeys(result.cautions + cautions)),
    )


def _joined(factorial: pd.DataFrame, by_condition: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([factorial, by_condition[by_condition["factor"] == "condition"]], ignore_index=True)
