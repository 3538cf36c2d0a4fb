"""Whether answers were right more often than guessing would make them."""

import pandas as pd
import scipy

from earbench.analysis.report.parts import Finding, Table
from earbench.analysis.report.wording import degrees, interval, number, p_statement, p_value
from earbench.analysis.statistics.adjustment import adjusted_p
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.wording import counted


def guessing_parts(
    comparison: Comparison, counts: pd.DataFrame, chance: float
) -> tuple[list[Finding], list[Table]]:
    """`comparison` is on the log odds, and `counts` has `listener, condition, correct, total`."""
    own = counts.groupby(["condition", "listener"], observed=True, as_index=False)[["correct", "total"]].sum()
    own["percent"] = 100 * own["correct"] / own["total"]
    own["p"] = scipy.stats.binom.sf(own["correct"] - 1, own["total"], chance)
    own["above_chance"] = own["p"] < ALPHA
    by_condition = own.groupby("condition", observed=True).agg(
        n=("p", "size"), n_above_chance=("above_chance", "sum"), percent=("percent", "mean")
    )
    means = comparison.means
    means = means[(means["factor"] == "condition") & (means["by"] == "")].set_index("level")
    means = means.reindex(
        by_condition.index, columns=["mean", "ci_low", "ci_high", "df", "log_odds", "log_odds_se"]
    )
    table = by_condition.assign(
        percent=means["mean"].fillna(by_condition["percent"]), chance_percent=100 * chance
    )
    table[["ci_low", "ci_high", "df"]] = means[["ci_low", "ci_high", "df"]]
    table["t"] = (means["log_odds"] - scipy.special.logit(chance)) / means["log_odds_se"].where(
        means["log_odds_se"] > 0
    )
    table["p"] = 2 * scipy.special.stdtr(table["df"], -table["t"].abs())
    table = table.assign(p_adjusted=adjusted_p(table["p"])).reset_index()

    level, unit, is_adjusted = f"{100 * chance:.3g}%", comparison.cells.design.unit, len(table) > 1
    findings = []
    for row in table.itertuples():
        text, evidence = f"With {row.condition}, {number(row.percent, 1)}% of the answers were right", ""
        if row.p >= 0:
            way = (
                "not clearly different from" if row.p_adjusted >= ALPHA else "above" if row.t > 0 else "below"
            )
            text += f", which is {way} the {level} of guessing"
            evidence = (
                f"{'unadjusted ' * is_adjusted}95% CI {interval(row.ci_low, row.ci_high, 1)}, t({degrees(row.df)}) = "
                f"{number(row.t)}, {'adjusted ' * is_adjusted}{p_statement(row.p_adjusted)}"
            )
        text += (
            f". Taken alone, {row.n_above_chance} of {counted(row.n, unit)} did clearly better than guessing."
        )
        findings.append(Finding(text, evidence, headline=True))
    shown = pd.DataFrame(
        {
            "Condition": table["condition"],
            "Right (%)": [number(percent, 1) for percent in table["percent"]],
            "95% CI": [interval(row.ci_low, row.ci_high, 1) for row in table.itertuples()],
            "p": table["p_adjusted"].map(p_value),
            "Listeners above chance": [f"{row.n_above_chance} of {row.n}" for row in table.itertuples()],
        }
    )
    note = (
        "p is two-sided, and adjusted over the conditions by Holm’s method. A single listener is above chance at "
        "p < .05 in the exact one-sided binomial test, which up to 1 in 20 pass by guessing. Bold: p < .05."
    )
    strong = pd.DataFrame({"p": table["p_adjusted"] < ALPHA})
    return findings, [
        Table(
            "chance", table, f"Against the {level} of guessing", shown, strong=strong, note=note, main=True
        ),
        Table("chance_listeners", own),
    ]
