"""Finds the recordings in a folder, and gives each to its reader."""

import re
from pathlib import Path

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.physiology.choices import FileChoices, Modality
from earbench.physiology.formats.eyelink import read_eyelink
from earbench.physiology.formats.mne_files import read_with_mne
from earbench.physiology.formats.sample_table import read_sample_table
from earbench.physiology.formats.xdf import read_xdf
from earbench.physiology.recording import NothingToRead, Recording

_OF_MNE = (".bdf", ".edf", ".vhdr", ".fif", ".fif.gz")
_OF_XDF = (".xdf", ".xdfz")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_SUFFIXES = (*_OF_MNE, *_OF_XDF, ".asc", *_TABLES)
_EVENTS = re.compile(r"(?:(.*)[\W_])?(?:events|markers|annotations)", re.IGNORECASE)
_LATER_PART = re.compile(r"(.*)-\d+(\.fif)")


def recording_files(path: Path) -> list[Path]:
    """A file itself, or all below a folder that may hold samples."""
    if not path.exists():
        raise EarbenchError(f"There is no file or folder {path}. Check the path.")
    if path.is_file():
        header = path.with_suffix(".vhdr")
        return [header if path.suffix.lower() in (".eeg", ".vmrk") and header.exists() else path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.name.lower().endswith(_SUFFIXES) and file.is_file() and not file.name.startswith((".", "~$"))
        if not (_EVENTS.fullmatch(file.stem) and file.suffix.lower() in (".asc", *_TABLES))
        if not ((split := _LATER_PART.fullmatch(file.name)) and file.with_name(split[1] + split[2]).exists())
    ]
    if not files:
        raise EarbenchError(f"{path} holds no recording. earbench reads {listing(_SUFFIXES, most=20)}.")
    return files


def open_recordings(file: Path, modality: Modality | None, choices: FileChoices) -> list[Recording]:
    """One, or one for each stream or each start of its clock. Without a `modality`, only the markers are read."""
    name = file.name.lower()
    if name.endswith(_OF_MNE):
        return read_with_mne(file, modality, choices)
    if name.endswith(_OF_XDF):
        return read_xdf(file, modality, choices)
    if name.endswith(".asc"):
        if modality == "eeg":
            raise NothingToRead(f"{file} is an eye tracker's file. Give it as `pupil`.")
        return read_eyelink(file, _events_beside(file, (".asc",)))
    if name.endswith(_TABLES):
        return read_sample_table(file, _events_beside(file, _TABLES), modality, choices)
    raise EarbenchError(
        f"{file} is of no format that earbench reads. Export it as {listing(_SUFFIXES, most=20)}."
    )


def read_markers(path: str | Path, *, trigger: str | None = None) -> pd.DataFrame:
    """List a recording's markers, with the columns `source`, `marker` and `time_s`, on the file's own clock.

    `trigger` names a channel that holds the trigger line, if it is not called like one.
    """
    if Path(path).is_dir():
        raise EarbenchError(f"{path} is a folder. Give one recording.")
    recordings = open_recordings(recording_files(Path(path))[0], None, FileChoices(trigger=trigger))
    rows = [
        (markers.source, str(label), time_s)
        for recording in recordings
        for markers in recording.markers
        for label, time_s in zip(markers.labels, markers.time_s, strict=True)
    ]
    return pd.DataFrame(rows, columns=["source", "marker", "time_s"])


def _events_beside(file: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """`L01_events.csv` belongs to `L01.csv` and `L01_samples.csv`, and `events.csv` to all in its folder."""
    found = (
        (other, _EVENTS.fullmatch(other.stem))
        for other in sorted(file.parent.iterdir())
        if other != file and other.suffix.lower() in suffixes and not other.name.startswith(".")
    )
    return [
        other
        for other, events in found
        if events
        and (not events[1] or re.match(rf"{re.escape(events[1])}($|[\W_])", file.stem, re.IGNORECASE))
    ]
