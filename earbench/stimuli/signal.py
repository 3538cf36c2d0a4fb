"""The calibrated signal type."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

Samples = NDArray[np.float64]

REFERENCE_PASCALS = 20e-6
_MOST_UNNAMED_CHANNELS = 64  # of a signal that has fewer samples than channels


def pascals_at(level_db_spl: float) -> float:
    """Return the RMS pressure of a level."""
    return REFERENCE_PASCALS * 10 ** (level_db_spl / 20)


def db_spl_of(rms_pascals: float) -> float:
    """Return the level of an RMS pressure; silence is minus infinity."""
    with np.errstate(divide="ignore"):
        return float(20 * np.log10(rms_pascals / REFERENCE_PASCALS))


def default_channels(count: int) -> tuple[str, ...]:
    """Name channels of which only the number is known."""
    return {1: ("mono",), 2: ("left", "right")}.get(count) or tuple(f"ch{n + 1}" for n in range(count))


@dataclass(frozen=True, eq=False, init=False)
class Signal:
    """Immutable sound pressure.

    Parameters
    ----------
    pascals
        Shape (channels, samples), or (samples,) for one channel. It is copied.
    rate_hz
        The sample rate.
    channels
        One name per channel; by default `mono`, or `left` and `right`, or `ch1`, `ch2`, ...
    """

    pascals: Samples
    rate_hz: int
    channels: tuple[str, ...]

    def __init__(self, pascals: ArrayLike, rate_hz: int, channels: tuple[str, ...] | None = None) -> None:
        if getattr(pascals, "dtype", None) in (np.int16, np.int32, np.uint8):
            raise ValueError(
                "These are a file's integer samples, and a Signal is in pascals. Use earbench.read_audio, or give "
                "the array itself with `rate_hz`."
            )
        samples = np.array(pascals, dtype=np.float64, ndmin=2, order="C")
        if not channels and len(samples) > max(samples.shape[1], _MOST_UNNAMED_CHANNELS):
            raise ValueError(
                f"Samples of shape {samples.shape} would be {len(samples)} channels. A Signal has the layout "
                "(channels, samples), so transpose an array of (samples, channels) with .T."
            )
        names = channels or default_channels(len(samples))
        if samples.ndim != 2 or len(names) != len(samples):
            raise ValueError(f"Samples of shape {samples.shape} do not fit the channels {names}.")
        if rate_hz <= 0 or rate_hz != int(rate_hz):
            raise ValueError(f"The sample rate must be a positive whole number, not {rate_hz}.")
        self._hold(samples, rate_hz, names)

    @classmethod
    def _adopting(cls, samples: Samples, rate_hz: int, channels: tuple[str, ...]) -> Signal:
        """Without a copy, for samples of the right shape that nobody will write to. Long sounds take gigabytes."""
        signal = object.__new__(cls)
        signal._hold(np.ascontiguousarray(samples), rate_hz, channels)
        return signal

    def _hold(self, samples: Samples, rate_hz: int, channels: tuple[str, ...]) -> None:
        samples.flags.writeable = False
        object.__setattr__(self, "pascals", samples)
        object.__setattr__(self, "rate_hz", int(rate_hz))
        object.__setattr__(self, "channels", tuple(channels))

    def __reduce__(self) -> tuple[type[Signal], tuple[object, ...]]:
        # Through the constructor, so that a signal sent to a worker stays read-only.
        return Signal, (self.pascals, self.rate_hz, self.channels)

    def __repr__(self) -> str:
        return (
            f"<Signal: {self.duration_s:.2f} s at {self.rate_hz} Hz, {', '.join(self.channels)}, "
            f"{self.level_db_spl:.1f} dB SPL>"
        )

    @property
    def sample_count(self) -> int:
        """The number of samples in each channel."""
        return self.pascals.shape[1]

    @property
    def duration_s(self) -> float:
        """The length in seconds."""
        return self.sample_count / self.rate_hz

    @property
    def level_db_spl(self) -> float:
        """The long-term level, from the mean power of all channels."""
        return db_spl_of(np.sqrt(np.mean(self.pascals**2)) if self.pascals.size else 0.0)

    def with_pascals(self, pascals: ArrayLike) -> Signal:
        """Return other samples at the same rate; the channel names stay if their number does."""
        same_count = len(np.atleast_2d(pascals)) == len(self.channels)
        return Signal(pascals, self.rate_hz, self.channels if same_count else None)

    def amplified(self, gain_db: float) -> Signal:
        """Apply one gain to all channels, which keeps interaural differences."""
        return self._adopting(self.pascals * 10 ** (gain_db / 20), self.rate_hz, self.channels)

    def excerpt(self, start: int, stop: int) -> Signal:
        """Return samples `start` to `stop`; what lies outside the signal is silence."""
        if 0 <= start <= stop <= self.sample_count:
            return self._adopting(self.pascals[:, start:stop], self.rate_hz, self.channels)
        samples = np.zeros((len(self.channels), stop - start))
        first, last = max(start, 0), min(stop, self.sample_count)
        if first < last:
            samples[:, first - start : last - start] = self.pascals[:, first:last]
        return self._adopting(samples, self.rate_hz, self.channels)

    def channel(self, index: int) -> Signal:
        """Return one channel, with its name."""
        return self._adopting(self.pascals[index][None], self.rate_hz, (self.channels[index],))

    def resampled(self, rate_hz: int) -> Signal:
        """Convert to another rate, at the exact ratio and without delay."""
        if rate_hz == self.rate_hz:
            return self
        converted = soxr.resample(self.pascals.T, self.rate_hz, rate_hz, quality="VHQ")
        return self._adopting(converted.T, rate_hz, self.channels)

    def content_hash(self) -> str:
        """SHA-256 of the rate, channel names and samples."""
        return self._hash

    @cached_property
    def _hash(self) -> str:
        digest = hashlib.sha256(repr((self.rate_hz, self.channels)).encode())
        digest.update(self.pascals.astype("<f8", copy=False).data)
        return digest.hexdigest()
