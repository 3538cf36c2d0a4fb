"""Audio files in and out: one of the two places where digital full scale exists."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from earbench.errors import EarbenchError
from earbench.files import replacing
from earbench.stimuli.signal import Signal, db_spl_of, default_channels, pascals_at

UNIT_FULL_SCALE_DB_SPL = db_spl_of(1.0)
"""The calibration at which a sample of 1 is 1 Pa, for work that does not depend on level."""

AUDIO_SUFFIXES = frozenset({".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"})
_FULL_SCALE_RANGE_DB_SPL = (0, 200)
MAX_DURATION_S = 3600
MAX_SAMPLES = 400_000_000  # of all channels together: 3.2 GB in memory
# Float WAV holds any level; the other formats end at full scale.
_WRITTEN_AS = {
    ".wav": ("WAV", "FLOAT"),
    ".flac": ("FLAC", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_BLOCK = 65536  # libsndfile's Vorbis encoder overflows the stack on long blocks
_UNKNOWN_FRAMES = 2**63 - 1
# libsndfile reads what there is of a file that was cut short, and tells only its log.
_LOGGED_SIZES = re.compile(r"^ *(?:data|SSND|riff|Riff size) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_LOGGED_BROKEN_PAGE = "Junk after the last page"
_LOGGED_NO_END = "lacks an end-of-stream bit"
# A program that writes to a pipe gives about 2 or 4 GB for the size that it cannot know.
_PIPE_SIZES = (range(0x7F000000 - 2**16, 0x80000000 + 2**16), range(2**32 - 2**16, 2**64))
_CHUNK_OR_PADDING = re.compile(rb"\0?(?:[A-Za-z_][\w ]{3}|ID3|TAG)")
_MOST_PADDING_BYTES = 4096
_MOST_MISCOUNTED_BYTES = 64


class _Stream(soundfile.SoundFile):
    """Is read from front to back: seeking fails in a FLAC file that does not state its length."""

    def seekable(self) -> bool:
        return False


def calibration_db_spl(full_scale_db_spl: float | None, needed_for: str = "") -> float:
    """Refuse a level that cannot be one, and refuse to assume one where something depends on it."""
    lowest, highest = _FULL_SCALE_RANGE_DB_SPL
    if full_scale_db_spl is None:
        if needed_for:
            raise EarbenchError(
                f"The level in dB SPL matters to {needed_for}, and a file or an array does not hold it. "
                "Give `full_scale_db_spl`: the level of a signal whose RMS is 1."
            )
        return UNIT_FULL_SCALE_DB_SPL
    if not lowest <= full_scale_db_spl <= highest:
        raise EarbenchError(
            f"`full_scale_db_spl` is {full_scale_db_spl:g}. Give a level in dB SPL, from {lowest} to {highest}."
        )
    return full_scale_db_spl


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """Open a file of any name for reading, and explain a failure."""
    try:
        with path.open("rb") as stream:
            _check_wav_was_closed(stream, path)
            stream.seek(0)
            with _Stream(stream) as audio:
                if _is_cut_short(audio.extra_info):
                    raise _cut_short(path)
                try:
                    yield audio
                except soundfile.LibsndfileError as error:
                    raise _cut_short(path) from error
    except OSError as error:
        raise EarbenchError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error
    except soundfile.LibsndfileError as error:
        raise EarbenchError(
            f"{path} cannot be read as audio: {error.error_string} Save it as WAV, FLAC, Ogg or MP3."
        ) from error


def duration_s(path: Path) -> float:
    """From the header where that states it, and else by counting."""
    with open_audio(path) as audio:
        frame_count = audio.frames
        if frame_count == _UNKNOWN_FRAMES:
            frame_count = sum(iter(lambda: len(audio.read(_BLOCK, "int16")), 0))
        return frame_count / audio.samplerate


def read_audio(path: str | Path, full_scale_db_spl: float, longest_s: float = MAX_DURATION_S) -> Signal:
    """Read an audio file at its own rate, with all its channels.

    Parameters
    ----------
    path
        A WAV, FLAC, Ogg, MP3 or AIFF file.
    full_scale_db_spl
        The level of a signal whose RMS is 1 in the file.
    longest_s
        A longer file is refused unread.

    Returns
    -------
    Signal
        The sound in pascals.
    """
    path, pascals = Path(path), pascals_at(calibration_db_spl(full_scale_db_spl, "a Signal"))
    with open_audio(path) as audio:
        rate_hz, frame_count = audio.samplerate, audio.frames
        if frame_count == _UNKNOWN_FRAMES:
            frame_count = round(duration_s(path) * rate_hz)
        most_frames = min(longest_s * rate_hz, MAX_SAMPLES // audio.channels)
        if frame_count > most_frames:
            raise EarbenchError(
                f"{path} is too long: {frame_count / rate_hz / 60:.1f} minutes, where the limit is "
                f"{most_frames / rate_hz / 60:.3g}. Cut it into shorter files."
            )
        samples = audio.read(frame_count, "float64", always_2d=True)
        if len(samples) < frame_count and (audio.format != "MP3" or _mp3_states_length(path)):
            raise _cut_short(path)
        samples *= pascals
        return Signal._adopting(samples.T, rate_hz, default_channels(audio.channels))


def _cut_short(path: Path) -> EarbenchError:
    return EarbenchError(
        f"{path} is cut short or damaged: a part of its sound is missing. Copy or write it anew."
    )


def _is_cut_short(log: str) -> bool:
    sizes = [(int(stated), int(found)) for stated, found in _LOGGED_SIZES.findall(log)]
    # Some writers count the header in, or a last byte of padding that they leave out.
    return (_LOGGED_NO_END in log and _LOGGED_BROKEN_PAGE in log) or any(
        stated > found + _MOST_MISCOUNTED_BYTES and not any(stated in pipe for pipe in _PIPE_SIZES)
        for stated, found in sizes
    )


def _mp3_states_length(path: Path) -> bool:
    """Without a Xing or Info frame at its start, the length of an MP3 file is only an estimate."""
    with path.open("rb") as stream:
        tag = stream.read(10)
        tag_bytes = sum(byte << 7 * n for n, byte in enumerate(tag[:5:-1])) if tag.startswith(b"ID3") else 0
        stream.seek(tag_bytes)
        return re.search(rb"Xing|Info", stream.read(64)) is not None


def _check_wav_was_closed(stream: BinaryIO, path: Path) -> None:
    """A writer that was killed leaves sound beyond the size in the header, which libsndfile would drop."""
    if not re.fullmatch(rb"RIFF....WAVE", stream.read(12), re.DOTALL):
        return
    while header := stream.read(8):
        size = int.from_bytes(header[4:], "little")
        stream.seek(size + size % 2 * (not header.startswith(b"data")), 1)
        if header.startswith(b"data"):
            beyond = stream.read(_MOST_PADDING_BYTES)
            is_sound = len(beyond) == _MOST_PADDING_BYTES or not size
            if beyond and is_sound and not _CHUNK_OR_PADDING.match(beyond):
                raise EarbenchError(
                    f"{path} was not finished: its header states {size:,} bytes of sound, but more follow. "
                    "Have the program that writes it close the file, or save it anew from an audio editor."
                )
            return
        if not _CHUNK_OR_PADDING.match(header):
            return


def write_audio(path: str | Path, signal: Signal, full_scale_db_spl: float) -> None:
    """Write an audio file with its level kept: never normalised, and refused if it would clip.

    Parameters
    ----------
    path
        A `.wav` file, which is written as floats and holds any level, or a `.flac`, `.ogg` or `.mp3` file.
    signal
        The sound in pascals.
    full_scale_db_spl
        The level of a signal whose RMS is 1 in the file.
    """
    path = Path(path)
    if not isinstance(signal, Signal):
        raise EarbenchError(f"{path} was not written: `signal` must be a Signal(pascals, rate_hz).")
    if path.suffix.lower() not in _WRITTEN_AS:
        raise EarbenchError(f"{path}: audio is written as {', '.join(_WRITTEN_AS)}. Change the extension.")
    container, encoding = _WRITTEN_AS[path.suffix.lower()]
    samples = signal.pascals.T / pascals_at(calibration_db_spl(full_scale_db_spl, "a Signal"))
    peak = np.max(np.abs(samples), initial=0.0)
    if not np.isfinite(peak):
        raise EarbenchError(f"{path} was not written: the signal holds NaN or infinity.")
    if peak > 1 and encoding != "FLOAT":
        raise EarbenchError(
            f"{path} was not written: it would clip, by {20 * np.log10(peak):.1f} dB. "
            "Write a .wav file, which holds any level."
        )
    try:
        with (
            replacing(path) as partial,
            partial.open("w+b") as stream,
            soundfile.SoundFile(
                stream, "w", signal.rate_hz, samples.shape[1], encoding, format=container
            ) as audio,
        ):
            for start in range(0, len(samples), _BLOCK):
                audio.write(samples[start : start + _BLOCK])
    except soundfile.LibsndfileError as error:
        raise EarbenchError(f"{path} was not written: {error.error_string} Write a .wav file.") from error


def find_audio(path: Path) -> dict[str, list[Path]]:
    """List a file, or the audio files below a folder, by item: the relative name without extension.

    An item with several files (`a.wav` and `a.flac`) is ambiguous; the caller says so.
    """
    if path.is_file():
        return {path.stem: [path]}
    if not path.is_dir():
        raise EarbenchError(f"{path} does not exist. Give an audio file or a folder of them.")
    items: dict[str, list[Path]] = {}
    for file in path.rglob("*"):
        relative = file.relative_to(path)
        hidden = any(part.startswith(".") for part in relative.parts)
        if file.suffix.lower() in AUDIO_SUFFIXES and not hidden and not file.is_dir():
            items.setdefault(relative.with_suffix("").as_posix(), []).append(file)
    if not items:
        raise EarbenchError(f"{path} holds no audio files. earbench reads WAV, FLAC, Ogg, MP3 and AIFF.")
    return {item: sorted(items[item]) for item in sorted(items)}


def file_beside(recording: Path, suffixes: tuple[str, ...], holding: str) -> Path | None:
    """The one file that has the recording's name and another extension, if there is any."""
    # TIMIT's converted recordings are often called SA1.WAV.wav.
    stems = dict.fromkeys([recording.stem, re.sub(r"(?i)\.wav$", "", recording.stem)])
    files = [
        file for stem in stems for end in suffixes if (file := recording.with_name(stem + end)).is_file()
    ]
    if other := next((file for file in files if not file.samefile(files[0])), None):
        raise EarbenchError(
            f"{files[0]} and {other.name} both give the {holding} of {recording.name}. Keep one."
        )
    return files[0] if files else None


def only_file(files: list[Path]) -> Path:
    """Return an item's one file, or refuse an item that has several."""
    if len(files) > 1:
        raise EarbenchError(f"{' and '.join(map(str, files))} have the same name. Remove or rename one.")
    return files[0]
