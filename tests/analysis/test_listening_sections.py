"""Expected values follow from how the results were made, from SciPy, or from Thornton and Raffin's formula."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.plan import Plan
from earbench.analysis.results import Measure, Outcome
from earbench.analysis.sections.matrix import matrix_section
from earbench.analysis.sections.mushra import mushra_section
from earbench.analysis.sections.outcome import outcome_sections
from earbench.analysis.sections.paired import paired_section
from earbench.analysis.sections.question import question_section
from earbench.analysis.statistics.critical_difference import critical_range
from earbench.analysis.statistics.psychometric import pooled_slope_per_db
from earbench.analysis.study_report import write_study_report
from earbench.errors import EarbenchError
from tests.analysis.listening_results import audiograms, matrix, paired, question, study_of, words

pytestmark = pytest.mark.filterwarnings("error")


def part(section, name, kind="data"):
    return next(
        getattr(block, kind) for block in section.blocks if block.name == name and hasattr(block, kind)
    )


def test_a_matrix_report_has_the_designs_df_without_training_or_repeats(tmp_path):
    test = matrix()
    page = write_study_report(replace(study_of(test), audiograms=audiograms()), tmp_path).read_text()
    anova = pd.read_csv(tmp_path / "srt/anova.csv").set_index("effect")
    assert anova.loc[["aid", "nr", "aid:nr"], ["df1", "df2"]].to_numpy().tolist() == [
        [1, 19],
        [2, 38],
        [2, 38],
    ]
    means = test.srt.query("not training").pivot_table("srt_db", "listener", "condition")
    contrasts = pd.read_csv(tmp_path / "srt/contrasts.csv").query("factor == 'aid' and by_level == 'off'")
    assert contrasts["t"].item() == pytest.approx(stats.ttest_rel(means["linear_off"], means["wdrc_off"])[0])
    assert "lower (better) with wdrc than with linear" in page
    assert "20 simulated listeners" in page
    assert len(pd.read_csv(tmp_path / "srt/srt.csv")) == len(test.srt)
    assert len(pd.read_csv(tmp_path / "srt/matrix_trials.csv")) == len(test.trials)
    assert "no response" in (tmp_path / "listeners/audiograms.svg").read_text()
    assert list(pd.read_csv(tmp_path / "listeners/listeners.csv")["pta_right_db_hl"].isna()) == [
        False
    ] * 19 + [True]


def test_flagged_tracks_are_named_left_out_and_tried_again():
    test = matrix()
    flagged = test.srt.eval("listener == 'L03' and condition == 'wdrc_off'")
    test.srt.loc[flagged, ["srt_db", "flagged_srt_db", "converged", "hit_cap"]] = [None, 30.0, False, True]
    section = matrix_section(test, study_of(grouped=True))
    assert "L03 (wdrc_off, track 4: hit a cap)" in section.cautions[0]
    assert "aid becomes unclear" in section.cautions[0]
    assert list(part(section, "missing")["listener"]) == ["L03"]
    assert "mixed model" in next(block.caption for block in section.blocks if block.name == "srt")
    assert part(section, "anova_with_flagged").set_index("effect").loc["group", "df2"] == 18
    assert part(section, "srt", "drawing").axes[0].yaxis_inverted()


def test_the_pooled_slope_is_the_one_that_made_the_answers():
    test = matrix()
    trials = test.trials.merge(test.srt).eval("distance_db = snr_db - srt_db")
    assert pooled_slope_per_db(trials, 0.5) == pytest.approx(0.15, abs=0.01)


def test_tests_without_results_say_so(tmp_path):
    tests = [
        replace(
            test, **{name: value[:0] for name, value in vars(test).items() if isinstance(value, pd.DataFrame)}
        )
        for test in (matrix(), paired(), words(), question())
    ]
    assert write_study_report(study_of(*tests), tmp_path).read_text().count("Nobody has") == 4


@pytest.mark.parametrize(
    ("total", "ranges"),
    [
        (25, [(4, 44), (20, 68), (36, 84), (56, 96), (72, 100), (80, 100)]),
        (50, [(8, 36), (26, 62), (42, 78), (64, 92), (78, 98), (86, 100)]),
    ],
)
def test_critical_ranges(total, ranges):
    firsts = [20, 44, 60, 80, 92, 96]
    assert [critical_range(percent * total // 100, total, total) for percent in firsts] == ranges


def test_quiet_beside_noise_never_shares_a_mean_or_a_test(tmp_path):
    test = words()
    write_study_report(replace(study_of(test), plan=Plan(scale="percent")), tmp_path)
    for folder, noise in {"words": "babble", "words_quiet": "quiet"}.items():
        own = test.scores[test.scores["noise"] == noise].pivot_table(
            "percent_correct", "listener", "condition"
        )
        means = pd.read_csv(tmp_path / folder / "means.csv").query("factor == 'condition' and by.isna()")
        assert means.set_index("level")["mean"].to_dict() == pytest.approx(own.mean().to_dict(), abs=0.1)
        aids = (own.filter(like=aid).mean(axis=1) for aid in ("linear", "wdrc"))
        anova = pd.read_csv(tmp_path / folder / "anova.csv").set_index("effect")
        assert anova.loc["aid", "F"] == pytest.approx(stats.ttest_rel(*aids).statistic ** 2)
    assert len(pd.read_csv(tmp_path / "words/word_scores.csv")) == len(test.scores)


def test_critical_differences_of_words():
    test = words()
    test.scores.loc[[0, 3, 6], "words_correct"] = [22, 31, 32]
    section = test.sections(study_of())[1]
    first = part(section, "critical_differences").query("listener == 'L00' and background == 'quiet'")
    assert first[["percent_b", "differs"]][:2].to_numpy().tolist() == [[62, False], [64, True]]


def test_the_critical_difference_of_sentences_counts_sentences():
    test = words()
    test.scores.loc[0, "words_correct"] = 25
    section = replace(test, scores=test.scores.assign(items_total=10)).sections(study_of())[1]
    first = part(section, "critical_differences").query("listener == 'L00' and background == 'quiet'").iloc[0]
    assert (first["critical_low"], first["critical_high"]) == (
        10,
        90,
    )  # Thornton and Raffin's table, 10 items


def test_crossed_noises_and_snrs_are_two_factors():
    test = words([(noise, snr_db) for noise in ("babble", "car") for snr_db in (-5.0, 5.0)])
    test = replace(test, scores=test.scores.query("condition in ['wdrc_off', 'wdrc_mild']"))
    assert "noise:snr_db" in set(part(test.sections(replace(study_of(), factors=()))[0], "anova")["effect"])


def test_groups_differ_in_their_pattern_of_preference_only():
    effects = set(part(paired_section(paired(), study_of(grouped=True)), "anova")["effect"])
    assert "group:nr" in effects
    assert "group" not in effects


def test_questions_with_and_without_conditions():
    assert "lowest with strong" in question_section(question(), study_of()).findings[2].text
    plain = question([""])
    count = (plain.answers["answer"] == "Extreme effort").sum()
    assert f"“Extreme effort” ({count} of 20 answers)" in question_section(plain, study_of()).findings[0].text


def test_mushra_has_groups_and_no_interval_on_a_reference_that_all_rate_100(study):
    listeners = pd.DataFrame({"listener": [f"L{n}" for n in range(8)], "group": ["NH"] * 3 + ["HI"] * 5})
    section = mushra_section(study.tests[0], replace(study, listeners=listeners))
    means = study.tests[0].ratings.query("condition.str.contains('_')").groupby("listener")["score"].mean()
    expected = stats.f_oneway(means[:3], means[3:]).statistic
    assert part(section, "anova").set_index("effect").loc["group", "F"] == pytest.approx(expected)
    top_row = [
        line for line in part(section, "ratings", "drawing").axes[0].lines if max(line.get_ydata()) < 0.5
    ]
    assert set(np.concatenate([line.get_xdata() for line in top_row])) == {100}


def test_any_outcome_gets_its_own_factors_and_direction():
    random = np.random.default_rng(1)
    rows = [
        (f"L{n}", condition, side, random.normal(500 - 80 * (condition == "wdrc_off"), 30))
        for n in range(9)
        for condition in ("linear_off", "wdrc_off")
        for side in (-30, 30, 30)
    ]
    table = pd.DataFrame(rows, columns=["listener", "condition", "side", "value"])
    outcome = Outcome("dual", table, Measure("response time", "ms", False), factors=("side",))
    [section] = outcome_sections(outcome, replace(study_of(), factors=()))
    cells = table.pivot_table("value", "listener", ["side", "condition"])
    anova = part(section, "anova").set_index("effect")
    assert anova.loc["side", "F"] == pytest.approx(
        stats.ttest_rel(cells[-30].mean(axis=1), cells[30].mean(axis=1)).statistic ** 2
    )
    assert "lower (better) with wdrc_off" in section.findings[0].text
    assert part(section, "means_by_side", "drawing").axes
    [alone] = outcome_sections(replace(outcome, table=table[:1]), study_of())
    assert len(part(alone, "outcome")) == 1
    with pytest.raises(EarbenchError, match="lacks correct, total"):
        replace(outcome, distribution="binomial")
