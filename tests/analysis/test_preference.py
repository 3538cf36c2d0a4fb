"""Expected values are R's (BradleyTerry2, and a Poisson GLM for Davidson), SciPy's, or worked by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer import Typer
from typer.testing import CliRunner

from earbench.analysis.importing.choice_table import read_choices
from earbench.analysis.sections.paired import paired_section
from earbench.analysis.statistics.position_bias import rating_bias, side_bias
from earbench.analysis.statistics.preference import fit_scales, head_to_head, listener_scores
from earbench.cli.analyze import analyze
from earbench.errors import EarbenchError
from tests.analysis import listening_results
from tests.analysis.listening_results import BENEFIT_DB, paired, study_of

pytestmark = pytest.mark.filterwarnings("error")


def choices_of(rows):
    return pd.DataFrame(rows, columns=["listener", "a", "b", "choice"])


@pytest.mark.parametrize("case", ["bt_soundquality_sting", "bt_ties_soundfields_violin"])
def test_the_command_equals_r(case, shared, tmp_path):
    path = shared / "reference/stats" / f"{case}.csv"
    app = Typer()
    app.command()(analyze)
    result = CliRunner().invoke(app, [str(path), "--paired", "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    r = json.loads(path.with_suffix(".json").read_text())["results"]
    ours, fit = pd.read_csv(tmp_path / "preference.csv"), pd.read_csv(tmp_path / "preference_fit.csv").iloc[0]
    model = r.get("davidson", r["bradley_terry"])
    expected, plain = pd.DataFrame(model["abilities"]), pd.DataFrame(r["bradley_terry"]["abilities"])
    pd.testing.assert_frame_equal(ours[expected.columns], expected, rtol=1e-7)
    for name in ("log_ability", "se"):
        assert list(ours[f"bradley_terry_{name}"]) == pytest.approx(list(plain[name]), rel=1e-7)
    for name in model.keys() & set(fit.index):
        assert fit[name] == pytest.approx(model[name], rel=1e-7)


def test_many_repeats_do_not_stand_in_for_listeners():
    rows = [(name, "x", "y", side) for name, side in zip("pqrst", "aaabb", strict=True)] * 100
    y = fit_scales(choices_of(rows), ["x", "y"])[0].abilities.iloc[1]
    assert y["log_ability"] == pytest.approx(np.log(2 / 3))
    # The delta method on the five listeners' shares.
    assert y["se_listener"] == pytest.approx(stats.sem([1, 1, 1, 0, 0]) / (0.6 * 0.4))
    assert y["log_ability"] + 2 * y["se"] < 0 < y["ci_high"]
    assert head_to_head(choices_of(rows), ["x", "y"])["p"][0] == pytest.approx(stats.binomtest(3, 5).pvalue)


def test_an_option_that_never_wins_is_explained_and_still_tested():
    rows = [(f"L{index}", "x", "y", "a") for index in range(8)]
    section = paired_section(listening_results.choices("t", choices_of(rows)), study_of())
    assert "y never won" in section.cautions[0]
    assert "8 preferred x to y" in section.findings[1].text
    assert section.findings[1].evidence == "sign test, p = .008"
    assert fit_scales(choices_of(rows), ["x", "y"])[0].abilities["log_ability"][1] == pytest.approx(
        -np.log(17)
    )


def test_unlinked_conditions_get_separate_scales():
    rows = [(name, *pair, side) for name in "pq" for pair in ("wx", "yz") for side in "aab"]
    section = paired_section(listening_results.choices("t", choices_of(rows)), study_of())
    assert "w, x; y, z" in section.cautions[0]
    assert [list(scale.abilities["reference"]) for scale in fit_scales(choices_of(rows), list("wxyz"))] == [
        ["w", "w"],
        ["y", "y"],
    ]


def test_scores_against_a_baseline_are_the_margins():
    rows = [("p", "x", "base", side) for side in "aaab"] + [
        ("p", "base", "y", "same"),
        ("q", "x", "base", "a"),
    ]
    scores = listener_scores(choices_of(rows), ["base", "x", "y"])["score"]
    assert list(scores[:3] - scores[0]) == pytest.approx([0, 50, 0])
    assert scores[3:].isna().all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(["xy", "yz", "zx"]), st.sampled_from(["a", "b", "same"])), min_size=1)
)
def test_any_choices_give_a_finite_scale_that_ignores_sides(answers):
    choices = choices_of([("p", *pair, choice) for pair, choice in answers])
    mirrored = choices.assign(
        a=choices["b"], b=choices["a"], choice=choices["choice"].replace({"a": "b", "b": "a"})
    )
    conditions = sorted({*choices["a"], *choices["b"]})
    first, second = (fit_scales(each, conditions)[0].abilities["log_ability"] for each in (choices, mirrored))
    assert first.abs().max() < 12
    assert list(first) == pytest.approx(list(second))


def test_a_side_bias_is_found_and_not_confused_with_preference():
    fair, biased = paired().table, paired(left_bias=0.8).table
    assert side_bias(fair, list(BENEFIT_DB)).p > 0.05
    left_share = biased["choice"].map({"a": 100, "same": 50, "b": 0}).groupby(biased["listener"]).mean()
    assert side_bias(biased, list(BENEFIT_DB)).t == pytest.approx(stats.ttest_1samp(left_share, 50).statistic)
    assert side_bias(fair[fair["a"] < fair["b"]], list(BENEFIT_DB)) is None


def test_a_rating_bias_is_found_and_not_confused_with_quality(study):
    ratings = study.tests[0].ratings.query("condition != 'reference'")
    shuffled = ratings.sample(frac=1, random_state=1).groupby(["listener", "item"]).cumcount()
    bias = rating_bias(ratings.assign(position=shuffled, score=ratings["score"] - shuffled))
    assert bias.ci_low < -1 < bias.ci_high < 0
    assert rating_bias(ratings.assign(position=pd.factorize(ratings["condition"])[0])) is None


def test_a_choice_may_name_the_winner_unless_that_is_ambiguous(tmp_path):
    path = tmp_path / "choices.csv"
    path.write_text("Left;Right;Winner\nold;new;NEW\nnew;old;new\nold;new;Tie\n")
    assert list(read_choices(path, None, None)[0]["choice"]) == ["b", "a", "same"]
    for text, message in [
        ("A,B,A\nB,A,A", "line 3.*side or a condition"),
        ("x,y,a\nx,y,c", "line 3.*not understood"),
    ]:
        path.write_text(f"a,b,choice\n{text}\n")
        with pytest.raises(EarbenchError, match=message):
            read_choices(path, None, None)


def test_choices_in_a_circle_are_not_passed_off_as_a_scale():
    rows = [(f"L{index}", *pair, "a") for index in range(12) for pair in ("xy", "yz", "zx")]
    (scale,) = fit_scales(choices_of(rows), list("xyz"))
    assert scale.p_fit == pytest.approx(stats.chi2.sf(2 * 36 * np.log(2), 1))
    assert np.isnan(fit_scales(choices_of(rows[:9]), list("xyz"))[0].p_fit)
    assert (
        "poorly" in paired_section(listening_results.choices("t", choices_of(rows)), study_of()).cautions[0]
    )


def test_listeners_who_heard_one_pair_each_still_have_a_vote():
    rows = [(f"{pair}{index}", *pair, "a") for index in range(8) for pair in ("xy", "yz")]
    section = paired_section(listening_results.choices("t", choices_of(rows)), study_of())
    assert "no analysis of variance" in section.cautions[-1]
    assert [finding.evidence for finding in section.findings[1:]] == ["sign test, p = .016"] * 2
