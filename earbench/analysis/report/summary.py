"""The scoreboard in a few sentences. They leave out no clear difference from the baseline."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from earbench.analysis.report.benefits import CLEAR, UNCLEAR, UNTESTED, Benefits
from earbench.analysis.report.parts import Finding
from earbench.analysis.report.wording import difference, factor_name, joined, number, sentence_case, where

_MOST_NAMED = 4
_BARE_LEVEL = re.compile(r"(?i)on|off|yes|no|none|true|false|low|high|\w|[\d.,+−-]+")
# A benefit nearly always changes with these, so only a change of verdict is news.
_MATERIAL = ("noise", "snr_db", "audiogram")


def summary_of(outcomes: Sequence[Benefits]) -> list[Finding]:
    """Who won, then each outcome with a clear difference, then the rest. The baseline is named where it changes."""
    silent = [each for each in outcomes if _is_silent(each)]
    silent = [
        each
        for each in silent
        if (each.standings.factor, each.baseline) == (silent[0].standings.factor, silent[0].baseline)
    ]
    silent *= len(silent) > 1
    sentences, last = list(_winners(outcomes)), None
    for outcome in (each for each in outcomes if each not in silent):
        against = (outcome.standings.factor, outcome.baseline)
        opening = f"Compared with {_called(*against)}, " * (against != last)
        sentences.append(" ".join([sentence_case(opening + _overall(outcome)), *_dependences(outcome)]))
        last = against
    if silent:
        names = joined((each.name for each in silent), "or")
        sentences.append(f"Nothing differed clearly from {silent[0].baseline} in {names}.")
    return [Finding(text, headline=True) for text in sentences]


def _is_silent(outcome: Benefits) -> bool:
    differing = outcome.rows[outcome.rows["benefit"].round(outcome.decimals).abs() > 0]
    return set(differing["verdict"]) == {UNCLEAR} and not any(_dependences(outcome))


def _winners(outcomes: Sequence[Benefits]) -> Iterator[str]:
    ranked = [
        each for each in outcomes if each.best and each.standings.factor == outcomes[0].standings.factor
    ]
    wins: dict[str | None, list[Benefits]] = {}
    for outcome in ranked:
        wins.setdefault(None if outcome.rivals else outcome.best, []).append(outcome)
    undecided = wins.pop(None, [])

    def which(some: list[Benefits]) -> str:
        if len(some) == len(ranked):
            return "both outcomes" if len(some) == 2 else f"all {len(some)} outcomes"
        is_few = len(some) < _MOST_NAMED
        return joined(each.name for each in some) if is_few else f"{len(some)} of the {len(ranked)} outcomes"

    if len(ranked) > 1 and wins:
        (first, won), *others = sorted(wins.items(), key=lambda entry: -len(entry[1]))
        text = "; ".join(
            [f"{first} was clearly best on {which(won)}", *(f"{who} on {which(own)}" for who, own in others)]
        )
        yield text + (
            f". No {ranked[0].standings.factor} led clearly on {which(undecided)}." if undecided else "."
        )


def _overall(outcome: Benefits) -> str:
    rows, factor = outcome.rows.dropna(subset="benefit"), outcome.standings.factor
    rows = rows.sort_values("benefit", key=abs, ascending=False, kind="stable")
    is_same = (rows["verdict"] == UNTESTED) & (rows["benefit"].round(outcome.decimals) == 0)
    by_verdict = dict(list(rows.groupby(rows["verdict"].mask(is_same, "same"))))

    def sizes(verdict: str) -> str:
        some = by_verdict[verdict]
        amounts = _amounts(outcome, some["benefit"], signed=verdict not in CLEAR)
        return _listed(
            [f"{size} {_where(factor, level)}" for size, level in zip(amounts, some.index, strict=True)]
        )

    clear = [f"{verdict} by {sizes(verdict)}" for verdict in CLEAR if verdict in by_verdict]
    clauses = [f"was {', but '.join(clear)}"] * bool(clear)
    kind = "difference" if outcome.standings.measure.higher_is_better is None else "benefit"
    if UNCLEAR in by_verdict:
        names = _where(factor, *by_verdict[UNCLEAR].index, last="or")
        # Where less is better, a bare sign would read as the opposite change.
        told = "a benefit of " * (outcome.standings.measure.higher_is_better is False) + sizes(UNCLEAR)
        clauses.append(f"was not clearly different {names}" if clear else f"did not differ clearly: {told}")
    if "same" in by_verdict:
        clauses.append(f"was the same {_where(factor, *by_verdict['same'].index)}")
    if UNTESTED in by_verdict:
        clauses.append(f"showed a {kind} of {sizes(UNTESTED)}, which could not be tested")
    return f"{outcome.name} {'. It '.join(clauses) or 'could not be compared'}."


def _dependences(outcome: Benefits) -> Iterator[str]:
    factor, opening = outcome.standings.factor, "That depended on"
    for by, parts in outcome.parts.dropna(subset="benefit").groupby("by", sort=False):
        exceptions = [
            f"{verdict} {_where(factor, str(level))} {_places(outcome, own, parts['by_level'].nunique())}"
            for (level, verdict), own in parts[parts["exception"]].groupby(["level", "verdict"], sort=False)
        ]
        if exceptions:
            yield f"{opening} {factor_name(str(by))}: it was clearly {'; '.join(exceptions)}."
        elif by not in _MATERIAL:
            level = parts.groupby("level")["benefit"].agg(lambda own: own.max() - own.min()).idxmax()
            ends = parts[parts["level"] == level].sort_values("benefit").iloc[[0, -1]]
            amounts = _amounts(outcome, ends["benefit"], signed=True)
            low, high = (f"{size} ({at})" for size, at in zip(amounts, ends["by_level"], strict=True))
            yield f"{opening} {factor_name(str(by))}: {_where(factor, str(level))}, it ran from {low} to {high}."
        else:
            continue
        opening = "It also depended on"


def _called(factor: str, level: str) -> str:
    """A level such as "on" or "3" says nothing without its factor."""
    is_bare = _BARE_LEVEL.fullmatch(level) and factor.casefold() not in ("condition", *_MATERIAL)
    return f"{factor} {level}" if is_bare else level


def _where(factor: str, *levels: str, last: str = "and") -> str:
    return where(factor, _listed([_called(factor, level) for level in levels], last))


def _listed(parts: list[str], last: str = "and") -> str:
    """With semicolons, where labels have commas of their own."""
    has_commas = len(parts) > 2 and any(", " in part for part in parts)
    return f"{'; '.join(parts[:-1])}; {last} {parts[-1]}" if has_commas else joined(parts, last)


def _places(outcome: Benefits, parts: pd.DataFrame, n_levels: int) -> str:
    by = parts["by"].iloc[0]
    if len(parts) > _MOST_NAMED:
        low, high = _amounts(outcome, parts["benefit"].abs().agg(["min", "max"]), with_unit=False)
        return f"at {len(parts)} of the {n_levels} levels (by {low} to {high})"
    amounts = _amounts(outcome, parts["benefit"])
    return joined(
        f"{_where(by, at)} (by {size})" for at, size in zip(parts["by_level"], amounts, strict=True)
    )


def _amounts(
    outcome: Benefits, benefits: pd.Series, *, signed: bool = False, with_unit: bool = True
) -> list[str]:
    """Only the first has the unit."""
    texts = [outcome.signed(each) if signed else number(abs(each), outcome.decimals) for each in benefits]
    unit = difference(0, outcome.standings.measure, 0).removeprefix("0")
    return [texts[0] + unit * with_unit, *texts[1:]]
