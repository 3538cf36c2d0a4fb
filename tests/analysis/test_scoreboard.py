"""The scoreboard and its sentences. Expected values are SciPy's paired t test, or the planted ones."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench import analyze
from earbench.analysis.plan import Plan
from earbench.analysis.report.page import ReportPage
from earbench.analysis.report.parts import Report
from earbench.analysis.results import Measure, ObjectiveResults, Outcome, StudyResults
from earbench.analysis.sections.mushra import MushraResults
from earbench.analysis.sections.table import table_section
from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare
from earbench.analysis.study_report import study_report
from tests.analysis.listening_results import matrix, study_of, words

pytestmark = pytest.mark.filterwarnings("error")


def planted(effects, n=8, sd=0.3, seed=0):
    random = np.random.default_rng(seed)
    rows = [
        (f"L{i}", name, i + shift + random.normal(0, sd)) for i in range(n) for name, shift in effects.items()
    ]
    return pd.DataFrame(rows, columns=["listener", "condition", "value"])


def page_of(names, *tests, **rest):
    conditions = pd.DataFrame({"condition": list(names), "description": ""})
    return ReportPage(study_report(StudyResults("", conditions, tests=tests, **rest)))


def said(page):
    return " ".join(finding.text for finding in page.summary)


@pytest.mark.parametrize(
    ("higher_is_better", "sign", "verdicts", "best"),
    [
        (True, 1, ["worse", "better"], ["slow"]),
        (False, -1, ["better", "worse"], ["fast"]),
        (None, 1, ["lower", "higher"], []),
    ],
)
def test_any_outcome_gets_its_benefits_over_the_baseline(higher_is_better, sign, verdicts, best):
    table = planted({"fast": -3, "plain": 0, "slow": 2})
    outcome = Outcome("dual", table, Measure("response time", "ms", higher_is_better))
    page = page_of(["fast", "plain", "slow"], outcome, plan=Plan(baseline="plain"))
    board, wide = (
        page.tables["scoreboard"].set_index("level"),
        table.pivot(index="listener", columns="condition")["value"],
    )
    for name in ("fast", "slow"):
        test = stats.ttest_rel(sign * wide[name], sign * wide["plain"])
        ends = test.confidence_interval()
        assert list(board.loc[name, ["benefit", "ci_low", "ci_high"]]) == pytest.approx(
            [np.mean(ends), *ends]
        )
    assert list(board.loc[["fast", "slow"], "verdict"]) == verdicts
    assert list(board.index[board["clearly_best"]]) == best
    assert page.tables["dual/benefits"].equals(page.tables["scoreboard"])


@pytest.mark.parametrize("seed", range(8))
def test_the_sentences_have_a_number_for_every_clear_difference(seed):
    random = np.random.default_rng(seed)
    scale, names = (
        10.0 ** random.integers(-4, 4),
        ["off", *(f"c{n:02}" for n in range(random.integers(2, 14)))],
    )
    table = planted(dict(zip(names, random.normal(0, 1, len(names)), strict=True)), seed=seed)
    table["value"] *= scale
    comparison = compare(table, Design("value", "listener", ("condition",)), "none")
    text = said(ReportPage(Report("", [table_section(comparison, Measure("score"), draws=False)])))
    wide = table.pivot(index="listener", columns="condition", values="value")
    clear, _, unclear = text.partition("clearly")
    for name in names[1:]:
        if stats.ttest_rel(wide[name], wide["off"]).pvalue >= 0.05:
            assert name in unclear
            continue
        benefit, before = (wide[name] - wide["off"]).mean(), clear.partition(f" with {name}")[0]
        assert float(before.split()[-1]) == pytest.approx(abs(benefit), rel=0.05)
        assert ("worse" in before) == (benefit < 0)


def test_a_lead_that_is_not_clear_is_no_win_and_a_test_without_the_baseline_names_its_own():
    close = Outcome("one", planted({"off": 0, "a": 3, "b": 3.01}, seed=1), Measure("ease"))
    apart = Outcome("two", planted({"a": 0, "b": 3}), Measure("ease"))
    text = said(page_of(["off", "a", "b"], close, apart))
    assert text.startswith("b was clearly best on ease (“two”). No condition led clearly on ease (“one”).")
    assert "Compared with off, ease (“one”)" in text and "Compared with a, ease (“two”)" in text


def test_only_the_clear_effects_of_a_studys_own_factors_are_headlines():
    [section] = matrix().sections(study_of(grouped=True))
    headlines = [finding.text for finding in section.findings if finding.headline]
    assert [text.split()[5].rstrip(":") for text in headlines] == ["aid", "nr"]


def test_one_listener_has_a_benefit_but_no_verdict():
    page = page_of(["off", "on"], Outcome("t", planted({"off": 0, "on": 2}, n=1, sd=0), Measure("ease")))
    assert "a benefit of +2.00 with on, which could not be tested" in said(page)


def test_a_group_that_is_harmed_is_named_though_the_mean_shows_nothing():
    table = planted({"off": 0, "on": 2}, n=10, sd=0.1)
    table.loc[table.eval("condition == 'on' and listener < 'L5'"), "value"] -= 4
    listeners = pd.DataFrame({"listener": table["listener"].unique(), "group": ["NH"] * 5 + ["HI"] * 5})
    text = said(page_of(["off", "on"], Outcome("t", table, Measure("ease")), listeners=listeners))
    assert (
        "did not differ clearly" in text
        and "worse with on in NH (by " in text
        and "better with on in HI" in text
    )


def test_many_audiograms_share_a_column_and_the_one_who_is_harmed_is_named():
    gains = {"A": 0.2, "B": 0.3, "C": 0.2, "D": -0.1}
    rows = [
        (f"s{n}", f"s{n}", name, "sii", who, 0.5 + (gain + (n - 2) / 100) * (name == "on"))
        for n, name, (who, gain) in product(range(5), ("off", "on"), gains.items())
    ]
    scores = pd.DataFrame(rows, columns=["item", "speech", "condition", "metric", "listener", "value"])
    page = page_of(["off", "on"], objective=ObjectiveResults(scores, {"sii": Measure("SII")}))
    assert said(page) == (
        "Compared with off, SII over 4 audiograms was better by 0.150 with on. "
        "That depended on audiogram: it was clearly worse with on for D (by 0.100)."
    )


def benefits_by_outcome(tables):
    return tables["scoreboard"].dropna(subset="benefit").set_index("outcome")["benefit"].to_dict()


def test_ratings_in_quiet_and_in_noise_share_the_screening_but_no_mean():
    means = {("babble", "off"): 30, ("babble", "on"): 50, ("quiet", "off"): 90, ("quiet", "on"): 60}
    rows = [
        (
            f"L{n}",
            f"{item} {noise}",
            noise,
            name,
            means[noise, name] + (n - 2) * (name == "on") if name != "reference" else 100,
        )
        for n, item, noise, name in product(range(6), "ab", ("babble", "quiet"), ("off", "on", "reference"))
    ]
    ratings = pd.DataFrame(rows, columns=["listener", "item", "noise", "condition", "score"])
    ratings.loc[
        ratings.eval("listener == 'L5' and noise == 'quiet' and condition == 'reference'"), "score"
    ] = 50
    expected = pytest.approx({"quality in noise": 20, "quality in quiet": -30})
    page = page_of(["off", "on"], MushraResults("q", ratings, "quality", "reference", None, None))
    assert benefits_by_outcome(page.tables) == expected and "q_quiet/anova" in page.tables
    tables = analyze(ratings.rename(columns={"noise": "Noise"}), leave_out="reference").tables
    assert benefits_by_outcome(tables) == expected and "quiet/anova" in tables


def test_choices_in_quiet_and_in_noise_share_no_scale():
    rows = [
        (f"L{n}", snr_db, "off", "on", "b" if (snr_db == 0) == (repeat > 0) else "a")
        for n, snr_db, repeat in product(range(3), (0, np.inf), range(4))
    ]
    choices = pd.DataFrame(rows, columns=["listener", "snr_db", "a", "b", "choice"])
    outcome = Outcome("p", choices, Measure("preference", "points"), "choices")
    expected = pytest.approx({"preference in noise": 50, "preference in quiet": -50})
    assert benefits_by_outcome(page_of(["off", "on"], outcome).tables) == expected
    assert benefits_by_outcome(analyze(choices, paired=True).tables) == expected


def test_word_scores_in_a_table_keep_quiet_apart_unless_the_noise_is_a_factor():
    scores = words().scores
    tables = analyze(scores, dv="percent_correct", within="condition").tables
    for folder, noise in {"": "babble", "quiet/": "quiet"}.items():
        means = scores[scores["noise"] == noise].groupby("condition")["percent_correct"].mean()
        benefits = tables[f"{folder}benefits"].set_index("level")["benefit"].dropna()
        # The binomial model's means lie close to the plain ones.
        assert dict(benefits) == pytest.approx(
            dict((means - means["linear_off"]).drop("linear_off")), abs=0.1
        )
    assert "quiet/anova" not in analyze(scores, dv="percent_correct", within="condition,noise").tables


@pytest.mark.parametrize("names", [["mild"], ["mild", "strong"]])
def test_a_choice_test_without_the_baseline_is_compared_with_guessing(names):
    rows = [(f"L{n}", name, 28 + n % 3 + 6 * (name == "strong"), 40) for n, name in product(range(6), names)]
    table = pd.DataFrame(rows, columns=["listener", "condition", "correct", "total"])
    outcome = Outcome("abx", table, Measure("discrimination", "%", None), "binomial", chance=0.5)
    page = page_of(["off", *names], outcome, plan=Plan(baseline="off"))
    board = page.tables["scoreboard"].set_index("level")
    assert board.loc["mild", "benefit"] == pytest.approx(100 * 29 / 40 - 50, abs=0.2)
    assert said(page).startswith("Compared with guessing, discrimination was higher by ")


def test_a_label_changes_no_file_though_a_factors_level_has_its_text(study):
    study = replace(study, objective=None)
    labels = ["mild", "strong", "wiener", "subtraction", "Something else"]
    plain, labelled = (
        ReportPage(study_report(each))
        for each in (study, replace(study, conditions=study.conditions.assign(label=labels)))
    )
    assert "Compared with mild," in said(labelled) and "wiener_mild" not in said(labelled)
    assert list(labelled.tables["conditions"]["label"]) == labels
    for name in plain.tables.keys() - {"conditions"}:
        assert plain.tables[name].to_csv() == labelled.tables[name].to_csv(), name
