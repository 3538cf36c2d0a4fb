"""Tables of insertion gain by frequency and input level, as fitting software exports them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.stimuli.audiogram_notation import EARS, ears_named, frequency_hz_of, numbers_in, words
from earbench.stimuli.processors.references import SPEECH_DB_SPL
from earbench.tables import filled_down, numbers, optional_column, read_table, share_of_numbers

MOST_GAIN_DB = 80
MOST_ROWS = 500_000
_LEVELS_DB_SPL = (0, 120)
_FREQUENCIES_HZ = (60, 20_000)

_PEOPLE = ("listener", "subject", "participant", "patient", "client")
_LISTENER = (*(who + end for who in _PEOPLE for end in ("", "_id")), "pseudonym", "id")
_EAR = ("ear", "side")
_FREQUENCY = {"frequency", "freq", "f", "hz", "khz"}
_LEVEL = {"level", "input", "spl"}
_GAIN = {"gain", "g", "reig", "ig"}
_FILLERS = {"db", "in", "at", "insertion", "target", "speech", "ear", "k", "x", "l", "r", "left", "right"}
_EXPECTED = (
    *(*_LISTENER, *_EAR, *_FREQUENCY, *_LEVEL, *_GAIN, "frequency_hz", "level_db_spl", "gain_db"),
    *("frequency (hz)", "input level", "input level (db spl)", "gain (db)", "g50", "g65", "g80"),
)


@dataclass(frozen=True)
class EarTable:
    """`gains_db` has a row for each level. Levels and frequencies rise."""

    frequencies_hz: tuple[float, ...]
    levels_db_spl: tuple[float, ...]
    gains_db: tuple[tuple[float, ...], ...]


def read_gain_table(path: Path) -> dict[str, dict[str, EarTable]]:
    """Return the gains by listener and ear. The listener is empty where the table names none."""
    table = read_table(path, expect=_EXPECTED)
    if len(table) > MOST_ROWS:
        raise EarbenchError(f"{path} has more than {MOST_ROWS:,} rows. Keep this study's listeners only.")
    found: dict[tuple[str, str], dict[tuple[float, float], float]] = {}
    for line, listener, ear, frequency_hz, level_db_spl, gain_db in _entries(table, path):
        if abs(gain_db) > MOST_GAIN_DB:
            raise EarbenchError(
                f"{path}, line {line}: {gain_db:g} dB is past the limit of {MOST_GAIN_DB} dB for a gain. "
                "Is it an output level? Export insertion gain."
            )
        if not _LEVELS_DB_SPL[0] <= level_db_spl <= _LEVELS_DB_SPL[1]:
            raise EarbenchError(f"{path}, line {line}: the input level must be a number of dB SPL, 0 to 120.")
        if found.setdefault((listener, ear), {}).setdefault((frequency_hz, level_db_spl), gain_db) != gain_db:
            raise EarbenchError(
                f"{path}, line {line}: a second, different gain at {frequency_hz:g} Hz and {level_db_spl:g} dB SPL. "
                "Keep one fitting for each ear, and name the columns for 'listener', 'ear' and 'level' so."
            )
    if not found:
        raise EarbenchError(f"{path} holds no gains. Check that it is the file you mean.")
    listeners: dict[str, dict[str, EarTable]] = {}
    for (listener, ear), gains in found.items():
        whose = ", ".join(filter(None, (str(path), listener and f"listener {listener}", f"{ear} ear")))
        listeners.setdefault(listener, {})[ear] = _ear_table(gains, whose)
    return listeners


def _entries(table: pd.DataFrame, path: Path) -> Iterator[tuple[int, str, str, float, float, float]]:
    """A row holds one gain, or one frequency at each level, or one level at each frequency."""
    frequency, level = _column_of(table, _FREQUENCY, path), _column_of(table, _LEVEL, path)
    columns = _gain_columns(table.drop(columns=list(filter(None, (frequency, level)))), path)
    numbered = [number is not None for number in columns.values()]
    is_wide = all(numbered) and bool(frequency) != bool(level)
    if not columns or not (is_wide or (frequency and not any(numbered))):
        raise EarbenchError(
            f"{path} is no gain table: its columns are {listing(table.columns)}. Use 'frequency_hz', "
            "'level_db_spl' and 'gain_db', or 'frequency_hz' and a column for each input level (50, 65, 80)."
        )
    listeners, sides = (_labels(table, *names) for names in (_LISTENER, _EAR))
    levels = numbers(table, level) if level else None
    for column, number in columns.items():
        for line, gain_db in numbers(table, column).dropna().to_dict().items():
            where = f"{path}, line {line}"
            listener = "" if listeners is None else listeners[line]
            if listeners is not None and not listener:
                raise EarbenchError(f"{where}: the listener is empty. Say whose gains these are.")
            ears = ears_named(column) or (EARS if sides is None else ears_named(sides[line]))
            if not ears:
                raise EarbenchError(f"{where}: the ear is unclear. Write left, right or both.")
            written = str(table.at[line, frequency]) if frequency else number or ""
            frequency_hz = frequency_hz_of(written, where, *_FREQUENCIES_HZ)
            named_db_spl = float(number.replace(",", ".")) if number and frequency else SPEECH_DB_SPL
            level_db_spl = named_db_spl if levels is None else levels[line]
            yield from ((line, listener, ear, frequency_hz, level_db_spl, gain_db) for ear in ears)


def _column_of(table: pd.DataFrame, keywords: set[str], path: Path) -> str | None:
    names = [
        name
        for name in table
        if keywords & set(words(name))
        and set(words(name)) <= keywords | _FILLERS
        and not re.search(r"\d", name)
    ]
    if len(names) > 1:
        raise EarbenchError(f"{path} has both '{names[0]}' and '{names[1]}'. Remove one.")
    return names[0] if names else None


def _gain_columns(table: pd.DataFrame, path: Path) -> dict[str, str | None]:
    """The columns that hold gains, each with the level or frequency that its name gives."""
    columns: dict[str, str | None] = {}
    for name in table:
        said = set(words(name))
        found = numbers_in(name)
        # "SPL 65" is how DSL heads its output targets; "65 dB SPL" is an input level.
        known = said <= _GAIN | _LEVEL | _FREQUENCY | _FILLERS and words(name)[:1] != ["spl"]
        if known and len(found) <= 1 and (found or said & _GAIN):
            columns[name] = found[0] if found else None
        elif said == {"column"} and name != "column 1" and share_of_numbers(table, name) > 0:
            raise EarbenchError(f"{path}: {name} holds numbers, but has no name. Name it, or leave it out.")
        elif found and said != {"column"}:
            raise EarbenchError(
                f"{path}: it is not clear what the column '{name}' holds. If it is insertion gain, name it "
                "by its input level or frequency alone, like 65 or 1000; if not, leave it out."
            )
    return columns


def _labels(table: pd.DataFrame, *names: str) -> dict[int, str] | None:
    column = optional_column(table, *names)
    return filled_down(table[column]).to_dict() if column else None


def _ear_table(gains: dict[tuple[float, float], float], whose: str) -> EarTable:
    frequencies_hz, levels_db_spl = (tuple(sorted(set(values))) for values in zip(*gains, strict=True))
    try:
        rows = tuple(tuple(gains[hz, level] for hz in frequencies_hz) for level in levels_db_spl)
    except KeyError as error:
        hz, level = error.args[0]
        raise EarbenchError(
            f"{whose}: there is no gain at {hz:g} Hz and {level:g} dB SPL. Give each frequency at each level."
        ) from None
    return EarTable(frequencies_hz, tuple(map(float, levels_db_spl)), rows)
