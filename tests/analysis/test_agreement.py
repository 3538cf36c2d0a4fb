"""Expected values are SciPy's, or follow from how the made-up results were built."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.results import Measure, ObjectiveResults
from earbench.analysis.sections.agreement import agreement_section
from earbench.analysis.sections.personalisation import PersonaliseResults
from earbench.analysis.statistics.correlations import item_correlation, panel_means, williams_p
from tests.analysis import listening_results as made_up

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    for name in ("agreement_plot", "correlation_plot"):
        monkeypatch.setattr(f"earbench.analysis.sections.agreement.{name}", lambda *_: None)


def scored(values, items=("item 0", "item 1", "item 2", "item 3"), **columns):
    """Scores from `values`, which maps each metric to its value in each condition."""
    rows = [
        (item, condition, metric, value + 0.1 * index, item)
        for (index, item), metric in product(enumerate(items), values)
        for condition, value in values[metric].items()
    ]
    table = pd.DataFrame(rows, columns=["item", "condition", "metric", "value", "speech"])
    return table.assign(**{"channel": "mono", "noise": "babble", "snr_db": 0.0} | columns)


def section_of(study, scores):
    measures = {name: Measure(name, higher_is_better=name != "error") for name in scores["metric"].unique()}
    return agreement_section(ObjectiveResults(scores, measures), study)


def data_of(section, name="agreement"):
    return next(block.data for block in section.blocks if block.name == name)


def r_of(section, level="condition"):
    return data_of(section).set_index(["level", "metric"]).loc[level, "r"]


def quality(study):
    ratings = study.tests[0].ratings
    return ratings[ratings["condition"].isin(study.conditions["condition"])]


def values_for(study, *values):
    return dict(zip(study.conditions["condition"], values, strict=True))


def test_ratings_agree_as_in_scipy_and_the_best_metric_is_named(study):
    values = {"blind": values_for(study, 3, 1, 2, 1, 2), "true": values_for(study, 0, 2, 4, 0, -2)}
    scores = scored(values)
    section = section_of(study, scores)
    table = data_of(section).set_index(["metric", "level"])
    for metric, own in scores.groupby("metric"):
        x, y = own.groupby("condition")["value"].mean(), quality(study).groupby("condition")["score"].mean()
        row, expected = table.loc[metric, "condition"], stats.pearsonr(x, y)
        assert list(row[["r", "p", "ci_low", "ci_high"]]) == pytest.approx(
            [*expected, *expected.confidence_interval()]
        )
        assert row["rho"] == pytest.approx(stats.spearmanr(x, y).statistic)
        x, y = (
            own.pivot_table("value", "item", "condition"),
            quality(study).pivot_table("score", "item", "condition"),
        )
        assert table.loc[(metric, "item"), "r"] == pytest.approx(
            stats.pearsonr(x.stack(), y.stack()).statistic
        )
        x, y = (grid.sub(grid.mean(axis=1), axis=0).stack() for grid in (x, y))
        assert table.loc[(metric, "within item"), "r"] == pytest.approx(stats.pearsonr(x, y).statistic)
    assert section.findings[0].text.startswith("true predicted test “quality” best over its 5 conditions")
    assert "right order in 9 of the 9 pairs" in section.findings[0].text
    assert "fewer than 10 conditions" in section.cautions[1]
    assert (
        "No metric clearly"
        in section_of(study, scored({"blind": values["blind"], "flat": values_for(study, *[1] * 5)}))
        .findings[0]
        .text
    )


def test_screened_out_listeners_and_controls_do_not_count(study):
    scores = scored({"m": values_for(study, 0, 1, 4, 1, -2) | {"reference": 99, "anchor35": 50}})
    ratings = study.tests[0].ratings
    careless = ratings[ratings["listener"] == "L0"].assign(
        listener="X", score=lambda rows: 100 - rows["score"]
    )
    with_careless = replace(study, tests=(replace(study.tests[0], ratings=pd.concat([ratings, careless])),))
    assert r_of(section_of(with_careless, scores))["m"] == pytest.approx(r_of(section_of(study, scores))["m"])
    assert data_of(section_of(study, scores))["n"].iloc[0] == 5


def test_every_kind_of_test_agrees_positively_whichever_way_the_scales_run():
    study = made_up.study_of(made_up.matrix(), made_up.paired(), made_up.words(), made_up.question())
    error = {name: -value for name, value in made_up.BENEFIT_DB.items()}
    values = {"gain": made_up.BENEFIT_DB, "error": error, "contrary": error}
    scores = pd.concat([scored(values, [f"a{snr}", f"b{snr}"], snr_db=snr) for snr in (0.0, 5.0)])
    section = section_of(study, scores)
    r = data_of(section).query("level == 'condition'").pivot_table("r", "test", "metric")
    assert sorted(r.index) == ["liking", "srt", "words"]
    assert (r[["gain", "error"]] > 0.9).all(axis=None) and (r["contrary"] < -0.9).all()
    assert all("contrary ran against" in finding.text for finding in section.findings)
    srts = made_up.matrix().srt.query("not training").groupby("condition")["srt_db"].mean()
    assert r.loc["srt", "error"] == pytest.approx(srts.corr(pd.Series(error)))
    assert set(data_of(section, "per_item")["item"]) == {"babble at 0 dB SNR", "babble at 5 dB SNR"}


def test_the_whole_listener_and_the_panels_own_audiograms_come_first(study):
    right, wrong = {"m": values_for(study, 0, 2, 4, 0, -2)}, {"m": values_for(study, 9, -9, 0, 30, 5)}
    expected = r_of(section_of(study, scored(right)))["m"]
    ears = [scored(wrong, channel=ear) for ear in ("left", "right")]
    panel = [scored(right, listener=f"L{number}") for number in range(8)]
    for parts in (
        [*ears, scored(right, channel="better_ear")],
        [*ears, scored(wrong, channel="better_ear"), scored(right, channel="binaural")],
        [*panel, scored(wrong, listener="stranger"), scored(wrong)],
    ):
        section = section_of(study, pd.concat(parts))
        assert r_of(section)["m"] == pytest.approx(expected)
        assert "audiograms" not in " ".join(section.cautions)
    assert "other audiograms" in section_of(study, scored(right, listener="N3")).cautions[-1]


def test_a_personalised_condition_counts_only_with_the_panels_own_scores(study):
    values, tuned = {"m": values_for(study, 0, 2, 4, 0, -2)}, study.conditions["condition"].iloc[-1]
    tuning = PersonaliseResults("tuning", tuned, pd.DataFrame(), pd.DataFrame(), {})
    study = replace(study, tests=(*study.tests, tuning))
    for listener, counts in {"L1": True, "N3 (stand-in)": False, "": False}.items():
        points = data_of(section_of(study, scored(values, listener=listener)), "points")
        assert (tuned in set(points["condition"])) == counts


def test_a_failed_scene_is_left_out_for_all_conditions(study):
    scores = scored({"m": values_for(study, 0, 2, 4, 0, -2)})
    expected = r_of(section_of(study, scores))["m"]
    scores.loc[scores["item"] == "item 0", "value"] += 100
    scores.loc[0, "value"] = np.nan
    section = section_of(study, scores)
    assert r_of(section)["m"] == pytest.approx(expected)
    assert "failed in places" in section.cautions[-1]


@pytest.mark.parametrize("n_conditions", [1, 2, 3])
def test_few_conditions_crown_no_metric(study, n_conditions):
    values = dict(list(values_for(study, 0, 2, 4, 0, -2).items())[:n_conditions])
    section = section_of(study, scored({"m": values, "flat": dict.fromkeys(values, 1)}))
    if n_conditions == 1:
        assert section is None
    else:
        assert (
            "cannot show which metric predicts listeners. m had the right order" in section.findings[0].text
        )
        assert data_of(section)["ci_low"].isna().all()


def test_williams_test_holds_its_error_rate():
    rng = np.random.default_rng(0)
    draws = rng.multivariate_normal([0] * 3, [[1, 0.7, 0.7], [0.7, 1, 0.6], [0.7, 0.6, 1]], (800, 12))
    assert 0.03 < np.mean([williams_p(*draw.T) < 0.05 for draw in draws]) < 0.07


def test_item_intervals_cover_although_points_share_conditions():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        common, own_x, own_y = (
            sum(rng.normal(size=shape) for shape in [(8, 1), (6,), (8, 6)]) for _ in range(3)
        )
        found = item_correlation(common + own_x, common + own_y, np.arange(8), centred=False)
        covered += found.ci_low < 0.5 < found.ci_high
    assert 0.92 <= covered / 200 < 1


def test_a_generous_listener_with_a_gap_does_not_shift_the_means():
    table = pd.DataFrame([[10, 20, 30], [12, 22, 32], [50, 60, np.nan]])
    assert list(panel_means(table)) == pytest.approx([24, 34, 44])


def test_a_metric_that_lacks_a_condition_cannot_lead_but_is_named(study):
    scores = scored({"m": values_for(study, 0, np.nan, 4, 0, -2), "n": values_for(study, 0, 1, 1, 3, -2)})
    text = section_of(study, scores).findings[0].text
    assert "n came closest" in text and "m agreed with the listeners, but could not score every" in text
