"""Gathers a study's results for its report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from earbench.analysis.plan import Plan
from earbench.analysis.results import Measure, ObjectiveResults, StudyResults, TestResults
from earbench.analysis.sections.question import QuestionResults
from earbench.analysis.study_report import write_study_report
from earbench.errors import EarbenchError, listing
from earbench.listening.session.panel import Member, Panel, pool_for
from earbench.listening.test_types.headphones import HEADPHONE_CHECK
from earbench.listening.test_types.interludes import WithInterludes
from earbench.stimuli.processors.base import STAND_IN
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.planning import baseline_of
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import amendments_of, refuse_unrecorded_changes
from earbench.study.listeners.enrolment import seated
from earbench.study.listeners.frozen_plan import reported_plan
from earbench.study.listeners.protocol import differences, protocol_of
from earbench.study.listeners.verdicts import (
    checks_table,
    refuse_if_all_are_out,
    venues_in,
    venues_table,
    verdicts_on,
)
from earbench.study.manikin.slots import manikin_for_report
from earbench.study.recordings.reported import recorded_in
from earbench.study.reporting import methods
from earbench.study.reporting.examples import audio_examples
from earbench.study.reporting.outputs import writing_output
from earbench.study.reporting.over_time import time_course
from earbench.study.reporting.result_tables import (
    audiograms_table,
    listeners_table,
    tables_of_test,
    variables_table,
)
from earbench.study.scoring.evaluation import scores_for_report
from earbench.study.scoring.measuring import measurements_for_report
from earbench.study.scoring.scored_listeners import stand_ins
from earbench.wording import counted

_LABELS = {"listeners": None, "pilot": "Pilot data", "simulated": "Simulated listeners"}
_POOL_NOTICES = {
    "pilot": "These are pilot data, kept apart from the study’s own.",
    "simulated": "The listeners are simulated: their answers are no evidence of what people hear.",
}
_INVERSION_ERROR = "sii_snr_error"  # says how far a score can be trusted, and is no score itself
_TRUSTED_ERROR_DB = -20


# Where pyarrow is installed, pandas keeps text in it, which makes the report's many small tables a third slower.
@pd.option_context("mode.string_storage", "python")
def report(
    study: str | Path,
    out: str | Path | None = None,
    *,
    simulated: bool = False,
    pilot: bool = False,
    notices: Sequence[str] = (),
) -> Path:
    """Write `report.html`, with each table and figure beside it, and return its path.

    Objective scores are part of it once `evaluate` has run, and are brought up to date first.

    Parameters
    ----------
    out
        The folder; by default `report`, `report-simulated` or `report-pilot` beside the study file.
    simulated, pilot
        Report those listeners in place of the real ones.
    notices
        Sentences for the top of the report.
    """
    opened = Study(study)
    panel = Panel(opened.data, pool_for(simulated=simulated, pilot=pilot))
    tests, (enrolled, unreadable) = listening_tests(opened), panel.readable()
    if unreadable and not enrolled:
        raise EarbenchError(unreadable[0].problem)
    verdicts = verdicts_on(opened, enrolled)
    members = [member for member in seated(enrolled) if verdicts[member.listener.id].counts_at_all]
    said = [*notices, *(one.notice for one in unreadable), *_panel_notices(opened, tests, panel, enrolled)]
    plan, post_hoc, plan_paragraphs = reported_plan(opened, enrolled if panel.pool == "listeners" else [])
    said += post_hoc
    sat_in: dict[str, dict[str, str]] = {}
    paragraphs, outcomes, unreported = [], [], []
    for test in tests:
        venues = venues_in(test.name, members, verdicts)
        own, asked = _results_of(test, [member for member in members if member.listener.id in venues])
        plan = replace(plan, by_score={**plan.by_score, **{each.name: plan.of(test.name) for each in own}})
        if not own and (test.core.plays_conditions or (test.questions and not asked)):
            unreported.append(test.name)
        if unfinished := [
            m.listener.id for m in members if test.next_trial(m.listener, m.history(test.name))
        ]:
            said.append(f"Not yet through test “{test.name}”: {listing(unfinished)}.")
        if own or asked:
            paragraphs.append(f"Test “{test.name}”. {test.describe()}")
        recorded = recorded_in(
            opened, test.core, [m for m in members if m.listener.id in venues], plan.of(test.name)
        )
        plan = replace(plan, by_score={**plan.by_score, **recorded.plans})
        said += recorded.notices
        paragraphs += recorded.methods
        outcomes += recorded.results + own + asked
        sat_in |= {each.name: venues for each in recorded.results + own + asked}
        for whole, part, there in _by_venue(test, members, venues):
            # Covariates, a formula and retests are for all listeners together.
            plain = replace(plan.of(whole), covariates=(), formula=None, retests=())
            plan, sat_in[part.name] = replace(plan, by_score={**plan.by_score, part.name: plain}), there
            outcomes.append(part)
    if twice := [name for name, count in Counter(each.name for each in outcomes).items() if count > 1]:
        raise EarbenchError(f"Two results are called '{twice[0]}'. Rename a test, or an outcome in its type.")
    said += _absences(tests, unreported, members)
    scored = scores_for_report(opened, panel.pool)
    objective = _objective(opened, scored.table) if scored else None
    said += scored.notices if scored else ()
    manikin = manikin_for_report(opened)
    if objective is None and manikin is None and not outcomes:
        refuse_if_all_are_out(verdicts)
        raise EarbenchError(
            f"{opened.path} has no results to report. Run `earbench evaluate` or `earbench run` first; "
            "for simulated or pilot listeners add `simulated=True` or `pilot=True`."
        )
    uses_scenes = objective is not None or any(test.core.items for test in tests)
    has_synthetic_scenes = opened.speech_is_synthetic and (uses_scenes or manikin is not None)
    if has_synthetic_scenes or any(test.core.speech_is_synthetic for test in tests):
        which = [f"test “{test.name}”" for test in tests if test.core.speech_is_synthetic]
        said.insert(
            0,
            "The speech is synthetic."
            if has_synthetic_scenes
            else f"The speech of {listing(which)} is synthetic.",
        )
    is_computed = not all(condition.device for condition in opened.conditions.values())
    gathered = StudyResults(
        title=opened.file.title,
        conditions=_conditions(opened),
        factors=tuple(opened.file.factors),
        objective=objective,
        tests=tuple(outcomes),
        examples=audio_examples(opened, [member.listener for member in members]) if is_computed else (),
        plan=_with_baseline(plan, opened),
        measurements=measurements_for_report(opened) if is_computed and not opened.finished else None,
        manikin=manikin,
        time_course=time_course(opened) if is_computed and not opened.finished else None,
        checks=checks_table(verdicts),
        venues=venues_table(verdicts, sat_in),
        listeners=listeners_table(members)
        .filter(["listener", "group", "fibres"])
        .join(variables_table(members))
        if members
        else None,
        audiograms=_audiograms(opened, members, objective) if members else None,
        listener_label=_LABELS[panel.pool],
        speech_label="Synthetic speech" if opened.speech_is_synthetic else None,
        notices=(
            *said,
            *methods.field_notices(opened),
            *(_inversion_notices(opened, objective.scores) if objective else []),
        ),
        methods=[
            *([methods.material_paragraph(opened)] if uses_scenes else []),
            *methods.layout_paragraphs(opened),
            methods.conditions_paragraph(opened),
            *([methods.listeners_paragraph(opened, members, panel.pool)] if members else []),
            *methods.screening_paragraphs(opened, verdicts),
            *paragraphs,
            *([methods.metrics_paragraph(opened)] if objective else []),
            *(methods.amendment_paragraphs(opened) if panel.pool == "listeners" else []),
            *plan_paragraphs,
            methods.software_paragraph(opened, members),
        ],
    )
    folder = Path(
        out or opened.workspace / ("report" if panel.pool == "listeners" else f"report-{panel.pool}")
    )
    files = [panel.named(member.listener.id) for member in enrolled] + [one.file for one in unreadable]
    others = [one.label.listener.id for one in unreadable if one.label]
    with writing_output(opened, folder, files, others=others) as scratch:
        return folder / write_study_report(gathered, scratch).name


def _panel_notices(
    study: Study, tests: Sequence[WithInterludes], panel: Panel, enrolled: Sequence[Member]
) -> Iterator[str]:
    """The methods are written from the study file, so it must be the one that the listeners heard."""
    if not enrolled:
        return
    if panel.pool in _POOL_NOTICES:
        yield _POOL_NOTICES[panel.pool]
    if panel.pool == "simulated" and any(condition.device for condition in study.conditions.values()):
        yield "Simulated listeners cannot wear real devices: they heard each of them as open ears."
    if panel.pool == "simulated" and any(member.attached for member in enrolled):
        yield "Their recordings are simulated too, and are far cleaner than real ones."
    if panel.pool == "simulated":
        yield from _gainless_notices(study, tests, enrolled)
    protocol = protocol_of(study, tests)
    if panel.pool == "listeners":
        refuse_unrecorded_changes(study, protocol, enrolled)
        if amendments := amendments_of(study):
            yield f"The study has had {counted(len(amendments), 'amendment')}; see the methods."
    elif changes := dict.fromkeys(c for m in enrolled for c in differences(m.enrolment.protocol, protocol)):
        yield f"The study has changed since these listeners took part: {listing(changes, most=4)}."
    by_hand = [
        member for member in enrolled if not member.enrolment.came_by_link
    ]  # Screening names the rest.
    for member in enrolled:
        if any(other.listener.id == member.enrolment.replaces for other in by_hand):
            yield f"{member.enrolment.replaces} was replaced by {member.listener.id}, and is left out."


def _gainless_notices(
    study: Study, tests: Sequence[WithInterludes], members: Sequence[Member]
) -> Iterator[str]:
    for name, condition in {each.name: each for test in tests for each in test.staging.conditions}.items():
        hearings = (member.listener.hearing for member in members if condition.needs_hearing)
        if n := sum(bool(hearing and condition.fitted_to(hearing, STAND_IN).lacking) for hearing in hearings):
            yield (
                f"The gain table of {methods.label_of(study, name)} has no rows for "
                f"{'the' if n == len(members) else f'{n} of the {len(members)}'} simulated listeners, so they got no "
                "gain from it. For gains, add rows for a listener who is called after their audiogram, such as N3."
            )


def _with_baseline(plan: Plan, study: Study) -> Plan:
    baseline = baseline_of(study)
    by_score = {name: replace(own, baseline=baseline) for name, own in plan.by_score.items()}
    return replace(plan, baseline=baseline, by_score=by_score)


def _audiograms(study: Study, members: Sequence[Member], objective: ObjectiveResults | None) -> pd.DataFrame:
    """Beside a simulated listener's thresholds stands the name under which they were scored."""
    table = audiograms_table(members)
    if objective is None or not members[0].listener.simulated:
        return table
    names = {one.hearing: name for name, one in stand_ins(study).listeners.items()}
    own = {member.listener.id: names.get(member.listener.hearing) for member in members}
    return table.assign(stand_in=table["listener"].map(own))


def _by_venue(
    test: WithInterludes, members: Sequence[Member], venues: dict[str, str]
) -> Iterator[tuple[str, TestResults, dict[str, str]]]:
    """If listeners sat in different places: each result's name, its part from one place, and who sat there."""
    places = sorted(set(venues.values()))
    for place in places if len(places) > 1 else ():
        there = {listener: venue for listener, venue in venues.items() if venue == place}
        own, asked = _results_of(test, [member for member in members if member.listener.id in there])
        yield from ((each.name, replace(each, name=f"{each.name} {place}"), there) for each in own + asked)


def _results_of(
    test: WithInterludes, members: Sequence[Member]
) -> tuple[list[TestResults], list[TestResults]]:
    """The test's own results, and those of its questions."""
    tables = tables_of_test(members, test.name, test.settings.type, test.core.tables)
    answers, _ = tables.pop("answers"), tables.pop("devices", None)
    blocks: dict[bool, set[tuple[str, str]]] = {True: set(), False: set()}
    for member in members:
        for record in member.history(test.name).tasks:
            blocks[test.core.is_in_quiet(record.trial)].add((member.listener.id, record.trial.block))
    is_quiet = answers.set_index(["listener", "block"]).index.isin(blocks[True] - blocks[False])
    parts = {"": answers} if is_quiet.all() else {"": answers[~is_quiet], " in quiet": answers[is_quiet]}
    asked: list[TestResults] = [
        QuestionResults(
            f"{test.name} {name}{where}",
            question.text,
            question.options,
            question.slider,
            own,
            question.number_between,
        )
        for name, question in test.questions.items()
        for where, rows in parts.items()
        if len(own := rows[rows["question"] == name])
    ]
    own = test.core.results(tables) if any(map(len, tables.values())) else []
    return [own] if isinstance(own, TestResults) else list(own), asked


def _absences(
    tests: Sequence[WithInterludes], unreported: Sequence[str], members: Sequence[Member]
) -> Iterator[str]:
    """Every test that is planned or stored has a section, or is named here."""
    begun = dict.fromkeys(stored.test for member in members for stored in member.trials)
    if waiting := [f"“{name}”" for name in unreported if name not in begun]:
        yield f"No listener in this report has begun test {listing(waiting, most=len(waiting))}."
    for name in begun:
        if name in unreported:
            yield f"Test “{name}” has given nothing to analyse. The export has its trials."
        elif name not in (HEADPHONE_CHECK, *(test.name for test in tests)):
            yield f"Test “{name}” is no longer in the study file, and is left out. The export has its trials."


def _objective(study: Study, scores: pd.DataFrame) -> ObjectiveResults:
    described = {row: text for m in study.metrics for row, text in m.rows.items()}
    scored = set(scores["metric"]) - {_INVERSION_ERROR}
    names = [name for name in described if name in scored]
    return ObjectiveResults(scores, {name: Measure(*described[name]) for name in names})


def _inversion_notices(study: Study, scores: pd.DataFrame) -> list[str]:
    errors_db = (
        scores[scores["metric"] == _INVERSION_ERROR].groupby("condition", sort=False)["value"].median()
    )
    return [
        f"The SII-weighted SNR of {methods.label_of(study, name)} is uncertain: phase inversion left an error of "
        f"{error_db:.0f} dB."
        for name, error_db in errors_db[errors_db > _TRUSTED_ERROR_DB].items()
    ]


def _conditions(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "condition": name,
            "label": methods.label_of(study, name),
            "description": methods.condition_text(study, name),
            **{factor: study.file.conditions[name].levels.get(factor, "") for factor in study.file.factors},
        }
        for name in study.conditions
    )
