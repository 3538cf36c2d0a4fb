"""Finding dropouts by the clock, since drivers may not flag them, and WASAPI never does."""

import math
from collections import deque

_SHORTEST_S = 0.015
"""Below the 20 ms that must be found, and above what a stream's timing varies by."""
_MOST_DRIFT = 1e-3
_FEWEST_BLOCKS = 12


def block_frames(rate_hz: int) -> int:
    """A power of two that lasts about 10 ms, so that the stream's timing is known well enough."""
    return 2 ** round(math.log2(rate_hz / 94))


class DropoutWatch:
    """A device takes samples at a steady rate, so a callback's lag behind them has a steady lowest value.

    A late callback raises the lag only until the buffer is full again. A dropout raises it for good, or by more
    than the buffer holds. It is known `delay_frames` after it happened.
    """

    def __init__(self, rate_hz: int, latency_s: float) -> None:
        self._rate_hz, self._latency_s = rate_hz, latency_s
        self.delay_frames = max(round(2 * latency_s * rate_hz), _FEWEST_BLOCKS * block_frames(rate_hz))
        self._frames, self._lowest_lag_s = 0, math.inf
        self._recent: deque[tuple[int, float, bool]] = deque()

    def finds_one(self, now_s: float, frame_count: int, is_flagged: bool, matters: bool) -> bool:
        """Take a callback. `matters` says whether a gap just before its block would spoil anything."""
        lag_s = now_s - self._frames / self._rate_hz
        self._recent.append((self._frames, lag_s, matters))
        self._frames += frame_count
        while len(self._recent) > 1 and self._frames - self._recent[1][0] >= self.delay_frames:
            self._recent.popleft()
        self._lowest_lag_s = min(self._lowest_lag_s + _MOST_DRIFT * frame_count / self._rate_hz, lag_s)
        if is_flagged or lag_s - self._lowest_lag_s > self._latency_s + _SHORTEST_S:
            spoils = matters
        elif min(lag_s for _, lag_s, _ in self._recent) - self._lowest_lag_s > _SHORTEST_S:
            spoils = self._recent[0][2]
        else:
            return False
        self._lowest_lag_s = lag_s
        self._recent.clear()
        return spoils
