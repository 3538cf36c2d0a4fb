"""The report on a word- or sentence-recognition test."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import pandas as pd

from earbench.analysis.report.parts import Finding, Section, Table
from earbench.analysis.report.wording import number, sentence_case
from earbench.analysis.results import Measure, Outcome, StudyResults, TestResults
from earbench.analysis.sections.listener_design import listener_noun
from earbench.analysis.sections.outcome import compared, parts_of, pooled
from earbench.analysis.statistics.critical_difference import critical_range
from earbench.wording import counted

_SCORE = Measure("word recognition", "%")
_MOST_PAIRS_UNFOLDED = 16
_METHODS = (
    "Word scores were analysed without training lists, with a listener’s lists in one "
    "condition pooled, and with quiet apart from noise. Within each listener, two scores were called "
    "different beyond the 95% critical difference of Thornton and Raffin (1978), with no adjustment for the "
    "number of pairs. The words of a sentence are not independent, so there it counts sentences, which errs "
    "on the wide side."
)


@dataclass(frozen=True)
class WordsResults(TestResults):
    """One word- or sentence-recognition test.

    `scores` has a row per finished list: `listener, condition, noise, snr_db, list, training, words_correct,
    words_total, percent_correct`. In quiet, `noise` is "quiet" and `snr_db` infinite.
    """

    scores: pd.DataFrame

    def outcomes(self, study: StudyResults) -> list[Outcome]:
        lists = self.scores[~self.scores["training"].astype(bool)]
        counts = {"correct": lists["words_correct"], "total": lists["words_total"]}
        counts["items_total"] = lists.get("items_total", lists["words_total"])
        return [Outcome(self.name, lists.assign(**counts), _SCORE, "binomial")]

    def sections(self, study: StudyResults) -> list[Section]:
        [outcome] = self.outcomes(study)
        first, *others = (_filled(section, part, study) for section, part in parts_of(outcome, study))
        if (n_training := len(self.scores) - len(outcome.table)) and first.summary:
            first = replace(
                first, summary=f"{first.summary} Left out: {counted(n_training, 'training list')}."
            )
        return [replace(first, blocks=[*first.blocks, Table("word_scores", self.scores)]), *others]


def _filled(section: Section, outcome: Outcome, study: StudyResults) -> Section:
    lists = outcome.table
    if lists.empty:
        return replace(section, cautions=["Nobody has finished a list of this test yet, training aside."])
    section, scores = (
        compared(section, outcome, study, "words", _METHODS),
        pooled(outcome, study, "items_total"),
    )
    differences, findings = _critical_differences(scores), list(section.findings)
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
    return replace(
        section,
        summary=f"{summary}. The score is the percentage of words that were right.",
        findings=findings,
        blocks=[*section.blocks, *_difference_tables(differences)],
    )


def _critical_differences(scores: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (background, listener), own in scores.groupby(["background", "listener"], observed=True):
        for a, b in combinations(own.itertuples(), 2):
            n_correct = a.correct * a.items_total / a.total
            low = critical_range(math.floor(n_correct), a.items_total, b.items_total)[0]
            high = critical_range(math.ceil(n_correct), a.items_total, b.items_total)[1]
            sides = (a.condition, b.condition, a.value, b.value, a.total, b.total)
            rows.append((listener, background, *sides, low, high, not low <= b.value <= high))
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


def _whole(percent: float) -> str:
    return number(percent, 0)
