"""How MUSHRA ratings are spread: medians and hinges, outliers and multimodality."""

from collections.abc import Sequence

import pandas as pd

from earbench.analysis.report.parts import Figure, Finding, Section, Table
from earbench.analysis.report.plots.box_plot import box_plot
from earbench.analysis.report.plots.mean_plots import MOST_LEVELS_DRAWN
from earbench.analysis.report.wording import interval, joined, number, p_value, proportion
from earbench.analysis.results import Measure
from earbench.analysis.statistics import bootstrap
from earbench.analysis.statistics.comparison import ALPHA
from earbench.analysis.statistics.permutation import N_PERMUTATIONS, median_tests
from earbench.analysis.statistics.rating_summary import (
    FENCE_IQRS,
    MULTIMODAL_ABOVE,
    descriptives,
    outliers,
    quartiles,
)
from earbench.errors import listing
from earbench.wording import counted

SCALE_WORDS = ("Bad", "Poor", "Fair", "Good", "Excellent")
_MOST_MEDIANS_WORDED = 9
_MOST_SYSTEMS_PERMUTED = 12
_METHODS = (
    "Quartiles of ratings are Tukey’s hinges. Outliers were flagged within each condition and item, and kept. "
    "Multimodality was judged by the bimodality coefficient."
)


def rating_spread(
    ratings: pd.DataFrame, order: list[str], controls: list[str], measure: Measure, scale_words: Sequence[str]
) -> Section:
    """The parts to add to a test's section. Repeats are averaged first, and conditions stand in `order`."""
    ratings = ratings.assign(condition=pd.Categorical(ratings["condition"], order)).dropna(subset="score")
    ratings = ratings.groupby(["listener", "item", "condition"], observed=True)["score"].mean().reset_index()
    summary = descriptives(ratings)
    systems = summary[~summary["condition"].isin(controls)]
    blocks: list[Table | Figure] = [
        _medians_table(summary, measure),
        Table("descriptives_by_item", quartiles(ratings, ["condition", "item"]).reset_index()),
        _shape_table(summary),
        _outlier_table(outliers(ratings), len(ratings)),
    ]
    if len(summary) <= MOST_LEVELS_DRAWN:
        caption = (
            f"All ratings of the {counted(ratings['listener'].nunique(), 'listener')} and "
            f"{counted(ratings['item'].nunique(), 'item')}. Boxes span the quartiles, with a bar at the median. "
            f"Whiskers reach the last rating within {FENCE_IQRS} IQR of the box; open marks lie beyond."
        )
        blocks.insert(0, Figure("box_plot", box_plot(ratings, summary, measure, scale_words), caption))
    if 1 < len(systems) <= _MOST_SYSTEMS_PERMUTED and bootstrap.can_resample(ratings["listener"].nunique()):
        blocks.append(_permutation_table(median_tests(ratings, list(systems["condition"]))))
    findings, cautions = [], []
    if 0 < len(systems) <= _MOST_MEDIANS_WORDED:
        ranked = systems.sort_values(["median", "mean"], ascending=False).itertuples()
        medians = joined(
            f"{_rating(row.median)} for {row.condition} (IQR {_rating(row.iqr)})" for row in ranked
        )
        findings.append(Finding(f"The median rating was {medians}."))
    if len(split := systems.loc[systems["bimodality"] > MULTIMODAL_ABOVE, "condition"]):
        which = "every system" if len(split) == len(systems) > 1 else listing(split)
        cautions.append(
            f"The ratings of {which} may have more than one mode, or pile up at an end of the scale "
            "(bimodality coefficient above 5/9). Read their means together with the box plot and the rank tests."
        )
    return Section("", findings=findings, cautions=cautions, blocks=blocks, methods=[_METHODS])


def _rating(value: float) -> str:
    return number(value, 1).removesuffix(".0")


def _medians_table(summary: pd.DataFrame, measure: Measure) -> Table:
    shown = pd.DataFrame({"Condition": summary["condition"].astype(str), "Ratings": summary["n"]})
    headings = {"median": "Median", "q1": "Q1", "q3": "Q3", "iqr": "IQR", "mean": "Mean", "sd": "SD"}
    for column, heading in headings.items():
        shown[heading] = [number(value, 1) for value in summary[column]]
    note = "Over all listeners who passed screening, and all items. Q1 and Q3 are Tukey’s hinges."
    if summary["median_ci_low"].notna().any():
        ends = [interval(row.median_ci_low, row.median_ci_high, 1) for row in summary.itertuples()]
        shown.insert(3, "95% CI", ends)
        note += f" The median’s interval is from {bootstrap.N_RESAMPLES:,} resamples of the listeners."
    return Table("descriptives", summary, f"Medians and quartiles of {measure.label}", shown, note=note)


def _permutation_table(tests: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {
            "A": tests["a"],
            "B": tests["b"],
            "Median A − median B": [number(value, 1) for value in tests["median_difference"]],
            "p": tests["p_adjusted"].map(p_value),
        }
    )
    note = (
        f"From {N_PERMUTATIONS:,} permutations, in which a listener’s ratings of A and B change places together. "
        "p is two-sided and adjusted by Hochberg’s method. Medians at the end of the scale hide differences."
    )
    strong = pd.DataFrame({"p": tests["p_adjusted"] < ALPHA})
    caption = "Permutation tests of the medians"
    return Table("permutation", tests, caption, shown, text_columns=2, strong=strong, note=note, folded=True)


def _shape_table(summary: pd.DataFrame) -> Table:
    data = summary[["condition", "n", "skewness", "excess_kurtosis", "bimodality", "n_outliers"]]
    data = data.assign(multimodal=data["bimodality"] > MULTIMODAL_ABOVE)
    shown = pd.DataFrame(
        {
            "Condition": data["condition"].astype(str),
            "Skewness": data["skewness"].map(number),
            "Excess kurtosis": data["excess_kurtosis"].map(number),
            "Bimodality": data["bimodality"].map(proportion),
            "Outliers": data["n_outliers"],
        }
    )
    note = (
        "Bold: a bimodality coefficient above 5/9, which suggests more than one mode. Ratings that pile up "
        "at 0 or 100 also raise it, and so do items that differ much."
    )
    strong = pd.DataFrame({"Bimodality": data["multimodal"]})
    return Table(
        "multimodality", data, "The shape of the ratings’ distribution", shown, strong=strong, note=note
    )


def _outlier_table(found: pd.DataFrame, n_ratings: int) -> Table:
    shown = found[["listener", "condition", "item"]].astype(str).rename(columns=str.title)
    for column, heading in {"score": "Rating", "q1": "Q1", "median": "Median", "q3": "Q3"}.items():
        shown[heading] = [number(value, 1) for value in found[column]]
    note = (
        f"More than {FENCE_IQRS} IQR outside the quartiles of that condition and item. They stay in every "
        "analysis: ITU-R BS.1534-3 removes a rating only for a proven error."
    )
    caption = f"Outliers: {len(found)} of {counted(n_ratings, 'rating')}"
    return Table("outliers", found, caption, shown, text_columns=3, note=note, folded=True)
