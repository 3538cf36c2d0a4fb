"""The report on an outcome that is made of choices between two conditions."""

from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Finding, Section, Table
from earbench.analysis.report.wording import joined, p_statement, titled
from earbench.analysis.results import Outcome, StudyResults
from earbench.analysis.sections.conditions import compare_conditions, in_study_order
from earbench.analysis.sections.listener_design import listener_design, listener_noun, pairs_sentence
from earbench.analysis.sections.position import with_position_bias
from earbench.analysis.sections.preference_blocks import pairs_table, scale_figure, scale_tables
from earbench.analysis.sections.underruns import underrun_cautions
from earbench.analysis.statistics.cells import levels_of
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.position_bias import side_bias
from earbench.analysis.statistics.preference import Scale, fit_scales, head_to_head, listener_scores
from earbench.errors import listing
from earbench.wording import counted

_MOST_PAIRS_WORDED = 6
# Strict, because a listener's choices are not independent.
_POOR_FIT_P = 0.01
_SCALE_METHODS = (
    "Paired choices were scaled by maximum likelihood with the Bradley–Terry model, or with Davidson’s "
    "extension where there were ties."
)
_LISTENER_METHODS = (
    "The intervals of the preference scale treat the listener as the unit (the larger of the cluster-robust "
    "and the model’s standard error, with Student’s t). Head-to-head results have an exact sign test over "
    "listeners, with Holm’s adjustment."
)
_SCORE_METHODS = (
    "For the analysis of variance, each listener’s choices were turned "
    "into preference scores that average zero: the difference of two scores is the least-squares fit to the "
    "margin, in percentage points, by which that listener chose one condition over the other."
)


def paired_section(test: Outcome, study: StudyResults) -> Section:
    """Without a `listener` column, or with one listener, only the scale is fitted."""
    section = Section(
        titled("Paired preference", test.name),
        label=study.listener_label,
        blocks=[Table("choices", test.table)],
    )
    # A condition against itself says nothing about the scale.
    choices = test.table.query("a != b") if len(test.table) else test.table
    if choices.empty:
        return replace(section, cautions=["Nobody has compared two conditions in this test yet."])
    conditions = levels_of(in_study_order(pd.concat([choices["a"], choices["b"]]), study))
    scales, pairs = fit_scales(choices, conditions), head_to_head(choices, conditions)
    n_listeners = choices["listener"].nunique() if "listener" in choices else 0
    who = counted(n_listeners, listener_noun(study)) if n_listeners else "Listeners"
    summary = (
        f"{who} made {counted(len(choices), 'choice')} between {counted(len(conditions), 'condition')}, "
        f"in {counted(len(pairs), 'pair')}."
    )
    if n_ties := (choices["choice"] == "same").sum():
        summary += f" The answer was “same” in {n_ties} of them."
    if n_alike := len(test.table) - len(choices):
        summary += f" Left out: {counted(n_alike, 'comparison')} of a condition with itself."
    findings, cautions = list(map(_scale_finding, scales)), _scale_cautions(scales, choices)
    cautions += underrun_cautions(test.table)
    figures = [scale_figure(scale, index, n_listeners) for index, scale in enumerate(scales)]
    tables = [*scale_tables(scales), pairs_table(pairs)]
    methods, standings = [_SCALE_METHODS], []
    if n_listeners < 2:
        why = "There is only one listener" if n_listeners else "The table names no listeners"
        cautions.append(
            f"{why}, so there is no test over listeners. The intervals take every choice as independent, "
            "and are too narrow for a claim about listeners in general."
        )
    else:
        methods[0] += f" {_LISTENER_METHODS}"
        tested = []
        scores = listener_scores(choices, conditions)
        unlinked = scores.loc[scores["score"].isna(), "listener"].unique()
        # Scores need pairs that link all conditions. A test of only a few such listeners would not be the panel's.
        if n_listeners - len(unlinked) >= max(2, n_listeners / 2):
            design = replace(listener_design(study, "score"), relative=True)
            comparison = compare_conditions(scores.dropna(), study, design, "tukey")
            methods += [_SCORE_METHODS + pairs_sentence(comparison.main.contrasts), *comparison.methods]
            if len(unlinked):
                cautions.append(
                    f"In the scale and the sign tests, but not in the analysis of variance: {listing(unlinked)}, "
                    "whose own pairs do not link all conditions."
                )
            tested = comparison.findings(test.measure)
            summary += (
                " In the tests, a condition that a listener chose over another 3 times in 4 is about 50 "
                "preference points ahead of it."
            )
            cautions += comparison.cautions
            figures = [*comparison.main_figures(test.measure, "listener_scores"), *figures]
            standings = comparison.standings(test.measure)
            tables += [*comparison.tables(test.measure), Table("listener_scores", scores)]
        elif len(scales) == 1:
            cautions.append(
                f"The pairs of {len(unlinked)} of the {n_listeners} listeners do not link all conditions, so "
                "there is no analysis of variance. The scale and the sign tests use every choice."
            )
        findings += tested or _pair_findings(pairs)
    section = replace(
        section,
        summary=summary,
        findings=findings,
        cautions=cautions,
        blocks=[*figures, *tables, *section.blocks],
        methods=methods,
        standings=standings,
    )
    wording = "with the conditions allowed for, the left side won {}% of choices"
    return with_position_bias(section, side_bias(choices, conditions), wording, offset=50)


def _scale_finding(scale: Scale) -> Finding:
    abilities = scale.abilities.round({"log_ability": 8})
    top, bottom = (
        list(abilities.loc[abilities["log_ability"] == end, "condition"])
        for end in abilities["log_ability"].agg(["max", "min"])
    )
    if top == bottom:
        return Finding(f"On the {scale.model} scale, {joined(top)} ranked equal.")
    return Finding(f"On the {scale.model} scale, {joined(top)} ranked first and {joined(bottom)} last.")


def _pair_findings(pairs: pd.DataFrame) -> list[Finding]:
    findings = []
    for pair in pairs[pairs["p_adjusted"] < ALPHA].nsmallest(_MOST_PAIRS_WORDED, "p").itertuples():
        (fewer, loser), (more, winner) = sorted(
            [(pair.listeners_for_a, pair.a), (pair.listeners_for_b, pair.b)]
        )
        text = (
            f"Of {pair.listeners} listeners, {more} preferred {winner} to {loser}, and {fewer} the reverse."
        )
        findings.append(Finding(text, f"sign test, {p_statement(pair.p_adjusted)}"))
    return findings or [
        Finding("In sign tests over listeners, no condition was clearly preferred to another.")
    ]


def _scale_cautions(scales: list[Scale], choices: pd.DataFrame) -> list[str]:
    cautions = []
    if len(scales) > 1:
        sets = "; ".join(listing(scale.abilities["condition"]) for scale in scales)
        cautions.append(
            f"No comparison links these sets of conditions: {sets}. Each has a scale of its own, "
            "and values from different scales cannot be compared."
        )
    decided = choices[choices["choice"] != "same"]
    left_won = decided["choice"] == "a"
    outcomes = {
        "won": decided["a"].where(left_won, decided["b"]),
        "lost": decided["b"].where(left_won, decided["a"]),
    }
    if decided.empty:
        return [*cautions, "Every answer was “same”, so the scale cannot tell the conditions apart."]
    for scale in scales:
        if scale.p_fit < _POOR_FIT_P:
            cautions.append(
                f"One scale describes the choices poorly ({p_statement(scale.p_fit)}). Listeners or items may "
                "differ, or preferences may run in a circle: read the head-to-head results."
            )
        if scale.smoothed:
            reasons = [
                f"{joined(names)} never {verb}"
                for verb, who in outcomes.items()
                if (names := [name for name in scale.abilities["condition"] if name not in set(who)])
            ]
            cautions.append(
                f"The scale has no finite estimate, because "
                f"{'; '.join(reasons) or 'some conditions never beat the others'}. Half a win was added to "
                "each side of every pair, so the distances are understated. The tests use the real choices."
            )
    return cautions
