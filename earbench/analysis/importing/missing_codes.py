"""Codes such as -999, which stand for a missing value and must never be averaged."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError
from earbench.tables import line_of, numbers

NO_CODE = "none"
_USUAL_CODE = re.compile(r"-1|-?(9+|9+\.9+|9+[5-8]|88+|77+|666+)")
_LEAST_TO_JUDGE, _MANY = 8, 20


def numbers_without(table: pd.DataFrame, column: str, codes: Collection[str]) -> pd.Series:
    """A column's numbers, with NaN for the `codes`, which may be words too."""
    is_word = table[column].str.casefold().isin([code.casefold() for code in codes])
    values = numbers(table[~is_word], column).reindex(table.index)
    as_numbers = pd.to_numeric(pd.Series(list(codes), dtype=str).str.replace("−", "-"), errors="coerce")
    return values.mask(values.isin(as_numbers))


def refuse_codes(values: pd.Series, source: str, codes: Collection[str], *, least_size: float = 0) -> None:
    """Refuse a value that looks like a code and lies where the others show that no score can."""
    if NO_CODE in map(str.casefold, codes):
        return
    given = values.dropna()
    distinct = given.drop_duplicates()
    whole = distinct[(distinct * 100).round(6) % 1 == 0]
    suspects = [value for value in whole if _USUAL_CODE.fullmatch(f"{value:.12g}")]
    if len(distinct) > _LEAST_TO_JUDGE:
        largest, second = sorted(distinct, key=abs)[:-3:-1]
        suspects += [largest] * (abs(largest) > 20 * abs(second) and largest % 1 == 0)
    others = given[~given.isin(suspects)].to_numpy()
    found = [value for value in suspects if abs(value) >= least_size and _stands_apart(value, others)]
    if found:
        line, value = next(iter(given[given.isin(found)].items()))
        raise EarbenchError(
            f"{line_of(source, line)}: {value:.12g} looks like a code for a missing value, as the other values lie "
            f"from {others.min():g} to {others.max():g}. If it is one, add `missing='{value:.12g}'`. If it was "
            f"measured, add `missing={NO_CODE!r}`."
        )


def _stands_apart(value: float, others: np.ndarray) -> bool:
    if len(others) < 2:
        return False
    low, high = others.min(), others.max()
    if abs(value) > 10:
        # Up to 100, it may be a percentage far above the rest.
        return bool(abs(value) > (5 if 0 < value < 100 else 3) * max(-low, high) or value < 0 <= low)
    if value > 0:
        return len(others) >= _MANY and bool(np.isin(others, range(6)).all())
    is_percent = len(others) >= _MANY and 50 < high <= 100
    # Ratings have whole or half steps. Among many scores, a −1 may be just the tail, unless the scale is plain.
    is_scale = (low >= 1 and high <= 7 and (len(others) < _MANY or np.mean(others == 1) >= 0.1)) or (
        len(others) < _MANY and 4 <= high <= 10
    )
    is_rating = is_scale and bool((2 * others % 1 == 0).all())
    is_far = len(others) >= (_LEAST_TO_JUDGE if low < 1 else 3) and low - value > 1.5 * others.std()
    return bool(low >= 0 and (is_percent or is_rating or is_far))
