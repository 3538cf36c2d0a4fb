"""Expected values are R's, SciPy's and statsmodels'."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.weightstats import ttost_paired

from earbench.analysis.plan import Equivalence
from earbench.analysis.results import Measure
from earbench.analysis.sections.equivalence import equivalence_parts
from earbench.analysis.sections.ranks import rank_tables
from earbench.analysis.statistics import bootstrap
from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.rank_tests import friedman, pairwise_rank_tests

pytestmark = pytest.mark.filterwarnings("error")
DESIGN = Design("score", "listener", within=("condition",))
SCORE = Measure("score", "points")


def comparison_of(**columns):
    wide = pd.DataFrame(columns).rename(index="L{:02}".format).rename_axis("listener").reset_index()
    return compare(wide.melt("listener", var_name="condition", value_name="score"), DESIGN, "tukey")


def test_rank_tests_equal_r(shared):
    path = shared / "reference/stats/ranks_ambisonics_one_item.csv"
    r = json.loads(path.with_suffix(".json").read_text())["results"]
    tables = rank_tables(compare(pd.read_csv(path), DESIGN, "tukey"), "condition", SCORE)
    for table, rows in zip(tables, [[r["friedman"]], r["wilcoxon"]], strict=False):
        expected = pd.DataFrame(rows).replace({None: np.nan}).infer_objects()
        pd.testing.assert_frame_equal(
            table.data[expected.columns], expected, check_dtype=False, rtol=1e-8, atol=0
        )


@pytest.mark.parametrize("steps", [3, 10, 10**6])
def test_rank_tests_equal_scipy_and_rounding_error_breaks_no_tie(steps):
    whole = np.random.default_rng(steps).integers(0, steps, (12, 3)).astype(float)
    assert friedman(whole)["p"][0] == pytest.approx(stats.friedmanchisquare(*whole.T).pvalue)
    pair = pairwise_rank_tests(whole / 10 + 0.7, list("xyz"), "holm").iloc[0]
    x, y = whole.T[:2]
    assert pair["p"] == pytest.approx(stats.wilcoxon(x, y, method="asymptotic", correction=True).pvalue)
    assert pair["p_sign"] == pytest.approx(stats.binomtest(sum(x > y), sum(x != y)).pvalue)
    exact = stats.wilcoxon(x, y, method="exact").pvalue if steps > 10 else np.nan
    assert pair["p_exact"] == pytest.approx(exact, nan_ok=True)


def test_equal_scores_have_no_test_and_a_listener_who_is_left_out_is_named():
    scores = [1.0, 2, 3, 4, 5, 6]
    test, pairs, means = rank_tables(comparison_of(x=scores, y=[*scores[:5], np.nan]), "condition", SCORE)
    assert np.isnan([test.data["p"][0], pairs.data["p"][0], pairs.data["p_sign"][0]]).all()
    assert "L05" in test.note and list(means.data["n"]) == [5, 5]


def test_resampled_medians_are_those_of_the_resamples():
    rng = np.random.default_rng(1)
    values, owners, counts = rng.integers(0, 30, 20), np.arange(20) % 6, bootstrap.draws(6, 50)
    expected = [np.median(np.repeat(values, row[owners])) for row in counts]
    assert list(bootstrap.resampled_medians(values, owners, counts)) == expected


def test_bootstrap_intervals_cover_the_mean_of_a_small_panel():
    samples = np.random.default_rng(2).normal(size=(10, 1500))
    low, high = bootstrap.percentile_interval(bootstrap.draws(10, 2000) @ samples / 10, 10)
    assert 0.93 < np.mean((low < 0) & (high > 0)) < 0.97


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_equivalence_equals_statsmodels_and_noise_is_not_equivalence(higher_is_better):
    rng = np.random.default_rng(3)
    off = rng.normal(size=12)
    wobble = stats.zscore(rng.normal(size=12))
    levels = {"close": 0.1 + 0.3 * wobble, "down": wobble - 3, "up": wobble + 3, "wild": 5 * wobble}
    comparison = comparison_of(off=off, **{name: off + change for name, change in levels.items()})
    measure = Measure("SRT", "dB", higher_is_better)
    findings, (table,) = equivalence_parts(comparison, "condition", Equivalence("off", 1), measure)
    expected = [ttost_paired(off + change, off, -1, 1)[0] for change in levels.values()]
    assert list(table.data["p_equivalent"]) == pytest.approx(expected)
    low = stats.ttest_1samp(levels["up"], 0).confidence_interval(0.9).low
    assert table.data["ci90_low"][2] == pytest.approx(low)
    down_and_up = ["worse", "not worse"][:: 1 if higher_is_better else -1]
    assert list(table.data["verdict"]) == ["equivalent", *down_and_up, "inconclusive"]
    assert "could not be ruled out" in findings[3].text
    (finding,), tables = equivalence_parts(comparison, "condition", Equivalence("absent", 1), measure)
    assert "could not be tested" in finding.text and not tables
