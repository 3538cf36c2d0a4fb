"""Sources of noise: recordings, and speech-shaped noise or babble made from the speech material."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Protocol

import numpy as np
import scipy

from earbench.errors import EarbenchError
from earbench.stimuli.material import Recording
from earbench.stimuli.signal import Samples, Signal, pascals_at

_LOOP_FADE_S = 0.05
_SPECTRUM_WINDOW_S = 0.064
_MOST_SPECTRUM_RECORDINGS = 200
_BABBLE_FADE_S = 0.01
_LEAST_APART_S = 0.25


class NoiseSource(Protocol):
    @property
    def name(self) -> str: ...

    def draw(self, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None) -> Signal:
        """Return `count` samples of a noise whose long-term RMS is 1 Pa, to mask the `target` speech."""
        ...

    def draw_uncorrelated(
        self, rows: int, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None
    ) -> Samples:
        """Return such a noise for each of several loudspeakers, as (rows, count)."""
        ...


@dataclass(frozen=True)
class RecordedNoise:
    """A stretch of a recording. A short one is looped, with an equal-power cross-fade at the joint."""

    recording: Recording

    @property
    def name(self) -> str:
        return self.recording.name

    def draw(self, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None) -> Signal:
        whole = self.recording.load(rate_hz)
        if whole.sample_count >= count:
            start = int(random.integers(whole.sample_count - count + 1))
            samples = whole.pascals[:, start : start + count]
        else:
            loop = seamless_loop(whole)
            samples = np.take(loop, random.integers(loop.shape[1]) + np.arange(count), axis=1, mode="wrap")
        return whole.with_pascals(samples / _long_term_rms(self.recording, rate_hz))

    def draw_uncorrelated(
        self, rows: int, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None
    ) -> Samples:
        """Stretches of the strongest channel, spread around its loop."""
        loop = _unit_loop(self.recording, rate_hz)
        if rows > 1 and len(loop) / rows < _LEAST_APART_S * rate_hz:
            raise EarbenchError(
                f"The noise '{self.name}' is too short to be uncorrelated in {rows} loudspeakers. "
                f"Use a recording of more than {rows * _LEAST_APART_S + _LOOP_FADE_S:g} s."
            )
        # Evenly spaced stretches would add up to a sound that repeats.
        turns = random.random() + (random.permutation(rows) + random.random(rows) / 2) / rows
        noises = np.empty((rows, count))
        for noise, start in zip(noises, (turns % 1 * len(loop)).astype(int), strict=True):
            for filled in range(-start, count, len(loop)):
                noise[max(filled, 0) : filled + len(loop)] = loop[max(-filled, 0) : count - filled]
        return noises


@dataclass(frozen=True)
class SpeechShapedNoise:
    """Steady Gaussian noise with the long-term spectrum of the speech."""

    speech: tuple[Recording, ...]
    name: str = "speech_shaped"

    def draw(self, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None) -> Signal:
        length, magnitudes = self._spectrum(count, rate_hz)
        white = random.standard_normal(2 * len(magnitudes)).view(np.complex128)
        return Signal(_at_unit_rms(scipy.fft.irfft(white * magnitudes, length)[:count]), rate_hz)

    def draw_uncorrelated(
        self, rows: int, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None
    ) -> Samples:
        length, magnitudes = self._spectrum(count, rate_hz)
        noises, single = np.empty((rows, count)), magnitudes.astype(np.float32)
        for noise in noises:
            # Uniform numbers are quicker to draw, and so many of them add up to Gaussian samples all the same.
            white = (random.random(2 * len(single), np.float32) - 0.5).view(np.complex64)
            noise[:] = _at_unit_rms(scipy.fft.irfft(white * single, length)[:count])
        return noises

    def _spectrum(self, count: int, rate_hz: int) -> tuple[int, Samples]:
        step = -(-len(self.speech) // _MOST_SPECTRUM_RECORDINGS)
        frequencies_hz, power = _long_term_spectrum(self.speech[::step], rate_hz)
        length = scipy.fft.next_fast_len(count, real=True)
        return length, np.sqrt(np.interp(scipy.fft.rfftfreq(length, 1 / rate_hz), frequencies_hz, power))


@dataclass(frozen=True)
class Babble:
    """Several streams of speech at once, at equal active levels. The target itself is never among them."""

    speech: tuple[Recording, ...]
    talkers: int = 8
    name: str = "babble"

    def draw(self, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None) -> Signal:
        return Signal(self.draw_uncorrelated(1, count, rate_hz, random, target), rate_hz)

    def draw_uncorrelated(
        self, rows: int, count: int, rate_hz: int, random: np.random.Generator, target: Recording | None
    ) -> Samples:
        pool = [recording for recording in self.speech if target is None or recording.path != target.path]
        if not pool:
            raise EarbenchError(
                "Babble needs at least two speech recordings. Add speech, or use another noise."
            )
        babbles = np.zeros((rows, count))
        queue: list[int] = []
        for babble, _ in product(babbles, range(self.talkers)):
            filled = 0
            while filled < count:
                queue = queue or list(random.permutation(len(pool)))
                utterance = _utterance(pool[queue.pop()], rate_hz)
                if filled == 0:  # so that the streams do not begin their sentences together
                    utterance = utterance[random.integers(len(utterance)) :]
                part = utterance[: count - filled]
                babble[filled : filled + len(part)] += part
                filled += len(part)
        for babble in babbles:
            babble[:] = _at_unit_rms(babble)
        return babbles


def _at_unit_rms(samples: Samples) -> Samples:
    return samples / np.sqrt(np.mean(samples**2))


@lru_cache(maxsize=256)
def _long_term_rms(recording: Recording, rate_hz: int) -> float:
    return pascals_at(recording.load(rate_hz).level_db_spl)


def seamless_loop(noise: Signal, fade: int | None = None) -> Samples:
    """Fade the last `fade` samples into the first, at equal power."""
    fade = fade or min(round(_LOOP_FADE_S * noise.rate_hz), noise.sample_count // 2)
    angle = np.pi / 2 * (np.arange(fade) + 0.5) / fade
    end = noise.sample_count - fade
    loop = noise.pascals[:, :end].copy()
    loop[:, :fade] = loop[:, :fade] * np.sin(angle) + noise.pascals[:, end:] * np.cos(angle)
    return loop


@lru_cache(maxsize=16)
def _unit_loop(recording: Recording, rate_hz: int) -> Samples:
    return _at_unit_rms(_strongest(seamless_loop(recording.load(rate_hz))))


def _strongest(channels: Samples) -> Samples:
    return channels[np.argmax(np.sum(channels**2, axis=1))]


@lru_cache(maxsize=64)
def _utterance(recording: Recording, rate_hz: int) -> Samples:
    """One channel of a recording at an active level of 1 Pa, with soft edges."""
    samples = _strongest(recording.load(rate_hz).pascals)
    from_edge = np.minimum(np.arange(1, len(samples) + 1), np.arange(len(samples), 0, -1))
    edges = np.minimum(1, from_edge / (_BABBLE_FADE_S * rate_hz))
    return samples * edges / pascals_at(recording.active_level_db_spl(rate_hz))


@lru_cache(maxsize=8)
def _long_term_spectrum(speech: tuple[Recording, ...], rate_hz: int) -> tuple[Samples, Samples]:
    joined = np.concatenate([_utterance(recording, rate_hz) for recording in speech])
    return scipy.signal.welch(joined, rate_hz, nperseg=min(round(_SPECTRUM_WINDOW_S * rate_hz), len(joined)))
