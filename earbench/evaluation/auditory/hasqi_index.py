"""HASQI v2: the quality of speech."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.evaluation.auditory.cepstra import likeness
from earbench.evaluation.auditory.quality import Heard, evenness

FRAME_RATE_HZ = 125


@dataclass(frozen=True)
class Hasqi:
    """The index and its parts, each from 0 to 1."""

    envelope: float
    fine_structure: float
    spectrum: float
    slope: float

    @classmethod
    def of(cls, heard: Heard) -> Self:
        slope = evenness(np.diff(heard.loudness[0] - heard.loudness[1]), 1)
        return cls(likeness(*heard.shapes), heard.fine_structure, heard.spectrum, slope)

    @property
    def nonlinear(self) -> float:
        """What noise and distortion leave."""
        return self.envelope**2 * self.fine_structure

    @property
    def linear(self) -> float:
        """What filtering leaves."""
        return 0.579 * self.spectrum + 0.421 * self.slope

    @property
    def value(self) -> float:
        return self.nonlinear * self.linear
