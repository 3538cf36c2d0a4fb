import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from threadpoolctl import threadpool_info, threadpool_limits

import earbench
from earbench.analysis.plan import Equivalence, Plan, PlannedContrast
from earbench.analysis.results import Measure
from earbench.analysis.sections.conditions import compare_conditions
from earbench.analysis.statistics import incomplete
from earbench.analysis.statistics.cells import Design, gather_cells
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.statistics.contrasts import contrasts_table
from earbench.analysis.statistics.incomplete import fit_incomplete
from earbench.analysis.statistics.linear_model import marginal_means
from earbench.analysis.statistics.mean_sets import mixed_sets

DESIGN = Design("score", "listener", ("a", "b"))


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9, 3, 2)) + rng.normal(size=(9, 3, 1)) * [[1], [2], [5]]
    values += rng.normal(size=(9, 1, 2)) + 5 * rng.normal(size=(9, 1, 1))
    levels = [[f"L{i}" for i in range(9)], ["a0", "a1", "a2"], ["b0", "b1"]]
    frame = pd.MultiIndex.from_product(levels, names=["listener", "a", "b"]).to_frame(index=False)
    return frame.assign(score=values.ravel())


def test_with_nothing_missing_the_mixed_route_gives_the_anova(frame):
    model, expected = fit_incomplete(gather_cells(frame, DESIGN)), compare(frame, DESIGN, "tukey")
    columns = ["F", "df2", "pes", "reported_F", "reported_df1", "reported_df2", "p_reported"]
    pd.testing.assert_frame_equal(
        model.tests()[columns], expected.anova[columns], check_dtype=False, rtol=1e-4
    )
    contrasts = contrasts_table(mixed_sets(model.mixed, model, "listener"), "tukey")
    pd.testing.assert_frame_equal(contrasts, expected.contrasts)


def test_the_errors_equal_bell_and_mccaffreys_formulas_written_out(frame):
    rows = frame[frame["b"] == "b0"].drop(index=[0, 8, 10, 22])
    comparison = compare(rows, DESIGN, "none")
    fit = comparison.mixed.fit
    same = np.equal.outer(*[pd.factorize(rows["listener"])[0]] * 2)
    whitener = linalg.inv(
        linalg.sqrtm(fit.random_covariances[0] * same + fit.residual_variance * np.eye(len(rows)))
    )
    x, y = whitener @ pd.get_dummies(rows["a"]).to_numpy(float), whitener @ rows["score"].to_numpy()
    weights, residual_maker = np.array([1, -1, 0]) @ linalg.pinv(x), np.eye(len(y)) - x @ linalg.pinv(x)
    g = np.array(
        [
            weights[own] @ linalg.inv(linalg.sqrtm(residual_maker[np.ix_(own, own)])) @ residual_maker[own]
            for own in np.unique(same, axis=0)
        ]
    )
    expected = [weights @ y, linalg.norm(g @ y), np.sum(g**2) ** 2 / np.sum((g @ g.T) ** 2)]
    assert list(comparison.contrasts.loc[0, ["estimate", "se", "df"]]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "lose", [lambda frame: frame.drop(index=8), lambda frame: frame.assign(score=frame["score"].drop(8))]
)
def test_a_missing_cell_is_named_and_its_listener_stays(frame, lose):
    comparison = compare(lose(frame), DESIGN, "holm")
    assert "no value for L1 (a = a1, b = b0). A linear mixed model" in comparison.cautions[0]
    assert comparison.mixed.formula.text == "score ~ a * b + (1|listener) + (1|listener:a) + (1|listener:b)"
    assert (len(comparison.mixed.rows), list(comparison.means["n"][:3])) == (53, [9, 9, 9])
    drawn = [mean.mean for mean in marginal_means(comparison.model, ("a",)).values()]
    assert drawn == pytest.approx(list(comparison.means_of("a")))


def test_a_cell_that_nobody_has_costs_only_the_interaction(frame):
    comparison = compare(frame[(frame["a"] != "a1") | (frame["b"] != "b0")], DESIGN, "holm")
    assert list(comparison.anova.dropna(subset="p_reported")["effect"]) == ["a", "b"]
    assert "cannot test a × b" in comparison.cautions[1]


def test_a_listener_without_any_value_is_named(frame):
    comparison = compare(frame.assign(score=frame["score"][6:]), DESIGN, "holm")
    assert comparison.cautions[0].startswith("Left out for lack of a value: L0")
    pd.testing.assert_frame_equal(comparison.anova, compare(frame[6:], DESIGN, "holm").anova)


def test_a_study_with_a_missing_cell_keeps_everyone_and_follows_its_plan(study):
    ratings = study.tests[0].ratings
    ratings = ratings[ratings["condition"].isin(study.conditions["condition"])].drop(index=1)
    contrast = PlannedContrast("mild helps", {"wiener_mild": 1, "unprocessed": -1})
    plan, measure = Plan("bonferroni", (contrast,), Equivalence("unprocessed", 5)), Measure("quality")
    comparison = compare_conditions(ratings, study, Design("score", "listener", ("item",)), "tukey", plan)
    assert len(comparison.factorial.cells.subjects) == 8
    assert sum("The design is incomplete" in caution for caution in comparison.cautions) == 1
    assert "(1|listener:algorithm)" in comparison.methods[0]
    assert "quality was higher with wiener_mild" in comparison.findings(measure)[0].text
    tables = {table.name: table for table in comparison.tables(measure)}
    assert set(tables["contrasts"].data["adjustment"]) == {"bonferroni"}
    assert list(tables["equivalence"].data["verdict"][:3]) == ["not worse", "not worse", "equivalent"]
    assert "Left out here for lack of a value: L0" in tables["friedman"].note


def test_a_table_is_analysed_on_one_thread_whatever_is_set(monkeypatch):
    seen, real = [], incomplete.robust_errors
    monkeypatch.setattr(
        incomplete, "robust_errors", lambda *given: seen.extend(threadpool_info()) or real(*given)
    )
    table = pd.DataFrame({"listener": list("abcd" * 3), "condition": np.repeat(list("xyz"), 4)})
    with threadpool_limits(2):
        earbench.analyze(table.assign(score=np.random.default_rng(0).normal(size=12)).iloc[1:])
    assert {pool["num_threads"] for pool in seen if pool["user_api"] == "blas"} == {1}
