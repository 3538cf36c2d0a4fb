"""tests/validation holds the numbers to R's. Here are the shapes of tables, and what a study's plan adds."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench import analyze
from earbench.analysis.plan import Plan
from earbench.analysis.results import Measure, Outcome
from earbench.analysis.sections.further_analyses import further_sections
from earbench.analysis.sections.listener_variables import listener_variables
from earbench.errors import EarbenchError
from tests.analysis.listening_results import LISTENERS, audiograms, study_of, words

RNG = np.random.default_rng(2)
WIDE = pd.DataFrame(RNG.normal(-5, 2, (8, 1)) + RNG.normal(0, 0.5, (8, 2)), columns=["test", "retest"])
WIDE = WIDE.round(2).assign(listener=list("abcdefgh"))
LONG = WIDE.melt("listener", var_name="visit", value_name="score")
AGES = pd.Series(RNG.integers(50, 85, len(LISTENERS)), LISTENERS)
SRT = Measure("SRT", "dB", higher_is_better=False)


def srts(name="srt", seed=0):
    """The benefit of wdrc_strong grows by 0.1 dB a year."""
    rng = np.random.default_rng(seed)
    rows = [
        (listener, condition, age / 10 - slope * (age - 50) + rng.normal(0, 0.3))
        for listener, age in AGES.items()
        for condition, slope in (("linear_off", 0), ("wdrc_off", 0), ("wdrc_strong", 0.1))
    ]
    return Outcome(name, pd.DataFrame(rows, columns=["listener", "condition", "value"]), SRT)


def sections_of(plan, *tests):
    study = study_of(*tests)
    by_score = {test.name: replace(plan, test=test.name) for test in tests}
    listeners = study.listeners.assign(age=AGES.to_numpy())
    study = replace(study, listeners=listeners, audiograms=audiograms(), plan=Plan(by_score=by_score))
    return {name + section.folder: section for name, section in further_sections(study)}


def table_of(section, name):
    return next(block.data for block in section.blocks if block.name == name and hasattr(block, "data"))


def test_the_icc_equals_psych(shared):
    expected = json.loads((shared / "reference/stats/icc_srt.json").read_text())["results"]
    tables = analyze(shared / "reference/stats/icc_srt.csv", retest="visit").tables
    theirs = pd.DataFrame(expected["icc"])
    assert list(tables["icc"]["type"]) == list(theirs["type"])
    assert tables["icc"][["icc", "ci_low", "ci_high", "F", "p"]].to_numpy() == pytest.approx(
        theirs[["ICC", "lower bound", "upper bound", "F", "p"]].to_numpy(), rel=1e-8
    )
    assert tables["retest"]["residual_sd"][0] == pytest.approx(expected["residual_sd"])


def test_visits_may_be_names_columns_numbers_or_each_listeners_own_dates(tmp_path):
    changes = WIDE["retest"] - WIDE["test"]
    dates = [f"2025-{month:02}-{day:02}" for month in (3, 11) for day in range(1, 9)]
    for table in (
        LONG,
        WIDE,
        LONG.assign(visit=dates)[::-1],
        LONG.assign(visit=["v2"] * 8 + ["v10"] * 8)[::-1],
    ):
        tables = analyze(table, retest="visit").tables
        assert tables["bland_altman"]["bias"][0] == pytest.approx(changes.mean())
        assert tables["retest"]["within_sd"][0] == pytest.approx(np.sqrt((changes**2).mean() / 2))
    assert "Bland–Altman" in analyze(LONG, tmp_path, retest="visit").report.read_text(encoding="utf-8")


def test_each_condition_has_its_own_reliability_and_a_missing_visit_is_named():
    table = pd.concat(
        [LONG.assign(condition="off"), LONG.assign(condition="on", score=3 * LONG["score"])[1:]]
    )
    analysis = analyze(table.reset_index(drop=True), retest="visit")
    assert list(analysis.tables["retest"]["n"]) == [8, 7]
    assert analysis.tables["icc"]["icc"][0] == analyze(LONG, retest="visit").tables["icc"]["icc"][0]
    assert analysis.sections[0].cautions == ["Left out for on, for lack of a visit: a."]
    assert not analyze(LONG[LONG["listener"] < "c"], retest="visit").tables


@pytest.mark.parametrize("is_absent", [False, True])
def test_an_item_that_one_visit_lacks_is_no_change(is_absent):
    listener, visit, item = np.indices((8, 2, 4)).reshape(3, -1)
    table = pd.DataFrame(
        {
            "listener": listener,
            "visit": np.array(["retest", "test"])[visit],
            "item": np.array([*"abcd"])[item],
        }
    ).assign(score=3.0 * listener + 20 * item + (visit == 0))
    table.loc[0, "score"] = np.nan
    analysis = analyze(table.dropna() if is_absent else table, retest="visit")
    # Every listener scores exactly 1 more at the retest, which the table lists first.
    assert list(analysis.tables["bland_altman"].loc[0, ["bias", "limit_low", "limit_high"]]) == pytest.approx(
        [1] * 3
    )
    assert any("item a of 0" in note for note in analysis.notes)


def test_a_benefit_is_positive_where_lower_is_better(tmp_path):
    table = (
        srts().table.rename(columns={"value": "srt_db"}).assign(age=lambda rows: rows["listener"].map(AGES))
    )
    table = table.assign(age=table["age"].mask(table["condition"] != "wdrc_off"))
    analysis = analyze(table, tmp_path, covariates="age", baseline="linear_off")
    wide = table.pivot(index="listener", columns="condition", values="srt_db")
    line = stats.linregress(AGES, wide["linear_off"] - wide["wdrc_strong"])
    row = analysis.tables["covariates"].set_index("condition").loc["wdrc_strong"]
    assert (row["slope"], row["r"]) == pytest.approx((line.slope, line.rvalue))
    assert (
        "The benefit of wdrc_strong over linear_off in SRT rose by 0.1"
        in analysis.sections[1].findings[0].text
    )
    with pytest.raises(EarbenchError, match="row 1: this listener has another age"):
        analyze(table.assign(age=range(50, 110)), covariates="age")


def test_one_score_for_each_listener_needs_no_factor():
    table = pd.DataFrame({"listener": WIDE["listener"], "score": WIDE["test"], "pta": WIDE["retest"]})
    row = analyze(table, covariates="pta").tables["covariates"].iloc[0]
    assert row["p"] == pytest.approx(stats.pearsonr(WIDE["test"], WIDE["retest"]).pvalue)


def test_a_slope_that_only_the_ceiling_makes_is_called_so():
    log_odds = np.linspace(-1, 3.5, 20)[:, None] + [0, 1]
    right = np.random.default_rng(0).binomial(200, 1 / (1 + np.exp(-log_odds)))
    table = pd.DataFrame(right, columns=["off", "on"]).assign(listener=LISTENERS, pta=np.linspace(70, 10, 20))
    assert (
        "ceiling of the scale may explain it"
        in analyze(table, total=200, covariates="pta").sections[1].findings[0].text
    )


def test_the_better_ears_average_is_known_beside_a_deaf_ear_and_an_own_one_comes_first():
    rows = [
        (listener, ear, hz, np.nan if (listener, ear, hz) == ("L01", "right", 4000) else level + hz / 1000)
        for listener in LISTENERS[:3]
        for ear, level in (("left", 40), ("right", 20))
        for hz in (250, 500, 1000, 2000, 4000)
    ]
    study = study_of()
    study = replace(
        study,
        audiograms=pd.DataFrame(rows, columns=["listener", "ear", "frequency_hz", "threshold_db_hl"]),
        listeners=study.listeners.assign(pta=[np.nan, np.nan, 7] + [np.nan] * 17),
    )
    assert list(listener_variables(study)["pta"].dropna()) == [21.875, 41.875, 7]


def test_a_plan_adds_covariates_a_formula_and_a_retest():
    formula = "score ~ condition * age + (1|listener)"
    plan = Plan(
        covariates=("age", "pta", "sex"), formula=formula, retests=(("srt", "again"),), post_hoc=("formula",)
    )
    sections = sections_of(plan, srts(), srts("again", 1))
    assert table_of(sections["srt_covariates"], "covariates")["slope"][1] == pytest.approx(0.1, abs=0.02)
    assert "No simulated listener has a value of sex" in sections["srt_covariates"].cautions[-1]
    centred = srts().table.assign(age=lambda rows: rows["listener"].map(AGES - AGES.mean()))
    expected = analyze(centred.rename(columns={"value": "score"}), formula=formula).tables["anova"]["F"]
    assert list(table_of(sections["srt_formula"], "anova")["F"]) == pytest.approx(list(expected), rel=1e-4)
    assert all(finding.text.startswith("Post hoc: ") for finding in sections["srt_formula"].findings)
    assert list(table_of(sections["srt_retest"], "retest")["within_sd"]) == pytest.approx([0.3] * 3, abs=0.15)


def test_a_formula_on_word_scores_is_binomial_and_keeps_quiet_apart():
    test = words()
    sections = sections_of(Plan(covariates=("age",), formula="score ~ aid * nr + (1|listener)"), test)
    assert list(table_of(sections[f"{test.name}_quiet_formula"], "anova")["effect"]) == [
        "aid",
        "nr",
        "aid:nr",
    ]
    assert "log_likelihood" in table_of(sections[f"{test.name}_formula"], "model")
    assert "p_log_odds" in table_of(sections[f"{test.name}_covariates"], "covariates")
    [section] = sections_of(Plan(formula="score ~ years + (1|listener)"), srts()).values()
    assert "nor any listener has a value of years" in section.cautions[0]
