"""What a comparison hands to the scoreboard."""

import pandas as pd

from earbench.analysis.report.parts import Standings
from earbench.analysis.results import Measure
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.contrasts import MOST_LEVELS_COMPARED

_GUESSING = "guessing"
_MATERIAL = {"item", "speech", "sentence", "trial", "list", "noise", "snr", "snr_db", "background", "channel"}


def standings_of(comparison: Comparison, measure: Measure, scope: str = "") -> list[Standings]:
    """Of the conditions. A table without such a factor has those of its others; groups and material come last."""
    means, design = comparison.means, comparison.cells.design
    sizes = means[means["by"] == ""].groupby("factor", sort=False).size()
    factors = [str(name) for name, size in sizes.items() if 1 < size <= MOST_LEVELS_COMPARED]
    studied = [name for name in factors if name.casefold() not in _MATERIAL] or factors
    of_listeners = {*design.between, *(name for name in studied if name.casefold() == "group")}
    chosen = [name for name in studied if name.casefold() == "condition"]
    chosen = chosen or [name for name in studied if name not in of_listeners] or studied
    clear = {frozenset(row.factors) for row in comparison.anova.itertuples() if row.p_reported < ALPHA}
    standings = []
    for factor in chosen:
        pairs = comparison.contrasts[comparison.contrasts["factor"] == factor]
        interacting = [by for by in pairs["by"].unique() if {factor, by} in clear and by.casefold() != "item"]
        standings.append(
            Standings(
                measure,
                means[(means["factor"] == factor) & (means["by"] == "")],
                pairs[pairs["by"].isin(["", *interacting])],
                len(comparison.cells.subjects),
                design.unit,
                factor,
                scope,
            )
        )
    return standings


def against_guessing(chance: pd.DataFrame, comparison: Comparison, measure: Measure) -> Standings:
    """From the table of tests against chance, for a test in which the baseline has no score of its own, as in ABX."""
    level, rows = chance["chance_percent"].iloc[0], chance.astype({"condition": str})
    means = rows.rename(columns={"condition": "level", "percent": "mean"})[
        ["level", "n", "mean", "ci_low", "ci_high"]
    ]
    pairs = rows[["percent", "ci_low", "ci_high"]].rename(columns={"percent": "estimate"}) - level
    pairs = pairs.assign(by="", by_level="", a=rows["condition"], b=_GUESSING, p_adjusted=rows["p_adjusted"])
    among = [comparison.pairs_of("condition")] * (len(comparison.contrasts) > 0)
    n = len(comparison.cells.subjects)
    return Standings(
        measure,
        pd.concat([pd.DataFrame({"level": [_GUESSING], "n": n, "mean": level}), means], ignore_index=True),
        pd.concat([pairs.assign(adjustment="holm"), *among], ignore_index=True),
        n,
        comparison.cells.design.unit,
        origin=_GUESSING,
    )
