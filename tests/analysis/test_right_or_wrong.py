"""Expected values come from R (shared/reference/stats), from limits that are known by analysis, and from SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

from earbench import analyze
from earbench.analysis.plan import Plan
from earbench.analysis.results import Measure, Outcome, StudyResults
from earbench.analysis.sections.outcome import outcome_sections
from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.linear_model import marginal_means, within_half_width
from earbench.analysis.statistics.shares import rationalised_arcsine
from earbench.errors import EarbenchError

FORMULA = "~ condition + (1|listener)"


def lists(log_odds, words=50, listeners=12, seed=0, snrs=(0,), sd=0.4):
    """Simulated listeners' lists; `log_odds` are those of each condition at an SNR of 0."""
    rng = np.random.default_rng(seed)
    rows = [
        (
            f"L{listener:02}",
            name,
            snr,
            rng.binomial(words, expit(own + mean + snr / 4 + rng.normal(0, sd))),
            words,
        )
        for listener, own in enumerate(rng.normal(0, 0.8, listeners))
        for name, mean in log_odds.items()
        for snr in snrs
    ]
    table = pd.DataFrame(rows, columns=["listener", "condition", "snr", "correct", "words"])
    return table if len(snrs) > 1 else table.drop(columns="snr")


def single_answers(table):
    rows = table.loc[table.index.repeat(table["words"])]
    is_right = rows.groupby(level=0).cumcount() < rows["correct"]
    return rows.assign(correct=is_right.astype(int).to_numpy()).drop(columns="words").reset_index(drop=True)


def overall(table):
    return table[(table["factor"] == "condition") & (table["by"] == "")]


@pytest.mark.parametrize("case", ["glmm_cpc1_words", "glmm_binary_no_interaction"])
def test_a_formula_equals_glmer(shared, case):
    reference = json.loads((shared / f"reference/stats/{case}.json").read_text())
    tables = analyze(shared / f"reference/stats/{case}.csv", **reference["design"]).tables
    expected = {
        name: pd.DataFrame(rows) for name, rows in reference["results"].items() if isinstance(rows, list)
    }
    assert tables["model"]["log_likelihood"][0] == pytest.approx(
        reference["results"]["log_likelihood"], abs=1e-4
    )
    variances = tables["variances"].set_index("group").loc[expected["variances"]["group"]]
    for ours, theirs in [
        (variances["variance"], expected["variances"]["variance"]),
        (tables["anova"][["chi2", "df1"]], expected["anova"][["chi2", "df"]]),
        (np.log(tables["anova"]["p"]), np.log(expected["anova"]["p"])),
        (overall(tables["means"])[["mean", "se"]], expected["emmeans"][["emmean", "SE"]]),
        (
            overall(tables["contrasts"])[["estimate", "se", "p_adjusted"]],
            expected["contrasts"][["estimate", "SE", "p.value"]],
        ),
    ]:
        assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), rel=2e-4, abs=1e-4)


def test_by_default_the_ceiling_makes_no_interaction(shared):
    path = shared / "reference/stats/glmm_binary_no_interaction.csv"
    default = analyze(path).tables
    linear = analyze(
        path, family="gaussian", formula="correct ~ condition * factor(snr) + (1|listener) + (1|word)"
    )
    assert linear.tables["anova"]["p"].iloc[-1] < 0.05 < default["anova"]["p_reported"].iloc[-1]
    observed = 100 * pd.read_csv(path).groupby("condition")["correct"].mean()
    assert list(overall(default["means"])["mean"]) == pytest.approx(list(observed), abs=0.5)


def test_with_very_many_words_the_tests_are_those_of_the_anova_on_log_odds():
    table = lists({"off": 0, "on": 0.4}, words=200_000, snrs=(-4, 0, 4))
    exact = table.assign(score=logit(table["correct"] / table["words"])).drop(columns=["correct", "words"])
    ours, theirs = (analyze(each).tables["anova"].set_index("effect") for each in (table, exact))
    columns = ["F", "df1", "df2", "p_gg", "p_hf"]
    assert list(ours.loc["condition:snr", columns]) == pytest.approx(
        list(theirs.loc["condition:snr", columns]), 2e-3
    )
    pair = analyze(table.query("snr == 0")).tables["contrasts"].iloc[0]
    paired = stats.ttest_rel(
        *exact.query("snr == 0").pivot(index="condition", columns="listener")["score"].to_numpy()
    )
    # In mid-range, angles are nearly linear in the log odds.
    assert (pair["t"], pair["df"]) == pytest.approx((paired.statistic, 11), rel=0.02)


def test_listeners_who_differ_in_their_benefit_leave_the_error_rate_near_5_percent():
    """benchmarks/word_error_rate.py measures it closely."""
    design, rejected = Design("score", "listener", ("condition",), total="words"), 0
    for seed in range(100):
        table = lists({"off": 2.3, "on": 2.3}, seed=seed, sd=0.5)
        rejected += (
            compare(table.assign(score=2 * table["correct"]), design, "tukey").anova["p_reported"][0] < 0.05
        )
    assert 1 <= rejected <= 10


@pytest.mark.parametrize("seed", range(4))
def test_intervals_stay_on_the_scale_and_agree_with_p(seed):
    table = lists({"a": 4.5, "b": 3.7, "c": -4, "d": 3}, words=20, listeners=5, seed=seed)
    tables = analyze(table.drop(index=[1] * (seed % 2)), contrasts="a=1,b=-1/2,d=-1/2").tables
    means, pairs = tables["means"], tables["contrasts"]
    assert ((means["ci_low"] > 0) & (means["ci_low"] < means["mean"]) & (means["ci_high"] < 100)).all()
    assert pairs[["ci_low_adjusted", "ci_high_adjusted"]].abs().max().max() <= 100
    assert list(pairs["ci_low_adjusted"] * pairs["ci_high_adjusted"] > 0) == list(pairs["p_adjusted"] < 0.05)
    for rows in (pairs, tables["planned_contrasts"]):
        assert list(rows["ci_low"] * rows["ci_high"] > 0) == list(rows["p"] < 0.05)
    assert tables["planned_contrasts"]["estimate"][0] == pytest.approx(means["mean"] @ [1, -0.5, 0, -0.5])


@pytest.mark.parametrize("formula", [None, f"cbind(correct, words - correct) {FORMULA}"])
def test_a_condition_with_every_answer_right_is_clearly_the_better_one(formula):
    analysis = analyze(lists({"off": 0.5, "on": 30}), formula=formula)
    assert analysis.tables["contrasts"]["p"][0] < 0.002
    assert any("half an answer" in caution for caution in analysis.sections[0].cautions)


def test_a_small_panel_does_not_lose_its_largest_benefit_at_the_ceiling():
    """Everyone gains at least 3 words of 50, and a paired t test of the counts gives p = .007."""
    wide = {"off": [38, 44, 29, 47, 41, 35], "mid": [40, 45, 35, 47, 44, 40], "on": [50] * 6}
    table = (
        pd.DataFrame(wide, [*"ABCDEF"])
        .rename_axis("listener")
        .melt(ignore_index=False, value_name="score")
        .reset_index()
    )
    design = Design("score", "listener", ("variable",), total="words")
    found = compare(table.assign(score=2 * table["score"], words=50), design, "tukey")
    assert found.contrasts.query("a == 'off' and b == 'on'")["p_adjusted"].item() < 0.02
    assert found.anova["p_reported"].item() < 0.01
    mean = marginal_means(found.model, ("variable",))["on",]
    bar = found.model.ends(mean.mean, within_half_width(found.model, mean))
    assert bar == pytest.approx(tuple(found.means.iloc[-1][["ci_low", "ci_high"]])) and bar[0] > 90


def test_a_condition_that_everyone_fails_or_passes_alike_shows_no_difference():
    assert analyze(lists({"off": 30, "on": 30})).tables["contrasts"]["p"][0] > 0.9


def test_listeners_who_happen_to_tie_still_leave_the_binomial_error():
    def tables(off, on):
        rows = {"listener": [*"ABC"] * 2, "condition": ["off"] * 3 + ["on"] * 3, "correct": off + on}
        return analyze(pd.DataFrame(rows).assign(total=4)).tables

    assert tables([4, 2, 4], [3, 3, 3])["means"]["se"][1] == pytest.approx(
        100 * np.sqrt(0.75 * 0.25 / 12), rel=0.05
    )
    for off, on in (([2, 2, 2], [3, 3, 3]), ([1, 2, 3], [1, 2, 3])):
        [pair] = tables(off, on)["contrasts"].itertuples()
        assert pair.p > 0.2 and pair.ci_low < -20 and pair.ci_high > 20


def test_longer_lists_at_the_ceiling_are_no_benefit():
    short, long = (lists({name: 3.5}, words, 300, sd=0) for name, words in (("a", 5), ("b", 200)))
    assert abs(analyze(pd.concat([short, long], ignore_index=True)).tables["contrasts"]["estimate"][0]) < 1.5


def test_groups_have_their_own_means():
    table = pd.concat(
        lists({"off": mean, "on": mean + 0.5}, seed=seed)
        .assign(group=name)
        .assign(listener=lambda t: t.listener + t.group)
        for seed, (name, mean) in enumerate({"HI": -0.5, "NH": 2.5}.items())
    ).reset_index(drop=True)
    tables = analyze(table, between="group").tables
    means = tables["means"].query("factor == 'condition' and by == 'group'")
    assert list(means["mean"]) == pytest.approx(
        list(2 * table.groupby(["group", "condition"])["correct"].mean()), abs=1
    )
    assert list(tables["anova"]["p_reported"] < 0.01) == [True, True, False]
    assert tables["anova"]["df2"].max() <= 22


def test_every_way_to_write_the_answers_gives_the_same_result():
    table = lists({"off": 0, "on": 1}, words=8, listeners=6)
    singles, percent = single_answers(table), table["correct"] * 12.5
    expected = analyze(table).tables["contrasts"]
    for other, options in [
        (singles, {}),
        (singles.astype({"correct": bool}), {}),
        (singles.assign(trials=singles.index % 8 + 1), {}),
        (singles.rename(columns={"correct": "score"}).replace({"score": {1: "yes", 0: "No"}}), {}),
        (table.assign(wrong=8 - table["correct"]).drop(columns="words"), {}),
        (table.set_axis(["listener", "condition", "words_correct", "words_total"], axis=1), {}),
        (table.assign(percent_correct=percent.round()).drop(columns="correct"), {}),
        (table.assign(score=percent).drop(columns=["correct", "words"]), {"total": 8}),
        (table.assign(score=percent / 100).drop(columns=["correct", "words"]), {"total": 8}),
        (table.pivot(index="listener", columns="condition", values="correct"), {"total": 8}),
    ]:
        pd.testing.assert_frame_equal(analyze(other, **options).tables["contrasts"], expected, rtol=1e-6)
    expected = analyze(singles, formula=f"correct {FORMULA}").tables["anova"]["chi2"][0]
    for left in (
        "cbind(correct, words - correct)",
        "cbind(correct, 8 - correct)",
        "cbind(correct, wrong)",
        "correct",
    ):
        found = analyze(
            table.assign(wrong=8 - table["correct"]), formula=f"{left} {FORMULA}", family="binomial"
        )
        assert found.tables["anova"]["chi2"][0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"correct": 51}, {}, "row 3: 'correct' is below 0, or more than all"),
        ({"correct": 2.5}, {}, "row 3: 'correct' gives no whole number"),
        ({"words": np.nan}, {}, "row 3: the number of answers must be a whole number"),
        ({}, {"family": "poisson"}, "no family 'poisson'"),
        ({}, {"scale": "arcsine"}, "no scale 'arcsine'"),
        ({}, {"total": "sentences"}, "no column 'sentences'"),
        ({}, {"formula": f"cbind(correct, words) {FORMULA}"}, r"Write cbind\(correct, words - correct\)"),
        ({}, {"formula": f"cbind(correct, words - wrong) {FORMULA}"}, "expected correct"),
        ({}, {"formula": f"cbind(correct, words - correct) {FORMULA}", "family": "gaussian"}, "are binomial"),
    ],
)
def test_impossible_counts_and_options_are_refused(change, options, message):
    table = lists({"off": 0, "on": 1}).astype({"correct": float, "words": float})
    for column, value in change.items():
        table.loc[3, column] = value
    with pytest.raises(EarbenchError, match=message):
        analyze(table, **options)


def test_a_slip_among_single_answers_is_refused():
    table = single_answers(lists({"off": 0, "on": 1}, words=8))
    table.loc[3, "correct"] = 11
    with pytest.raises(EarbenchError, match="row 3: 'correct' is 0 or 1 in most rows"):
        analyze(table)


def test_counts_without_a_total_are_not_guessed_at():
    table = lists({"off": 0, "on": 1}).drop(columns="words")
    assert "is analysed as it is" in analyze(table).notes[0]
    with pytest.raises(EarbenchError, match="`total`"):
        analyze(table, family="binomial")


def test_a_count_of_incorrect_answers_is_not_called_better():
    table = lists({"off": 0, "on": 1}).rename(columns={"correct": "incorrect"})
    assert "better" not in repr(analyze(table, dv="incorrect", total="words"))


def test_a_covariate_that_never_errs_is_refused():
    table = single_answers(lists({"off": 0, "on": 1}, words=3))
    with pytest.raises(EarbenchError, match="no finite estimate"):
        analyze(
            table.assign(x=2 * table["correct"] + table.index / 100), formula="correct ~ x + (1|listener)"
        )


def test_rationalised_arcsine_units():
    # By Studebaker's definition, half right is 50, and very long lists reach −23 and 123.
    assert rationalised_arcsine([25, 0, 1e12], [50, 1e12, 1e12]) == pytest.approx([50, -23, 123], abs=1e-3)
    table = lists({"off": 1, "on": 2})
    expected = stats.ttest_rel(*rationalised_arcsine(table["correct"], 50).reshape(-1, 2).T)
    analysis = analyze(single_answers(table), scale="RAU")
    assert analysis.tables["contrasts"]["t"][0] == pytest.approx(expected.statistic)
    assert "RAU" in analysis.findings[0].text


@pytest.mark.parametrize(
    ("log_odds", "listeners", "scale"),
    [
        ({"a": 0, "b": 2}, 12, "logit"),
        ({"b": 2}, 12, "logit"),
        ({"a": 0, "b": 2}, 12, "rau"),
        ({"b": 2}, 1, "logit"),
    ],
)
def test_an_outcome_is_tested_against_guessing(log_odds, listeners, scale):
    table = lists(log_odds, words=16, listeners=listeners).rename(columns={"words": "total"})
    outcome = Outcome("abx", table, Measure("discrimination", "%"), "binomial", chance=0.5)
    study = StudyResults("", pd.DataFrame({"condition": list(log_odds)}), plan=Plan(scale=scale))
    [section] = outcome_sections(outcome, study)
    tables = {block.name: getattr(block, "data", None) for block in section.blocks}
    assert list(tables["chance"]["p_adjusted"] < 0.05) == [name == "b" and listeners > 1 for name in log_odds]
    first = tables["chance_listeners"].iloc[0]
    assert first["p"] == pytest.approx(stats.binomtest(first["correct"], 16, alternative="greater").pvalue)
    assert "did clearly better than guessing" in section.findings[0].text
