"""Each statistic against R's numbers in expected/statistics.csv, on the simulated listeners in tables/."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import earbench
from earbench.analysis.statistics.correlations import correlation, williams_p
from earbench.listening.test_types.speech.adaptive import fit_track

HERE = Path(__file__).parent
EXPECTED = pd.read_csv(HERE / "expected/statistics.csv", keep_default_na=False)
PLAN = {"contrasts": "mild=1/2,strong=1/2,off=-1", "baseline": "off", "margin": 2}
# For each case, its table and the options of `analyze`.
ANALYSES = {
    "factorial": ("factorial", {"within": "aid,nr", "between": "group", **PLAN}),
    "ratings_holm": ("ratings", {"adjust": "holm"}),
    "ratings_bonferroni": ("ratings", {"adjust": "bonferroni"}),
    "incomplete": ("ratings", {}),
    "crossed": ("crossed", {"formula": "score ~ condition + snr + (1 + snr | listener) + (1 | item)"}),
    "mushra": ("mushra", {"mushra": True, "leave_out": "reference,anchor35,anchor70"}),
    "choices": ("choices", {"paired": True}),
    "choices_with_ties": ("choices_with_ties", {"paired": True}),
    "words": (
        "words",
        {"formula": "cbind(correct, words - correct) ~ condition * snr + (1 + snr | listener) + (1 | item)"},
    ),
    "visits": ("visits", {"retest": "visit"}),
    "ages": ("ages", {"covariates": "age,sex"}),
}
# These are found by iteration, and lmerTest's degrees of freedom by numerical derivatives.
ITERATED = {"crossed", "incomplete", "track", "words"}
# R computes Tukey's p to about 1e-8, and one log ability is 0.
ABSOLUTE_TOLERANCES = {"p_adjusted": 1e-7, "log_ability": 1e-12}


def read(name):
    return pd.read_csv(HERE / "tables" / f"{name}.csv")


def assert_equal_to_r(case, table_named):
    numbers = EXPECTED[EXPECTED["case"] == case]
    assert len(numbers)
    for number in numbers.itertuples():
        rows = table_named(number.table)
        for column, label in (part.split("=") for part in number.key.split(";") if part):
            rows = rows[rows[column].astype(object).fillna("") == label]
        slack = ABSOLUTE_TOLERANCES.get(number.column, 0)
        expected = pytest.approx(number.value, rel=1e-3 if case in ITERATED else 1e-6, abs=slack)
        assert list(rows[number.column]) == [expected], number


@pytest.mark.parametrize("case", ANALYSES)
def test_an_analysis_equals_r(case, tmp_path):
    name, options = ANALYSES[case]
    read(name).drop([1, 10, 23] if case == "incomplete" else []).to_csv(tmp_path / "table.csv", index=False)
    assert_equal_to_r(case, earbench.analyze(tmp_path / "table.csv", **options).table)


def test_correlations_equal_r():
    heard, close, far = read("agreement").to_numpy().T
    row = asdict(correlation(heard, close)) | {"williams_p": williams_p(heard, close, far)}
    assert_equal_to_r("agreement", lambda _: pd.DataFrame([row]))


def test_the_srt_of_a_track_equals_rs_logistic_regression():
    track = read("track")
    fit = fit_track(list(track["snr_db"]), list(track["words_correct"] / 5))
    assert_equal_to_r("track", lambda _: pd.DataFrame([asdict(fit)]))


def test_every_case_of_r_is_tested():
    assert set(EXPECTED["case"]) == {*ANALYSES, "agreement", "track"}
