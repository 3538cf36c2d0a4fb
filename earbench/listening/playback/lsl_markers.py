"""A Lab Streaming Layer stream with a marker for each sound, stamped with the moment at which it left the card."""

import platform
import time
from importlib.util import find_spec

from earbench.errors import MissingExtraError
from earbench.listening.events import Happening, TimedEvent
from earbench.physiology.marker_text import marker_text

STREAM_NAME = "earbench"


class LslMarkers:
    """The stream lasts for as long as this object does. Opening it makes it known on the network."""

    def __init__(self, marker_id: str) -> None:
        if find_spec("pylsl") is None:
            raise MissingExtraError("Sending markers by LSL", "physiology")
        import pylsl

        self.id, self._clock = marker_id, pylsl.local_clock
        # The same source in every sitting, so that a recorder goes on by itself after a restart.
        source = f"{STREAM_NAME} on {platform.node()}"
        self._outlet = pylsl.StreamOutlet(
            pylsl.StreamInfo(STREAM_NAME, "Markers", 1, pylsl.IRREGULAR_RATE, pylsl.cf_string, source)
        )

    def send(self, event: TimedEvent, zero_s: float) -> None:
        """`event` is on `time.perf_counter`, and is stored as counted from `zero_s`."""
        if event.what == Happening.SOUND_ONSET:
            # A thread may be held up between two readings, which can only make this smaller.
            ahead_s = max(self._clock() - time.perf_counter() for _ in range(5))
            text = marker_text(self.id, event.time_s - zero_s)
            self._outlet.push_sample([text], event.time_s + ahead_s)
