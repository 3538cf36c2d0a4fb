"""Phase-inversion takes played as one series, and where that series lies in a recording.

The takes follow each other at a fixed period. Then come a silence, for the noise floor, and a marker: a burst
of noise that only this series has, so that a recording proves what it is a recording of.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from earbench.evaluation.inversion.phase_inversion import hilbert_transform
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples, Signal, pascals_at

TAKES = ("plus", "minus", "hilbert", "inverted minus", "inverted plus")
"""Each of the first two has a twin that should cancel it. The outer two also measure the clocks' drift."""
LEAST_SETTLING_S = 0.5
MARGIN_S = 0.25
"""The sound runs on for this long after the stretch that is measured."""
FLOOR_S = (1.0, 2.4)
"""The part of the silence that is measured, once the room's reverberation has died."""

_SILENCE_S, _MARKER_S, _END_S = 2.5, 1.0, 0.5
_FADE_S = 0.02
_GAP_S = 0.125  # the ceiling's window, so that takes which pass it one by one also pass it in a row
_MARKER_RATE_HZ = 8000
_MARKER_BAND_HZ = (200, 3600)
_SPEECH_CORNER_HZ = 500  # played with a slope like the takes', so that whitening the recording makes it flat
_WHITENING_HZ = 100
_WHITENING_FLOOR = 10 ** (-50 / 10)
_CLEAR_MARKER = 0.11  # a correlation; chance stays below 0.08 in an hour of other sound


@dataclass(frozen=True)
class Series:
    """Each take settles for `settle_s`, and is then measured for `measured_s`. `tag` seeds the marker."""

    settle_s: float
    measured_s: float
    tag: str

    @property
    def period_s(self) -> int:
        """Whole seconds, and so whole samples at any rate."""
        return math.ceil(self.settle_s + self.measured_s + MARGIN_S + _FADE_S + _GAP_S)

    @property
    def silence_at_s(self) -> int:
        return len(TAKES) * self.period_s

    @property
    def marker_at_s(self) -> float:
        return self.silence_at_s + _SILENCE_S

    @property
    def duration_s(self) -> float:
        return self.marker_at_s + _MARKER_S + _END_S

    def parts(self, speech: Signal, noise: Signal, marker_channel: int) -> Iterator[Signal]:
        """Yield what is played, in order, from speech and noise that last one period."""
        rate_hz = speech.rate_hz
        envelope = _envelope(speech.sample_count, rate_hz, _GAP_S)
        plus = speech.with_pascals(speech.pascals + noise.pascals)
        yield plus.with_pascals(plus.pascals * envelope)
        yield plus.with_pascals((speech.pascals - noise.pascals) * envelope)
        yield plus.with_pascals(hilbert_transform(plus).pascals * envelope)
        yield plus.with_pascals((noise.pascals - speech.pascals) * envelope)
        yield plus.with_pascals(-plus.pascals * envelope)
        ending = np.zeros((len(plus.channels), round((self.duration_s - self.silence_at_s) * rate_hz)))
        level_db_spl = max(Signal(part.pascals.sum(axis=0), rate_hz).level_db_spl for part in (speech, noise))
        marker = Signal(
            self._marker(_SPEECH_CORNER_HZ) * pascals_at(level_db_spl), _MARKER_RATE_HZ
        ).resampled(rate_hz)
        start = round(_SILENCE_S * rate_hz)
        ending[marker_channel, start : start + marker.sample_count] = marker.pascals[0]
        yield plus.with_pascals(ending)

    def find_marker_s(self, searchable: Samples) -> float | None:
        """Return when the marker starts in a recording made `searchable`, or None if it is not there."""
        marker = self._marker()
        if searchable.shape[1] < len(marker):
            return None
        matches = scipy.signal.oaconvolve(searchable, marker[None, ::-1], "valid", axes=1) ** 2
        summed = np.cumsum(np.pad(searchable**2, [(0, 0), (1, 0)]), axis=1)
        energies = summed[:, len(marker) :] - summed[:, : -len(marker)]
        # Without the floor, rounding errors in digital silence would look like a match.
        floor = energies.max() * 1e-7 + np.finfo(float).tiny
        shares = (matches / (energies + floor)).max(axis=0) / (marker @ marker)
        return int(shares.argmax()) / _MARKER_RATE_HZ if shares.max() > _CLEAR_MARKER**2 else None

    def _marker(self, corner_hz: float = math.inf) -> Samples:
        count = round(_MARKER_S * _MARKER_RATE_HZ)
        phases = np.exp(2j * np.pi * generator_for("marker", self.tag).random(count // 2 + 1))
        slope = 1 / np.hypot(1, scipy.fft.rfftfreq(count, 1 / _MARKER_RATE_HZ) / corner_hz)
        burst = scipy.fft.irfft(phases * slope * _in_marker_band(count), count)
        return burst / burst.std() * _envelope(count, _MARKER_RATE_HZ, 0)


def searchable(recording: Signal) -> Samples:
    """Return the markers' band of a recording, whitened so that the device's gain curve does not matter."""
    samples = recording.resampled(_MARKER_RATE_HZ).pascals
    size = scipy.fft.next_fast_len(samples.shape[1] + _MARKER_RATE_HZ, real=True)
    spectra = scipy.fft.rfft(samples, size) * _in_marker_band(size)
    power = scipy.ndimage.uniform_filter1d(np.abs(spectra) ** 2, _WHITENING_HZ * size // _MARKER_RATE_HZ)
    floor = power.max(axis=1, keepdims=True) * _WHITENING_FLOOR + np.finfo(float).tiny
    return scipy.fft.irfft(spectra / np.sqrt(np.maximum(power, floor)), size)[:, : samples.shape[1]]


def _in_marker_band(size: int) -> np.ndarray:
    frequencies_hz = scipy.fft.rfftfreq(size, 1 / _MARKER_RATE_HZ)
    return (frequencies_hz > _MARKER_BAND_HZ[0]) & (frequencies_hz < _MARKER_BAND_HZ[1])


def _envelope(count: int, rate_hz: int, gap_s: float) -> Samples:
    times_s = np.arange(count) / rate_hz
    from_edge_s = np.minimum(times_s, times_s[-1] - gap_s - times_s)
    return np.sin(np.pi / 2 * np.clip(from_edge_s / _FADE_S, 0, 1)) ** 2
