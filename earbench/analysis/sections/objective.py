"""The report on objective scores: one overview, and a folded section for each metric."""

from dataclasses import replace

import numpy as np
import pandas as pd

from earbench.analysis.plan import baseline_among
from earbench.analysis.report import wording
from earbench.analysis.report.parts import Figure, Section, Table, folder_names
from earbench.analysis.report.plots.mean_plots import MOST_LEVELS_DRAWN, level_plot, plot_caption
from earbench.analysis.report.plots.significance_marks import mark_differences
from earbench.analysis.report.wording import joined
from earbench.analysis.results import ObjectiveResults, StudyResults
from earbench.analysis.sections import nerve
from earbench.analysis.sections.listener_design import pairs_sentence
from earbench.analysis.sections.metric_analysis import MetricAnalysis, labels_of, metric_analyses
from earbench.analysis.sections.metric_detail import metric_detail
from earbench.analysis.sections.metric_standings import metric_standings
from earbench.analysis.sections.scene_scores import counted_scores, reduction_sentences
from earbench.analysis.sections.score_parts import in_parts, is_quiet
from earbench.analysis.statistics.cells import levels_of
from earbench.errors import listing
from earbench.wording import counted

_METHODS = (
    "For objective scores the unit of analysis is the {unit}. "
    "A recording with a failed score is left out of that metric for all conditions, so that "
    "their means stay comparable; a condition that fails on most recordings is left out instead. These tests "
    "say whether a difference holds across recordings, not whether listeners would hear it. Each metric was "
    "tested on its own{quiet}. A ratio at its limit of ±100 dB is only a bound, and was "
    "left out as a failed score is."
)
_OF_SCENES = {
    "unit": "speech recording, with noise and SNR as within factors where they vary",
    "quiet": ", and so were scenes in quiet",
}
_OF_FILES = {"unit": "recording", "quiet": ""}
_MOST_ROWS_UNFOLDED = 24
_MOST_PANELS = 12


def objective_sections(objective: ObjectiveResults, study: StudyResults) -> list[Section]:
    """One section; or one for the scenes in noise and then one for those in quiet."""
    return in_parts(
        objective.scores, lambda scores: objective_section(replace(objective, scores=scores), study)
    )


def objective_section(objective: ObjectiveResults, study: StudyResults) -> Section:
    scores = counted_scores(objective.scores, study)
    if scores.empty:
        return Section("Objective scores", cautions=["No scene has been scored yet."])
    conditions = levels_of(scores["condition"])
    baseline = baseline_among(conditions, study.plan.baseline)
    scored = list(scores["metric"].unique())
    names = [name for name in objective.measures if name in scored]
    by_metric = [
        metric_analyses(name, objective.measures[name], scores[scores["metric"] == name], study)
        for name in names
    ]
    metrics = [analysis for analyses in by_metric for analysis in analyses]
    compared = [metric.comparison for metric in metrics if metric.comparison]
    adjusted = pairs_sentence(*(comparison.by_condition.contrasts for comparison in compared))
    reduced = reduction_sentences(scores, {metric.name: metric.measure.label for metric in metrics})
    of_all_speech = [metric for metric in metrics if metric.name not in nerve.BY_CLASS]
    method = _METHODS.format_map(_OF_SCENES if "snr_db" in objective.scores else _OF_FILES)
    return Section(
        "Objective scores",
        summary=_summary(scores),
        findings=[finding for metric in metrics for finding in metric.planned],
        cautions=_failure_cautions(scores) + _metric_cautions(metrics),
        blocks=[
            *_overview_figure(of_all_speech, conditions),
            _overview_table(of_all_speech, scores, conditions, baseline),
            *nerve.phoneme_blocks(metrics, conditions),
            _failure_table(scores),
        ],
        details=[
            metric_detail(own, folder) for own, folder in zip(by_metric, folder_names(names), strict=True)
        ],
        label=study.speech_label,
        standings=[each for own in _without_repeats(by_metric) for each in metric_standings(own)],
        methods=[
            " ".join([method + adjusted, *reduced]),
            *[nerve.METHOD] * ("nrmse" in names),
            *(text for each in compared for text in each.methods),
        ],
    )


def _without_repeats(by_metric: list[list[MetricAnalysis]]) -> list[list[MetricAnalysis]]:
    """A metric's own "benefit" has the same differences as the metric, and phoneme classes have their own table."""
    names = {analyses[0].name for analyses in by_metric}
    repeats = {*nerve.BY_CLASS, *["sii_snr_benefit"] * ("sii_snr" in names)}
    return [own for own in by_metric if own[0].name not in repeats]


def _summary(scores: pd.DataFrame) -> str:
    nouns = {
        "condition": "condition",
        "item": "scene",
        "speech": "speech recording",
        "noise": "noise",
        "snr_db": "SNR",
    }
    conditions, scenes, recordings, noises, snrs = (
        counted(scores[name].nunique(), nouns[name]) for name in nouns
    )
    if scores["noise"].eq("").all():
        return f"The scores are of {conditions} on {counted(scores['item'].nunique(), 'item')}."
    rest = " in quiet" if is_quiet(scores).all() else f", {noises} and {snrs}"
    return f"The scores are of {conditions} in {scenes}, made from {recordings}{rest}."


def _failure_cautions(scores: pd.DataFrame) -> list[str]:
    counts = scores.groupby("condition", observed=True)["failed"].agg(["sum", "size"])
    failing = [f"{failed} of {size} for {name}" for name, failed, size in counts.itertuples() if failed]
    return (
        [f"Some scores failed: {listing(failing)}. The table of failed scores says why."] if failing else []
    )


def _metric_cautions(metrics: list[MetricAnalysis]) -> list[str]:
    owners: dict[str, list[MetricAnalysis]] = {}
    for metric in metrics:
        for caution in dict.fromkeys(metric.cautions):
            owners.setdefault(caution, []).append(metric)
    return [
        caution if len(some) == len(metrics) else f"{joined(labels_of(some, metrics))}: {caution}"
        for caution, some in owners.items()
    ]


def _overview_table(
    metrics: list[MetricAnalysis], scores: pd.DataFrame, conditions: list[str], baseline: str
) -> Table:
    """A row for each condition, first for the metrics without audiograms and then for each audiogram."""
    texts: dict[tuple[str, str], dict[str, str]] = {}
    rows = []
    for metric in sorted(metrics, key=lambda metric: bool(metric.audiogram)):
        verdicts, n_at_limit = metric.verdicts(baseline), metric.n_at_limit
        cells = metric.comparison.by_condition.cells if metric.comparison else None
        decimals = wording.decimals_for(cells.values) if cells else 0
        own = scores[scores["failed"] & (scores["metric"] == metric.name)]
        failed = own.loc[own["listener"].isin(metric.scenes["listener"]), "condition"].value_counts()
        for name, mean in metric.means.reindex(conditions).items():
            text = (
                "at the limit"
                if np.isnan(mean) and n_at_limit.get(name, 0)
                else wording.number(mean, decimals)
            )
            texts.setdefault((metric.audiogram, name), {})[wording.with_unit(metric.measure)] = text
            rows.append(
                {
                    "metric": metric.name,
                    "condition": name,
                    "mean": mean,
                    "n_recordings": len(cells.subjects) if cells and np.isfinite(mean) else 0,
                    "n_failed": failed.get(name, 0),
                    "baseline": baseline,
                    "against_baseline": verdicts.get(name, ""),
                    "n_at_limit": n_at_limit.get(name, 0),
                    "listener": metric.audiogram,
                }
            )
    shown, places = (
        pd.DataFrame(texts.values()).fillna(""),
        pd.DataFrame(list(texts), columns=["for", "name"]),
    )
    if has_audiograms := any(places["for"]):
        shown.insert(0, "Audiogram", places["for"].replace("", "Any"))
    shown.insert(0, "Condition", places["name"])
    lower = labels_of([metric for metric in metrics if metric.measure.lower_is_better], metrics)
    note = f"Lower is better for {joined(lower)}." if lower else ""
    is_long = len(shown) > max(len(conditions), _MOST_ROWS_UNFOLDED)
    return Table(
        "overview", pd.DataFrame(rows), "Mean scores", shown, 1 + has_audiograms, note=note, folded=is_long
    )


def _overview_figure(metrics: list[MetricAnalysis], conditions: list[str]) -> list[Figure]:
    panels, contrasts = [], []
    for metric in metrics if len(metrics) <= _MOST_PANELS else [m for m in metrics if not m.audiogram]:
        if metric.comparison and (model := metric.comparison.by_condition.model) and len(metric.means):
            panels.append((model, metric.own_measure))
            contrasts.append(metric.comparison.by_condition.contrasts)
    if not panels or len(conditions) > MOST_LEVELS_DRAWN:
        return []
    fullest = max((model for model, _ in panels), key=lambda model: len(model.cells.subjects))
    averaged = "" if is_quiet(metrics[0].scenes).all() else ", averaged over noises and SNRs"
    caption = f"Scores{averaged}. {plot_caption(fullest, ('condition',))}"
    if any(model.cells.left_out for model, _ in panels):
        caption += " Recordings with a failed score are left out of that metric."
    drawing = level_plot(panels, "condition", conditions)
    return [Figure("overview", drawing, f"{caption} {mark_differences(drawing.families, contrasts)}".strip())]


def _failure_table(scores: pd.DataFrame) -> Table:
    failures = scores.loc[scores["failed"], ["condition", "metric", "item", "problem"]]
    by_cause = failures.groupby(["condition", "problem"], observed=True)
    shown = pd.DataFrame(
        [
            (*cause, listing(rows["metric"].unique()), listing(rows["item"].unique(), most=2), len(rows))
            for cause, rows in by_cause
        ],
        columns=["Condition", "Problem", "Metrics", "Scenes", "Scores"],
    )
    return Table("failures", failures, "Failed scores", shown, text_columns=4, folded=len(shown) > 8)
