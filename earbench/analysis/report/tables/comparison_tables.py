"""A comparison's tables, for the page and as files."""

import math
from typing import Any

import pandas as pd

from earbench.analysis.report import wording
from earbench.analysis.report.parts import Table
from earbench.analysis.report.wording import degrees, effect_name, factor_name, number, p_value, proportion
from earbench.analysis.results import Measure
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.anova import ALWAYS_WRITTEN, MULTIVARIATE
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.mixed_model import SATTERTHWAITE, WALD
from earbench.analysis.statistics.sphericity import GREENHOUSE_GEISSER, HUYNH_FELDT
from earbench.wording import counted

_MOST_ROWS_UNFOLDED = 16
_SHORT_NAMES = {GREENHOUSE_GEISSER: "GG", HUYNH_FELDT: "HF", MULTIVARIATE: "multivariate"}
_TEST_NOTES = {
    GREENHOUSE_GEISSER: "GG: df and p have the Greenhouse–Geisser correction.",
    HUYNH_FELDT: "HF: df and p have the Huynh–Feldt correction.",
    MULTIVARIATE: "Multivariate: F is that of Pillai’s trace; the effect sizes are univariate.",
    SATTERTHWAITE: "The df are Satterthwaite’s.",
    WALD: "χ² is Wald’s, on the log odds.",
}


def decimals_of(comparison: Comparison) -> int:
    """Enough for the scores, and for two digits of a typical difference's standard error."""
    decimals, se = wording.decimals_for(comparison.cells.values), comparison.contrasts["se"].astype(float)
    needed = 1 - math.floor(math.log10(se[se > 0].median())) if (se > 0).any() else 0
    return min(max(decimals, needed), decimals + 1)


def anova_table(comparison: Comparison, name: str = "anova") -> Table:
    """The reported test of each effect on the page, and every test in the file."""
    anova, cells, mixed = comparison.anova, comparison.cells, comparison.mixed
    shown = pd.DataFrame(
        {
            "Effect": anova["factors"].map(effect_name),
            **_f_columns(anova),
            "p": anova["p_reported"].map(p_value),
        }
    )
    caption, notes = "Type III tests of the fixed effects", _test_notes(anova)
    if cells.design.voted_on:
        caption = f"Effects, with {cells.design.unit} and item as crossed random effects"
    elif cells.design.trial_model == "andersen2021":
        notes.append("The model has only an intercept for each listener.")
    elif "chi2" in anova:
        shown["Small-sample p"] = anova["p_satterthwaite"].map(p_value)
        notes.append("The small-sample p is that of an F test with Satterthwaite’s df.")
    elif cells.design.total:
        shown["Correction"] = list(map(_correction, anova.itertuples()))
        caption = f"Effects in the binomial mixed model, {counted(len(cells.subjects), cells.design.unit)}"
        notes.append("F is on arcsine angles, or for an interaction on log odds, with cluster-robust errors.")
    elif "pes" in anova:
        shown["ηp²"] = anova["pes"].map(proportion)
        if not mixed:
            shown["ηG²"] = anova["ges"].map(proportion)
        if cells.design.within:
            shown["Correction"] = list(map(_correction, anova.itertuples()))
            if any(uncorrected := list(map(uncorrected_df, anova.itertuples()))):
                shown["Uncorrected df"] = uncorrected
        kind = "Effects in the mixed model" if mixed else "Analysis of variance"
        caption = f"{kind}, {counted(len(cells.subjects), cells.design.unit)}"
        if mixed:
            shown["Plain p"] = anova["p"].map(p_value)
            notes.append(
                "F has cluster-robust errors. Plain p is that of the model’s own Satterthwaite test, which "
                "assumes sphericity."
            )
            notes += [
                "ITU-R BS.1534-3’s choice of test needs every cell, so it was not used."
            ] * comparison.bs1534
        elif comparison.bs1534 and len(without := anova[anova["mv_p"].isna() & anova["eps_gg"].notna()]):
            names = wording.joined(without["factors"].map(effect_name))
            notes.append(f"The multivariate test cannot be computed for {names}, so Huynh–Feldt stands in.")
    strong = pd.DataFrame({"p": anova["p_reported"] < ALPHA})
    note = " ".join([*notes, "Bold: p < .05."])
    # A formula's model has no effect sizes or corrections, but its file has the same columns.
    columns = dict.fromkeys([*ALWAYS_WRITTEN, *anova.columns.drop("factors")])
    return Table(name, anova.reindex(columns=list(columns)), caption, shown, strong=strong, note=note)


def simple_effects_table(comparison: Comparison, hidden: tuple[str, ...] = ()) -> Table:
    """The effects of `hidden` factors are in the file only."""
    tests = comparison.simple_effects
    rows = tests[~tests["factor"].isin(hidden)]
    shown = pd.DataFrame(
        {
            "Effect of": _once(rows["factor"].map(factor_name)),
            "At": [f"{factor_name(row.by)} = {row.by_level}" for row in rows.itertuples()],
            **_f_columns(rows),
            "p": rows["p_adjusted"].map(p_value),
        }
    )
    if rows["reported_test"].isin(_SHORT_NAMES).any():
        shown["Correction"] = rows["reported_test"].map(lambda test: _SHORT_NAMES.get(test, "none"))
    notes = [*_test_notes(rows), "p is adjusted by Holm’s method, over the levels of the second factor."]
    strong = pd.DataFrame({"p": rows["p_adjusted"] < ALPHA})
    note = " ".join([*notes, "Bold: p < .05."])
    return Table("simple_effect_tests", tests, "Simple effects: F tests", shown, 2, strong, note, folded=True)


def _f_columns(tests: pd.DataFrame) -> dict[str, Any]:
    if (tests["reported_test"] == WALD).any():
        return {"df": tests["df1"].map(degrees), "χ²": (tests["F"] * tests["df1"]).map(number)}
    df = [
        f"{degrees(row.reported_df1)}, {degrees(row.reported_df2)}"
        if row.reported_F >= 0
        else wording.NO_VALUE
        for row in tests.itertuples()
    ]
    return {"df": df, "F": tests["reported_F"].map(number)}


def uncorrected_df(effect: Any) -> str:
    """The design's df, as papers give them, where a sphericity correction alone has shrunk the reported ones."""
    epsilon = effect.reported_df1 / effect.df1
    is_shrunk = epsilon < 1 and math.isclose(effect.reported_df2, epsilon * effect.df2)
    return f"{degrees(effect.df1)}, {degrees(effect.df2)}" if is_shrunk else ""


def _test_notes(tests: pd.DataFrame) -> list[str]:
    return [note for test, note in _TEST_NOTES.items() if (tests["reported_test"] == test).any()]


def _correction(effect: Any) -> str:
    name = _SHORT_NAMES.get(effect.reported_test, "none")
    epsilon = {GREENHOUSE_GEISSER: effect.eps_gg, HUYNH_FELDT: min(effect.eps_hf, 1)}.get(
        effect.reported_test
    )
    return f"{name}, ε = {proportion(epsilon)}" if epsilon else name


def t_columns(rows: pd.DataFrame, heading: str, decimals: int) -> dict[str, Any]:
    return {
        heading: rows["estimate"].map(lambda estimate: number(estimate, decimals)),
        "Unadjusted 95% CI" if _is_adjusted(rows) else "95% CI": [
            wording.interval(*ends, decimals) for ends in zip(rows["ci_low"], rows["ci_high"], strict=True)
        ],
        **({"Odds ratio": rows["log_odds"].map(odds_ratio)} if "log_odds" in rows else {}),
        **(
            {"z": rows["t"].map(number)}
            if (rows["df"] == math.inf).any()
            else {"t": rows["t"].map(number), "df": rows["df"].map(degrees)}
        ),
        "Adjusted p" if _is_adjusted(rows) else "p": rows["p_adjusted"].map(p_value),
    }


def odds_ratio(log_odds: float) -> str:
    return number(math.exp(min(log_odds, 30)), 2 if log_odds > -2.3 else 3)


def clear_p(rows: pd.DataFrame) -> pd.DataFrame:
    """The cells of `t_columns` to set bold."""
    return pd.DataFrame(dict.fromkeys(("p", "Adjusted p"), rows["p_adjusted"] < ALPHA))


def interval_note(rows: pd.DataFrame) -> str:
    return (
        "Each interval is for its own row alone, so it can exclude 0 where the adjusted p is above .05. "
        * (_is_adjusted(rows))
    )


def _is_adjusted(rows: pd.DataFrame) -> bool:
    return bool((rows["p_adjusted"] > rows["p"]).any())


def means_table(means: pd.DataFrame, measure: Measure, decimals: int) -> Table:
    """Every mean in the file; those over all other factors on the page."""
    overall = means[means["by"] == ""]
    shown = pd.DataFrame(
        {
            "Factor": _once(overall["factor"].map(factor_name)),
            "Level": overall["level"],
            "n": overall["n"].map(str),
            "Mean": overall["mean"].map(lambda mean: number(mean, decimals)),
            "95% CI": [wording.interval(row.ci_low, row.ci_high, decimals) for row in overall.itertuples()],
        }
    )
    caption = f"Means of {wording.with_unit(measure)}"
    return Table("means", means, caption, shown, text_columns=2, folded=len(shown) > _MOST_ROWS_UNFOLDED)


def crossed_means_table(comparison: Comparison, factor: str, by: str, measure: Measure) -> Table:
    """A row for each level of `factor`, and a column for each level of `by`."""
    means, decimals = comparison.means, decimals_of(comparison)
    cells = means[(means["factor"] == factor) & (means["by"] == by)]
    shown = pd.DataFrame({wording.sentence_case(factor_name(factor)): cells["level"].unique()})
    for level, rows in cells.groupby("by_level", sort=False):
        shown[f"{factor_name(by)} = {level}"] = [number(mean, decimals) for mean in rows["mean"]]
    caption = f"Means of {wording.with_unit(measure)} by {factor_name(by)}"
    return Table(f"means_by_{by}", cells, caption, shown)


def contrast_tables(
    contrasts: pd.DataFrame, measure: Measure, decimals: int, *, hidden: tuple[str, ...] = ()
) -> list[Table]:
    """All contrasts in one file; on the page the overall ones, then the simple effects, folded.

    The levels of `hidden` factors are compared in the file only.
    """

    def table(name: str, data: pd.DataFrame, rows: pd.DataFrame, caption: str, *, simple: bool) -> Table:
        places = [
            f"{factor_name(factor)} at {factor_name(by)} = {level}" if simple else factor_name(factor)
            for factor, by, level in rows[["factor", "by", "by_level"]].to_numpy().tolist()
        ]
        shown = pd.DataFrame(
            {
                "Factor": _once(pd.Series(places, index=rows.index, dtype=object)),
                "A": rows["a"],
                "B": rows["b"],
                **t_columns(rows, "A − B", decimals),
            }
        )
        how = wording.joined(map(ADJUSTMENTS.__getitem__, rows["adjustment"].unique())) if len(rows) else ""
        note = f"p is {how}, for the pairs in each block. {interval_note(rows)}Bold: p < .05."
        if "log_odds" in rows:
            note = f"A − B is in percentage points. {note}"
        if (rows["se"] == 0).any():
            note += " A difference that never varies has no test (–)."
        return Table(
            name,
            data,
            f"{caption} in {wording.with_unit(measure)}",
            shown,
            text_columns=3,
            strong=clear_p(rows),
            note=note,
            folded=simple or len(rows) > _MOST_ROWS_UNFOLDED,
        )

    visible = contrasts[~contrasts["factor"].isin(hidden)]
    overall, simple = visible[visible["by"] == ""], visible[visible["by"] != ""]
    return [
        table("contrasts", contrasts, overall, "Pairwise differences", simple=False),
        table("simple_effects", simple, simple, "Simple effects: differences", simple=True),
    ]


def missing_table(comparison: Comparison) -> Table:
    missing = comparison.cells.missing.rename(columns={"subject": comparison.cells.design.unit.split()[-1]})
    shown = missing.rename(columns=str.capitalize)
    folded = len(missing) > _MOST_ROWS_UNFOLDED
    return Table("missing", missing, "Missing values", shown, text_columns=4, folded=folded)


def _once(labels: pd.Series) -> pd.Series:
    """Blank a label that repeats the one above it."""
    return labels.where(labels != labels.shift(), "")
