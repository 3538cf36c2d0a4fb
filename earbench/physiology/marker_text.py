"""The text of earbench's LSL markers. It ties a marker to a stored onset, and names nobody."""

import re

_TEXT = re.compile(r"earbench sound_onset sitting=(\w+) time_s=(-?\d+\.\d+)")


def marker_text(marker_id: str, time_s: float) -> str:
    return f"earbench sound_onset sitting={marker_id} time_s={time_s:.6f}"


def onset_in(text: str) -> tuple[str, float] | None:
    """The sitting's marker ID and the stored time, if it is such a text."""
    found = _TEXT.fullmatch(text)
    return (found[1], float(found[2])) if found else None
