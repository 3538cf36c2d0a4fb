"""The one way to find a processor, a metric or a test type by name: ours, a package's, or `file.py:name`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from earbench.errors import EarbenchError, suggest

_Plugin = TypeVar("_Plugin")


class InFile(NamedTuple):
    """A name in a user's file that is not imported here, as it runs in a process of its own."""

    file: Path
    name: str


@dataclass(frozen=True)
class Plugins(Generic[_Plugin]):
    """All plug-ins of one kind.

    Parameters
    ----------
    kind, group
        What one is called in messages, and the group of entry points through which a package adds one.
    built_in
        Ours by name, each itself or as `module:attribute`, which loads on first use. No package can take their names.
    must_be, fits
        What an entry point must name, in words and as a check.
    from_file
        Makes one from a user's file and a name in it.
    """

    kind: str
    group: str
    built_in: Mapping[str, _Plugin | str]
    must_be: str
    fits: Callable[[Any], bool]
    from_file: Callable[[Path, str], _Plugin]

    @cached_property
    def added(self) -> dict[str, EntryPoint]:
        """Those of installed packages."""
        return {
            entry.name: entry for entry in entry_points(group=self.group) if entry.name not in self.built_in
        }

    @property
    def names(self) -> list[str]:
        return [*self.built_in, *self.added]

    def find(self, name: str, folder: Path = Path()) -> _Plugin:
        """The file of a `file.py:name` counts from `folder`."""
        if not isinstance(name, str):
            raise EarbenchError(
                f'A {self.kind} is given by its name. Save your own in a file, and name it as "mine.py:name".'
            )
        if name in self.built_in:
            ours = self.built_in[name]
            return EntryPoint(name, ours, self.group).load() if isinstance(ours, str) else ours
        if is_in_file(name):
            return self.from_file(*file_and_name(name, folder))
        if name not in self.added:
            raise EarbenchError(f"There is no {self.kind} '{name}'. {suggest(name, self.names)}")
        entry = self.added[name]
        try:
            found = entry.load()
        except Exception as error:
            raise EarbenchError(
                f"The {self.kind} '{name}' ({entry.value}) failed to load: {error}. Reinstall its package."
            ) from error
        if not self.fits(found):
            raise EarbenchError(f"The entry point '{name}' ({entry.value}) must name {self.must_be}.")
        return found

    def provider(self, name: str) -> str:
        """The name and version of the package that adds it; empty for any other."""
        package = None if name in self.built_in or name not in self.added else self.added[name].dist
        return f"{package.name} {package.version}" if package else ""


def is_in_file(name: str) -> bool:
    return ":" in name or name.endswith(".py")


def file_and_name(given: str, folder: Path) -> tuple[Path, str]:
    """Split `file.py:name`, and refuse a file that is not there."""
    path, _, name = given.rpartition(":")
    file = (folder / Path(path.replace("\\", "/")).expanduser()).absolute()
    if not (path.endswith(".py") and name and file.is_file()):
        raise EarbenchError(
            f"there is no file for '{given}'. Write \"file.py:name\", with the path from {folder.absolute()}."
        )
    return file, name
