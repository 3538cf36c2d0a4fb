"""The report on test and retest: how well a score repeats from one visit to another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.importing.unequal_items import at_every_visit
from earbench.analysis.report import wording
from earbench.analysis.report.parts import Figure, Finding, Section, Table
from earbench.analysis.report.plots.listener_plots import MOST_PANELS, bland_altman_plot
from earbench.analysis.report.wording import interval, number, p_statement, p_value, proportion
from earbench.analysis.results import Measure
from earbench.analysis.statistics.cells import Design, levels_of
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.reliability import (
    LEAST_SUBJECTS,
    intraclass_correlations,
    limits_of_agreement,
    repeatability,
)
from earbench.errors import EarbenchError, listing

MOST_VISITS, MOST_CELLS = 50, 200
_MOST_WORDED_SINGLY = 3
_METHODS = (
    "Test–retest reliability was computed from each {unit}’s score at each visit. The ICC is ICC(2,1) of Shrout and "
    "Fleiss (1979): two-way random effects, absolute agreement, single scores. The within-{unit} SD is the root of "
    "the mean square within {unit}s, and the smallest detectable change is 1.96 × √2 times that. The limits of "
    "agreement are the mean change ± 1.96 SD (Bland and Altman 1999)."
)


def retest_section(scores: pd.DataFrame, design: Design, visit: str, measure: Measure) -> Section:
    """Each combination of the design's factors is judged on its own. Rows of one visit are averaged."""
    visits, factors, unit = levels_of(scores[visit]), list(design.factors), design.unit
    scores, lacking = at_every_visit(scores, design, visit)
    cells = list(scores.groupby(factors, observed=True, sort=False)) if factors else [((), scores)]
    if len(visits) > MOST_VISITS or len(cells) > MOST_CELLS:
        raise EarbenchError(
            f"There are {len(visits)} values of {visit} in {len(cells)} cells; the limits are {MOST_VISITS} and "
            f"{MOST_CELLS}. Check that `retest` names the visits, and name fewer factors with `within`."
        )
    correlations, summaries, changes, panels = [], [], [], {}
    cautions = [f"Left out of every visit, as one visit lacks it: {listing(lacking)}."] * bool(lacking)
    for levels, rows in cells:
        place, title = dict(zip(factors, levels, strict=True)), ", ".join(map(str, levels))
        wide = rows.groupby([design.subject, visit], observed=True)[design.dv].mean().unstack()
        wide = wide.reindex(columns=visits).dropna(axis=1, how="all")
        whole, where = wide.dropna(), f" for {title}" * bool(title)
        if len(whole) < LEAST_SUBJECTS or whole.shape[1] < 2 or whole.stack().nunique() < 2:
            cautions.append(
                f"Reliability is not known{where}: it takes {LEAST_SUBJECTS} {unit}s with a score at each of two "
                "or more visits, and scores that vary."
            )
            continue
        if len(whole) < len(wide):
            cautions.append(
                f"Left out{where}, for lack of a visit: {listing(wide.index.difference(whole.index))}."
            )
        icc = intraclass_correlations(whole.to_numpy())
        correlations += [place | row for row in icc.to_dict("records")]
        summaries.append(
            place
            | {"n": len(whole), "visits": whole.shape[1], **icc.loc[1, ["icc", "ci_low", "ci_high"]]}
            | repeatability(whole.to_numpy())
        )
        first, *later = whole.columns
        for each in later:
            pair = whole[first].to_numpy(), whole[each].to_numpy()
            limits = limits_of_agreement(*pair)
            changes.append(place | {"first": first, "later": each} | limits)
            panels[": ".join(filter(None, [title, f"{each} − {first}" * (len(visits) > 2)]))] = (
                *pair,
                limits,
            )
    summary = f"How well {measure.label} repeats across the visits {wording.joined(f'“{name}”' for name in visits)}."
    if not summaries:
        return Section("Test and retest", summary=summary, cautions=cautions)
    reliability, agreement = pd.DataFrame(summaries), pd.DataFrame(changes)
    decimals = wording.decimals_for(np.append(reliability["within_sd"] * 3, 0))
    in_unit = f" ({'points' if measure.unit == '%' else measure.unit})" * bool(measure.unit)
    drawing = bland_altman_plot(
        dict(list(panels.items())[:MOST_PANELS]),
        f"Mean {wording.with_unit(measure)}",
        f"Change{in_unit}",
        decimals,
    )
    caption = (
        f"Bland–Altman plot: each {unit}’s change from the first visit, against the mean of the two scores. The solid "
        "line is the mean change, in its 95% confidence interval; the dashed lines are the 95% limits of agreement."
        + f" The first {MOST_PANELS} of {len(panels)} are drawn."
        * (len(panels) > MOST_PANELS)
    )
    return Section(
        "Test and retest",
        summary=summary,
        findings=_findings(reliability, agreement, factors, measure, unit, decimals),
        cautions=cautions,
        blocks=[
            Figure("bland_altman", drawing, caption),
            _reliability_table(reliability, factors, measure, unit, decimals),
            _agreement_table(agreement, factors, measure, decimals),
            Table("icc", pd.DataFrame(correlations)),
        ],
        methods=[_METHODS.format(unit=unit.split()[-1])],
    )


def _findings(
    reliability: pd.DataFrame,
    agreement: pd.DataFrame,
    factors: list[str],
    measure: Measure,
    unit: str,
    decimals: int,
) -> list[Finding]:
    def size(value: float) -> str:
        return wording.difference(value, measure, decimals)

    def where(row: Any) -> str:
        return f" with {', '.join(str(row[name]) for name in factors)}" * bool(factors)

    own = unit.split()[-1]
    if len(reliability) <= _MOST_WORDED_SINGLY:
        findings = [
            Finding(
                f"From visit to visit, a {own}’s {measure.label}{where(row)} varied by an SD of "
                f"{size(row['within_sd'])}, so the smallest detectable change is "
                f"{size(row['smallest_detectable_change'])}.",
                f"ICC = {_icc(row['icc'])}, 95% CI {interval(row['ci_low'], row['ci_high'], 2)}, n = {row['n']}",
            )
            for row in reliability.to_dict("records")
        ]
    else:
        low, high = (
            reliability[["within_sd", "smallest_detectable_change", "icc"]].agg(end) for end in ("min", "max")
        )
        findings = [
            Finding(
                f"From visit to visit, a {own}’s {measure.label} varied by an SD of {number(low.iloc[0], decimals)} to "
                f"{size(high.iloc[0])}, so the smallest detectable change is {number(low.iloc[1], decimals)} to "
                f"{size(high.iloc[1])}.",
                f"ICC from {_icc(low['icc'])} to {_icc(high['icc'])}",
            )
        ]
    shifted = agreement[agreement["p"] < ALPHA / len(agreement)].to_dict("records")
    return findings + [
        Finding(
            f"On average, {measure.label}{where(row)} was {size(abs(row['bias']))} "
            f"{'higher' if row['bias'] > 0 else 'lower'} at visit “{row['later']}” than at “{row['first']}”.",
            f"change {number(row['bias'], decimals)}, 95% CI {interval(row['ci_low'], row['ci_high'], decimals)}, "
            f"{p_statement(row['p'])}",
        )
        for row in shifted[:_MOST_WORDED_SINGLY]
    ]


def _icc(value: float) -> str:
    return proportion(value).replace("−0", "−")


def _places(table: pd.DataFrame, factors: Sequence[str]) -> dict[str, Any]:
    return {wording.sentence_case(wording.factor_name(name)): table[name] for name in factors}


def _reliability_table(
    table: pd.DataFrame, factors: list[str], measure: Measure, unit: str, decimals: int
) -> Table:
    rows = table.to_dict("records")
    shown = pd.DataFrame(
        {
            **_places(table, factors),
            "n": table["n"].map(str),
            "ICC": table["icc"].map(_icc),
            "95% CI": [interval(row["ci_low"], row["ci_high"], 2) for row in rows],
            f"Within-{unit.split()[-1]} SD": [number(row["within_sd"], decimals) for row in rows],
            "95% CI of SD": [
                interval(row["within_sd_ci_low"], row["within_sd_ci_high"], decimals) for row in rows
            ],
            "Smallest detectable change": [
                number(row["smallest_detectable_change"], decimals) for row in rows
            ],
        }
    )
    note = (
        "ICC(2,1), for absolute agreement; it also depends on how much these listeners differ. A common shift "
        "between the visits counts as error."
    )
    return Table(
        "retest", table, f"Reliability of {wording.with_unit(measure)}", shown, len(factors), note=note
    )


def _agreement_table(table: pd.DataFrame, factors: list[str], measure: Measure, decimals: int) -> Table:
    rows = table.to_dict("records")
    shown = pd.DataFrame(
        {
            **_places(table, factors),
            "Visits": [f"{row['later']} − {row['first']}" for row in rows],
            "Mean change": [number(row["bias"], decimals) for row in rows],
            "95% CI": [interval(row["ci_low"], row["ci_high"], decimals) for row in rows],
            "p": table["p"].map(p_value),
            "Limits of agreement": [interval(row["limit_low"], row["limit_high"], decimals) for row in rows],
        }
    )
    caption, note = (
        f"Changes in {wording.with_unit(measure)}",
        "p is that of the paired t test, and is not adjusted.",
    )
    return Table("bland_altman", table, caption, shown, len(factors) + 1, note=note, folded=True)
