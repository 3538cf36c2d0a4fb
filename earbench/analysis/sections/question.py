"""The report on the answers to one question."""

from dataclasses import dataclass, replace

import pandas as pd

from earbench.analysis.report.parts import Finding, Section, Table
from earbench.analysis.report.wording import joined, sentence_case
from earbench.analysis.results import Measure, StudyResults, TestResults
from earbench.analysis.sections.conditions import compare_conditions, in_study_order
from earbench.analysis.sections.listener_design import (
    groups_of,
    listener_design,
    listener_noun,
    pairs_sentence,
)
from earbench.wording import counted

# Nobody has said which end of a question's scale is the better one.
_RATING = Measure("the rating", "points", None)
_MOST_TEXTS_UNFOLDED = 10
_METHODS = "Answers about conditions were analysed as ratings, with a question’s options taken as equal steps from 1."


@dataclass(frozen=True)
class QuestionResults(TestResults):
    """The answers to one question in one test, without those after training.

    `answers` has `listener, block, condition, value, answer`. `value` is an option's number from 1, or a
    slider's place from 0 to 100; `condition` is empty where the question was not about one. Without
    `options`, it is a typed number within `limits`, or else `answer` is free text. Either may have been skipped.
    """

    question: str
    options: tuple[str, ...]
    slider: bool
    answers: pd.DataFrame
    limits: tuple[float, float] | None = None

    def sections(self, study: StudyResults) -> list[Section]:
        is_text = not (self.options or self.slider or self.limits)
        return [(_text_section if is_text else question_section)(self, study)]


def question_section(test: QuestionResults, study: StudyResults) -> Section:
    """Compare the conditions that the answers are about, or else only summarise the answers."""
    section = Section(
        f"Question: {test.name}", label=study.listener_label, blocks=[Table("answers", test.answers)]
    )
    answers = test.answers.astype({"value": float}).dropna(subset="value")
    if answers.empty:
        return replace(section, cautions=["Nobody has answered this question yet."])
    answers = answers.assign(
        condition=in_study_order(answers["condition"].fillna(""), study),
        group=groups_of(answers["listener"], study),
    )
    measure = Measure("the answer", higher_is_better=None) if test.limits else _RATING
    if test.limits:
        scale = "from {:.12g} to {:.12g}".format(*test.limits)
    elif test.slider:
        ends = [f" (“{test.options[end]}”)" if test.options else "" for end in (0, -1)]
        scale = f"from 0{ends[0]} to 100{ends[1]}"
    else:
        scale = f"from 1 (“{test.options[0]}”) to {len(test.options)} (“{test.options[-1]}”)"
    who = counted(answers["listener"].nunique(), listener_noun(study))
    summary = f"{who} answered “{test.question}” {'with a number' if test.limits else 'on a scale'} {scale}."
    if skipped := len(test.answers) - len(answers):
        summary += f" It was left empty {counted(skipped, 'time')}."
    section = replace(section, summary=summary, blocks=[_summary_table(answers, test), *section.blocks])
    about = answers[answers["condition"] != ""]
    if about["condition"].nunique() < 2:
        return replace(section, findings=[_plain_finding(answers, test)])
    comparison = compare_conditions(about, study, listener_design(study, "value"), "tukey")
    return replace(
        section,
        findings=[
            Finding(f"“{test.question}” was {'answered' if test.limits else 'rated'} {scale}."),
            *comparison.findings(measure),
        ],
        cautions=comparison.cautions,
        blocks=[
            *comparison.main_figures(
                Measure("answer" if test.limits else "rating", "0 to 100" if test.slider else ""),
                "ratings",
                ticks=() if test.slider else test.options,
            ),
            *comparison.tables(measure),
            *section.blocks,
        ],
        methods=[
            ("Typed numbers were analysed as they were given." if test.limits else _METHODS)
            + pairs_sentence(comparison.main.contrasts),
            *comparison.methods,
        ],
        standings=comparison.standings(replace(measure, label=f"the answer to “{test.name}”")),
    )


def _text_section(test: QuestionResults, study: StudyResults) -> Section:
    given = test.answers[test.answers["answer"] != ""]
    columns = ["listener", *["condition"] * any(given["condition"]), "answer"]
    shown = given[columns].rename(columns=sentence_case) if len(given) else None
    who = counted(given["listener"].nunique(), listener_noun(study))
    return Section(
        f"Question: {test.name}",
        summary=f"{who} of {test.answers['listener'].nunique()} wrote an answer to “{test.question}”",
        label=study.listener_label,
        blocks=[
            Table(
                "answers",
                test.answers,
                "The answers, as typed",
                shown,
                len(columns),
                folded=len(given) > _MOST_TEXTS_UNFOLDED,
            )
        ],
    )


def _plain_finding(answers: pd.DataFrame, test: QuestionResults) -> Finding:
    if test.slider or test.limits:
        values = answers.groupby("listener")["value"].mean().agg(["median", "min", "max"])
        median, low, high = (
            f"{value:z.12g}".replace("-", "−") for value in values.round(2 if test.limits else 0)
        )
        return Finding(
            f"To “{test.question}”, the median answer was {median}{' of 100' * test.slider} (range {low} to {high})."
        )
    counts = answers["value"].value_counts()
    commonest = [
        f"“{test.options[int(value) - 1]}”" for value in sorted(counts.index[counts == counts.max()])
    ]
    return Finding(
        f"To “{test.question}”, the commonest answer was {joined(commonest, 'or')} "
        f"({counts.max()} of {counted(len(answers), 'answer')}{' each' if len(commonest) > 1 else ''})."
    )


def _summary_table(answers: pd.DataFrame, test: QuestionResults) -> Table:
    keys = [name for name in ("condition", "group") if (answers[name] != "").any()]
    if "condition" not in keys and answers["block"].nunique() > 1:
        keys.insert(0, "block")
    answers = answers.assign(listeners="all")
    keys = keys or ["listeners"]
    values = answers.groupby(keys, observed=True)["value"]
    if test.slider or test.limits:
        table = values.agg(answers="count", mean="mean", median="median", lowest="min", highest="max")
        shown = table.round(2 if test.limits else 1).rename(columns=sentence_case)
    else:
        table = values.value_counts().unstack(fill_value=0)
        table = table.reindex(columns=range(1, len(test.options) + 1), fill_value=0)
        table = shown = table.set_axis([f"{n}: {option}" for n, option in enumerate(test.options, 1)], axis=1)
    shown = shown.rename_axis(list(map(sentence_case, keys))).reset_index()
    caption = "The answers" if test.slider or test.limits else "Numbers of answers"
    return Table("answer_summary", table.reset_index(), caption, shown, text_columns=len(keys))
