"""The sounds that earbench and its peers both score: built-in synthetic speech and a made-up tune, damaged.

Nothing here imports earbench, so a fault in it cannot reach the peers' numbers. Samples are digital.
"""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

SPEECH = Path(__file__).parents[2] / "earbench/stimuli/data/synthetic_speech"
RATE_HZ = 16_000
FULL_SCALE_DB_SPL = 100
SPEECH_DB_SPL = 65
AUDIOGRAM_HZ = (250, 500, 1000, 2000, 4000, 6000)
AUDIOGRAMS_DB_HL = {
    "normal": (0, 0, 0, 0, 0, 0),
    "mild": (20, 20, 25, 35, 45, 50),
    "moderate": (35, 35, 40, 50, 60, 65),
    "severe": (55, 55, 65, 70, 75, 80),
}
# The SNR in dB, the damage, the gain in dB, the rate in Hz, and who listens.
PAIRS = {
    "cori-1": (-5, "none", 0, 16_000, "normal"),
    "john-2": (0, "none", 0, 16_000, "mild"),
    "ljspeech-3": (5, "clipped", 15, 16_000, "moderate"),
    "cori-4": (15, "low-pass", 6, 16_000, "mild"),
    "john-5": (25, "none", 25, 16_000, "severe"),
    "ljspeech-6": (3, "none", 0, 48_000, "normal"),
}
TUNES = {
    "tune-1": (10, "none", 0, 16_000, "normal"),
    "tune-2": (40, "clipped", 15, 48_000, "moderate"),
    "tune-3": (60, "low-pass", 6, 32_000, "mild"),
    "tune-4": (30, "none", 25, 24_000, "severe"),
}
# The SNR in dB, and how many samples later the right ear hears the speech and the noise.
BINAURAL_PAIRS = {"cori-2": (-8, 0, 10), "john-3": (-3, 6, -8), "ljspeech-1": (0, 0, 0)}
# Without a reference: the seconds and the rate in Hz.
RECORDINGS = {"short": (1.4, 16_000), "narrow": (10.5, 8000), "long": (35.5, 44_100)}


def speech(name, rate_hz=RATE_HZ):
    samples, file_rate_hz = soundfile.read(SPEECH / f"synthetic-{name}.flac")
    samples = signal.resample_poly(samples, rate_hz, file_rate_hz)
    return at_level(samples)


def recording(name):
    """Sentences in a noise that grows, so that no two stretches are alike."""
    seconds, rate_hz = RECORDINGS[name]
    spoken = np.concatenate(
        [speech(f"{voice}-{n}", rate_hz) for n in range(1, 7) for voice in ("john", "cori")]
    )
    spoken = np.resize(spoken, round(seconds * rate_hz))
    noise = at_level(np.random.RandomState(1).standard_normal(len(spoken)))
    return spoken + noise * np.geomspace(0.01, 0.3, len(spoken)), rate_hz


def tune(name, rate_hz):
    """Two seconds of plucked notes that ring on into each other."""
    time_s, samples = np.arange(2 * rate_hz) / rate_hz, np.zeros(2 * rate_hz)
    for beat, semitones in enumerate(np.random.RandomState(int(name[-1])).randint(24, size=10)):
        age_s = np.maximum(time_s - 0.19 * beat, 0)
        for partial in range(1, 15):
            phases = 2 * np.pi * partial * 131 * 2 ** (semitones / 12) * age_s
            samples += np.sin(phases) * np.exp(-(4 + partial) * age_s) / partial
    return at_level(samples)


def at_level(samples):
    return samples / samples.std() * 10 ** ((SPEECH_DB_SPL - FULL_SCALE_DB_SPL) / 20)


def noise(clean, snr_db, seed=1):
    """Noise that falls with frequency as speech does. Only NumPy's RandomState promises never to change."""
    samples = signal.lfilter([1], [1, -0.9], np.random.RandomState(seed).standard_normal(len(clean)))
    return samples / samples.std() * clean.std() * 10 ** (-snr_db / 20)


def pair(name):
    """The reference, the processed signal without any delay, and their rate."""
    snr_db, damage, gain_db, rate_hz, _ = (PAIRS | TUNES)[name]
    clean = (tune if name in TUNES else speech)(name, rate_hz)
    processed = clean + noise(clean, snr_db)
    if damage == "clipped":
        processed = processed.clip(-clean.std(), clean.std())
    if damage == "low-pass":
        processed = signal.sosfiltfilt(signal.butter(2, 1500, fs=rate_hz, output="sos"), processed)
    return clean, processed * 10 ** (gain_db / 20), rate_hz


def binaural_pair(name):
    """The reference and the noisy signal, each of shape (2, samples)."""
    snr_db, speech_lag, noise_lag = BINAURAL_PAIRS[name]
    clean = speech(name)
    masker = noise(clean, snr_db)
    reference = np.array([clean, 0.8 * np.roll(clean, speech_lag)])
    right_masker = np.roll(masker, noise_lag) + noise(clean, snr_db + 12, seed=2)
    return reference, reference + np.array([masker, right_masker])
