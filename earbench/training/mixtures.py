"""An endless supply of speech in noise from a small corpus."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.random import Generator

from earbench.stimuli.processors.dnn_features import BAND_COUNT, BANK, Floats
from earbench.training.corpus import Corpus
from earbench.training.synthetic_noise import log_uniform, synthetic_noise, wandering

CLIP_FRAMES = 768
CLIP_SAMPLES = CLIP_FRAMES * BANK.hop

_FREQUENCIES_HZ = scipy.fft.rfftfreq(CLIP_SAMPLES, 1 / BANK.rate_hz).astype(np.float32)
_OCTAVES = np.log2(np.maximum(_FREQUENCIES_HZ, 40) / 1000)
_RIPPLES = np.cos(np.pi * np.outer(np.arange(1, 13), (_OCTAVES - _OCTAVES[0]) / np.ptp(_OCTAVES))).astype(
    np.float32
)
_ROOM_COUNT = 64
_HISS = 1e-5  # keeps every frame from digital silence, which the network never sees
_BEAM_SHARE = 0.16


@dataclass(frozen=True)
class Clip:
    """`cancelled` stands in for a target-cancelling beam, whose bands are off by `beam_error_db`."""

    speech: Floats
    noise: Floats
    cancelled: Floats | None = None
    beam_error_db: Floats | float = 0.0


class ClipMaker:
    """Draws clips of speech and of noise, each shifted in pitch, coloured and sometimes reverberant."""

    def __init__(self, corpus: Corpus, random: Generator, synthetic_count: int = 600) -> None:
        self.random = random
        self._talkers, self._noises = list(corpus.talkers.values()), list(corpus.noises.values())
        # By the root of their length, so that neither long nor short recordings dominate.
        self._talker_shares, self._noise_shares = (
            np.cumsum(np.sqrt([len(sound) for sound in sounds])) for sounds in (self._talkers, self._noises)
        )
        self._synthetic = [synthetic_noise(random) for _ in range(synthetic_count)]
        self._rooms = [self._reverberation() for _ in range(_ROOM_COUNT)]
        self._hiss = _HISS * random.standard_normal(CLIP_SAMPLES, np.float32)

    def at(self, snr_db: float) -> Clip:
        return Clip(self.speech(), self.noise() * 10 ** (-snr_db / 20))

    def draw(self) -> Clip:
        """A clip at a random SNR, whose levels may change."""
        random = self.random
        with_beam = random.random() < _BEAM_SHARE
        # Only a beam tells the target from one other talker.
        speech, noise = self.speech(), self.speech() if with_beam and random.random() < 0.15 else self.noise()
        low, high = [(-8, 6), (5, 20), (20, 70)][random.choice(3, p=[0.78, 0.15, 0.07])]
        noise *= 10 ** (-random.uniform(low, high) / 20)
        change, moment = random.random(), random.integers(CLIP_SAMPLES // 2)
        if change < 0.05:  # next to nothing, and then the scene
            quiet = log_uniform(random, 1e-5, 0.1)
            speech[:moment] *= quiet
            noise[:moment] *= quiet
        elif change < 0.1:
            noise[:moment] *= log_uniform(random, 0.01, 2)
        elif change < 0.2:
            gain = wandering(random, CLIP_SAMPLES, 4, 6)
            speech, noise = speech * gain, noise * gain
        if random.random() < 0.06:  # a telephone's or a codec's bandwidth
            lowpass = 1 / (1 + (_FREQUENCIES_HZ / log_uniform(random, 3400, 7500)) ** 40)
            speech, noise = (
                scipy.fft.irfft(scipy.fft.rfft(speech) * lowpass),
                scipy.fft.irfft(scipy.fft.rfft(noise) * lowpass),
            )
        scale = 1 / _rms(speech)
        speech, noise = speech * scale, noise * scale + self._hiss
        return self._with_beam(speech, noise) if with_beam else Clip(speech, noise)

    def _with_beam(self, speech: Floats, noise: Floats) -> Clip:
        """The beam hears the same noise, that noise by another path, more of its kind, and a little speech."""
        random = self.random
        shifts = (
            0,
            int(random.integers(30, 200)),
            int(random.integers(CLIP_SAMPLES // 4, CLIP_SAMPLES // 2)),
        )
        # Diffuse noise, noise that a beamformer has since taken out, or noise from ahead.
        low, high = [(0, 0), (2, 22), (-20, -2)][random.choice(3, p=[0.62, 0.26, 0.12])]
        shares = (
            np.sqrt(random.dirichlet([0.8, 0.5, 0.6])) * 10 ** (random.uniform(low, high) / 20)
        ).tolist()
        cancelled = speech * 10 ** (random.uniform(-40, -9) / 20)
        for shift, share in zip(shifts, shares, strict=True):
            cancelled += share * np.roll(noise, shift)
        knots_db = random.normal(0, 1.5) + random.normal(0, 1.5 if low == high else 4, 6)
        knots_db[0] += random.exponential(1.5)  # unequal microphones leak at low frequencies
        error_db = np.interp(np.linspace(0, 5, BAND_COUNT), np.arange(6), knots_db)
        return Clip(speech, noise, cancelled, error_db.astype(np.float32))

    def speech(self) -> Floats:
        random = self.random
        sound = self._excerpt(self._pick(self._talkers, self._talker_shares), self._length(1.25))
        if random.random() < 0.4:
            gap = random.integers(len(sound) // 2)
            fade = np.clip((np.arange(len(sound), dtype=np.float32) - gap) / 300, 0, 1)
            sound *= fade if random.random() < 0.7 else fade[::-1]
        direct_db = random.uniform(0, 18) if random.random() < 0.15 else None
        return self._coloured(sound, 1.6, direct_db)

    def noise(self) -> Floats:
        noise = self._one_noise()
        while self.random.random() < 0.35:
            noise += self._one_noise() * 10 ** (self.random.uniform(-15, 0) / 20)
        return noise / _rms(noise)

    def _one_noise(self) -> Floats:
        random, kind = self.random, self.random.random()
        if kind < 0.32:
            length = self._length(1.2)
            voices = (
                self._excerpt(self._pick(self._talkers, self._talker_shares), length)
                * 10 ** random.normal(0, 0.12)
                for _ in range(int(log_uniform(random, 4, 20)))
            )
            direct_db = random.uniform(-12, 6) if random.random() < 0.6 else None
            return self._coloured(sum(voices, np.zeros(length, np.float32)), 2, direct_db)
        if kind < 0.72:
            sound = self._excerpt(self._pick(self._noises, self._noise_shares), self._length(1.6))
            sound = sound[::-1] if random.random() < 0.15 else sound
        else:
            sound = self._excerpt(self._synthetic[random.integers(len(self._synthetic))], self._length(1.3))
        return self._coloured(sound, 4.5, random.uniform(-6, 15) if random.random() < 0.35 else None)

    def _pick(self, sounds: list[Floats], shares: np.ndarray) -> Floats:
        return sounds[np.searchsorted(shares, self.random.uniform(0, shares[-1]))]

    def _length(self, widest_shift: float) -> int:
        """Samples that, played in the time of one clip, are shifted by up to this factor."""
        return scipy.fft.next_fast_len(
            int(CLIP_SAMPLES * widest_shift ** self.random.triangular(-1, 0, 1)), real=True
        )

    def _excerpt(self, sound: Floats, length: int) -> Floats:
        start = self.random.integers(len(sound))
        piece = sound[start : start + length]
        return np.concatenate([piece, np.resize(sound[:length], length - len(piece))])

    def _coloured(self, sound: Floats, ripple_db: float, direct_db: float | None) -> Floats:
        """Stretch to one clip, filter and reverberate, all in one transform. The result has an RMS of 1."""
        shape_db = (self.random.normal(0, ripple_db, 12) / np.arange(1, 13) ** 0.6).astype(
            np.float32
        ) @ _RIPPLES
        response = np.exp(shape_db * np.float32(np.log(10) / 20))
        if direct_db is not None:
            response = response * (10 ** (direct_db / 20) + self._rooms[self.random.integers(_ROOM_COUNT)])
        spectrum = scipy.fft.rfft(sound)[: len(response)]
        coloured = scipy.fft.irfft(spectrum * response[: len(spectrum)], CLIP_SAMPLES) + self._hiss
        return coloured / _rms(coloured)

    def _reverberation(self) -> np.ndarray:
        """The spectrum of a decaying tail with an energy of 1."""
        time_s = np.arange(BANK.rate_hz) / BANK.rate_hz
        tail = self.random.standard_normal(len(time_s)) * 10 ** (
            -3 * time_s / log_uniform(self.random, 0.15, 1.1)
        )
        tail[: self.random.integers(30, 200)] = 0
        return scipy.fft.rfft((tail / np.linalg.norm(tail)).astype(np.float32), CLIP_SAMPLES)


def _rms(sound: Floats) -> float:
    return float(np.sqrt(sound @ sound / len(sound)))
