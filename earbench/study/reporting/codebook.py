"""What each exported column means."""

import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from importlib.resources import files

import pandas as pd

UNEXPLAINED = "The test's type does not say what this column means."
_COLUMNS = ["file", "column", "meaning"]


def codebook(tables: Mapping[str, pd.DataFrame], of_tests: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """A row for each column of each table, its own too. `of_tests` has the `columns` of each test's type."""
    known = tomllib.loads((files(__package__) / "codebook.toml").read_text(encoding="utf-8"))
    rows = []
    for name, table in {**tables, "codebook": pd.DataFrame(columns=_COLUMNS)}.items():
        test, _, stem = name.rpartition("/")
        is_the_types = test and stem not in ("answers", "devices", "stored_trials")
        meanings = [*(of_tests[test] if is_the_types else known[stem]).items(), *known["everywhere"].items()]
        for column in dict.fromkeys([*map(str, table.columns), "pool"]):
            found = (
                meaning for pattern, meaning in meanings if column == pattern or fnmatchcase(column, pattern)
            )
            rows.append((f"{name}.csv", column, next(found, UNEXPLAINED)))
    return pd.DataFrame(rows, columns=_COLUMNS)
