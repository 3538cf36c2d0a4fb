"""What the doctor finds."""

import re
import textwrap
from dataclasses import dataclass
from typing import Literal

State = Literal["ok", "note", "problem"]

_INDENT = 18
_WIDTH = 100


@dataclass(frozen=True)
class Diagnosis:
    """One line of a check-up.

    Attributes
    ----------
    subject
        "Python", "Extras", "Sound", "Display" or "Folder".
    state
        "ok"; "note" for what may matter to you; "problem" for what stops a session or endangers its data.
    found, remedy
        What is so, and what to do about it. Only "ok" has no remedy.
    """

    subject: str
    state: State
    found: str
    remedy: str = ""

    def __str__(self) -> str:
        lines = [
            line
            for text in f"{self.found}\n{self.remedy}".splitlines()
            # A command gets a line of its own, to be copied.
            for part in re.sub(r"\b([Rr]un:) ", r"\1\n  ", text).splitlines()
            for line in ([part] if part.startswith("  pip ") else _wrapped(part))
        ]
        heading = f"{self.subject:9}{self.state.upper() if self.state == 'problem' else self.state}"
        return heading.ljust(_INDENT) + f"\n{' ' * _INDENT}".join(lines)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH - _INDENT, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True, repr=False)
class Checkup:
    """All that `doctor` found. It prints as the command does."""

    diagnoses: tuple[Diagnosis, ...]

    @property
    def problems(self) -> list[Diagnosis]:
        """What must be mended before a session."""
        return [each for each in self.diagnoses if each.state == "problem"]

    def __repr__(self) -> str:
        subjects = ", ".join(dict.fromkeys(each.subject for each in self.problems))
        verdict = f"Not ready for a session. Mend: {subjects}." if subjects else "Ready for a session."
        return "\n".join([*map(str, self.diagnoses), "", verdict])
