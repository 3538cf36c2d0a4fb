"""The one reader and writer of tables: CSV, TSV and xlsx in, as people save them; CSV out."""

import csv
import io
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pandas as pd

from earbench.errors import EarbenchError, suggest
from earbench.files import replacing
from earbench.text_files import read_text

MOST_BYTES = 200_000_000
MOST_BYTES_OF_SAMPLES = 2_000_000_000
_HEAD_CHARACTERS = 500_000
YES, NO = ("1", "true", "yes", "y", "x", "ja", "wahr"), ("0", "false", "no", "n", "nein", "falsch")
_HEADER_SEARCH_ROWS = 50
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_MISSING = {"", "-", ".", "na", "n/a", "#n/a", "nan", "none", "null"}
_MINUS_SIGNS = str.maketrans("−–—", "---")
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|!--|html|(?P<root>[\w:.-]+)[\s>].*</(?P=root)>\s*$)", re.I | re.S)
_SUMMARY = (
    r"((grand|group|overall|sample)[ _])?(means?|averages?|avg|median|total|sum|std|stdd?ev|standard deviation"
    r"|mittelwerte?|durchschnitt|standardabweichung|moyenne|écart.type)(\b|_).*"
)
_MAYBE_INITIALS = r"(m|mw|n|sd|se|sem|ci|iqr|range|min|minimum|max|maximum|var|count|95 ?%)\b.*"

_FRAME = "The DataFrame"

Row = tuple[int, list[str]]
"""A line number and its cells."""


class SeveralSheetsError(EarbenchError):
    """It is not clear which sheet of a workbook is meant."""


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not empty, and the position of the header among them.

    `source` is what messages call it. `name` is set where a workbook has other sheets with cells.
    """

    source: str
    rows: list[Row]
    header: int
    name: str | None = None

    def table(self) -> pd.DataFrame:
        table = _as_frame(self.source, self.rows[self.header], self.rows[self.header + 1 :])
        table.attrs["source"] = self.source
        return table


def read_table(path: str | Path, *, expect: Iterable[str] = ()) -> pd.DataFrame:
    """Read a CSV, TSV or xlsx file, with every cell as text and the file's line numbers as the index.

    Empty rows and columns, rows above the header and spaces around cells are left out. `expect` are column
    names that help to find the header and the sheet; they need not all be there.
    """
    return read_sheet(path, expect=expect).table()


def read_sheet(
    path: str | Path | pd.DataFrame, *, expect: Iterable[str] = (), name: str | None = None
) -> Sheet:
    """The rows behind `read_table`, for a header of several rows. `name` picks a workbook's sheet."""
    if isinstance(path, pd.DataFrame):
        if name is not None:
            raise EarbenchError("A DataFrame has no sheets. Leave out `sheet`.")
        return _frame_sheet(path)
    path = Path(path)
    if not path.is_file():
        raise EarbenchError(f"There is no file {path}. Give the path of a CSV, TSV or xlsx table.")
    size_bytes = path.stat().st_size
    _check_size(path, size_bytes)
    expected = set(map(folded, expect))
    if size_bytes and path.suffix.lower() in (".xlsx", ".xlsm"):
        rows, name = _workbook_rows(path, expected, name)
    elif name is None:
        rows = _text_rows(path, expected) if size_bytes else []
    else:
        raise EarbenchError(f"{path} is no workbook, so it has no sheet '{name}'. Leave the sheet out.")
    if not rows:
        raise EarbenchError(f"{path} is empty. It needs a row of column names, and rows below it.")
    return Sheet(str(path), rows, _header_position(rows[:_HEADER_SEARCH_ROWS], expected), name)


def read_long_table(
    path: Path, wanted: Callable[[list[str]], Iterable[str]], *, expect: Iterable[str] = ()
) -> pd.DataFrame:
    """`read_table` for millions of rows. `wanted` picks from the header, and columns of plain numbers are floats."""
    size_bytes, expected = path.stat().st_size, set(map(folded, expect))
    if size_bytes < _HEAD_CHARACTERS or path.suffix.lower() in (".xlsx", ".xlsm"):
        table = read_table(path, expect=expect)
        return table[list(dict.fromkeys(wanted(list(table.columns))))]
    _check_size(path, size_bytes, MOST_BYTES_OF_SAMPLES)
    text = _text_of(path)
    separator = _separator(text[:_HEAD_CHARACTERS], expected)
    head = list(islice(_split(text[:_HEAD_CHARACTERS], separator), _HEADER_SEARCH_ROWS)) or [(1, [""])]
    line, names = header = head[_header_position(head, expected)]
    _as_frame(str(path), header, [row for row in head if row[0] > line])
    places = {names.index(name): name for name in wanted(names)}
    is_comma = separator != "," and any(_NUMBER.fullmatch(c) and "," in c for _, cells in head for c in cells)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=separator,
                skiprows=line - 1,
                usecols=list(places),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal="," if is_comma else ".",
            )
    except ValueError as error:
        raise EarbenchError(f"{path} cannot be read as a table: {error}. Export it again.") from None
    table = table.set_axis([places[place] for place in sorted(places)], axis=1).set_axis(
        table.index + line + 1
    )
    table = table.replace([math.inf, -math.inf], math.nan)
    for name in table.select_dtypes(exclude="number"):
        texts = table[name].astype(object).fillna("").astype(str).str.strip()
        # Files that were joined end to end repeat their header. pandas has read some of the cells as numbers already.
        table[name] = texts.mask(texts.str.lstrip("\ufeff") == name, "").str.replace(
            ",", "." if is_comma else ","
        )
    table.attrs["source"] = str(path)
    return table


def line_of(source: object, number: object) -> str:
    """Where a row is, for a message: a file's line, or a DataFrame's row as `iloc` counts."""
    return f"{source}, {'row' if source == _FRAME else 'line'} {number}"


def refuse_first(is_wrong: pd.Series, source: object, why: str) -> None:
    """Refuse a table at the first row that is wrong, if there is one."""
    if is_wrong.any():
        raise EarbenchError(f"{line_of(source, is_wrong.idxmax())}: {why}")


def find_column(table: pd.DataFrame, name: str, *aliases: str, advice: str = "") -> str:
    """Return the table's own spelling of the column `name`, or of the first alias that is there."""
    found = optional_column(table, name, *aliases)
    if found is None:
        raise EarbenchError(
            f"{_source(table)} has no column '{name}'. {suggest(name, table.columns)} {advice}".strip()
        )
    return found


def optional_column(table: pd.DataFrame, name: str, *aliases: str) -> str | None:
    """Like `find_column`, but return None where there is no such column."""
    for wanted in (name, *aliases):
        if wanted in table.columns:
            return wanted
        matches = [column for column in table.columns if folded(column) == folded(wanted)]
        if len(matches) > 1:
            raise EarbenchError(f"{_source(table)} has both '{matches[0]}' and '{matches[1]}'. Rename one.")
        if matches:
            return str(matches[0])
    return None


def folded(name: str) -> str:
    """A column's name without regard to letter case, or to how its words are joined."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def share_of_numbers(table: pd.DataFrame, column: str) -> float:
    """How many of the cells that are not missing look like numbers; NaN if all are missing."""
    if pd.api.types.is_numeric_dtype(table[column]):
        return 1.0
    texts = table[column].str.translate(_MINUS_SIGNS)
    return float(texts[~texts.str.casefold().isin(_MISSING)].str.fullmatch(_NUMBER).mean())


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """Read a column of `read_table` as floats. Empty cells, `NA` and the like become NaN."""
    if pd.api.types.is_numeric_dtype(table[column]):
        return table[column].astype(float)
    texts = table[column].str.translate(_MINUS_SIGNS)
    missing = texts.str.casefold().isin(_MISSING)
    given = texts[~missing]

    def refuse(wrong: pd.Series, why: str) -> None:
        if wrong.any():
            line = wrong.idxmax()
            raise EarbenchError(f"{line_of(_source(table), line)}: {column} '{table.at[line, column]}' {why}")

    refuse(~given.str.fullmatch(_NUMBER), "is not a number. Write a plain number, or leave the cell empty.")
    with_comma = given.str.contains(",", regex=False)
    if with_comma.any():
        refuse(
            given.str.contains(".", regex=False),
            f"has a point, but '{given[with_comma].iloc[0]}' has a comma. "
            "Use one decimal mark and no thousands separator.",
        )
        if given[with_comma].str.fullmatch(_MAYBE_THOUSANDS).all():
            refuse(with_comma, "may be a decimal or thousands. Use a decimal point and no separator.")
    values = given.str.replace(",", ".").map(float).astype(float)
    refuse(values.abs() == math.inf, "is too large to be a number. Correct it, or leave the cell empty.")
    return values.reindex(table.index)


def filled_down(cells: pd.Series) -> pd.Series:
    """Merged cells, and labels that are written once, hold for the rows below."""
    return cells.mask(cells == "").ffill().fillna("")


def summary_rows(names: pd.Series, holds_means: pd.Series | bool = False) -> pd.Series:
    """Which cells of a column of listeners name a row of means or the like.

    `SD` or `N` may be initials, so they count only below such a row, and `M` also directly above `SD`. Beneath
    numbered listeners, all rows without a number count if one `holds_means` of just those, and else from the
    first such name on.
    """
    is_summary = names.str.fullmatch(_SUMMARY, case=False)
    labels = names[names != names.shift()].str.casefold()
    is_summary |= names.index.isin(labels.index[(labels == "m") & (labels.shift(-1) == "sd")])
    may_be_initials = names.str.fullmatch(_MAYBE_INITIALS, case=False)
    is_summary |= is_summary.cummax() & may_be_initials
    is_numbered = names.str.contains(r"\d") & ~is_summary
    is_foot = (~is_numbered)[::-1].cummin()[::-1]
    if (is_numbered | is_foot | is_summary).all() and (is_foot & (is_summary | holds_means)).any():
        begins = is_summary | may_be_initials | (is_foot & holds_means).any()
        is_summary |= (is_foot & begins).cummax() & is_numbered.any()
    return is_summary & (not is_summary.all())


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file, whole or not at all.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` takes off.
    """
    path = Path(path)
    guarded = frame.rename(columns=_guarded)
    for column in guarded.columns:
        if not pd.api.types.is_numeric_dtype(guarded[column]):
            guarded[column] = guarded[column].astype(object).map(_guarded)
    with replacing(path) as partial:
        guarded.to_csv(partial, index=False, encoding="utf-8", lineterminator="\r\n")


def _looks_like_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def _guarded(cell: object) -> object:
    return "'" + cell if isinstance(cell, str) and _looks_like_formula(cell) else cell


def _clean(cell: str) -> str:
    # Files that were joined end to end hold a byte order mark at each joint.
    text = unicodedata.normalize("NFC", cell.lstrip("\ufeff").strip())
    return text[1:] if text.startswith("'") and _looks_like_formula(text[1:]) else text


def _source(table: pd.DataFrame) -> str:
    return str(table.attrs.get("source", "The table"))


def _check_size(path: Path, size_bytes: int, most_bytes: int | None = None) -> None:
    if size_bytes > (most_bytes := most_bytes or MOST_BYTES):
        raise EarbenchError(
            f"{path} holds {size_bytes / 1e6:.0f} MB; the limit for a table is {most_bytes / 1e6:.0f} MB. "
            "Leave out the columns that are not needed."
        )


def _hits(cells: list[str], expected: set[str]) -> int:
    return len(expected.intersection(map(folded, cells)))


def _frame_sheet(frame: pd.DataFrame) -> Sheet:
    """It is read as its CSV file would be. An index counts unless it only numbers the rows or repeats a column."""
    if frame.empty:
        raise EarbenchError(f"{_FRAME} is empty. It needs named columns, and rows.")
    idle = [
        level
        for level, name in enumerate(frame.index.names)
        if name in list(frame.columns)
        or (name is None and pd.api.types.is_integer_dtype(frame.index.get_level_values(level)))
    ]
    has_index = len(idle) < frame.index.nlevels
    frame = frame.droplevel(idle) if has_index else frame
    header = list(_split(frame.head(0).to_csv(index=has_index), ","))
    cells = csv.reader(io.StringIO(frame.to_csv(index=has_index, header=False), newline=""))
    body = [(number, list(map(_clean, row))) for number, row in enumerate(cells) if any(row)]
    return Sheet(_FRAME, header + body, max(len(header) - 1, 0))


def _text_of(path: Path) -> str:
    text = read_text(path, "Save it as xlsx, or as CSV with the encoding UTF-8 (in Excel: “CSV UTF-8”).")
    if _MARKUP.match(text):
        raise EarbenchError(
            f"{path} is XML or HTML, which earbench does not read. Export a CSV or xlsx table."
        )
    return text


def _separator(text: str, expected: set[str]) -> str:
    def fit(separator: str) -> tuple[int, int, bool]:
        try:
            sample = [cells for _, cells in islice(_split(text, separator), _HEADER_SEARCH_ROWS)]
        except csv.Error:
            return -1, 0, False
        widths = Counter(len(cells) for cells in sample if len(cells) > 1)
        hits = max((_hits(cells, expected) for cells in sample), default=0)
        # In a tie the commas are decimal marks: other separators seldom stand in every row by chance.
        return hits, max(widths.values(), default=0), bool(widths) and separator != ","

    return max(_SEPARATORS, key=fit)


def _text_rows(path: Path, expected: set[str]) -> list[Row]:
    text = _text_of(path)
    try:
        return list(_split(text, _separator(text, expected), strict=True))
    except csv.Error as error:
        raise EarbenchError(f"{path}, {error}. Check the quotation marks there.") from None


def _split(text: str, separator: str, *, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for raw in reader:
            cells = [_clean(cell) for cell in raw]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _workbook_rows(path: Path, expected: set[str], name: str | None) -> tuple[list[Row], str | None]:
    sheets = _sheets(path)
    if name is not None:
        if not (named := [known for known in sheets if folded(known) == folded(name)]):
            raise EarbenchError(f"{path} has no table on a sheet '{name}'. {suggest(name, sheets)}")
        return sheets[named[0]], named[0]
    hits = {
        name: max(_hits(cells, expected) for _, cells in rows[:_HEADER_SEARCH_ROWS])
        for name, rows in sheets.items()
    }
    best = [name for name in sheets if hits[name] == max(hits.values())]
    if len(best) > 1:
        raise SeveralSheetsError(
            f"{path} has tables on the sheets '{best[0]}' and '{best[1]}'. Save the one you mean on its own."
        )
    return (sheets[best[0]], best[0] if len(sheets) > 1 else None) if best else ([], None)


def _sheets(path: Path) -> dict[str, list[Row]]:
    """A cell that is merged downwards stands in each of its rows."""
    try:
        with ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            has_merged = any(b"mergeCell " in archive.read(member) for member in archive.infolist())
        # Only the slower way of reading knows of merged cells.
        with pd.ExcelFile(path, engine="openpyxl", engine_kwargs={"read_only": not has_merged}) as file:
            frames = pd.read_excel(file, sheet_name=None, header=None, dtype=str, na_filter=False)
            for name, frame in frames.items() if has_merged else ():
                for left, top, _, bottom in (merged.bounds for merged in file.book[name].merged_cells.ranges):
                    if top <= frame.shape[0] and left <= frame.shape[1]:
                        frame.iloc[top:bottom, left - 1] = frame.iat[top - 1, left - 1]
    except (BadZipFile, KeyError, ValueError, ParseError) as error:
        raise EarbenchError(f"{path} is not a readable workbook ({error}). Save it as xlsx or CSV.") from None
    sheets = {}
    for name, frame in frames.items():
        cleaned = ([_clean(cell) for cell in raw] for raw in frame.fillna("").to_numpy().tolist())
        if rows := [(line, cells) for line, cells in enumerate(cleaned, 1) if any(cells)]:
            sheets[name] = rows
    return sheets


def _header_position(rows: list[Row], expected: set[str]) -> int:
    hits = [_hits(cells, expected) for _, cells in rows]
    filled = [sum(map(bool, cells)) for _, cells in rows]
    if max(hits):
        return max(range(len(rows)), key=lambda position: (hits[position], filled[position]))
    usual = max(Counter(filled).items(), key=lambda entry: (entry[1], entry[0]))[0]
    for position, (_, cells) in enumerate(rows):
        # R and pandas leave the name of their row-number column empty.
        has_row_numbers = not cells[0] and any(below[0] for _, below in rows[position + 1 : position + 2])
        if filled[position] + has_row_numbers >= usual:
            return position - (position > 0 and _names_the_numbers(rows[position - 1][1], cells))
    return 0


def _names_the_numbers(above: list[str], cells: list[str]) -> bool:
    """A header may leave columns of labels unnamed. Unlike a title, it names a run of the numbers beneath it."""
    numeric = [n for n, cell in enumerate(cells) if _NUMBER.fullmatch(cell.translate(_MINUS_SIGNS))]
    named = [n for n in numeric if any(above[n : n + 1])]
    return bool(named) and named == numeric[-len(named) :] and len(named) >= min(len(numeric), 2)


def _as_frame(path: str, header: Row, body: list[Row]) -> pd.DataFrame:
    header_line, names = header
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise EarbenchError(f"{path}, line {header_line}: two columns are named '{repeated[0]}'. Rename one.")
    width = len(names)
    # Files that were joined end to end repeat their header.
    body = [row for row in body if row[1] != names]
    for line, cells in body:
        if any(cells[width:]):
            raise EarbenchError(
                f"{path}, line {line}: {len(cells)} cells, but the header in line {header_line} has {width}. "
                "Put quotation marks around a cell that holds the separator, such as a decimal comma."
            )
    table = pd.DataFrame(
        [cells[:width] + [""] * (width - len(cells)) for _, cells in body],
        columns=[name or f"column {position}" for position, name in enumerate(names, 1)],
        index=pd.Index([line for line, _ in body], name="line", dtype=int),
        dtype=str,
    )
    return table.loc[:, [bool(name) or table.iloc[:, i].ne("").any() for i, name in enumerate(names)]]
