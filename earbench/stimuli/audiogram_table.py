"""Audiograms in tables: a row for each threshold, each frequency, each ear or each listener."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.stimuli.audiogram_notation import (
    AIR_WORDS,
    EAR_WORDS,
    EARS,
    NO_RESPONSE_WORDS,
    Entry,
    ears_named,
    is_air,
    not_tested,
    numbers_in,
    words,
)
from earbench.stimuli.fibres import Fibres, read_fibres
from earbench.tables import (
    NO,
    YES,
    Sheet,
    filled_down,
    line_of,
    optional_column,
    read_sheet,
    refuse_first,
    summary_rows,
)

_PEOPLE = ("listener", "subject", "participant", "patient", "client", "proband", "subj", "vp")
_LISTENER = (
    *(person + ending for person in _PEOPLE for ending in ("_id", "id", "", "_code", "_no", "_number")),
    *("pseudonym", "id", "pid", "record_id", "seqn", "code", "name"),
)
_EAR = ("ear", "side", "ohr", "seite", "test_ear")
_FIBRES = ("fibres", "fibers")
_KIND = ("conduction", "transducer", "leitung", "pathway")
_REMARKS = ("note", "comment", "remark", "bemerk", "tester", "audiologist", "initials", "group", "country")
_FREQUENCY = {"frequency", "freq", "frequenz", "f", "hz", "khz"}
_THRESHOLD = {"threshold", "thresholds", "thr", "thresh", "level", "db", "hl", "dbhl", "htl", "hörschwelle"}
_THRESHOLD |= {"schwelle", "pegel", "hörverlust", "loss", "value"}
_FILLERS = {"ear", "ohr", "in", "at", "hearing", "conduction", "masked", "unmasked", "audiogram", "x", "k"}
_KNOWN = _FREQUENCY | _THRESHOLD | _FILLERS | AIR_WORDS | EAR_WORDS.keys()
_USUAL_HZ = (125, 250, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000)
_EXPECTED = (
    *(*_LISTENER, *_EAR, *_KIND, *_FREQUENCY, *_THRESHOLD),
    *("frequency_hz", "frequency (hz)", "frequenz (hz)", "threshold_db_hl", "db hl", "threshold (db hl)"),
    *(
        ear + frequency
        for ear in ("", "l", "r", "l_", "r_", "left_", "right_")
        for hz in _USUAL_HZ
        for frequency in (f"{hz}", f"{hz}hz", f"{hz} hz", f"{hz / 1000:g}k", f"{hz / 1000:g} khz")
    ),
)


class _Thresholds(NamedTuple):
    """A column of thresholds, with what its name says of them."""

    column: str
    ears: tuple[str, ...]
    frequency: str


def listener_table(path: Path) -> tuple[pd.DataFrame, str | None, list[str]]:
    """A table of listeners, its column of IDs, and those that belong to their audiograms, if it has any."""
    table = read_sheet(path, expect=_EXPECTED).table()
    frequency = next((name for name in table if _is_frequency_column(name)), None)
    used = [name for name in table if _thresholds(name, path, is_long=frequency is not None)]
    if used:
        ear = optional_column(table, *_EAR) or _column_of(table, lambda cell: bool(ears_named(cell)))
        used += filter(
            None, [frequency, ear, optional_column(table, *_KIND), optional_column(table, *_FIBRES)]
        )
    listener = optional_column(table, *_LISTENER) or next(filter(_is_listener_column, table), None)
    return table, listener, used


def table_fibres(path: Path) -> dict[str, Fibres]:
    """The counts of a column `fibres`, by listener as in `table_entries`."""
    table, listener, _ = listener_table(path)
    if not (column := optional_column(table, *_FIBRES)):
        return {}
    names = filled_down(table[listener]) if listener else [""] * len(table)
    found: dict[str, Fibres] = {}
    for line, name, text in zip(table.index, names, table[column], strict=True):
        try:
            if not not_tested(text) and found.setdefault(name, read_fibres(text)) != read_fibres(text):
                raise EarbenchError("this listener has other fibres further up. Give one set for both ears.")
        except EarbenchError as error:
            raise EarbenchError(f"{line_of(path, line)}: {error}") from None
    return found


def table_entries(path: Path) -> dict[str, list[Entry]]:
    """Return the air-conduction entries by listener; the key is empty where the table names none."""
    sheet = read_sheet(path, expect=_EXPECTED)
    table = sheet.table()
    frequency = next((name for name in table if _is_frequency_column(name)), None)
    columns = [found for name in table if (found := _thresholds(name, path, is_long=frequency is not None))]
    if not columns:
        raise EarbenchError(
            f"{path} has no air-conduction thresholds in its columns ({listing(table.columns)}). Name the "
            "columns by frequency (500, 1k, L500), or use 'ear', 'frequency_hz' and 'threshold_db_hl'."
        )
    listener = optional_column(table, *_LISTENER) or next(filter(_is_listener_column, table), None)
    # Without IDs, a row of means is named in the first column.
    table = table[~summary_rows(filled_down(table[listener or table.columns[0]]))]
    _refuse_short_rows(sheet, table, [*filter(None, [frequency]), *(found.column for found in columns)])
    labels = table.drop(columns=[listener, frequency, *(found.column for found in columns)], errors="ignore")
    ear = optional_column(labels, *_EAR) or _column_of(labels, lambda cell: bool(ears_named(cell)))
    if not ear and len({bool(found.ears) for found in columns}) > 1:
        unnamed = next(found.column for found in columns if not found.ears)
        raise EarbenchError(f"{path}: the column '{unnamed}' names no ear, though others do. Add L or R.")
    if spl := _column_of(labels, lambda cell: "spl" in words(cell)):
        raise EarbenchError(f"{path}: the column '{spl}' says dB SPL. Convert the thresholds to dB HL.")
    air, unheard = _air_rows(labels, path), _unheard_rows(labels, path)
    refuse_first(unheard & (len(columns) > 1), path, "write NR in the cell that had no response.")
    for name in filter(None, (listener, ear)):
        table[name] = filled_down(table[name])

    entries: dict[str, list[Entry]] = {}
    for line, row in table.to_dict("index").items():
        cells = ["NR" if unheard[line] else row[found.column] for found in columns]
        if all(map(not_tested, cells)):
            continue
        where = f"{path}, line {line}"
        if listener and not row[listener]:
            raise EarbenchError(f"{where}: '{listener}' is empty. Say whose thresholds these are.")
        own = entries.setdefault(row[listener] if listener else "", [])
        if not air[line]:
            continue
        for found, cell in zip(columns, cells, strict=True):
            ears = found.ears or (ears_named(row[ear]) if ear else EARS)
            if not ears:
                raise EarbenchError(f"{where}: '{row[ear]}' is not an ear. Write left or right.")
            written = found.frequency or row[frequency]
            own += [Entry(side, written, cell, f"{where}, column '{found.column}'") for side in ears]
    return entries


def _refuse_short_rows(sheet: Sheet, table: pd.DataFrame, measured: list[str]) -> None:
    """A cell that is left out moves the later thresholds to other frequencies. A footnote holds no threshold."""
    header_line, names = sheet.rows[sheet.header]
    width = max(position for position, name in enumerate(names, 1) if name)
    positions = [names.index(name) for name in measured if name in names]
    for line, cells in sheet.rows[sheet.header + 1 :]:
        is_short = 1 < len(cells) < width and not any(cells[max(positions) :])
        if is_short and line in table.index and any(any(cells[n : n + 1]) for n in positions):
            raise EarbenchError(
                f"{sheet.source}, line {line}: {len(cells)} cells, but the header in line {header_line} has {width}, "
                "so it is not clear which is missing. Write NA for a threshold that was not measured."
            )


def _is_listener_column(name: str) -> bool:
    said = set(words(name))
    return bool(said & {*_PEOPLE, "id"}) and said <= {*_PEOPLE, "id", "study", "name", "nr", "no", "code"}


def _is_frequency_column(name: str) -> bool:
    said = set(words(name))
    return bool(said & _FREQUENCY) and said <= _FREQUENCY | {"in", "test"} and not re.search(r"\d", name)


def _thresholds(name: str, path: Path, *, is_long: bool) -> _Thresholds | None:
    said = set(words(name))
    numbers = numbers_in(name)
    if is_air(name) is False:
        return None
    if is_long:
        holds_levels = said & (_THRESHOLD | AIR_WORDS) or len(ears_named(name)) == 1
        return _Thresholds(name, ears_named(name), "") if holds_levels and said <= _KNOWN else None
    if len(numbers) == 1 and said <= _KNOWN:
        return _Thresholds(name, ears_named(name), numbers[0])
    if (
        (numbers and said <= _KNOWN | {"e"})
        or said & {"k", "khz", "hz"}
        or set(numbers) & set(map(str, _USUAL_HZ))
    ):
        raise EarbenchError(
            f"{path}: it is not clear what the column '{name}' holds. If it is air-conduction thresholds, "
            "name it like L500 or R_4k; if not, leave it out."
        )
    return None


def _column_of(labels: pd.DataFrame, fits: Callable[[str], bool]) -> str | None:
    """Find a column by its cells, whatever it is called."""
    for name in labels:
        cells = set(labels[name]) - {""}
        if cells and all(map(fits, cells)):
            return str(name)
    return None


def _air_rows(labels: pd.DataFrame, path: Path) -> pd.Series:
    air = pd.Series(True, index=labels.index)
    declared = optional_column(labels, *_KIND)
    for name in labels:
        # "Bone not tested", or a tester with the initials BC, says nothing of the row's own kind.
        if name.casefold().startswith(_REMARKS):
            continue
        kinds = {cell: is_air(cell) for cell in labels[name].unique() if cell}
        unclear = [cell for cell, kind in kinds.items() if kind is None]
        has_both = {True, False} <= set(kinds.values())
        if unclear and (has_both or (name == declared and words(name) != ["transducer"])):
            raise EarbenchError(
                f"{path}, line {(labels[name] == unclear[0]).idxmax()}: '{unclear[0]}' in the column '{name}' "
                "is neither air nor bone conduction. Write AC or BC."
            )
        cells = filled_down(labels[name]) if has_both else labels[name]
        air &= ~cells.isin([cell for cell, kind in kinds.items() if kind is False])
    return air


def _unheard_rows(labels: pd.DataFrame, path: Path) -> pd.Series:
    """Exports give the loudest level that was tried, and say in another column that it went unheard."""
    unheard = pd.Series(False, index=labels.index)
    for name in labels:
        cells = labels[name].str.casefold()
        unheard |= cells.str.fullmatch(NO_RESPONSE_WORDS)
        is_negative = bool(re.fullmatch(NO_RESPONSE_WORDS, name.casefold()))
        if is_negative or name.casefold() in ("response", "heard"):
            yes = cells.isin(YES)
            no = cells.isin(NO)
            unclear = ~(yes | no | unheard | cells.map(not_tested).astype(bool))
            refuse_first(unclear & is_negative, path, f"write yes or no in the column '{name}'.")
            unheard |= yes if is_negative else no
    return unheard
