"""A user's table of scores, long, wide or from webMUSHRA, brought into one shape: a score per row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from earbench.analysis.importing import webmushra
from earbench.analysis.importing.column_names import (
    ITEM_NAMES,
    LISTENER_NAMES,
    SCORE_NAMES,
    TableLayout,
    check_one_part_each,
)
from earbench.analysis.importing.metric_scores import has_metric_scores, reduced_scores
from earbench.analysis.importing.missing_codes import numbers_without, refuse_codes
from earbench.analysis.importing.practice_pages import practice_pages
from earbench.analysis.importing.stacked_header import with_one_header
from earbench.analysis.importing.wide_table import from_wide, looks_wide
from earbench.errors import EarbenchError, listing
from earbench.tables import (
    NO,
    YES,
    SeveralSheetsError,
    Sheet,
    find_column,
    line_of,
    optional_column,
    read_sheet,
    refuse_first,
    summary_rows,
)

# An x or an n may mean either.
_MARKS = dict.fromkeys(("true", "yes", "correct", "right", "ja", "wahr", "richtig"), "1") | dict.fromkeys(
    ("false", "no", "incorrect", "wrong", "nein", "falsch"), "0"
)


@dataclass(frozen=True)
class ScoreTable:
    """`rows` has the scores as numbers in `dv`, all else as text, and the file's lines as its index.

    `headed` are the factors that a wide table's headings gave. `notes` say what was assumed. `doubtful_page`
    is a first page that may have been practice. With `has_audiograms`, a column `listener` names audiograms.
    With `total`, the scores count right answers, out of the numbers in that column.
    """

    rows: pd.DataFrame
    dv: str
    subject: str
    headed: tuple[str, ...] = ()
    is_webmushra: bool = False
    notes: list[str] = field(default_factory=list)
    doubtful_page: str | None = None
    has_audiograms: bool = False
    total: str = ""

    @property
    def source(self) -> str:
        return str(self.rows.attrs["source"])


def read_scores(given: Path | pd.DataFrame, layout: TableLayout) -> ScoreTable:
    score_names = (layout.dv,) if layout.dv else SCORE_NAMES
    subject_names = (layout.subject,) if layout.subject else LISTENER_NAMES + ITEM_NAMES
    expect = [*score_names, *subject_names, *layout.named, *layout.columns, *webmushra.COLUMNS]
    sheet, notes = open_sheet(given, expect, layout.sheet)
    sheet, headings, row_names = with_one_header(sheet, subject_names)
    table = sheet.table()
    if table.empty:
        raise EarbenchError(f"{sheet.source} has column names but no rows. It needs the scores beneath them.")
    if webmushra.is_webmushra(table):
        return _webmushra_scores(table, layout, notes)

    advice = "Name the column of listeners with `subject`."
    if has_metric_scores(table) and optional_column(table, *score_names) == "value" and not layout.columns:
        subject = find_column(table, *(subject_names if layout.subject else ITEM_NAMES), advice=advice)
        values = numbers_without(table, "value", layout.missing)
        rows = reduced_scores(table.assign(value=values), [subject, *layout.named], notes)
        if rows["value"].isna().all():
            raise EarbenchError(f"{sheet.source}: every score failed. Mend what its column 'problem' names.")
        return ScoreTable(rows, "value", subject, notes=notes, has_audiograms=True)

    # R, pandas and people leave the heading above a wide table's row names blank.
    has_row_names = table.columns[0] == "column 1" and table.iloc[:, 0].is_unique and not layout.subject
    is_wide = not optional_column(table, *score_names)
    subject = find_column(table, *subject_names, *["column 1"] * (has_row_names and is_wide), advice=advice)
    table = _without_footnotes(_without_summary(table, subject, notes), subject, notes)
    table = _without_training(table, layout, notes)
    if is_wide and table.loc[table[subject] != "", subject].is_unique:
        why = f"'{subject}' is empty. Fill it in or, if the row sums up the others, write 'mean' there or remove it."
        refuse_first(table[subject] == "", sheet.source, why)
    headed: tuple[str, ...]
    if not (layout.columns or (is_wide and looks_wide(table, headings, subject, layout.named))):
        advice = "Name the column of scores with `dv`, or a wide table's columns with `columns`."
        dv = find_column(table, *score_names, advice=advice)
        check_one_part_each([dv, subject])
        rows, headed = table.assign(**{dv: numbers_without(_with_marks(table, dv), dv, layout.missing)}), ()
    else:
        if set(layout.within) <= set(row_names):
            layout = replace(layout, within=row_names)
        rows, dv, headed = from_wide(table, headings, subject, layout, notes)
    scores = ScoreTable(rows, dv, subject, headed, notes=notes)
    if scores.rows[dv].isna().all():
        raise EarbenchError(f"{sheet.source}: the column '{dv}' has no numbers. Name the scores with `dv`.")
    scores = _without_capped(scores)
    metric = optional_column(scores.rows, "metric")
    for _, rows in scores.rows.groupby(metric, sort=False) if metric else [("", scores.rows)]:
        refuse_codes(rows[dv], scores.source, layout.missing)
    return scores


def _webmushra_scores(table: pd.DataFrame, layout: TableLayout, notes: list[str]) -> ScoreTable:
    named = [*filter(None, (layout.dv, layout.subject)), *layout.named, *layout.columns]
    rows, said = webmushra.from_webmushra(table, named, layout.missing)
    practice, doubtful = ([], None) if layout.no_practice else practice_pages(rows)
    if practice:
        said.append(
            f"Left out as practice: {listing(practice)}. To count every page, add `no_practice=True`."
        )
    rows = webmushra.named_as_in_file(rows[~rows["item"].isin(practice)], named)
    subject = find_column(rows, layout.subject) if layout.subject else rows.columns[0]
    is_mushra = webmushra.has_mushra_ratings(table)
    if not is_mushra:
        refuse_codes(rows.iloc[:, -1], rows.attrs["source"], layout.missing, least_size=9)
    return ScoreTable(rows, rows.columns[-1], subject, (), is_mushra, notes + said, doubtful)


def without_items(scores: ScoreTable, names: Sequence[str]) -> tuple[ScoreTable, tuple[str, ...]]:
    """Leave out the items among `names`, and return the other names too."""
    rows, column = scores.rows, optional_column(scores.rows, "item", "trial_id", "page", "excerpt", "sample")
    conditions = set(rows.get("condition", ()))
    items = [name for name in names if column and name in set(rows[column]) - conditions]
    if not items:
        return scores, tuple(names)
    if rows[column].isin(items).all():
        raise EarbenchError(f"`leave_out` names every item of {scores.source}. Keep at least one.")
    notes = [*scores.notes, f"These items were left out, as asked: {listing(items)}."]
    doubtful = None if scores.doubtful_page in items else scores.doubtful_page
    scores = replace(scores, rows=rows[~rows[column].isin(items)], notes=notes, doubtful_page=doubtful)
    return scores, tuple(name for name in names if name not in items)


def open_sheet(path: Path | pd.DataFrame, expect: Sequence[str], name: str | None) -> tuple[Sheet, list[str]]:
    """The sheet, and a note if it is one of several."""
    try:
        sheet = webmushra.sheet_with_escapes(path) or read_sheet(path, expect=expect, name=name)
    except SeveralSheetsError as error:
        raise EarbenchError(f"{error} Or name it with `sheet`.") from None
    return sheet, [f"The table is the one on the sheet “{sheet.name}”."] if sheet.name else []


def data_label(table: pd.DataFrame) -> str | None:
    """What a table says of itself, such as "Simulated listeners"."""
    column = optional_column(table, "data_label")
    return (listing(filter(None, table[column].unique())) if column else "") or None


def check_filled(table: pd.DataFrame, column: str) -> None:
    why = f"'{column}' is empty. Fill it in, or remove the row."
    refuse_first(table[column] == "", table.attrs["source"], why)


def check_labels(table: pd.DataFrame, column: str, subject: str) -> None:
    """Refuse an empty label, and one that is spelled in two ways."""
    source, labels = table.attrs["source"], table[column]
    check_filled(table, column)
    spellings = labels.drop_duplicates()
    for line, label in spellings[spellings.str.casefold().duplicated()].items():
        other = spellings[spellings.str.casefold() == label.casefold()].iloc[0]
        has_each = [set(table.loc[labels == spelling, subject]) for spelling in (label, other)]
        # Two levels that the same subjects all have are meant to differ, such as the phonemes s and S.
        if has_each[0] != has_each[1]:
            raise EarbenchError(
                f"{line_of(source, line)}: {column} '{label}' and '{other}' differ only in letter case. "
                "Spell them alike, or give them clearly different names."
            )


def _without_summary(table: pd.DataFrame, subject: str, notes: list[str]) -> pd.DataFrame:
    """Rows of means and the like are no listeners. `SD` or `N` is one of them only below such a row."""
    names = table[subject]
    is_summary = summary_rows(names, _holds_means(table, subject))
    is_foot = (names == "")[::-1].cummin()[::-1]
    if (
        is_foot.any()
        and names[~is_foot].is_unique
        and (is_foot & _rows_of_means(table, subject, ~is_foot)).any()
    ):
        is_summary |= is_foot
    if not is_summary.any():
        return table
    left_out = [name or f"line {line} (unlabelled)" for line, name in names[is_summary].items()]
    notes.append(f"These rows sum up the others, and were left out: {listing(dict.fromkeys(left_out))}.")
    return table[~is_summary]


def _with_marks(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Answers that are marked in words become 1 and 0."""
    marks = table[column].str.casefold().map(_MARKS)
    is_marked = (marks.notna() & ~table[column].isin(["0", "1"])).mean() > 0.5
    return table.assign(**{column: marks.fillna(table[column])}) if is_marked else table


def _holds_means(table: pd.DataFrame, subject: str) -> pd.Series | bool:
    """The rows that have, in several columns, the mean of the numbered listeners' rows."""
    is_numbered = table[subject].str.contains(r"\d")
    if is_numbered.iloc[-1] or table.loc[is_numbered, subject].duplicated().any():
        return False
    return _rows_of_means(table, subject, is_numbered)


def _rows_of_means(table: pd.DataFrame, subject: str, is_listener: pd.Series) -> pd.Series:
    cells = table.drop(columns=subject).apply(
        lambda c: pd.to_numeric(c.str.replace(",", "."), errors="coerce")
    )
    is_mean = (cells - cells[is_listener].mean()).abs() <= cells[is_listener].std() / 20
    return (is_mean.sum(axis=1) >= 2) & (is_mean | cells.isna()).all(axis=1)


def _without_footnotes(table: pd.DataFrame, subject: str, notes: list[str]) -> pd.DataFrame:
    """Lines at the foot that fill only the listener's cell are no listeners."""
    is_footnote = table.drop(columns=subject).eq("").all(axis=1)[::-1].cummin()[::-1]
    if not is_footnote.any() or is_footnote.all():
        return table
    texts = listing(f"“{text}”" for text in table.loc[is_footnote, subject])
    notes.append(f"These lines beneath the table hold no scores, and were left out: {texts}.")
    return table[~is_footnote]


def _without_capped(scores: ScoreTable) -> ScoreTable:
    """earbench's own tables flag a track that hit a cap or did not converge, and a target that was capped."""
    rows, flags = scores.rows, {"hit_cap": YES, "capped": YES, "converged": NO}
    marks = {
        name: rows[name].str.casefold().isin(flag)
        for name, flag in flags.items()
        if name in set(rows) - {scores.dv}
    }
    is_flagged = pd.DataFrame(marks, rows.index).any(axis=1)
    if not is_flagged.any():
        return scores
    note = f"{is_flagged.sum()} of the scores hit a cap or did not converge, and count as missing."
    rows = rows.assign(**{scores.dv: rows[scores.dv].mask(is_flagged)}).drop(columns=list(marks))
    return replace(scores, rows=rows, notes=[*scores.notes, note])


def _without_training(table: pd.DataFrame, layout: TableLayout, notes: list[str]) -> pd.DataFrame:
    """earbench's own tables mark training. A column that is named as a factor stays."""
    column = optional_column(table, "training")
    if column is None or column in (optional_column(table, name) for name in layout.named):
        return table
    is_training = table[column].str.casefold().isin(YES)
    if not is_training.any() or is_training.all():
        return table
    notes.append(f"The {is_training.sum()} rows whose '{column}' is true were left out.")
    return table[~is_training]
