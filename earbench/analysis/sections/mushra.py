"""The report on a MUSHRA test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Figure, Finding, Section, Standings, Table
from earbench.analysis.report.plots.item_map import item_map
from earbench.analysis.report.plots.mean_plots import MOST_LEVELS_DRAWN, level_plot, plot_caption
from earbench.analysis.report.wording import joined
from earbench.analysis.results import Measure, Outcome, StudyResults, TestResults
from earbench.analysis.sections.conditions import ConditionComparison, compare_conditions, in_study_order
from earbench.analysis.sections.listener_design import (
    groups_of,
    listener_design,
    listener_noun,
    pairs_sentence,
)
from earbench.analysis.sections.position import with_position_bias
from earbench.analysis.sections.rating_spread import SCALE_WORDS, rating_spread
from earbench.analysis.sections.score_parts import in_parts
from earbench.analysis.sections.screening import rule_text, screening_cautions, screening_table
from earbench.analysis.sections.underruns import underrun_cautions
from earbench.analysis.statistics.cells import gather_cells, levels_of
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.linear_model import fit
from earbench.analysis.statistics.position_bias import rating_bias
from earbench.analysis.statistics.post_screening import Screening, screen_listeners
from earbench.errors import listing
from earbench.wording import counted

_LONGEST_ITEM_LABEL = 24
_MOST_MEANS_PLOTTED = 40
_TYPES = {"listener": str, "item": str, "condition": str, "score": float}


@dataclass(frozen=True)
class MushraResults(TestResults):
    """One MUSHRA test, without its training trials.

    `ratings` has `listener, item, speech, noise, snr_db, condition, score, trial, position, stimulus_hash`.
    The conditions in `untested` are shown but not compared; by default the hidden reference and the anchors.
    `labels` are those of an attribute of the study's own. With `random_items`, each listener had a share of them.
    """

    ratings: pd.DataFrame
    attribute: str
    hidden_reference: str
    mid_anchor: str | None
    low_anchor: str | None
    untested: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None
    random_items: bool = False

    def outcomes(self, study: StudyResults) -> list[Outcome]:
        if self.ratings.empty:
            return []
        ratings, screening = screened(self, study)
        kept = ratings[
            ~ratings["listener"].isin(screening.excluded) & ~ratings["condition"].isin(controls_of(self))
        ]
        return [
            Outcome(
                self.name,
                kept.assign(value=kept["score"]),
                Measure(self.attribute, "points"),
                random_items=self.random_items,
            )
        ]

    def sections(self, study: StudyResults) -> list[Section]:
        return in_parts(self.ratings, lambda rows: mushra_section(self, study, rows))


def screened(test: MushraResults, study: StudyResults) -> tuple[pd.DataFrame, Screening]:
    """All ratings, with names as text, and their post-screening under the study's plan."""
    ratings = test.ratings.astype(_TYPES)
    return ratings, screen_listeners(
        ratings, hidden_reference=test.hidden_reference, mid_anchor=test.mid_anchor, rule=study.plan.screening
    )


def controls_of(test: MushraResults) -> list[str]:
    return [name for name in (test.hidden_reference, test.mid_anchor, test.low_anchor) if name]


def untested_of(test: MushraResults) -> list[str]:
    return controls_of(test) if test.untested is None else list(test.untested)


def mushra_section(test: MushraResults, study: StudyResults, part: pd.DataFrame | None = None) -> Section:
    """Screen the listeners on all their ratings, then compare the conditions in all of them, or in a `part`."""
    section = Section(f"Listening test: {test.name}", label=study.listener_label)
    if test.ratings.empty or test.ratings["score"].isna().all():
        return replace(section, cautions=["Nobody has rated an item of this test yet."])
    (ratings, screening), controls = screened(test, study), controls_of(test)
    if part is not None:
        ratings = part.astype(_TYPES)
    rule, measure = study.plan.screening, Measure(test.attribute, "points")
    kept = ratings[~ratings["listener"].isin(screening.excluded)]
    section = replace(
        section,
        summary=_summary(ratings, screening, study),
        cautions=[
            *screening_cautions(screening, test, rule, listener_noun(study)),
            *underrun_cautions(ratings),
        ],
        blocks=[screening_table(screening, rule), Table("ratings", test.ratings)],
        methods=[rule_text(test, rule)],
    )
    if kept["score"].isna().all():
        caution = (
            "The ratings were not compared: post-screening left no listener. Check that "
            f"“{test.hidden_reference}” is the hidden reference. A panel that cannot be expected to find it, "
            "such as listeners with a hearing loss, needs a rule of its own, which the report then states."
        )
        return replace(section, cautions=[*section.cautions, caution])

    untested = untested_of(test)
    systems = kept[~kept["condition"].isin(untested)]
    others = kept.loc[~kept["condition"].isin(controls), "condition"]
    order = [controls[0], *levels_of(in_study_order(others, study)), *controls[1:]]
    spread = rating_spread(kept, order, controls, measure, test.labels or SCALE_WORDS)
    if systems["score"].isna().all():
        cautions = [*section.cautions, "The ratings were not compared: no system under test was rated."]
        return replace(section, cautions=cautions, blocks=[*spread.blocks, *section.blocks])

    comparison = _compared(systems, study, test)
    analysed = kept[kept["listener"].isin(comparison.by_condition.cells.subjects)]
    findings = [*comparison.findings(measure), *spread.findings]
    if screening.excluded:
        findings += _unscreened_finding(
            comparison, ratings[~ratings["condition"].isin(untested)], study, test
        )
    methods = " ".join(
        [section.summary, *section.methods, *spread.methods, _comparison_methods(test, comparison)]
    )
    if "position" in kept:
        bias = rating_bias(kept[kept["condition"] != test.hidden_reference])
        section = with_position_bias(section, bias, "ratings changed by {} points per place to the right")
    return replace(
        section,
        findings=findings,
        cautions=[*section.cautions, *comparison.cautions, *spread.cautions],
        blocks=[
            *_overview_figure(
                comparison, analysed, study, measure, order, untested, test.labels or SCALE_WORDS
            ),
            *comparison.factor_figure(measure),
            *_item_figure(comparison, systems, study, measure),
            *comparison.tables(measure),
            *spread.blocks,
            *section.blocks,
        ],
        methods=[methods + pairs_sentence(comparison.main.contrasts), *comparison.methods],
        standings=[
            _of_systems(each, [name for name in controls if name != study.plan.baseline])
            for each in comparison.standings(measure)
        ],
    )


def _of_systems(standings: Standings, controls: list[str]) -> Standings:
    """Where the controls are in the tests, the hidden reference would win, and an anchor be the baseline."""
    means, pairs = standings.means[~standings.means["level"].isin(controls)], standings.pairs
    pairs = pairs[~pairs["a"].isin(controls) & ~pairs["b"].isin(controls)]
    return replace(standings, means=means, pairs=pairs) if len(means) > 1 else standings


def _compared(systems: pd.DataFrame, study: StudyResults, test: MushraResults) -> ConditionComparison:
    if test.random_items:
        return compare_conditions(
            systems, study, replace(listener_design(study, "score"), voted_on="speech"), "hochberg"
        )
    design = listener_design(study, "score", ("item",))
    by_item = compare_conditions(systems, study, design, "hochberg", bs1534=True)
    if len(by_item.by_condition.anova) or not by_item.by_condition.cells.left_out or not by_item.background:
        return by_item
    # A listener's means can be compared only if they are over the same items.
    rated = systems["condition"].where(systems["score"].notna())
    has_all = rated.groupby([systems["listener"], systems["item"]]).transform("nunique") == rated.nunique()
    if not has_all.any():
        return by_item
    pooled = compare_conditions(systems[has_all], study, replace(design, within=()), "hochberg", bs1534=True)
    done = "each one’s items were averaged" + ", without those that lack a condition" * (not has_all.all())
    caution = f"The listeners share too few items for a test of items, so {done}."
    return replace(pooled, cautions=[caution, *pooled.cautions])


def _comparison_methods(test: MushraResults, comparison: ConditionComparison) -> str:
    untested = untested_of(test)
    which = f" but {joined(untested)}" if untested else ", the hidden reference and any anchors among them,"
    if test.random_items:
        return f"All conditions{which} were compared rating by rating."
    return (
        f"All conditions{which} were compared with the listener as the unit"
        f"{' and the item as a within factor' if comparison.background else ''}."
    )


def _summary(ratings: pd.DataFrame, screening: Screening, study: StudyResults) -> str:
    n_listeners, n_excluded = len(screening.listeners), len(screening.excluded)
    text = (
        f"In a MUSHRA test, {counted(n_listeners, listener_noun(study))} rated "
        f"{counted(ratings['condition'].nunique(), 'condition')} on {counted(ratings['item'].nunique(), 'item')}, "
        "from 0 to 100. "
    )
    text += f"Post-screening kept {n_listeners - n_excluded}." if n_excluded else "Post-screening kept all."
    if ratings.dropna(subset="score").duplicated(["listener", "item", "condition"]).any():
        text += " Repeated ratings were averaged first."
    return text


def _unscreened_finding(
    comparison: ConditionComparison, systems: pd.DataFrame, study: StudyResults, test: MushraResults
) -> list[Finding]:
    """Whether the conclusions on pairs rest on the screening."""

    def verdicts(of: ConditionComparison) -> pd.Series:
        pairs = of.by_condition.pairs_of("condition").dropna(subset="p_adjusted").set_index(["a", "b"])
        return np.sign(pairs["estimate"]) * (pairs["p_adjusted"] < ALPHA)

    change = (verdicts(comparison) - verdicts(_compared(systems, study, test))).dropna()
    if change.empty:
        return []
    changed = [f"{a} against {b}" for a, b in change.index[change != 0]]
    text = "With the screened-out listeners put back, "
    if not changed:
        return [Finding(f"{text}the conclusion on every pair stays the same.")]
    pairs = f"{len(changed)} of {counted(len(change), 'pair')}"
    return [Finding(f"{text}the conclusion changes for {pairs}: {listing(changed, most=4)}.", headline=True)]


def _item_figure(
    comparison: ConditionComparison, systems: pd.DataFrame, study: StudyResults, measure: Measure
) -> list[Figure]:
    """Means with intervals where they stay legible, and otherwise a shaded grid."""
    means = (
        systems.groupby(["item", "condition", "listener"])["score"].mean().unstack().mean(axis=1).unstack()
    )
    conditions = levels_of(in_study_order(systems["condition"], study))
    means = means.loc[levels_of(systems["item"]), conditions]
    is_legible = means.size <= _MOST_MEANS_PLOTTED and max(map(len, means.index)) <= _LONGEST_ITEM_LABEL
    if is_legible and (plotted := comparison.figure(measure, "item", "condition", "items")):
        return plotted
    if len(means) < 2 or max(means.shape) > MOST_LEVELS_DRAWN:
        return []
    caption = "Mean rating of each system on each item, over the listeners who rated it."
    return [Figure("items", item_map(means, measure), caption)]


def _overview_figure(
    comparison: ConditionComparison,
    ratings: pd.DataFrame,
    study: StudyResults,
    measure: Measure,
    order: list[str],
    controls: list[str],
    scale_words: Sequence[str],
) -> list[Figure]:
    model = comparison.model
    if model is None:
        return []
    rated = ratings[ratings["condition"].isin(controls)]
    rated = rated.assign(group=groups_of(rated["listener"], study))
    control_model = (
        fit(gather_cells(rated, replace(model.cells.design, within=("condition",)))) if controls else None
    )
    drawn = control_model.cells.levels["condition"] if control_model else []
    levels = [name for name in order if name in drawn or name in model.cells.levels["condition"]]
    drawing = level_plot(
        [(model, measure)],
        "condition",
        levels,
        controls=control_model,
        scale_words=scale_words,
    )
    caption = f"Ratings, averaged over items. {plot_caption(model, ('condition',))}"
    if controls:
        caption += f" Not in the tests, and with ordinary intervals: {joined(controls)}."
    return [Figure("ratings", drawing, caption)]
