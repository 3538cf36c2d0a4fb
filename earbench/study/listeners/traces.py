"""Finds a listener among a study's files by their content, whatever they are called and wherever they lie."""

import codecs
import mmap
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import get_args

from earbench.listening.session.labels import Label, label_of
from earbench.listening.session.panel import Panel, Pool
from earbench.study.definition.study import FILE_NAME, Study
from earbench.tables import MOST_BYTES

_JOURNALS = ("-journal", "-wal", "-shm")
_TEXTS = (".csv", ".tsv", ".txt", ".xml", ".json", ".journal", ".toml", ".html", ".tex")
_ARCHIVES = (".zip", ".xlsx", ".xlsm", ".ods", ".docx", ".odt")
_DATABASE = re.compile(r"\.(sqlite|partial)(?!.*\.(zip|tar|gz|7z)$)")


def files_of(study: Study) -> list[Path]:
    """All in `data`, and all else in the study's folder that does not belong to another study."""
    return list(dict.fromkeys([*_walk(study.data, is_data=True), *_walk(study.workspace, is_data=False)]))


def copies_of(panel: Panel, listener: str, files: list[Path]) -> dict[Path, Label | None]:
    """The listener's file, its copies and their journals. One that no longer says whose it is goes by its name.

    Outside `data` an ID may be another study's, so there only the very same enrolment counts.
    """

    def is_theirs(file: Path, label: Label | None) -> bool:
        if label is None:
            return _is_named_for(panel, listener, file)
        return (label.pool, label.listener.id.casefold()) == (panel.pool, listener.casefold())

    labels = {
        file: label_of(file)
        for file in files
        if not file.name.endswith(_JOURNALS) and (_DATABASE.search(file.name) or _is_sqlite(panel, file))
    }
    copies = {
        file: label
        for file, label in labels.items()
        if file.is_relative_to(panel.data) and is_theirs(file, label)
    }
    tokens = {label.token for label in copies.values() if label and label.token}
    copies |= {file: label for file, label in labels.items() if label and label.token in tokens}
    for file in files:
        database = file.with_name(file.name.rpartition("-")[0]) if file.name.endswith(_JOURNALS) else None
        if database is None or (database in labels and database not in copies):
            continue
        if database in copies or (file.is_relative_to(panel.data) and is_theirs(file, label_of(file))):
            copies[file] = None
    return copies


def files_naming(study: Study, listener: str) -> list[Path]:
    """Files in which the ID stands, by name or content: in the study's folder, and among temporary files."""
    word = _word(listener)
    temporary = (file for folder in Path(tempfile.gettempdir()).glob("earbench-*") for file in _walk(folder))
    files = {*files_of(study), *_walk(study.workspace), *temporary}
    named = []
    for file in sorted(file for file in files if not file.is_relative_to(study.workspace / "cache")):
        with suppress(OSError, ValueError, RuntimeError, zipfile.BadZipFile):
            place = file.relative_to(study.workspace) if file.is_relative_to(study.workspace) else file.name
            if word.search(os.fsencode(place)) or _holds(file, word, file.is_relative_to(study.data)):
                named.append(file)
    return named


def _holds(file: Path, word: re.Pattern[bytes], is_data: bool) -> bool:
    if file.suffix.lower() in _ARCHIVES:
        with zipfile.ZipFile(file) as archive:
            return any(
                word.search(member.filename.encode())
                or (_is_text(member) and word.search(archive.read(member)))
                for member in archive.infolist()
            )
    if not (is_data or file.suffix.lower() in _TEXTS):
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        is_utf_16 = content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        return bool(word.search(content[:].replace(b"\0", b"") if is_utf_16 else content))


def _is_text(member: zipfile.ZipInfo) -> bool:
    return member.filename.lower().endswith(_TEXTS) and member.file_size <= MOST_BYTES


def _word(listener: str) -> re.Pattern[bytes]:
    """The ID, but not as part of another ID or of a number."""
    name = re.escape(listener.encode())
    return re.compile(rb"%b(?<![\w+-]%b)(?<!\d\.%b)(?![\w-]|\.\d)" % (name, name, name))


def _is_named_for(panel: Panel, listener: str, file: Path) -> bool:
    if ".sqlite" not in file.name:
        return False
    pools = [part for part in file.relative_to(panel.data).parts if part in get_args(Pool)]
    # A copy's name has its mark after the ID, as in "L01 (1)" or "L01.sync-conflict", or is "Copy of L01".
    name = file.name.lstrip("._").removeprefix("Copy of ")
    return (pools or ["listeners"])[-1] == panel.pool and re.split(r"[^\w-]", name)[0] == listener


def _is_sqlite(panel: Panel, file: Path) -> bool:
    if file.is_relative_to(panel.data):
        with suppress(OSError), file.open("rb") as stream:
            return stream.read(15) == b"SQLite format 3"
    return False


def _walk(top: Path, *, is_data: bool | None = None) -> Iterator[Path]:
    """In data, links are followed; beside it, other studies are left out. By default neither."""
    seen = set()
    for place, folders, names in os.walk(top, followlinks=bool(is_data)):
        folder = Path(place)
        if folder.resolve() in seen or (is_data is False and folder != top and _is_a_study(folder)):
            folders.clear()
            continue
        seen.add(folder.resolve())
        yield from (folder / name for name in names if (folder / name).is_file())


def _is_a_study(folder: Path) -> bool:
    beside = folder.with_name(f"{folder.name.removesuffix('-files')}.toml")
    return (folder / FILE_NAME).exists() or (folder.name.endswith("-files") and beside.exists())
