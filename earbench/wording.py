"""Small helpers for sentences that count things."""

import shlex
import sys
from subprocess import list2cmdline


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def as_typed(*words: object) -> str:
    """Words of a command, quoted for this system's shell: cmd.exe knows no single quotes."""
    return (list2cmdline if sys.platform == "win32" else shlex.join)(map(str, words))
