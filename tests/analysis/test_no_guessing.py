"""Tables on which a default could give a wrong number. Expected values are planted, or SciPy's."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench import analyze
from earbench.analysis.importing.missing_codes import refuse_codes
from earbench.analysis.statistics.decomposition import svd
from earbench.errors import EarbenchError


@pytest.fixture
def saved(tmp_path):
    def save(rows, columns="listener condition score"):
        pd.DataFrame(rows, columns=columns.split()).to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return save


def difference(analysis):
    return next(analysis.table("contrasts").query("factor == 'condition' and by == ''").itertuples())


def items_with_gaps(is_kept, n_items=8):
    """No condition has an effect, and the first items are 20 harder."""
    random = np.random.default_rng(0)
    return [
        (f"L{n}", name, f"i{item}", random.normal(70 if item >= n_items / 2 else 50, 1))
        for n, name, item in product(range(10), "ab", range(n_items))
        if is_kept(n, name, item)
    ]


@pytest.mark.parametrize(
    ("column", "within"), [("item", "condition"), ("item", ()), ("Satz", "condition"), ("SNR", "condition")]
)
def test_a_condition_that_lacks_the_hard_items_is_no_better(saved, column, within):
    rows = items_with_gaps(lambda n, name, item: name == "a" or item > 1)
    pair = difference(analyze(saved(rows, f"listener condition {column} score"), within=within))
    assert abs(pair.estimate) < 0.5 and pair.p > 0.05  # Averaging gives -3.3.


def test_sparse_items_become_a_random_effect(saved):
    rows = items_with_gaps(lambda n, name, item: (n + item) % 3 == 0 and (name == "a" or item > 9), 30)
    analysis = analyze(saved(rows, "listener condition item score"), within="condition")
    assert abs(difference(analysis).estimate) < 0.5
    assert "(1|item)" in analysis.sections[0].summary


def test_conditions_that_share_no_item_show_no_effect_of_their_items(saved):
    rows = items_with_gaps(lambda n, name, item: (name == "a") == (item in (0, 1, 2, 4)))
    assert difference(analyze(saved(rows, "listener condition item score"), within="condition")).p > 0.05


def test_equal_items_and_second_results_leave_the_paired_t_test(saved):
    rows = [(*row, round(row[-1])) for row in items_with_gaps(lambda *_: True)]
    means = pd.DataFrame(rows).pivot_table(3, 0, 1)
    for name in ("item", "trial"):
        pair = difference(analyze(saved(rows, f"listener condition {name} score words"), within="condition"))
        assert pair.t == pytest.approx(stats.ttest_rel(means["a"], means["b"]).statistic)


def with_code(code):
    return [
        (f"L{n}", name, code if (n, name) == (2, "b") else 50 + n + 5 * (name == "b") + n % 3)
        for n in range(10)
        for name in "ab"
    ]


@pytest.mark.parametrize("code", [-999, -99, -9, -1, 999, 9999, -32768, 999.9])
def test_a_code_is_refused_with_its_line_until_it_is_named(saved, code):
    with pytest.raises(EarbenchError, match=f"line 7: {code} looks like a code.*`missing='{code}"):
        analyze(saved(with_code(code)))
    assert difference(analyze(saved(with_code(code)), missing=code)).estimate == pytest.approx(-5, abs=0.01)


def test_codes_in_wide_tables_words_and_real_values(saved):
    wide = pd.DataFrame(with_code(-999)).pivot(index=0, columns=1, values=2).reset_index().to_numpy()
    with pytest.raises(EarbenchError, match="line 4: -999"):
        analyze(saved(wide, "listener a b"))
    assert len(analyze(saved(wide, "listener a b"), missing="-999").table("missing")) == 1
    assert len(analyze(saved(with_code("ill")), missing="ill").table("missing")) == 1
    assert analyze(saved(with_code(-999)), missing="none").table("means")["mean"][1] < 0


@pytest.mark.parametrize(("mean", "sd"), [(-5, 3), (-8, 1), (0, 2), (80, 10), (4, 2), (700, 200), (-80, 10)])
def test_ordinary_whole_scores_are_never_taken_for_codes(mean, sd):
    random = np.random.default_rng(1)
    refused = 0
    for _ in range(100):
        try:
            refuse_codes(pd.Series(random.normal(mean, sd, 40).round()), "t", ())
        except EarbenchError:
            refused += 1
    # Twice in a hundred, scores around 4 are just those of a scale from 1 to 7 with a code of −1.
    assert refused <= 2 * (mean == 4)


def test_a_track_at_its_cap_is_no_srt(saved):
    rows = [(*row, row[-1] == 20) for row in with_code(20)]
    analysis = analyze(saved(rows, "listener condition srt_db hit_cap"))
    assert difference(analysis).estimate == pytest.approx(-5, abs=0.01)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [({}, "lower"), ({"lower_is_better": True}, "not worse"), ({"higher_is_better": True}, "worse")],
)
def test_a_direction_is_never_guessed(saved, options, verdict):
    rows = [(f"L{n}", name, n - (3 + n / 50) * (name == "on")) for n in range(8) for name in ("off", "on")]
    analysis = analyze(
        saved(rows, "listener condition SRT50"), dv="SRT50", baseline="off", margin=1, **options
    )
    assert list(analysis.table("equivalence")["verdict"]) == [verdict]
    said = " ".join(finding.text for finding in analysis.sections[0].findings)
    assert any(word in said for word in ("worse", "better", "adverse")) == bool(options)


def test_age_is_refused_as_groups_and_serves_as_a_covariate(saved):
    rows = [(f"L{n}", name, 55 + 2 * (n % 13), n + n * (name == "b") % 3) for n in range(16) for name in "ab"]
    path = saved(rows, "listener condition age score")
    with pytest.raises(EarbenchError, match=r"'age' has 13 values for 16 listeners.*covariate"):
        analyze(path, between="age")
    assert list(analyze(path, formula="score ~ condition + age + (1|listener)").table("anova")["df1"]) == [
        1,
        1,
    ]


def test_a_decomposition_that_fails_is_made_the_slow_way(monkeypatch):
    def fail(*_, **__):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "svd", fail)
    assert list(svd(np.array([[3.0, 0], [0, 4], [0, 0]]))[1]) == pytest.approx([4, 3])


def test_headings_say_why_an_interval_and_its_p_can_disagree(saved):
    random = np.random.default_rng(0)
    path = saved([(f"L{n}", name, random.normal()) for n in range(6) for name in "abc"])
    for adjust, headings in {"holm": {"Unadjusted 95% CI", "Adjusted p"}, "none": {"95% CI", "p"}}.items():
        blocks = analyze(path, adjust=adjust).sections[0].blocks
        assert headings <= set(next(block.shown for block in blocks if block.name == "contrasts"))


def test_four_listeners_who_agree_on_a_pair_show_only_the_exact_rank_tests(saved):
    blocks = analyze(saved([(f"L{n}", name, n + n**2 * (name == "b")) for n in range(1, 5) for name in "ab"]))
    shown = {block.name: getattr(block, "shown", None) for block in blocks.sections[0].blocks}
    assert shown["friedman"] is None  # Its χ² would give .046.
    assert list(shown["wilcoxon"]["Sign p"]) == [".125"]


def test_trials_with_underruns_are_counted(saved):
    scores = {"reference": 100, "a": 30, "b": 60}
    rows = [
        (f"L{n}", item, name, score - n * item, item, 13 * ((n, item) == (1, 2)))
        for n, item, (name, score) in product(range(3), (1, 2), scores.items())
    ]
    path = saved(rows, "listener item condition score trial underruns")
    assert (
        "in 1 of 6 trials, with 13 underruns in all (L1 in 1)"
        in analyze(path, mushra=True).sections[0].cautions[0]
    )
    rows = [(f"L{n}", "x", "y", side, 2 * (n == 0)) for n, side in product(range(3), "aab")]
    cautions = analyze(saved(rows, "listener a b choice underruns"), paired=True).sections[0].cautions
    assert any("in 3 of 9 trials, with 6 underruns" in caution for caution in cautions)


@pytest.mark.parametrize(
    "scores", [[1, 7, 4, -1, 2, 6], [3, 4, 5, -1], [0, 10, 4, -1, 8, 2], [52, 61, 47, -1]]
)
def test_minus_one_among_a_few_ratings_is_no_rating(scores):
    rows = [(f"L{n // 2}", "ab"[n % 2], score) for n, score in enumerate(scores)]
    with pytest.raises(EarbenchError, match="row 3: -1 looks like a code"):
        analyze(pd.DataFrame(rows, columns=["listener", "condition", "score"]))


def test_a_wide_tables_unlabelled_rows_and_counters_are_named(tmp_path):
    path, body = (
        tmp_path / "wide.csv",
        "listener,order,off,on\nL1,1,50,61\nL2,2,44,58\nL3,1,56,55\nL4,2,42,50\n",
    )
    path.write_text(body + ",,48,56\n,,6.3,4.7\n")
    analysis = analyze(path)
    assert list(analysis.tables["means"]["n"]) == [4, 4]
    assert "left out: line 6 (unlabelled), line 7 (unlabelled)." in analysis.notes[0]
    assert "are not in the analysis: order." in " ".join(analysis.notes)
    path.write_text(body.replace("L1", "Al").replace("L3", "Bo") + ",,48,56\n,,6.3,4.7\n")
    assert list(analyze(path).tables["means"]["n"]) == [4, 4]
    path.write_text(body + ",,192,224\n,,4,4\n")
    with pytest.raises(
        EarbenchError, match=r"line 6: 'listener' is empty. Fill it in or, if the row sums up"
    ):
        analyze(path)
