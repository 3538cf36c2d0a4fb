"""Checks the [analysis] section against the study, and turns it into a plan for each test and metric."""

import re
from collections.abc import Iterable
from dataclasses import replace

from earbench.analysis.importing.column_names import SCORE_NAMES
from earbench.analysis.plan import (
    Equivalence,
    Plan,
    PlannedContrast,
    ScreeningRule,
    baseline_among,
    planned_contrast,
)
from earbench.analysis.statistics.adjustment import adjustment_named
from earbench.analysis.statistics.formula import parse_formula
from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.listener import RESERVED_VARIABLES, variable_name
from earbench.listening.test_types.mushra import HIDDEN_REFERENCE, PASS_EDGES_HZ
from earbench.study.definition.analysis_plan import AnalysisSection
from earbench.study.definition.listening_tests import type_of_test
from earbench.study.definition.study import Study

_Scores = dict[str, list[str]]
_NO_PART_OF_A_TEST = re.compile("visit|training|familiar|instructions|ask|break_")


def plan_of(study: Study, section: AnalysisSection | None = None) -> Plan:
    """The study's analysis plan; `Plan.of` gives that of one test or metric. A fault raises `EarbenchError`.

    A `section` stands in for the study file's own.
    """
    section, scores = section or study.file.analysis, _conditions_by_score(study)
    with study.at("analysis", "adjust"):
        adjust = None if section.adjust is None else adjustment_named(section.adjust)
    is_screened = any(type_of_test(study, name).screens_listeners for name in study.file.tests)
    with study.at("analysis", "screening"):
        if section.screening.model_fields_set and not is_screened:
            raise EarbenchError("only MUSHRA listeners are screened, and no test is MUSHRA. Remove it.")
    with study.at("analysis", "baseline"):
        _check_conditions(filter(None, [section.baseline]), list(study.file.conditions), "the study")
    tests = [name for name in study.file.tests if name in scores]
    for key in ("covariates", "formula"):
        with study.at("analysis", key):
            if getattr(section, key) and not tests:
                raise EarbenchError(
                    "it is for listening tests with means, and the study has none. Remove it."
                )
    for name in section.power:
        with study.at("analysis", "power", name):
            _check_test(name, list(study.file.tests))
    general = Plan(
        adjust,
        screening=ScreeningRule(**section.screening.model_dump()),
        baseline=section.baseline,
        scale=section.scale,
        trial_model=section.trial_model,
        covariates=tuple(map(variable_name, section.covariates)),
        retests=_retests(study, section, tests),
    )
    contrasts = [_contrast(study, section, name, scores) for name in section.contrasts]
    equivalences = {name: _equivalence(study, section, name, scores) for name in section.equivalence}
    formulas = _formulas(study, section, tests)
    by_score = {
        name: replace(
            general,
            test=name,
            contrasts=tuple(contrast for contrast, meant_for in contrasts if name in meant_for),
            equivalence=equivalences.get(name),
            formula=formulas.get(name),
        )
        for name in scores
    }
    return replace(general, by_score=by_score)


def baseline_of(study: Study) -> str:
    """Unless the plan names one: a baseline of a claim or a test, no processing, or what stands outside the factors."""
    conditions = study.file.conditions
    candidates = [
        study.file.analysis.baseline,
        *(claim.baseline for claim in study.file.analysis.equivalence.values()),
        *(getattr(test, "baseline", None) for test in study.file.tests.values()),
        *(name for name, each in conditions.items() if each.processor == "unprocessed"),
        *(name for name, each in conditions.items() if study.file.factors and not each.levels),
    ]
    return baseline_among(conditions, next((name for name in candidates if name in conditions), None))


def wanted_variables(study: Study, plan: Plan) -> list[str]:
    """The listeners' own variables that the plan names."""
    formulas = [parse_formula(own.formula) for own in plan.by_score.values() if own.formula]
    names = [*plan.covariates, *(name for each in formulas for name in (*each.predictors, *each.groups))]
    return [name for name in dict.fromkeys(names) if name not in (*RESERVED_VARIABLES, *study.file.factors)]


def _formulas(study: Study, section: AnalysisSection, tests: list[str]) -> dict[str, str]:
    texts = dict.fromkeys(tests, section.formula) if isinstance(section.formula, str) else section.formula
    for name, text in texts.items():
        with study.at("analysis", "formula"):
            _check_test(name, tests)
            formula = parse_formula(text)
            if formula.response not in (*SCORE_NAMES, *tests):
                raise EarbenchError(
                    f"the left side stands for the test’s score. Write score there, not {formula.response}."
                )
            if "listener" not in formula.groups:
                raise EarbenchError("the listeners need a random effect. Add (1|listener).")
            for column in (*formula.predictors, *formula.groups):
                if column not in study.file.factors and column != variable_name(column):
                    raise EarbenchError(
                        f"listeners’ variables are in lower case. Write {variable_name(column)} for {column}."
                    )
    return texts


def _retests(study: Study, section: AnalysisSection, tests: list[str]) -> tuple[tuple[str, ...], ...]:
    """By default the tests that are the same, but for their visit and what only prepares the listener."""
    settings = study.file.tests
    if section.retest is not None:
        with study.at("analysis", "retest"):
            for names in section.retest:
                for name in names:
                    _check_test(name, tests)
                if len({settings[name].type for name in names}) > 1:
                    raise EarbenchError(
                        f"{listing(names)} are tests of different types. Name a test and its repeats."
                    )
        return section.retest
    alike: dict[str, dict[int, str]] = {}
    for name in sorted(tests, key=lambda name: settings[name].visit):
        keys = {
            key: value
            for key, value in settings[name].model_dump().items()
            if not _NO_PART_OF_A_TEST.match(key)
        }
        alike.setdefault(repr(keys), {}).setdefault(settings[name].visit, name)
    return tuple(tuple(visits.values()) for visits in alike.values() if len(visits) > 1)


def _check_test(name: str, tests: list[str]) -> None:
    if name not in tests:
        raise EarbenchError(f"'{name}' is no listening test that it can apply to. {suggest(name, tests)}")


def _conditions_by_score(study: Study) -> _Scores:
    """The tests and metrics whose conditions have means, with those conditions."""
    scores = {row: list(study.file.conditions) for row in _metric_rows(study)}
    for name, test in study.file.tests.items():
        if type_of_test(study, name).has_means:
            scores[name] = list(test.conditions or study.file.conditions)
    return scores


def _metric_rows(study: Study) -> list[str]:
    return [row for metric in study.metrics for row in metric.rows]


def _contrast(
    study: Study, plan: AnalysisSection, name: str, scores: _Scores
) -> tuple[PlannedContrast, list[str]]:
    section = plan.contrasts[name]
    with study.at("analysis", "contrasts", name, "scores"):
        for score in section.scores or ():
            _check_score(study, score, scores)
    with study.at("analysis", "contrasts", name, "weights"):
        contrast = planned_contrast(name, section.weights)
        _check_conditions(section.weights, list(study.file.conditions), "the study")
        for score in section.scores or ():
            _check_conditions(contrast.weights, scores[score], f"'{score}'")
        meant_for = [score for score in section.scores or scores if {*contrast.weights} <= {*scores[score]}]
        if not meant_for:
            raise EarbenchError(
                "no metric, and no test with means, has all these conditions. Change the weights."
            )
    return contrast, meant_for


def _equivalence(study: Study, plan: AnalysisSection, score: str, scores: _Scores) -> Equivalence:
    section = plan.equivalence[score]
    with study.at("analysis", "equivalence", score):
        _check_score(study, score, scores)
    with study.at("analysis", "equivalence", score, "baseline"):
        _check_conditions([section.baseline], scores[score], f"'{score}'")
    return Equivalence(section.baseline, section.margin)


def _check_score(study: Study, name: str, scores: _Scores) -> None:
    test = study.file.tests.get(name)
    if test and name in _metric_rows(study):
        raise EarbenchError(f"'{name}' is both a test and a metric. Rename the test.")
    if test and name not in scores:
        raise EarbenchError(f"the {test.type} test '{name}' has no means. Name a metric or another test.")
    if name not in scores:
        raise EarbenchError(f"the study has no test or metric '{name}'. {suggest(name, scores)}")


def _check_conditions(names: Iterable[str], known: list[str], owner: str) -> None:
    for name in names:
        if name not in known and name in (HIDDEN_REFERENCE, *PASS_EDGES_HZ):
            raise EarbenchError(
                f"'{name}' is a MUSHRA control, and those are not in the tests. Name a condition."
            )
        if name not in known:
            raise EarbenchError(f"{owner} has no condition '{name}'. {suggest(name, known)}")
