"""The events of one page, as they happen. Times are `time.perf_counter`'s, like those of the sound process."""

import time
from collections.abc import Iterable
from typing import Any

from earbench.listening.events import Happening, TimedEvent
from earbench.listening.front_ends.psychopy.widgets import Event, Screen, Typed


class Timeline:
    def __init__(self) -> None:
        self._events: list[TimedEvent] = []
        self._responses_s: list[float] = []

    def note(self, what: Happening) -> None:
        self._events.append(TimedEvent(what, time.perf_counter()))

    def note_drawn(self) -> None:
        if all(event.what != Happening.PAGE_SHOWN for event in self._events):
            self.note(Happening.PAGE_SHOWN)

    def hand_over(self, event: Event | Typed, time_s: float, screen: Screen) -> None:
        """Give the screen its input, and note whether that was a response."""
        before = _answer_on(screen)
        screen.handle(event)
        if _answer_on(screen) != before or (screen.done and not self._responses_s):
            self._responses_s.append(time_s)

    def ended(self, sounds: Iterable[TimedEvent], zero_s: float) -> tuple[TimedEvent, ...]:
        """All events in order, to the microsecond, counted from `zero_s`."""
        events = [*self._events, *sounds]
        if self._responses_s:
            events.append(TimedEvent(Happening.RESPONSE_BEGUN, self._responses_s[0]))
            events.append(TimedEvent(Happening.RESPONSE, self._responses_s[-1]))
        events.append(TimedEvent(Happening.PAGE_LEFT, time.perf_counter()))
        events.sort(key=lambda event: event.time_s)
        return tuple(event._replace(time_s=round(event.time_s - zero_s, 6)) for event in events)


def _answer_on(screen: Screen) -> dict[str, Any]:
    return {**screen.values(), "plays": None}
