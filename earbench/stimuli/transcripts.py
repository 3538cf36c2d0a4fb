"""What is said in a recording, from a text file beside it."""

import re
from functools import lru_cache
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.stimuli.audio_files import AUDIO_SUFFIXES, file_beside
from earbench.text_files import read_text

_MOST_BYTES = 100_000  # several times what can be said in a file that is scored
_NUMBERS_BEFORE = re.compile(r"^(0 \d{4,}|\d+-\d+-\d{4}) ")  # TIMIT's samples, or LibriSpeech's name
_TIMED_LINE = re.compile(r"(?m)^\d+[.,]\d+\t\d+[.,]\d+\t|\d -->")


def transcript_beside(recording: Path) -> str | None:
    """The words in the file that has the recording's name and the extension .txt, if there is one."""
    if not (file := _file_of(recording)):
        if other := _a_transcript_in(recording.parent, recording.parent.stat().st_mtime_ns):
            raise EarbenchError(
                f"{recording} has no transcript, though {other.name} lies beside it. Rates with and without one "
                f"are not comparable. Write {recording.stem}.txt, or remove all transcripts."
            )
        return None
    if file.stat().st_size > _MOST_BYTES:
        raise EarbenchError(
            f"{file} is larger than {_MOST_BYTES // 1000} kB. Keep only the spoken words in it."
        )
    text = read_text(file, "Save it with the encoding UTF-8.")
    if _TIMED_LINE.search(text):
        raise EarbenchError(
            f"{file} holds times, as labels or subtitles do. Keep only the spoken words in it."
        )
    return _NUMBERS_BEFORE.sub("", " ".join(text.split()))


@lru_cache(64)
def _a_transcript_in(folder: Path, _changed_ns: int) -> Path | None:
    recordings = (file for file in sorted(folder.iterdir()) if file.suffix.lower() in AUDIO_SUFFIXES)
    return next(filter(None, map(_file_of, recordings)), None)


def _file_of(recording: Path) -> Path | None:
    return file_beside(recording, (".txt", ".TXT"), "words")
