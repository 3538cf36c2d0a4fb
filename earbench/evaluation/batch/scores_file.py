"""The scores table on disk, which with its journal is also the record from which a run resumes."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from earbench.errors import EarbenchError, listing
from earbench.evaluation.scoring.output_scorer import Row
from earbench.files import replacing
from earbench.tables import MOST_BYTES, numbers, read_table, write_table

COLUMNS = ("item", "condition", "channel", "metric", "value", "delay_ms", "problem", "note")
PROVENANCE = ("version", "fingerprint")
NUMERIC = ("value", "delay_ms")


def all_columns(extra_columns: Sequence[str]) -> list[str]:
    return [*COLUMNS, "listener", *extra_columns, *PROVENANCE]


def earlier_file(path: Path) -> Path:
    """Where scores lie that the table once held, and that were not asked for again."""
    return path.with_name(f"{path.stem}.earlier.csv")


def journal_file(path: Path) -> Path:
    """Where rows lie that were finished since the table was last written: a line of JSON for each task."""
    return path.with_name(f"{path.stem}.journal")


def check_table_path(path: Path) -> None:
    """Refuse a path that cannot be a CSV file."""
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise EarbenchError(f"{path} cannot take the table. Name a file that ends in .csv.")


@contextmanager
def alone_with_table(path: Path) -> Iterator[None]:
    """Keep other commands away from a table. The lock ends with its process, however that ends."""
    check_table_path(path)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise EarbenchError(f"Another command is writing {path}. Wait for it to end, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def read_own_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame | None:
    """Read a table that we are about to replace; None if there is none. Refuse to replace anything else."""
    check_table_path(path)
    if not path.exists() or not path.stat().st_size:
        return None
    refusal = f"{path} exists and is not a table that this command wrote"
    remedy = "It was left as it is. Choose another name, or move it away."
    try:
        table = _read_text(path, required)
    except (EarbenchError, ValueError) as error:
        raise EarbenchError(f"{refusal} ({error}) {remedy}") from error
    if missing := [column for column in required if column not in table]:
        raise EarbenchError(f"{refusal}: it lacks the columns {listing(missing)}. {remedy}")
    if added := [column for column in table if column not in (*required, *optional)]:
        raise EarbenchError(f"{refusal}: the columns {listing(added)} would be lost. {remedy}")
    return table


def read_finished(path: Path, extra_columns: Sequence[str]) -> Iterator[Row]:
    """Yield the rows with a value from an earlier run's table."""
    table = read_own_table(path, (*COLUMNS, *PROVENANCE), ("listener", *extra_columns))
    if table is None:
        return
    table = table.assign(**{column: numbers(table, column) for column in NUMERIC})
    table = table[table["value"].notna() & (table["problem"] == "")]
    columns = list(table)
    for cells in table.itertuples(index=False, name=None):
        yield {"listener": ""} | dict(zip(columns, cells, strict=True))


def read_journal(path: Path) -> Iterator[Row]:
    """Yield the rows with a value from a table's journal. A kill may have left its last line unfinished."""
    if not journal_file(path).is_file():
        return
    with journal_file(path).open("rb") as journal:
        for line in journal:
            yield from (row for row in _journal_rows(line) if "value" in row)


def _journal_rows(line: bytes) -> list[Row]:
    with suppress(ValueError, TypeError):
        return [row for row in json.loads(line) if {"item", "listener", "metric"} <= set(row)]
    return []


def write_scores(rows: Iterable[Sequence[object]], path: Path | None, columns: Sequence[str]) -> pd.DataFrame:
    """Write rows to any path, and return them as a table in which missing numbers are NaN and missing text is ''."""
    table = pd.DataFrame(list(rows), columns=list(columns))
    for column in table:
        if column in NUMERIC:
            table[column] = table[column].astype(float)
        elif table[column].isna().all() or not pd.api.types.is_numeric_dtype(table[column]):
            table[column] = table[column].astype(object).fillna("").infer_objects()
    if table["listener"].eq("").all():  # `analyze` would take it for the subjects
        del table["listener"]
    if path:
        write_table(table, path)
    return table


def is_intact(path: Path) -> bool:
    """Whether a run can go on from this table, or from its absence."""
    with suppress(EarbenchError, ValueError, KeyError):
        if path.exists() and path.stat().st_size:
            table = _read_text(path, COLUMNS)
            for column in NUMERIC:
                numbers(table[[*COLUMNS, *PROVENANCE]], column)
        return True
    return False


def listeners_in(path: Path) -> set[str]:
    """Whom a table that we have just written has rows for."""
    if not path.is_file():
        return set()
    table = pd.read_csv(path, dtype=str, na_filter=False, usecols=lambda column: column == "listener")
    return set(table.get("listener", ())) - {""}


def erase_listener(file: Path, listener: str) -> bool:
    """Take a listener's rows out of a file, if it is a table of scores or a journal. Say whether it had any."""
    if file.suffix not in (".csv", ".journal") or not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.readline(10_000)
    is_table = all(column.encode() in start for column in ("listener", *PROVENANCE))
    if not (
        is_table if file.suffix == ".csv" else file.stem.startswith("scores") or start.startswith(b'[{"item"')
    ):
        return False
    cell = re.compile(rb'[,;\t"]%b(?![^,;\t"\r\n])' % re.escape(listener.encode()), re.IGNORECASE)
    if not cell.search(file.read_bytes()):
        return False
    with alone_with_table(file.with_name(f"{file.stem.removesuffix('.earlier')}.csv")):
        lines = file.read_bytes().splitlines(keepends=True)
        if file.suffix == ".journal":
            rows = [row for line in lines for row in _journal_rows(line)]
            others = [row for row in rows if row["listener"].lower() != listener.lower()]
            kept = [json.dumps(others).encode() + b"\n"]
        else:
            try:
                table = _read_text(file, COLUMNS)
                is_theirs = table["listener"].str.lower() == listener.lower()
            except (EarbenchError, ValueError, KeyError):  # In a damaged table, any line with the ID goes.
                kept = [line for line in lines if not cell.search(line)]
            else:
                if not is_theirs.any():
                    return False
                if start.startswith(",".join(COLUMNS).encode()):
                    write_table(table[~is_theirs], file)
                    return True
                # A spreadsheet has saved it in its own way, which stays.
                theirs = set(table.index[is_theirs])
                kept = [line for number, line in enumerate(lines, 1) if number not in theirs]
        with replacing(file) as partial:
            partial.write_bytes(b"".join(kept))
    return True


def _read_text(path: Path, expect: Sequence[str]) -> pd.DataFrame:
    if path.stat().st_size <= MOST_BYTES:
        return read_table(path, expect=expect)
    # No spreadsheet holds so many rows, so the table is as we wrote it, formulas disarmed.
    table = pd.read_csv(path, dtype=str, na_filter=False)
    return table.apply(lambda column: column.str.replace(r"^'(?='*\s*[=+\-@])", "", regex=True))
