"""The scoreboard: levels by outcomes, each cell a benefit over the baseline. The forest plot has the same cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from earbench.analysis.report.benefits import CLEAR, UNCLEAR, Benefits, rows_of
from earbench.analysis.report.parts import Report, Table
from earbench.analysis.report.wording import (
    NO_VALUE,
    factor_name,
    interval,
    joined,
    number,
    p_value,
    sentence_case,
    with_unit,
)
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.wording import counted

MARKS = dict(zip(CLEAR, "▲▼△▽", strict=True))
_MOST_COLUMNS = 9
_MOST_COLUMNS_WITH_PLOTS = 3
_MARGIN = 0.1  # of a forest panel, on each side


@dataclass(frozen=True)
class Cell:
    """`places` are those of the interval's ends and the benefit in the forest plot, in percent of its width."""

    text: str = ""
    below: str = ""
    verdict: str = ""
    places: tuple[float, ...] = ()


@dataclass(frozen=True)
class Board:
    """Outcomes that share their rows, and few enough to stand side by side."""

    factor: str
    levels: list[str]
    baseline: str
    outcomes: list[Benefits]

    @property
    def heading(self) -> str:
        return sentence_case(factor_name(self.factor))

    @property
    def has_room(self) -> bool:
        """Whether each column's forest plot fits beside its numbers. If not, it stands beneath them."""
        return len(self.outcomes) <= _MOST_COLUMNS_WITH_PLOTS

    @property
    def compared(self) -> list[str]:
        return [level for level in self.levels if level != self.baseline]

    @property
    def samples(self) -> list[tuple[str, str | None, int]]:
        """For each run of outcomes from the same kind of data: what they rest on, its label, and how many they are."""

        def sample(outcome: Benefits) -> tuple[str, str | None]:
            text, label = counted(outcome.standings.n, outcome.standings.unit), outcome.section.label
            return text, None if label and label.casefold().removesuffix("s") in text else label

        return [(*key, len(list(run))) for key, run in groupby(self.outcomes, sample)]


def boards_of(report: Report, outcomes: Sequence[Benefits]) -> list[Board]:
    boards = []
    for factor in dict.fromkeys(each.standings.factor for each in outcomes):
        own = [each for each in outcomes if each.standings.factor == factor]
        levels, baseline = rows_of([each.standings for each in own], factor, report.baseline)
        levels.sort(key=lambda level: level != baseline)
        runs = [list(run) for _, run in groupby(own, lambda each: each.standings.unit)]
        for run in runs if len(own) > _MOST_COLUMNS else [own]:
            size = math.ceil(len(run) / math.ceil(len(run) / _MOST_COLUMNS))
            boards += [
                Board(factor, levels, baseline, run[at : at + size]) for at in range(0, len(run), size)
            ]
    return boards


def cell_of(outcome: Benefits, level: str) -> Cell:
    if level not in outcome.rows.index:
        return Cell(below="at the limit") if level in outcome.standings.at_limit else Cell(NO_VALUE)
    row: Any = outcome.rows.loc[level]
    if level == outcome.baseline:
        return Cell(below=f"mean {number(row['mean'], outcome.decimals)}", verdict="baseline")
    if np.isnan(row.benefit):
        return Cell(NO_VALUE)
    is_tested = np.isfinite(row.p_adjusted)
    ends = (row.ci_low, row.ci_high) if is_tested else (row.benefit, row.benefit)
    signs = "†" * _is_lost_in_adjustment(row) + "‡" * (level in outcome.excepted)
    return Cell(
        f"{outcome.signed(row.benefit)} {MARKS.get(row.verdict, '')}{signs}".strip(),
        interval(*ends, outcome.decimals) if is_tested else "no test",
        row.verdict,
        tuple(place_of(outcome, value) for value in (*ends, row.benefit)),
    )


def place_of(outcome: Benefits, benefit: float) -> float:
    low, high = outcome.span
    return round(100 * (_MARGIN + (1 - 2 * _MARGIN) * (min(max(benefit, low), high) - low) / (high - low)), 1)


def unit_of(outcome: Benefits, board: Board) -> str:
    """What a column's numbers are, where the board's caption does not say it all."""
    measure = outcome.standings.measure
    unit = measure.difference_unit
    unit = f"{unit} lower".strip() if measure.lower_is_better else unit
    return ", ".join(
        filter(None, [unit, f"against {outcome.baseline}" * (outcome.baseline != board.baseline)])
    )


def key_to(outcomes: Sequence[Benefits]) -> str:
    """What the signs in the cells mean."""
    rows = pd.concat(each.rows for each in outcomes)
    directions = {each.standings.measure.higher_is_better for each in outcomes}
    marks = ["▲ clearly better", "▼ clearly worse"] * bool(directions - {None})
    marks += ["△ clearly higher", "▽ clearly lower"] * (None in directions)
    key = f"{', '.join(marks)} (p < .05{_adjusted(rows)}). Brackets hold the unadjusted 95% interval."
    if any(map(_is_lost_in_adjustment, rows.itertuples())):
        key += " † The interval excludes 0, but the difference is not clear once p is adjusted."
    if any(each.excepted for each in outcomes):
        key += " ‡ The verdict differs in a part of the data; see the findings."
    return key


def benefits_table(outcomes: Sequence[Benefits], name: str, caption: str) -> Table:
    """A row for each outcome and level."""
    data = pd.concat(map(_data, outcomes), ignore_index=True)
    shown = pd.concat(map(_shown, outcomes), ignore_index=True)
    if len(factors := data["factor"].unique()) > 1:
        shown.insert(0, "Factor", data["factor"].map(factor_name))
    else:
        shown = shown.rename(columns={"Level": sentence_case(factor_name(factors[0]))})
    if data["outcome"].nunique() > 1:
        names = [with_unit(each.standings.measure, each.name) for each in outcomes for _ in each.rows.index]
        shown.insert(0, "Outcome", [sentence_case(name) for name in names])
    text_columns = shown.columns.get_loc("Benefit")
    for column in shown.columns[: text_columns - 1]:
        shown[column] = shown[column].mask(shown[column] == shown[column].shift(), "")
    directions = {each.standings.measure.higher_is_better for each in outcomes}
    heading = "Difference" if directions == {None} else "Benefit"
    note = "Lower is better, so a benefit is the baseline minus the level. " * (False in directions)
    note += f"Intervals are unadjusted. Bold: p < .05{_adjusted(data)}."
    strong = pd.DataFrame(dict.fromkeys((heading, "p"), data["verdict"].isin(CLEAR)))
    return Table(name, data, caption, shown.rename(columns={"Benefit": heading}), text_columns, strong, note)


def _data(outcome: Benefits) -> pd.DataFrame:
    standings, rows = outcome.standings, outcome.rows.reset_index()
    about = {"folder": outcome.section.folder, "outcome": outcome.name, "unit": standings.measure.unit}
    about |= {"factor": standings.factor, "baseline": outcome.baseline}
    is_best = rows["level"] == outcome.best
    rows = rows.assign(best=is_best, clearly_best=is_best & (not outcome.rivals))
    labelled = {"data_label": outcome.section.label} if outcome.section.label else {}
    return pd.DataFrame(about, rows.index).join(rows).assign(**labelled)


def _shown(outcome: Benefits) -> pd.DataFrame:
    decimals = outcome.decimals
    row: Any
    rows = []
    for row in outcome.rows.itertuples():
        mean = f"{number(row.mean, decimals)} {interval(row.mean_ci_low, row.mean_ci_high, decimals)}"
        benefit = (
            outcome.signed(row.benefit),
            interval(row.ci_low, row.ci_high, decimals),
            p_value(row.p_adjusted),
        )
        against = ("baseline", "", "") if row.Index == outcome.baseline else benefit
        rows.append((row.Index, *against, mean.removesuffix(f" {NO_VALUE}"), row.n))
    return pd.DataFrame(rows, columns=["Level", "Benefit", "95% CI", "p", "Mean [95% CI]", "n"])


def _adjusted(rows: pd.DataFrame) -> str:
    used = [ADJUSTMENTS[name] for name in rows["adjustment"].dropna().unique()]
    names = [text.removeprefix("adjusted by ").removesuffix(" method") for text in used]
    if "not adjusted" in used or not used:
        return f", {joined(used, 'or')}" if used else ""
    return f", adjusted within each outcome by {joined(names, 'or')} method"


def _is_lost_in_adjustment(row: Any) -> bool:
    return bool(row.verdict == UNCLEAR and row.ci_low * row.ci_high > 0)
