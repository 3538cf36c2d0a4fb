"""What the environment classifier hears: causal descriptions of a sound, one set for every 64 ms.

All are ratios of powers, summed over the ears. Those of the sound say nothing of where it comes from.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray

from earbench.stimuli.processors.noise_tracking import MinimumTracker, Smoother
from earbench.stimuli.signal import Samples, pascals_at

Floats = NDArray[np.float32]

LOWEST_RATE_HZ = 16000
EVERY = 4
"""One in so many of the filter bank's frames is read."""
FRAMES_PER_STEP = 4
BINS = slice(4, 224)
"""From 125 Hz to 7 kHz: the bank's bins are 31 Hz apart at every rate."""
SOUND_FEATURES, DIRECTION_FEATURES = 52, 35

_FRAME_S, _BIN_HZ = 0.016, 31.25
_HZ = _BIN_HZ * np.arange(BINS.start, BINS.stop)
_MEMORY_S = 1.0
_FLOOR_FRAMES = 125  # After 2 s, a quiet room that has been left no longer sets the floor.
_INAUDIBLE_POWER = pascals_at(10) ** 2 / len(_HZ)
_MASKED_SHARE = 1e-5  # of the mean bin; what lies lower tells of the recording, not of the place
_FINE_BINS = 124  # up to 4 kHz
_LAGS = (2, 6, 16)
_PITCHES_HZ = np.geomspace(75, 420, 120)


def _means_between(edges_hz: tuple[int, ...], bins: int = len(_HZ)) -> Floats:
    inside = np.array([(low <= _HZ[:bins]) & (high > _HZ[:bins]) for low, high in pairwise(edges_hz)]).T
    return (inside / inside.sum(axis=0)).astype(np.float32)


_BANDS = _means_between((125, 280, 500, 800, 1250, 2000, 3000, 4500, 7000))
_FINE_BANDS = _means_between((125, 800, 1800, 4000), _FINE_BINS)
_DIRECTION_BANDS = _means_between((250, 600, 1200, 2400, 4000, 7000))
_COMBS = np.cos(2 * np.pi * np.outer(_HZ[:_FINE_BINS], 1 / _PITCHES_HZ)) / (8 + _HZ[:_FINE_BINS, None] / 100)
_COMBS = _COMBS.astype(np.float32)


class RunningMean:
    """Over about the last second of rows, or over all that there have been so far."""

    def __init__(self) -> None:
        self._values, self._weights = Smoother(_MEMORY_S, _FRAME_S), Smoother(_MEMORY_S, _FRAME_S)

    def __call__(self, rows: np.ndarray) -> Floats:
        return (self._values(rows[None]) / self._weights(np.ones((1, len(rows), 1))))[0].astype(np.float32)


@dataclass(frozen=True)
class Described:
    """A row for each step. `power` is the running mean in Pa²."""

    sound: Floats
    direction: Floats
    power: Samples


class Features:
    """Describes one block of frames after another, each a whole number of steps."""

    def __init__(self) -> None:
        self._mean_bands, self._mean_levels, self._mean_beam_levels = (RunningMean() for _ in range(3))
        self._lowest = MinimumTracker(_FRAME_S, opens_with_noise=True)
        self._past_ripple = np.zeros((max(_LAGS), _FINE_BINS), np.float32)
        self._past_bands: Floats | None = None
        self._recent_bands = np.zeros((_FLOOR_FRAMES - 1, _BANDS.shape[1]), np.float32)

    def __call__(self, front: Floats, cancelled: Floats) -> Described:
        """From the powers, as (frames, `BINS`), at the front microphones and in the beams with a null ahead."""
        bands = front @ _BANDS + np.float32(_INAUDIBLE_POWER)
        mean_bands = self._mean_bands(bands)
        power = mean_bands @ np.count_nonzero(_BANDS, axis=0).astype(np.float32)
        floor = (_MASKED_SHARE / len(_HZ) * power + _INAUDIBLE_POWER)[:, None].astype(np.float32)
        levels = np.log(front + floor)
        mean_levels = self._mean_levels(levels)
        sound = [
            *self._envelopes(bands + floor, mean_bands + floor, power),
            *self._fine_structure(levels[:, :_FINE_BINS], mean_levels[:, :_FINE_BINS]),
        ]
        beam_levels = np.log(cancelled + floor)
        rises = levels - mean_levels, beam_levels - self._mean_beam_levels(beam_levels)
        direction = _direction(front + floor, cancelled + floor, *rises)
        last = slice(FRAMES_PER_STEP - 1, None, FRAMES_PER_STEP)
        return Described(_by_step(sound), _by_step(direction), power[last].astype(float))

    def _envelopes(self, bands: Floats, mean_bands: Floats, power: Floats) -> list[np.ndarray]:
        """Each band against its mean, its floor and its last value, and the long-term spectrum."""
        levels = np.log(bands)
        change = np.diff(levels, axis=0, prepend=levels[:1] if self._past_bands is None else self._past_bands)
        self._past_bands = levels[-1:]
        return [
            levels - np.log(mean_bands),
            np.minimum(levels - np.log(self._floors(bands)), 8),
            np.sqrt(np.abs(change)),
            np.log(mean_bands / power[:, None]),
            np.sqrt(np.maximum(change.mean(axis=1), 0)),
            np.sqrt(change.std(axis=1)),
        ]

    def _floors(self, bands: Floats) -> Samples:
        recent = np.concatenate([self._recent_bands, bands])
        self._recent_bands = recent[len(bands) :]
        lowest = scipy.ndimage.minimum_filter1d(recent, _FLOOR_FRAMES, axis=0, origin=_FLOOR_FRAMES // 2)[
            -len(bands) :
        ]
        return np.maximum(self._lowest(bands[None].astype(float))[0], lowest)

    def _fine_structure(self, levels: Floats, mean_levels: Floats) -> list[np.ndarray]:
        """How peaked the spectrum is, how long its peaks last, and whether they are harmonics that glide."""
        ripple, lasting = (
            each - scipy.ndimage.uniform_filter1d(each, 9, axis=1) for each in (levels, mean_levels)
        )
        history = np.concatenate([self._past_ripple, ripple])
        self._past_ripple = history[-max(_LAGS) :]
        earlier = [history[max(_LAGS) - lag : len(history) - lag] for lag in _LAGS]
        depth = ripple**2 @ _FINE_BANDS + 0.1
        stretched = np.gradient(earlier[0], axis=1) * np.sqrt(_HZ[:_FINE_BINS] / 1000, dtype=np.float32)
        return [
            np.log(depth),
            *(np.tanh((ripple * other) @ _FINE_BANDS / depth) for other in (*earlier, lasting)),
            (ripple @ _COMBS).max(axis=1),
            ((ripple - lasting) @ _COMBS).max(axis=1),
            np.abs(((ripple * stretched) @ _FINE_BANDS)[:, :2].sum(axis=1)),
        ]


def _direction(front: Floats, cancelled: Floats, rise: Floats, beam_rise: Floats) -> list[np.ndarray]:
    """How far from ahead the sound is as a whole, and in the bins that stand out from their past."""
    aside, salience = cancelled / (cancelled + front), np.clip(rise - 1, 0, 4)
    in_beam = np.clip(beam_rise - 1, 0, 4)
    parts = (aside, salience, salience * aside, salience * aside**2, in_beam, in_beam * salience)
    whole = np.log((cancelled @ _DIRECTION_BANDS) / (front @ _DIRECTION_BANDS) + 0.01)
    return [whole, *(np.sqrt(part @ _DIRECTION_BANDS) for part in parts)]


def _by_step(columns: list[np.ndarray]) -> Floats:
    rows = np.column_stack(columns).astype(np.float32)
    return rows.reshape(-1, FRAMES_PER_STEP, rows.shape[1]).mean(axis=1)
