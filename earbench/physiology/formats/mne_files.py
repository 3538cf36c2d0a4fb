"""BDF, EDF, BrainVision and FIF, through MNE. Samples stay on the disk until a trial needs them."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError, MissingExtraError
from earbench.physiology.choices import FileChoices, Modality
from earbench.physiology.formats.channels import data_channels, pupil_unit, trigger_channels
from earbench.physiology.formats.trigger_line import line_markers
from earbench.physiology.recording import Markers, NothingToRead, Recording

_READERS = {".bdf": "bdf", ".edf": "edf", ".vhdr": "brainvision", ".fif": "fif", ".gz": "fif"}
_BREAK = re.compile("boundary|new segment|acq_skip", re.IGNORECASE)
_CODE_BITS, _NEW_EPOCH_BIT = 0xFFFF, 0x10000


def read_with_mne(file: Path, modality: Modality | None, choices: FileChoices) -> list[Recording]:
    kind = _READERS[file.suffix.lower()]
    if kind in ("edf", "bdf"):
        _check_header(file)
    if find_spec("mne") is None:
        raise MissingExtraError(f"Reading {file.name}", "physiology")
    import mne

    try:
        options = (
            {"encoding": "latin1"} if kind in ("edf", "bdf") else {}
        )  # It takes any byte, and markers are ASCII.
        raw = getattr(mne.io, f"read_raw_{kind}")(file, verbose="critical", **options)
    except Exception as error:  # Each kind of damage fails with a type of its own.
        advice = " Its .vmrk and .eeg files must lie beside it, under the names that it gives."
        raise EarbenchError(
            f"{file} cannot be read: {str(error).rstrip('.') or 'it is damaged'}.{advice * (kind == 'brainvision')} "
            "Copy or export it again."
        ) from error
    if raw.n_times < 2:
        raise EarbenchError(f"{file} holds no samples. Copy or export it again.")

    def read(channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        try:
            return raw.get_data(
                [raw.ch_names.index(name) for name in channels], start, stop, verbose="critical"
            ).T
        except (OSError, ValueError, RuntimeError) as error:
            raise EarbenchError(f"{file} is damaged or cut short ({error}). Copy it again.") from error

    rate_hz, notes, types = raw.info["sfreq"], raw.annotations, raw.get_channel_types()
    time_s, starts_s = np.arange(raw.n_times) / rate_hz, notes.onset - raw.first_time
    labels = np.array(list(notes.description), dtype=str)
    is_break = np.array([bool(_BREAK.search(label)) for label in labels], bool)
    is_bad = np.char.startswith(np.char.lower(labels), "bad") & ~is_break
    breaks_s = [starts_s[is_break], (starts_s + notes.duration)[is_break]]
    is_marker = ~(is_break | is_bad)
    markers = [Markers("annotations", starts_s[is_marker], labels[is_marker], 1 / rate_hz, on_the_line=True)]
    lines = trigger_channels(raw.ch_names, choices)
    for name, values in zip(lines, read(lines, 0, raw.n_times).T if lines else (), strict=True):
        if kind == "bdf" and name.casefold() == "status":
            # Above the code, BioSemi reports the amplifier's state.
            status = values.astype(int)
            breaks_s.append(time_s[1:][np.diff(status & _NEW_EPOCH_BIT) > 0])
            values = status & _CODE_BITS
        markers.append(line_markers(name, time_s, values))
    usable = [
        name for name, own in zip(raw.ch_names, types, strict=True) if own == "eeg" or modality != "eeg"
    ]
    data = (
        data_channels(raw.ch_names if choices.channels else usable, modality, choices, file)
        if modality
        else []
    )
    return [
        Recording(
            file=file,
            channels=tuple(data),
            time_s=time_s,
            rate_hz=rate_hz,
            read=read,
            markers=markers,
            breaks_s=np.unique([each for each in np.concatenate(breaks_s) if each > 1 / rate_hz]),
            marked_bad=tuple(raw.info["bads"]),
            bad_spans_s=np.c_[starts_s, starts_s + notes.duration][is_bad],
            unit=pupil_unit(data[0]) if data else None,
            others=tuple(raw.ch_names),
        )
    ]


def _check_header(file: Path) -> None:
    with file.open("rb") as stream:
        header = stream.read(256)
        if header.startswith(b"SR_RESEARCH"):
            raise NothingToRead(f"{file} is EyeLink's own binary format. Convert it to ASC with edf2asc.")
        if header[195:197] != b"+D":
            return
        # MNE would join the records end to end, and leave the markers at their true times.
        try:
            first, count, record_s = int(header[184:192]), int(header[236:244]), float(header[244:252])
            size, starts_s = (file.stat().st_size - first) // count, []
            for record in (0, count - 1):
                stream.seek(first + record * size)
                starts_s.append(float(re.findall(rb"\+([\d.]+)\x14\x14", stream.read(size))[0]))
            if abs(starts_s[1] - starts_s[0] - (count - 1) * record_s) < 1e-3:
                return
        except (ValueError, IndexError, ZeroDivisionError, OSError):
            pass
    raise EarbenchError(
        f"{file} has gaps between its records (EDF+D). Export each part as a file of its own."
    )
