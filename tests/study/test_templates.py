import pandas as pd
import pytest

import earbench
from earbench.study.reporting.codebook import UNEXPLAINED


@pytest.mark.parametrize(
    ("template", "exported", "reported"),
    [
        ("mushra", "ratings.csv", "screening.csv"),
        ("matrix", "matrix_trials.csv", "srt.csv"),
        ("digits", "matrix_trials.csv", "srt.csv"),
        ("acr", "ratings.csv", "sound_means.csv"),
        ("p835", "known_answers.csv", "votes_by_step.csv"),
        ("abx", "choice_trials.csv", "chance.csv"),
        ("paired", "choices.csv", "preference.csv"),
        ("words", "word_scores.csv", "anova.csv"),
    ],
)
def test_a_template_goes_from_init_to_report_unedited(tmp_path, template, exported, reported):
    study = earbench.init(tmp_path, template)
    assert earbench.check(study)[-1] == "The study is ready."
    earbench.simulate(study, 3)
    [table] = [
        pd.read_csv(f) for f in earbench.export(study, tmp_path / "out", simulated=True) if f.name == exported
    ]
    assert table["listener"].nunique() == 3 and set(table["pool"]) == {"simulated"}
    results = earbench.results(study, simulated=True)
    assert UNEXPLAINED not in set(results["codebook"]["meaning"]) and results["events"]["time_s"].isna().all()
    page = earbench.report(study, simulated=True)
    assert list(page.parent.glob(f"*/{reported}"))
    assert all(words in page.read_text(encoding="utf-8") for words in ("Simulated listeners", "is synthetic"))


@pytest.mark.parametrize("template", ["andersen2021", "aubreville2018", "ni2023"])
def test_a_published_design_is_ready_unedited(tmp_path, template):
    """The manual's own commands run binary-mask from end to end."""
    study = earbench.init(tmp_path, template)
    assert earbench.check(study)[-1] == "The study is ready."
    earbench.enrol(study, "L01", audiogram="N3")
    assert set(earbench.status(study).progress["done"]) == {0}
