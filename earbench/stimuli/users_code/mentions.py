"""The files that a user's algorithm names: in its settings, in its code, and in whatever those name in turn.

Nobody can watch what a program or a compiled library opens, nor what a function will open for a later scene.
Its text says so, in any language.
"""

import ast
import fnmatch
import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from earbench.files import digest_of
from earbench.stimuli.audio_files import AUDIO_SUFFIXES

_MOST_BYTES_SEARCHED = 16_000_000
_MOST_ENTRIES = 50_000
_CODE = frozenset({".py", ".m", ".jl", ".r", ".lua", ".js", ".mexa64", ".mexw64", ".mexmaca64", ".mexmaci64"})
"""Is called by its name without the extension."""
_DOCUMENTS = frozenset({".md", ".rst", ".html", ".pdf", ".png", ".svg", ".tex", ".docx", ".ipynb", ".log"})
_COMMON = _CODE | {".csv", ".txt", ".json", ".toml", ".xlsx", ".sqlite"}
"""Lies about for many reasons, so a pattern must say more of it than the extension."""

_FILE_NAME = re.compile(rb"(?<![\w.+-])[\w.+-]{1,200}\.[A-Za-z]\w{0,11}")
_BLANK = re.compile(r"\$?\{[\w:.]*\}|%\d*[sdi]|\$\w+")
_OWN_FOLDER_IN_BATCH = "%~dp0"
_WORD = re.compile(r"[\w.+*~/\\:-]+")
_QUOTED = re.compile(r"""(["'])([^\n"']+)\1""")


def mentioned_files(
    settings: Iterable[str],
    files: Iterable[Path],
    folders: Iterable[Path],
    is_ours: Callable[[Path], bool],
    written: Set[Path],
) -> set[Path]:
    """Return `files`, and all that they and the `settings` lead to.

    A name is sought beside and below the file that holds it, and then in the `folders`. A folder among the
    settings counts whole. `is_ours` tells earbench's own files and folders, which never count. Nor does a
    pattern or a folder that takes in one of the files that the algorithm has `written`.
    """
    homes = list(folders)
    index = cache(lambda folder: _by_name(folder, is_ours))
    found, waiting = set[Path](), deque(files)

    def take(named: list[Path]) -> None:
        waiting.extend(named if written.isdisjoint(named) else ())

    def follow(texts: set[str], near: list[Path]) -> None:
        named_places = (path for text in texts if "/" in text or os.sep in text for path in _at(text, near))
        places = [*near, *sorted(filter(_is_searchable, named_places))]
        for text in texts:
            take(
                [path for path in _at(text, near) if path.is_file()][:1]
                or next(filter(None, (_matches(text, index(place)) for place in places)), [])
            )

    for setting in settings:
        follow({setting, setting.rpartition("=")[2]}, homes)
        for path in _at(setting.rpartition("=")[2], homes):
            if path.is_dir() and not any(home.is_relative_to(path) for home in homes):
                take([file for named in index(path).values() for file in named])
    while waiting:
        file = waiting.popleft()
        if file not in found and file.suffix.lower() not in _DOCUMENTS and not is_ours(file):
            found.add(file)
            with suppress(OSError):
                follow(_texts_in(file, digest_of(file)), list(dict.fromkeys([file.parent, *homes])))
    return found


def _at(text: str, folders: list[Path]) -> Iterator[Path]:
    """What exists under this very path."""
    if text.strip("./\\~ "):
        for folder in folders:
            with suppress(OSError, ValueError, RuntimeError):
                if (path := folder / Path(text.replace("\\", "/")).expanduser()).exists():
                    yield path.resolve()


def _is_searchable(path: Path) -> bool:
    """Not the system's own folders, such as /tmp or /usr/bin."""
    return (
        path.is_dir()
        and path.parent != path.parent.parent
        and path.parts[1] not in ("usr", "proc", "sys", "dev", "Windows")
    )


def _by_name(folder: Path, is_ours: Callable[[Path], bool]) -> dict[str, list[Path]]:
    """The files below a folder, the nearest first. Code also stands under the name by which it is called."""
    named, waiting, count = defaultdict(list), deque([folder]), 0
    while waiting and count < _MOST_ENTRIES:
        with suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                count, path = count + 1, Path(entry.path)
                if entry.name.startswith((".", "__pycache__")):
                    continue
                if not entry.is_dir():
                    named[os.path.normcase(entry.name)].append(path)
                    if path.suffix.lower() in _CODE - {".py"}:
                        named[os.path.normcase(path.stem)].append(path)
                elif not (is_ours(path) or (path / "pyvenv.cfg").exists()):
                    waiting.append(path)
    return named


def _matches(text: str, named: dict[str, list[Path]]) -> list[Path]:
    if text.startswith("./"):
        return []
    name = os.path.normcase(re.split(r"[/\\]", text)[-1])
    if name in named:
        return named[name]
    stem, _, extension = name.rpartition(".")
    suffix = f".{extension.lower()}"
    is_vague = suffix in AUDIO_SUFFIXES or (suffix in _COMMON and not re.search(r"[^\W_]", stem))
    if "." not in name or not extension[:1].isalpha() or is_vague:
        return []
    # A name that is put together at run time: "model_{n}.onnx", or stem + ".onnx".
    pattern = f"*{name}" if not stem or stem[0] in "_-" else name
    return (
        [file for match in fnmatch.filter(named, pattern) for file in named[match]] if "*" in pattern else []
    )


@lru_cache(maxsize=256)
def _texts_in(file: Path, digest: str) -> set[str]:
    if file.suffix.lower() in AUDIO_SUFFIXES or file.stat().st_size > _MOST_BYTES_SEARCHED:
        return set()
    content = file.read_bytes()
    if b"\0" in content:
        return {name.decode() for name in _FILE_NAME.findall(content)}
    if file.suffix == ".py":
        with suppress(SyntaxError, ValueError):
            return {_BLANK.sub("*", text) for text in _texts_in_python(ast.parse(content))}
    text = _BLANK.sub("*", content.decode(errors="replace").replace(_OWN_FOLDER_IN_BATCH, ""))
    words = {*_WORD.findall(text), *(quoted for _, quoted in _QUOTED.findall(text))}
    return {word for word in words if re.search(r"[^\W\deE]", word)}  # Weights may be millions of numbers.


def _texts_in_python(node: ast.AST) -> Iterator[str]:
    """Its strings and imports. Comments and docstrings load nothing."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
            for part in parts:
                yield from () if isinstance(part, ast.Constant) else _texts_in_python(part)
            return
        case ast.Import(names=names):
            yield from (path for alias in names for path in _module_paths(alias.name))
        case ast.ImportFrom(module=module, names=names):
            yield from (path for alias in names for path in _module_paths(f"{module or ''}.{alias.name}"))
    for child in ast.iter_child_nodes(node):
        yield from _texts_in_python(child)


def _module_paths(name: str) -> Iterator[str]:
    parts = name.strip(".").split(".")
    for count in range(1, len(parts) + 1):
        yield from (f"./{'/'.join(parts[:count])}{ending}" for ending in (".py", "/__init__.py"))
