"""HAAQI v1: the quality of music."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.evaluation.auditory.cepstra import modulation_likeness
from earbench.evaluation.auditory.quality import Heard, evenness

FRAME_RATE_HZ = 250

# Of the model's eight bands of modulation, only the upper four count for music.
_EDGES_HZ = (20, 32, 50, 80, FRAME_RATE_HZ / 2)
_TAPS = np.arange(-64, 65)
_LOW_PASSES = [2 * hz / FRAME_RATE_HZ * np.sinc(2 * hz / FRAME_RATE_HZ * _TAPS) for hz in _EDGES_HZ]
_FILTERS = (np.hanning(len(_TAPS)) * np.diff(_LOW_PASSES, axis=0)).astype(np.float32)


@dataclass(frozen=True)
class Haaqi:
    """The index and its parts, each from 0 to 1. In `relative_spectrum`, weak bands count as much as strong ones."""

    envelope: float
    fine_structure: float
    spectrum: float
    relative_spectrum: float

    @classmethod
    def of(cls, heard: Heard) -> Self:
        envelope = float(modulation_likeness(*heard.shapes, _FILTERS).mean())
        before, after = heard.loudness
        relative_spectrum = evenness((before - after) / (before + after), 25)
        return cls(envelope, heard.fine_structure, heard.spectrum, relative_spectrum)

    @property
    def nonlinear(self) -> float:
        """What noise and distortion leave."""
        return 0.754 * self.envelope**3 + 0.246 * self.fine_structure

    @property
    def linear(self) -> float:
        """What filtering leaves."""
        return 0.329 * self.spectrum + 0.671 * self.relative_spectrum

    @property
    def value(self) -> float:
        nonlinear, linear = self.nonlinear, self.linear
        return 0.336 * nonlinear + 0.501 * nonlinear**2 + 0.001 * linear + 0.161 * linear**2
