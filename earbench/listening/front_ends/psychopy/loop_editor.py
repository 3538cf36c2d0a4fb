"""A waveform with a play head, on which the listener marks the part to loop."""

import numpy as np

from earbench.listening.front_ends.psychopy.geometry import Rect
from earbench.listening.front_ends.psychopy.shapes import (
    ACCENT,
    FAINT,
    MUTED,
    NOTICE,
    TINT,
    WHITE,
    Bars,
    Box,
    Shape,
)
from earbench.listening.playback.mixer import SHORTEST_LOOP_S
from earbench.stimuli.signal import Signal

BAR_COUNT = 520
GRIP_REACH = 18
SHORTEST_DRAG = 6


class LoopEditor:
    """Drag an end of the loop to move it, or drag anywhere else to mark a new loop."""

    def __init__(self, rect: Rect, signal: Signal) -> None:
        self._rect = rect
        self._duration_s = signal.duration_s
        self._shortest_s = min(SHORTEST_LOOP_S, signal.duration_s)
        parts = np.array_split(np.abs(signal.pascals).max(axis=0), BAR_COUNT)
        peaks = np.array([part.max(initial=0.0) for part in parts])
        self._heights = tuple((0.9 * peaks / (peaks.max() or 1.0)).tolist())
        self.loop_s = (0.0, signal.duration_s)
        self._pressed_x = 0.0
        self._fixed_s = 0.0
        self._moving = False

    @property
    def is_whole(self) -> bool:
        return self.loop_s == (0.0, self._duration_s)

    def reset(self) -> None:
        self.loop_s = (0.0, self._duration_s)

    def span(self, fixed_s: float, moved_s: float) -> None:
        """Loop between two times. A loop that is too short grows away from `fixed_s` where there is room."""
        start, stop = sorted((fixed_s, moved_s))
        if stop - start < self._shortest_s:
            start = fixed_s if moved_s >= fixed_s else fixed_s - self._shortest_s
            start = min(max(start, 0.0), self._duration_s - self._shortest_s)
            stop = start + self._shortest_s
        self.loop_s = (start, stop)

    def press(self, x: float) -> None:
        near, far = sorted(self.loop_s, key=lambda time_s: abs(self._x_of(time_s) - x))
        self._fixed_s = far if abs(self._x_of(near) - x) <= GRIP_REACH else self._time_at(x)
        self._pressed_x, self._moving = x, False

    def drag(self, x: float) -> None:
        self._moving = self._moving or abs(x - self._pressed_x) >= SHORTEST_DRAG
        if self._moving:
            self.span(self._fixed_s, self._time_at(x))

    def shapes(self, position_s: float | None) -> list[Shape]:
        rect = self._rect
        left, right = map(self._x_of, self.loop_s)
        shapes: list[Shape] = [
            Box(rect, WHITE, FAINT),
            Box(Rect(left, rect.top, right - left, rect.height), TINT),
            Bars(rect, self._heights, MUTED),
        ]
        middle = rect.centre[1]
        for x in (left, right):
            shapes.append(Box(Rect.around(x, middle, 3, rect.height), ACCENT))
            shapes.append(Box(Rect.around(x, middle, 14, 34), WHITE, ACCENT, radius=6))
        if position_s is not None:
            shapes.append(Box(Rect.around(round(self._x_of(position_s)), middle, 3, rect.height), NOTICE))
        return shapes

    def _x_of(self, time_s: float) -> float:
        return self._rect.left + self._rect.width * min(time_s / self._duration_s, 1.0)

    def _time_at(self, x: float) -> float:
        return self._duration_s * min(max((x - self._rect.left) / self._rect.width, 0.0), 1.0)
