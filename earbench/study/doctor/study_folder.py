"""Whether a folder can be trusted with listeners' data."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.session.store import Enrolment, Store
from earbench.study.doctor.diagnosis import Diagnosis

_LEAST_FREE_GB, _AMPLE_FREE_GB = 0.2, 2.0
_DEEPEST_CHARACTERS = 130
"""The longest path that earbench adds to a study's own: a listener's cached sound."""
_NETWORK_FILE_SYSTEMS = re.compile(r"nfs\d?|cifs|smb\w*|afpfs|afs|(web)?dav\w*|(fuse\.)?(sshfs|gvfsd-fuse)")
_SYNCED_FOLDER = re.compile(
    r"(onedrive|dropbox|google ?drive|icloud ?drive|nextcloud|owncloud|seafile|sciebo)\b.*"
    r"|my drive|shared drives|mobile documents|cloudstorage|box( sync)?",
    re.IGNORECASE,
)
_SYNC_MARKS = (".dropbox", ".dropbox.cache", ".stfolder", ".sync_*.db")

_Folder = partial(Diagnosis, "Folder")


def folder_diagnoses(given: Path) -> Iterator[Diagnosis]:
    """Try in a temporary subfolder what a session does there."""
    folder, named = given.resolve(), given.absolute()
    try:
        with tempfile.TemporaryDirectory(
            prefix=".doctor-", dir=folder, ignore_cleanup_errors=True
        ) as scratch:
            _store_a_note(Path(scratch))
            locks, takes_long_paths = _locks(Path(scratch)), _takes_long_paths(folder, Path(scratch))
    except (OSError, EarbenchError) as error:
        cause = getattr(error, "strerror", None) or error.__cause__ or error
        yield _Folder(
            "problem",
            f"A listener's file cannot be stored in {named}: {cause}.",
            "Ask for the right to write there, or copy the study to this computer's own disk.",
        )
        return
    yield _Folder("ok", f"A listener's file can be stored in {named}.")
    if not locks:
        yield _Folder(
            "problem",
            "Locks do not work there, so two commands could write one file at once.",
            "Copy the study to this computer's own disk.",
        )
    if not takes_long_paths:
        yield _Folder(
            "problem",
            f"Its path has {len(str(folder))} characters, which leaves too few for the files in it.",
            "Move the study to a shorter path, or have long paths turned on in Windows (LongPathsEnabled).",
        )
    if synced := _synced_top(folder):
        yield _Folder(
            "problem",
            f"It lies in {synced}, which is synchronised. That can replace a listener's file in mid-session, locks do "
            "not reach other computers, and a withdrawal does not reach the stored versions.",
            "Move the study to a folder that is not synchronised, and copy it back as a backup.",
        )
    elif _is_on_a_share(named) or _is_on_a_share(folder):
        yield _Folder(
            "note",
            "It is on a network share. If the network fails, the session stops; the stored trials are kept.",
            "Use a cable and not Wi-Fi, and do not make the folder available offline.",
        )
    yield _free_space(folder)


def _store_a_note(scratch: Path) -> None:
    Store.create(file := scratch / "pilot" / "doctor.sqlite", Enrolment(Listener("doctor")))
    with Store(file) as store:
        store.add_note("It can be written.")


def _locks(scratch: Path) -> bool:
    with suppress(OSError, NotImplementedError), FileLock(scratch / "lock", timeout=0):
        try:
            with FileLock(scratch / "lock", timeout=0):
                return False
        except Timeout:
            return True
    return False


def _takes_long_paths(folder: Path, scratch: Path) -> bool:
    with suppress(OSError):
        (scratch / ("x" * (len(str(folder)) + _DEEPEST_CHARACTERS - len(str(scratch))))).touch()
        return True
    return False


def _synced_top(folder: Path) -> Path | None:
    for place in reversed([folder, *folder.parents]):
        with suppress(OSError):
            # Dropbox keeps its settings in a folder .dropbox in the home folder, which is not synchronised.
            marks = () if place == Path.home().resolve() else _SYNC_MARKS
            if _SYNCED_FOLDER.fullmatch(place.name) or any(any(place.glob(mark)) for mark in marks):
                return place
    return None


def _is_on_a_share(folder: Path) -> bool:
    """On Windows, a resolved path names the share behind a drive's letter."""
    if str(folder).startswith("\\\\"):
        return True
    mounts = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    nearest = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return bool(nearest and _NETWORK_FILE_SYSTEMS.fullmatch(nearest.fstype))


def _free_space(folder: Path) -> Diagnosis:
    free_gb = shutil.disk_usage(folder).free / 1e9
    if free_gb >= _AMPLE_FREE_GB:
        return _Folder("ok", f"{free_gb:,.0f} GB are free.")
    return _Folder(
        "note" if free_gb >= _LEAST_FREE_GB else "problem",
        f"Only {1000 * free_gb:.0f} MB are free.",
        f"Make room for {_AMPLE_FREE_GB:g} GB. A study's folder 'cache' may be deleted between sessions.",
    )
