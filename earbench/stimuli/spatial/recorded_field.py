"""A noise that is a recorded sound field. Such files are large, so only the stretch that is needed is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import soxr
from scipy.signal import welch

from earbench.errors import EarbenchError, listing
from earbench.stimuli.audio_files import open_audio
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import RecordedNoise, seamless_loop
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.microphone_arrays import AMBISONIC_FORMATS, Ambisonics, Array
from earbench.stimuli.spatial.reproduction import Reproduction

DURATION_RANGE_S = (0.5, 1800)
_BLOCK_S = 20
_CHECKED_S, _CHECKED_PARTS = 2, 8
_ORDERS_HZ, _MOST_ORDERS_APART_DB = (200, 2000), 2.0
_CAPSULES_HZ, _MOST_CAPSULES_APART_DB = (100, 500), 10.0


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
    """A file does not say what its channels are, but their powers tell most mistakes."""
    rate_hz = recording.own_rate_hz
    whole = _sample_count(recording, rate_hz)
    count = min(_CHECKED_S * rate_hz, whole)
    starts = np.linspace(0, whole - count, min(_CHECKED_PARTS, -(-whole // count))).astype(int)
    spectra = [
        welch(_stretch(recording, start, count, rate_hz), rate_hz, nperseg=rate_hz // 25, noverlap=0)
        for start in starts
    ]
    low_hz, high_hz = _ORDERS_HZ if isinstance(array, Ambisonics) else _CAPSULES_HZ
    powers = sum(power[:, (low_hz <= hz) & (hz <= high_hz)].sum(axis=1) for hz, power in spectra) + 1e-30
    if np.max(powers) <= 1e-30:
        return
    remedy = "If the file and its format are right, add trust_format = true."
    if not isinstance(array, Ambisonics):
        apart_db = 10 * np.log10(powers / np.median(powers))
        if odd := (np.flatnonzero(np.abs(apart_db) > _MOST_CAPSULES_APART_DB) + 1).tolist():
            raise EarbenchError(
                f"{recording.path} does not look like capsules on a sphere: channel {listing(odd)} lies more than "
                f"{_MOST_CAPSULES_APART_DB:g} dB from the others at low frequencies. Check for a dead capsule. {remedy}"
            )
        return

    def first_order_db(name: str) -> float:
        """Over the pressure. Each plane wave gives 0 dB."""
        as_ambix = np.asarray(powers)[:4] / Ambisonics(name, 4).gains ** 2
        return float(10 * np.log10(as_ambix[1:].sum() / as_ambix[0]))

    if abs(found_db := first_order_db(array.format)) > _MOST_ORDERS_APART_DB:
        likely = min(AMBISONIC_FORMATS, key=lambda name: abs(first_order_db(name)))
        guess = (
            f'It would fit format = "{likely}". '
            if abs(first_order_db(likely)) <= _MOST_ORDERS_APART_DB
            else ""
        )
        raise EarbenchError(
            f"{recording.path} does not look like {AMBISONIC_FORMATS[array.format]}: its first order lies "
            f"{found_db:+.1f} dB from its pressure, where 0 dB is expected. {guess}Raw capsules (A-format) need their "
            f"maker's converter first. {remedy}"
        )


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
