"""What is said in a recording, from a text file beside it."""

import re
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.stimuli.audio_files import file_beside
from earbench.text_files import read_text

_MOST_BYTES = 100_000  # several times what can be said in a file that is scored
_TIMIT_SAMPLES = re.compile(r"^0 \d{4,} ")
_TIMED_LINE = re.compile(r"(?m)^\d+[.,]\d+\t\d+[.,]\d+\t|\d -->")


def transcript_beside(recording: Path) -> str | None:
    """The words in the file that has the recording's name and the extension .txt, if there is one."""
    if not (file := file_beside(recording, (".txt", ".TXT"), "words")):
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
    return _TIMIT_SAMPLES.sub("", " ".join(text.split()))
