"""What a user's algorithm is: the content of all that it loads."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import earbench
from earbench.errors import EarbenchError
from earbench.files import digest_of
from earbench.stimuli.users_code.guest import PACKAGE_FOLDERS, STANDARD_LIBRARY

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/share/", *STANDARD_LIBRARY)
_WINDOWS = os.environ.get("SYSTEMROOT", "C:\\Windows").lower() + "\\"
_EARBENCH = str(Path(earbench.__file__).parent / "_")[:-1]


@dataclass(frozen=True)
class Identity:
    """What trying an algorithm on one scene has shown.

    `files` has the digest of each file of the user's own, by path, and `packages` one digest for each
    installed package. `output` is the hash of its output, which shows the changes that no file does; it is
    empty if the output differs from run to run. `refusal` says why the algorithm is not to be tried again.
    """

    files: Mapping[str, str] = field(default_factory=dict)
    packages: Mapping[str, str] = field(default_factory=dict)
    output: str = ""
    refusal: str = ""

    @cached_property
    def files_by_name(self) -> dict[str, str]:
        """Not by place, so that a study can move to another booth."""
        return _joined((Path(path).name, digest) for path, digest in self.files.items())

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(repr([self.files_by_name, self.packages, self.output]).encode()).hexdigest()

    def check(self) -> None:
        """Refuse to go on with what may be another algorithm than the one that the command began with."""
        if self.refusal:
            raise EarbenchError(self.refusal)
        if file := first_changed(self.files):
            raise EarbenchError(f"{file} changed while this command was running. Start the command again.")


def digests(paths: Iterable[str | Path]) -> dict[str, str]:
    """By path, for those that are files and can be read."""
    found = {}
    for path in paths:
        with suppress(OSError):
            if Path(path).is_file():
                found[str(path)] = digest_of(Path(path))
    return found


def first_changed(files: Mapping[str, str]) -> str | None:
    present = digests(files)
    return next((path for path, digest in files.items() if present.get(path) != digest), None)


def users_own(paths: Iterable[str]) -> list[str]:
    """Leave out what belongs to the system, to Python, to an installed package or to earbench."""
    others = (*_SYSTEM, *PACKAGE_FOLDERS, _EARBENCH)
    return [
        path
        for path in paths
        if not (path.startswith(others) or path.lower().startswith(_WINDOWS) or _is_bookkeeping(path))
    ]


def package_digests(paths: Iterable[str]) -> dict[str, str]:
    """For each installed package, one digest of those of its files that are among `paths`."""
    return _joined(
        (Path(path).relative_to(folder).parts[0].partition(".")[0], digest)
        for folder in dict.fromkeys(PACKAGE_FOLDERS)
        for path, digest in digests(
            p for p in paths if p.startswith(folder) and not (p.startswith(_EARBENCH) or _is_bookkeeping(p))
        ).items()
    )


def _is_bookkeeping(path: str) -> bool:
    return any(part in path for part in ("__pycache__", ".dist-info", ".egg-info"))


def _joined(named: Iterable[tuple[str, str]]) -> dict[str, str]:
    by_name = defaultdict(list)
    for name, digest in sorted(named):
        by_name[name].append(digest)
    return {name: hashlib.sha256("".join(each).encode()).hexdigest() for name, each in by_name.items()}
