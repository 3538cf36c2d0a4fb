"""Bias and spread of the matrix test's SRT, over simulated listeners with a known psychometric function.

Usage: python benchmarks/matrix_precision.py [--tracks 1000]

The tracks go through the real procedure and its tables; only the sound is left out. Words are independent, so
these are best cases. It fails if, at the 50 % target, the bias passes 0.1 dB or the SD 0.45 dB.
"""

import argparse
import sys

import numpy as np
from scipy.special import expit, logit

from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.trials import History, Record, Staging
from earbench.stimuli.pipeline import Condition

MIDPOINT_DB, SLOPE_PER_DB = -7.1, 0.171
MOST_BIAS_DB, MOST_SD_DB = 0.1, 0.45


def simulated_track(test: Matrix, listener: Listener, random: np.random.Generator) -> History:
    history = History()
    while trial := test.next_trial(listener, history):
        values = {}
        if trial.block:
            heard = random.random(5) < expit(4 * SLOPE_PER_DB * (trial.plan["snr_db"] - MIDPOINT_DB))
            values = {"marks": heard.tolist()}
            if test.grid():
                guesses = [column[random.integers(10)] for column in test.grid()]
                values = {
                    "words": np.where(heard, [word[0] for word in trial.plan["words"]], guesses).tolist()
                }
        history = history.plus(Record(trial, {}, Answer(values)))
    return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=1000)
    listeners = [Listener(f"S{place}", place) for place in range(1, parser.parse_args().tracks + 1)]
    random, missed = np.random.default_rng(1), False
    print("set     target  bias dB  SD dB  flagged")
    for target in (0.5, 0.8):
        for response in ("open", "closed"):
            settings = MatrixSettings(type="matrix", response=response, target=target, training_lists=0)
            test = Matrix(settings, Staging("srt", (Condition("unprocessed", ()),), seed=1))
            srt = Matrix.tables({one.id: simulated_track(test, one, random) for one in listeners})["srt"]
            errors_db = (
                srt["srt_db"].fillna(srt["flagged_srt_db"]) - MIDPOINT_DB - logit(target) / (4 * SLOPE_PER_DB)
            )
            bias_db, sd_db, flagged = errors_db.mean(), errors_db.std(), 1 - srt["converged"].mean()
            print(f"{response:8}{target:6.0%}{bias_db:+9.2f}{sd_db:7.2f}{flagged:9.1%}")
            missed |= target == 0.5 and (abs(bias_db) > MOST_BIAS_DB or sd_db > MOST_SD_DB)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
