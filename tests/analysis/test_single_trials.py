import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.formula import parse_formula
from earbench.analysis.statistics.mixed_model import fit_formula, type_three_tests


def analysed(table, model="full"):
    return compare(table, Design("value", "listener", ("condition",), trial_model=model), "tukey")


def test_real_trials_give_lmertests_results(shared):
    table = pd.read_csv(shared / "reference/eeg/two_talker_trials.csv")
    expected = json.loads((shared / "reference/eeg/two_talker_trials.json").read_text())
    of_r = [[each["anova"][0][key] for key in ("F value", "DenDF")] for each in expected]
    for each, wanted in zip(expected, of_r, strict=True):
        found = type_three_tests(fit_formula(table, parse_formula(each["formula"]))).iloc[0]
        assert [found["F"], found["df2"]] == pytest.approx(wanted, rel=1e-3)
    # With no time on task to allow for, the two models of the report are R's first two.
    table = table.rename(columns={"r": "value", "stream": "condition"}).assign(position=1)
    for model, wanted in zip(("andersen2021", "full"), of_r, strict=False):
        found = analysed(table, model).anova.iloc[0]
        assert [found["reported_F"], found["reported_df2"]] == pytest.approx(wanted, rel=1e-3)


def trials(random, listeners=10, count=12):
    listener, block, number = np.indices((listeners, 2, count)).reshape(3, -1)
    table = pd.DataFrame({"listener": listener, "condition": block}).astype(str)
    value = random.normal(0, 0.5, (listeners, 2))[listener, block] + random.normal(size=len(table))
    return table.assign(position=block * count + number, value=value)


def test_a_balanced_design_gives_the_paired_t_test_where_the_papers_model_is_too_hopeful():
    table = trials(np.random.default_rng(2), count=40).assign(position=lambda rows: rows["position"] % 40)
    means = table.pivot_table("value", "listener", "condition")
    paired = stats.ttest_rel(means["0"], means["1"])
    [pair] = analysed(table).contrasts.itertuples()
    assert (pair.t, pair.df, pair.p_adjusted) == pytest.approx((paired.statistic, 9, paired.pvalue), rel=1e-4)
    assert analysed(table, "andersen2021").contrasts["se"].iloc[0] < pair.se / 2


def test_a_planted_effect_is_told_from_fatigue_and_from_passages():
    """Everyone hears the second condition last, and mostly with the passages that give high values."""
    random = np.random.default_rng(3)
    table = trials(random, listeners=16)
    is_second = table["condition"] == "1"
    item = table["position"] % 12 + 12 * (is_second ^ (table["listener"].astype(int) < 4))
    item = item.groupby([table["listener"], is_second]).transform(random.permutation)
    value = (
        0.05 * table["value"] + 0.5 * is_second + 2 * (1 - table["position"] / 24) ** 2 + 0.6 * (item >= 12)
    )
    table = table.assign(value=value, item=item.astype(str))
    assert table.groupby("condition")["value"].mean().diff().iloc[1] < 0
    [pair] = analysed(table).contrasts.itertuples()
    assert pair.ci_low < -0.5 < pair.ci_high and pair.ci_high - pair.ci_low < 0.1


def test_three_listeners_who_agree_by_luck_keep_the_error_of_their_trials():
    """Their means are made equal. Two means of 36 trials then still differ with an error of SD × √(2 / 36)."""
    table = trials(np.random.default_rng(4), listeners=3).assign(position=1)
    cells = table.groupby(["listener", "condition"])["value"]
    table["value"] += np.random.default_rng(5).normal(0, 0.01, len(table)) - cells.transform("mean")
    [pair] = analysed(table).contrasts.itertuples()
    assert (pair.se, pair.df) == pytest.approx((table["value"].std() * np.sqrt(2 / 36), 2), rel=0.05)


def test_too_few_listeners_get_means_and_no_test():
    found = analysed(trials(np.random.default_rng(1), listeners=1))
    assert found.anova.empty and len(found.means) == 2 and "only one listener" in found.cautions[0]
