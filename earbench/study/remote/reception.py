"""Answers all that a listener's browser asks. Nothing here knows of HTTP."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from filelock import Timeout
from pydantic import Field

from earbench.errors import EarbenchError
from earbench.listening.front_ends.browser.attention import HEARD_AFTER_S
from earbench.listening.front_ends.browser.browser_sitting import BrowserSitting, Shared
from earbench.listening.front_ends.browser.views import (
    MOST_EVENTS,
    InSitting,
    Message,
    Reply,
    View,
    browser_texts,
    view_of,
)
from earbench.listening.pages import InvalidAnswer, message_page
from earbench.listening.session.consent import with_consent
from earbench.listening.session.panel import Panel
from earbench.listening.session.render_ahead import Renderer
from earbench.listening.session.session import Sitting
from earbench.listening.session.store import Store, now
from earbench.progress import say
from earbench.study.definition.study import Study
from earbench.study.listeners.protocol import Protocol
from earbench.study.listeners.recruiting import PARTICIPANT, Recruiting
from earbench.study.remote.listeners_course import ListenersCourse
from earbench.study.remote.places import Places, Seat, stamp_of
from earbench.study.remote.programme import Programme

PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete?cc="
_IN_MEMORY_S = 600
_MOST_PROBLEMS = 20


class Arrival(Message):
    """The `ticket` is a random number that the browser keeps, by which the open link knows it again."""

    ticket: str = Field(pattern=r"^[0-9a-f]{32}$")
    prolific: dict[
        Literal["PROLIFIC_PID", "STUDY_ID", "SESSION_ID"],
        Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,64}$")],
    ] = Field(default_factory=dict)


class Opening(Arrival):
    consent: bool = False
    volume_step: int = Field(0, ge=0)


class WantedSounds(Message):
    """Without a `sitting`, the sample for the volume is wanted."""

    sitting: int | None = Field(None, ge=1)
    sounds: str


class Over(Exception):
    """The listener cannot go on. Its `view` is their last page."""

    def __init__(self, view: View) -> None:
        self.view = view


class Reception:
    """Nothing is stored, and no place is taken, before a listener has agreed and has set the volume."""

    def __init__(
        self, study: Study, panel: Panel, programme: Programme, protocol: Protocol, renderer: Renderer
    ) -> None:
        self.study, self.panel, self.programme, self._settings = study, panel, programme, study.file.remote
        self.recruiting = Recruiting(study.recruiting, panel.pool)
        self.places = Places(study, panel, self.recruiting, programme.tests, protocol)
        self.texts = browser_texts(study.texts, set(study.file.listening.texts))
        self._shared = Shared(self.texts, programme.packers, renderer, self.recruiting.sign)
        self.groups = list(study.file.groups) or [""]
        self.open_links = {
            self.recruiting.sign("open", group): group
            for group in self.groups
            if self._settings.link == "open"
        }
        self.experimenters_link = self.recruiting.sign("experimenter")
        self.problems: deque[tuple[str, str]] = deque(maxlen=_MOST_PROBLEMS)

    def is_for_listeners(self, link: str) -> bool:
        return link in self.open_links or link in self.places.by_link

    def enter(self, link: str, arrival: Arrival) -> View:
        """All that the browser needs before a sitting. With `resumable`, it may go on with that one instead."""
        welcome = {
            "texts": dict(self.texts.by_key),
            "language": self.study.file.listening.language,
            "rate_hz": self.programme.facts["rate_hz"],
            "is_pilot": self.panel.pool == "pilot",
            "heard_after_s": HEARD_AFTER_S,
            "most_events": MOST_EVENTS,
        }
        try:
            return welcome | self._entered(link, arrival)
        except Over as over:
            return welcome | {"end": over.view}

    def begin(self, link: str, opening: Opening) -> View:
        volume = self.programme.volume
        gains_db = volume.steps.gains_db if volume else (0.0,)
        if opening.volume_step >= len(gains_db):
            raise InvalidAnswer("The volume has no such step.")
        with self.places.lock:
            if (seat := self._seat_of(link, opening)) is None:
                self._consented(opening, None)
                seat = self.places.enrol(self.open_links[link], self._token_of(opening))
            if seat is None:
                raise self._over("no_place")
            seat.heard_from = time.time()
            if (participant := opening.prolific.get("PROLIFIC_PID", "").lower()) and not seat.participant:
                self.recruiting.keep(seat.listener.id, {**opening.prolific, PARTICIPANT: participant})  # type: ignore[dict-item]
                seat.participant = participant
        with self._alone_with(seat):
            visit = self._going_on(seat).next_visit
            with Store(seat.file) as store:
                gain_db = gains_db[opening.volume_step]
                facts = {"visit": visit, **self.programme.facts, "gain_db": gain_db}
                number = store.begin_visit(facts | self._consented(opening, store))
            seat.sitting = None
        return {"link": seat.link, "sitting": number, "gain_db": gain_db}

    def page(self, link: str, asked: InSitting) -> View:
        with self._sitting(link, asked.sitting) as (seat, sitting):
            if view := sitting.view():
                seat.heard_from += view.get("wait_s", 0)
                return view
            seat.sitting = None
            course = self._going_on(seat)
            raise self._over("visit_over", self._code_for(course))

    def answer(self, link: str, reply: Reply) -> View:
        with self._sitting(link, reply.sitting) as (_, sitting):
            return {"is_stored": sitting.take(reply)}

    def sounds(self, link: str, wanted: WantedSounds) -> bytes | None:
        if wanted.sitting is None:
            return self.programme.volume.sample if self.programme.volume else None
        seat = self.places.by_link.get(link)
        sitting = seat.sitting if seat else None
        if sitting is None or sitting.number != wanted.sitting:
            with self._sitting(link, wanted.sitting) as (_, sitting):
                sitting.view()
        return sitting.sounds(wanted.sounds)

    def note_problem(self, link: str, error: Exception) -> None:
        """For the experimenter alone, since a message may name a condition."""
        seat = self.places.by_link.get(link)
        cause = str(error) if isinstance(error, EarbenchError) else repr(error)
        problem = f"{f'Listener {seat.listener.id}' if seat else 'A new listener'} cannot go on. {cause}"
        if all(problem != known for _, known in list(self.problems)):
            self.problems.append((now(), problem))
            say(problem)

    def _entered(self, link: str, arrival: Arrival) -> View:
        with self.places.lock:
            seat = self._seat_of(link, arrival)
            if seat is None and self._settings.places and not self.places.free_place(self.open_links[link]):
                raise self._over("no_place")
        consent, opening, resumable = self.study.file.listening.consent, Sitting(), None
        if seat is None:
            opening = with_consent(opening, consent, None)
        else:
            with self._alone_with(seat):
                last = self._going_on(seat).last_sitting
                with Store(seat.file) as store:
                    opening = with_consent(opening, consent, store)
            if last and self.programme.can_resume(last):
                resumable = {"link": seat.link, "sitting": last["sitting"], "gain_db": last["gain_db"]}
        pages = [view_of(page, self.texts) for page in (*opening.opening, message_page("welcome"))]
        if volume := self.programme.volume:
            steps = {"gains_db": volume.steps.gains_db, "start": volume.steps.start}
            pages.append({"kind": "volume", "heading": self.texts["volume_title"], "names": [""], **steps})
        codes = self._settings.prolific
        declined = self._over("declined", codes.no_consent if codes else None).view
        return {"pages": pages, "resumable": resumable, "declined": declined}

    def _seat_of(self, link: str, arrival: Arrival) -> Seat | None:
        """None for a newcomer at an open link."""
        if link not in self.open_links:
            return self._own_seat(link)
        participant = arrival.prolific.get("PROLIFIC_PID", "").lower()
        if self._settings.prolific and not participant:
            raise self._over("needs_prolific")
        if self.panel.has_erased(token := self._token_of(arrival)):
            raise self._over("unknown_link")
        known = (
            seat for seat in self.places.seats.values() if participant and seat.participant == participant
        )
        return next(known, None) or self.places.by_link.get(self.recruiting.sign("listener", token))

    def _own_seat(self, link: str) -> Seat:
        if (seat := self.places.by_link.get(link)) is None:
            raise self._over("unknown_link")
        return seat

    def _token_of(self, arrival: Arrival) -> str:
        return self.recruiting.sign("ticket", arrival.ticket)

    def _consented(self, opening: Opening, store: Store | None) -> dict[str, object]:
        """What the sitting keeps of the consent."""
        asked = with_consent(Sitting(), self.study.file.listening.consent, store)
        if asked.opening and not opening.consent:
            raise InvalidAnswer("The listener has not agreed to take part.")
        return {**asked.facts, "consent": True} if asked.opening else {}

    def _going_on(self, seat: Seat) -> ListenersCourse:
        """Raises `Over` for one who has nothing more to do."""
        if (course := self.places.course(seat)) is None:
            raise self._over("unknown_link")
        if course.is_over:
            raise self._over(
                "screened_out" if course.failed_headphones else "finished", self._code_for(course)
            )
        if seat.is_replaced:
            raise self._over("place_lost")
        return course

    def _code_for(self, course: ListenersCourse) -> str | None:
        if (codes := self._settings.prolific) is None:
            return None
        if course.failed_headphones:
            return codes.screened_out
        is_inattentive = any(check.withholds_acceptance for check in course.verdict.failed)
        return (is_inattentive and codes.failed_checks) or codes.completed

    def _over(self, text: str, code: str | None = None) -> Over:
        view: View = {"kind": "end", "heading": self.texts[f"{text}_title"], "body": self.texts[text]}
        view["ends_a_visit"] = text == "visit_over"
        view["is_final"] = text in ("finished", "screened_out", "place_lost", "unknown_link")
        return Over(view | ({"code": code, "address": PROLIFIC_RETURN + code} if code else {}))

    @contextmanager
    def _alone_with(self, seat: Seat) -> Iterator[None]:
        """For one request only, so that `withdraw` need not wait for a listener who has gone."""
        with seat.lock:
            if not seat.file.exists():  # Even a lock's name would bring their ID back.
                seat.sitting = None
                self.places.refresh()
                raise self._over("unknown_link")
            try:
                lock = seat.file_lock.acquire()
            except Timeout:
                raise self._over("elsewhere") from None
            with lock:
                yield

    @contextmanager
    def _sitting(self, link: str, number: int) -> Iterator[tuple[Seat, BrowserSitting]]:
        seat = self._own_seat(link)
        if not self.places.is_silent(seat):
            seat.heard_from = time.time()
        else:
            with self.places.lock:  # Their place may be going to another at this moment.
                seat.heard_from = time.time()
        with self._alone_with(seat):
            sitting = seat.sitting
            if not (sitting and sitting.number == number and seat.left_as == stamp_of(seat.file)):
                seat.sitting = None
                sitting = seat.sitting = self._resumed(seat, number)
            try:
                with sitting.store.reopened():
                    yield seat, sitting
            except InvalidAnswer:
                raise
            except Exception:
                seat.sitting = None  # What is in memory may be ahead of the file.
                raise
            finally:
                seat.left_as = stamp_of(seat.file)

    def _resumed(self, seat: Seat, number: int) -> BrowserSitting:
        for other in list(self.places.seats.values()):
            if time.time() - other.heard_from > _IN_MEMORY_S:
                other.sitting = None
        last = self._going_on(seat).last_sitting
        if last is None or last["sitting"] != number:
            raise self._over("elsewhere")
        if not self.programme.can_resume(last):
            raise self._over("fault")
        due = [test for test in self.programme.tests if test.settings.visit <= last["visit"]]
        with Store(seat.file) as store:
            return BrowserSitting(self._shared, due, store, number, last["gain_db"])
