"""The base of everything that a user configures: frozen, finite, and strict about spelling."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from earbench.errors import suggest

_T = TypeVar("_T")
OneOrMore = Annotated[
    tuple[_T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
"""A list that may be written as its one value."""


def distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError(f"an entry stands twice in {list(values)}. Remove one.")
    return values


Distinct = Annotated[OneOrMore[_T], AfterValidator(distinct)]
"""The same, with no value twice."""


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    file = (info.context or {}).get("folder", Path()) / Path(str(path).replace("\\", "/")).expanduser()
    if not file.is_file():
        raise ValueError(f"there is no file {file}. Check the path.")
    return file.resolve()


UsersFile = Annotated[Path, AfterValidator(_existing_file)]
"""A file that a setting names, from the study's folder."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _is_a_table_of_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping | cls):
            required = [key for key, field in cls.model_fields.items() if field.is_required()]
            example = ", ".join(f"{key} = …" for key in required or list(cls.model_fields)[:1])
            raise ValueError(f"it should be a table, such as {{ {example} }}, but is {given!r}.")
        unknown = [key for key in given if key not in cls.model_fields] if isinstance(given, dict) else []
        if unknown:
            raise PydanticCustomError(
                "unknown_key",
                "unknown key '{key}'. {advice}",
                {"key": unknown[0], "advice": suggest(unknown[0], cls.model_fields)},
            )
        return given


def explain(error: ValidationError) -> list[tuple[tuple[str | int, ...], str]]:
    """Turn pydantic's findings into a path of keys and a plain sentence each."""
    findings: list[tuple[tuple[str | int, ...], str]] = []
    for finding in error.errors():
        keys, message = finding["loc"], finding["msg"].removeprefix("Value error, ")
        if any(earlier[: len(keys)] == keys for earlier, _ in findings):
            continue  # A list also counts as too short when its one entry is wrong.
        if finding["type"] == "unknown_key":
            keys = (*keys, finding["ctx"]["key"])
        elif finding["type"] == "missing":
            message = "this key is required. Add it."
        elif finding["type"] == "dict_type":
            message = f"it should be a table, as in {{ NAME = … }}, but is {finding['input']!r}."
        elif finding["type"] in ("tuple_type", "list_type"):
            message = f"it should be a list, in [ ], but is {finding['input']!r}."
        elif finding["type"] != "value_error":
            message = f"{message.replace('Input should', 'it should')}, but is {finding['input']!r}."
        findings.append((keys, message))
    return findings
