"""The report on how well each objective metric predicted the listeners."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Figure, Finding, Section, Table, folder_names
from earbench.analysis.report.plots.agreement_plot import agreement_plot, correlation_plot
from earbench.analysis.report.wording import joined, number, p_statement, p_value
from earbench.analysis.results import Measure, ObjectiveResults, StudyResults
from earbench.analysis.sections.listener_design import listener_noun
from earbench.analysis.sections.panel_results import PanelResult, panel_results
from earbench.analysis.sections.prediction import Prediction, predict
from earbench.analysis.sections.scene_scores import counted_scores
from earbench.analysis.sections.score_limits import is_at_limit
from earbench.analysis.sections.score_parts import by_audiogram
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.correlations import LEAST_POINTS_TESTED
from earbench.wording import counted

# With fewer, the interval of r = .90 reaches below .60.
_FEW_CONDITIONS = 10
_MOST_PANELS = 6
_LEVELS = {"condition": "By condition", "item": "By item", "within item": "Within items"}
_METHODS = (
    "Each objective metric was correlated with the listeners’ mean results, without hidden reference, anchors "
    "or screened-out listeners, and signed so that agreement is positive. A metric’s binaural or better-ear "
    "value was used where it has one, and otherwise the mean of its channels. Correlations by condition have "
    "Fisher’s interval and Holm’s adjustment over metrics, and were compared by Williams’s test. Those by item "
    "have a jackknife interval over both conditions and recordings."
)


def agreement_section(objective: ObjectiveResults, study: StudyResults) -> Section | None:
    """None unless a listening test has results in at least two conditions that were scored."""
    scores = counted_scores(objective.scores.reset_index(drop=True), study).astype({"condition": str})
    scores["value"] = scores["value"].mask(is_at_limit(scores["value"], scores["metric"]))
    scores = _for_own_listeners(scores, study)
    # Without a direction, there is no telling agreement from its opposite.
    undirected = [name for name, measure in objective.measures.items() if measure.higher_is_better is None]
    usable = set(scores.dropna(subset="value")["metric"]).difference(undirected)
    measures = {name: measure for name, measure in objective.measures.items() if name in usable}
    outcomes = [
        result
        for test in study.tests
        if measures
        for outcome in test.outcomes(study.with_plan_of(test))
        for result in panel_results(outcome, study, scores)
    ]
    if not outcomes:
        return None
    n_metrics, predictions = len(measures), []
    for outcome, (own_scores, own_measures) in [(o, _apart(scores, measures, o)) for o in outcomes]:
        predictions.append(predict(outcome, own_scores, own_measures))
        measures |= own_measures
    conditions = list(dict.fromkeys(name for outcome in outcomes for name in outcome.means.index))
    n_tests = len({outcome.name.removesuffix(" in quiet") for outcome in outcomes})
    blocks: list[Table | Figure] = []
    panels = {p.outcome.name: p.correlations for p in predictions if p.by_condition["ci_low"].notna().any()}
    if panels:
        caption = "Each metric’s correlation with the listeners of a test, with 95% intervals. Agreement is positive."
        blocks.append(Figure("correlations", correlation_plot(panels, _LEVELS), caption))
    for prediction, suffix in zip(predictions, folder_names(o.name for o in outcomes), strict=True):
        # The fixed ending keeps a test's name from being taken for that of an appendix.
        blocks += [
            *_figure(prediction, measures, conditions, f"{suffix}_scatter"),
            _table(prediction, f"{suffix}_agreement"),
        ]
    for name, part in {"agreement": "correlations", "per_item": "per_item", "points": "points"}.items():
        parts = {prediction.outcome.name: getattr(prediction, part) for prediction in predictions}
        blocks.append(Table(name, pd.concat(parts, names=["test"]).reset_index("test")))
    return Section(
        "Metrics against listeners",
        summary=(
            f"{counted(n_metrics, 'metric')} against the results of {counted(n_tests, 'listening test')}. "
            "By condition, each point is a condition’s mean. By item, it is one item in one condition. Within "
            "items, each item’s mean is taken off first, so that only differences between conditions count."
        ),
        findings=list(map(_finding, predictions)),
        cautions=_cautions(predictions, study)
        + [
            f"{name} is left out, as its entry in the study's metrics does not state higher_is_better."
            for name in undirected
        ],
        blocks=blocks,
        label=study.listener_label or study.speech_label,
        methods=[_METHODS],
        is_aside=True,
    )


def _for_own_listeners(scores: pd.DataFrame, study: StudyResults) -> pd.DataFrame:
    """A stand-in's scores are those of each listener who has its audiogram, unless they have their own setting."""
    if study.audiograms is None or "stand_in" not in study.audiograms:
        return scores
    owners = study.audiograms[["stand_in", "listener"]].dropna().drop_duplicates()
    tuned = [name for test in study.tests for name in test.tuned_conditions]
    shared = scores[~scores["condition"].isin(tuned)].rename(columns={"listener": "stand_in"})
    return pd.concat([scores, shared.merge(owners).drop(columns="stand_in")], ignore_index=True)


def _apart(
    scores: pd.DataFrame, measures: dict[str, Measure], outcome: PanelResult
) -> tuple[pd.DataFrame, dict[str, Measure]]:
    """The panel's mean is predicted by the mean over its own audiograms. Others each count as a metric."""
    parts, named = [], {}
    for name, measure in measures.items():
        rows = scores[scores["metric"] == name]
        is_own = rows["listener"].isin(outcome.by_listener.index).any()
        for audiogram, part in ({"": rows} if is_own else by_audiogram(rows)).items():
            suffix = f" for {audiogram}" * bool(audiogram)
            parts.append(part.assign(metric=name + suffix))
            named[name + suffix] = replace(measure, label=measure.label + suffix)
    return pd.concat(parts, ignore_index=True), named


def _finding(prediction: Prediction) -> Finding:
    outcome, metrics = prediction.outcome, prediction.by_condition
    best, test = next(metrics.itertuples()), f"test “{outcome.name}”"
    conditions, n_pairs = counted(len(outcome.means), "condition"), prediction.n_clear_pairs
    if np.isnan(best.p):
        if len(outcome.means) < LEAST_POINTS_TESTED:
            text = f"With only {conditions}, {test} cannot show which metric predicts listeners."
        else:
            text = f"No correlation could be tested for {test}: too few of its values differ or were scored."
        right = list(metrics.loc[metrics["pairs_in_order"] == n_pairs, "label"])
        if not n_pairs:
            return Finding(f"{text} The listeners told no two conditions clearly apart.")
        wrong = [label for label in metrics["label"] if label not in right]
        who = joined(right) if right else "No metric"
        if len(right) > len(wrong) + 1:
            who = f"Every metric but {joined(wrong)}" if wrong else "Every metric"
        pairs = "the one pair" if n_pairs == 1 else f"all {n_pairs} pairs"
        return Finding(f"{text} {who} had the right order in {pairs} that the listeners told apart.")

    tested = metrics[metrics["p_holm"] < ALPHA]
    if best.r > 0 and best.p_holm < ALPHA:
        text = f"{best.label} predicted {test} {'best ' * (len(metrics) > 1)}over its {conditions}"
        others = metrics.iloc[1:].dropna(subset="r")
        rivals = list(others.loc[~(others["p_against_closest"] < ALPHA), "label"])
        if len(rivals) == len(others) > 1:
            text += ", but not clearly better than any other metric"
        elif rivals:
            text += f", but not clearly better than {joined(rivals, 'or')}"
        elif len(others):
            text += ", and clearly better than every other metric"
    elif len(metrics) > 1:
        text = f"No metric clearly predicted {test} over its {conditions}; {best.label} came closest"
    else:
        text = f"{best.label} did not clearly predict {test} over its {conditions}"
    if best.clear_pairs:
        text += (
            f". It had the right order in {best.pairs_in_order:.0f} of the "
            f"{counted(int(best.clear_pairs), 'pair')} that the listeners told apart."
        )
    else:
        text += ". However, the listeners told no two conditions clearly apart."
    partial = tested[(tested["n"] < best.n) & (tested["r"] > 0)]
    if len(partial):
        text += f" {joined(partial['label'])} agreed with the listeners, but could not score every condition."
    if contrary := list(tested.loc[tested["r"] < 0, "label"]):
        text += f" {joined(contrary)} ran against the listeners."
    adjusted = "adjusted " * (len(metrics) > 1)
    evidence = (
        f"{best.label}: r({best.n - 2}) = {_r(best.r)}, {'un' * bool(adjusted)}{adjusted}95% CI {_ends(best)}"
    )
    return Finding(text, f"{evidence}, {adjusted}{p_statement(best.p_holm)}")


def _cautions(predictions: list[Prediction], study: StudyResults) -> list[str]:
    cautions = []
    if listener_noun(study) != "listener":
        cautions.append(
            "Simulated listeners answer from a model of the sound, so agreement with them says nothing of "
            "which metric predicts people."
        )
    if any(LEAST_POINTS_TESTED <= len(p.outcome.means) < _FEW_CONDITIONS for p in predictions):
        cautions.append(
            f"With fewer than {_FEW_CONDITIONS} conditions, a correlation is a rough guide: one very good or "
            "very bad condition can carry it, and it need not hold for other processors."
        )
    notes = (
        f"The scores of {joined(labels)} {note}." for p in predictions for note, labels in p.notes.items()
    )
    return [*cautions, *dict.fromkeys(notes)]


def _figure(
    prediction: Prediction, measures: dict[str, Measure], conditions: list[str], name: str
) -> list[Figure]:
    outcome = prediction.outcome
    ranked = prediction.by_condition.dropna(subset="r")
    most = _MOST_PANELS if len(outcome.means) >= LEAST_POINTS_TESTED else _MOST_PANELS // 2
    drawn = {metric: measures[metric] for metric in ranked["metric"][:most]}
    if not drawn:
        return []
    points = prediction.points
    if outcome.relative:
        points = points[points["item"] == ""]
    which = f"the {len(drawn)} closest metrics" if len(drawn) < len(ranked) else "each metric"
    caption = f"Test “{outcome.name}” against {which}. The large marks are the conditions’ means"
    caption += ", and small ones single items." if points["item"].ne("").any() else "."
    titles = {row.metric: f"r = {_r(row.r)}" for row in ranked.itertuples()}
    drawing = agreement_plot(points, conditions, drawn, outcome.measure, titles)
    return [Figure(name, drawing, f"{caption} The line and r are of the means.")]


def _table(prediction: Prediction, name: str) -> Table:
    outcome, table = prediction.outcome, prediction.correlations
    metrics = prediction.by_condition.set_index("metric")
    shown = pd.DataFrame({"Metric": metrics["label"]})
    for level, rows in table.groupby("level", sort=False):
        cells = {row.metric: f"{_r(row.r)} {_ends(row)}".strip() for row in rows.itertuples()}
        shown[_LEVELS[level]] = pd.Series(cells)
        if level == "condition" and metrics["p"].notna().any():
            shown["Adjusted p"], shown["ρ"] = metrics["p_holm"].map(p_value), metrics["rho"].map(_r)
    if (metrics["n"] < len(outcome.means)).any():
        shown.insert(1, "Conditions", metrics["n"])
    note = f"Pearson’s r over {counted(len(outcome.means), 'condition')}"
    if table["level"].ne("condition").any():
        note += f" and {counted(len(outcome.by_item), 'item')}"
    if "Adjusted p" in shown:
        note += ", with unadjusted 95% intervals. p (Holm-adjusted; bold below .05) and Spearman’s ρ are by condition."
    else:
        note += f". An interval needs {LEAST_POINTS_TESTED} conditions."
    if prediction.n_clear_pairs:
        shown["Pairs"] = [
            f"{row.pairs_in_order:.0f} of {row.clear_pairs:.0f}" for row in metrics.itertuples()
        ]
        note += (
            " Pairs: how many the metric put in the right order, of those that the listeners told apart "
            "(paired t tests, Holm-adjusted)."
        )
    caption = f"Agreement of the metrics with test “{outcome.name}”"
    strong = pd.DataFrame({"Adjusted p": metrics["p_holm"] < ALPHA})
    return Table(name, table, caption, shown, strong=strong, note=" ".join([note, *outcome.notes]))


def _r(value: float) -> str:
    return number(value, 3 if 0.995 <= abs(value) < 0.9995 else 2).replace("0.", ".")


def _ends(row: Any) -> str:
    return f"[{_r(row.ci_low)}, {_r(row.ci_high)}]" if np.isfinite(row.ci_low) else ""
