"""Expected values are R's, SciPy's, or worked by hand from ITU-R BS.1534-3."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.plan import Plan, ScreeningRule
from earbench.analysis.sections.mushra import mushra_section
from earbench.analysis.statistics.permutation import median_tests
from earbench.analysis.statistics.post_screening import screen_listeners
from earbench.analysis.statistics.rating_summary import descriptives, outliers, quartiles

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    for name in ("mushra.level_plot", "rating_spread.box_plot", "conditions.interaction_plot"):
        monkeypatch.setattr(f"earbench.analysis.sections.{name}", lambda *_, **__: None)


def one_listener(*scores):
    items = [f"i{number}" for number in range(len(scores))]
    return pd.DataFrame({"listener": "L", "item": items, "condition": "reference", "score": scores})


def section_of(study, ratings, rule=None):
    plan = Plan(screening=rule) if rule else Plan()
    return mushra_section(replace(study.tests[0], ratings=ratings), replace(study, plan=plan))


def data_of(section, name):
    return next(block.data for block in section.blocks if block.name == name and hasattr(block, "data"))


@pytest.mark.parametrize("case", ["mushra_ambisonics", "mushra_screening_edges"])
def test_screening_and_descriptives_equal_r(shared, case):
    folder = shared / "reference/stats"
    r = json.loads((folder / f"{case}.json").read_text())
    ratings, mid_anchor = pd.read_csv(folder / r["data"]), r["design"]["mid_anchor"]
    screening = screen_listeners(ratings, hidden_reference="reference", mid_anchor=mid_anchor)
    theirs = pd.DataFrame(r["results"]["screening"]["listeners"])
    assert list(screening.listeners["excluded"]) == list(theirs["excluded"])
    assert list(screening.listeners["reference_misses"]) == list(theirs["ref_below_90"])
    if mid_anchor:
        assert list(screening.listeners["mid_anchor_misses"]) == list(theirs["mid_above_90"])
    ours = descriptives(ratings[~ratings["listener"].isin(screening.excluded)])
    expected = pd.DataFrame(r["results"]["descriptives"]).drop(columns="ci95_half_pooled")
    expected = expected.rename(columns={"n_outliers_per_item_summed": "n_outliers"})
    pd.testing.assert_frame_equal(ours[expected.columns], expected, check_dtype=False, rtol=1e-8)


@pytest.mark.parametrize(
    ("scores", "excluded"),
    [
        ([0] + [100] * 19, False),
        ([0] * 3 + [100] * 17, False),  # Exactly 15 %.
        ([89] * 4 + [100] * 16, True),
        ([90] * 20, False),
        ([89], True),
        ([0] + [100] * 4 + [np.nan] * 15, True),  # Missing ratings are no passes.
    ],
)
def test_the_reference_rule(scores, excluded):
    screening = screen_listeners(one_listener(*scores), hidden_reference="reference", mid_anchor=None)
    assert screening.excluded == ["L"] * excluded


def test_hinges_share_the_middle_value_and_the_fence_itself_is_inside():
    for scores, expected in [
        ((5, 1, 2, 4, 3), [2, 3, 4]),
        ((1, 2, 3, 4, 5, 9), [2, 3.5, 5]),
        ((7,), [7, 7, 7]),
    ]:
        assert (
            list(quartiles(one_listener(*scores), ["condition"]).iloc[0][["q1", "median", "q3"]]) == expected
        )
    assert list(outliers(one_listener(4, 20, 25, 30, 45).assign(item="i"))["score"]) == [4]


def test_a_declared_rule_is_used_and_reported(study):
    ratings = study.tests[0].ratings
    ratings.loc[ratings["condition"] == "reference", "score"] = 80
    section = section_of(study, ratings)
    assert "left no listener" in section.cautions[-1] and not section.findings
    for rule, words in [
        (
            ScreeningRule(reference_below=70),
            "as declared: a listener was excluded for rating the hidden reference below 70",
        ),
        (ScreeningRule(None, None), "declared off"),
    ]:
        section = section_of(study, ratings, rule)
        assert not data_of(section, "screening")["excluded"].any()
        assert words in section.cautions[0] and words in section.methods[0]


def test_repeats_are_averaged_and_never_counted_as_ratings(study):
    ratings = study.tests[0].ratings
    twice = pd.concat([ratings.assign(score=ratings["score"] + shift) for shift in (0, -4)])
    section = section_of(study, twice)
    assert "Repeated ratings were averaged" in section.summary
    assert set(data_of(section, "descriptives")["n"]) == {32}
    expected = ratings.groupby("condition")["score"].median() - 2
    medians = data_of(section, "descriptives").set_index("condition")["median"]
    assert dict(medians) == pytest.approx(dict(expected))


def test_one_item_and_a_listener_who_never_rated_the_reference(study):
    ratings = study.tests[0].ratings.query(
        "item == 'item 0' and not (listener == 'L3' and condition == 'reference')"
    )
    section = section_of(study, ratings)
    assert "without full screening" in section.cautions[0] and "L3" in section.cautions[0]
    assert data_of(section, "anova")["df2"].iloc[0] == 7


def test_the_report_says_when_a_conclusion_rests_on_the_screening(study):
    ratings = study.tests[0].ratings
    is_out = ratings["listener"].isin(["L0", "L1", "L2"])
    ratings.loc[is_out & (ratings["condition"] == "reference"), "score"] = 50
    ratings.loc[is_out & (ratings["condition"] == "wiener_strong"), "score"] = 0
    assert "wiener_mild against wiener_strong" in section_of(study, ratings).findings[-1].text


def test_the_permutation_test_equals_scipys_exact_one_over_listeners():
    scores = np.random.default_rng(1).integers(40, 80, size=(2, 7, 4)) + np.array([9, 0])[:, None, None]
    places = pd.MultiIndex.from_product(
        [["x", "y"], range(7), range(4)], names=["condition", "listener", "item"]
    )
    ours = median_tests(pd.DataFrame({"score": scores.ravel()}, places).reset_index(), ["x", "y"]).iloc[0]
    listeners = scores.reshape(14, 4)
    exact = stats.permutation_test(
        (np.arange(7), np.arange(7, 14)),
        lambda x, y: np.median(listeners[x.astype(int)]) - np.median(listeners[y.astype(int)]),
        permutation_type="samples",
    )
    assert ours["median_difference"] == exact.statistic
    assert ours["p"] == pytest.approx(exact.pvalue, abs=0.01)  # 10,000 draws from the 128 permutations.


def test_many_items_are_drawn_as_a_grid_of_their_means(study):
    ratings = study.tests[0].ratings
    many = pd.concat([ratings.assign(item=ratings["item"] + suffix) for suffix in "abc"])
    figure = next(block for block in section_of(study, many).blocks if block.name == "items")
    expected = ratings.query("item == 'item 0' and condition == 'wiener_mild'")["score"].mean()
    assert figure.drawing.axes[0].texts[1].get_text() == f"{expected:.0f}"


def test_one_system_is_described_and_not_compared(study):
    section = section_of(study, study.tests[0].ratings.query("condition in ['reference', 'wiener_mild']"))
    assert any("only one level of condition" in caution for caution in section.cautions)
    assert list(data_of(section, "descriptives")["condition"]) == ["reference", "wiener_mild"]


def test_listeners_with_items_of_their_own_are_compared_on_their_means(study):
    ratings = study.tests[0].ratings.query("condition in ['reference', 'unprocessed', 'wiener_mild']")
    section = section_of(study, ratings.assign(item=ratings["item"] + ratings["listener"]))
    means = ratings.pivot_table("score", "listener", "condition")
    paired = stats.ttest_rel(means["unprocessed"], means["wiener_mild"])
    assert data_of(section, "anova")["F"].iloc[0] == pytest.approx(paired.statistic**2)
    assert "within factor" not in section.methods[0]
