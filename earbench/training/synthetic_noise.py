"""Noises made from nothing, of the kinds that a small corpus lacks."""

import numpy as np
import scipy
from numpy.random import Generator

from earbench.stimuli.processors.dnn_features import BANK, Floats

_RATE_HZ = BANK.rate_hz
_LENGTH = 4 * _RATE_HZ


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def wandering(random: Generator, length: int, knots: int, spread_db: float) -> Floats:
    """A gain that moves between random levels."""
    gains = 10 ** (random.normal(0, spread_db, knots) / 20)
    return np.interp(np.arange(length), np.linspace(0, length, knots), gains).astype(np.float32)


def _hiss(random: Generator) -> np.ndarray:
    """Steady or fluctuating noise, from white to brown."""
    spectrum = np.fft.rfft(random.standard_normal(_LENGTH))
    slope = (
        1 + np.linspace(0, _RATE_HZ / 2, len(spectrum)) / log_uniform(random, 30, 1000)
    ) ** -random.uniform(0, 1.3)
    gain = wandering(random, _LENGTH, int(log_uniform(random, 3, 80)), random.choice([0, 0, 3, 8]))
    return np.fft.irfft(spectrum * slope) * gain


def _strike(random: Generator, rings: bool) -> np.ndarray:
    """One click, knock or clink."""
    time_s = np.arange(_RATE_HZ // 2, dtype=np.float32) / _RATE_HZ
    sound = random.standard_normal(len(time_s)) * np.exp(-time_s / log_uniform(random, 0.001, 0.03))
    sound = np.convolve(sound, random.standard_normal(random.integers(1, 12)), "same")
    for _ in range(random.integers(1, 8)):
        frequency_hz = log_uniform(random, 700, 7500) if rings else log_uniform(random, 80, 4000)
        decay_s = log_uniform(random, 0.015, 0.2) if rings else log_uniform(random, 0.002, 0.02)
        sound += random.normal(0, 1.5) * np.sin(2 * np.pi * frequency_hz * time_s) * np.exp(-time_s / decay_s)
    return sound / sound.std()


def _clatter(random: Generator) -> np.ndarray:
    """Typing, dishes, steps or drops."""
    sound, rings, count = np.zeros(_LENGTH), random.random() < 0.5, log_uniform(random, 1, 20)
    for _ in range(random.integers(2, 7)):
        strike = _strike(random, rings and random.random() < 0.8)
        for start in random.integers(0, _LENGTH, 1 + random.poisson(count)):
            sound[start : start + len(strike)] += strike[: _LENGTH - start] * 10 ** random.normal(0, 0.3)
    return sound + _unit(_hiss(random)) * sound.std() * log_uniform(random, 0.01, 0.5)


def _drone(random: Generator) -> np.ndarray:
    """An engine, a fan or a hum."""
    pitch_hz = log_uniform(random, 15, 400) * wandering(random, _LENGTH, 5, random.choice([0, 0.05, 0.4]))
    pulses = np.diff(np.floor(np.cumsum(pitch_hz, dtype=float) / _RATE_HZ), prepend=0)
    pulses *= 1 + random.normal(0, random.uniform(0, 0.4), _LENGTH)
    sound = scipy.signal.fftconvolve(pulses - pulses.mean(), _strike(random, rings=False))[:_LENGTH]
    return _unit(sound) + _unit(_hiss(random)) * log_uniform(random, 0.1, 2)


def _notes(random: Generator) -> np.ndarray:
    """Music, bells or beeps."""
    sound, decay_s, partials = np.zeros(_LENGTH), log_uniform(random, 0.1, 2), random.integers(1, 9)
    for start in random.integers(0, _LENGTH, random.integers(6, 25)):
        time_s = np.arange(min(random.integers(1500, 16000), _LENGTH - start), dtype=np.float32) / _RATE_HZ
        pitch_hz = log_uniform(random, 70, 2000)
        harmonics = np.arange(1, min(int(partials), int(7500 // pitch_hz)) + 1, dtype=np.float32)
        note = (random.random(len(harmonics)) / harmonics) @ np.sin(
            2 * np.pi * pitch_hz * np.outer(harmonics, time_s)
        )
        sound[start : start + len(note)] += (
            note * np.exp(-time_s / decay_s) * np.minimum(time_s[::-1] / 0.02, 1)
        )
    return sound + _unit(_hiss(random)) * sound.std() * log_uniform(random, 0.02, 0.5)


def _unit(sound: np.ndarray) -> np.ndarray:
    return sound / sound.std()


def synthetic_noise(random: Generator) -> Floats:
    """Four seconds of a random kind, with an RMS of 1."""
    kinds = (_hiss, _clatter, _drone, _notes)
    return _unit(kinds[random.choice(len(kinds), p=[0.28, 0.47, 0.15, 0.1])](random)).astype(np.float32)
