"""Post-screening of MUSHRA listeners, after ITU-R BS.1534-3, section 4.1.2."""

from dataclasses import dataclass

import pandas as pd

from earbench.analysis.plan import ScreeningRule

STANDARD_RULE = ScreeningRule()
EXEMPT_ABOVE_PERCENT = 25


@dataclass(frozen=True)
class Screening:
    """`listeners` is screening.csv; `exempt_items` do not count for the mid-anchor rule.

    `unscreened` are the kept listeners who never rated a signal that the rule looks at.
    """

    listeners: pd.DataFrame
    exempt_items: list[str]
    unscreened: list[str]

    @property
    def excluded(self) -> list[str]:
        return list(self.listeners.loc[self.listeners["excluded"], "listener"])


def screen_listeners(
    ratings: pd.DataFrame,
    *,
    hidden_reference: str,
    mid_anchor: str | None,
    rule: ScreeningRule = STANDARD_RULE,
) -> Screening:
    """Screen `listener, item, condition, score` ratings, with repeats averaged.

    A share is of the items on which the listener rated that signal. Exempt items stay among them.
    """
    rated = ratings.dropna(subset="score")

    def scores_of(condition: str) -> pd.Series:
        rows = rated[rated["condition"] == condition]
        # Rounded, so that rounding error in a mean does not cross a limit.
        return rows.groupby(["listener", "item"], observed=True)["score"].mean().round(9)

    faults, exempt = {}, []
    if (limit := rule.reference_below) is not None:
        faults["reference_misses"] = (
            f"rated the hidden reference below {limit:g}",
            scores_of(hidden_reference) < limit,
        )
    if (limit := rule.mid_anchor_above) is not None and mid_anchor:
        high = scores_of(mid_anchor) > limit
        by_item = high.groupby("item", observed=True)
        is_exempt = 100 * by_item.sum() > EXEMPT_ABOVE_PERCENT * by_item.size()
        exempt = list(is_exempt.index[is_exempt])
        high &= ~high.index.get_level_values("item").isin(exempt)
        faults["mid_anchor_misses"] = f"rated the mid anchor above {limit:g}", high

    names = pd.Index(sorted(ratings["listener"].unique()), name="listener")
    table = pd.DataFrame({"excluded": False, "reason": ""}, names)
    table["n_items"] = rated.groupby("listener", observed=True)["item"].nunique().reindex(names, fill_value=0)
    is_unscreened = pd.Series(False, names)
    for column, (fault, is_miss) in faults.items():
        counts = is_miss.groupby("listener", observed=True).agg(["sum", "size"]).reindex(names, fill_value=0)
        table[column] = counts["sum"].astype(int)
        is_unscreened |= counts["size"] == 0
        too_many = counts[100 * counts["sum"] > rule.most_missed_percent * counts["size"]]
        for listener, misses, n_items in too_many.itertuples():
            reason = f"{fault} on {misses} of {n_items} item{'' if n_items == 1 else 's'}"
            table.loc[listener, "reason"] = "; ".join(filter(None, [table.loc[listener, "reason"], reason]))
    table["excluded"] = table["reason"] != ""
    return Screening(table.reset_index(), exempt, list(names[is_unscreened & ~table["excluded"]]))
