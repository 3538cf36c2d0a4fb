import shutil
from pathlib import Path

import pandas as pd
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.session.panel import Panel
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study
from earbench.study.listeners.frozen_plan import plan_records, reported_plan
from tests.study.test_listeners import edit, take_part

TEST = '[conditions.on]\nprocessor = "wiener"\n[tests.q]\ntype = "mushra"\n'
FIRST = "[analysis.contrasts.first]\nweights = { on = 1, off = -1 }\n"
LATER = "[analysis.contrasts.later]\nweights = { on = -2, off = 2 }\n"


def reported(path):
    study = Study(path)
    plan, notices, paragraphs = reported_plan(study, Panel(study.data, "listeners").members())
    return plan, " ".join(notices), " ".join(paragraphs)


def statuses(plan, score="q"):
    return {contrast.name: contrast.status for contrast in plan.of(score).contrasts}


def test_what_is_added_later_is_post_hoc_in_the_report(write_study):
    path = write_study(TEST + FIRST + '[analysis]\ncovariates = "age"\n')
    for name, age in (("a", 60), ("b", 70), ("c", 75)):
        take_part(path, name, variables={"age": age})
    edit(path, FIRST, LATER + "[analysis.screening]\nreference_below = false\nmid_anchor_above = false\n")
    assert "will call this post hoc" in earbench.check(path)[-2]
    report = earbench.report(path)
    page = report.read_text(encoding="utf-8")
    for text in (
        "Planned contrast “first”",
        "Post hoc contrast “later”",
        "screening.reference_below went from 90 to off",
        "rule of the frozen plan would have excluded",
        "with 3 listeners enrolled",
    ):
        assert text in page
    assert list(pd.read_csv(report.parent / "q/post_hoc_contrasts.csv")["contrast"]) == ["later"]
    assert list(pd.read_csv(report.parent / "q_covariates/listener_benefits.csv")["age"][:3]) == [60, 70, 75]


def test_a_change_that_is_undone_leaves_its_trace_and_can_get_a_reason(write_study):
    path = write_study(TEST + FIRST)
    earbench.enrol(path, "a")
    assert reported(path)[2].endswith("It has not changed since.")
    edit(path, FIRST, FIRST + '[analysis]\nadjust = "none"\n')
    assert reported(path)[1] == "The analysis plan was changed post hoc: adjust none was added."
    assert earbench.amend(path, "A reviewer asked") == ["analysis plan: adjust none was added"]
    edit(path, 'adjust = "none"', "")
    plan, notices, methods = reported(path)
    assert "and changed back" in notices
    assert methods.count("adjust none was added") == methods.count("Reason: A reviewer asked") == 1
    assert statuses(plan) == {"first": "planned"}


def test_pilots_freeze_nothing_and_a_withdrawal_thaws_nothing(write_study):
    path = write_study(TEST)
    earbench.enrol(path, "pilot", pilot=True)
    path = write_study(TEST + FIRST)
    earbench.enrol(path, "a")
    earbench.withdraw(path, "a")
    path = write_study(
        TEST + FIRST + LATER + '[analysis.equivalence.q]\nbaseline = "off"\nmargin = 5', 'metrics = "snr"\n'
    )
    earbench.enrol(path, "b")
    plan = reported(path)[0]
    assert statuses(plan) == {"first": "planned", "later": "post hoc"}
    assert statuses(plan, "snr") == {"first": "post hoc", "later": "post hoc"}
    assert plan.of("q").equivalence.status == "post hoc"


def test_of_a_released_study_no_more_is_claimed_than_is_known(tmp_path):
    path = shutil.copytree(Path(__file__).parents[1] / "stored/study", tmp_path / "study") / "study.toml"
    first, second, *_ = Study(path).file.conditions
    path.write_text(
        f"{path.read_text()}\n[analysis.contrasts.c]\nweights = {{ {first} = 1, {second} = -1 }}\n"
    )
    for _ in range(2):
        plan, notices, methods = reported(path)
        assert {c.status for own in plan.by_score.values() for c in own.contrasts} == {"declared"}
        assert not notices
        assert "it is not known which" in methods
        earbench.enrol(path, "new")
    assert [record["frozen"] for record in plan_records(Study(path))] == [False]


def test_tests_that_repeat_at_a_later_visit_are_retests(write_study):
    tests = (
        TEST
        + '[tests.again]\ntype = "mushra"\nvisit = 2\n[tests.other]\ntype = "mushra"\nvisit = 3\nitems = 1\n'
    )
    assert plan_of(Study(write_study(tests))).retests == (("q", "again"),)
    assert plan_of(Study(write_study(tests + '[analysis]\nretest = [["q", "other"]]'))).retests == (
        ("q", "other"),
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('formula = "score ~ condition"', "no random effect"),
        ('formula = "age ~ condition + (1|listener)"', "Write score there"),
        ('formula = "score ~ Age + (1|listener)"', "Write age for Age"),
        ('formula.qq = "score ~ condition + (1|listener)"', "'qq' is no listening test"),
        ('retest = [["q", "r"]]', "'r' is no listening test"),
    ],
)
def test_a_faulty_plan_is_not_frozen(write_study, keys, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.enrol(write_study(f"{TEST}[analysis]\n{keys}"), "a")


def test_the_preregistration_has_design_plan_and_power(write_study, tmp_path):
    plan = '[analysis]\nlisteners = 10\ncovariates = "pta"\n[analysis.power.q]\neffect = 12\n'
    path, file = write_study(TEST + FIRST + plan, 'title = "<b>A*B"\n'), tmp_path / "plan.md"
    earbench.check(path, preregistration=file)
    text = file.read_text(encoding="utf-8")
    expected = earbench.power(path).table["power"][0]
    for part in (
        r"# Pre-registration: \<b>A\*B",
        "No listener is enrolled.",
        "Test q (mushra, visit 1)",
        "Planned contrast “first”",
        "regressed on pta",
        "on is 12 points better than off",
        f"| on differs from off | {expected:.2f} |",
        path.read_text().strip(),
    ):
        assert part in text
    with pytest.raises(EarbenchError, match="exists"):
        earbench.check(path, preregistration=file)
