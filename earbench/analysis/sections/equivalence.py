"""Claims of equivalence and of no adverse effect, against a declared baseline and margin."""

from typing import Any

import pandas as pd

from earbench.analysis.plan import Equivalence
from earbench.analysis.report import wording
from earbench.analysis.report.parts import Finding, Table
from earbench.analysis.report.wording import degrees, interval, number, p_statement, p_value
from earbench.analysis.results import Measure
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.equivalence_tests import equivalence_tests
from earbench.errors import listing

_MOST_WORDED_SINGLY = 4
_VERDICTS = {
    "equivalent": "{measure} with {levels} was equivalent to that with {baseline}, within ±{margin}: "
    "there was no adverse effect of that size.",
    "not worse": "{measure} with {levels} was not worse than with {baseline} by {margin} or more: "
    "there was no adverse effect of that size. Equivalence was not shown, as it may be better by more.",
    "worse": "{measure} with {levels} was worse than with {baseline} by more than the margin of {margin}.",
    "inconclusive": "An adverse effect could not be ruled out: {measure} with {levels} may be worse than "
    "with {baseline} by {margin} or more.",
    "untested": "Equivalence of {levels} to {baseline} could not be tested: the difference in {measure} "
    "has no variation to judge it against.",
    "not estimable": "Equivalence of {levels} to {baseline} could not be tested: too many values are missing "
    "to estimate the difference in {measure}.",
}
# Where nobody has said which way is better.
_NEUTRAL_VERDICTS = _VERDICTS | {
    "equivalent": "{measure} with {levels} was equivalent to that with {baseline}, within ±{margin}.",
    "lower": "{measure} with {levels} was lower than with {baseline} by more than the margin of {margin}.",
    "higher": "{measure} with {levels} was higher than with {baseline} by more than the margin of {margin}.",
    "not lower": "{measure} with {levels} was not lower than with {baseline} by {margin} or more. "
    "Equivalence was not shown, as it may be higher by more.",
    "not higher": "{measure} with {levels} was not higher than with {baseline} by {margin} or more. "
    "Equivalence was not shown, as it may be lower by more.",
    "inconclusive": "{measure} with {levels} may be higher or lower than with {baseline} by {margin} or more.",
}


def equivalence_parts(
    comparison: Comparison, factor: str, equivalence: Equivalence, measure: Measure
) -> tuple[list[Finding], list[Table]]:
    """Test each level of `factor` against the baseline, with the error terms of the pairwise contrasts."""
    baseline = equivalence.baseline
    tests = equivalence_tests(
        comparison.pairs_of(factor), equivalence, higher_is_better=measure.higher_is_better
    )
    if tests.empty:
        why = f"{baseline} was not compared with another level of {wording.factor_name(factor)}"
        return [Finding(f"Equivalence in {measure.label} could not be tested: {why}.")], []
    decimals = wording.decimals_for(tests[["ci90_low", "ci90_high", "margin"]].to_numpy(dtype=float))
    margin = f"{equivalence.margin:g} {measure.difference_unit}".strip()

    verdicts = _NEUTRAL_VERDICTS if measure.higher_is_better is None else _VERDICTS

    def worded(verdict: str, levels: str) -> str:
        text = verdicts[verdict].format(
            measure=measure.label, levels=levels, baseline=baseline, margin=margin
        )
        return wording.sentence_case(text)

    if len(tests) <= _MOST_WORDED_SINGLY:
        findings = [
            Finding(worded(row.verdict, row.level), _evidence(row, measure, decimals))
            for row in tests.itertuples()
        ]
    else:
        findings = [
            Finding(worded(verdict, listing(levels)))
            for verdict in verdicts
            if len(levels := tests.loc[tests["verdict"] == verdict, "level"])
        ]
    shown = pd.DataFrame(
        {
            "Level": tests["level"],
            "Verdict": tests["verdict"],
            "Difference": [number(value, decimals) for value in tests["estimate"]],
            "90% CI": [interval(row.ci90_low, row.ci90_high, decimals) for row in tests.itertuples()],
            "df": tests["df"].map(degrees),
            "p equivalent": tests["p_equivalent"].map(p_value),
            "p not worse": tests["p_not_worse"].map(p_value),
        }
    )
    strong = pd.DataFrame(
        {"p equivalent": tests["p_equivalent"] < ALPHA, "p not worse": tests["p_not_worse"] < ALPHA}
    )
    note = f"Each level minus {baseline}. Equivalent: the 90% interval lies within ±{margin} (two one-sided t tests). "
    if measure.higher_is_better is None:
        del shown["p not worse"]
    else:
        note += (
            f"Not worse: its worse end does; {'lower' if measure.lower_is_better else 'higher'} is better. "
        )
    note += "Each level is a claim of its own, so p is not adjusted; the file also has Holm’s. Bold: p < .05."
    tests.insert(0, "factor", factor)
    caption = f"Equivalence to {baseline} in {wording.with_unit(measure)}"
    return findings, [Table("equivalence", tests, caption, shown, text_columns=2, strong=strong, note=note)]


def _evidence(row: Any, measure: Measure, decimals: int) -> str:
    if row.verdict == "not estimable":
        return ""
    text = f"difference {wording.difference(row.estimate, measure, decimals)}"
    if row.verdict == "untested":
        return text
    text += f", 90% CI {interval(row.ci90_low, row.ci90_high, decimals)}"
    if row.verdict == "worse" or (measure.higher_is_better is None and row.verdict != "equivalent"):
        return text
    if row.verdict == "equivalent":
        test, t, p = "TOST", min(row.t_lower, row.t_upper, key=abs), row.p_equivalent
    else:
        test, t, p = (
            "non-inferiority",
            row.t_lower if measure.higher_is_better else row.t_upper,
            row.p_not_worse,
        )
    return f"{text}, {test} {wording.t_statement(t, row.df)}, {p_statement(p)}"
