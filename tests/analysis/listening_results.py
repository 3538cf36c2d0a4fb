"""Random results of each listening test around known effects, for a 2 x 3 design."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from earbench.analysis.results import Measure, Outcome, StudyResults
from earbench.analysis.sections.matrix import MatrixResults
from earbench.analysis.sections.question import QuestionResults
from earbench.analysis.sections.words import WordsResults

CONDITIONS = pd.DataFrame(
    [(f"{aid}_{nr}", "", aid, nr) for aid, nr in product(["linear", "wdrc"], ["off", "mild", "strong"])],
    columns=["condition", "description", "aid", "nr"],
)
BENEFIT_DB = dict(zip(CONDITIONS["condition"], [0, 1, 2, 0.5, 1.5, 2.5], strict=True))
LISTENERS = [f"L{number:02}" for number in range(20)]


def study_of(*tests, grouped=False):
    listeners = pd.DataFrame({"listener": LISTENERS, "group": ["NH"] * 8 + ["HI"] * 12 if grouped else ""})
    return StudyResults(
        "Aids",
        CONDITIONS,
        ("aid", "nr"),
        tests=tests,
        listeners=listeners,
        listener_label="Simulated listeners",
    )


def audiograms():
    rng = np.random.default_rng(2)
    rows = [
        (name, ear, hz, (5 if index < 8 else 30 + 9 * octave) + rng.normal(0, 6))
        for (index, name), ear in product(enumerate(LISTENERS), ["left", "right"])
        for octave, hz in enumerate([250, 500, 1000, 2000, 4000, 8000])
    ]
    table = pd.DataFrame(rows, columns=["listener", "ear", "frequency_hz", "threshold_db_hl"])
    table.loc[table.index[-2:], "threshold_db_hl"] = np.nan
    return table


def matrix():
    rng = np.random.default_rng(3)
    tracks, trials = [], []
    for index, listener in enumerate(LISTENERS):
        own_db = rng.normal(-7 if index < 8 else -3)
        for track, condition in enumerate(["linear_off", *BENEFIT_DB, *BENEFIT_DB]):
            training, snr_db = track == 0, 0.0
            srt_db = own_db - BENEFIT_DB[condition] + 3 * training + rng.normal(0, 0.5)
            tracks.append((listener, condition, track, srt_db, 0.0, training, True, False, 0.15, 0.5, "open"))
            for trial in range(12):
                right = rng.binomial(5, expit(0.6 * (snr_db - srt_db)))
                trials.append((listener, condition, track, trial, snr_db, right, training, ""))
                snr_db -= (right - 2.5) * 2 * 0.85**trial
    srt_columns = "srt_db guess_rate training converged hit_cap slope_per_db target response"
    trial_columns = "trial snr_db words_correct training stimulus_hash"
    return MatrixResults(
        "srt",
        pd.DataFrame(tracks, columns=["listener", "condition", "track", *srt_columns.split()]).assign(
            scoring="words", flagged_srt_db=np.nan
        ),
        pd.DataFrame(trials, columns=["listener", "condition", "track", *trial_columns.split()]).assign(
            words_total=5
        ),
    )


def choices(name, table):
    return Outcome(name, table, Measure("preference", "points"), "choices")


def paired(left_bias=0.0):
    rng = np.random.default_rng(4)
    rows = [
        (listener, a, b, "same" if abs(lead) < 0.3 else "a" if lead > 0 else "b")
        for listener, a, b in product(LISTENERS, BENEFIT_DB, BENEFIT_DB)
        if a != b
        for lead in [BENEFIT_DB[a] - BENEFIT_DB[b] + left_bias + rng.logistic()]
    ]
    return choices("liking", pd.DataFrame(rows, columns=["listener", "a", "b", "choice"]))


def words(backgrounds=(("quiet", np.inf), ("babble", 0.0), ("babble", 5.0))):
    rng = np.random.default_rng(5)
    rows = [
        (listener, condition, noise, snr_db, "1", False, right, 50, 2.0 * right)
        for listener, condition, (noise, snr_db) in product(LISTENERS, BENEFIT_DB, backgrounds)
        for right in [rng.binomial(50, expit(0.2 * (min(snr_db, 10) + BENEFIT_DB[condition] - 3)))]
    ]
    columns = "listener condition noise snr_db list training words_correct words_total percent_correct"
    return WordsResults("words", pd.DataFrame(rows, columns=columns.split()))


def question(conditions=tuple(BENEFIT_DB)):
    rng = np.random.default_rng(6)
    options = ("No effort", "Little effort", "Moderate effort", "Much effort", "Extreme effort")
    rows = [
        (listener, 1, condition, value, options[value - 1])
        for listener, condition in product(LISTENERS, conditions)
        for value in [int(np.clip(round(rng.normal(4 - BENEFIT_DB.get(condition, 0), 0.7)), 1, 5))]
    ]
    answers = pd.DataFrame(rows, columns=["listener", "block", "condition", "value", "answer"])
    return QuestionResults("srt effort", "How much effort did listening take?", options, False, answers)
