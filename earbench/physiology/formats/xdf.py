"""XDF, as LabRecorder writes it. Each stream of the wanted kind is a recording, and all share the markers."""

import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from earbench.errors import EarbenchError, MissingExtraError, listing
from earbench.physiology.choices import FileChoices, Modality
from earbench.physiology.formats.channels import data_channels, pupil_unit, trigger_channels
from earbench.physiology.formats.trigger_line import line_markers
from earbench.physiology.recording import Markers, NothingToRead, Recording, stamped, steadied

_STAMP_STEP_S = 0.001
_SAME_RATE = 0.01


def read_xdf(file: Path, modality: Modality | None, choices: FileChoices) -> list[Recording]:
    if find_spec("pyxdf") is None:
        raise MissingExtraError(f"Reading {file.name}", "physiology")
    import pyxdf

    logging.getLogger("pyxdf").setLevel(logging.ERROR)  # Without its smoothing, it warns of every stream.
    try:
        # pyxdf's own smoothing fits one line, and so moves the stamps of a stream that drops samples.
        streams = [
            each for each in pyxdf.load_xdf(file, dejitter_timestamps=False)[0] if len(each["time_stamps"])
        ]
    except Exception as error:  # Each kind of damage fails with a type of its own.
        raise EarbenchError(f"{file} cannot be read as XDF: {error}. Copy it again.") from error
    sampled = [each for each in streams if _fact(each, "channel_format") != "string" and _is_dense(each)]
    markers = [_as_markers(each) for each in streams if not any(each is other for other in sampled)]
    times_s = [steadied(each["time_stamps"]) for each in sampled]
    lines = [
        [
            line_markers(name, time_s, stream["time_series"][:, _channels(stream).index(name)], is_own=False)
            for name in trigger_channels(_channels(stream), choices)
        ]
        for stream, time_s in zip(sampled, times_s, strict=True)
    ]
    if modality is None:
        every = [*markers, *(line for own in lines for line in own)]
        return [stamped(file, (), np.zeros(0), np.zeros((0, 0)), every)]
    recordings = []
    for stream, time_s, own in zip(sampled, times_s, lines, strict=True):
        name, names = _fact(stream, "name"), _channels(stream)
        is_eeg = _fact(stream, "type").casefold() in ("eeg", "exg")
        if name != choices.stream if choices.stream else is_eeg != (modality == "eeg"):
            continue
        try:
            data = data_channels(names, modality, choices, f"The stream '{name}' of {file}")
        except NothingToRead:
            if choices.stream or is_eeg:
                raise
            continue
        if modality == "pupil":  # Trackers stamp each picture, and may send a row for each eye in turn.
            time_s = np.maximum.accumulate(stream["time_stamps"])
        every = [*markers, *(replace(line, on_the_line=each is own) for each in lines for line in each)]
        recording = stamped(
            file, names, time_s, stream["time_series"], every, unit=pupil_unit(data[0]), part=name
        )
        nominal_hz, note = float(_fact(stream, "nominal_srate")), ""
        if nominal_hz and abs(recording.rate_hz / nominal_hz - 1) > _SAME_RATE:
            note = f"It claims {nominal_hz:g} Hz and delivers {recording.rate_hz:.1f} Hz, so it was cut by its stamps."
        recordings.append(replace(recording, channels=tuple(data), others=tuple(names), note=note))
    if not recordings:
        found = listing(f"'{_fact(each, 'name')}' ({_fact(each, 'type')})" for each in streams) or "none"
        raise NothingToRead(
            f"{file} has no stream of {'EEG' if modality == 'eeg' else 'pupil sizes'}. Those with samples are: "
            f"{found}. If one of them is, name it as stream in [physiology.{modality}], with its channels."
        )
    return recordings


def _fact(stream: dict[str, Any], key: str) -> str:
    return str(stream["info"].get(key, [""])[0] or "")


def _is_dense(stream: dict[str, Any]) -> bool:
    """Some trackers send their samples at no stated rate."""
    stamps_s = stream["time_stamps"]
    return len(stamps_s) > 1 and (
        float(_fact(stream, "nominal_srate")) > 0 or len(stamps_s) > 20 * np.ptp(stamps_s)
    )


def _channels(stream: dict[str, Any]) -> list[str]:
    count = stream["time_series"].shape[1]
    try:
        names = [str(each["label"][0]) for each in stream["info"]["desc"][0]["channels"][0]["channel"]]
    except (KeyError, IndexError, TypeError):
        names = []
    return names if len(set(names)) == len(names) == count else [f"ch{n + 1}" for n in range(count)]


def _as_markers(stream: dict[str, Any]) -> Markers:
    order = np.argsort(stream["time_stamps"], kind="stable")
    labels = np.array([row[0] if isinstance(row[0], str) else f"{row[0]:g}" for row in stream["time_series"]])
    return Markers(_fact(stream, "name"), stream["time_stamps"][order], labels[order], _STAMP_STEP_S)
