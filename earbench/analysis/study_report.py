"""A study's report: its objective scores and each of its listening tests."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from earbench.analysis.labels import renamed
from earbench.analysis.report.page import write_report
from earbench.analysis.report.parts import Report, Section, Table, folder_names
from earbench.analysis.report.wording import sentence_case
from earbench.analysis.results import StudyResults, TestResults
from earbench.analysis.sections.agreement import agreement_section
from earbench.analysis.sections.further_analyses import further_sections
from earbench.analysis.sections.listener_checks import checks_section
from earbench.analysis.sections.listeners import listeners_section
from earbench.analysis.sections.manikin import manikin_section
from earbench.analysis.sections.measurements import measurements_section
from earbench.analysis.sections.objective import objective_sections
from earbench.analysis.sections.outcome import outcome_sections
from earbench.analysis.sections.time_course import time_course_section
from earbench.analysis.sections.venues import told_apart
from earbench.analysis.statistics.threads import on_one_thread


@on_one_thread()
def write_study_report(results: StudyResults, out: Path) -> Path:
    """Write `out`/report.html and return its path.

    Each test's tables and figures lie in a folder named after the test (for quiet beside noise,
    `<test>_quiet`), those of a metric in `objective/<metric>` (or `objective_quiet/<metric>`),
    those on metrics against listeners in `agreement`, and all objective scores in `scores.csv`.
    """
    return write_report(study_report(results), Path(out))


def study_report(results: StudyResults) -> Report:
    labels = results.conditions.set_index("condition").get("label", pd.Series()).to_dict()
    labels = {name: label for name, label in labels.items() if label != name}
    results, names_by_label = renamed(results, labels), {label: name for name, label in labels.items()}
    of_tests = [
        (test.name, told_apart(section, results, test.name))
        for test in results.tests
        for section in _sections_of(test, results.with_plan_of(test))
    ]
    of_tests += [(name, told_apart(section, results, name)) for name, section in further_sections(results)]
    names = [
        "objective",
        *(name + section.folder for name, section in of_tests),
        "listeners",
        "agreement",
        "measurements",
    ]
    *folders, manikin_folder, quiet_folder, time_folder = folder_names(
        [*names, "manikin", "objective_quiet", "over_time"]
    )
    objective_folder, *test_folders, listeners_folder, agreement_folder, measured_folder = folders
    sections = [
        replace(section, folder=folder) for (_, section), folder in zip(of_tests, test_folders, strict=True)
    ]
    if results.checks is not None and len(results.checks):
        screening = told_apart(checks_section(results.checks, results), results)
        sections.insert(0, replace(screening, folder=f"{listeners_folder}/screening"))
    if results.listeners is not None and len(results.listeners):
        listeners = told_apart(listeners_section(results.listeners, results), results)
        sections.insert(0, replace(listeners, folder=listeners_folder))
    files = []
    if results.objective is not None:
        scored = zip(
            objective_sections(results.objective, results), (objective_folder, quiet_folder), strict=False
        )
        sections += [replace(section, folder=folder) for section, folder in scored]
        scores, label = results.objective.scores, results.speech_label
        files.append(
            Table("scores", scores.assign(data_label=label) if label else scores, "All objective scores")
        )
        if agreement := agreement_section(results.objective, results):
            sections.append(replace(told_apart(agreement, results), folder=agreement_folder))
    if results.time_course:
        sections.append(replace(time_course_section(results.time_course, results), folder=time_folder))
    if results.manikin:
        sections.append(replace(manikin_section(results.manikin, results), folder=manikin_folder))
    if results.measurements:
        sections.append(replace(measurements_section(results.measurements), folder=measured_folder))
    conditions = results.conditions[["condition", *results.factors, "description"]]
    shown = conditions.set_axis(list(map(sentence_case, conditions.columns)), axis=1)
    if labels:
        shown["Name in files"] = renamed(conditions, names_by_label)["condition"]
        conditions = conditions.assign(label=conditions["condition"])
    return Report(
        results.title,
        sections,
        notices=results.notices,
        methods=results.methods,
        conditions=Table("conditions", conditions, shown=shown, text_columns=shown.shape[1]),
        examples=results.examples,
        files=files,
        baseline=results.plan.baseline,
        names=names_by_label,
    )


def _sections_of(test: TestResults, study: StudyResults) -> list[Section]:
    """Never none, so that no test is left out in silence."""
    return (
        test.sections(study)
        or [section for outcome in test.outcomes(study) for section in outcome_sections(outcome, study)]
        or [Section(f"Listening test: {test.name}", cautions=["This test has nothing to analyse."])]
    )
