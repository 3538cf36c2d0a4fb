"""Markers from a channel that holds codes, or the trigger line's pulses as a voltage."""

import numpy as np

from earbench.physiology.recording import Markers, usual_rate_hz

_RISE_S, _QUIET_S = 0.03, 0.06
_ABOVE_NOISE = 15
_MOST_CHANGES = 0.2


def line_markers(name: str, time_s: np.ndarray, values: np.ndarray, *, is_own: bool = True) -> Markers:
    """A code is marked wherever the channel changes to it, unless the channel rests at that code."""
    rate_hz, values = usual_rate_hz(time_s), np.nan_to_num(values.astype(float))
    changes = np.flatnonzero(np.diff(values)) + 1
    if len(changes) <= _MOST_CHANGES * len(values) + 2 and _are_codes(values[changes], len(changes)):
        codes, counts = np.unique(values, return_counts=True)
        changes = changes[values[changes] != codes[counts.argmax()]]
        return Markers(name, time_s[changes], values[changes].astype(int).astype(str), 1 / rate_hz, is_own)
    pulses_s = np.interp(_pulses(values, rate_hz), np.arange(len(time_s)), time_s)
    return Markers(name, pulses_s, np.full(len(pulses_s), "pulse"), 1 / rate_hz, is_own)


def _are_codes(values: np.ndarray, count: int) -> bool:
    return bool(
        np.array_equal(values, np.round(values)) and (count < 600 or len(np.unique(values)) < count / 2)
    )


def _pulses(values: np.ndarray, rate_hz: float) -> np.ndarray:
    """Where each passes half its height, in samples. Judging a change suits any offset, polarity and coupling."""
    lag = max(round(_RISE_S * rate_hz), 1)
    change = np.abs(values - np.r_[np.full(lag, values[0]), values][: len(values)])
    high = np.flatnonzero(change > max(_ABOVE_NOISE * float(np.median(change)), change.max() / 8))
    places = []
    for pulse in (
        np.split(high, np.flatnonzero(np.diff(high) > _QUIET_S * rate_hz + 1) + 1) if len(high) else ()
    ):
        half = change[pulse[0] : pulse[0] + lag].max() / 2
        first = pulse[np.argmax(change[pulse] >= half)]
        places.append(first - min((change[first] - half) / max(change[first] - change[first - 1], 1e-300), 1))
    return np.array(places)
