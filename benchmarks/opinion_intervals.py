"""How often the intervals of a rating test cover the truth, beside those over pooled votes and over listeners.

Usage: python benchmarks/opinion_intervals.py [--runs 1000]

Listeners get their real shares of the sounds, and vote in whole steps from 1 to 5. Listeners and items each have an
offset (SD 0.4) and a liking for each condition (SD 0.25), and a vote has an SD of 0.6. All conditions' true means
are 3. It fails if a mean's or a difference's interval covers the truth in less than 93 % of runs.
"""

import argparse
import sys
import time

import numpy as np
from scipy import stats

from earbench.analysis.results import Votes
from earbench.analysis.statistics.crossed import fit_crossed
from earbench.listening.listener import Listener
from earbench.listening.orders import share_for

DESIGNS = [
    (8, 6, 3, 18),
    (24, 12, 4, 48),
    (12, 12, 3, 18),
    (40, 8, 4, 16),
    (80, 100, 4, 40),
    (10, 200, 4, 40),
    (60, 20, 6, 4),
]
LEAST_COVERED = 0.93


def layout(n_listeners: int, n_items: int, n_conditions: int, each: int) -> np.ndarray:
    shares = (share_for(Listener("", n + 1), each, n_items, n_conditions, 1) for n in range(n_listeners))
    return np.transpose([(n, *sound) for n, share in enumerate(shares) for sound in share])


def voted(
    listener: np.ndarray, item: np.ndarray, condition: np.ndarray, random: np.random.Generator
) -> Votes:
    scores = random.normal(3, 0.6, len(item))
    for each in (listener, item):
        scores += random.normal(0, 0.4, each.max() + 1)[each]
        scores += random.normal(0, 0.25, (each.max() + 1, condition.max() + 1))[each, condition]
    return Votes(listener, item, condition, scores.round().clip(1, 5))


def covers(values: np.ndarray) -> bool:
    return abs(values.mean() - 3) < values.std(ddof=1) / len(values) ** 0.5 * stats.t.ppf(
        0.975, len(values) - 1
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs, random, least = parser.parse_args().runs, np.random.default_rng(1), 1.0
    print("listeners items conditions each |  mean  difference  F test's errors | pooled  by listener")
    for design in DESIGNS:
        places, levels, found = layout(*design), {"condition": list(map(str, range(design[2])))}, []
        weights = np.eye(design[2])[:2] - [[0], [1]] * np.eye(design[2])[0]
        for _ in range(runs):
            votes = voted(*places, random)
            model, first = fit_crossed(votes, levels), votes.cell == 0
            estimate, se, df = model.estimate(weights).T
            listeners = np.unique(votes.listener[first], return_inverse=True)[1]
            own_means = np.bincount(listeners, votes.score[first]) / np.bincount(listeners)
            rejected = model.mean_set("condition").test().get("p_reported", 1) < 0.05
            covered = np.abs(estimate - [3, 0]) < se * stats.t.ppf(0.975, df)
            found.append([*covered, rejected, covers(votes.score[first]), covers(own_means)])
        shares = np.mean(found, axis=0)
        print("{:9}{:6}{:11}{:5} |{:6.1%}{:12.1%}{:17.1%} |{:7.1%}{:13.1%}".format(*design, *shares))
        least = min(least, *shares[:2])
    votes, started_s = voted(*layout(5000, 1000, 20, 40), random), time.process_time()
    fit_crossed(votes, {"condition": list(map(str, range(20)))}).tests()
    print(f"{len(votes.score):,} votes take {time.process_time() - started_s:.2f} s.")
    sys.exit(int(least < LEAST_COVERED))


if __name__ == "__main__":
    main()
