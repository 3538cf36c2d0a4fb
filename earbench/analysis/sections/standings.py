"""What a comparison hands to the scoreboard."""

from earbench.analysis.report.parts import Standings
from earbench.analysis.results import Measure
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.contrasts import MOST_LEVELS_COMPARED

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
