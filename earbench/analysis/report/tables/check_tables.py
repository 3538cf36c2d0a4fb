"""The tables that check a comparison's assumptions, and the warnings that follow from them."""

from typing import Any

import pandas as pd

from earbench.analysis.report.parts import Table
from earbench.analysis.report.wording import degrees, effect_name, number, p_statement, p_value, proportion
from earbench.analysis.statistics.assumptions import MOST_RESIDUALS_TESTED, NORMALITY, assumption_checks
from earbench.analysis.statistics.comparison import ALPHA, Comparison

_MOST_SIZE_RATIO = 1.5
_MOST_SKEWNESS = 2


def sphericity_table(comparison: Comparison) -> list[Table]:
    """Every test of the effects that need a correction; an incomplete design has only the reported one."""
    if comparison.mixed:
        return []
    checks = comparison.anova.dropna(subset="eps_gg")
    shown = pd.DataFrame(
        {
            "Effect": checks["factors"].map(effect_name),
            "Mauchly’s W": checks["mauchly_w"].map(lambda w: proportion(w, 3)),
            "Mauchly’s p": checks["mauchly_p"].map(p_value),
            "ε GG": checks["eps_gg"].map(number),
            "ε HF": checks["eps_hf"].map(number),
            "p uncorrected": checks["p"].map(p_value),
            "p GG": checks["p_gg"].map(p_value),
            "p HF": checks["p_hf"].map(p_value),
            "p multivariate": checks["mv_p"].map(p_value),
        }
    )
    note = (
        "GG: Greenhouse–Geisser. HF: Huynh–Feldt. Mauchly’s test and the multivariate test (Pillai’s trace) are "
        f"undefined (–) where the covariance is singular, as with fewer {comparison.cells.design.unit}s than cells."
    )
    data = checks[["effect", "mauchly_w", "mauchly_p", "eps_gg", "eps_hf", "p", "p_gg", "p_hf", "mv_p"]]
    return [Table("anova_sphericity", data, "Sphericity", shown, note=note, folded=True)]


def residual_table(comparison: Comparison) -> Table:
    checks = assumption_checks(comparison)
    rows = [
        (
            f"{row.check.capitalize()}{f' across {row.among}' if row.among else ''}",
            row.of,
            _shape(row),
            _statistic(row),
            p_value(row.p),
        )
        for row in checks.itertuples()
    ]
    note = (
        f"Normality: Shapiro–Wilk, for up to {MOST_RESIDUALS_TESTED:,} values. With many values it finds even "
        "harmless departures, so judge by the skewness and excess kurtosis, both 0 for normal scores."
    )
    if (checks["check"] != NORMALITY).any():
        note += " Equal variances: Brown–Forsythe."
    shown = pd.DataFrame(rows, columns=["Check", "Of", "Size of departure", "Test", "p"])
    strong = pd.DataFrame({"p": checks["p"] < ALPHA})
    note += " Bold: p < .05."
    return Table("residual_checks", checks, "Residuals", shown, 3, strong, note, folded=True)


def assumption_cautions(comparison: Comparison) -> list[str]:
    """Only the departures that are known to move an F test's error rate."""
    cautions, is_formula = [], comparison.model is None
    for row in assumption_checks(comparison).itertuples():
        if row.check == NORMALITY and abs(row.skewness) > _MOST_SKEWNESS and not row.p >= ALPHA:
            remedy = "transform the scores" if is_formula else "look for outliers in the figure"
            cautions.append(
                f"The {row.of} are strongly skewed (skewness {number(row.skewness, 1)}), so p values near "
                f".05 are uncertain: {remedy}."
            )
        elif row.p < ALPHA and (row.size_ratio > _MOST_SIZE_RATIO or (is_formula and row.sd_ratio > 2)):
            cautions.append(
                f"The spread of the {row.of} differs across {row.among} ({_shape(row)}, {p_statement(row.p)})"
                f"{'' if is_formula else ', and the groups differ in size'}. The tests assume one spread, so "
                f"p values that involve {row.among} may be too small or too large."
            )
    return cautions


def _shape(row: Any) -> str:
    if row.check == NORMALITY:
        return f"skewness {number(row.skewness)}, kurtosis {number(row.excess_kurtosis)}"
    return f"largest SD {number(row.sd_ratio, 1)} times the smallest"


def _statistic(row: Any) -> str:
    if row.check == NORMALITY:
        return f"W = {proportion(row.statistic, 3)}" if row.statistic > 0 else f"{row.n:,} values"
    return f"F({degrees(row.df1)}, {degrees(row.df2)}) = {number(row.statistic)}"
