"""Who holds which place while the server runs. Other commands may enrol and withdraw listeners meanwhile."""

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock

from earbench.errors import EarbenchError
from earbench.listening.front_ends.browser.browser_sitting import BrowserSitting
from earbench.listening.listener import Listener
from earbench.listening.session.labels import label_of
from earbench.listening.session.panel import Member, Panel
from earbench.listening.session.store import Enrolment, Store
from earbench.listening.trials import Procedure
from earbench.study.definition.remote_section import MOST_REMOTE_LISTENERS
from earbench.study.definition.study import Study
from earbench.study.listeners.frozen_plan import record_plan
from earbench.study.listeners.protocol import Protocol
from earbench.study.listeners.recruiting import Recruiting
from earbench.study.remote.listeners_course import ListenersCourse, course_of

Stamp = tuple[int, int, int]


def stamp_of(file: Path) -> Stamp | None:
    """It changes whenever the file does; None if the file is gone."""
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


@dataclass(eq=False)
class Seat:
    """A listener in their place. `heard_from` is the Unix time of their last request.

    `sitting` is their session while it is in memory, and `left_as` their file after its last request.
    `lock` keeps their other requests away, and `file_lock` other commands.
    """

    listener: Listener
    file: Path
    token: str
    link: str
    file_lock: FileLock
    replaces: str | None = None
    came_by_link: bool = False
    is_replaced: bool = False
    participant: str = ""
    heard_from: float = 0.0
    sitting: BrowserSitting | None = None
    left_as: Stamp | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    known: tuple[Stamp | None, ListenersCourse] | None = None


class Places:
    """Hold `lock` to enrol, and to rely on a place staying taken."""

    def __init__(
        self,
        study: Study,
        panel: Panel,
        recruiting: Recruiting,
        tests: Sequence[Procedure],
        protocol: Protocol,
    ) -> None:
        self._study, self._panel, self._recruiting = study, panel, recruiting
        self._tests, self._protocol, self._settings = tests, protocol, study.file.remote
        self.lock = threading.RLock()
        self.seats: dict[str, Seat] = {}
        self.by_link: dict[str, Seat] = {}
        self._stamps: dict[str, Stamp | None] = {}
        self.refresh()
        # The time since anything was last stored is the server's absence, not the listeners'.
        absent_s = time.time() - max((seat.heard_from for seat in self.seats.values()), default=0.0)
        for seat in self.seats.values():
            seat.heard_from += absent_s

    def refresh(self) -> None:
        with self.lock:
            files = {file.stem: file for file in self._panel.files()}
            for name in self._stamps.keys() - files.keys():
                self._forget(name)
            for name, file in files.items():
                seat = self.seats.get(name)
                if not (seat and seat.sitting) and (stamp := stamp_of(file)) != self._stamps.get(name):
                    self._read(file, stamp)
            for seat in self.seats.values():
                if seat.replaces in self.seats:
                    self.seats[seat.replaces or ""].is_replaced = True

    def course(self, seat: Seat) -> ListenersCourse | None:
        """None once they have withdrawn. A damaged file raises `EarbenchError`."""
        if (stamp := stamp_of(seat.file)) is None:
            return None
        if seat.known is None or seat.known[0] != stamp:
            member = self._panel.member_in(seat.file)
            if member is None or member.enrolment.token != seat.token:
                return None
            seat.known = stamp, course_of(self._study, self._tests, member)
        return seat.known[1]

    def is_silent(self, seat: Seat) -> bool:
        return time.time() - seat.heard_from > 60 * self._settings.abandoned_after_min

    def is_holding(self, seat: Seat) -> bool:
        """Only a place that was taken through the open link falls free by itself."""
        if seat.is_replaced:
            return False
        if not seat.came_by_link or (seat.sitting and not self.is_silent(seat)):
            return True
        try:
            course = self.course(seat)
        except EarbenchError:  # The file may be restored.
            return True
        return bool(
            course and (not self.is_silent(seat) if course.is_mid_visit else not course.verdict.failed)
        )

    def free_place(self, group: str) -> tuple[int, Seat | None] | None:
        """The lowest, so that orders stay balanced whenever recruiting stops; and who gives it up."""
        with self.lock:
            self.refresh()
            if len(self._stamps) >= MOST_REMOTE_LISTENERS:
                return None
            sitting_at: dict[int, list[Seat]] = {}
            for seat in self.seats.values():
                if seat.listener.group == group and not seat.is_replaced:
                    sitting_at.setdefault(seat.listener.place, []).append(seat)
            for place in range(1, (self._settings.places or MOST_REMOTE_LISTENERS) + 1):
                if not any(map(self.is_holding, seats := sitting_at.get(place, []))):
                    return place, seats[0] if seats else None
            return None

    def enrol(self, group: str, token: str | None = None) -> Seat | None:
        """Give the next pseudonym a free place. One who comes by the open link brings their `token`."""
        with self.lock, FileLock(self._panel.data / self._panel.pool / ".enrolling.lock"):
            if (free := self.free_place(group)) is None:
                return None
            (place, leaving), name = free, self._next_name()
            own = {"token": token, "came_by_link": True} if token else {}
            # Only the first time: the study file may have been edited since the server read it.
            if self._panel.pool == "listeners" and not self._stamps:
                record_plan(self._study)
            entry = Enrolment(
                Listener(name, place, group),
                self._protocol,
                leaving.listener.id if leaving else None,
                **own,  # type: ignore[arg-type]
            )
            file = self._panel.named(name)
            Store.create(file, entry)
            if leaving:
                leaving.is_replaced, leaving.sitting = True, None
            self._read(file, stamp_of(file))
            return self.seats[name]

    def _next_name(self) -> str:
        """Never that of one who has withdrawn, which a recruiter's list or a note may still hold."""
        numbers = (int(found[1]) for name in self._stamps if (found := re.fullmatch(r"[Rr](\d{1,9})", name)))
        names = (f"R{number:03}" for number in count(max(numbers, default=0) + 1))
        return next(name for name in names if not self._panel.withdrawal_mark(name).exists())

    def _read(self, file: Path, stamp: Stamp | None) -> None:
        try:
            member = self._panel.member_in(file)
        except EarbenchError:  # Its place stays taken for as long as the file shows it.
            label = label_of(file)
            is_own = label and label.listener.id == file.stem
            entry = label and Enrolment(label.listener, replaces=label.replaces, token=label.token)
            member = Member(entry, [], [], []) if entry and is_own else None
        seat = self.seats.get(file.stem)
        if not (member and seat and seat.token == member.enrolment.token):
            self._forget(file.stem)
            seat = None
        self._stamps[file.stem] = stamp
        if member is None:
            return
        entry = member.enrolment
        if seat is None:
            link = self._recruiting.sign("listener", entry.token)
            seat = Seat(entry.listener, file, entry.token, link, self._panel.quick_lock(file.stem))
            seat.participant, seat.heard_from = self._recruiting.participant(file.stem), member.last_stored
            self.seats[file.stem] = self.by_link[seat.link] = seat
        seat.listener, seat.replaces, seat.came_by_link = entry.listener, entry.replaces, entry.came_by_link
        seat.is_replaced |= member.gave_up_place

    def _forget(self, name: str) -> None:
        self._stamps.pop(name, None)
        if seat := self.seats.pop(name, None):
            self.by_link.pop(seat.link, None)
