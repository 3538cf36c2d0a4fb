"""A manifest: a table that says which files to score, as which item and condition, and for whom."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from earbench.errors import EarbenchError, suggest
from earbench.evaluation.scoring.file_items import FileItem
from earbench.evaluation.scoring.items import Case, common_cases
from earbench.stimuli.audiogram import Hearing
from earbench.tables import find_column, optional_column, read_table

_COLUMNS = {
    "item": ("scene",),
    "condition": ("system",),
    "reference": ("reference_file", "reference_path", "clean"),
    "processed": ("processed_file", "processed_path", "file"),
    "listener": ("listener_id", "subject"),
}


@dataclass(frozen=True, slots=True)
class ManifestRow:
    """One row. Files are absolute paths; a column that the manifest lacks is ''."""

    line: int
    item: str
    condition: str
    reference: str
    processed: str
    listener: str


@dataclass(frozen=True)
class Manifest:
    path: Path
    entries: list[ManifestRow]

    @property
    def listeners(self) -> list[str]:
        return list(dict.fromkeys(entry.listener for entry in self.entries if entry.listener))

    def refusal(self, entry: ManifestRow, why: str) -> EarbenchError:
        return EarbenchError(f"{self.path}, line {entry.line}: {why}")

    def named(self, entry: ManifestRow, column: str, known: Mapping[str, object], where: str) -> str:
        """Return the known name that a cell means, whatever its letter case."""
        name = getattr(entry, column)
        alike = [name] if name in known else [other for other in known if other.casefold() == name.casefold()]
        if len(alike) != 1:
            raise self.refusal(entry, f"there is no {column} '{name}' {where}. {suggest(name, known)}")
        return alike[0]


def read_manifest(path: str | Path, needed: Sequence[str] = ("reference", "processed")) -> Manifest:
    """Read a CSV, TSV or xlsx manifest. Its paths count from its own folder. `needed` are columns of files."""
    path = Path(path)
    table = read_table(
        path, expect=[name for column, others in _COLUMNS.items() for name in (column, *others)]
    )
    required = ["item", "condition", *needed]
    if not needed and optional_column(table, "reference", *_COLUMNS["reference"]):
        required += ["reference", "processed"]
    found = {
        column: (find_column if column in required else optional_column)(table, column, *others)
        for column, others in _COLUMNS.items()
    }
    if table.empty:
        raise EarbenchError(f"{path} has no rows below its header. Add one for each processed file.")
    for column in required:
        if (blank := table[found[column]] == "").any():
            raise EarbenchError(f"{path}, line {blank.idxmax()}: the {column} is empty. Fill in every row.")
    folder = str(path.absolute().parent)
    cells = zip(
        table.index, *(table[name] if name else [""] * len(table) for name in found.values()), strict=True
    )
    # A name keeps its first spelling, so that DNN and dnn do not become two conditions.
    conditions: dict[str, str] = {}
    listeners: dict[str, str] = {}
    entries = (
        ManifestRow(
            line,
            item,
            conditions.setdefault(condition.casefold(), condition),
            _file(folder, reference),
            _file(folder, processed),
            listeners.setdefault(listener.casefold(), listener),
        )
        for line, item, condition, reference, processed, listener in cells
    )
    return Manifest(path, list(_without_repeats(path, entries)))


def file_items(manifest: Manifest, hearings: Mapping[str, Hearing] | None) -> list[FileItem]:
    """A row without a listener is scored for all of `hearings`, which is None if no metric needs any."""
    by_item: dict[str, list[ManifestRow]] = {}
    for entry in manifest.entries:
        by_item.setdefault(entry.item, []).append(entry)
    cases_of: dict[tuple[str, str], list[Case]] = {}
    items = []
    for name, entries in by_item.items():
        cases, files = [], []
        for entry in entries:
            if entry.reference != entries[0].reference:
                raise manifest.refusal(
                    entry,
                    f"the item '{name}' has another reference in line {entries[0].line}. "
                    "Give each reference an item name of its own.",
                )
            if (key := (entry.condition, entry.listener)) not in cases_of:
                cases_of[key] = _cases(manifest, entry, hearings)
            cases += cases_of[key]
            files += [entry.processed] * len(cases_of[key])
        items.append(FileItem(name, entries[0].reference, tuple(cases), tuple(files)))
    return items


def _cases(manifest: Manifest, entry: ManifestRow, hearings: Mapping[str, Hearing] | None) -> list[Case]:
    if not entry.listener:
        return common_cases(entry.condition, hearings or {})
    if hearings is None:
        return [Case(entry.condition, entry.listener, None, entry.listener)]
    name = manifest.named(entry, "listener", hearings, "with an audiogram")
    return [Case(entry.condition, name, hearings[name], name)]


def _file(folder: str, cell: str) -> str:
    if not cell:
        return ""
    given = PurePosixPath(cell.replace("\\", "/"))
    return os.path.join(folder, os.path.expanduser(given))  # noqa: PTH111, PTH118


def _without_repeats(path: Path, entries: Iterable[ManifestRow]) -> Iterator[ManifestRow]:
    """A row that stands twice counts once. Two that would fill the same row of the scores are refused."""
    seen: dict[tuple[str, str], dict[str, ManifestRow]] = {}
    for entry in entries:
        others = seen.setdefault((entry.item, entry.condition), {})
        rival = others.get(entry.listener) or others.get("")
        if not entry.listener:
            rival = next(iter(others.values()), None)
        if rival is None:
            others[entry.listener] = entry
            yield entry
        elif bool(rival.listener) != bool(entry.listener):
            raise EarbenchError(
                f"{path}, lines {rival.line} and {entry.line}: '{entry.item}' in the condition '{entry.condition}' "
                "stands once with a listener and once without. Name the listener in both."
            )
        elif (rival.reference, rival.processed) != (entry.reference, entry.processed):
            raise EarbenchError(
                f"{path}, lines {rival.line} and {entry.line}: '{entry.item}' in the condition '{entry.condition}' "
                "stands twice, with different files. Give each its own item, condition or listener."
            )
