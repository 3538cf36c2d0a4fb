"""The slow envelope of a sound, and the filter that it shares with the EEG."""

from functools import lru_cache

import numpy as np
import scipy
import soxr
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError

BAND_HZ = (1.0, 8.0)
_ORDER = 3


def speech_envelope(
    *,
    sound: ArrayLike,
    rate_hz: float,
    to_rate_hz: float = 64,
    power: float = 0.6,
    band_hz: tuple[float, float] = BAND_HZ,
) -> np.ndarray:
    """The magnitude of one channel's analytic signal to a `power`, at `to_rate_hz` and filtered without delay."""
    samples = np.asarray(sound, dtype=np.float32)
    if samples.ndim != 1 or len(samples) < rate_hz or not np.isfinite(samples).all():
        raise EarbenchError(
            f"`sound` has the shape {samples.shape}. Give one channel of finite samples that lasts a second or more."
        )
    size = scipy.fft.next_fast_len(len(samples), real=True)
    quadrature = scipy.fft.irfft(scipy.fft.rfft(samples, size) * -1j, size)[: len(samples)]
    magnitude = (samples**2 + quadrature**2) ** np.float32(power / 2)
    return band_passed(soxr.resample(magnitude, rate_hz, to_rate_hz).astype(float), to_rate_hz, band_hz)


def band_passed(samples: np.ndarray, rate_hz: float, band_hz: tuple[float, float]) -> np.ndarray:
    """A Butterworth filter of third order along the first axis, forward and backward."""
    if not 0 < band_hz[0] < band_hz[1] < rate_hz / 2:
        raise EarbenchError(f"The band {band_hz} must lie between 0 and half the rate of {rate_hz:g} Hz.")
    padding = min(round(rate_hz / band_hz[0]), len(samples) - 1)
    return scipy.signal.sosfiltfilt(
        _sections(rate_hz, *band_hz), samples, axis=0, padtype="even", padlen=padding
    )


@lru_cache(maxsize=8)
def _sections(rate_hz: float, low_hz: float, high_hz: float) -> np.ndarray:
    return scipy.signal.butter(_ORDER, (low_hz, high_hz), "bandpass", fs=rate_hz, output="sos")
