"""Users' text files. They are Unicode, as nothing in a file tells one legacy code page from another."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from earbench.errors import EarbenchError


def read_text(path: Path, advice: str) -> str:
    """Read UTF-8, or UTF-16 with its mark. `advice` tells the user how to save any other file."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise EarbenchError(f"{path} cannot be opened: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        if b"\0" not in data:
            line = len(error.object[: error.end].splitlines())
            raise EarbenchError(
                f"{path}, line {line}: the text is not UTF-8, so its letters would be misread. {advice}"
            ) from None
    else:
        if "\0" not in text:
            return text
    raise EarbenchError(f"{path} is another kind of file than UTF-8 text. {advice}")
