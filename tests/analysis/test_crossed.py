"""Listener and item as crossed random effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.results import Votes
from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.crossed import fit_crossed
from earbench.analysis.statistics.formula import formula_of
from earbench.analysis.statistics.linear_model import marginal_means, within_half_width
from earbench.analysis.statistics.mixed_model import fit_formula
from earbench.listening.listener import Listener
from earbench.listening.orders import share_for

DESIGN = Design("score", "listener", ("condition",), voted_on="item")


def layout(n_listeners, n_items, n_conditions, each):
    return np.transpose(
        [
            (n, item, condition)
            for n in range(n_listeners)
            for item, condition in share_for(Listener("", n + 1), each, n_items, n_conditions, 1)
        ]
    )


def drawn(listener, item, condition, random, spreads=(1, 1, 1)):
    """No condition is better. Each has its own spread, as at the ends of a scale."""
    own = sum(
        random.normal(0, sd, (each.max() + 1, 3))[each, condition]
        for each, sd in ((listener, 0.3), (item, 0.4))
    )
    shared = sum(random.normal(0, 0.5, each.max() + 1)[each] for each in (listener, item))
    noise = random.normal(0, 0.6, len(item))
    return Votes(listener, item, condition, shared + np.take(spreads, condition) * (own + noise))


def as_frame(votes):
    return (
        pd.DataFrame(votes._asdict())
        .rename(columns={"cell": "condition"})
        .astype(dict.fromkeys(("listener", "item", "condition"), str))
    )


def test_a_complete_design_has_the_errors_and_df_of_the_mixed_model():
    """Against REML with Satterthwaite's df, which tests/validation holds to lmerTest."""
    frame = as_frame(drawn(*layout(14, 10, 2, 20), np.random.default_rng(3)))
    groups = [
        ("listener",),
        ("item",),
        ("listener", "condition"),
        ("item", "condition"),
        ("listener", "item"),
    ]
    wide = frame.pivot(index=["listener", "item"], columns="condition", values="score").reset_index()
    found = compare(frame, DESIGN, "tukey")
    for row, scores in ((found.means.iloc[0], wide["0"]), (found.contrasts.iloc[0], wide["0"] - wide["1"])):
        model = fit_formula(wide.assign(score=scores), formula_of("score", [()], groups[:2]))
        estimate, se, df = model.estimate(np.ones((1, 1)))[0]
        assert [row.get("mean", row.get("estimate")), row["se"], row["df"]] == pytest.approx(
            [estimate, se, df], rel=1e-3
        )
    assert found.anova["p_reported"].item() == pytest.approx(found.contrasts["p"].item())
    bar = within_half_width(found.model, marginal_means(found.model, ("condition",))["0",])
    assert bar == pytest.approx(found.means["ci_high"][0] - found.means["mean"][0])


@pytest.mark.parametrize("design", [(12, 12, 3, 18), (60, 100, 3, 30), (30, 20, 3, 2)], ids=str)
def test_intervals_cover_the_truth_where_those_of_pooled_votes_do_not(design):
    random, places, runs = np.random.default_rng(1), layout(*design), 300
    covered, pooled, rejected = np.zeros(2), 0, 0
    for _ in range(runs):
        votes = drawn(*places, random, spreads=(0.3, 1, 1.5))
        model = fit_crossed(votes, {"condition": "abc"})
        estimate, se, df = model.estimate(np.array([[0, 0, 1], [1, -1, 0]])).T
        covered += np.abs(estimate) < se * stats.t.ppf(0.975, df)
        pooled += abs(estimate[0]) < 1.96 * stats.sem(votes.score[votes.cell == 2]) if design[3] > 2 else 0
        rejected += model.mean_set("condition").test()["p_reported"] < 0.05
    # The SD of a share of 300 runs is 1.3 points.
    assert (
        covered / runs == pytest.approx(0.95, abs=0.035) and rejected / runs < 0.075 and pooled / runs < 0.85
    )


def test_a_condition_that_one_listener_rated_has_a_mean_and_no_interval():
    frame = as_frame(drawn(*layout(6, 6, 3, 18), np.random.default_rng(1)))
    means = compare(frame[(frame["condition"] != "2") | (frame["listener"] == "0")], DESIGN, "tukey").means
    assert means["mean"].notna().all() and means["ci_low"].isna().tolist() == [False, False, True]
