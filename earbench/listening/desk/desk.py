"""What the session, the listener's screen and the experimenter's view share. Any thread may use it."""

import threading
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Marking:
    """Words that wait for the experimenter's marks. `number` tells one request from the next."""

    number: int
    spoken: tuple[str, ...]


@dataclass(frozen=True)
class DeviceChange:
    """A device that the experimenter is to set up."""

    number: int
    instruction: str


@dataclass
class Desk:
    """The listener's screen obeys these flags within a frame.

    While `paused`, all is silent and the pause page shows; the listener's own pause sets it too, and either
    side may clear it. `ending` makes the page raise `SessionStopped`, and `withdrawn` `PageWithdrawn`.
    The session puts each page's `spoken` words here, for the experimenter alone, and the screen what it is
    `showing`.
    """

    paused: threading.Event = field(default_factory=threading.Event)
    ending: threading.Event = field(default_factory=threading.Event)
    withdrawn: threading.Event = field(default_factory=threading.Event)
    spoken: tuple[str, ...] = ()
    showing: str = ""
    marking: Marking | None = None
    device: DeviceChange | None = None
    _marks: list[bool] | None = None
    _requests: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def sentence_has_ended(self) -> None:
        self.ask_for_marks(self.spoken)

    def ask_for_marks(self, spoken: tuple[str, ...] | None) -> None:
        """Offer words for marking, once they have been played; None takes the request back."""
        with self._lock:
            self._requests += 1
            self.marking, self._marks = None if spoken is None else Marking(self._requests, spoken), None

    def give_marks(self, number: int, marks: list[bool]) -> bool:
        """Answer a request. Marks for an earlier one, as from a double click, are turned down."""
        with self._lock:
            if self.marking is None or (number, len(marks)) != (
                self.marking.number,
                len(self.marking.spoken),
            ):
                return False
            self.marking, self._marks = None, marks
            return True

    def ask_for_device(self, instruction: str | None) -> None:
        with self._lock:
            self._requests += 1
            self.device = None if instruction is None else DeviceChange(self._requests, instruction)

    def confirm_device(self, number: int) -> bool:
        """A confirmation of an earlier request is turned down."""
        with self._lock:
            if self.device is None or number != self.device.number:
                return False
            self.device = None
            return True

    def take_marks(self) -> list[bool] | None:
        with self._lock:
            marks, self._marks = self._marks, None
            return marks
