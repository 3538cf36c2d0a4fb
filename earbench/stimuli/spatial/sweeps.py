"""Impulse responses by exponential sweeps (Farina 2000), from one loudspeaker after another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from earbench.errors import EarbenchError, listing
from earbench.stimuli.signal import Samples, Signal, pascals_at
from earbench.stimuli.spatial.directions import Direction, in_degrees
from earbench.stimuli.spatial.feeds import feed_name
from earbench.stimuli.spatial.sofa_file import first_arrival

LEAST_SNR_DB = 10.0
_LOWEST_HZ, _HIGHEST_HZ = 30.0, 20_000.0
_JUDGED_HZ = (100, 8000)
_FADES_S = (0.05, 0.005)
_BEFORE_S = 0.01  # of the first loudspeaker's arrival, for those that stand nearer
_PAUSE_S = 0.5
_NOISE_S = 0.2
_MOST_LATENCY_S = 1.4
_CLIPPED = 0.999
_MOST_CHANGE_DB = -15.0


@dataclass(frozen=True)
class Measured:
    """`responses` is (loudspeakers, inputs, taps), in the input's full scale per Pa, with one origin of time.

    `snr_db` holds each against the noise and reverberation that follow it. `change_db` is the difference between
    the first loudspeaker's responses at the start and at the end.
    """

    responses: Samples
    snr_db: Samples
    change_db: float


@dataclass(frozen=True)
class Sweeps:
    """Each loudspeaker plays a sweep, and then the first one again."""

    loudspeakers: tuple[Direction, ...]
    rate_hz: int
    level_db_spl: float
    sweep_s: float
    response_s: float

    @property
    def period(self) -> int:
        return round((self.sweep_s + self.response_s + _PAUSE_S) * self.rate_hz)

    @property
    def sample_count(self) -> int:
        return self.period * (len(self.loudspeakers) + 1)

    def parts(self) -> Iterator[Signal]:
        for channel in (*range(len(self.loudspeakers)), 0):
            pascals = np.zeros((len(self.loudspeakers), self.period))
            pascals[channel, : len(self._sweep)] = self._sweep
            yield Signal(pascals, self.rate_hz, tuple(map(feed_name, self.loudspeakers)))

    def measured(self, recording: Samples, inputs: Sequence[int]) -> Measured:
        """From a recording that starts with the first part, and has a channel for each of the numbered `inputs`."""
        peaks = np.maximum(recording.max(axis=1), -recording.min(axis=1))
        for is_wrong, problem in (
            (peaks >= _CLIPPED, "clipped. Lower its gain, or `level_db_spl`."),
            (peaks == 0, "is silent. Check its cable, its power and `input_channels`."),
        ):
            if is_wrong.any():
                raise EarbenchError(f"Input {listing(np.asarray(inputs)[is_wrong])} {problem}")
        latest, taps, after = (round(s * self.rate_hz) for s in (_MOST_LATENCY_S, self.response_s, _NOISE_S))
        origin = first_arrival(self._deconvolved(recording, 0, self.period + latest)[:, :latest])
        origin -= round(_BEFORE_S * self.rate_hz)
        starts = range(origin, origin + self.sample_count, self.period)
        found = np.array(
            [self._deconvolved(recording, at, self.period)[:, : taps + after].copy() for at in starts]
        )
        # The last 5 ms fade out.
        responses = found[..., :taps] * np.minimum(np.arange(taps, 0, -1) / (_FADES_S[1] * self.rate_hz), 1)
        energy, noise = (
            self._energy(responses),
            self._energy(found[..., taps:] * scipy.signal.windows.tukey(after, 0.1)) * taps / after,
        )
        snr_db = (
            10 * np.log10(np.maximum(energy - noise, 1e-30) / np.maximum(noise, 1e-12 * energy + 1e-29))[:-1]
        )
        self._refuse_noise(snr_db, inputs)
        change = self._energy(responses[-1] - responses[0]).sum()
        change_db = float(10 * np.log10(change / energy[0].sum() + 1e-12))
        if change_db > _MOST_CHANGE_DB and change > 4 * noise[[0, -1]].sum():
            raise EarbenchError(
                f"The first loudspeaker's response had changed by the end (a difference of {change_db:.0f} dB). Play "
                "and record on one clock, let nothing move, and record an aid's raw microphones, not its output."
            )
        return Measured(responses[:-1], snr_db, change_db)

    def _refuse_noise(self, snr_db: Samples, inputs: Sequence[int]) -> None:
        """A single response may well be weak: a directional microphone has its nulls."""
        is_poor = snr_db < LEAST_SNR_DB
        loudspeakers = [in_degrees(self.loudspeakers[row]) for row in np.flatnonzero(is_poor.all(axis=1))]
        deaf = np.asarray(inputs)[is_poor.all(axis=0)].tolist()
        if loudspeakers or deaf:
            which = f"from {listing(loudspeakers)}" if loudspeakers else f"at input {listing(deaf)}"
            raise EarbenchError(
                f"The responses {which} lie less than {LEAST_SNR_DB:g} dB above the noise. Check the wiring. Then "
                "raise `level_db_spl` or `sweep_s`, or in a reverberant room `response_s`."
            )

    @property
    def _highest_hz(self) -> float:
        return min(_HIGHEST_HZ, 0.49 * self.rate_hz)

    @cached_property
    def _sweep(self) -> Samples:
        time_s = np.arange(round(self.sweep_s * self.rate_hz)) / self.rate_hz
        rise_s = self.sweep_s / np.log(self._highest_hz / _LOWEST_HZ)
        fades = np.minimum(np.minimum(time_s / _FADES_S[0], time_s[::-1] / _FADES_S[1]), 1)
        wave = np.sin(2 * np.pi * _LOWEST_HZ * rise_s * np.expm1(time_s / rise_s))
        return np.sqrt(2) * pascals_at(self.level_db_spl) * wave * np.sin(np.pi / 2 * fades) ** 2

    def _deconvolved(self, recording: Samples, start: int, count: int) -> Samples:
        """Harmonic distortion lands before the response, and so at the far end of what returns."""
        size = scipy.fft.next_fast_len(count + len(self._sweep) // 2, real=True)
        part = np.pad(recording[:, max(start, 0) : start + count], [(0, 0), (max(-start, 0), 0)])
        sweep, hz = (
            scipy.fft.rfft(self._sweep, size),
            np.maximum(scipy.fft.rfftfreq(size, 1 / self.rate_hz), 1),
        )
        # The sweep's power falls as 1 / f. Outside its band there is only noise, which must not be raised.
        pink = np.abs(sweep[np.searchsorted(hz, 1000)]) ** 2 * 1000 / hz
        floor = pink * (1e-4 + (0.7 * _LOWEST_HZ / hz) ** 8 + np.minimum(hz / self._highest_hz, 2) ** 100)
        return scipy.fft.irfft(
            scipy.fft.rfft(part, size) * (sweep.conj() / (np.abs(sweep) ** 2 + floor)), size
        )

    def _energy(self, responses: Samples) -> Samples:
        band = slice(*np.searchsorted(scipy.fft.rfftfreq(responses.shape[-1], 1 / self.rate_hz), _JUDGED_HZ))
        return np.sum(np.abs(scipy.fft.rfft(responses)[..., band]) ** 2, axis=-1) / responses.shape[-1]
