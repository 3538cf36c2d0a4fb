import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.anova import AnovaRM

from earbench.analysis.plan import Plan, PlannedContrast
from earbench.analysis.report.tables.check_tables import assumption_cautions
from earbench.analysis.results import Measure
from earbench.analysis.sections.planned import planned_parts
from earbench.analysis.statistics.adjustment import critical_t, studentized_range_sf
from earbench.analysis.statistics.anova import anova_table
from earbench.analysis.statistics.assumptions import assumption_checks
from earbench.analysis.statistics.cells import Design, gather_cells
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.linear_model import fit, marginal_means, within_half_width


def long(values):
    values = np.asarray(values, dtype=float)
    names = ["listener", *"abc"[: values.ndim - 1]]
    levels = [[f"{name}{i}" for i in range(size)] for name, size in zip(names, values.shape, strict=True)]
    frame = pd.MultiIndex.from_product(levels, names=names).to_frame(index=False)
    return frame.assign(score=values.ravel()), Design("score", "listener", tuple(names[1:]))


@given(st.lists(st.integers(2, 3), min_size=1, max_size=3), st.integers(3, 6), st.integers(0, 99))
def test_any_within_design_equals_statsmodels(shape, n, seed):
    frame, design = long(np.random.default_rng(seed).normal(size=(n, *shape)))
    ours = anova_table(fit(gather_cells(frame.sample(frac=1, random_state=seed), design))).set_index("effect")
    theirs = AnovaRM(frame, "score", "listener", list(design.within)).fit().anova_table
    assert ours["F"].to_dict() == pytest.approx(theirs["F Value"].to_dict())


@pytest.mark.parametrize(("n_means", "df"), [(3, 1), (3, 19), (8, 4), (40, 13), (5, 5000)])
def test_studentized_range_equals_scipy(n_means, df):
    q = np.array([0.3, 3, 5, 12])
    assert studentized_range_sf(q, n_means, df) == pytest.approx(
        stats.studentized_range.sf(q, n_means, df), abs=1e-9
    )


def test_the_reported_test_holds_its_error_rate_without_sphericity():
    rng = np.random.default_rng(0)
    cells = gather_cells(*long(np.zeros((14, 6))))
    runs = rng.normal(size=(1000, 14, 6)) * [1, 1, 1, 1, 2, 6]
    tests = pd.concat(anova_table(fit(replace(cells, values=values))) for values in runs)
    assert 0.035 < (tests["p_reported"] < 0.05).mean() < 0.07 < (tests["p"] < 0.05).mean()


def test_within_intervals_of_two_levels_are_the_paired_interval_over_root_two():
    values = np.random.default_rng(0).normal(size=(9, 2)) + 50 * np.arange(9)[:, None]
    model = fit(gather_cells(*long(values)))
    low, high = stats.ttest_rel(*values.T).confidence_interval()
    assert within_half_width(model, marginal_means(model, ("a",))["a0",]) == pytest.approx(
        (high - low) / 8**0.5
    )


def test_repeats_are_averaged_and_a_blank_one_is_named():
    frame, design = long(np.random.default_rng(0).normal(size=(5, 3)))
    repeats = pd.concat([frame.assign(score=frame["score"] + 1), frame.assign(score=frame["score"] - 1)])
    repeated = compare(pd.concat([repeats, frame[:1].assign(score=np.nan)]), design, "holm")
    pd.testing.assert_frame_equal(repeated.anova, compare(frame, design, "holm").anova)
    assert "listener0 (a = a0)" in repeated.cautions[0]


def test_tukey_quantiles_for_many_distinct_df_equal_scipy():
    df = np.linspace(4.3, 190, 40)
    expected = stats.studentized_range.isf(0.05, 5, df[[1, 20]]) / 2**0.5
    assert critical_t(df, 5, "tukey")[[1, 20]] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("n", "sds", "bs1534", "test"),
    [
        (20, [1, 1, 1, 9], False, "Greenhouse-Geisser"),
        (12, [1] * 20, False, "Huynh-Feldt"),
        (6, [1] * 20, False, "Greenhouse-Geisser"),
        # ITU-R BS.1534-3: Huynh-Feldt if epsilon > 0.85 and N < K + 30, or if there is no multivariate test.
        (33, [1, 1, 1, 1], True, "Huynh-Feldt"),
        (34, [1, 1, 1, 1], True, "multivariate"),
        (20, [1, 1, 1, 9], True, "multivariate"),
        (4, [1, 1, 1, 1, 1, 9], True, "Huynh-Feldt"),
    ],
)
def test_the_choice_of_the_reported_test(n, sds, bs1534, test):
    values = np.random.default_rng(0).normal(size=(n, len(sds))) * sds
    row = compare(*long(values), "holm", bs1534=bs1534).anova.iloc[0]
    column = {"Greenhouse-Geisser": "p_gg", "Huynh-Feldt": "p_hf", "multivariate": "mv_p"}[test]
    assert (row["reported_test"], row["p_reported"]) == (test, row[column])
    assert stats.f.sf(*row[["reported_F", "reported_df1", "reported_df2"]]) == pytest.approx(row[column])


def test_a_simple_effect_is_the_anova_of_that_level_alone():
    frame, design = long(np.random.default_rng(0).normal(size=(9, 4, 2)))
    simple = compare(frame, design, "holm").simple_effects.set_index(["factor", "by_level"]).loc["a", "b1"]
    alone = compare(frame[frame["b"] == "b1"], design, "holm").anova.iloc[0]
    columns = ["reported_F", "reported_df1", "reported_df2", "p_reported"]
    assert list(simple[columns]) == pytest.approx(list(alone[columns]))


def test_planned_contrasts_are_one_sample_t_tests_in_one_family():
    values = np.random.default_rng(0).normal(size=(9, 3)) + np.array([3, 0, 0])
    weights = [{"a0": 1, "a1": -0.5, "a2": -0.5}, {"a1": 1, "absent": -1}]
    plan = Plan(contrasts=tuple(map(PlannedContrast, ["first", "second"], weights)))
    findings, (table,) = planned_parts(compare(*long(values), "tukey"), plan, Measure("SRT", "dB", False))
    expected, row = stats.ttest_1samp(values @ [1, -0.5, -0.5], 0), table.data.iloc[0]
    assert [row["t"], row["p_adjusted"], row["ci_low"]] == pytest.approx(
        [expected.statistic, 2 * expected.pvalue, expected.confidence_interval().low]
    )
    assert "SRT was higher (worse) with a0 than with the mean of a1 and a2" in findings[0].text
    assert "could not be tested" in findings[1].text


def test_unequal_spread_in_unequal_groups_is_brown_and_forsythes_test_and_is_said():
    small, large = (np.random.default_rng(0).normal(0, sd, n) for sd, n in ((8, 10), (1, 30)))
    frame = long(np.r_[small, large])[0].assign(group=["HI"] * 10 + ["NH"] * 30)
    comparison = compare(frame, Design("score", "listener", between=("group",)), "tukey")
    residuals = np.r_[small - small.mean(), large - large.mean()]
    assert list(assumption_checks(comparison)["p"]) == pytest.approx(
        [stats.shapiro(residuals).pvalue, stats.levene(small, large, center="median").pvalue]
    )
    assert "differs across group" in assumption_cautions(comparison)[0]


def test_rounding_error_is_not_taken_for_variation():
    comparison = compare(*long(np.add.outer([0.1, 0.7, 1e3 / 3], [0.1, 0.2, 0.3])), "tukey")
    assert comparison.anova["p_reported"].isna().all()
    assert comparison.contrasts["p_adjusted"].isna().all()
    assert "no variation" in comparison.cautions[0]


def test_the_multivariate_test_and_tukeys_intervals_equal_r(shared):
    folder = shared / "reference" / "stats"
    expected = json.loads((folder / "mixed_obk.json").read_text())["results"]
    design = Design("score", "listener", ("phase", "hour"), ("treatment",))
    comparison = compare(pd.read_csv(folder / "mixed_obk.csv"), design, "tukey")
    for column in ("pillai", "mv_F", "mv_df1", "mv_df2", "mv_p"):
        assert list(comparison.anova[column]) == pytest.approx([row[column] for row in expected["anova"]])
    lows = [row["lo_tukey"] for row in expected["contrasts"] if row["factor"] == "hour"]
    assert list(comparison.pairs_of("hour")["ci_low_adjusted"]) == pytest.approx(lows, abs=1e-6)
