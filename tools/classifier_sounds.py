"""Sounds for train_classifier.py: recordings that are changed at random, and noise and music made from nothing."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator
from scipy.signal import lfilter

RATE_HZ = 16000
LENGTH = 192 * 1024  # 12.3 s, in steps of 64 ms
_SCALES = ([0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 2, 4, 7, 9])
_TIME_S = np.arange(LENGTH, dtype=np.float32) / RATE_HZ
_TABLE = 1024


@dataclass(frozen=True)
class Sources:
    """By name, each at an RMS of 1."""

    talkers: dict[str, np.ndarray]
    noises: dict[str, np.ndarray]
    music: dict[str, np.ndarray]

    def talker(self, random: Generator) -> np.ndarray:
        sound = _stretch(random, self.talkers, 1.15)
        for _ in range(random.integers(3)):  # pauses between sentences
            start = random.integers(LENGTH)
            sound[start : start + random.integers(2000, 12000)] *= random.choice([0, 0.01])
        return sound

    def babble(self, random: Generator, talkers: int) -> np.ndarray:
        return sum(_stretch(random, self.talkers, 1) for _ in range(talkers))

    def noise(self, random: Generator) -> np.ndarray:
        kind = random.choice(4, p=[0.55, 0.13, 0.22, 0.1])
        sound = (_hiss, _clatter, _engine)[kind - 1](random) if kind else _stretch(random, self.noises, 1.6)
        if random.random() < 0.3:
            sound = _unit(sound) + _stretch(random, self.noises, 1) * 10 ** random.uniform(-1, 0)
        return sound

    def piece(self, random: Generator) -> np.ndarray:
        return _stretch(random, self.music, 1.5) if random.random() < 0.55 else _band(random)


def _between(random: Generator, low: float, high: float) -> float:
    return low * (high / low) ** random.random()


def _unit(sound: np.ndarray) -> np.ndarray:
    return (sound / (sound.std() + 1e-9)).astype(np.float32)


def _stretch(random: Generator, sounds: dict[str, np.ndarray], most_speed: float) -> np.ndarray:
    sound, speed = list(sounds.values())[random.integers(len(sounds))], most_speed ** random.uniform(-1, 1)
    needed = int(LENGTH * speed) + 64
    sound = np.resize(np.roll(sound, -random.integers(len(sound)))[:needed], needed)
    return (sound if speed == 1 else soxr.resample(sound, speed * RATE_HZ, RATE_HZ, "LQ"))[:LENGTH]


def _drift(random: Generator, knots: int) -> np.ndarray:
    return np.interp(_TIME_S, np.linspace(0, _TIME_S[-1], knots), random.standard_normal(knots))


def _hiss(random: Generator) -> np.ndarray:
    sound = lfilter([1], [1, -random.uniform(0, 0.98)], random.standard_normal(LENGTH, np.float32))
    return _unit(
        sound * np.exp(random.choice([0, 0, 0.3, 0.7]) * _drift(random, int(_between(random, 3, 60))))
    )


def _knock(random: Generator, longest_ring_s: float) -> np.ndarray:
    time_s = _TIME_S[:6000]
    sound = lfilter([1], [1, -random.uniform(-0.3, 0.95)], random.standard_normal(len(time_s)))
    sound = _unit(sound) * np.exp(-time_s / _between(random, 0.002, 0.05))
    for _ in range(random.integers(6)):
        ring = np.exp(-time_s / _between(random, 0.004, longest_ring_s))
        sound += random.normal(0, 0.7) * ring * np.sin(2 * np.pi * _between(random, 100, 7000) * time_s)
    return _unit(sound)


def _add(sound: np.ndarray, part: np.ndarray, start: int) -> None:
    sound[start : start + len(part)] += part[: max(LENGTH - start, 0)]


def _clatter(random: Generator) -> np.ndarray:
    sound, count, ring_s = np.zeros(LENGTH, np.float32), _between(random, 1, 20), random.choice([0.01, 0.12])
    for _ in range(random.integers(4, 12)):
        knock = _knock(random, ring_s)
        for start in random.integers(LENGTH, size=1 + random.poisson(count)):
            _add(sound, knock * np.float32(np.exp(random.normal(0, 0.7))), start)
    return _unit(sound) + _hiss(random) * _between(random, 0.02, 0.7)


def _waveform(random: Generator, partials: int) -> np.ndarray:
    orders = np.arange(1, partials + 1)
    strengths = np.exp(random.normal(0, 0.7, partials) + 6.3j * random.random(partials))
    return _unit(np.fft.irfft(np.r_[0, strengths / orders ** random.uniform(0.3, 1.8)], _TABLE))


def _played(waveform: np.ndarray, pitch_hz: np.ndarray) -> np.ndarray:
    return waveform[(np.cumsum(pitch_hz, dtype=float) * (_TABLE / RATE_HZ)).astype(int) % _TABLE]


def _engine(random: Generator) -> np.ndarray:
    pitch_hz = _between(random, 15, 200) * np.exp(random.choice([0, 0.01, 0.1]) * _drift(random, 6))
    return _played(_waveform(random, 30), pitch_hz) + _hiss(random) * _between(random, 0.2, 3)


def _band(random: Generator) -> np.ndarray:
    """One to five instruments in one key and tempo: plucked, blown, bowed or sung, and perhaps drums."""
    sound, beat = np.zeros(LENGTH, np.float32), int(_between(random, 0.11, 0.4) * RATE_HZ)
    scale, key_hz = _SCALES[random.integers(len(_SCALES))], _between(random, 90, 180)
    for _ in range(random.integers(1, 6)):
        lowest_hz, start, degree = key_hz * 2.0 ** random.integers(-1, 3), 0, 5
        waveform = _waveform(random, int(np.clip(1800 / lowest_hz, 2, 20)))
        decay_s, attack_s = _between(random, 0.12, 6), _between(random, 0.003, 0.08)
        vibrato = random.choice([0, 0, 0.005, 0.02]) * np.sin(2 * np.pi * random.uniform(4.5, 7) * _TIME_S)
        gain, pace, overlap = _between(random, 0.3, 1), random.choice([1, 1, 2, 4]), random.uniform(0.9, 2)
        while start < LENGTH:
            beats = beat * pace * random.choice([1, 1, 1, 2, 3])
            degree = int(np.clip(degree + random.integers(-3, 4), 0, 2 * len(scale)))
            pitch_hz = lowest_hz * 2 ** (degree // len(scale) + scale[degree % len(scale)] / 12)
            time_s = _TIME_S[: min(int(beats * overlap), LENGTH - start)]
            shape = np.exp(-time_s / decay_s) * np.minimum(
                np.minimum(time_s / attack_s, time_s[::-1] / 0.04), 1
            )
            note = _played(waveform, pitch_hz * (1 + vibrato[start : start + len(time_s)]))
            _add(sound, note * shape * gain * random.uniform(0.5, 1), start)
            start += beats
    sound = _unit(np.tanh(_unit(sound) * random.choice([0.1, 0.1, 0.1, 3])))  # sometimes overdriven
    for _ in range(random.choice([0, 0, 2, 3])):
        drum = _knock(random, 0.03) * _between(random, 0.1, 0.7)
        for start in range(beat * random.integers(2), LENGTH, beat * random.choice([1, 2, 4])):
            _add(sound, drum, start)
    return sound + _hiss(random) * _between(random, 0.003, 0.25)
