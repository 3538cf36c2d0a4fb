"""How often the test on single trials finds an effect of condition that is not there, and one that is.

    python benchmarks/trial_error_rate.py [RUNS]

Simulated scores have a trial SD of 1. Listeners tire at their own rates, and passages differ and are rotated as in
the attention test. `spread` is the SD of a listener's own benefit in each condition.
"""

import sys

import numpy as np
import pandas as pd

from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import compare

CASES = [  # listeners, trials in each condition, spread, share of trials lost, true effect
    (8, 4, (0.3, 0.3, 0.3), 0, 0),
    (31, 20, (0.3, 0.3, 0.3), 0, 0),
    (17, 20, (0, 0.2, 0.5), 0.2, 0),
    (12, 20, (0, 0, 0), 0, 0),
    (31, 20, (0.3, 0.3, 0.3), 0, 0.4),
    (3, 4, (1, 1, 1), 0, 0),
]


def simulated_trials(random, listeners, trials, spread, lost, effect):
    listener, block, number = np.indices((listeners, 3, trials)).reshape(3, -1)
    orders = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0], [0, 2, 1], [1, 0, 2]])
    condition, position = orders[listener % 6, block], block * trials + number + 1
    slots = random.permuted(np.tile(np.arange(trials), (listeners * 3, 1)), axis=1).ravel()
    passage = (condition + listener) % 3 * trials + slots
    value = (
        random.normal(0, 0.5, listeners)[listener]
        + random.normal(0, spread, (listeners, 3))[listener, condition]
        + random.normal(1, 0.3, listeners)[listener] * np.exp(-position / (1.5 * trials))
        + random.normal(0, 0.25, 3 * trials)[passage]
        + effect * (condition == 2)
        + random.normal(size=len(listener))
    )
    labels = {"listener": listener, "condition": condition, "item": passage}
    table = pd.DataFrame(labels).astype(str).assign(position=position, value=value)
    return table[random.random(len(table)) >= lost]


def analysed(table, model):
    return compare(table, Design("value", "listener", ("condition",), trial_model=model), "tukey")


def share_found(fits):
    found = [fit.anova["p_reported"].iloc[0] < 0.05 for fit in fits]
    return f"{100 * np.mean(found):.1f} % of {len(found)} runs"


def fits_of(case, model, runs):
    random = np.random.default_rng(CASES.index(case))
    return (analysed(simulated_trials(random, *case), model) for _ in range(runs))


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    without_effect, [planted] = [case for case in CASES if not case[-1]], [case for case in CASES if case[-1]]
    for case in without_effect:
        print(case, "default:", share_found(fits_of(case, "full", runs)), flush=True)
    print(CASES[1], "andersen2021:", share_found(fits_of(CASES[1], "andersen2021", runs // 4)))
    fits, true = list(fits_of(planted, "full", runs // 5)), -planted[-1]
    pairs = pd.concat(fit.contrasts.query("a == '0' and b == '2'") for fit in fits)
    covered = ((pairs["ci_low"] < true) & (true < pairs["ci_high"])).mean()
    print(planted, "default:", share_found(fits))
    print(
        f"Its mean estimate is {-pairs['estimate'].mean():.3f}, and {100 * covered:.1f} % of intervals hold it."
    )
