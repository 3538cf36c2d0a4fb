"""Items whose audio lies in files, or in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.evaluation.pairs import LONGEST_S
from earbench.evaluation.scoring.items import Case, Output
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, only_file, read_audio
from earbench.stimuli.signal import Signal

Source = str | Signal | EarbenchError
"""A file's absolute path, which a worker in any folder finds; the sound itself; or why there is neither."""


def missing(role: str, name: str, place: object) -> Source:
    return EarbenchError(
        f"The {role} is missing: {place} has no partner named '{name}'. "
        "Files pair by relative name, whatever the extension, and the sounds of a dict by key."
    )


def source_among(files: list[Path]) -> Source:
    """Return an item's one file."""
    try:
        return str(only_file(files).absolute())
    except EarbenchError as error:
        return error.with_traceback(None)


@dataclass(frozen=True, slots=True)
class FileItem:
    """A reference file, and the processed file of each case. It is lean, as a batch holds very many."""

    name: str
    reference_file: Source
    cases: Sequence[Case]
    processed_files: Sequence[Source]
    in_pascals: bool = False

    @property
    def labels(self) -> Mapping[str, str | float]:
        return {}

    @property
    def recording(self) -> Path | None:
        return Path(self.reference_file) if isinstance(self.reference_file, str) else None

    def reference(self) -> Signal:
        return _read(self.reference_file)

    def output(self, case: Case) -> Output:
        return Output(_read(self.processed_files[self.cases.index(case)]), in_pascals=self.in_pascals)


def _read(source: Source) -> Signal:
    if isinstance(source, EarbenchError):
        raise source
    return (
        source if isinstance(source, Signal) else read_audio(Path(source), UNIT_FULL_SCALE_DB_SPL, LONGEST_S)
    )
