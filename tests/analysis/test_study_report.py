"""Expected values follow from the effects that the made-up study was built with, or from SciPy."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from earbench.analysis.results import Measure
from earbench.analysis.sections.mushra import mushra_section
from earbench.analysis.sections.objective import objective_section
from earbench.analysis.study_report import write_study_report

pytestmark = pytest.mark.filterwarnings("error")


def data_of(section, name):
    return next(block.data for block in section.blocks if block.name == name and hasattr(block, "data"))


def test_the_report_has_its_answer_and_is_labelled(study, tmp_path):
    page = write_study_report(replace(study, speech_label="Synthetic speech"), tmp_path).read_text()
    assert page.count("<audio") == 5
    better = r"SNR was better by [34]\.\d+ dB with wiener_strong and [12]\.\d+ with wiener_mild"
    assert re.search(rf"{better}, but worse by [12]\.\d+ dB with subtraction_strong", page)
    assert all(
        "Simulated listeners" in file.read_text()
        for file in (tmp_path / "quality").iterdir()
        if file.name != "missing.csv" and file.suffix != ".pdf"
    )
    labels = pd.read_csv(tmp_path / "scores.csv")["data_label"]
    assert list(labels) == ["Synthetic speech"] * len(study.objective.scores)

    anova = pd.read_csv(tmp_path / "objective/snr/anova.csv").set_index("effect")
    assert anova.loc["algorithm", "df2"] == 5  # Six recordings, not 36 scenes.
    assert "algorithm:strength:noise:snr_db" in anova.index

    contrasts = pd.read_csv(tmp_path / "quality/contrasts.csv").query("by.isna()").set_index(["a", "b"])
    means = study.tests[0].ratings.pivot_table("score", "listener", "condition")
    paired = stats.ttest_rel(means["unprocessed"], means["wiener_mild"])
    assert contrasts.loc[("unprocessed", "wiener_mild"), "t"] == pytest.approx(paired.statistic)
    assert "reference" not in contrasts.index.get_level_values("b")


def test_a_test_name_cannot_leave_the_folder(study, tmp_path):
    test = replace(study.tests[0], name="../up", ratings=study.tests[0].ratings.assign(score=50.0))
    page = write_study_report(replace(study, tests=(test,), objective=None), tmp_path / "out").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert "post-screening left no listener" in page


def test_screened_out_and_unfinished_listeners_are_named(study):
    ratings = study.tests[0].ratings
    ratings.loc[(ratings["listener"] == "L2") & (ratings["condition"] == "reference"), "score"] = 80
    ratings = ratings.query("not (listener == 'L5' and item == 'item 3')")
    section = mushra_section(replace(study.tests[0], ratings=ratings), study)
    assert "L2 (rated the hidden reference below 90 on 4 of 4 items)" in section.cautions[0]
    assert "L5 (condition = unprocessed, item = item 3" in section.cautions[1]
    assert data_of(section, "means")["n"][0] == 7  # Without L2; the mixed model keeps L5.


def test_failures_count_against_their_condition(study):
    scores = study.objective.scores
    failed = (scores["condition"] == "wiener_strong") | (
        (scores["condition"] == "wiener_mild") & (scores["item"] == "s0_cafe_0.0")
    )
    scores.loc[failed, ["value", "problem"]] = [np.nan, "silent output"]
    section = objective_section(study.objective, study)
    overview = data_of(section, "overview").set_index("condition")
    assert list(overview["n_failed"]) == [0, 1, 36, 0, 0]
    others = scores.query("condition == 'unprocessed' and speech != 's0'")
    assert overview.loc["unprocessed", "mean"] == pytest.approx(others["value"].mean())
    assert "1 of 36 for wiener_mild, 36 of 36 for wiener_strong" in section.cautions[0]


def test_lower_can_be_better(study):
    objective = replace(study.objective, measures={"snr": Measure("Error", higher_is_better=False)})
    overview = data_of(objective_section(objective, replace(study, factors=())), "overview").set_index(
        "condition"
    )
    assert list(overview.loc[["wiener_strong", "subtraction_strong"], "against_baseline"]) == [
        "worse",
        "better",
    ]


@pytest.mark.parametrize(
    ("keep", "explanation"),
    [
        ("item == 's0_cafe_0.0'", "only one recording"),
        ("condition == 'unprocessed'", "only one level of condition"),
    ],
)
def test_tiny_studies_are_explained(study, keep, explanation):
    section = objective_section(replace(study.objective, scores=study.objective.scores.query(keep)), study)
    assert explanation in section.cautions[0]
    assert all(standings.pairs.empty for standings in section.standings)
