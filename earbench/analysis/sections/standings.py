"""What a comparison hands to the scoreboard."""

from earbench.analysis.report.parts import Standings
from earbench.analysis.results import Measure
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.contrasts import MOST_LEVELS_COMPARED

_MATERIAL = {"item", "speech", "sentence", "trial", "list", "noise", "snr", "snr_db", "background", "channel"}


def standings_of(comparison: Comparison, measure: Measure, scope: str = "") -> list[Standings]:
    """Of the conditions; or, in a table without a factor of that name, of each factor that is not material."""
    means, design = comparison.means, comparison.cells.design
    sizes = means[means["by"] == ""].groupby("factor", sort=False).size()
    factors = [str(name) for name, size in sizes.items() if 1 < size <= MOST_LEVELS_COMPARED]
    studied = [name for name in factors if name.casefold() not in _MATERIAL]
    chosen = [name for name in factors if name.casefold() == "condition"] or studied or factors
    clear = {frozenset(row.factors) for row in comparison.anova.itertuples() if row.p_reported < ALPHA}
    standings = []
    for factor in sorted(chosen, key=lambda name: name in design.between):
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
