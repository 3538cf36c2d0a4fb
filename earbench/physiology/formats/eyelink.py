"""EyeLink's ASC export: whole, or with its events in a second file."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError
from earbench.physiology.recording import Markers, NothingToRead, Recording, stamped

_START = re.compile(rb"^START[ \t]+\d[^\n]*", re.MULTILINE)
_NO_SAMPLE = re.compile(rb"\n[^\d\n][^\n]*")
# A message may begin with the milliseconds by which it came late.
_EVENT = re.compile(rb"\n(MSG|INPUT|BUTTON)[ \t]+([\d.]+)[ \t]+(?:(?<=\s)(-?\d+) +(?=[^\d\s]))?([^\r\n]*)")
_UNIT = re.compile(rb"\nPUPIL[ \t]+(AREA|DIAMETER)")
_EYES = ("left", "right")
_STEP_S = 0.001


def read_eyelink(file: Path, beside: Sequence[Path]) -> list[Recording]:
    text = b"\n" + file.read_bytes()
    events = text if _START.search(text) else b"".join(b"\n" + each.read_bytes() for each in beside)
    starts, units = list(_START.finditer(events)), set(_UNIT.findall(events))
    if not starts:
        raise EarbenchError(
            f"{file} has no START line, so it lacks EyeLink's events. Export samples and events together, or put "
            f"the events beside it as {file.stem.removesuffix('_samples')}_events.asc."
        )
    if len(units) != 1:
        raise EarbenchError(
            f"{file} does not say PUPIL AREA or PUPIL DIAMETER, or says both. Export it again."
        )
    eyes = [[eye for eye in _EYES if eye.upper().encode() in start[0]] for start in starts]
    if events is text:
        ends = [*(start.start() for start in starts[1:]), len(text)]
        blocks = [
            _samples(text[start.end() : end], own) for start, end, own in zip(starts, ends, eyes, strict=True)
        ]
    elif all(own == eyes[0] for own in eyes):
        blocks = [_samples(text, eyes[0])]
    else:
        raise EarbenchError(f"The tracked eye changes within {file}. Export samples and events together.")
    rows = np.vstack(blocks)
    if len(rows) < 2:
        raise NothingToRead(f"{file} holds no samples. Export samples and events together.")
    if (np.diff(rows[:, 0]) < 0).any():
        raise EarbenchError(
            f"The times in {file} run backwards, as when files are joined. Give each file by itself."
        )
    found = _EVENT.findall(events)
    markers = [
        Markers(
            kind,
            np.array([(float(time_ms) - int(late_ms or 0)) / 1000 for _, time_ms, late_ms, _ in own]),
            np.array([" ".join(label.decode(errors="replace").split()) for *_, label in own]),
            _STEP_S,
            on_the_line=kind != "MSG",
        )
        for kind in ("INPUT", "BUTTON", "MSG")
        if (own := [event for event in found if event[0] == kind.encode()])
    ]
    return [
        stamped(
            file,
            _EYES,
            rows[:, 0] / 1000,
            rows[:, 1:],
            markers,
            unit="area" if b"AREA" in units else "diameter",
        )
    ]


def _samples(text: bytes, eyes: list[str]) -> np.ndarray:
    """Rows of time and both eyes' sizes. In a line, each eye has two coordinates and then its size."""
    columns, (whole, _, last) = [0, 3, 6][: 1 + len(eyes)], text.rpartition(b"\n")
    # A file that was cut short may end in half a number.
    lines = _NO_SAMPLE.sub(b"", text if len(last.split()) > columns[-1] + 1 else whole)
    if not lines.strip():
        return np.empty((0, 3))
    try:
        table = pd.read_csv(
            io.BytesIO(lines), sep=r"\s+", header=None, usecols=columns, na_values=".", dtype=float
        )
    except ValueError as error:
        raise EarbenchError(
            f"A sample's line is not as EyeLink writes it ({error}). Export the file again."
        ) from None
    return table.set_axis(["time", *eyes], axis=1).reindex(columns=["time", *_EYES]).to_numpy()
