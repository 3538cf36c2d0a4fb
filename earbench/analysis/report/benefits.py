"""Each outcome's standings, turned into benefits over the baseline."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from earbench.analysis.plan import baseline_among
from earbench.analysis.report.parts import Report, Section, Standings
from earbench.analysis.report.wording import number
from earbench.analysis.statistics.comparison import ALPHA

UNCLEAR, UNTESTED = "unclear", "untested"
CLEAR = ("better", "worse", "higher", "lower")
_PART = re.compile(r" (in (noise|quiet)( for .*)?|for .*)$")
_MOST_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Benefits:
    """One outcome against its baseline. A positive benefit is better, or, where no way is better, higher.

    `name` tells the outcome from all others in the report.
    """

    name: str
    section: Section
    standings: Standings
    baseline: str

    @cached_property
    def rows(self) -> pd.DataFrame:
        """By level: `n, mean, mean_ci_low, mean_ci_high, benefit, ci_low, ci_high, p_adjusted, verdict`."""
        means = self.standings.means.set_index("level")[["n", "mean", "ci_low", "ci_high"]]
        means = means.rename(columns={"ci_low": "mean_ci_low", "ci_high": "mean_ci_high"})
        tests = self._tests[self._tests["by"] == ""].set_index("level")
        rows = means.join(tests.drop(columns=["by", "by_level"]))
        # With one listener there is a difference, though no test.
        plain = self._sign * (means["mean"] - means["mean"][self.baseline]).drop(self.baseline)
        verdicts = rows["verdict"].fillna(UNTESTED).mask(rows.index == self.baseline, "")
        return rows.assign(benefit=rows["benefit"].fillna(plain), verdict=verdicts)

    @cached_property
    def parts(self) -> pd.DataFrame:
        """The benefits at each level of a factor that they depend on. An `exception` is clear, unlike the whole."""
        parts = self._tests[self._tests["by"] != ""]
        overall = parts["level"].map(self.rows["verdict"]).astype(object)
        return parts.assign(exception=parts["verdict"].isin(CLEAR) & (parts["verdict"] != overall))

    @cached_property
    def excepted(self) -> set[str]:
        return set(self.parts.loc[self.parts["exception"], "level"])

    @cached_property
    def best(self) -> str | None:
        merits = self._sign * self.rows["mean"].dropna().drop(self.standings.origin, errors="ignore")
        is_ranked = self.standings.measure.higher_is_better is not None and not self.standings.at_limit
        return str(merits.idxmax()) if is_ranked and merits.round(10).nunique() > 1 else None

    @cached_property
    def rivals(self) -> list[str]:
        """The levels that are not clearly behind the best."""
        if self.best is None:
            return []
        tests = self._against(self.best)
        behind = tests.loc[(tests["by"] == "") & (tests["verdict"] == "worse"), "level"]
        return [level for level in self.rows.index if level not in {self.best, *behind}]

    @cached_property
    def lead(self) -> float:
        """By how much the best is ahead of the next."""
        return float(np.ptp((self._sign * self.rows["mean"]).nlargest(2).to_numpy()))

    @cached_property
    def span(self) -> tuple[float, float]:
        """What an axis must hold: every benefit with its interval, and zero."""
        values = np.append(self.rows[["benefit", "ci_low", "ci_high"]].to_numpy(dtype=float), 0)
        low, high = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
        return (low, high) if high - low > 1e-9 else (-1, 1)

    @cached_property
    def ticks(self) -> list[float]:
        """Zero, and a round number on each side that has the room for its label."""
        ticks = [0.0]
        for end in filter(None, self.span):
            power = 10.0 ** math.floor(math.log10(abs(end)))
            size = next(step * power for step in (8, 6, 5, 4, 3, 2, 1) if step * power <= abs(end) * 1.001)
            ticks += [math.copysign(size, end)] * int(size > 0.33 * np.ptp(self.span))
        return sorted(ticks)

    @cached_property
    def decimals(self) -> int:
        """Three digits of the largest benefit, or at most four of the means; more if a clear one would vanish."""
        clear = [rows.loc[rows["verdict"].isin(CLEAR), "benefit"] for rows in (self.rows, self.parts)]
        needed = [-math.floor(math.log10(abs(benefit))) for part in clear for benefit in part if benefit]
        usual = 2 - math.floor(math.log10(max(map(abs, self.span))))
        if (largest := self.rows["mean"].abs().max()) > 0:
            usual = min(usual, 3 - math.floor(math.log10(largest)))
        return min(max(0, usual, *needed), _MOST_DECIMALS)

    def signed(self, benefit: float) -> str:
        return "+" * bool(round(benefit, self.decimals) > 0) + number(benefit, self.decimals)

    @property
    def _sign(self) -> int:
        return -1 if self.standings.measure.lower_is_better else 1

    @cached_property
    def _tests(self) -> pd.DataFrame:
        return self._against(self.baseline)

    def _against(self, level: str) -> pd.DataFrame:
        pairs = self.standings.pairs
        pairs = pairs[(pairs["a"] == level) | (pairs["b"] == level)]
        signs = np.where(pairs["b"] == level, self._sign, -self._sign)
        benefit, p = (
            signs * pairs["estimate"].to_numpy(dtype=float),
            pairs["p_adjusted"].to_numpy(dtype=float),
        )
        ends = np.sort(signs[:, None] * pairs[["ci_low", "ci_high"]].to_numpy(dtype=float))
        above, below = CLEAR[2:] if self.standings.measure.higher_is_better is None else CLEAR[:2]
        return pairs[["by", "by_level"]].assign(
            level=pairs["a"].where(pairs["b"] == level, pairs["b"]),
            benefit=benefit,
            ci_low=ends[:, 0],
            ci_high=ends[:, 1],
            p_adjusted=p,
            adjustment=pairs["adjustment"],
            verdict=np.select([np.isnan(p), p >= ALPHA, benefit > 0], [UNTESTED, UNCLEAR, above], below),
        )


def benefits_of(report: Report) -> list[Benefits]:
    """Every outcome of a report. One that lacks the baseline of the others gets its own."""
    found = [(section, standings) for section in report.sections for standings in section.standings]
    names = [_name(*each) for each in found]
    counts = Counter((name, standings.factor) for name, (_, standings) in zip(names, found, strict=True))
    outcomes = []
    for name, (section, standings) in zip(names, found, strict=True):
        if counts[name, standings.factor] > 1:
            name += f" (“{_PART.sub('', section.title).rpartition(': ')[2]}”)"
        _, common = rows_of([each for _, each in found], standings.factor, report.baseline)
        if common not in standings.at_limit:
            baseline = standings.origin or baseline_among(list(standings.means["level"]), common)
            outcomes.append(Benefits(name, section, standings, baseline))
    return outcomes


def rows_of(standings: Sequence[Standings], factor: str, wanted: str | None) -> tuple[list[str], str]:
    """A factor's levels, in the order of the outcome that has the most; and the baseline that they share."""
    own = sorted((each for each in standings if each.factor == factor), key=lambda each: -len(each.means))
    levels = list(dict.fromkeys(level for each in own for level in (*each.means["level"], *each.at_limit)))
    if all(each.origin for each in own):
        return levels, own[0].origin
    levels = [level for level in levels if all(level != each.origin for each in own)]
    return levels, baseline_among(levels, wanted)


def _name(section: Section, standings: Standings) -> str:
    part = _PART.search(section.title)
    return " ".join(filter(None, [standings.measure.label, part and part[1], standings.scope]))
