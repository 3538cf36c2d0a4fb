"""Takes for another player, and recordings from another recorder."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile

from earbench.errors import EarbenchError, suggest
from earbench.evaluation.inversion.series_snr import check_recording
from earbench.evaluation.inversion.take_series import searchable
from earbench.listening.calibration.probe import probe
from earbench.listening.playback.gate import Gate
from earbench.progress import with_progress
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL, find_audio, read_audio
from earbench.stimuli.signal import Signal, pascals_at
from earbench.stimuli.spatial.directions import in_degrees
from earbench.study.definition.study import Study
from earbench.study.manikin.played_takes import file_name
from earbench.study.manikin.slots import Slot

_HEADROOM_DB = 35
_CALIBRATION_DB_SPL = 70.0
_CALIBRATION_S = 5
_INSTRUCTIONS = """\
Takes for a manikin: {title}

1. Wire the files' channels to the loudspeakers (0 is ahead, 90 is left; a pair is azimuth and elevation):
{channels}
2. Play calibration.wav, with a sound level meter at the centre and the manikin away. Each loudspeaker
   sounds for {calibration_s} s in turn. Set each to read {calibration_db_spl:g} dB SPL.
   In all files, a digital RMS of 1 then stands for {full_scale_db_spl:g} dB SPL.
3. For each folder in "recordings", fit what it says below, and record every file in "takes" whole:
   left ear, then right ear, without automatic gain. Start the recorder first. Stop it after the
   burst of noise that follows the last silence. The recordings may have any names.
{devices}
4. Run: earbench manikin "{study}" --import "{recordings}"
"""


def export_takes(study: Study, slots: Sequence[Slot], out: Path, full_scale_db_spl: float | None) -> None:
    """Write each series as one file, a calibration signal, instructions, and a folder for each condition."""
    if out.exists() and any(out.iterdir()):
        raise EarbenchError(f"{out} is not empty, and its files might be lost. Choose a new folder.")
    all_takes = {slot.takes.file_name: slot.takes for slot in slots}
    if full_scale_db_spl is None:
        loudest_db_spl = max(takes.speech_db_spl + max(-takes.snr_db, 0) for takes in all_takes.values())
        full_scale_db_spl = max(loudest_db_spl + _HEADROOM_DB, 90)
    if not 90 <= full_scale_db_spl <= 150:
        raise EarbenchError(f"`full_scale_db_spl` is {full_scale_db_spl:g}. Give 90 to 150.")
    listening, outputs_deg = study.file.listening, slots[0].takes.outputs_deg
    # No dose is counted for a file, but the ceiling holds.
    gate = Gate(
        listening.rate_hz,
        (full_scale_db_spl,) * len(outputs_deg),
        equaliser=None,
        ceiling_db_spl=listening.ceiling_db_spl,
        is_calibrated=False,
        listener_sets_volume=False,
        ear_count=0,
    )
    level_db_spl = min(_CALIBRATION_DB_SPL, listening.ceiling_db_spl - 5)
    folders = {file_name(slot.condition): slot.device for slot in slots}
    instructions = _INSTRUCTIONS.format(
        title=study.file.title,
        channels="\n".join(f"     channel {n}: {in_degrees(deg)}" for n, deg in enumerate(outputs_deg, 1)),
        calibration_s=_CALIBRATION_S,
        calibration_db_spl=level_db_spl,
        full_scale_db_spl=full_scale_db_spl,
        devices="\n".join(f"     {folder}: {device}" for folder, device in folders.items()),
        study=study.path,
        recordings=out / "recordings",
    )
    out.mkdir(parents=True, exist_ok=True)
    # A refusal halfway leaves the folder empty.
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        for name, takes in with_progress(all_takes.items(), "Writing takes"):
            _write(Path(scratch, "takes", name), takes.parts(), gate)
        probes = (_probe(level_db_spl, channel, len(outputs_deg)) for channel in range(len(outputs_deg)))
        _write(Path(scratch, "calibration.wav"), probes, gate)
        for written in Path(scratch).iterdir():
            shutil.move(written, out)
    for folder in folders:
        (out / "recordings" / folder).mkdir(parents=True)
    (out / "instructions.txt").write_text(instructions, encoding="utf-8")


def import_recordings(
    slots: Sequence[Slot],
    chosen: Sequence[Slot],
    folder: Path,
    channels: Sequence[int] | None,
    again: bool,
    keep: Callable[[Slot, Signal, str], None],
) -> list[str]:
    """Hand each new recording below `folder` to `keep`, and return why the others were refused.

    A file's folder names its condition. Which series it holds is told by its sound.
    """
    conditions = {file_name(slot.condition).casefold(): slot.condition for slot in slots}
    refusals = []
    files_of: dict[Slot, list[Path]] = defaultdict(list)
    for file in (file for files in find_audio(folder).values() for file in files):
        try:
            if (condition := conditions.get(file.parent.name.casefold())) is None:
                advice = suggest(file.parent.name, map(file_name, conditions.values()))
                raise EarbenchError(f"it must lie in a folder named after its condition. {advice}")
            if wanted := [slot for slot in chosen if slot.condition == condition]:
                for slot in _held(_read(file, channels), wanted):
                    files_of[slot].append(file)
        except EarbenchError as error:
            refusals.append(f"{file}: {error}")
    for slot in (slot for slot in chosen if slot in files_of):
        file, *others = files_of[slot]
        try:
            if others:
                raise EarbenchError(f"{others[0]} also holds {slot.takes.title}. Remove one of the two.")
            recording = _read(file, channels)
            if slot.file.exists() and _are_equal(slot.recording(), recording):
                continue
            if slot.file.exists() and not again:
                raise EarbenchError(
                    f"the study has another recording of {slot.takes.title}. To set that aside, add `again=True`."
                )
            keep(slot, recording, f"imported from {file.name}")
        except EarbenchError as error:
            refusals.append(f"{file}: {error}")
    return refusals


def _probe(level_db_spl: float, channel: int, channel_count: int) -> Signal:
    loop = probe(level_db_spl, channel, channel_count)
    count = _CALIBRATION_S * loop.rate_hz
    from_edge_s = np.minimum(np.arange(count), np.arange(count)[::-1]) / loop.rate_hz
    fades = np.clip(from_edge_s / 0.01, 0, 1)
    return loop.with_pascals(loop.pascals.take(np.arange(count), axis=1, mode="wrap") * fades)


def _write(file: Path, signals: Iterable[Signal], gate: Gate) -> None:
    file.parent.mkdir(exist_ok=True)
    channel_count, full_scale_db_spl = len(gate.full_scale_db_spl), gate.full_scale_db_spl[0]
    with (
        file.open("w+b") as stream,
        soundfile.SoundFile(stream, "w", gate.rate_hz, channel_count, "PCM_24", format="WAV") as audio,
    ):
        for signal in signals:
            # Peaks between the samples get 3 dB.
            if np.abs(signal.pascals).max() > pascals_at(full_scale_db_spl - 3):
                raise EarbenchError(
                    f"The takes would clip. Give a `full_scale_db_spl` above {full_scale_db_spl:g}."
                )
            audio.write(gate.admit(signal, 0.0).frames)


def _read(file: Path, channels: Sequence[int] | None) -> Signal:
    whole = read_audio(file, UNIT_FULL_SCALE_DB_SPL)
    count = len(whole.channels)
    if max(channels) > count if channels else count > 2:
        raise EarbenchError(
            f"it has {count} channels. Say which are the left and the right ear, as in `input_channels=[1, 2]`."
        )
    return Signal(whole.pascals[[channel - 1 for channel in channels]], whole.rate_hz) if channels else whole


def _held(recording: Signal, slots: Sequence[Slot]) -> list[Slot]:
    check_recording(recording, slots[0].takes.rate_hz)
    sound = searchable(recording)
    if held := [slot for slot in slots if slot.takes.series.find_marker_s(sound) is not None]:
        return held
    raise EarbenchError(
        "it holds the closing burst of none of the study's takes. Either the scenes have changed since they were "
        "exported, or it was stopped early or has a wrong sample rate. Export again, and record to the very end."
    )


def _are_equal(stored: Signal, new: Signal) -> bool:
    """In the single precision of the stored file."""
    return stored.pascals.shape == new.pascals.shape and np.allclose(stored.pascals, new.pascals, 1e-6, 0)
