"""The tables of a mixed model's own parameters."""

import numpy as np
import pandas as pd
import scipy

from earbench.analysis.report import wording
from earbench.analysis.report.parts import Table
from earbench.analysis.report.wording import degrees, number, p_value
from earbench.analysis.statistics.contrasts import with_intervals
from earbench.analysis.statistics.mixed_model import MixedModel, variance_components


def variance_table(model: MixedModel, *, folded: bool = False) -> Table:
    components = variance_components(model)
    decimals = wording.decimals_for(np.append(components["sd"], 0)) + 1
    shown = pd.DataFrame(
        {
            "Group": components["group"],
            "Term": [
                f"{row.term} with {row.other_term}" if row.other_term else row.term
                for row in components.itertuples()
            ],
            "Levels": components["n"].map("{:,}".format),
            "SD": [number(sd, decimals) for sd in components["sd"]],
        }
    )
    if components["other_term"].any():
        shown["Correlation"] = components["correlation"].map(number)
    note = f"{model.formula.text}. REML criterion {number(model.fit.criterion, 1)}."
    if model.formula.is_binomial:
        note = f"{model.formula.text}. SDs are of log odds. Log likelihood {number(-model.fit.criterion / 2, 1)}."
    if any(model.fit.singular):
        note += " The fit is singular: a variance is 0, or a correlation is ±1."
    return Table("variances", components, "Random effects", shown, text_columns=2, note=note, folded=folded)


def fit_table(model: MixedModel) -> Table:
    fit = model.fit
    criterion = (
        {"log_likelihood": -fit.criterion / 2}
        if model.formula.is_binomial
        else {"reml_criterion": fit.criterion}
    )
    row = {"formula": model.formula.text, "n_obs": len(model.rows), **criterion}
    return Table("model", pd.DataFrame([row | {"singular": any(fit.singular), "converged": fit.converged}]))


def coefficient_table(model: MixedModel) -> Table:
    estimates = np.column_stack(model.fit.estimate(np.eye(model.kept.sum())))
    table = pd.DataFrame(estimates, columns=["estimate", "se", "df"])
    if model.formula.is_binomial:
        table["df"] = np.inf
    table.insert(0, "term", model.labels[model.kept])
    table["t"] = table["estimate"] / table["se"]
    table = with_intervals(
        table.assign(p=2 * scipy.special.stdtr(table["df"], -table["t"].abs())), "estimate"
    )
    rows = [
        (
            row.term,
            number(row.estimate, decimals),
            wording.interval(row.ci_low, row.ci_high, decimals),
            *(number(row.t), degrees(row.df), p_value(row.p)),
        )
        for row in table.itertuples()
        for decimals in [wording.decimals_for(np.array([row.ci_low, row.ci_high]))]
    ]
    shown = pd.DataFrame(rows, columns=["Term", "Estimate", "95% CI", "t", "df", "p"])
    if model.formula.is_binomial:
        shown = shown.drop(columns="df").rename(columns={"Estimate": "Log odds", "t": "z"})
    note = (
        "Factors are coded to sum to zero: a level’s coefficient is its distance from the mean of all levels, "
        "and the last level has minus the sum of the others."
    )
    return Table("coefficients", table, "Fixed effects", shown, note=note * bool(model.factors), folded=True)
