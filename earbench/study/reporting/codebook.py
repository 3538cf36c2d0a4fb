"""What each exported column means."""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from importlib.resources import files

import pandas as pd

from earbench.study.recordings.tables import TABLE_NAMES

UNEXPLAINED = "The test's type does not say what this column means."
_VARIABLE = "A variable of the study's own, as it was given at enrolment."
_COLUMNS = ["file", "column", "meaning", "unit"]
# A column's name ends in its unit. Longer endings come first.
_UNITS = {
    "db_spl": "dB SPL",
    "db_hl": "dB HL",
    "per_db": "1/dB",
    "db": "dB",
    "hz": "Hz",
    "ms": "ms",
    "s": "s",
}
_UNITS |= {"pa2h": "Pa²·h", "deg": "degrees", "mm": "mm", "percent": "%"}
_IN_NAME = re.compile(rf"(?:^(?=percent)|_)({'|'.join(_UNITS)})(?:_[a-z]+)?$")
_IN_MEANING = re.compile(
    r", in (UTC|dB(?: [A-Z]+)?|k?Hz|m?s|%)(?!\w)|, from ([-−]?\d+ to \+?\d+)|^The (share)\b"
)


def codebook(tables: Mapping[str, pd.DataFrame], of_tests: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """A row for each column of each table, its own too. `of_tests` has the `columns` of each test's type."""
    known = tomllib.loads((files(__package__) / "codebook.toml").read_text(encoding="utf-8"))
    rows = []
    for name, table in {**tables, "codebook": pd.DataFrame(columns=_COLUMNS)}.items():
        test, _, stem = name.rpartition("/")
        is_the_types = test and stem not in ("answers", "devices", "stored_trials", *TABLE_NAMES)
        meanings = [*(of_tests[test] if is_the_types else known[stem]).items(), *known["everywhere"].items()]
        for column in dict.fromkeys([*map(str, table.columns), "pool"]):
            found = (
                meaning for pattern, meaning in meanings if column == pattern or fnmatchcase(column, pattern)
            )
            meaning = next(found, _VARIABLE if name == "listeners" else UNEXPLAINED)
            rows.append((f"{name}.csv", column, meaning, _unit(column, meaning)))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _unit(column: str, meaning: str) -> str:
    """By the column's name; or else as its meaning says it: ", in ms" or ", from 0 to 100"."""
    if named := _IN_NAME.search(column):
        return _UNITS[named[1]]
    said = _IN_MEANING.search(meaning)
    return "" if said is None else said[1] or said[2] or "0 to 1"
