"""Where staircases land, and how precise the SRT for digits is, over simulated listeners with known functions.

Usage: python benchmarks/staircase_precision.py [--tracks 1000]

The tracks go through the real procedures and their tables; only the sound is left out. Thresholds differ from track
to track, so that they lie anywhere between the steps. It fails if the share of right answers at a staircase's mean
threshold misses Levitt's (1971) target by more than 2 points, or if the SD of the digits' SRT passes 0.7 dB
in the first of its cases. There the triplets have the slope of 18 % per dB that three independent digits of 15 % per
dB give. The others show what a flatter function and a start far from the SRT cost.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.test_types.base import TestType
from earbench.listening.test_types.forced_choice.choice_settings import ChoiceSettings
from earbench.listening.test_types.forced_choice.choice_test import ChoiceTest
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.trials import History, Record, Staging, Trial
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.noises import SpeechShapedNoise
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.scene import SceneRecipe

SPEECH = tuple(find_recordings(BUILT_IN_SPEECH))
SCENES = [SceneRecipe(SPEECH[0], SpeechShapedNoise(SPEECH), 0.0, 65.0, 22050, 0.5, 1)]
STAGING = Staging("test", (Condition("unprocessed", ()),), seed=1, scenes=lambda settings: SCENES)
MOST_MISS_POINTS, MOST_SD_DB = 2.0, 0.7


def tracks(test: TestType, table: str, midpoints_db: np.ndarray, answer) -> pd.DataFrame:
    histories = {}
    for place, midpoint_db in enumerate(midpoints_db, start=1):
        listener, history = Listener(f"S{place}", place), History()
        while trial := test.next_trial(listener, history):
            values = {} if trial.is_message else answer(trial, midpoint_db) | {"plays": [1]}
            played = {"labels": {}, "sounds": [{}] * len(trial.plan.get("order", ()))}
            history = history.plus(Record(trial, played, Answer(values)))
        histories[listener.id] = history
    return test.tables(histories)[table]


def staircase(count: int, task: dict, down: int, slope_per_db: float, random: np.random.Generator) -> float:
    rule = {"vary": "snr_db", "easiest": 10, "hardest": -40, "start": 0, "steps": [8, 4, 2], "down": down}
    settings = ChoiceSettings(type="choice", practice=0, staircase=rule, **task)
    test, chance, target = ChoiceTest(settings, STAGING), settings.chance, 0.5 ** (1 / down)

    def answer(trial: Trial, midpoint_db: float) -> dict:
        right, wrong = test.possible_answers(Trial("", trial.plan, number=1))
        noticed = expit(4 * slope_per_db * (trial.plan["value"] - midpoint_db))
        return right if random.random() < chance + (1 - chance) * noticed else wrong

    midpoints_db = random.normal(-15, 2, count)
    found = tracks(test, "thresholds", midpoints_db, answer)
    above_db = found["threshold"] - midpoints_db
    landed = chance + (1 - chance) * expit(4 * slope_per_db * above_db.mean())
    bias_db = above_db.mean() - logit((target - chance) / (1 - chance)) / (4 * slope_per_db)
    name = f"{settings.intervals} intervals" if "intervals" in task else "ABX"
    print(
        f"{name:13}{down:4}{slope_per_db:7.0%}{target:8.1%}{landed:8.1%}{bias_db:+9.2f}{above_db.std():7.2f}"
        f"{found['trials'].mean():8.0f}{found['threshold'].isna().mean():7.1%}"
    )
    return 100 * abs(landed - target)


def digits(count: int, srt_db: float, slope_per_db: float, random: np.random.Generator) -> float:
    settings = MatrixSettings(type="matrix", material="builtin_digits", scoring="whole", training_lists=0)

    def answer(trial: Trial, true_db: float) -> dict:
        is_right = random.random() < expit(4 * slope_per_db * (trial.plan["snr_db"] - true_db))
        return {"words": [word[0] for word in trial.plan["words"]][:: 1 if is_right else -1]}

    true_db = random.normal(srt_db, 1, count)
    found = tracks(Matrix(settings, STAGING), "srt", true_db, answer)
    errors_db = found["srt_db"].fillna(found["flagged_srt_db"]) - true_db
    print(
        f"{srt_db:6.0f}{slope_per_db:7.0%}{errors_db.mean():+9.2f}{errors_db.std():7.2f}"
        f"{1 - found['converged'].mean():9.1%}"
    )
    return errors_db.std()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=1000)
    count, random = parser.parse_args().tracks, np.random.default_rng(1)
    print("task         down  slope  target  landed  bias dB  SD dB  trials   lost")
    two, three = {"task": "abx"}, {"task": "odd_one", "intervals": 3}
    cases = [(two, 2, 0.1), (two, 3, 0.1), (three, 2, 0.1), (three, 3, 0.1), (two, 2, 0.05), (three, 2, 0.05)]
    misses = [staircase(count, *case, random) for case in cases]
    print("\nSRT dB  slope  bias dB  SD dB  flagged")
    random = np.random.default_rng(1)
    sds_db = [digits(count, *case, random) for case in ((-9, 0.18), (-9, 0.15), (-16, 0.18))]
    sys.exit(int(max(misses) > MOST_MISS_POINTS or sds_db[0] > MOST_SD_DB))


if __name__ == "__main__":
    main()
