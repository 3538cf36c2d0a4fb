"""The section that any outcome gets: its statistics, figures and findings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Section, Table
from earbench.analysis.report.wording import sentence_case, titled
from earbench.analysis.results import Outcome, StudyResults
from earbench.analysis.sections.answer_scale import measure_on, on_scale, scale_methods
from earbench.analysis.sections.conditions import compare_conditions, in_study_order
from earbench.analysis.sections.guessing import guessing_parts
from earbench.analysis.sections.listener_design import listener_design, listener_noun, pairs_sentence
from earbench.analysis.sections.paired import paired_section
from earbench.analysis.sections.score_parts import by_background, in_parts
from earbench.analysis.sections.standings import against_guessing
from earbench.analysis.statistics.cells import is_crossed
from earbench.wording import counted

_NEAR_END_PERCENT = 5


def outcome_sections(outcome: Outcome, study: StudyResults) -> list[Section]:
    if outcome.distribution == "choices":
        return in_parts(outcome.table, lambda rows: paired_section(replace(outcome, table=rows), study))
    sections = []
    for section, part in parts_of(outcome, study):
        methods = (
            f"In “{outcome.name}”, {outcome.measure.label} was analysed with the listener as the unit, "
            "and a listener’s repeats were pooled."
        )
        if outcome.random_items:
            methods = f"In “{outcome.name}”, {outcome.measure.label} was analysed vote by vote."
        elif outcome.by_trial:
            methods = f"In “{outcome.name}”, {outcome.measure.label} was analysed trial by trial."
        if len(part.table):
            section = compared(section, part, study, "means", methods)
            who = counted(part.table["listener"].nunique(), listener_noun(study))
            way = {True: ": higher is better", False: ": lower is better", None: ""}[
                outcome.measure.higher_is_better
            ]
            section = replace(
                section,
                summary=f"{who} gave {counted(len(part.table), 'result')}. The score is {outcome.measure.label}{way}.",
                blocks=[*section.blocks, Table("outcome", part.table)],
            )
        sections.append(
            section if len(part.table) else replace(section, cautions=["Nobody has a result yet."])
        )
    return sections


def parts_of(outcome: Outcome, study: StudyResults) -> Iterator[tuple[Section, Outcome]]:
    """The outcome with an empty section; or its part in noise and its part in quiet, with one each."""
    for where, rows in by_background(outcome.table).items():
        title = f"{titled(sentence_case(outcome.measure.label), outcome.name)} {where}".strip()
        ending = "_quiet" if where == "in quiet" else ""
        yield Section(title, ending, label=study.listener_label), replace(outcome, table=rows)


def compared(section: Section, outcome: Outcome, study: StudyResults, figure: str, methods: str) -> Section:
    """Fill a section with the comparison of the conditions. `figure` names its main figure's file."""
    scores, measure = pooled(outcome, study), outcome.measure
    levels, factors = _with_factors(scores, outcome.factors)
    design, scale = listener_design(study, "value", factors), study.plan.scale
    design = replace(design, voted_on="speech" * outcome.random_items, scale_ends=outcome.scale_ends)
    design = replace(design, trial_model=study.plan.trial_model if outcome.by_trial else "")
    if is_binomial := outcome.distribution == "binomial":
        design, measure = replace(design, total="total"), measure_on(scale, measure)
    on_own_scale = on_scale(levels, replace(design, within=("condition", *factors)), scale)
    comparison = compare_conditions(on_own_scale[0], study, replace(on_own_scale[1], within=factors), "tukey")
    comparison = replace(comparison, studies_background=True)
    cautions = list(comparison.cautions)
    if comparison.main.cells.design.trial_model == "andersen2021":
        cautions.append(
            "The plan asks for the model of Andersen et al. (2021), which counts every trial as fresh evidence. Where "
            "listeners differ in their benefit, it found effects that were not there in up to 32% of simulated studies."
        )
    n_extreme = ((scores["value"] - 50).abs() >= 50 - _NEAR_END_PERCENT).sum()
    if is_binomial and scale != "logit" and n_extreme > len(scores) / 4:
        cautions.append(
            f"{n_extreme} of {len(scores)} scores are within {_NEAR_END_PERCENT} points of 0 or 100%. "
            "Differences shrink there, which can hide an effect or look like an interaction."
        )
    figures = comparison.main_figures(measure, figure)
    for factor in comparison.background:
        figures += comparison.figure(measure, factor, "condition", f"{figure}_by_{factor}", by_group=True)
    findings, tables = comparison.findings(measure), comparison.tables(measure)
    standings = comparison.standings(measure)
    if outcome.chance:
        is_fitted = scale == "logit" and "condition" in comparison.by_condition.levels
        binomial = (
            comparison
            if is_fitted
            else compare_conditions(scores, study, replace(design, within=()), "tukey")
        )
        found, shown = guessing_parts(binomial.by_condition, scores, outcome.chance)
        findings, tables = found + findings, shown + tables
        if not standings or study.plan.baseline not in set(scores["condition"]):
            standings = [against_guessing(shown[0].data, binomial.by_condition, outcome.measure)]
        cautions = [text for text in cautions if not text.startswith("There is only one level of condition")]
    return replace(
        section,
        findings=findings,
        cautions=cautions,
        blocks=[*figures, *tables],
        methods=[
            methods + pairs_sentence(comparison.main.contrasts),
            *scale_methods(scale) * is_binomial,
            *comparison.methods,
        ],
        standings=standings,
    )


def pooled(outcome: Outcome, study: StudyResults, *also_summed: str) -> pd.DataFrame:
    """A `value` for each listener, condition, `background` and level of the outcome's factors; or for each row."""
    rows = outcome.table.assign(condition=in_study_order(outcome.table["condition"], study))
    rows = rows.assign(noise=rows.get("noise", "noise"), snr_db=rows.get("snr_db", np.nan)).astype(
        {"snr_db": float}
    )
    keys = dict.fromkeys(["noise", "snr_db", "listener", "condition", *outcome.factors])
    if outcome.random_items:
        scores = rows.assign(speech=rows["speech" if "speech" in rows else "item"]).sort_values(list(keys))
    elif outcome.by_trial:
        scores = rows.sort_values(list(keys))
    else:
        scores = values_by(rows, list(keys), outcome, *also_summed)
    names = [
        f"{row.noise} at {_decibels(row.snr_db)} SNR" if np.isfinite(row.snr_db) else str(row.noise)
        for row in scores.itertuples()
    ]
    return scores.assign(background=pd.Categorical(names, list(dict.fromkeys(names))))


def values_by(rows: pd.DataFrame, keys: list[str], outcome: Outcome, *also_summed: str) -> pd.DataFrame:
    """Values are averaged, and counts are added up before they become percent."""
    cells = rows.groupby(keys, observed=True, dropna=False)
    if outcome.distribution != "binomial":
        return cells["value"].mean().astype(float).reset_index()
    counts = cells[["correct", "total", *also_summed]].sum().apply(pd.to_numeric).reset_index()
    return counts.assign(value=100 * counts["correct"] / counts["total"])


def _with_factors(scores: pd.DataFrame, own: tuple[str, ...]) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Noise and SNR are two factors where they are crossed, and otherwise one.

    What is not crossed with the conditions cannot be told from them, and so joins their names.
    """
    own = tuple(name for name in own if name not in ("noise", "snr_db"))
    scores = scores.astype({"condition": str}).assign(
        **{name: pd.Categorical(scores[name]).rename_categories(str) for name in own}
    )
    varying = [name for name in ("background", *own) if scores[name].nunique() > 1]
    if not is_crossed(scores, ["condition", *varying]):
        where = scores[varying].astype(str).agg(", ".join, axis=1)
        return scores.assign(condition=scores["condition"] + " in " + where), ()
    if "background" in varying and is_crossed(scores, ["noise", "snr_db"]):
        levels = pd.Categorical(scores["snr_db"]).rename_categories(_decibels)
        return scores.assign(snr_db=levels), ("noise", "snr_db", *own)
    return scores, tuple(varying)


def _decibels(snr_db: float) -> str:
    return f"{snr_db:g} dB".replace("-", "−")
