"""The report for a table from anywhere."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath

import pandas as pd

from earbench.analysis.importing.column_names import TableLayout
from earbench.analysis.importing.rating_table import Controls
from earbench.analysis.importing.score_table import read_scores, without_items
from earbench.analysis.importing.table_plan import Limit, is_binomial, screening_rule, table_plan
from earbench.analysis.report.page import ReportPage
from earbench.analysis.report.parts import Finding, Report, Section
from earbench.analysis.sections.table_listeners import retest_sections
from earbench.analysis.sections.table_sections import (
    mixed_sections,
    mushra_sections,
    paired_sections,
    score_sections,
    unscreened_sections,
)
from earbench.analysis.statistics.threads import on_one_thread
from earbench.errors import EarbenchError, listing, suggest

_Names = str | Sequence[str]


class Analysis:
    """What `analyze` found. A notebook shows it as findings, figures and tables.

    Attributes
    ----------
    findings
        The results in plain words. Each has its `text`, and the statistics behind it as `evidence`.
    tables
        DataFrames, named like the report's files without `.csv`: "anova", or with several metrics "stoi/anova".
    notes
        What was assumed about the table, and every section's cautions.
    sections
        A part for each score, with its `title`, `findings` and `cautions`.
    report
        The path of report.html, if it was written.
    """

    def __init__(self, page: ReportPage, report: Path | None) -> None:
        self._page, self.report = page, report
        self.sections: list[Section] = page.report.sections
        self.notes: list[str] = list(page.report.notices) + [
            f"{part.title}: " * (len(self.sections) > 1) + caution
            for part in self.sections
            for caution in part.cautions
        ]
        self.findings: list[Finding] = page.summary + [
            each for part in self.sections for each in part.findings
        ]
        self.tables: dict[str, pd.DataFrame] = page.tables

    def table(self, name: str, section: int = 0) -> pd.DataFrame:
        """One of `tables` by its name, such as "anova". With several scores, it is that of the given section."""
        found = self.tables.get(
            str(PurePosixPath(self.sections[section].folder, name)), self.tables.get(name)
        )
        if found is None:
            raise EarbenchError(f"The analysis has no table '{name}'. {suggest(name, self.tables)}")
        return found

    def __repr__(self) -> str:
        lines = [f"Note: {note}" for note in self.notes] + [each.text for each in self._page.summary]
        for section in self.sections:
            lines.append(section.title + (f" ({section.label})" if section.label else ""))
            lines += [f"- {finding.text} {finding.evidence}".rstrip() for finding in section.findings]
        return "\n".join([*lines, f"Tables: {listing(self.tables, most=30)}"])

    def _repr_html_(self) -> str:
        return self._page.notebook_html()


@on_one_thread()
def analyze(
    table: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    dv: str | None = None,
    subject: str | None = None,
    within: _Names = (),
    between: _Names = (),
    columns: _Names = (),
    sheet: str | None = None,
    adjust: str | None = None,
    contrasts: _Names = (),
    baseline: str | None = None,
    margin: float | None = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    missing: float | str | Sequence[float | str] = (),
    no_practice: bool = False,
    formula: str | None = None,
    family: str | None = None,
    total: str | int | None = None,
    scale: str | None = None,
    covariates: _Names = (),
    retest: str | None = None,
    paired: bool = False,
    mushra: bool = False,
    hidden_reference: str | None = None,
    mid_anchor: str | None = None,
    low_anchor: str | None = None,
    leave_out: _Names = (),
    reference_below: Limit = None,
    mid_anchor_above: Limit = None,
    most_missed_percent: float | None = None,
) -> Analysis:
    """Analyse a table, and write report.html, its tables and its figures to `out`, if that is given.

    Parameters
    ----------
    table, sheet
        A DataFrame or a CSV, TSV or xlsx file, long or wide, or webMUSHRA's result file; and a workbook's sheet.
        A DataFrame's index counts as a column, unless it is whole numbers without a name.
    dv, subject
        The columns of scores and of listeners. By default `score` and `listener`, or a usual synonym.
    within, between, columns
        Factors, and a wide table's columns of scores; as a list or separated by commas.
    adjust
        For pairs: tukey, holm, hochberg, bonferroni or none. By default tukey, and hochberg for MUSHRA.
    contrasts
        Planned contrasts, each like "a=1,b=-1/2,c=-1/2".
    baseline, margin
        The level that the others are compared with. With a `margin`, test that each lies within it, and that
        it is not worse by that much.
    lower_is_better, higher_is_better
        Without either, a score of unknown direction is called higher or lower, never better or worse.
    missing
        Codes for a missing value, such as -999; or "none" if a value that looks like one was measured.
    no_practice
        Every page of a webMUSHRA test counts.
    formula
        A mixed model, like "score ~ condition + (1|listener) + (1|item)".
    family
        "binomial" for right-or-wrong answers, or "gaussian". By default scores of 0 and 1, and a column `correct`
        beside one of totals, are binomial.
    total
        How many answers each score stands for, or the column that says so.
    scale
        For right-or-wrong answers: "logit" (the binomial model; the default), or an ANOVA in "rau" or "percent".
    covariates
        Columns with one value for each listener, such as age. Their benefit is shown against each.
    retest
        The column of visits. Report how well the scores repeat, instead of comparing conditions.
    paired
        Each row is one paired choice, in the columns `a`, `b` and `choice`.
    mushra, hidden_reference, mid_anchor, low_anchor
        The scores are MUSHRA ratings, and these conditions are the controls.
    leave_out
        MUSHRA conditions to show but not to compare, such as the controls; and items to leave out.
    reference_below, mid_anchor_above, most_missed_percent
        Post-screening other than that of ITU-R BS.1534-3 (90, 90 and 15). A limit may be "off".
    """
    if not isinstance(table, str | PathLike | pd.DataFrame):
        advice = f"Pick one: {listing(table)}." if isinstance(table, dict) else "Give a DataFrame or a path."
        raise EarbenchError(f"`table` is of type {type(table).__name__}, and not one table. {advice}")
    given = table if isinstance(table, pd.DataFrame) else Path(table)
    controls = Controls(hidden_reference, mid_anchor, low_anchor)
    codes = _names(str(missing) if isinstance(missing, str | int | float) else list(map(str, missing)))
    layout = TableLayout(dv, subject, _names(within), _names(between), _names(columns))
    names_no_column = layout == TableLayout()
    layout = replace(layout, sheet=sheet, missing=codes, no_practice=no_practice)
    layout = replace(
        layout, total=None if total is None else str(total), is_binomial=is_binomial(family, scale)
    )
    layout = replace(layout, others=_names(covariates))
    if lower_is_better and higher_is_better:
        raise EarbenchError("`lower_is_better` and `higher_is_better` exclude each other. Keep one.")
    direction = higher_is_better if lower_is_better or higher_is_better else None
    limits = (reference_below, mid_anchor_above, most_missed_percent)
    contrasts = [contrasts] if isinstance(contrasts, str) else contrasts
    baseline = None if baseline is None else str(baseline)
    plan = table_plan(adjust, contrasts, baseline, margin, screening_rule(*limits), scale, layout.others)
    mushra = mushra or controls != Controls() or limits != (None, None, None)
    if (mushra or bool(leave_out)) + paired + (formula is not None) + (retest is not None) > 1:
        raise EarbenchError(
            "`mushra` (with its options), `paired`, `formula` and `retest` exclude each other. Keep one."
        )
    is_plain = bool(layout.total or layout.is_binomial or layout.others)
    if is_plain and (mushra or paired):
        raise EarbenchError(
            "`mushra` and `paired` take no `family`, `total`, `scale` or `covariates`. Leave those out."
        )
    if lower_is_better and (mushra or paired):
        raise EarbenchError("In MUSHRA and paired tests, higher is better. Leave out `lower_is_better`.")
    if paired:
        sections, notes = paired_sections(given, layout, plan)
    elif retest is not None:
        sections, notes = retest_sections(given, layout, retest.strip(), plan, direction)
    elif formula is not None:
        sections, notes = mixed_sections(given, layout, formula, plan, direction)
    else:
        scores, leave_out = without_items(read_scores(given, layout), _names(leave_out))
        is_as_saved = scores.is_webmushra and names_no_column and not (lower_is_better or is_plain)
        if is_as_saved and not (
            hidden_reference or leave_out or "reference" in set(scores.rows["condition"])
        ):
            sections, notes = unscreened_sections(scores, plan)
        elif mushra or leave_out or is_as_saved:
            sections, notes = mushra_sections(scores, layout, controls, plan, leave_out)
        else:
            sections, notes = score_sections(scores, layout, plan, direction)
    files = [given] if isinstance(given, Path) else []
    title = f"Analysis of {files[0].name if files else 'a table'}"
    page = ReportPage(Report(title, sections, tuple(notes), baseline=baseline))
    return Analysis(page, None if out is None else page.write(Path(out), files))


def _names(names: _Names) -> tuple[str, ...]:
    return tuple(
        filter(None, (str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)))
    )
