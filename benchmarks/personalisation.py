"""How fast each learner finds a simulated listener's hidden five-band preference.

Usage: python benchmarks/personalisation.py [--listeners 200] [--figure FILE.png]

The score is the share of the utility between the standard setting and the best that a learner has gained. It fails
if the Bayesian learner's median after 50 comparisons is below 75 %, or below that of MLIRL after 217.
"""

import argparse
import sys
import time

import numpy as np
from taste import SHAPES, Taste

from earbench.analysis.report.plots.figure_style import COLOURS, DASHES, figure_style, new_figure
from earbench.listening.learners.bayesian import BayesianLearner
from earbench.listening.learners.learner import Judgement, Space
from earbench.listening.learners.mlirl import Mlirl
from earbench.stimuli.seeds import generator_for

SPACE = Space((13,) * 5, (0.0,) * 5)
LEARNERS = {
    "Bayesian (default)": (BayesianLearner, (0, 5, 10, 15, 20, 25, 30, 40, 50)),
    "MLIRL": (Mlirl, (0, 10, 20, 31, 50, 62, 93, 124, 155, 186, 217)),
}


def learning_curve(learner, taste, stops, random):
    """The share gained at each stop, the share of wrong answers, and the longest time to choose a pair."""
    comparisons, wrong, longest_s = [], [], 0.0
    for _ in range(stops[-1]):
        started_s = time.process_time()
        first, second = learner.next_pair(comparisons)
        longest_s = max(longest_s, time.process_time() - started_s)
        comparisons.append(Judgement(first, second, taste.verdict(first, second, random)))
        wrong.append(comparisons[-1].verdict * (taste.utility(first) - taste.utility(second)) < 0)
    left = [taste.utility(learner.best(comparisons[:stop])) / taste.utility(SPACE.standard) for stop in stops]
    return [100 * (1 - share) for share in left], np.mean(wrong), longest_s


@figure_style()
def draw(curves, file):
    figure = new_figure(2.8, 5)
    axes = figure.subplots()
    for (name, gained), colour, dashes in zip(curves.items(), COLOURS, DASHES, strict=False):
        low, median, high = np.percentile(gained, [25, 50, 75], axis=0)
        axes.fill_between(LEARNERS[name][1], low, high, color=colour, alpha=0.18, lw=0)
        axes.plot(LEARNERS[name][1], median, color=colour, ls=dashes, label=name)
    axes.set(
        xlabel="Comparisons", ylabel="Utility gained (% of the possible)", ylim=(-20, 100), xlim=(0, 217)
    )
    axes.set_title(f"{len(gained)} simulated listeners: median and quartiles")
    axes.grid()
    axes.legend(loc="lower right")
    figure.savefig(file, dpi=160)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listeners", type=int, default=200)
    parser.add_argument("--figure")
    options = parser.parse_args()
    tastes, curves = [Taste(SPACE, "benchmark", number) for number in range(options.listeners)], {}
    for name, (learner, stops) in LEARNERS.items():
        runs = [
            learning_curve(learner(SPACE, n), t, stops, generator_for("answers", n))
            for n, t in enumerate(tastes)
        ]
        gained, wrong, longest_s = map(np.array, zip(*runs, strict=True))
        curves[name] = gained
        print(
            f"{name}: {wrong.mean():.0%} of answers wrong; a pair takes at most {1000 * longest_s.max():.0f} ms"
        )
        for stop, column in zip(stops[1:], gained.T[1:], strict=True):
            print(
                f"  after {stop:3}: "
                + "{1:3.0f} % (quartiles {0:.0f} to {2:.0f})".format(*np.percentile(column, [25, 50, 75]))
            )
        by_shape = (
            f"{shape} {np.median(gained[[t.shape == shape for t in tastes], -1]):.0f} %" for shape in SHAPES
        )
        print(
            f"  at the end: {', '.join(by_shape)}; {np.mean(gained[:, -1] < 0):.1%} worse than the standard"
        )
    if options.figure:
        draw(curves, options.figure)
    ours, theirs = (np.median(gained[:, -1]) for gained in curves.values())
    sys.exit(int(ours < max(75, theirs)))


if __name__ == "__main__":
    main()
