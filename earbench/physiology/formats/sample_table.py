"""Tables with a row per sample and named columns, as Tobii's and Pupil Labs' programs export them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.physiology.choices import FileChoices, Modality
from earbench.physiology.formats.channels import (
    data_channels,
    named,
    pupil_unit,
    reference_channels,
    trigger_channels,
)
from earbench.physiology.formats.trigger_line import line_markers
from earbench.physiology.recording import Markers, NothingToRead, Recording, stamped, steadied
from earbench.tables import folded, numbers, optional_column, read_long_table, share_of_numbers
from earbench.wording import counted

_TIME = re.compile(
    r"(recording_|pupil_|device_|system_|eyetracker_)?(time_?stamps?|times?|t|ms|seconds?)(_?[\[(]?(?P<unit>\w+)[\])]?)?"
)
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_EXPECTED = ("time", "time_s", "time_ms", "timestamp", "recording timestamp", "trigger", "marker", "pupil")
_QUALITY = re.compile(r"valid|confidence")
_LABEL = ("name", "label", "event", "marker", "trigger", "message", "value", "code", "type")
_LEAST_CONFIDENCE = 0.8
_RESTART_S = 1.0
_LONGEST_BURST_S = 1.0


def read_sample_table(
    file: Path, beside: Sequence[Path], modality: Modality | None, choices: FileChoices
) -> list[Recording]:
    """Where the time starts again, so does a recording."""

    def wanted(names: list[str]) -> list[str]:
        data = data_channels(names, modality, choices, file) if modality else []
        quality = [
            name for name in names if _QUALITY.search(folded(name)) or folded(name) in ("eye", "eye_id")
        ]
        lines, references = trigger_channels(names, choices), reference_channels(names, choices, file)
        return [*data, _time_column(names, choices, file), *lines, *references, *quality]

    table = read_long_table(file, wanted, expect=(*_EXPECTED, *choices.channels))
    names = list(table.columns)
    time = _time_column(names, choices, file)
    table = table[numbers(table, time).notna()]
    if len(table) < 2:
        raise NothingToRead(f"{file} has no samples.")
    times = numbers(table, time).to_numpy()
    _refuse_rounded(times, time, file)
    unit_s = _unit_s(time) or _fitting_unit_s(times, file)
    of_events = [markers for each in beside for markers in _events(each, unit_s)]
    data = data_channels(names, modality, choices, file) if modality else []
    recordings, starts = [], [0, *np.flatnonzero(np.diff(times) * unit_s < -_RESTART_S) + 1, len(times)]
    for number, (start, stop) in enumerate(pairwise(starts), 1):
        order = start + np.argsort(times[start:stop], kind="stable")
        rows, time_s = table.iloc[order], times[order] * unit_s
        time_s = steadied(time_s) if modality == "eeg" and len(time_s) > 1 else time_s
        markers = [_markers(rows, name, time_s) for name in trigger_channels(names, choices)]
        columns = _eyes(rows, data) if modality == "pupil" else {}
        channels = tuple(columns or data)
        for name in () if columns else (*data, *reference_channels(names, choices, file)):
            columns[name] = numbers(rows, name).to_numpy()
        samples = np.array(list(columns.values())).T
        part = f"part {number}" * (len(starts) > 2)
        unit = pupil_unit(data[0]) if data else None
        recording = stamped(
            file, list(columns), time_s, samples, [*markers, *of_events], unit=unit, part=part
        )
        recordings.append(replace(recording, channels=channels, others=tuple(columns)))
    return recordings


def _time_column(names: list[str], choices: FileChoices, file: Path) -> str:
    if choices.time:
        return named(names, [choices.time], file)[0]
    for name in names:
        if (found := _TIME.fullmatch(folded(name))) and found["unit"] in (None, *_SECONDS):
            return name
    raise EarbenchError(
        f"{file} has no column of times among {listing(names, most=12)}. Call it time_s or time_ms, or name it as "
        "time in the study's [physiology.eeg] or [physiology.pupil]."
    )


def _unit_s(column: str) -> float | None:
    return _SECONDS.get(re.findall(r"[^\W_]+", column.casefold())[-1])


def _refuse_rounded(times: np.ndarray, column: str, file: Path) -> None:
    """Stamps that come in bursts repeat too, but only for a moment."""
    steps = np.diff(times)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
    if np.mean(steps == 0) > 0.9 and step * (_unit_s(column) or _SECONDS["us"]) >= _LONGEST_BURST_S:
        raise EarbenchError(
            f"{file} has only {counted(len(np.unique(times)), 'distinct time')} in the {len(times):,} rows of "
            f"'{column}'. They have been rounded, as a spreadsheet does when it saves 1.70E+12. Give the "
            "recorder's own export."
        )


def _fitting_unit_s(times: np.ndarray, file: Path) -> float:
    """Only one unit gives a rate from 8 Hz to 8 kHz. If it were wrong, no markers would match."""
    steps = np.diff(times)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
    for unit_s in _SECONDS.values():
        if 1 / 8000 <= step * unit_s < 1 / 8:
            return unit_s
    raise NothingToRead(f"{file} has a row every {step:g}, which is no rate of samples in any unit of time.")


def _markers(rows: pd.DataFrame, column: str, time_s: np.ndarray) -> Markers:
    if not share_of_numbers(rows, column) < 1:
        return line_markers(column, time_s, numbers(rows, column).to_numpy())
    labels = rows[column].to_numpy(dtype=str)
    is_new = (labels != "") & (labels != np.r_[[""], labels[:-1]])
    return Markers(
        column, time_s[is_new], labels[is_new], float(np.median(np.diff(time_s))), on_the_line=True
    )


def _eyes(rows: pd.DataFrame, columns: list[str]) -> dict[str, np.ndarray]:
    """Each eye's sizes, with 0 where the tracker has no trust in them, and NaN in the rows of the other eye."""
    sizes = {}
    for column in columns:
        size = numbers(rows, column).to_numpy(copy=True)
        sides = {side for side in ("left", "right") if side in column.casefold()}
        for name in rows.columns:
            if _QUALITY.search(folded(name)) and sides == {
                s for s in ("left", "right") if s in name.casefold()
            }:
                if "confidence" in folded(name):
                    size[(numbers(rows, name) < _LEAST_CONFIDENCE).to_numpy() & np.isfinite(size)] = 0
                else:  # Validity in numbers is not read: 0 is the best in one program, and the worst in another.
                    size[rows[name].astype(str).str.casefold().isin(["invalid", "false"]).to_numpy()] = 0
        sizes[column] = size
    if len(columns) == 1 and (eye := optional_column(rows, "eye", "eye_id")):
        return {f"eye {own}": np.where(rows[eye] == own, size, np.nan) for own in rows[eye].dropna().unique()}
    return sizes


def _events(file: Path, unit_s: float) -> list[Markers]:
    """A second table on the same clock, with a row per marker."""
    table = read_long_table(file, lambda names: names, expect=(*_EXPECTED, *_LABEL))
    time = _time_column(list(table.columns), FileChoices(), file)
    table = table[numbers(table, time).notna()]
    label = optional_column(table, *_LABEL)
    labels = table[label].to_numpy(dtype=str) if label else np.full(len(table), "marker")
    time_s = numbers(table, time).to_numpy() * (_unit_s(time) or unit_s)
    return [Markers(file.name, time_s, labels, 0.001)]
