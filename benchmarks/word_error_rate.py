"""How often the default test of word scores rejects a true null, with listeners who differ in their benefit.

Usage: python benchmarks/word_error_rate.py [--runs 2000] [--seed 0] [--cases "mid-range,near the ceiling"]

Simulated listeners have one list of words in each cell. Their log odds differ by an SD of 0.8. Each has a
benefit of their own in the last condition, with a mean of 0 and an SD of 0.5; near 50 % that is 12 points.
Where all conditions vary, they have such a deviation in each.
In the cases with SNRs, the null is that condition and SNR do not interact, while both have an effect. The
ANOVA on percent correct stands beside each rate. It fails if the default rejects outside 3.5 to 6.5 % in
mid-range or near the ceiling. Where benefits are very unequal, the mean percent correct does differ, by 2 points.
"""

import argparse
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from earbench.analysis.statistics.cells import Design
from earbench.analysis.statistics.comparison import ALPHA, compare

LOWEST_PERCENT, HIGHEST_PERCENT = 3.5, 6.5


class Case(NamedTuple):
    share: float
    words: int = 50
    conditions: int = 2
    snrs: int = 1
    listeners: int = 12
    benefit_sd: float = 0.5
    in_each: bool = False


CASES = {
    "mid-range": Case(0.5),
    "near the ceiling": Case(0.93),
    "at 97 %": Case(0.97),
    "equal benefits": Case(0.93, benefit_sd=0),
    "very unequal benefits": Case(0.93, benefit_sd=1),
    "two that both vary": Case(0.95, in_each=True),
    "three that all vary": Case(0.95, conditions=3, in_each=True),
    "four conditions": Case(0.93, conditions=4),
    "16 ABX trials": Case(0.75, words=16),
    "interaction with SNR": Case(0.8, snrs=3),
}


def p_values(case: Case, random: np.random.Generator) -> tuple[float, float]:
    listener, condition, snr = np.indices((case.listeners, case.conditions, case.snrs)).reshape(3, -1)
    benefits = random.normal(case.snrs > 1, case.benefit_sd, case.listeners)
    log_odds = logit(case.share) + random.normal(0, 0.8, case.listeners)[listener] + 1.2 * (snr - snr.mean())
    if case.in_each:
        log_odds += random.normal(0, case.benefit_sd, (case.listeners, case.conditions))[listener, condition]
    else:
        log_odds += benefits[listener] * (condition == case.conditions - 1)
    frame = pd.DataFrame({"listener": listener, "condition": condition, "snr": snr}).astype(str)
    frame = frame.assign(
        score=100 * random.binomial(case.words, expit(log_odds)) / case.words, words=case.words
    )
    design = Design("score", "listener", ("condition", "snr")[: 1 + (case.snrs > 1)])
    default, plain = (
        compare(frame, each, "tukey").anova for each in (replace(design, total="words"), design)
    )
    return default["p_reported"].iloc[-1], plain["p_reported"].iloc[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", default=",".join(CASES))
    options, rates = parser.parse_args(), []
    print(
        f"{options.runs} runs of simulated listeners: % rejected by the default, and by the ANOVA on percent"
    )
    for name in options.cases.split(","):
        random = np.random.default_rng(options.seed)
        default, plain = 100 * np.mean(
            [np.less(p_values(CASES[name], random), ALPHA) for _ in range(options.runs)], 0
        )
        print(f"{name:24}{default:6.2f}{plain:7.2f}", flush=True)
        rates += [default] * (name in ("mid-range", "near the ceiling"))
    sys.exit(0 if all(LOWEST_PERCENT <= rate <= HIGHEST_PERCENT for rate in rates) else 1)


if __name__ == "__main__":
    main()
