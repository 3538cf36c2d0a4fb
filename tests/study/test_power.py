"""Expected power comes from the noncentral t distribution, and expected claims from the report itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench import init, power
from earbench.analysis.plan import Equivalence, Plan, PlannedContrast
from earbench.analysis.results import Measure, StudyResults
from earbench.analysis.sections.conditions import compare_conditions
from earbench.analysis.statistics.cells import Design
from earbench.errors import EarbenchError
from earbench.listening.test_types import matrix
from earbench.study.power.claims import Claims

SECOND = '[conditions.on]\nprocessor = "wiener"\n'
TESTS = {
    "mushra": '[tests.t]\ntype = "mushra"\nitems = 2\n',
    "words": '[tests.t]\ntype = "words"\nsnr_db = [-6, 0]\n',
    "paired": '[tests.t]\ntype = "paired"\nitems = 2\nrepeats = 10\n',
    "matrix": '[tests.t]\ntype = "matrix"\nresponse = "open"\n',
}


@pytest.fixture(autouse=True)
def _few_tracks(monkeypatch):
    monkeypatch.setattr(matrix, "_TRACKS", 80)


def paired_t_power(effect, sd, n):
    limit, shift = stats.t.ppf(0.975, n - 1), effect / sd * n**0.5
    return stats.nct.sf(limit, n - 1, shift) + stats.nct.sf(limit, n - 1, -shift)


@pytest.mark.parametrize(
    ("kind", "effect", "effect_sd", "retest_sd", "trial_variance"),
    [
        ("mushra", 6, 5, 8, 2 * 8**2 / 2),  # two items
        ("words", 6, 4, 0, 2 * 100**2 * (0.25 - 0.1**2) / 100),  # 100 words, at 50 ± 10 %
        ("paired", 15, 10, 0, 100**2 * (0.8 - 0.15**2 - 0.1**2) / 20),  # 20 choices, a fifth of them ties
        ("matrix", 0.8, 0.8, 0.5, 2 * (0.5**2 + 0.36**2)),  # see benchmarks/matrix_precision.py
    ],
)
def test_two_conditions_have_the_power_of_the_paired_t_test(
    write_study, kind, effect, effect_sd, retest_sd, trial_variance
):
    options = {"effect_sd": effect_sd, "retest_sd": retest_sd, "listeners": [10], "runs": 500}
    study = write_study(SECOND + TESTS[kind])
    expected = paired_t_power(effect, (effect_sd**2 + trial_variance) ** 0.5, 10)
    assert power(study, effect=effect, **options).table["power"][0] == pytest.approx(expected, abs=0.06)
    assert power(study, effect=0, **options).table["power"][0] == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("adjust", ["tukey", "hochberg"])
def test_claims_are_those_of_the_report(adjust):
    names, random = ["a", "b", "c"], np.random.default_rng(1)
    contrast = PlannedContrast("c", {"a": -0.5, "b": -0.5, "c": 1})
    plan = Plan(adjust, (contrast,), Equivalence("a", 2))
    listeners = pd.DataFrame({"listener": list("0123456"), "group": list("xyxyxyx")})
    study = StudyResults("", pd.DataFrame({"condition": names}), listeners=listeners, plan=plan)
    seen = []
    for scores in random.normal([0, 0, 1.2], 1, (4, 7, 3)):
        long = pd.DataFrame(scores, listeners["listener"], names).melt(
            var_name="condition", ignore_index=False
        )
        comparison = compare_conditions(long.reset_index(), study, Design("value", "listener"), adjust, plan)
        tables = {table.name: table.data for table in comparison.tables(Measure("score"))}
        p = [
            comparison.by_condition.pairs_of("condition")["p_adjusted"].iloc[1],
            tables["planned_contrasts"]["p_adjusted"].iloc[0],
            tables["equivalence"]["p_equivalent"].iloc[1],
        ]
        p += list(tables["anova"]["p_reported"])
        claims = Claims(names, "c", "a", ["x", "y"], plan, {"condition": names}, [0, 1, 2], True, False)
        seen.append(claims.made(scores))
        assert seen[-1] == [each < 0.05 for each in p]
    assert 0 < np.mean(seen) < 1


def test_the_session_counts_breaks_and_visits(write_study):
    def session(extra):
        rest = f'{SECOND}{TESTS["paired"]}{extra}[tests.pause]\ntype = "pages"\nvisit = 2\nwait_s = 120\n'
        return power(write_study(rest), listeners=[4], runs=100).session.set_index("visit")["minutes"]

    plain, rested = session(""), session("break_every = 5\nbreak_s = 180\n")
    assert (rested[1] - plain[1], plain[2]) == pytest.approx((3, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "tt"}, "Did you mean 't'"),
        ({"baseline": "of"}, "Did you mean 'off'"),
        ({"condition": "on", "baseline": "on"}, "Name two"),
        ({"listeners": [1]}, "from 2"),
        ({"effect": float("nan")}, "-100 to 100 points"),
        ({"runs": 10**9}, "`runs`"),
    ],
)
def test_refusals(write_study, options, message):
    with pytest.raises(EarbenchError, match=message):
        power(write_study(SECOND + TESTS["mushra"]), **options)


def test_one_effect_is_not_read_in_two_units(write_study):
    with pytest.raises(EarbenchError, match="`test`"):
        power(write_study(SECOND + TESTS["mushra"] + '[tests.srt]\ntype = "matrix"\n'), effect=1)


def test_tests_that_set_a_fitting_count_in_the_session(tmp_path):
    result = power(init(tmp_path, "ni2023"), listeners=[4], runs=100)
    assert list(result.session["test"]) == ["comfort", "tuning", "blind", "words"]
    assert (result.session["minutes"] > 2).all() and set(result.table["test"]) == {"blind", "words"}


FACTORIAL = '[factors]\naid = ["A", "B"]\nnr = ["no", "yes"]\n' + "".join(
    f'[conditions.{aid}{nr}]\nprocessor = "unprocessed"\nlevels = {{ aid = "{aid}", nr = "{nr}" }}\n'
    for nr in ("yes", "no")
    for aid in "AB"
)


def f_power(shift, df1, df2):
    return stats.ncf.sf(stats.f.isf(0.05, df1, df2), df1, df2, shift)


def test_effects_and_interactions_have_the_power_of_the_noncentral_f(write_study):
    study = write_study(FACTORIAL + TESTS["mushra"] + "[groups.NH]\n[groups.HI]")
    benefits = {"Ayes": 2, "Byes": 8, "HI/Ayes": 8, "HI/Byes": 14, "HI": -10}
    table = power(
        study, benefits=benefits, effect_sd=4, retest_sd=8, listener_sd=7, listeners=[12], runs=400
    ).table
    cell_variance = 4**2 / 2 + 8**2 / 2
    expected = {
        "main effect of group": f_power(12 * ((10 - 3) / 2) ** 2 / (7**2 + cell_variance / 20), 1, 10),
        "main effect of aid": f_power(12 * 3**2 / cell_variance, 1, 10),
        "main effect of nr": f_power(12 * 8**2 / cell_variance, 1, 10),
        "interaction of group × aid": 0.05,
        "interaction of group × nr": f_power(12 * 3**2 / cell_variance, 1, 10),
        "interaction of aid × nr": f_power(12 * 3**2 / cell_variance, 1, 10),
        "interaction of group × aid × nr": 0.05,
    }
    assert table.set_index("claim")["power"][1:].to_dict() == pytest.approx(expected, abs=0.06)
    for options, message in [
        ({"benefits": {"Cyes": 1}}, "'Cyes' is no condition"),
        ({"benefits": {"HI": 1}}, "`listener_sd`"),
        ({"benefits": {"Ayes": 1}, "effect": 1}, "exclude each other"),
    ]:
        with pytest.raises(EarbenchError, match=message):
            power(study, **options)
