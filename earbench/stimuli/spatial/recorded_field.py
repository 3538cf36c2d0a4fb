"""A noise that is a recorded sound field. Such files are large, so only the stretch that is needed is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
import soxr

from earbench.errors import EarbenchError
from earbench.stimuli.audio_files import open_audio
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import RecordedNoise, seamless_loop
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.format_check import check_spectra
from earbench.stimuli.spatial.microphone_arrays import Array
from earbench.stimuli.spatial.reproduction import Reproduction

DURATION_RANGE_S = (0.5, 1800)
_BLOCK_S = 20
_CHECKED_S, _CHECKED_PARTS = 2, 8


@dataclass(frozen=True)
class RecordedField(RecordedNoise):
    reproduction: Reproduction

    def draw_field(self, count: int, rate_hz: int, random: np.random.Generator) -> np.ndarray:
        """Return `count` samples of each channel, of a field whose long-term RMS at the centre is 1 Pa."""
        whole = _sample_count(self.recording, rate_hz)
        if whole >= count:
            samples = _stretch(self.recording, int(random.integers(whole - count + 1)), count, rate_hz)
        else:
            loop = seamless_loop(Signal(_stretch(self.recording, 0, whole, rate_hz), rate_hz))
            samples = np.take(loop, random.integers(loop.shape[1]) + np.arange(count), axis=1, mode="wrap")
        return samples / _long_term_rms(self, rate_hz)

    def blocks(self, rate_hz: int) -> Iterator[np.ndarray]:
        """All of the recording, piece by piece, at its own level."""
        whole, block = _sample_count(self.recording, rate_hz), _BLOCK_S * rate_hz
        for start in range(0, whole, block):
            yield _stretch(self.recording, start, min(block, whole - start), rate_hz)


def channel_count_of(recording: Recording) -> int:
    with open_audio(recording.path) as audio:
        channel_count, duration_s = audio.channels, audio.frames / audio.samplerate
    if not DURATION_RANGE_S[0] <= duration_s <= DURATION_RANGE_S[1]:
        raise EarbenchError(
            f"{recording.path} must last from {DURATION_RANGE_S[0]} s to {DURATION_RANGE_S[1] // 60} minutes, and "
            "state its length. Save a part of it as WAV or FLAC."
        )
    return channel_count


@lru_cache(maxsize=256)
def check_format(recording: Recording, array: Array) -> None:
    rate_hz = recording.own_rate_hz
    whole = _sample_count(recording, rate_hz)
    count = min(_CHECKED_S * rate_hz, whole)
    starts = np.linspace(0, whole - count, min(_CHECKED_PARTS, -(-whole // count))).astype(int)
    spectra = [
        scipy.signal.welch(
            _stretch(recording, start, count, rate_hz), rate_hz, nperseg=rate_hz // 25, noverlap=0
        )
        for start in starts
    ]
    check_spectra(spectra, array, str(recording.path))


def _sample_count(recording: Recording, rate_hz: int) -> int:
    with open_audio(recording.path) as audio:
        return audio.frames * rate_hz // audio.samplerate


def _stretch(recording: Recording, start: int, count: int, rate_hz: int) -> np.ndarray:
    with open_audio(recording.path) as audio:
        own_hz = audio.samplerate
        audio.seek(start * own_hz // rate_hz)
        samples = audio.read(-(-count * own_hz // rate_hz), "float32", always_2d=True)
    if not np.isfinite(samples).all():
        raise EarbenchError(f"{recording.path} holds NaN or infinity. Replace or remove the file.")
    if own_hz != rate_hz:
        samples = soxr.resample(samples, own_hz, rate_hz, quality="HQ")[:count]
    if len(samples) < count - 1:  # One may be lost to rounding.
        raise EarbenchError(f"{recording.path} is shorter than it states. Copy or write it anew.")
    channels = np.zeros((samples.shape[1], count), np.float32)
    channels[:, : len(samples)] = samples.T
    return channels


@lru_cache(maxsize=256)
def _long_term_rms(field: RecordedField, rate_hz: int) -> float:
    to_centre = field.reproduction.to_centre(rate_hz)
    energy = sum(np.sum(to_centre.apply(block).astype(float) ** 2) for block in field.blocks(rate_hz))
    if not energy:
        raise EarbenchError(f"{field.recording.path} is silent. Replace or remove the file.")
    return float(np.sqrt(energy / _sample_count(field.recording, rate_hz)))
