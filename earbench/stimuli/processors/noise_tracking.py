"""Causal estimates of the noise power in each band. Powers have the shape (channels, frames, bands)."""

import numpy as np
import scipy

from earbench.compiled import compiled
from earbench.stimuli.signal import Samples

TINY_POWER = 1e-30

_START_S = 0.1  # taken as noise, while the analysis window fills and nothing else is known
# Unless a scene opens with noise, that start may be speech.
# So the estimate is held down until a syllable is over, and then let up.
_DOUBT_S, _DOUBT_DB = (0.2, 0.6), 30.0
# And if the sound in a band and its neighbours soon falls far below the estimate, the estimate falls with it.
_OPENING_S, _PAUSE_SMOOTHING_S, _PAUSE_SHARE, _NEIGHBOURS = 1.0, 0.012, 0.02, 1
# Gerkmann and Hendriks 2012, their factors per 16 ms restated as time constants.
_TYPICAL_SNR = 10 ** (15 / 10)
_NOISE_S = 0.3  # longer than theirs, which lets speech leak into bands this wide
_PRESENCE_S = 0.152
_STUCK = 0.99
# Recursive minimum tracking.
_SMOOTHING_S = 0.04
_RISE_DB_PER_S = 5.0
_MINIMUM_TO_MEAN = 2.0
# The target-cancelling beam.
_BEAM_SMOOTHING_S = 0.03
_HIGHEST_RATIO = 10.0


class Smoother:
    """A one-pole low-pass along the frames."""

    def __init__(self, time_constant_s: float, hop_s: float) -> None:
        self._pole = np.exp(-hop_s / time_constant_s)
        self._state: np.ndarray | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self._state is None:
            self._state = np.zeros_like(values[:, :1])
        smoothed, self._state = scipy.signal.lfilter(
            [1 - self._pole], [1, -self._pole], values, axis=1, zi=self._state
        )
        return smoothed


class _Tracker:
    def __init__(self, hop_s: float, opens_with_noise: bool) -> None:
        self._hop_s, self._doubts_start = hop_s, not opens_with_noise
        self._state: Samples | None = None

    def _state_for(self, power: Samples) -> Samples:
        """Per channel and band: frames seen, the estimate, the smoothed power, and the mean presence."""
        if self._state is None:
            self._state = np.zeros((power.shape[0], power.shape[2], 4))
        return self._state


class PresenceTracker(_Tracker):
    """Averages the power, weighted by the probability that speech is absent."""

    def __call__(self, power: Samples) -> Samples:
        return _track_presence(power, self._state_for(power), self._hop_s, self._doubts_start)


class MinimumTracker(_Tracker):
    """Follows the smoothed power down at once, and up by at most 5 dB a second."""

    def __call__(self, power: Samples) -> Samples:
        return _MINIMUM_TO_MEAN * _track_minimum(
            power, self._state_for(power), self._hop_s, self._doubts_start
        )


class BeamTracker:
    """Takes a target-cancelling beam's power for the noise.

    Noise that is not diffuse can be far stronger in the beam than in the signal, above all after a beamformer. So
    the beam is turned down to the lowest recent ratio of the two, which is met where the target pauses.
    """

    def __init__(self, hop_s: float) -> None:
        self._smooth, self._smooth_beam = (Smoother(_BEAM_SMOOTHING_S, hop_s) for _ in range(2))
        self._lowest_ratio = MinimumTracker(hop_s, opens_with_noise=True)

    def __call__(self, power: Samples, beam_power: Samples) -> Samples:
        beam = self._smooth_beam(beam_power) + TINY_POWER
        ratio = np.where(power > TINY_POWER, np.minimum(self._smooth(power) / beam, _HIGHEST_RATIO), 0)
        return beam * np.minimum(self._lowest_ratio(ratio), 1) + TINY_POWER


@compiled()
def _trust(heard_s: float) -> float:
    """The share of the estimate that is given out."""
    if heard_s >= _DOUBT_S[1]:
        return 1.0
    return 10 ** (-_DOUBT_DB / 10 * min((_DOUBT_S[1] - heard_s) / (_DOUBT_S[1] - _DOUBT_S[0]), 1.0))


@compiled()
def _fall_in_pauses(state: Samples, hop_s: float) -> None:
    """Lower one channel's estimates where a pause shows that they were taken from speech."""
    noise, smoothed = state[:, 1].copy(), state[:, 2]
    for band in range(len(state)):
        around = slice(max(band - _NEIGHBOURS, 0), band + _NEIGHBOURS + 1)
        is_pause = smoothed[around].sum() < _PAUSE_SHARE * noise[around].sum()
        if is_pause and _START_S <= state[band, 0] * hop_s < _OPENING_S:
            state[band, 1] = min(noise[band], _MINIMUM_TO_MEAN * smoothed[band])


@compiled()
def _track_presence(power: Samples, state: Samples, hop_s: float, doubts_start: bool) -> Samples:
    noise_pole, presence_pole = np.exp(-hop_s / _NOISE_S), np.exp(-hop_s / _PRESENCE_S)
    pause_pole = np.exp(-hop_s / _PAUSE_SMOOTHING_S)
    estimate = np.empty_like(power)
    for channel, frame, band in np.ndindex(power.shape):
        if doubts_start and band == 0 and state[channel, 0, 0] * hop_s < _OPENING_S:
            _fall_in_pauses(state[channel], hop_s)
        seen, noise, smoothed, mean_presence = state[channel, band]
        now = power[channel, frame, band]
        if now > TINY_POWER:  # Digital silence says nothing of the noise.
            seen += 1
            smoothed += (1 - pause_pole) * (now - smoothed)
            if seen * hop_s < _START_S:
                noise += (now - noise) * 2 / (seen + 1)
            else:
                evidence = now / noise * _TYPICAL_SNR / (1 + _TYPICAL_SNR)
                presence = 1 / (1 + (1 + _TYPICAL_SNR) * np.exp(-evidence))
                mean_presence += (1 - presence_pole) * (presence - mean_presence)
                if mean_presence > _STUCK:
                    presence = min(presence, _STUCK)
                noise += (1 - noise_pole) * (1 - presence) * (now - noise)
            state[channel, band] = (seen, noise, smoothed, mean_presence)
        estimate[channel, frame, band] = noise * (_trust(seen * hop_s) if doubts_start else 1.0) + TINY_POWER
    return estimate


@compiled()
def _track_minimum(power: Samples, state: Samples, hop_s: float, doubts_start: bool) -> Samples:
    pole, rise = np.exp(-hop_s / _SMOOTHING_S), 10 ** (_RISE_DB_PER_S * hop_s / 10)
    estimate = np.empty_like(power)
    for channel, frame, band in np.ndindex(power.shape):
        seen, minimum, smoothed, _ = state[channel, band]
        now = power[channel, frame, band]
        if now > TINY_POWER:
            seen += 1
            smoothed += (1 - pole) * (now - smoothed)
            minimum = smoothed if seen * hop_s < _START_S else min(smoothed, minimum * rise)
            state[channel, band] = (seen, minimum, smoothed, 0.0)
        estimate[channel, frame, band] = (
            minimum * (_trust(seen * hop_s) if doubts_start else 1.0) + TINY_POWER
        )
    return estimate
