"""Finding dropouts by the clock, since drivers may not flag them, and WASAPI never does."""

import math

_SHORTEST_S = 0.016
"""Below the 20 ms that must be found."""
_PATIENCE_S = 1.0
"""A sound server's rhythm beats against ours, so the lag takes some time to come back to its lowest."""
_MOST_DRIFT = 1e-3


def block_frames(rate_hz: int) -> int:
    """A power of two that lasts about 10 ms, so that the stream's timing is known well enough."""
    return 2 ** round(math.log2(rate_hz / 94))


class DropoutWatch:
    """A device takes samples at a steady rate, so a callback's lag behind them has a steady lowest value.

    A late callback raises the lag only until the buffer is full again. A dropout raises it for good, or by more
    than the buffer holds.
    """

    def __init__(self, rate_hz: int, latency_s: float) -> None:
        self._rate_hz, self._latency_s = rate_hz, latency_s
        self._buffer_s = latency_s - block_frames(rate_hz) / rate_hz
        self._played_s = self._calm_at_s = self._first_lag_s = 0.0
        self._lowest_lag_s, self._worst_lag_s, self._spoilt_at_s = math.inf, -math.inf, -math.inf
        self.is_in_doubt = False
        """The lag has not yet come back since a callback that mattered was late."""

    def finds_one(self, now_s: float, frame_count: int, is_flagged: bool, matters: bool) -> bool:
        """Take a callback. `matters` says whether a gap just before its block would spoil anything."""
        lag_s, block_s = now_s - self._played_s, frame_count / self._rate_hz
        self._first_lag_s = self._first_lag_s if self._played_s else lag_s
        self._played_s += block_s
        if (
            self._played_s < _PATIENCE_S
        ):  # The first callback meets an empty buffer, which may hold more than stated.
            self._buffer_s = max(self._buffer_s, min(self._first_lag_s - lag_s, 2 * self._latency_s))
        self._lowest_lag_s = min(self._lowest_lag_s + _MOST_DRIFT * block_s, lag_s)
        excess_s = lag_s - self._lowest_lag_s
        if is_flagged or lag_s > self._worst_lag_s:
            self._worst_lag_s, self.is_in_doubt = lag_s, matters
        is_dropout = (
            is_flagged
            or excess_s > self._buffer_s + _SHORTEST_S
            or (excess_s > _SHORTEST_S and self._played_s - self._calm_at_s > _PATIENCE_S)
        )
        # The driver's flag may follow the clock's finding.
        spoils = is_dropout and self.is_in_doubt and self._played_s - self._spoilt_at_s > 2 * self._buffer_s
        if spoils:
            self._spoilt_at_s = self._played_s
        if is_dropout:
            self._lowest_lag_s = lag_s
        if is_dropout or excess_s <= _SHORTEST_S:
            self._calm_at_s, self._worst_lag_s, self.is_in_doubt = self._played_s, -math.inf, False
        return spoils
