"""Ratings, choices, MUSHRA's variants, typed answers and consent, from the study file to the report."""

from contextlib import nullcontext

import pandas as pd
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, ConsentPage, SessionStopped, VolumePage
from earbench.listening.playback.dose import Exposure
from earbench.stimuli.levels import loudness_db
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.reporting.codebook import UNEXPLAINED
from tests.study.finished_files import edit, make_folders

FINISHED = """
metrics = []
[finished]
[conditions.soft]
files = "soft"
[conditions.wide]
files = "wide"
[listening]
level = "comfortable"
"""
WITHOUT_A_REFERENCE = """
[questions.loud]
text = "How loud?"
number_between = [0, 10]
decimals = 1
[questions.why]
text = "Why?"
free_text = true
[tests.own]
type = "rating"
per_listener = 4
practice = 0
gold = [{ file = "clean/one.wav", answer = { natural = 3 } }]
scales.natural = { question = "How natural?", labels = ["Not", "", "Very"] }
scales.effort = { question = "How hard?", labels = ["Easy", "Hard"], slider = true, higher_is_better = false }
[tests.ccr]
type = "rating"
method = "ccr"
baseline = "soft"
practice = 0
[tests.many]
type = "mushra"
attribute = "warmth"
question = "How warm?"
labels = ["Cold", "Warm"]
reference = false
per_listener = 2
[tests.abx]
type = "choice"
practice = 0
ask = ["loud", "why"]
"""


@pytest.fixture
def finished(tmp_path):
    def write(tests):
        (make_folders(tmp_path) / "study.toml").write_text(FINISHED + tests)
        return tmp_path / "study.toml"

    return write


def test_finished_audio_without_a_reference_goes_from_check_to_report(finished):
    study = finished(WITHOUT_A_REFERENCE)
    assert earbench.check(study)[-1] == "The study is ready."
    earbench.simulate(study, 3)
    tables = earbench.results(study, simulated=True)
    assert UNEXPLAINED not in set(tables["codebook"]["meaning"])
    votes = tables["own/ratings"].query("scale == 'natural'")
    assert set(votes.groupby(["item", "condition"]).size()) == {2} and set(
        tables["own/known_answers"]["met"]
    ) == {True}
    assert set(tables["many/ratings"].groupby(["item", "condition"]).size()) == {2}
    assert set(tables["many/ratings"]["condition"]) == {"soft", "wide"}
    compared = tables["ccr/ratings"].groupby("condition")["score"].mean()
    assert compared["wide"] < -1 < compared["soft"] < 1  # Its ideal is the first condition, the baseline.
    folder = earbench.report(study, simulated=True).parent
    means = pd.read_csv(folder / "own natural" / "means.csv").set_index("level")
    assert means["ci_low"].min() >= 1 and means["ci_high"].max() == 3
    assert means["mean"].to_dict() == pytest.approx(votes.groupby("condition")["score"].mean().to_dict())
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("crossed random effects", "warmth", "nothing to say", "How loud?"))


@pytest.mark.parametrize("loudness", ["matched", "as_processed"])
def test_a_rated_file_is_played_whole_and_alone(finished, loudness):
    study = finished(f'[tests.mos]\ntype = "rating"\nloudness = "{loudness}"\npractice = 0')
    [test], listener, levels_db, files_db = listening_tests(Study(study)), Listener("L1"), {}, {}
    for trial in test.core.known_trials(listener)[1:]:
        if trial.plan["item"] == "one":
            [signal], name = test.prepare(trial, listener).page.signals, trial.plan["condition"]
            [file] = study.parent.glob(f"{name}/one.*")
            assert signal.duration_s == pytest.approx(soundfile.info(file).duration + 0.05, abs=0.002)
            levels_db[name], files_db[name] = loudness_db(signal), loudness_db(earbench.read_audio(file, 100))
    below_db = files_db["wide"] - files_db["soft"] if loudness == "as_processed" else 0
    assert levels_db == pytest.approx({"wide": 65, "soft": 65 - below_db}, abs=0.3)


@pytest.mark.parametrize("test", ['"rating"\nmethod = "dcr"', '"choice"\nbaseline = "reference"', '"mushra"'])
def test_a_test_that_plays_the_reference_says_so(finished, test):
    with pytest.raises(EarbenchError, match="plays the reference, and the study has none"):
        listening_tests(Study(finished(f"[tests.t]\ntype = {test}")))


def test_a_gold_file_counts_by_its_content(finished):
    study = finished('[tests.mos]\ntype = "rating"\ngold = [{ file = "clean/one.wav", answer = 5 }]')
    earbench.enrol(study, "L1")
    (study.parent / "clean" / "one.wav").rename(study.parent / "moved.wav")
    edit(study, "clean/one.wav", "moved.wav")
    assert earbench.status(study).warnings == []
    edit(study, "moved.wav", "clean/three.wav")
    assert "gold" in earbench.status(study).warnings[0]


def test_a_staircase_on_a_functions_setting_and_drawn_mushra_items_reach_the_report(write_study, tmp_path):
    (tmp_path / "own.py").write_text(
        "import numpy as np\n"
        "def crush(pascals, rate_hz, bits):\n"
        "    assert type(bits) is int\n"
        "    return np.round(pascals * 2**bits) / 2**bits\n"
    )
    study = write_study(
        """
[conditions.crushed]
function = "own.py:crush"
settings = { bits = 5 }
[tests.bits]
type = "choice"
task = "odd_one"
baseline = "off"
items = 1
staircase = { vary = "bits", easiest = 3, hardest = 16, steps = [2, 1], reversals = 2 }
[tests.quality]
type = "mushra"
anchors = "anchor35"
per_listener = 1
[analysis.screening]
reference_below = 50
""",
        top="metrics = []\n",
    )
    earbench.simulate(study, 4)
    thresholds = earbench.results(study, simulated=True)["bits/thresholds"]["threshold"]
    page = earbench.report(study, simulated=True).read_text(encoding="utf-8")
    assert (
        thresholds.between(4, 12).all() and f"the mean threshold of bits was {thresholds.mean():.1f}." in page
    )
    assert "rating by rating" in page


@pytest.mark.parametrize(
    ("test", "effect"),
    [('"rating"\nper_listener = 8', 0.8), ('"choice"\nrepeats = 2', 30), ('"mushra"\nper_listener = 4', 30)],
)
def test_power_finds_a_large_effect_and_keeps_its_error_rate(write_study, test, effect):
    study = write_study(f'[conditions.on]\nprocessor = "wiener"\n[tests.t]\ntype = {test}')
    edit(study, "items = 2", "items = 12")
    large, none = (
        earbench.power(study, effect=size, listeners=[16], runs=200).table["power"][0] for size in (effect, 0)
    )
    assert large > 0.9 and none < 0.09


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("", "exactly one of options"),
        ("free_text = true\nnumber_between = [1, 2]", "exactly one of options"),
        ("number_between = [9, 1]", "in that order"),
        ("number_between = [0.5, 1]", "so few decimals"),
        ('options = ["a", "b"]\noptional = true', "can be optional"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(write_study, question, cause):
    with pytest.raises(EarbenchError, match=cause):
        Study(write_study(f'[questions.q]\ntext = "?"\n{question}'))


def test_declining_leaves_nothing_and_consent_is_asked_until_it_is_given(write_study, monkeypatch):
    study = write_study(
        '[listening]\nlevel = "comfortable"\nconsent = "Voluntary."\n[tests.t]\ntype = "rating"'
    )
    shown, consents = [], [False, True]

    class Person:
        needs_key, exposure = False, Exposure(0, None)

        def present(self, page):
            shown.append(page)
            if page.has_sound:
                raise SessionStopped
            if isinstance(page, ConsentPage):
                return Answer({"consent": consents.pop(0)})
            return Answer({"gain_db": 0.0} if isinstance(page, VolumePage) else {})

    running = "earbench.study.listeners.running"
    monkeypatch.setattr(f"{running}.open_front_end", lambda **_: nullcontext(Person()))
    monkeypatch.setattr(f"{running}.check_texts", lambda *_: None)
    monkeypatch.setattr(f"{running}.list_devices", lambda _: [])
    monkeypatch.setattr(f"{running}.choose_device", lambda *_: pd.Series({"full_name": "none"}))
    assert earbench.run(study, "L1").declined and shown[-1].body.key == "declined" and len(shown) == 2
    assert not any("L1" in file.name for file in study.parent.rglob("*"))
    assert not any(earbench.run(study, "L2").declined for _ in range(2))
    tables = earbench.results(study)
    assert (
        tables["listeners"]["place"].tolist() == [1] and sum(isinstance(p, ConsentPage) for p in shown) == 2
    )
    assert tables["sittings"]["consent_text"].fillna("").tolist() == ["Voluntary.", ""]
