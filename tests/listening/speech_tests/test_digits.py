"""Matrix material with any number of words, and items that are scored whole."""

import numpy as np
import pytest
from scipy.special import expit

from earbench.errors import EarbenchError
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.test_types.speech.adaptive import mean_of_track
from tests.listening.speech_tests.driving import LISTENER, plans, run, scoring, staging

TRIPLETS = ["058", "371", "926", "480", "613", "749", "192", "835", "264", "507"]
FILES = {f"{triplet}.wav": -20 for triplet in TRIPLETS}


def digits(**keys):
    keys = {"material": "builtin_digits", "scoring": "whole", "training_lists": 0} | keys
    return Matrix(MatrixSettings(type="matrix", **keys), staging())


def table(write, header="file,list,text"):
    return "\n".join([header, *(f"{triplet}.wav,1,{write(triplet)}" for triplet in TRIPLETS)])


@pytest.mark.parametrize(("threshold_db", "counted_from"), [(-7, 5), (-11, 5), (-19, 11)])
def test_the_srt_is_the_mean_of_smits_unless_the_track_was_still_on_its_way(threshold_db, counted_from):
    test = digits()
    history = run(test, lambda trial: scoring(3 if trial.plan["snr_db"] > threshold_db else 2)(trial))
    snrs_db = [plan["snr_db"] for plan in plans(history)]
    assert len(snrs_db) == 24 and snrs_db[:4] == [0, -2, -4, -6] and set(np.abs(np.diff(snrs_db))) == {2}
    [track] = test.tables({"L": history})["srt"].itertuples()
    assert track.srt_db == pytest.approx(np.mean([*snrs_db, snrs_db[-2]][counted_from - 1 :]), abs=1e-3)
    assert track.converged and track.guess_rate == 0.001 and abs(track.srt_db - threshold_db) < 0.3
    assert not any(
        "may be remembered" in line or "equally often" in line for line in digits(repeats=9).advice()
    )


def test_a_thousand_tracks_have_the_published_precision():
    """Smits et al. (2013) measured 0.7 dB in people. The slope is 18 % per dB; the way down adds a little bias."""
    random, errors_db = np.random.default_rng(1), []
    for true_db in random.normal(-9, 1, 1000):
        snrs_db, scores = [0.0], []
        for _ in range(24):
            scores.append(float(random.random() < expit(0.72 * (snrs_db[-1] - true_db))))
            snrs_db.append(snrs_db[-1] + 2 - 4 * scores[-1])
        errors_db.append(mean_of_track(snrs_db[:-1], scores, 2).srt_db - true_db)
    assert abs(np.mean(errors_db)) < 0.2 and np.std(errors_db) < 0.7


@pytest.mark.parametrize(
    "text",
    [
        table(" ".join),
        table(str, "File,List,Triplet"),
        table("-".join),
        table(",".join, "file,list,Digit 1,Digit 2,Digit 3"),
        table(lambda triplet: " ".join(f"word{digit}/{digit}" for digit in triplet)),
    ],
)
def test_digits_are_read_however_they_are_written(material, text):
    test = digits(material=str(material(text, FILES)), sentences=10)
    trial = run(test, scoring(3), trials=1).records[-1].trial
    page = test.prepare(trial, LISTENER).page
    assert (page.response, page.grid) == ("keypad", (tuple("0123456789"),) * 3)
    assert "".join(page.key.spoken) == trial.plan["item"]


def test_a_zero_that_a_spreadsheet_dropped_is_named(material):
    with pytest.raises(
        EarbenchError, match=r"line 2: most items have 3 digits, and this has 2.*leading zero"
    ):
        digits(material=str(material(table(int), FILES)), sentences=10)


def test_a_grid_may_have_places_of_unequal_size(material):
    rows = [f"s{n}.wav,1,{('red', 'blue', 'green')[n % 3]} {'ABCD'[n % 4]}" for n in range(12)]
    file = material("\n".join(["file,list,text", *rows]), {f"s{n}.wav": -20 for n in range(12)})
    whole, by_word = (digits(material=str(file), sentences=12, scoring=way) for way in ("whole", "words"))
    assert whole.grid() == (("blue", "green", "red"), ("A", "B", "C", "D"))
    assert (whole.guess_rate, by_word.guess_rate) == pytest.approx((1 / 12, 7 / 24))
    assert set(by_word.tables({"L": run(by_word, scoring(1))})["matrix_trials"]["words_total"]) == {2}
