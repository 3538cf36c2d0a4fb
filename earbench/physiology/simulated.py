"""Simulated EEG and pupil files. They exercise the analysis, are far cleaner than real ones, and prove nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import scipy

from earbench.files import write_whole
from earbench.physiology.choices import STREAMS
from earbench.tables import folded

EEG_RATE_HZ, PUPIL_RATE_HZ = 128, 60
# Each electrode's place, to the right and to the front.
_ELECTRODES = {
    **{
        "Fp1": (-0.3, 0.9),
        "Fp2": (0.3, 0.9),
        "F3": (-0.4, 0.5),
        "Fz": (0, 0.5),
        "F4": (0.4, 0.5),
        "T7": (-1, 0),
    },
    **{"C3": (-0.5, 0), "Cz": (0, 0), "C4": (0.5, 0), "T8": (1, 0), "P3": (-0.4, -0.5), "Pz": (0, -0.5)},
    **{"P4": (0.4, -0.5), "O1": (-0.3, -0.9), "Oz": (0, -1), "O2": (0.3, -0.9)},
}
# A stream, and the latency and width of its peak in s; its size in µV where listening is hardest, and easiest.
_PEAKS = (
    ("scene", 0.045, 0.012, 0.2, 0.2),
    ("foreground", 0.045, 0.012, 0.1, 0.6),
    ("target", 0.12, 0.02, -0.2, -1.4),
    ("target", 0.19, 0.025, 0.1, 0.9),
    ("masker", 0.12, 0.02, -0.1, -0.2),
)
_NOISE_UV, _STEPS_PER_UV = 2.0, 32
_MOST_DRIFT, _MARGIN_S = 50e-6, 10.0
_PUPIL_PEAK_S, _PUPIL_SHAPE = 0.93, 10.1  # Hoeks and Levelt (1993)
_BLINK_EVERY_S = 6.0


@dataclass(frozen=True)
class Sound:
    """Speech that left the card during `span_s`, and is heard `delay_s` later. `ease` is from 0 to 1.

    `envelopes` has a row for each of the `STREAMS`, at `time_s`.
    """

    span_s: tuple[float, float]
    delay_s: float
    ease: float
    time_s: np.ndarray | None = None
    envelopes: np.ndarray | None = None


def write_simulated_eeg(
    file: Path,
    sounds: Sequence[Sound],
    onsets_s: np.ndarray,
    reference: Sequence[str],
    random: np.random.Generator,
) -> None:
    """An early peak follows all sounds. The late ones follow the target, and the more so the easier that is."""
    time_s, line = _clock(sounds, onsets_s, EEG_RATE_HZ, random)
    drives = np.zeros((len(_PEAKS), len(time_s)))
    for sound in sounds:
        assert sound.time_s is not None and sound.envelopes is not None
        own = slice(*np.searchsorted(time_s, sound.time_s[[0, -1]] + sound.delay_s))
        for drive, (stream, _, _, hardest, easiest) in zip(drives, _PEAKS, strict=True):
            envelope = sound.envelopes[STREAMS.index(stream)]
            size = (hardest + (easiest - hardest) * sound.ease) / envelope.std()
            drive[own] = size * np.interp(time_s[own], sound.time_s + sound.delay_s, envelope)
    lags_s, places = np.arange(EEG_RATE_HZ // 2) / EEG_RATE_HZ, np.array(list(_ELECTRODES.values()))
    kernels = np.array([np.exp(-(((lags_s - at_s) / width_s) ** 2) / 2) for _, at_s, width_s, *_ in _PEAKS])
    sources = scipy.signal.oaconvolve(drives, kernels / kernels.sum(axis=1, keepdims=True), axes=1)[
        :, : len(time_s)
    ]
    centres = random.normal((0, 0.25), 0.12, (len(_PEAKS), 2))
    spread = np.exp(-np.sum((places[:, None] - centres) ** 2, axis=2) / 0.6) * random.lognormal(0.5, 0.25)
    known = {*map(folded, _ELECTRODES), "average", "none"}
    names = [*_ELECTRODES, *(name for name in reference if folded(name) not in known)]
    samples = _NOISE_UV * _slow_noise(random, (len(names), len(time_s)), 0.05 * EEG_RATE_HZ)
    samples[: len(spread)] += spread @ sources
    write_bdf(file, dict(zip(names, samples, strict=True)), line, EEG_RATE_HZ, "SIMULATED by earbench")


def write_simulated_pupil(
    file: Path, sounds: Sequence[Sound], onsets_s: np.ndarray, random: np.random.Generator
) -> None:
    """The pupil widens with effort, and less so as the sitting goes on. It wanders, and the listener blinks."""
    time_s, line = _clock(sounds, onsets_s, PUPIL_RATE_HZ, random)
    effort_mm, gain = np.zeros(len(time_s)), random.lognormal(0, 0.25)
    for number, sound in enumerate(sounds):
        own = slice(*np.searchsorted(time_s, np.add(sound.span_s, sound.delay_s)))
        effort_mm[own] = gain * (0.7 - 0.6 * sound.ease) * (1 - 0.25 * number / len(sounds))
    lags = np.arange(4 * PUPIL_RATE_HZ) / PUPIL_RATE_HZ / _PUPIL_PEAK_S
    kernel = lags**_PUPIL_SHAPE * np.exp(-_PUPIL_SHAPE * lags)
    size_mm = (
        random.uniform(3.2, 5) + scipy.signal.oaconvolve(effort_mm, kernel / kernel.sum())[: len(time_s)]
    )
    size_mm += 0.04 * _slow_noise(random, (len(time_s),), 3 * PUPIL_RATE_HZ)
    eyes_mm = size_mm + random.normal(0, 0.1, (2, 1)) + random.normal(0, 0.008, (2, len(time_s)))
    for start in np.flatnonzero(random.random(len(time_s)) < 1 / (_BLINK_EVERY_S * PUPIL_RATE_HZ)):
        eyes_mm[:, start : start + 2] *= 0.7
        eyes_mm[:, start + 2 : start + random.integers(6, 14)] = 0
    columns = {
        "time_s": np.arange(len(time_s)) / PUPIL_RATE_HZ,
        "pupil_left_mm": eyes_mm[0],
        "pupil_right_mm": eyes_mm[1],
    }
    table = pd.DataFrame(columns).round(4).assign(trigger=line)
    write_whole(file, "SIMULATED by earbench\n" + table.to_csv(index=False, lineterminator="\n"))


def write_bdf(
    file: Path, channels_uv: Mapping[str, np.ndarray], status: np.ndarray, rate_hz: int, label: str
) -> None:
    """BioSemi's format, in records of one second."""
    names, seconds, most = [*channels_uv, "Status"], len(status) // rate_hz, 2**23 - _STEPS_PER_UV
    digital = np.vstack([np.round(_STEPS_PER_UV * np.array(list(channels_uv.values()))), status])
    of_file = [
        (label, 80),
        (label, 80),
        ("01.01.00", 8),
        ("00.00.00", 8),
        (256 * (len(names) + 1), 8),
        ("24BIT", 44),
    ]
    of_file += [(seconds, 8), (1, 8), (len(names), 4)]
    ranges = [(-most // _STEPS_PER_UV, 8), (most // _STEPS_PER_UV, 8), (-most, 8), (most, 8)]
    of_each = [(label, 80), ("uV", 8), *ranges, ("", 80), (rate_hz, 8), ("", 32)]
    fields = [*of_file, *((name, 16) for name in names), *(each for each in of_each for _ in names)]
    header = b"".join(str(value).encode("latin1", "replace").ljust(width)[:width] for value, width in fields)
    records = digital[:, : seconds * rate_hz].reshape(len(names), seconds, rate_hz).swapaxes(0, 1)
    samples = np.ascontiguousarray(records, "<i4").view(np.uint8).reshape(-1, 4)[:, :3]
    file.write_bytes(b"\xffBIOSEMI" + header + samples.tobytes())


def _clock(
    sounds: Sequence[Sound], onsets_s: np.ndarray, rate_hz: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The sitting's time at each sample of a recorder with a clock of its own, and its trigger line."""
    start_s = onsets_s[0] - _MARGIN_S * random.uniform(1, 2)
    end_s = max(onsets_s[-1], *(sound.span_s[1] for sound in sounds)) + _MARGIN_S
    step_s = (1 + random.uniform(-_MOST_DRIFT, _MOST_DRIFT)) / rate_hz
    time_s = np.arange(start_s, end_s, step_s)
    line = np.zeros(len(time_s), int)
    line[np.round((onsets_s - start_s) / step_s).astype(int)] = 1
    return time_s, line


def _slow_noise(random: np.random.Generator, shape: tuple[int, ...], memory_samples: float) -> np.ndarray:
    kept = np.exp(-1 / memory_samples)
    return scipy.signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=shape))
