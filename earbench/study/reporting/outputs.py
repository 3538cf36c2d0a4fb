"""Keeps track of the reports and exports that were written, so that a withdrawal can reach them.

Each has a tag in its folder, which says what it holds and moves with it. The study lists where it wrote them.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from earbench.errors import EarbenchError, listing
from earbench.evaluation.batch.scores_file import listeners_in
from earbench.files import refuse_if_in_use, write_whole
from earbench.listening.session.panel import code_for
from earbench.progress import say
from earbench.study.definition.study import Study
from earbench.study.listeners.in_use import taking_turns, unless_read_only, using_listeners

_TAGS = {f".earbench-{kind}.json": kind for kind in ("report", "export", "rendering")}
_MEASURED = ".measured"
_LOST = "lost"
"""The key of an empty entry, which says that the list was once damaged."""


class _Output(BaseModel):
    """`study` and `listeners` are codes. Only the list has `folder`, and `beside`, the way there from the study."""

    files: list[str]
    listeners: list[str]
    id: str = ""
    study: str = ""
    folder: str = ""
    beside: str = ""

    def holds(self, names: Iterable[str]) -> bool:
        return not set(map(code_for, names)).isdisjoint(self.listeners)


_REGISTER = TypeAdapter(dict[str, _Output])


def unfinished_folder(study: Study) -> Path:
    """Where outputs are put together, and so where a killed command leaves them."""
    return study.cache / "unfinished"


@contextmanager
def writing_output(
    study: Study, folder: Path, listeners: Iterable[Path], *, others: Iterable[str] = (), kind: str = "export"
) -> Iterator[Path]:
    """Give an empty folder to write into; its files then replace the earlier ones in `folder`.

    `listeners` are the files of those whose data it holds, and `others` the IDs of any more people in it.
    A file that this study did not write is never replaced.
    """
    files = list(listeners)
    with using_listeners(study), _scratch(study) as scratch:
        if not all(file.exists() for file in files):
            raise EarbenchError(
                "A listener has just withdrawn, so nothing was written. Run the command again."
            )
        yield scratch
        written = sorted(
            file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file()
        )
        people = [f"{file.parent.name}/{file.stem}" for file in files]
        people += [*others, *listeners_in(scratch / study.scores_file.name)]
        output = _Output(
            files=[name for name in written if (folder / name).resolve() != study.scores_file.resolve()],
            listeners=sorted(set(map(code_for, people))),
            id=uuid.uuid4().hex,
            study=_code_of(study),
        )
        with taking_turns(study):
            _make_way(study, folder, "report" if "report.html" in written else kind, output)
            for name in output.files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(scratch / name, folder / name)


def remove_outputs_with(
    study: Study, names: list[str], nearby: Iterable[Path]
) -> tuple[list[Path], list[Path], list[OSError]]:
    """Delete every report and export that holds one of the `names`, as `POOL/ID` or `ID`.

    `nearby` are the study's files, among which the tags of moved ones are found.
    Returns the folders that were cleared, those that were not found, and what could not be deleted.
    """
    register = _read_register(study)
    found = {
        (file.parent.resolve(), _TAGS[file.name]): output
        for file in nearby
        if file.name in _TAGS
        and (output := _read_tag(file))
        and _is_ours(study, register, file.parent, output)
    }
    missing, failures = [], []
    places: dict[str, set[tuple[Path, str]]] = {}
    for key, entry in register.items():
        kind = key.partition(" ")[0]
        there = {
            (folder, kind): output
            for folder in _folders_of(study, entry)
            if (output := _output_in(study, register, folder, kind))
        }
        found |= there
        # One that was renamed has the same tag under another name.
        places[key] = set(there) or {place for place, one in found.items() if entry.id and one.id == entry.id}
        if entry.holds(names) and not places[key]:
            missing.append(study.workspace / entry.folder)
    cleared = []
    for place, output in found.items():
        try:
            if output.holds(names):
                _remove(*place, output)
                cleared.append(place)
        except OSError as error:
            failures.append(error)
    if register:
        _write_register(
            study, {k: v for k, v in register.items() if not (places[k] and places[k] <= {*cleared})}
        )
    return list(dict.fromkeys(folder for folder, _ in cleared)), missing, failures


def note_measured(study: Study) -> None:
    with unless_read_only():
        (study.workspace / _MEASURED).touch()


def has_measured(study: Study) -> bool:
    """Whether `measure` has run. Release 0.1.0 showed that only by its results in the cache."""
    if in_cache := any(study.cache.glob("measurements/*.gain.json")):
        note_measured(study)
    return in_cache or (study.workspace / _MEASURED).exists()


def lost_track_of_outputs(study: Study) -> bool:
    return _LOST in _read_register(study)


@contextmanager
def _scratch(study: Study) -> Iterator[Path]:
    with ExitStack() as stack:
        scratch = None
        with unless_read_only():
            unfinished_folder(study).mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(prefix="earbench-", dir=unfinished_folder(study))
        yield Path(stack.enter_context(scratch or tempfile.TemporaryDirectory(prefix="earbench-")))


def _make_way(study: Study, folder: Path, kind: str, output: _Output) -> None:
    """Take the earlier output away, and note the new one before any of its files is there."""
    register, place, workspace = _read_register(study), folder.resolve(), study.workspace.resolve()
    earlier = {each: _output_in(study, register, place, each) for each in _TAGS.values()}
    ours = {name for one in earlier.values() if one for name in one.files}
    if others := [name for name in output.files if name not in ours and (folder / name).exists()]:
        raise EarbenchError(
            f"{folder} holds {listing(others, most=3)}, which this study did not write and would "
            "overwrite. Choose another `out`, or move what is there."
        )
    # A report and an export may share a folder, so only files of the same kind are stale.
    stale = earlier[kind]
    refuse_if_in_use(folder / name for name in ours & {*output.files, *(stale.files if stale else ())})
    if stale:
        _remove(folder, kind, stale)
    write_whole(_tag(folder, kind), output.model_dump_json(exclude_defaults=True))
    key = (place.relative_to(workspace) if place.is_relative_to(workspace) else place).as_posix()
    beside = Path(os.path.relpath(place, workspace)).as_posix() if place.anchor == workspace.anchor else key
    register = {
        name: entry
        for name, entry in register.items()
        if not (name.startswith(kind) and place in _folders_of(study, entry))
    }
    register[f"{kind} {key}"] = output.model_copy(update={"folder": key, "beside": beside})
    with unless_read_only():
        _write_register(study, register)
        return
    if output.listeners and not place.is_relative_to(workspace):
        say(
            f"The study is read-only and cannot note this {kind}. If a listener withdraws, delete it yourself."
        )


def _output_in(study: Study, register: dict[str, _Output], folder: Path, kind: str) -> _Output | None:
    """What this study has written into a folder. Without a sound tag, the list's word counts while a file is there."""
    if output := _read_tag(_tag(folder, kind)):
        return output if _is_ours(study, register, folder, output) else None
    for key, entry in register.items():
        places = (
            _folders_of(study, entry)
            if _tag(folder, kind).exists()
            else {(study.workspace / entry.folder).resolve()}
        )
        is_listed = key.startswith(kind) and folder in places
        if is_listed and any((folder / name).exists() for name in entry.files):
            return entry
    return None


def _is_ours(study: Study, register: dict[str, _Output], folder: Path, output: _Output) -> bool:
    """A study's code changes when it moves. Its list keeps the earlier ones, unless that is lost too."""
    if output.study in {_code_of(study), *(entry.study for entry in register.values())}:
        return True
    is_inside = folder.resolve().is_relative_to(study.workspace.resolve())
    return is_inside and output.study.partition(" ")[2] == study.path.name


def _code_of(study: Study) -> str:
    return f"{code_for(str(study.workspace.resolve()))} {study.path.name}"


def _folders_of(study: Study, entry: _Output) -> set[Path]:
    """Where it was written, and where it is if it has moved with the study."""
    return {(study.workspace / way).resolve() for way in (entry.folder, entry.beside) if way}


def _tag(folder: Path, kind: str) -> Path:
    return folder / f".earbench-{kind}.json"


def _read_tag(file: Path) -> _Output | None:
    with suppress(OSError, ValueError):
        return _Output.model_validate_json(file.read_bytes())
    return None


def _register_file(study: Study) -> Path:
    """Not in data/, where copying from another booth would replace it."""
    return study.workspace / ".outputs.json"


def _read_register(study: Study) -> dict[str, _Output]:
    try:
        register = _REGISTER.validate_json(_register_file(study).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        return {_LOST: _Output(files=[], listeners=[])}
    for entry in register.values():  # Release 0.1.0 stored the names themselves.
        entry.listeners = [code_for(name) if "/" in name else name for name in entry.listeners]
    return register


def _write_register(study: Study, register: dict[str, _Output]) -> None:
    write_whole(_register_file(study), _REGISTER.dump_json(register, indent=1))


def _remove(folder: Path, kind: str, output: _Output) -> None:
    """The tag goes last, so that a removal that is cut short can be done again."""
    for name in map(Path, output.files):
        if not name.anchor and ".." not in name.parts:
            (folder / name).unlink(missing_ok=True)
            for parent in name.parents[:-1]:
                with suppress(OSError):  # It holds other files.
                    (folder / parent).rmdir()
    _tag(folder, kind).unlink(missing_ok=True)
