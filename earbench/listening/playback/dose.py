"""Sound dose, following WHO-ITU H.870: A-weighted squared pressure, summed over time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import scipy

from earbench.listening.playback.ceiling import at_the_ears
from earbench.listening.playback.mixer import Frames
from earbench.stimuli.signal import Samples, Signal

WEEKLY_ALLOWANCE_PA2H = 1.6
"""Mode 1, for adults: 80 dB(A) for 40 hours."""
_POLES_HZ = (20.598997, 107.65265, 737.86223, 12194.217)  # IEC 61672-1


@dataclass(frozen=True)
class Exposure:
    """How long sound has played, and the dose at the louder ear; that is None without a calibration."""

    sound_s: float
    dose_pa2h: float | None


def weekly_share(dose_pa2h: float) -> float:
    """Return a dose as a fraction of an adult's allowance for seven days."""
    return dose_pa2h / WEEKLY_ALLOWANCE_PA2H


def weekly_percent(sittings: Iterable[Mapping[str, Any]], running_pa2h: float | None = 0.0) -> float | None:
    """Return the dose of the last seven days' sittings, and of one that is running, in percent of the allowance.

    It is None if any of them had no calibration.
    """
    since = datetime.now(UTC) - timedelta(days=7)
    recent = [sitting for sitting in sittings if datetime.fromisoformat(sitting["started"]) > since]
    # A calibrated sitting lacks its dose only if it was killed before its first trial.
    if running_pa2h is None or any(s["dose_pa2h"] is None and not s.get("calibration") for s in recent):
        return None
    return 100 * weekly_share(running_pa2h + sum(sitting["dose_pa2h"] or 0 for sitting in recent))


def a_weighted_power(signal: Signal) -> Frames:
    """Return A-weighted squared pascals, as (frames, ears)."""
    length = scipy.fft.next_fast_len(signal.sample_count, real=True)
    gains = _a_response(scipy.fft.rfftfreq(length, 1 / signal.rate_hz)) / _a_response(np.array(1000.0))
    weighted = scipy.fft.irfft(scipy.fft.rfft(signal.pascals, length) * gains, length)[
        :, : signal.sample_count
    ]
    return np.ascontiguousarray(at_the_ears(signal.with_pascals(weighted)).T ** 2, dtype=np.float32)


def _a_response(frequencies_hz: Samples) -> Samples:
    first, second, third, fourth = (frequencies_hz**2 + pole_hz**2 for pole_hz in _POLES_HZ)
    return frequencies_hz**4 / (first * np.sqrt(second * third) * fourth)
