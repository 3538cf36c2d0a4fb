"""Conditions go by the user's labels in all that a reader sees, and by their names in the CSV files."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import pandas as pd

_Value = TypeVar("_Value")
_ONE_CONDITION = ("condition", "baseline", "unaided")
_BY_CONDITION = ("weights", "gains_db")
# Where a table says which factor a column's level belongs to, it does so in the second column.
_COLUMNS = {"condition": "", "by_level": "by"} | dict.fromkeys(
    ("a", "b", "level", "baseline", "reference"), "factor"
)


def renamed(value: _Value, names: Mapping[str, str]) -> _Value:
    """Results of any kind, or one table, with other names for the conditions."""
    return _renamed(value, names, "") if names else value


def _renamed(value: Any, names: Mapping[str, str], field: str) -> Any:
    if isinstance(value, pd.DataFrame):
        return _renamed_table(value, names)
    if isinstance(value, str):
        return names.get(value, value) if field in _ONE_CONDITION else value
    if is_dataclass(value) and not isinstance(value, type):
        given = (each.name for each in fields(value) if each.init)
        return replace(value, **{name: _renamed(getattr(value, name), names, name) for name in given})
    if type(value) is dict:
        keys = names if field in _BY_CONDITION else {}
        return {keys.get(key, key): _renamed(each, names, "") for key, each in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_renamed(each, names, "") for each in value)
    return value


def _renamed_table(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    changed = {}
    for column, owner in _COLUMNS.items():
        if column in table and table[column].isin(names).any():
            labels = table[column].map(lambda name: names.get(name, name))
            is_of_condition = table[owner].fillna("condition") == "condition" if owner in table else None
            changed[column] = (
                labels if is_of_condition is None else labels.where(is_of_condition, table[column])
            )
    return table.assign(**changed)
