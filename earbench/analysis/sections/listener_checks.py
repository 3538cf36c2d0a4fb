"""Who was screened out by the checks during their sessions, and why."""

import pandas as pd

from earbench.analysis.report.parts import Section, Table
from earbench.analysis.report.wording import joined, sentence_case
from earbench.analysis.results import StudyResults
from earbench.analysis.sections.listener_design import listener_noun
from earbench.errors import listing
from earbench.wording import counted

_MOST_REASONS_WORDED = 3


def checks_section(checks: pd.DataFrame, study: StudyResults) -> Section:
    failed, noun = checks[~checks["passed"]], listener_noun(study)
    reasons = failed["detail"] + failed["test"].map(lambda test: f" in test “{test}”" if test else "")
    out = reasons.groupby(failed["listener"], sort=False).agg("; ".join).rename("reason").reset_index()
    counts = checks.groupby(["check", "test"], sort=False)["passed"].agg(checked="size", passed="sum")
    counts = counts.assign(failed=counts["checked"] - counts["passed"]).reset_index()
    summary = f"Screening left out {len(out) or 'none'} of {counted(checks['listener'].nunique(), noun)}"
    worded = [f"{row.listener} ({row.reason})" for row in out.itertuples()]
    if len(out) > _MOST_REASONS_WORDED:
        worded = [f"{listing(out['listener'], most=12)}. The section on screening says why"]
    shown_counts = counts.assign(test=counts["test"].replace("", "all")).rename(columns=sentence_case)
    return Section(
        "Screening",
        summary=f"{summary}.",
        cautions=[f"{summary}: {joined(worded)}."] if worded else [],
        blocks=[
            Table("screened_out", out, "Who was screened out, and why", out.rename(columns=sentence_case), 2),
            Table("summary", counts, "How many passed each check", shown_counts, 2),
            Table("every_check", checks),
        ],
        label=study.listener_label,
    )
