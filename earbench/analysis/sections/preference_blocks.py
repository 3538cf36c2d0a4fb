"""The figure and tables of a paired-preference test."""

from dataclasses import replace

import pandas as pd

from earbench.analysis.report.parts import Figure, Table
from earbench.analysis.report.plots.preference_plot import preference_plot
from earbench.analysis.report.wording import interval, number, p_statement, p_value
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.preference import Scale

_MOST_PAIRS_UNFOLDED = 15


def scale_figure(scale: Scale, index: int, n_listeners: int) -> Figure:
    basis = "have the listener as the unit" if n_listeners > 1 else "take every choice as independent"
    caption = (
        f"The {scale.model} scale. Bars are 95% intervals for the difference from "
        f"{scale.abilities['reference'][0]}, and {basis}."
    )
    return Figure(
        f"preference_{index + 1}" if index else "preference", preference_plot(scale.abilities), caption
    )


def scale_tables(scales: list[Scale]) -> list[Table]:
    abilities = pd.concat([scale.abilities for scale in scales], ignore_index=True)
    shown = pd.DataFrame(
        {
            "Condition": abilities["condition"],
            "Log odds": abilities["log_ability"].map(number),
            "95% CI": [
                "reference" if row.condition == row.reference else interval(row.ci_low, row.ci_high, 2)
                for row in abilities.itertuples()
            ],
            "Worth (%)": abilities["worth"].map(lambda worth: number(100 * worth, 1)),
        }
    )
    fits = pd.DataFrame(
        [
            (
                *scale.abilities.loc[0, ["reference", "model"]],
                scale.log_nu,
                scale.se_log_nu,
                scale.deviance,
                scale.df_residual,
            )
            for scale in scales
        ],
        columns=["reference", "model", "log_nu", "se_log_nu", "deviance", "df_residual"],
    )
    note = "Worth: the model’s share of choices for each condition, if all were offered at once."
    fits["p_fit"] = [scale.p_fit for scale in scales]
    for scale in scales:
        if scale.p_fit >= 0:
            note += (
                f" Fit of the {scale.model} model, with choices taken as independent: "
                f"χ²({scale.df_residual}) = {number(scale.deviance)}, {p_statement(scale.p_fit)}."
            )
    return [
        Table("preference", abilities, "The preference scale", shown, note=note),
        Table("preference_fit", fits),
    ]


def pairs_table(pairs: pd.DataFrame) -> Table:
    headings = {"a": "A", "b": "B", "chose_a": "Chose A", "chose_same": "Same", "chose_b": "Chose B"}
    shown = pairs[list(headings)].rename(columns=headings)
    table = Table("pairs", pairs, "Head to head", shown, 2, folded=len(pairs) > _MOST_PAIRS_UNFOLDED)
    if "p" not in pairs:
        return table
    shown["Listeners for A"], shown["Listeners for B"] = pairs["listeners_for_a"], pairs["listeners_for_b"]
    shown["p"] = pairs["p_adjusted"].map(p_value)
    note = (
        "p is from a sign test over listeners, adjusted by Holm’s method. It ignores how strongly each "
        "listener leans, so it misses much in a small panel. Bold: p < .05."
    )
    return replace(table, strong=pd.DataFrame({"p": pairs["p_adjusted"] < ALPHA}), note=note)
