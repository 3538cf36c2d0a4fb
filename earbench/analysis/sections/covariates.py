"""The report on how listeners' benefit goes with what is known of them, such as age or hearing loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.report import wording
from earbench.analysis.report.parts import Figure, Finding, Section, Table
from earbench.analysis.report.plots.listener_plots import MOST_PANELS, covariate_plot
from earbench.analysis.report.wording import degrees, interval, number, p_statement, p_value
from earbench.analysis.results import Measure
from earbench.analysis.statistics import regression
from earbench.analysis.statistics.adjustment import adjusted_p
from earbench.analysis.statistics.cells import Design, levels_of
from earbench.analysis.statistics.comparison import ALPHA
from earbench.errors import listing

_KNOWN = {
    "pta": Measure("better-ear PTA", "dB HL"),
    **{f"pta_{ear}": Measure(f"{ear}-ear PTA", "dB HL") for ear in ("left", "right", "worse")},
}
_METHODS = (
    "Each listener’s benefit was their difference from the baseline, averaged over the cells that they had in both. "
    "It was regressed on one covariate at a time, by least squares, with Holm’s adjustment over the conditions. "
    "Their mean score was regressed likewise."
)
_BINOMIAL_METHODS = " The regressions were repeated on empirical log odds, which a ceiling distorts less."


@dataclass(frozen=True)
class _Wording:
    measure: Measure
    baseline: str

    @property
    def difference(self) -> str:
        return "difference" if self.measure.higher_is_better is None else "benefit"

    def subject(self, condition: str) -> str:
        if not condition:
            return f"mean {self.measure.label}"
        if self.measure.higher_is_better is None:
            return f"the difference of {condition} from {self.baseline} in {self.measure.label}"
        return f"the benefit of {condition} over {self.baseline} in {self.measure.label}"


def covariate_section(
    scores: pd.DataFrame, design: Design, variables: pd.DataFrame, baseline: str, measure: Measure
) -> Section:
    """The first within factor, if any, has the `baseline`. `variables` has a row for each subject, by name.

    With `design.total`, the scores are percent correct of so many answers.
    """
    values, words = _per_listener(scores, design, baseline, measure), _Wording(measure, baseline)
    rows, figures, cautions = [], [], []
    for position, name in enumerate(variables, 1):
        points = values.assign(x=values["listener"].map(variables[name]))
        if lacking := list(points.loc[points["x"].isna(), "listener"].unique()):
            is_all = len(lacking) == points["listener"].nunique()
            cautions.append(
                f"No {design.unit} has a value of {name}, so it is not analysed."
                if is_all
                else f"Left out for lack of a value of {name}: {listing(lacking)}."
            )
        panels = dict(list(points.dropna(subset="x").groupby("condition", sort=False)))
        found = [_row(name, condition, baseline, own) for condition, own in panels.items()]
        family = [row for row in found if row["condition"]]
        for row, p in zip(family, adjusted_p([row.get("p", np.nan) for row in family]), strict=True):
            row["p_adjusted"] = p
        if any("p" in row for row in found):
            rows += found
            figures.append(_figure(f"covariate_{position}", name, panels, words))
        elif found:
            cautions.append(f"There is no test of {name}: too few {design.unit}s have it, or nothing varies.")
    section = Section("Covariates", cautions=cautions)
    if not rows:
        return section
    columns = ["covariate", "condition", "baseline", *regression.COLUMNS, "p_adjusted", "levels"]
    table = pd.DataFrame(rows, columns=[*columns, *["p_log_odds"] * bool(design.total)])
    each = values.drop(columns="log_odds").rename(columns={"y": "value"})
    each = each.assign(
        **{name: each["listener"].map(variables[name]) for name in variables if name not in each}
    )
    return Section(
        "Covariates",
        summary=f"How {measure.label} went with {wording.joined(_measure(name).label for name in variables)}.",
        findings=[
            finding for _, own in table.groupby("covariate", sort=False) for finding in _findings(own, words)
        ],
        cautions=cautions,
        blocks=[*figures, _table(table, words), Table("listener_benefits", each)],
        methods=[_METHODS + _BINOMIAL_METHODS * bool(design.total)],
    )


def _per_listener(scores: pd.DataFrame, design: Design, baseline: str, measure: Measure) -> pd.DataFrame:
    """`listener, condition, y, log_odds`: each benefit, and under no condition the mean score."""
    scores = scores[scores[design.dv].notna()]
    weights = scores[design.total] if design.total else 1
    keys = [scores[name] for name in (design.subject, *design.within)]
    sums = pd.DataFrame({"sum": scores[design.dv] * weights, "n": weights}).groupby(keys, observed=True).sum()
    cells = pd.DataFrame({"y": sums["sum"] / sums["n"], "log_odds": np.nan})
    if design.total:
        cells["log_odds"] = np.log((sums["sum"] / 100 + 0.5) / (sums["n"] - sums["sum"] / 100 + 0.5))
    parts, level = {}, cells
    if design.within:
        # A listener who lacks an easy cell must not look worse for it.
        level = (
            cells - cells.groupby(level=list(design.within), observed=True).transform("mean") + cells.mean()
        )
        factor, sign = design.within[0], -1 if measure.lower_is_better else 1
        names = levels_of(scores[factor])
        for name in (name for name in names if name != baseline and baseline in names):
            parts[name] = sign * (cells.xs(name, level=factor) - cells.xs(baseline, level=factor))
    means = {name: own.groupby(level=0, observed=True).mean() for name, own in (parts | {"": level}).items()}
    table = pd.concat(means, names=["condition", "listener"]).reset_index().dropna(subset="y")
    return table[["listener", "condition", "y", "log_odds"]].astype({"listener": str})


def _row(name: str, condition: str, baseline: str, points: pd.DataFrame) -> dict[str, Any]:
    row = {"covariate": name, "condition": condition, "baseline": baseline * bool(condition), "levels": ""}
    row |= regression.regression(points["x"], points["y"])
    if not pd.api.types.is_numeric_dtype(points["x"]):
        row["levels"] = " − ".join(levels_of(points["x"])[::-1]) if points["x"].nunique() == 2 else "several"
    if points["log_odds"].notna().all():
        row["p_log_odds"] = regression.regression(points["x"], points["log_odds"]).get("p", np.nan)
    return row | {"p_adjusted": row.get("p", np.nan)}


def _measure(name: str) -> Measure:
    return _KNOWN.get(name, Measure(name))


def _findings(tests: pd.DataFrame, words: _Wording) -> list[Finding]:
    covariate, findings = _measure(tests["covariate"].iloc[0]), []
    tests = tests.dropna(subset="p")
    benefits = tests[tests["condition"] != ""]
    for row in tests.itertuples():
        is_clear = row.p_adjusted < ALPHA
        if not is_clear and len(benefits) > bool(row.condition):
            continue
        subject, adjusted = (
            wording.sentence_case(words.subject(row.condition)),
            bool(row.condition) and len(benefits) > 1,
        )
        evidence = f"F({degrees(row.df1)}, {degrees(row.df2)}) = {number(row.F)}, "
        evidence += f"{'adjusted ' * adjusted}{p_statement(row.p_adjusted)}"
        text = f"{subject} {'differed' if is_clear else 'did not clearly differ'} with {covariate.label}"
        if row.df1 == 1:
            decimals = _decimals(row)
            size = wording.difference(abs(row.slope), words.measure, decimals)
            step = f"per {covariate.unit.split()[0] if covariate.unit else 'unit'} of {covariate.label}"
            if row.levels:
                text += f" ({row.levels}: {wording.difference(row.slope, words.measure, decimals)})"
            elif is_clear:
                text = f"{subject} {'rose' if row.slope > 0 else 'fell'} by {size} {step}"
            else:
                text = f"{subject} did not clearly change with {covariate.label}"
            slope = "" if row.levels else f"slope {number(row.slope, decimals)}, "
            evidence = f"{slope}95% CI {interval(row.ci_low, row.ci_high, decimals)}, r = {number(row.r)}, {evidence}"
        if is_clear and row.condition and getattr(row, "p_log_odds", 0) >= ALPHA:
            text += ". On the log odds that is not clear, so the floor or ceiling of the scale may explain it"
        findings.append(Finding(f"{text}.", evidence))
    if len(benefits) > 1 and len(unclear := benefits[benefits["p_adjusted"] >= ALPHA]):
        subject = wording.sentence_case(words.subject(wording.joined(unclear["condition"], "or")))
        evidence = f"smallest adjusted {p_statement(unclear['p_adjusted'].min())}"
        findings.append(Finding(f"{subject} did not clearly change with {covariate.label}.", evidence))
    return findings


def _decimals(row: Any) -> int:
    return max(wording.decimals_for(np.array([row.ci_low, row.ci_high])) - 1, 1)


def _figure(file: str, name: str, panels: dict[str, pd.DataFrame], words: _Wording) -> Figure:
    benefits = dict([(condition, own) for condition, own in panels.items() if condition][:MOST_PANELS])
    measure, covariate = words.measure, _measure(name)
    unit = f" ({'points' if measure.unit == '%' else measure.unit})" * bool(measure.unit)
    over = "from" if measure.higher_is_better is None else "over"
    label = f"{words.difference} {over} {words.baseline}{unit}" if benefits else wording.with_unit(measure)
    drawing = covariate_plot(
        benefits or panels,
        *map(wording.sentence_case, (wording.with_unit(covariate), label)),
        zero=bool(benefits),
    )
    is_number = pd.api.types.is_numeric_dtype(next(iter(panels.values()))["x"])
    what = (
        f"{words.difference} {over} {words.baseline} in {measure.label}"
        if benefits
        else f"mean {measure.label}"
    )
    marks = "the least-squares line and its 95% confidence band" if is_number else "the mean of each level"
    return Figure(
        file, drawing, f"Each listener’s {what} against {covariate.label}, with {marks}.", main=True
    )


def _table(table: pd.DataFrame, words: _Wording) -> Table:
    rows = [
        (
            _measure(row.covariate).label + f" ({row.levels})" * (row.df1 == 1 and bool(row.levels)),
            f"{words.difference.capitalize()} of {row.condition}" if row.condition else "Mean score",
            str(row.n),
            number(row.slope, _decimals(row)),
            interval(row.ci_low, row.ci_high, _decimals(row)),
            number(row.r),
            p_value(row.p_adjusted),
        )
        for row in table.itertuples()
    ]
    shown = pd.DataFrame(rows, columns=["Covariate", "Of", "n", "Slope", "95% CI", "r", "p"])
    if "p_log_odds" in table:
        shown["Unadjusted p of log odds"] = table["p_log_odds"].map(p_value)
    note = (
        "The slope is per unit of the covariate, or the difference between its two levels. Within a covariate, p "
        "is adjusted over the conditions by Holm’s method; the intervals are not. Bold: p < .05."
    )
    caption = f"{wording.sentence_case(wording.with_unit(words.measure))} against covariates"
    return Table(
        "covariates", table, caption, shown, 2, pd.DataFrame({"p": table["p_adjusted"] < ALPHA}), note
    )
