"""One metric's objective scores for one audiogram, compared between conditions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from earbench.analysis.report.parts import Finding
from earbench.analysis.report.wording import joined
from earbench.analysis.results import Measure, StudyResults
from earbench.analysis.sections.conditions import ConditionComparison, compare_conditions
from earbench.analysis.sections.planned import planned_parts
from earbench.analysis.sections.scene_scores import scene_scores
from earbench.analysis.sections.score_limits import is_at_limit, without_limits
from earbench.analysis.sections.score_parts import by_audiogram
from earbench.analysis.statistics.cells import Design, is_crossed

_MOST_AUDIOGRAMS_NAMED = 6
# Inside brackets, "N2 (stand-in)" reads better as "stand-in N2".
_REMARK, _REMARK_FIRST = re.compile(r"(.+) \((.+)\)$"), r"\2 \1"


@dataclass(frozen=True, eq=False)
class MetricAnalysis:
    """`audiogram` is empty unless the metric has several. `comparison` is None where no score is usable.

    `scenes` are all its scores, also those that the comparison leaves out.
    """

    name: str
    measure: Measure
    audiogram: str
    scenes: pd.DataFrame
    comparison: ConditionComparison | None
    cautions: list[str]

    @property
    def own_measure(self) -> Measure:
        """The measure, with the audiogram in its label."""
        return replace(
            self.measure, label=self.measure.label + f" for {self.audiogram}" * bool(self.audiogram)
        )

    @property
    def means(self) -> pd.Series:
        return (
            self.comparison.by_condition.means_of("condition") if self.comparison else pd.Series(dtype=float)
        )

    @property
    def n_at_limit(self) -> pd.Series:
        at_limit = is_at_limit(self.scenes["value"], self.name)
        return at_limit.groupby(self.scenes["condition"].astype(str)).sum()

    @property
    def planned(self) -> list[Finding]:
        """What the analysis plan asked of this metric, which must not be folded away."""
        if self.comparison is None:
            return []
        return planned_parts(
            self.comparison.by_condition, self.comparison.plan, self.own_measure, "condition"
        )[0]

    def verdicts(self, baseline: str) -> dict[str, str]:
        """How each condition reliably differs from the baseline. Without a direction, it is higher or lower."""
        signs = self.comparison.by_condition.signs_against("condition", baseline) if self.comparison else {}
        words = {True: ("better", "worse"), False: ("worse", "better"), None: ("higher", "lower")}
        above, below = words[self.measure.higher_is_better]
        return {name: {1: above, -1: below, 0: "unclear"}[sign] for name, sign in signs.items()}


def metric_analyses(
    name: str, measure: Measure, scores: pd.DataFrame, study: StudyResults
) -> list[MetricAnalysis]:
    """One analysis for each audiogram."""
    scenes, cautions = scene_scores(scores)
    analyses = []
    for audiogram, own in by_audiogram(scenes).items():
        comparison, said = _compared(name, own, study)
        analyses.append(MetricAnalysis(name, measure, audiogram, own, comparison, cautions + said))
    return analyses


def labels_of(chosen: Sequence[MetricAnalysis], among: Sequence[MetricAnalysis]) -> list[str]:
    """A label for each metric that is `chosen`, with its audiograms where not all of them are."""
    labels = []
    for name, label in {each.name: each.measure.label for each in chosen}.items():
        own = [each.audiogram for each in chosen if each.name == name]
        n_all = sum(each.name == name for each in among)
        if len(own) == n_all:
            labels.append(label)
        elif len(own) > _MOST_AUDIOGRAMS_NAMED:
            labels.append(f"{label} (for {len(own)} of {n_all} audiograms)")
        else:
            labels.append(f"{label} (for {joined(_REMARK.sub(_REMARK_FIRST, each) for each in own)})")
    return labels


def _compared(
    name: str, scores: pd.DataFrame, study: StudyResults
) -> tuple[ConditionComparison | None, list[str]]:
    if scores["failed"].all():
        return None, ["Every score failed."]
    failed = scores.groupby(["speech", "condition"], observed=True)["failed"].any().unstack(fill_value=True)
    # A recording that fails whatever the condition says nothing against any of them.
    is_unusable = failed[~failed.all(axis=1)].mean() > 0.5
    unusable = [] if is_unusable.all() else list(is_unusable.index[is_unusable])
    scores, cautions = without_limits(
        scores[~scores["condition"].isin(unusable)], "value", name, "speech", "condition"
    )
    cautions += [f"{condition} failed on most recordings and is left out." for condition in unusable]
    if scores["failed"].all():
        return None, cautions
    scenes = scores.drop_duplicates("item")
    background = tuple(factor for factor in ("noise", "snr_db") if is_crossed(scenes, ["speech", factor]))
    if not is_crossed(scenes, ["speech", *background]):
        background = ()
    # A condition that lacks a scene would be averaged over easier or harder ones than the rest.
    n_conditions = scores.groupby("item")["condition"].transform("nunique")
    if (is_unequal := n_conditions < scores["condition"].nunique()).any() and not background:
        scores = scores[~is_unequal]
        cautions.append("Scenes that were not scored in every condition are left out.")
        if scores.empty:
            return None, cautions
    # One failed scene fails its recording, also where scenes are averaged as repeats.
    has_failed = scores.groupby(["speech", "condition"], observed=True)["failed"].transform("any")
    scores = scores.assign(value=scores["value"].mask(has_failed & (not background)))
    design = Design("value", "speech", within=background, unit="recording")
    comparison = compare_conditions(scores, study, design, "holm", study.plan.of(name))
    return comparison, cautions + comparison.cautions
