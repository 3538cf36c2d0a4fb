"""HASPI v2: how well the spectrum's movements survive at ten rates, mapped to sentences correct."""

from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.auditory.cepstra import audible, cepstra, modulation_likeness, smoothed
from earbench.evaluation.auditory.cochlea import Cochlea, Stretch, Timing
from earbench.evaluation.auditory.ear import Floats
from earbench.evaluation.auditory.networks import sentences_correct
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples

MODULATION_HZ = (2, 6, 10, 16, 25, 40, 64, 100, 160, 256)

_HOP = 9
_FRAME_RATE_HZ = 2560  # what the model's filters are designed for, though its frames come at 24000 / 9 Hz
_LOW_PASS = np.hanning(54)[1:-1].astype(np.float32)  # 320 Hz
_JITTER_DB = 0.1
_LONGEST_HALF = 0.12 * _FRAME_RATE_HZ


def _modulation_filter(centre_hz: int) -> Samples:
    """A Hann window on a cosine, at a constant Q from 10 Hz up. The lowest is a low-pass."""
    half = int(_LONGEST_HALF * min(10 / centre_hz, 1))
    carrier_hz = 0 if centre_hz == MODULATION_HZ[0] else centre_hz
    carrier = np.cos(2 * np.pi * carrier_hz / _FRAME_RATE_HZ * np.arange(-half, half + 1))
    return np.pad(np.hanning(2 * half + 1) * carrier / half, int(_LONGEST_HALF) - half)


_FILTERS = np.array([_modulation_filter(centre_hz) for centre_hz in MODULATION_HZ], np.float32)


@dataclass(frozen=True)
class Haspi:
    """`value` is the index, from 0 to 1; the networks can overshoot that slightly, and never pass 1.052.

    `correlations` are those at `MODULATION_HZ`, from which it follows.
    """

    value: float
    correlations: tuple[float, ...]


class IntelligibilityStandard:
    """What a normal ear makes of the reference."""

    def __init__(self, reference: Cochlea, seed: int) -> None:
        self._seed, self._timing = seed, Timing(reference)
        self._speech, shapes = [], []
        for levels_db in map(_frames, self._timing.own_output()):
            self._speech.append(audible(levels_db))
            shapes.append(cepstra(levels_db).compress(self._speech[-1], axis=1))
        self._shapes = self._jittered(np.hstack(shapes), "reference")
        if self._shapes.shape[1] < 2:
            raise EarbenchError(
                "The reference is too quiet for a normal ear to hear, so HASPI has no value. Check its level."
            )

    def score(self, processed: Cochlea) -> Haspi:
        shapes, stop = np.empty_like(self._shapes), 0
        output = self._timing.aligned_output(processed)
        for levels_db, speech in zip(map(_frames, output), self._speech, strict=True):
            start, stop = stop, stop + int(speech.sum())
            shapes[:, start:stop] = cepstra(levels_db).compress(speech, axis=1)
        correlations = modulation_likeness(
            self._shapes, self._jittered(shapes, "processed"), _FILTERS
        ).tolist()
        return Haspi(sentences_correct(correlations), tuple(correlations))

    def _jittered(self, shapes: Floats, role: str) -> Floats:
        """Add the nerve's jitter in place. A ripple has length 1, so it gets as much as a band would."""
        generator = generator_for(self._seed, "haspi", role)
        for ripple in shapes:
            ripple += _JITTER_DB * generator.standard_normal(len(ripple), np.float32)
        return shapes


def _frames(part: Stretch) -> Floats:
    return smoothed(part.envelopes, part.frames(_HOP) + 1 - len(_LOW_PASS) // 2, _LOW_PASS)
