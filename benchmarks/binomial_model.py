"""The binomial mixed model beside lme4's glmer with its defaults, on real word scores and on a larger table.

Usage: python benchmarks/binomial_model.py [--rows 10000]

It needs Rscript with lme4 (in Debian, r-cran-lme4). Times are CPU times of the fit alone, which in both gives the
standard errors too. It fails if earbench is less than 5 times as fast, or if its likelihood is the lower one.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from earbench.analysis.statistics.formula import parse_formula
from earbench.analysis.statistics.mixed_model import fit_formula

TARGET_RATIO = 5
FORMULA = "cbind(correct, words - correct) ~ condition + (1|listener) + (1|item) + (1|listener:condition)"
WORDS = Path(__file__).resolve().parents[2] / "shared/reference/stats/glmm_cpc1_words.csv"
GLMER = f"""
suppressMessages(library(lme4)); options(contrasts = c("contr.sum", "contr.poly"))
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
spent <- system.time(fit <- suppressWarnings(glmer({FORMULA}, data, binomial)))
cat(sum(spent[1:2]), format(logLik(fit), digits = 12))
"""


def beside_glmer(name: str, path: Path) -> bool:
    frame = pd.read_csv(path)
    started = time.process_time()
    fit = fit_formula(frame, parse_formula(FORMULA)).fit
    ours_s = time.process_time() - started
    peer = subprocess.run(["Rscript", "-e", GLMER, path], capture_output=True, text=True, check=True)
    peer_s, log_likelihood = map(float, peer.stdout.split())
    gain = -fit.criterion / 2 - log_likelihood
    print(
        f"{len(frame):,} {name} rows: glmer {peer_s:.2f} s, earbench {ours_s:.2f} s, {peer_s / ours_s:.1f} times as "
        f"fast (target {TARGET_RATIO}); the log likelihood is higher by {gain:.1e}"
    )
    return peer_s / ours_s >= TARGET_RATIO and gain > -0.05 and fit.converged


def simulated(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    listener, item, condition = (rng.integers(size, size=n_rows) for size in (100, 300, 6))
    log_odds = 0.4 * condition + rng.normal(0, 0.8, 100)[listener] + rng.normal(0, 1, 300)[item]
    log_odds += rng.normal(0, 0.4, (100, 6))[listener, condition]
    labels = {"listener": listener, "item": item, "condition": condition}
    frame = pd.DataFrame({name: np.char.add(name, codes.astype(str)) for name, codes in labels.items()})
    return frame.assign(correct=rng.binomial(5, expit(log_odds)), words=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--words", type=Path, default=WORDS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simulated(options.rows).to_csv(path := Path(folder, "simulated.csv"), index=False)
        passed = [beside_glmer("real", options.words), beside_glmer("simulated", path)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
