"""webMUSHRA's result files. Their questionnaire and comments never get past this reader."""

import csv
import io
import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from earbench.analysis.importing.missing_codes import numbers_without
from earbench.errors import EarbenchError, listing
from earbench.tables import MOST_BYTES, Sheet, find_column, folded, line_of, optional_column

COLUMNS = {
    "session_uuid": "listener",
    "trial_id": "item",
    "rating_stimulus": "condition",
    "rating_score": "score",
}
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}", re.IGNORECASE)
_OF_A_TRIAL = re.compile(r"trial_id|stimuli.*|(rating|choice)_.*|column_\d+")
_NUMBERED_ID = r"^([A-Za-z]{0,3}[-_]?)\d{1,3}$"


def is_webmushra(table: pd.DataFrame) -> bool:
    return has_mushra_ratings(table) or {"session_test_id", "trial_id"} <= set(map(folded, table))


def has_mushra_ratings(table: pd.DataFrame) -> bool:
    return all(optional_column(table, name) for name in ("rating_stimulus", "rating_score"))


def sheet_with_escapes(path: Path | pd.DataFrame) -> Sheet | None:
    """The file as PHP meant it, if it holds a quotation mark after a backslash: PHP does not double that one."""
    if isinstance(path, pd.DataFrame) or not path.is_file() or path.stat().st_size > MOST_BYTES:
        return None
    with path.open("rb") as file:
        if not file.readline(100).startswith(b"session_test_id,") or b'\\"' not in file.read():
            return None
    try:
        text = re.sub(r'\\"(?!\r?\n|\Z)', r'\\""', path.read_text(encoding="utf-8"))
        reader = csv.reader(io.StringIO(text), strict=True)
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if any(cells)]
    except (UnicodeDecodeError, csv.Error):
        return None  # A spreadsheet has saved it since, so it is a table like any other.
    return Sheet(str(path), rows, 0)


def from_webmushra(
    table: pd.DataFrame, named: Sequence[str], missing: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return `listener, item, condition`, a last column of scores, and notes."""
    source = table.attrs["source"]
    item, (condition, scores) = find_column(table, "trial_id"), _ratings(table, missing)
    for name in named:
        if folded(name) not in (*COLUMNS, *COLUMNS.values(), scores.name):
            raise EarbenchError(
                f"{source} is from webMUSHRA, so only listener, item, condition and {scores.name} are read, and "
                f"not '{name}': other columns may be personal. To use one, save it with these in a table of your own."
            )
    ratings = pd.DataFrame({"item": table[item], "condition": table[condition], scores.name: scores})
    ratings.attrs = table.attrs
    session = optional_column(table, "session_uuid")
    sessions = table[session] if session else _sessions_without_id(table, item, condition)
    notes = ["The table is from webMUSHRA. Its questionnaire and comments were not read."]
    if not (session and _says_nothing(sessions)):
        numbered = pd.Series(pd.factorize(sessions)[0] + 1, table.index).map("L{:02}".format)
        sessions = numbered.mask(sessions == "", "")
        notes[0] += " Listeners are numbered in the order of the file."
    if scores.name == "difference_grade":
        notes.append("The difference grade is a condition’s grade minus that of the hidden reference.")
    ratings.insert(0, "listener", sessions)
    return ratings, notes


def named_as_in_file(ratings: pd.DataFrame, named: Sequence[str]) -> pd.DataFrame:
    spoken_of = set(map(folded, named))
    return ratings.rename(columns={ours: own for own, ours in COLUMNS.items() if own in spoken_of})


def _ratings(table: pd.DataFrame, missing: Collection[str]) -> tuple[str, pd.Series]:
    """The column of conditions and the scores of mushra.csv, bs1116.csv, or lss.csv and lms.csv."""

    def scores(name: str, least: float = -math.inf, most: float = math.inf) -> pd.Series:
        # The cell is never quoted: where the questionnaire changed, columns shift, and it may be a name.
        column = find_column(table, name)
        looks_right = table[column].str.fullmatch(r"(?i)-?\d{1,3}([.,]\d+)?(e[+-]?\d+)?|na|nan|null|")
        looks_right |= table[column].isin(missing)
        values = numbers_without(table[looks_right], column, missing).reindex(table.index)
        if (is_wrong := ~looks_right | (values < least) | (values > most)).any():
            wanted = f"a rating from {least:g} to {most:g}" if most < math.inf else "a number"
            raise EarbenchError(
                f"{line_of(table.attrs['source'], is_wrong.idxmax())}: {column} is not {wanted}. Write one, or if "
                "the questionnaire changed during the test, line this row's cells up with the header."
            )
        return values

    if has_mushra_ratings(table):
        return find_column(table, "rating_stimulus"), scores("rating_score", 0, 100).rename("score")
    if condition := optional_column(table, "rating_non_reference"):
        grades = scores("rating_non_reference_score", 1, 5) - scores("rating_reference_score", 1, 5)
        return condition, grades.rename("difference_grade")
    if (condition := optional_column(table, "stimuli")) and optional_column(table, "stimuli_rating"):
        return condition, scores("stimuli_rating").rename("score")
    kinds = listing(["mushra.csv", "bs1116.csv", "lms.csv", "lss.csv with one scale"])
    raise EarbenchError(
        f"{table.attrs['source']} is from webMUSHRA, but is none of the files that are read: {kinds}. "
        "Save its results, without the questionnaire, in a table of your own."
    )


def _says_nothing(sessions: pd.Series) -> bool:
    """Random ids and running numbers are kept. People also put names, addresses and initials there."""
    ids = sessions.drop_duplicates()
    prefixes = ids.str.extract(_NUMBERED_ID, expand=False)
    is_numbered = len(ids) > 1 and prefixes.notna().all() and prefixes.nunique() == 1
    return bool(ids.str.fullmatch(_RANDOM_ID).all() or is_numbered)


def _sessions_without_id(table: pd.DataFrame, item: str, condition: str) -> pd.Series:
    """Older versions write no id. They write a whole session at once, and every session has as many pages."""
    answers = table[[name for name in table if not _OF_A_TRIAL.fullmatch(folded(name))]]
    run = answers.ne(answers.shift()).any(axis=1).cumsum()
    # In the other kinds of test, each stimulus has a page of its own.
    name = table[item] if has_mushra_ratings(table) else table[item] + "\n" + table[condition]
    block = (name.ne(name.shift()) | run.ne(run.shift())).cumsum()
    again = table.groupby([block, table[condition]]).cumcount()
    is_first = ~pd.concat([block, again], axis=1).duplicated()
    pages = pd.DataFrame({"run": run, "name": name})[is_first]
    place = pages.groupby("run").cumcount()
    runs = pages.groupby("run")["name"].agg(["size", "nunique"])
    whole = runs.loc[runs["size"] == runs["nunique"], "size"]
    n_names = pages["name"].nunique()
    if len(whole):
        lengths = [n_names if (whole == n_names).mean() >= 0.5 else whole.min()]
    else:
        lengths = [n for n in range(n_names, min(n_names, 2) - 1, -1) if not (runs["size"] % n).any()]
    is_unclear = pages["run"].isin(runs.index[runs["size"] > runs["nunique"]])
    for length in lengths:
        sessions = pages["run"].astype(str) + "/" + (place // length).astype(str)
        size = pages["run"].map(runs["size"])
        is_unclear = pages.assign(run=sessions).duplicated() | ((size > length) & (size % length > 0))
        if length == 1 < n_names:
            is_unclear |= size > 1
        if not is_unclear.any():
            return sessions.reindex(table.index).ffill()
    raise EarbenchError(
        f"{line_of(table.attrs['source'], is_unclear.idxmax())}: it is not clear whose rating this is. "
        "Add a column session_uuid with a number for each listener."
    )
