"""Listeners' own variables, such as age: as they are typed, and from a table of listeners."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from earbench.analysis.importing.missing_codes import numbers_without, refuse_codes
from earbench.errors import EarbenchError, listing
from earbench.listening.listener import RESERVED_VARIABLES, Listener, variable_name
from earbench.stimuli.audiogram_input import read_all_hearing, read_hearing
from earbench.stimuli.audiogram_notation import is_air
from earbench.stimuli.audiogram_table import listener_table
from earbench.study.definition.study import Study
from earbench.tables import filled_down, line_of, numbers, refuse_first, share_of_numbers, summary_rows

MOST_VARIABLES, MOST_CHARACTERS = 100, 200
_PERSONAL = re.compile(
    r"((first|last|full|given|family|patient|participant|sur|vor|nach)_?)?name|initials|(.*_)?(e_?mail|(tele)?phone|"
    r"telefon|mobile|address|adresse|street|postcode|zip)(_.*)?|dob|date_of_birth|birth_?(date|day)|geburts(datum|tag)|"
    r"mrn|ssn|(nhs|hospital|record|insurance|patient|chart)_(no|nr|number)|notes?|comments?|remarks?|bemerkung(en)?"
)
_ARGUMENTS = ("group", "place", "replaces", "discomfort_db_spl", "audiogram", "fibres")

Variables = Mapping[str, float | str | None]


def checked_variables(
    study: Study, given: Variables, earlier: Listener | None, others: Sequence[Listener]
) -> tuple[tuple[str, float | str], ...]:
    """The earlier ones with the `given` ones over them. An empty value takes one away."""
    variables = dict(earlier.variables if earlier else ())
    for written, value in given.items():
        name = _checked_name(study, written)
        known = [own for other in others for key, own in other.variables if key == name]
        variables.pop(name, None)
        if (read := _value(name, value, known)) is not None:
            variables[name] = read
    if len(variables) > MOST_VARIABLES:
        raise EarbenchError(
            f"A listener can have {MOST_VARIABLES} variables, not {len(variables)}. Leave some out."
        )
    return tuple(sorted(variables.items()))


def _checked_name(study: Study, written: str) -> str:
    name = variable_name(written)
    if not name[:1].isalpha() or name in (*RESERVED_VARIABLES, *map(variable_name, study.file.factors)):
        raise EarbenchError(
            f"'{written}' cannot name a variable: it is taken, or begins with no letter. Rename it."
        )
    if _PERSONAL.fullmatch(name):
        raise EarbenchError(
            f"'{written}' could tell who the listener is, and variables are exported. Leave it out."
        )
    return name


def _value(name: str, given: float | str | None, known: list[float | str]) -> float | str | None:
    text = "" if given is None else str(given).strip()
    if len(text) > MOST_CHARACTERS:
        raise EarbenchError(f"The value of {name} has more than {MOST_CHARACTERS} characters. Shorten it.")
    cell = pd.DataFrame({name: [text]})
    share = share_of_numbers(cell, name)
    # "None" is an answer to "which hearing aid?".
    if math.isnan(share) and (text.casefold() != "none" or any(isinstance(own, float) for own in known)):
        return None
    if share == 1 and not re.fullmatch(r"0\d+", text):
        try:
            return float(numbers(cell, name).iloc[0])
        except EarbenchError:
            raise EarbenchError(
                f"{name} is '{text}', which is no plain number. Write it like 1234.5."
            ) from None
    if known and all(isinstance(own, float) for own in known):
        raise EarbenchError(
            f"{name} is '{text}', but it is a number for the other listeners. Give a plain number."
        )
    return next((own for own in known if str(own).casefold() == text.casefold()), text)


def unused_columns(audiograms: str | Path) -> list[str]:
    """Those of a table of audiograms that are not part of them."""
    path = Path(audiograms).expanduser()
    if path.suffix.lower() == ".json" or not (len(str(path)) < 250 and path.is_file()):
        return []
    table, listener, used = listener_table(path)
    return [name for name in table if name not in (listener, *used)]


def read_listeners(path: Path, missing: Sequence[str]) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The arguments of `enrol` for each listener of a table, and notes that account for every other column."""
    table, listener, of_audiograms = listener_table(path)
    if listener is None or _PERSONAL.fullmatch(variable_name(listener)):
        raise EarbenchError(
            f"{path} needs a column 'listener' with pseudonyms. It has {listing(table.columns)}."
        )
    if of_audiograms:
        table[listener] = filled_down(table[listener])
    is_summary = summary_rows(table[listener])
    notes = [f"These rows sum up the others, and were left out: {listing(table.loc[is_summary, listener])}."]
    table, notes = table[~is_summary], notes * bool(is_summary.any())
    refuse_first(table[listener] == "", path, f"'{listener}' is empty. Fill it in, or remove the row.")
    if table.empty:
        raise EarbenchError(f"{path} has column names but no rows. It needs a row for each listener.")
    entries: dict[str, dict[str, Any]] = {name: {"variables": {}} for name in table[listener]}
    for name, hearing in read_all_hearing(path).items() if of_audiograms else ():
        entries[name]["audiogram"] = hearing
    columns: dict[str, str] = {}
    left_out: dict[str, list[str]] = {}
    for column in table.columns.drop([listener, *of_audiograms]):
        name, given = variable_name(column), table[table[column] != ""].drop_duplicates([listener, column])
        is_repeat = given[listener].duplicated()
        if why := _why_left_out(column, is_repeat.any() and bool(of_audiograms)):
            left_out.setdefault(why, []).append(column)
            continue
        refuse_first(is_repeat, path, f"this listener has another {column} further up. Give each one value.")
        if columns.setdefault(name, column) != column or (name == "audiogram" and of_audiograms):
            raise EarbenchError(
                f"{path}: the column '{column}' is there twice, in effect. Rename or remove one."
            )
        for line, value in _values(given, column, missing).dropna().items():
            entry = entries[given.at[line, listener]]
            if name in _ARGUMENTS:
                entry[name] = _argument(name, value, path, line)
            else:
                entry["variables"][name] = value
    notes += (f"Not stored, as {why}: {listing(names, most=len(names))}." for why, names in left_out.items())
    if stored := [name for name in columns if name not in _ARGUMENTS]:
        notes.append(f"Stored as variables: {listing(stored, most=len(stored))}.")
    return entries, notes


def _why_left_out(column: str, varies: bool) -> str:
    name = variable_name(column)
    if _PERSONAL.fullmatch(name):
        return "they could tell who the listener is"
    if re.fullmatch(r"column_\d+", name) or name in ("enrolled", "pool"):
        return "they have no heading, or are earbench’s own"
    if is_air(column) is False and re.search(r"\d", column):
        return "they are no air-conduction thresholds"
    return "they differ between a listener’s rows" if varies else ""


def _values(rows: pd.DataFrame, column: str, missing: Sequence[str]) -> pd.Series:
    """Numbers where most cells are numbers, so that a typing error is refused."""
    is_label = (
        variable_name(column) in ("group", "replaces", "audiogram", "fibres")
        or rows[column].str.fullmatch(r"0\d+").any()
    )
    if is_label or not share_of_numbers(rows, column) > 0.5:
        return rows[column].mask(rows[column].isin(set(missing) - {"none"}))
    values = numbers_without(rows, column, missing)
    if variable_name(column) not in _ARGUMENTS:
        refuse_codes(values, rows.attrs["source"], missing)
    return values


def _argument(name: str, value: Any, path: Path, line: object) -> Any:
    try:
        if name == "audiogram":
            return path.parent / value if (path.parent / value[:200]).is_file() else read_hearing(value)
        if name in ("place", "discomfort_db_spl") and (
            isinstance(value, str) or (name == "place" and value % 1)
        ):
            raise EarbenchError(f"{name} is '{value}'. Give a whole number.")
    except EarbenchError as error:
        raise EarbenchError(f"{line_of(path, line)}: {error}") from error
    return int(value) if name == "place" else value
