"""Tests and intervals that do not assume normal scores, as a check beside the ANOVA."""

import numpy as np
import pandas as pd

from earbench.analysis.report import wording
from earbench.analysis.report.parts import Table, folder_names
from earbench.analysis.report.wording import factor_name, interval, number, p_value
from earbench.analysis.results import Measure
from earbench.analysis.statistics import bootstrap
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.analysis.statistics.cells import Cells
from earbench.analysis.statistics.comparison import ALPHA, Comparison
from earbench.analysis.statistics.contrasts import MOST_LEVELS_COMPARED
from earbench.analysis.statistics.rank_tests import friedman, pairwise_rank_tests
from earbench.errors import listing
from earbench.wording import counted


def rank_tables(comparison: Comparison, factor: str, measure: Measure) -> list[Table]:
    """Folded tables on each subject's means at the levels of a within factor; none for any other factor.

    The files are `friedman`, `wilcoxon` and `bootstrap`. They end in the factor's name unless that is
    `condition` or the only within factor.
    """
    cells = comparison.cells
    within = cells.design.within
    if factor not in within or len(cells.levels[factor]) < 2 or len(cells.subjects) < 2:
        return []
    levels, axis = cells.levels[factor], within.index(factor)
    values = np.moveaxis(cells.values, axis + 1, 1).reshape(len(cells.subjects), len(levels), -1).mean(axis=2)
    suffix = "" if factor == "condition" or len(within) == 1 else f"_{folder_names(within)[axis]}"
    tables = [_friedman_table(f"friedman{suffix}", values, factor, cells)]
    if len(levels) > MOST_LEVELS_COMPARED:
        return tables
    # Tukey's method is for t tests alone.
    pairs = pairwise_rank_tests(values, levels, "holm" if comparison.adjust == "tukey" else comparison.adjust)
    means = pd.DataFrame({"level": levels, "n": len(values), "mean": values.mean(axis=0)})
    first, second = np.triu_indices(len(levels), 1)
    pairs["mean_difference"] = means["mean"].to_numpy()[first] - means["mean"].to_numpy()[second]
    pairs[["ci_low", "ci_high"]] = np.nan
    decimals = wording.decimals_for(cells.values)
    if bootstrap.can_resample(n := len(values)):
        counts = bootstrap.draws(n)
        resampled = counts @ values / n
        medians = np.column_stack([bootstrap.resampled_medians(x, np.arange(n), counts) for x in values.T])
        means["ci_low"], means["ci_high"] = bootstrap.percentile_interval(resampled, n)
        means["median"] = np.median(values, axis=0)
        means["median_ci_low"], means["median_ci_high"] = bootstrap.percentile_interval(medians, n)
        differences = resampled[:, first] - resampled[:, second]
        pairs["ci_low"], pairs["ci_high"] = bootstrap.percentile_interval(differences, n)
        tables.append(_bootstrap_table(f"bootstrap{suffix}", means, factor, cells, measure, decimals))
    tables.insert(1, _pairs_table(f"wilcoxon{suffix}", pairs, factor, cells, measure, decimals))
    return tables


def _basis(factor: str, cells: Cells) -> str:
    design = cells.design
    others = [factor_name(name) for name in design.within if name != factor]
    text = f"From {counted(len(cells.subjects), design.unit)}"
    if others:
        text += f", each averaged over {wording.joined(others)}"
    if design.between:
        text += ", with the groups pooled"
    if cells.left_out:
        text += f". Left out here for lack of a value: {listing(cells.left_out, most=5)}"
    return f"{text}."


def _friedman_table(name: str, values: np.ndarray, factor: str, cells: Cells) -> Table:
    test = friedman(values)
    shown = pd.DataFrame(
        {
            "Factor": factor_name(factor),
            "χ²": test["chi2"].map(number),
            "df": test["df"].map(str),
            "p": test["p"].map(p_value),
            "Kendall’s W": test["kendall_w"].map(wording.proportion),
        }
    )
    test.insert(0, "factor", factor)
    note = f"{_basis(factor, cells)} W is 1 where all give the same order, and 0 where the orders cancel."
    strong = pd.DataFrame({"p": test["p"] < ALPHA})
    caption = f"Friedman’s rank test of {factor_name(factor)}"
    if values.shape[1] == 2:  # It then only approximates the sign test, whose exact p is shown.
        return Table(name, test, caption, note=note)
    return Table(name, test, caption, shown, strong=strong, note=note, folded=True)


def _pairs_table(
    name: str, pairs: pd.DataFrame, factor: str, cells: Cells, measure: Measure, decimals: int
) -> Table:
    shown = pd.DataFrame(
        {
            "A": pairs["a"],
            "B": pairs["b"],
            "A − B": [number(value, decimals) for value in pairs["mean_difference"]],
            "Unadjusted 95% CI" if len(pairs) > 1 else "95% CI": [
                interval(row.ci_low, row.ci_high, decimals) for row in pairs.itertuples()
            ],
            "A higher": pairs["n_a_higher"].map(str),
            "B higher": pairs["n_b_higher"].map(str),
            "V": pairs["V"].map(lambda v: number(v, 1)),
            "Wilcoxon p": pairs["p_adjusted"].map(p_value),
            "Sign p": pairs["p_sign_adjusted"].map(p_value),
        }
    )
    strong = pd.DataFrame(
        {"Wilcoxon p": pairs["p_adjusted"] < ALPHA, "Sign p": pairs["p_sign_adjusted"] < ALPHA}
    )
    intervals = (
        "A − B is the mean difference, with an unadjusted bootstrap interval."
        if bootstrap.can_resample(len(cells.subjects))
        else f"A − B is the mean difference; bootstrap intervals need {bootstrap.LEAST_SUBJECTS} to "
        f"{counted(bootstrap.MOST_SUBJECTS, cells.design.unit)}."
    )
    note = (
        f"{_basis(factor, cells)} {intervals} The tests leave out differences of zero. "
        f"p is {ADJUSTMENTS[pairs['adjustment'][0]]}. Bold: p < .05."
    )
    caption = f"Signed-rank and sign tests of {factor_name(factor)}, on {wording.with_unit(measure)}"
    pairs.insert(0, "factor", factor)
    return Table(name, pairs, caption, shown, text_columns=2, strong=strong, note=note, folded=True)


def _bootstrap_table(
    name: str, means: pd.DataFrame, factor: str, cells: Cells, measure: Measure, decimals: int
) -> Table:
    rows = [
        (
            row.level,
            number(row.mean, decimals),
            interval(row.ci_low, row.ci_high, decimals),
            number(row.median, decimals),
            interval(row.median_ci_low, row.median_ci_high, decimals),
        )
        for row in means.itertuples()
    ]
    shown = pd.DataFrame(rows, columns=["Level", "Mean", "95% CI of mean", "Median", "95% CI of median"])
    note = (
        f"{_basis(factor, cells)} Expanded percentile intervals from {bootstrap.N_RESAMPLES:,} resamples "
        f"of the {cells.design.unit}s."
    )
    caption = f"Bootstrap intervals of {wording.with_unit(measure)}, by {factor_name(factor)}"
    means.insert(0, "factor", factor)
    return Table(name, means, caption, shown, note=note, folded=True)
