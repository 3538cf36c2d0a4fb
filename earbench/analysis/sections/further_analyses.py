"""What a study's plan asks of a test besides its own section: covariates, a formula, and test and retest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from earbench.analysis.plan import Plan, baseline_among
from earbench.analysis.report.parts import Section
from earbench.analysis.report.wording import joined, number, sentence_case
from earbench.analysis.results import Measure, Outcome, StudyResults
from earbench.analysis.sections.answer_scale import measure_on, on_scale, scores_on
from earbench.analysis.sections.conditions import in_study_order
from earbench.analysis.sections.covariates import covariate_section
from earbench.analysis.sections.listener_design import listener_design
from earbench.analysis.sections.listener_variables import listener_variables
from earbench.analysis.sections.mixed import mixed_section
from earbench.analysis.sections.outcome import pooled
from earbench.analysis.sections.retest import retest_section
from earbench.analysis.sections.score_parts import by_background
from earbench.analysis.statistics.cells import Design, levels_of
from earbench.analysis.statistics.formula import parse_formula
from earbench.errors import EarbenchError, listing


def further_sections(study: StudyResults) -> Iterator[tuple[str, Section]]:
    """Each with the name of its test, for which its `folder` is an ending."""
    variables = listener_variables(study)
    repeats: dict[tuple[tuple[str, ...], int, str], dict[str, Outcome]] = defaultdict(dict)
    seen: dict[str, int] = defaultdict(int)
    for test in study.tests:
        own = study.with_plan_of(test)
        plan = own.plan
        retests = [names for names in plan.retests if plan.test in names]
        for outcome in test.outcomes(own) if plan.covariates or plan.formula or retests else ():
            if outcome.distribution == "choices" or outcome.table.empty:
                continue
            seen[plan.test] += 1
            for where, rows in by_background(outcome.table).items():
                part = replace(outcome, table=rows)
                if plan.covariates:
                    yield _placed(_covariates(part, own, variables), "covariates", part, where, own)
                if plan.formula:
                    yield _placed(_model(part, own, variables), "formula", part, where, own)
                for names in retests:
                    repeats[names, seen[plan.test], where][plan.test] = part
    for (names, _, where), outcomes in repeats.items():
        if len(visits := {name: outcomes[name] for name in names if name in outcomes}) > 1:
            first = next(iter(visits.values()))
            own = replace(study, plan=study.plan.of(next(iter(visits))))
            yield _placed(_retest(visits, own), "retest", first, where, own)


def _placed(
    section: Section, kind: str, outcome: Outcome, where: str, study: StudyResults
) -> tuple[str, Section]:
    title = f"{section.title}: {outcome.name} {where}".strip()
    if kind in study.plan.post_hoc:
        title += " (post hoc)"
        section = replace(
            section, findings=[replace(each, text=f"Post hoc: {each.text}") for each in section.findings]
        )
    folder = f"{'_quiet' * (where == 'in quiet')}_{kind}"
    return outcome.name, replace(
        section, title=title, folder=folder, label=study.listener_label, standings=[]
    )


def _cells(outcome: Outcome, study: StudyResults) -> tuple[pd.DataFrame, Design, Measure]:
    """A score for each listener and cell, in percent or RAU if the answers were right or wrong."""
    scores = pooled(replace(outcome, random_items=False, by_trial=False), study)
    others = (name for name in ("background", *outcome.factors) if name not in ("noise", "snr_db"))
    design = listener_design(
        study, "value", ("condition", *(name for name in others if scores[name].nunique() > 1))
    )
    if outcome.distribution != "binomial":
        return scores, design, outcome.measure
    scale = study.plan.scale
    return *on_scale(scores, replace(design, total="total"), scale), measure_on(scale, outcome.measure)


def _covariates(outcome: Outcome, study: StudyResults, variables: pd.DataFrame) -> Section:
    scores, design, measure = _cells(outcome, study)
    baseline = baseline_among(levels_of(scores["condition"]), study.plan.baseline)
    return covariate_section(
        scores, design, variables.reindex(columns=study.plan.covariates), baseline, measure
    )


def _retest(visits: dict[str, Outcome], study: StudyResults) -> Section:
    parts = {name: _cells(outcome, study) for name, outcome in visits.items()}
    _, design, measure = next(iter(parts.values()))
    scores = pd.concat([rows.assign(test=name) for name, (rows, _, _) in parts.items()], ignore_index=True)
    within = dict.fromkeys(name for _, own, _ in parts.values() for name in own.within)
    if "background" in scores and scores["background"].nunique() > 1:
        within["background"] = None
    scores = scores.assign(test=pd.Categorical(scores["test"], list(visits)))
    scores = scores[scores.groupby(list(within), observed=True)["test"].transform("nunique") > 1]
    if scores.empty:
        return Section(
            "Test and retest", cautions=[f"{joined(visits)} have no condition and background in common."]
        )
    scores = scores.sort_values(list(within), kind="stable")
    return retest_section(scores, replace(design, within=tuple(within), total=""), "test", measure)


def _model(outcome: Outcome, study: StudyResults, variables: pd.DataFrame) -> Section:
    """The plan's formula on the outcome's rows. Listeners' numbers are centred, as nobody's age is 0."""
    plan, measure = study.plan, outcome.measure
    formula = replace(parse_formula(str(plan.formula)), total=None, wrong=None)
    rows = outcome.table.astype({"listener": str}).reset_index(drop=True)
    rows["condition"] = in_study_order(rows["condition"].astype(str), study)
    levels = study.conditions.set_index("condition")
    for name in study.factors:
        rows[name] = rows["condition"].astype(str).map(levels[name].astype(str).replace("", None))
    centred = []
    for name in (name for name in (*formula.predictors, *formula.groups) if name in variables):
        values = variables[name].loc[variables.index.isin(rows["listener"])].dropna()
        if (
            pd.api.types.is_numeric_dtype(values)
            and len(values)
            and name not in (*formula.as_factors, *formula.groups)
        ):
            centred.append(f"{name} ({number(values.mean(), 1)})")
            values = values - values.mean()
        rows[name] = rows["listener"].map(values)
    if outcome.distribution != "binomial":
        rows[formula.response] = rows["value"].astype(float)
    elif plan.scale == "logit":
        rows[formula.response], formula = rows["correct"].astype(float), replace(formula, total="total")
        rows["total"] = rows["total"].astype(float)
        measure = replace(measure, label=f"a typical listener’s {measure.label}", unit="%")
    else:
        rows[formula.response] = scores_on(
            plan.scale, rows["correct"].astype(float), rows["total"].astype(float)
        )
        measure = measure_on(plan.scale, measure)
    try:
        if lacking := [name for name in formula.columns if name not in rows or rows[name].isna().all()]:
            raise EarbenchError(f"Neither the test nor any listener has a value of {listing(lacking)}.")
        section = mixed_section(rows, formula, measure, Plan(plan.adjust))
    except EarbenchError as error:
        return Section(
            "Mixed model", cautions=[f"The model {formula.text} was not fitted. {sentence_case(str(error))}"]
        )
    note = f" Centred on the listeners’ mean: {joined(centred)}." if centred else ""
    return replace(
        section, title="Mixed model", summary=section.summary + note, methods=[section.methods[0] + note]
    )
