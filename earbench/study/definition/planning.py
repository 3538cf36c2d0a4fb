"""Checks the [analysis] section against the study, and turns it into a plan for each test and metric."""

from collections.abc import Iterable
from dataclasses import replace

from earbench.analysis.plan import Equivalence, Plan, PlannedContrast, ScreeningRule, planned_contrast
from earbench.analysis.statistics.adjustment import adjustment_named
from earbench.errors import EarbenchError, suggest
from earbench.listening.test_types.mushra import HIDDEN_REFERENCE, PASS_EDGES_HZ
from earbench.study.definition.listening_tests import type_of_test
from earbench.study.definition.study import Study

_Scores = dict[str, list[str]]


def plan_of(study: Study) -> Plan:
    """The study's analysis plan; `Plan.of` gives that of one test or metric. A fault raises `EarbenchError`."""
    section, scores = study.file.analysis, _conditions_by_score(study)
    with study.at("analysis", "adjust"):
        adjust = None if section.adjust is None else adjustment_named(section.adjust)
    is_screened = any(type_of_test(study, name).screens_listeners for name in study.file.tests)
    with study.at("analysis", "screening"):
        if section.screening.model_fields_set and not is_screened:
            raise EarbenchError("only MUSHRA listeners are screened, and no test is MUSHRA. Remove it.")
    general = Plan(adjust, screening=ScreeningRule(**section.screening.model_dump()))
    with study.at("analysis", "baseline"):
        _check_conditions(filter(None, [section.baseline]), list(study.file.conditions), "the study")
    general = replace(general, baseline=section.baseline)
    contrasts = [_contrast(study, name, scores) for name in section.contrasts]
    equivalences = {name: _equivalence(study, name, scores) for name in section.equivalence}
    by_score = {
        name: replace(
            general,
            contrasts=tuple(contrast for contrast, meant_for in contrasts if name in meant_for),
            equivalence=equivalences.get(name),
        )
        for name in scores
    }
    return replace(general, by_score=by_score)


def _conditions_by_score(study: Study) -> _Scores:
    """The tests and metrics whose conditions have means, with those conditions."""
    scores = {row: list(study.file.conditions) for row in _metric_rows(study)}
    for name, test in study.file.tests.items():
        if type_of_test(study, name).has_means:
            scores[name] = list(test.conditions or study.file.conditions)
    return scores


def _metric_rows(study: Study) -> list[str]:
    return [row for metric in study.metrics for row in metric.rows]


def _contrast(study: Study, name: str, scores: _Scores) -> tuple[PlannedContrast, list[str]]:
    section = study.file.analysis.contrasts[name]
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


def _equivalence(study: Study, score: str, scores: _Scores) -> Equivalence:
    section = study.file.analysis.equivalence[score]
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
