"""A session that a browser drives, by requests that may come twice, late or after a restart."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass

from earbench.listening.events import Happening, TimedEvent
from earbench.listening.front_ends.browser.attention import remarks_on
from earbench.listening.front_ends.browser.parcels import Packer
from earbench.listening.front_ends.browser.views import (
    Reply,
    View,
    events_for,
    sounds_of,
    values_for,
    view_of,
)
from earbench.listening.pages import Answer, Page, PageLeft, SoundRefused
from earbench.listening.session.render_ahead import RenderAhead, Renderer, name_of
from earbench.listening.session.session import Session, Sitting
from earbench.listening.session.store import Store, as_stored
from earbench.listening.test_types.headphones import HEADPHONE_CHECK, HeadphoneCheck
from earbench.listening.texts import Texts
from earbench.listening.trials import History, Procedure
from earbench.stimuli.signal import Signal


@dataclass(frozen=True)
class Shared:
    """What all of a server's sittings share. `packers` are by test. `sign` makes a code that nobody can read."""

    texts: Texts
    packers: Mapping[str, Packer]
    renderer: Renderer
    sign: Callable[..., str]


@dataclass(frozen=True)
class _Shown:
    page: Page
    packer: Packer
    id: str
    sounds: str


class BrowserSitting:
    """Goes on with a stored sitting. A page's `id` follows from what is stored, so only one answer can fit it."""

    def __init__(
        self, shared: Shared, tests: Sequence[Procedure], store: Store, number: int, gain_db: float
    ) -> None:
        self.store, self.number = store, number
        self._shared, self._gain_db, self._ahead = shared, gain_db, RenderAhead(shared.renderer)
        self._session = Session(tests, store, Sitting(number=number), self._ahead)
        self._shown: _Shown | None = None
        self._first_seen: tuple[str, float] = "", -math.inf
        self._is_new_to_listener = False

    def view(self) -> View | None:
        """The page that waits for an answer; None at the end."""
        if (shown := self._current()) is None:
            return None
        # A page that stood before a restart has been up for longer than this process can know.
        if self._is_new_to_listener and self._first_seen[0] != shown.id:
            self._first_seen = shown.id, time.monotonic()
        session = self._session
        counts = [test.progress(session.listener, session.histories[test.name]) for test in session.tests]
        return view_of(shown.page, self._shared.texts) | {
            "id": shown.id,
            "sounds": shown.sounds,
            "ahead": self._sure_to_follow(),
            "progress": sum(done for done, _ in counts) / max(sum(total for _, total in counts), 1),
        }

    def take(self, reply: Reply) -> bool:
        """Store a reply, unless its page is no longer the one that waits."""
        if (shown := self._current()) is None or reply.page != shown.id:
            return False
        events = events_for(shown.page, reply)
        if reply.values is None:
            left = PageLeft()
            left.events = events or (TimedEvent(Happening.PAGE_LEFT, 0.0),)
            self._session.abandon(left)
        else:
            seen, since_s = self._first_seen
            stood_s = min(reply.duration_s, time.monotonic() - since_s if seen == shown.id else math.inf)
            events += remarks_on(shown.page, events, stood_s)
            self._session.submit(Answer(values_for(shown.page, reply.values), reply.duration_s, 0, events))
        self._shown, self._is_new_to_listener = None, True
        return True

    def sounds(self, code: str) -> bytes | None:
        """The parcel of the present page or of the one that is sure to follow. Any thread may ask, at any time."""
        shown, pending = self._shown, self._ahead.pending
        if shown and code == shown.sounds:
            return shown.packer.parcel(_signals(shown.page))
        if len(pending) == 1 and code == self._code(*pending) and (current := self._session.current):
            with suppress(CancelledError, SoundRefused):  # It is refused when its turn comes.
                page = next(iter(pending.values())).future.result().page
                return self._shared.packers[current[0].name].parcel(_signals(page))
        return None

    def _current(self) -> _Shown | None:
        session = self._session
        while self._shown is None:
            checks = HeadphoneCheck.checks(session.histories.get(HEADPHONE_CHECK, History()))
            if not all(check.passed for check in checks) or (page := session.next_page()) is None:
                return None
            assert session.current and session.shown
            test, trial = session.current
            packer = self._shared.packers[test.name]
            try:
                packer.admit(_signals(page), self._gain_db)
            except SoundRefused as refusal:
                session.refuse(refusal)
                continue
            stored_count = len(session.histories[test.name].records)
            page_id = self._code(test.name, stored_count, *as_stored(session.shown))
            self._shown = _Shown(page, packer, page_id, self._code(name_of(test, trial)))
        return self._shown

    def _sure_to_follow(self) -> str | None:
        """Where the answer decides, nothing is fetched ahead: which sound is then used would tell if it was right."""
        pending = self._ahead.pending
        return self._code(*pending) if len(pending) == 1 else None

    def _code(self, *names: str | int) -> str:
        return self._shared.sign(self.store.enrolment.token, self.number, *names)


def _signals(page: Page) -> list[Signal]:
    return [signal for _, signal in sounds_of(page)]
