"""The report on a word- or sentence-recognition test."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from earbench.analysis.report.parts import Finding, Section, Table
from earbench.analysis.report.wording import number, sentence_case, titled
from earbench.analysis.results import Measure, StudyResults, WordsResults
from earbench.analysis.sections.conditions import compare_conditions, in_study_order
from earbench.analysis.sections.listener_design import listener_design, listener_noun, pairs_sentence
from earbench.analysis.statistics.cells import is_crossed
from earbench.analysis.statistics.critical_difference import critical_range
from earbench.wording import counted

_SCORE = Measure("word recognition", "%")
_NEAR_END_PERCENT = 5
_MOST_PAIRS_UNFOLDED = 16
_METHODS = (
    "Word scores were analysed as percent correct, without training lists, with a listener’s lists in one "
    "condition pooled. Within each listener, two scores were called "
    "different beyond the 95% critical difference of Thornton and Raffin (1978), with no adjustment for the "
    "number of pairs. The words of a sentence are not independent, so there it counts sentences, which errs "
    "on the wide side."
)


def words_section(test: WordsResults, study: StudyResults) -> Section:
    section = Section(
        titled("Word recognition", test.name),
        label=study.listener_label,
        blocks=[Table("word_scores", test.scores)],
    )
    lists = test.scores[~test.scores["training"].astype(bool)] if len(test.scores) else test.scores
    if lists.empty:
        return replace(section, cautions=["Nobody has finished a list of this test yet, training aside."])
    scores = _pooled(lists, study)
    compared, factors = _with_background_factors(scores)
    comparison = compare_conditions(compared, study, listener_design(study, "percent", factors), "tukey")
    comparison = replace(comparison, studies_background=True)
    differences = _critical_differences(scores)
    cautions = list(comparison.cautions)
    if (n_extreme := ((scores["percent"] - 50).abs() >= 50 - _NEAR_END_PERCENT).sum()) > len(scores) / 4:
        cautions.append(
            f"{n_extreme} of {len(scores)} scores are within {_NEAR_END_PERCENT} points of 0 or 100%. "
            "Differences shrink there, which can hide an effect or look like an interaction."
        )
    findings = comparison.findings(_SCORE)
    if len(differences):
        findings.append(
            Finding(
                f"Within single listeners, {differences['differs'].sum()} of "
                f"{counted(len(differences), 'pair')} of scores differed by more than the critical "
                "difference; chance gives at most about 1 in 20."
            )
        )
    summary = (
        f"{counted(lists['listener'].nunique(), listener_noun(study))} finished {counted(len(lists), 'list')}"
    )
    if scores["background"].nunique() == 1:
        summary += f" in {scores['background'].iloc[0]}"
    if n_training := len(test.scores) - len(lists):
        summary += f", not counting {counted(n_training, 'training list')}"
    figures = comparison.main_figures(_SCORE, "words")
    for factor in factors:
        figures += comparison.figure(_SCORE, factor, "condition", f"words_by_{factor}", by_group=True)
    return replace(
        section,
        summary=f"{summary}. The score is the percentage of words that were right.",
        findings=findings,
        cautions=cautions,
        blocks=[*figures, *comparison.tables(_SCORE), *_difference_tables(differences), *section.blocks],
        methods=[_METHODS + pairs_sentence(comparison.main.contrasts), *comparison.methods],
    )


def _pooled(lists: pd.DataFrame, study: StudyResults) -> pd.DataFrame:
    """A row per listener, background and condition."""
    lists = lists.astype({"snr_db": float}).assign(condition=in_study_order(lists["condition"], study))
    lists = lists.assign(items_total=lists.get("items_total", lists["words_total"]))
    cells = lists.groupby(["noise", "snr_db", "listener", "condition"], observed=True)
    scores = cells[["words_correct", "words_total", "items_total"]].sum().astype(int).reset_index()
    scores = scores.sort_values("snr_db", key=np.isinf, kind="stable")
    names = [
        f"{row.noise} at {_decibels(row.snr_db)} SNR" if np.isfinite(row.snr_db) else row.noise
        for row in scores.itertuples()
    ]
    return scores.assign(
        background=pd.Categorical(names, list(dict.fromkeys(names))),
        percent=100 * scores["words_correct"] / scores["words_total"],
    )


def _with_background_factors(scores: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Noise and SNR are two factors where they are crossed, and otherwise one, as with quiet beside noise."""
    scores = scores.astype({"condition": str})
    if not is_crossed(scores, ["condition", "background"]):
        return scores.assign(condition=scores["condition"] + " in " + scores["background"].astype(str)), ()
    if is_crossed(scores, ["noise", "snr_db"]):
        varying = tuple(name for name in ("noise", "snr_db") if scores[name].nunique() > 1)
        levels = pd.Categorical(scores["snr_db"]).rename_categories(_decibels)
        return scores.assign(snr_db=levels), varying
    return scores, ("background",)


def _critical_differences(scores: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (background, listener), own in scores.groupby(["background", "listener"], observed=True):
        for a, b in combinations(own.itertuples(), 2):
            n_correct = a.words_correct * a.items_total / a.words_total
            low = critical_range(math.floor(n_correct), a.items_total, b.items_total)[0]
            high = critical_range(math.ceil(n_correct), a.items_total, b.items_total)[1]
            sides = (a.condition, b.condition, a.percent, b.percent, a.words_total, b.words_total)
            rows.append((listener, background, *sides, low, high, not low <= b.percent <= high))
    columns = "listener background a b percent_a percent_b words_a words_b critical_low critical_high differs"
    return pd.DataFrame(rows, columns=columns.split())


def _difference_tables(differences: pd.DataFrame) -> list[Table]:
    if differences.empty:
        return []
    higher = differences["percent_a"] > differences["percent_b"]
    counts = differences.assign(
        a_higher=differences["differs"] & higher,
        no_clear_difference=~differences["differs"],
        b_higher=differences["differs"] & ~higher,
    )
    counts = counts.groupby(["background", "a", "b"], sort=False, as_index=False)[
        list(counts.columns[-3:])
    ].sum()
    shown = differences[["listener", "background", "a", "b"]].rename(columns=sentence_case)
    shown["A (%)"], shown["B (%)"] = (differences[f"percent_{side}"].map(_whole) for side in "ab")
    shown["Not different from A (%)"] = (
        differences["critical_low"].map(_whole) + " to " + differences["critical_high"].map(_whole)
    )
    return [
        Table(
            "critical_difference_counts",
            counts,
            "Numbers of listeners beyond the critical difference",
            counts.rename(columns=lambda name: sentence_case(name.replace("_", " "))),
            text_columns=3,
            folded=len(counts) > _MOST_PAIRS_UNFOLDED,
        ),
        Table(
            "critical_differences",
            differences,
            "Critical differences for each listener",
            shown,
            text_columns=4,
            strong=pd.DataFrame({"B (%)": differences["differs"]}),
            note="Bold: B lies outside the 95% critical range of A (Thornton and Raffin 1978).",
            folded=True,
        ),
    ]


def _decibels(snr_db: float) -> str:
    return f"{snr_db:g} dB".replace("-", "−")


def _whole(percent: float) -> str:
    return number(percent, 0)
