"""How often the reported tests reject a true null, with the covariance of real MUSHRA ratings.

Usage: python benchmarks/error_rate.py [--runs 2000] [--missing 0.1] [--seed 0] [--with-controls]

Simulated listeners are drawn from a normal distribution with equal means and the covariance of the ambisonics
ratings of Stahl et al. (2023), after post-screening. With --missing, that share of the cells is taken out at
random, so that the mixed model runs. It fails if a default test rejects outside 3.5 to 6.5 % of the runs.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from earbench.analysis.statistics.anova import anova_table
from earbench.analysis.statistics.cells import Cells, Design, gather_cells
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.incomplete import fit_incomplete
from earbench.analysis.statistics.linear_model import fit
from earbench.analysis.statistics.post_screening import screen_listeners

LOWEST_PERCENT, HIGHEST_PERCENT = 3.5, 6.5
RATINGS = Path(__file__).resolve().parents[2] / "shared/reference/stats/mushra_ambisonics.csv"


def real_cells(path: Path, with_controls: bool) -> Cells:
    ratings = pd.read_csv(path)
    excluded = screen_listeners(ratings, hidden_reference="reference", mid_anchor=None).excluded
    ratings = ratings[~ratings["listener"].isin(excluded)]
    if not with_controls:
        ratings = ratings[~ratings["condition"].isin(["reference", "Mono"])]
    return gather_cells(ratings, Design("score", "listener", ("condition", "item")))


def p_values(cells: Cells) -> pd.DataFrame:
    if cells.incomplete:
        tests = fit_incomplete(cells).tests()
    else:
        model = fit(cells)
        assert model
        tests = anova_table(model).assign(bs1534=anova_table(model, bs1534=True)["p_reported"])
    names = {"p_reported": "default", "bs1534": "BS.1534-3", "p_gg": "GG", "p_hf": "HF", "p": "uncorrected"}
    return tests.set_index("effect").filter(names).rename(columns=names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--missing", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--with-controls", action="store_true", help="keep the hidden reference and anchor")
    parser.add_argument("--ratings", type=Path, default=RATINGS)
    options = parser.parse_args()
    cells, rng = real_cells(options.ratings, options.with_controls), np.random.default_rng(options.seed)
    n = len(cells.subjects)
    # Random mixtures of the listeners' deviations have their covariance, singular as it is.
    deviations = (cells.values - cells.values.mean(axis=0)) / np.sqrt(n - 1)
    runs = []
    for _ in range(options.runs):
        values = np.tensordot(rng.normal(size=(n, n)), deviations, 1)
        values[rng.random(values.shape) < options.missing] = np.nan
        runs.append(p_values(replace(cells, values=values)))
    percent = 100 * (pd.concat(runs) < ALPHA).groupby("effect", sort=False).mean()
    print(f"{options.runs} runs of {n} simulated listeners, {options.missing:.0%} missing: % rejected")
    print(percent.to_string(float_format="{:.2f}".format))
    sys.exit(0 if percent["default"].between(LOWEST_PERCENT, HIGHEST_PERCENT).all() else 1)


if __name__ == "__main__":
    main()
