"""Reads the study file, and says where in it a fault lies."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from earbench.errors import EarbenchError
from earbench.stimuli.settings import explain
from earbench.study.definition.schema import StudyFile
from earbench.text_files import read_text

MOST_BYTES = 1_000_000
_MOST_FINDINGS = 5


def read_study_file(path: Path) -> tuple[StudyFile, str]:
    """Return the validated file and its text."""
    if not path.is_file():
        raise EarbenchError(f"There is no study file {path}. `earbench init DIR` writes one.")
    if path.stat().st_size > MOST_BYTES:
        raise EarbenchError(f"{path} is larger than {MOST_BYTES // 10**6} MB, so it is no study file.")
    text = read_text(path, "Save it as plain text with the encoding UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return StudyFile.model_validate(tomllib.loads(text), context={"folder": path.parent}), text
    except tomllib.TOMLDecodeError as error:
        raise EarbenchError(
            f"{path} is not valid TOML: {error}.\nPut text in straight quotes, write decimals with a point, "
            "and use / in paths."
        ) from error
    except ValidationError as error:
        findings = explain(error)[:_MOST_FINDINGS]
        raise EarbenchError(
            "\n".join(f"{place(path, text, keys)}: {why}" for keys, why in findings)
        ) from error


def place(path: Path, text: str, keys: Sequence[str | int]) -> str:
    """Name the file, the line as far as it can be told, and the path of keys."""
    lines, line = text.splitlines(), None
    names = []
    for key in keys:
        written = re.compile(rf"""^[^#]*(?<![\w-])["']?{re.escape(str(key))}["']?\s*[.\]=]""")
        found = next((n for n in range(line or 0, len(lines)) if written.match(lines[n])), None)
        if isinstance(key, str) and (found is not None or key == keys[-1]):
            names.append(key)
            line = line if found is None else found
    return ", ".join(filter(None, [str(path), "" if line is None else f"line {line + 1}", ".".join(names)]))
