"""Errors that are the user's to mend, and the wording that they share."""

import json
import sys
from collections.abc import Iterable
from difflib import get_close_matches

WINDOWS_LONGEST_PATH = 259
# pesqc2 asks for NumPy 1, which earbench cannot use. Built in place, against NumPy 2, it gives the same scores.
_BUILD_PESQC2 = (
    "pip install --no-deps --no-build-isolation --use-pep517 --no-cache-dir --force-reinstall pesqc2==0.0.4"
)


class EarbenchError(Exception):
    """A refusal. The message says what is wrong, where, and what to do; commands print it and exit with 2."""


class FileInUseError(EarbenchError, OSError):
    """A file cannot be replaced while another program has it open."""


class PartlyDoneError(EarbenchError):
    """Some of the work is done and stored, and the message names the rest. Commands exit with 1."""


class MissingExtraError(EarbenchError):
    """An optional part of earbench is not installed."""

    def __init__(self, what: str, extra: str) -> None:
        super().__init__(what, extra)

    def __str__(self) -> str:
        what, extra = self.args
        return f"{what} needs the '{extra}' extra. {how_to_install(extra)}"


def how_to_install(extra: str) -> str:
    """The remedy for a missing extra, on this computer and with this Python."""
    source = _installed_from()
    run, target = (
        ("run", f"earbench[{extra}] @ {source}") if source else ("in earbench's folder, run", f".[{extra}]")
    )
    command = f'{run}: pip install "{target}"'
    if extra == "lab" and (python := python_for_psychopy()):
        launcher = f"py -{python}" if sys.platform == "win32" else f"python{python}"
        return (
            f"Its PsychoPy cannot be installed here with Python {sys.version_info[0]}.{sys.version_info[1]}. "
            f"Install Python {python}, and activate a virtual environment made with `{launcher} -m venv lab-env`. "
            f"Then {command}"
        )
    first = "Installing it takes a C compiler. " if extra in ("pesq", "pesqc2") else ""
    then = f"\nThen run: {_BUILD_PESQC2}" if extra == "pesqc2" else ""
    return f"{first}{command[0].upper()}{command[1:]}{then}"


def _installed_from() -> str:
    """The address of the wheel or the commit, as the installer noted it (PEP 610). Empty for a folder."""
    from importlib.metadata import distributions

    noted = (each.read_text("direct_url.json") for each in distributions(name="earbench"))
    origin = json.loads(next(noted, None) or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return origin["url"] if "archive_info" in origin else ""


def python_for_psychopy() -> str:
    """The Python to change to, if PsychoPy cannot be had with this one. pyproject.toml has the same rule."""
    newest = 11 if sys.platform == "win32" else 12
    return f"3.{newest}" if sys.version_info[:2] > (3, newest) else ""


def os_error_text(error: OSError) -> str:
    """Say which file the system refused, why, and what to do."""
    file, remedy = str(error.filename or ""), "Check the path, rights and free space."
    if isinstance(error, PermissionError):
        remedy = "Close it if another program has it open, and check your rights."
    elif sys.platform == "win32" and len(file) > WINDOWS_LONGEST_PATH - 12:  # The limit of a folder is lower.
        remedy = (
            "The path may be too long for Windows. Use a folder with a shorter path, or turn on long paths."
        )
    return f"{file}{': ' * bool(file)}{str(error.strerror or error).rstrip('.')}. {remedy}"


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the likely meant word, or else the choices."""
    choices = list(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {listing(choices, most=30)}." if choices else "There are none to choose from."


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names with commas, and count the rest of a long list."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
