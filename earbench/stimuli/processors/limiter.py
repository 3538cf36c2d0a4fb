"""A peak limiter: the last step of a hearing aid."""

import numpy as np
import scipy
from pydantic import Field

from earbench.compiled import compiled
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.signal import Samples, Signal, pascals_at

_DELAY_S = 0.002


class Limiter(Processor):
    """Turns each channel down smoothly before a peak arrives. Softer sound is only delayed."""

    name = "limiter"
    needs_level = True

    max_output_db_spl: float = Field(100.0, ge=30, le=140)
    """No sample passes the peak of a tone at this level."""
    recovery_ms: float = Field(50.0, ge=5, le=2000)
    """The time constant with which the gain comes back."""

    def delay_samples(self, rate_hz: int) -> int:
        return 2 * int(_DELAY_S * rate_hz / 2)

    def apply(self, signal: Signal, context: Context) -> Signal:
        delay = self.delay_samples(signal.rate_hz)
        highest = np.sqrt(2) * pascals_at(self.max_output_db_spl)
        # Every reduction that is averaged for a sample has seen that sample, so the average is enough for it.
        peaks = scipy.ndimage.maximum_filter1d(
            np.abs(signal.pascals), delay + 1, mode="constant", origin=delay // 2
        )
        pole = np.exp(-1000 / (self.recovery_ms * signal.rate_hz))
        return signal.with_pascals(_limit(signal.pascals, peaks, highest, delay, pole))


@compiled()
def _limit(pascals: Samples, peaks: Samples, highest: float, delay: int, pole: float) -> Samples:
    output = np.zeros(pascals.shape)
    for channel in range(len(pascals)):
        recent, total, reduction = np.zeros(delay + 1), 0.0, 0.0
        for now in range(pascals.shape[1]):
            reduction = max(pole * reduction - 1e-15, 1 - highest / max(peaks[channel, now], highest))
            total += reduction - recent[now % len(recent)]
            recent[now % len(recent)] = reduction
            if now >= delay:
                output[channel, now] = pascals[channel, now - delay] * (1 - total / len(recent))
    return output
