"""Numbers and names as they are written for readers (APA style)."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from earbench.analysis.results import Measure
from earbench.wording import counted

NO_VALUE = "–"
_FACTOR_NAMES = {"snr_db": "input SNR (dB)"}
_PREPOSITIONS = {"group": "in", "background": "in", "noise": "in", "snr_db": "at", "audiogram": "for"}
_LATIN_SYMBOLS = "(?:SD|SE|Mdn|df|dz|[FMNVWdnprtz])"
_SYMBOLS = re.compile(
    rf"(?<=η)(?P<sub>[pG])(?=²)|(?<![\w’.])(?P<i>{_LATIN_SYMBOLS}(?= ?[(=<>≤≥]|$)|p(?= ))(?![\w’])"
)


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−") if math.isfinite(value) else NO_VALUE


def plain(value: float) -> str:
    return f"{value:zg}".replace("-", "−")


def decimals_for(values: np.ndarray) -> int:
    """Enough decimals to tell a set of scores apart: two to three digits of their range."""
    finite = values[np.isfinite(values)]
    span = float(np.ptp(finite)) if finite.size else 0.0
    return int(np.clip(2 - math.floor(math.log10(span)), 1, 8)) if span > 1e-9 else 2


def proportion(value: float, decimals: int = 2) -> str:
    return number(value, decimals).removeprefix("0")


def p_value(p: float) -> str:
    return "< .001" if p < 0.001 else "> .999" if p > 0.999 else proportion(p, 3)


def p_statement(p: float) -> str:
    text = p_value(p)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def degrees(df: float) -> str:
    return number(df, 0 if float(df).is_integer() else 2)


def t_statement(t: float, df: float) -> str:
    return f"{'z' if df == math.inf else f't({degrees(df)})'} = {number(t)}"


def interval(low: float, high: float, decimals: int) -> str:
    return f"[{number(low, decimals)}, {number(high, decimals)}]" if math.isfinite(low) else NO_VALUE


def statistic_parts(text: str) -> Iterator[tuple[str, str]]:
    """Split text into parts with their style: "i" for a symbol that APA sets in italics, "sub", or ""."""
    start = 0
    for symbol in _SYMBOLS.finditer(text):
        yield text[start : symbol.start()], ""
        yield symbol[0], symbol.lastgroup or ""
        start = symbol.end()
    yield text[start:], ""


def amount(value: float, measure: Measure, decimals: int) -> str:
    return f"{number(value, decimals)} {measure.unit}".strip().replace(" %", "%")


def difference(value: float, measure: Measure, decimals: int) -> str:
    return f"{number(value, decimals)} {measure.difference_unit}".strip()


def with_unit(measure: Measure, name: str = "") -> str:
    return (name or measure.label) + f" ({measure.unit})" * bool(measure.unit)


def sentence_case(text: str) -> str:
    """Start with a capital, unless the first word has its own capitals, such as dB."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def titled(kind: str, name: str) -> str:
    """A test's heading, without its name where that only repeats its kind."""
    return kind if name.casefold() in kind.casefold().split() else f"{kind}: {name}"


def factor_name(factor: str) -> str:
    return _FACTOR_NAMES.get(factor, factor)


def where(factor: str, level: str) -> str:
    """A level as it ends a sentence: "with wiener", "in babble", "at 5 dB"."""
    is_bare_snr = factor == "snr_db" and level[-1:].isdigit()
    return (
        f"{_PREPOSITIONS.get(factor, 'with')} {level.replace('-', '−') + ' dB SNR' if is_bare_snr else level}"
    )


def further(n_figures: int, n_tables: int) -> str:
    counts = {"further figure": n_figures, "table" if n_figures else "further table": n_tables}
    return joined(counted(count, noun) for noun, count in counts.items() if count)


def effect_name(factors: Iterable[str]) -> str:
    return " × ".join(map(factor_name, factors))


def joined(names: Iterable[str], last: str = "and") -> str:
    *others, final = names
    return f"{', '.join(others)} {last} {final}" if others else final
