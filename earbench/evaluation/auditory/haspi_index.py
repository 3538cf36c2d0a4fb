"""HASPI v2: how well the spectrum's movements survive at ten rates, mapped to sentences correct."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.auditory.cepstra import RIPPLES, audible, cepstra, modulation_likeness, smoothed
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
        self._frame_count = -(-reference.sample_count // _HOP)
        self._speech: list[np.ndarray] = []
        self._shapes = self._sensed(self._timing.own_output(), "reference")
        if self._shapes.shape[1] < 2:
            raise EarbenchError(
                "The reference is too quiet for a normal ear to hear, so HASPI has no value. Check its level."
            )

    def score(self, processed: Cochlea) -> Haspi:
        shapes = self._sensed(self._timing.aligned_output(processed), "processed")
        correlations = tuple(modulation_likeness(self._shapes, shapes, _FILTERS).tolist())
        return Haspi(sentences_correct(correlations), correlations)

    def _sensed(self, output: Iterator[Stretch], role: str) -> Floats:
        """The cepstra outside the reference's pauses, with the nerve's jitter."""
        shapes, stop = np.empty((RIPPLES, self._frame_count), np.float32), 0
        for number, levels_db in enumerate(map(_frames, output)):
            if role == "reference":
                self._speech.append(audible(levels_db))
            start, stop = stop, stop + int(self._speech[number].sum())
            shapes[:, start:stop] = cepstra(levels_db).compress(self._speech[number], axis=1)
        generator = generator_for(self._seed, "haspi", role)
        for ripple in shapes[:, :stop]:  # it has length 1, so it gets as much as a band would
            ripple += _JITTER_DB * generator.standard_normal(stop, np.float32)
        return shapes[:, :stop]


def _frames(part: Stretch) -> Floats:
    return smoothed(part.envelopes, part.frames(_HOP) + 1 - len(_LOW_PASS) // 2, _LOW_PASS)
