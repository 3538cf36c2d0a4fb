"""HASPI v2: how well the spectrum's movements survive at ten rates, mapped to sentences correct."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.auditory.cepstra import (
    audible,
    cepstra,
    likeness,
    modulations,
    smoothed,
    standardised,
)
from earbench.evaluation.auditory.cochlea import Cochlea, Stretch, Timing, kept_if_short
from earbench.evaluation.auditory.ear import Floats
from earbench.evaluation.auditory.networks import sentences_correct
from earbench.stimuli.seeds import generator_for

MODULATION_HZ = (2, 6, 10, 16, 25, 40, 64, 100, 160, 256)

_HOP = 9
_FRAME_RATE_HZ = 2560  # what the model's filters are designed for, though its frames come at 24000 / 9 Hz
_LOW_PASS = np.hanning(54)[1:-1].astype(np.float32)  # 320 Hz
_JITTER_DB = 0.1
_LONGEST_FILTER_S = 0.24


def _modulation_filter(centre_hz: int) -> Floats:
    """A Hann window on a cosine, at a constant Q from 10 Hz up. The lowest is a low-pass."""
    half = int(_LONGEST_FILTER_S * min(10 / centre_hz, 1) * _FRAME_RATE_HZ / 2)
    carrier_hz = 0 if centre_hz == MODULATION_HZ[0] else centre_hz
    carrier = np.cos(2 * np.pi * carrier_hz / _FRAME_RATE_HZ * np.arange(-half, half + 1))
    return (np.hanning(2 * half + 1) * carrier / half).astype(np.float32)


_FILTERS = [_modulation_filter(centre_hz) for centre_hz in MODULATION_HZ]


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
        self.sample_count, self._seed = reference.sample_count, seed
        self._timing = Timing(reference, with_motion=False)
        parts = [(audible(levels), cepstra(levels)) for levels in _frames(self._timing.own_output())]
        self._speech, shapes = (np.hstack(each) for each in zip(*parts, strict=True))
        if self._speech.sum() < 2:
            raise EarbenchError(
                "The reference is too quiet for a normal ear to hear, so HASPI has no value. Check its level."
            )
        self._shapes = self._as_sensed(shapes, "reference")

    def score(self, processed: Cochlea) -> Haspi:
        shapes = np.hstack([cepstra(levels) for levels in _frames(self._timing.aligned_output(processed))])
        given = modulations(self._as_sensed(shapes, "processed"), _FILTERS)
        correlations = tuple(map(likeness, self._standards(), given))
        return Haspi(sentences_correct(correlations), correlations)

    def _as_sensed(self, shapes: Floats, role: str) -> Floats:
        """Drop the pauses and add the nerve's jitter. A ripple has length 1, so it gets as much as a band would."""
        shapes = shapes[:, self._speech]
        jitter = generator_for(self._seed, "haspi", role).standard_normal(shapes.shape, np.float32)
        return shapes + _JITTER_DB * jitter

    @kept_if_short
    def _standards(self) -> Iterator[Floats]:
        yield from map(standardised, modulations(self._shapes, _FILTERS))


def _frames(output: Iterable[Stretch]) -> Iterator[Floats]:
    for part in output:
        yield smoothed(part.envelopes, part.frames(_HOP) + 1 - len(_LOW_PASS) // 2, _LOW_PASS)
