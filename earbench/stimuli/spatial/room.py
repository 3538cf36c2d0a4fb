"""Reverberation, as a tail of decaying noise from each loudspeaker of a ring (after Polack 1993)."""

from functools import lru_cache

import numpy as np
import scipy
from pydantic import Field

from earbench.stimuli.seeds import generator_for
from earbench.stimuli.settings import Settings
from earbench.stimuli.signal import Samples

_FIRST_REFLECTION_S = 0.005


class Reverberation(Settings):
    t60_s: float = Field(ge=0.05, le=5)
    """The time in which it falls by 60 dB, at every frequency."""
    direct_db: float = Field(3.0, ge=-30, le=30)
    """The direct-to-reverberant ratio."""

    def tails(self, dry: Samples, azimuth_deg: float, loudspeakers: int, rate_hz: int) -> Samples:
        """Return the reverberation of a source, a row for each loudspeaker. The room is the same in every scene."""
        responses = _responses(self.t60_s, azimuth_deg, loudspeakers, rate_hz)
        tails = scipy.signal.oaconvolve(dry[None].astype(np.float32), responses, axes=1)[
            :, : len(dry)
        ].astype(float)
        # From the sound itself: one room's response is too uneven to give a voice the stated ratio.
        power = np.sum(tails.sum(axis=0) ** 2) + np.finfo(float).tiny
        tails *= np.sqrt(np.sum(dry**2) / power) * 10 ** (-self.direct_db / 20)
        return tails


@lru_cache(maxsize=8)
def _responses(t60_s: float, azimuth_deg: float, loudspeakers: int, rate_hz: int) -> np.ndarray:
    """In single precision, which is twice as fast."""
    after_s = np.arange(round(t60_s * rate_hz)) / rate_hz
    envelope = np.where(after_s < _FIRST_REFLECTION_S, 0, 10 ** (-3 * after_s / t60_s))
    noise = generator_for("room", azimuth_deg).standard_normal((loudspeakers, len(after_s)))
    return (noise * envelope).astype(np.float32)
