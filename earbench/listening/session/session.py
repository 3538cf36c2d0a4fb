"""A sitting, page by page. People and simulated listeners both go through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from earbench.errors import EarbenchError
from earbench.listening.desk.desk import Desk
from earbench.listening.pages import (
    Answer,
    ChoosePage,
    DevicePage,
    FrontEnd,
    InvalidAnswer,
    Page,
    PageLeft,
    PageWithdrawn,
    SoundRefused,
    message_page,
)
from earbench.listening.session.render_ahead import RenderAhead
from earbench.listening.session.store import Store, StoredTrial, as_known_from, as_stored, history_of
from earbench.listening.test_types.interludes import device_change
from earbench.listening.texts import Phrase
from earbench.listening.trials import History, Kind, Prepared, Procedure, Record, Trial, Void

MOST_UNDERRUNS_IN_A_ROW = 5
_UNDERRUN = Void("underrun", "the sound broke up")
_INTERRUPTED = Void("interrupted", "the sentence was interrupted before it had its answer")
_OVERTAKEN = Void("trial", "answered while an earlier trial was voided")
_OFFER = ChoosePage(Phrase("repeat_question"), (Phrase("repeat_yes"), Phrase("repeat_no")))


@dataclass(frozen=True)
class Sitting:
    """`facts` are stored once the `opening` pages are answered, together with those answers' values.

    The `closing` page stands only for as long as no trial is owed. With its `number`, a stored sitting goes on
    as if its process had never ended: a sentence that waited for its answer still does.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    opening: Sequence[Page] = ()
    closing: Page | None = None
    number: int = 0


@dataclass(frozen=True)
class _Step:
    """A page, what becomes of its answer, and its trial if it is one."""

    page: Page
    take: Callable[[Answer], None] = lambda answer: None
    trial: tuple[Procedure, Record] | None = None


class Session:
    """Goes on from the stored answers. Each `next_page` ends in `submit`, `abandon` or `refuse`.

    A trial is stored before the next is given out. A sentence is stored even before it plays, as interrupted,
    and its answer then settles that row. However the session ends, a sentence that may have been heard is thus
    used up. `unsettled` is that row's number.

    `ahead` renders while the listener is busy. `sitting_number` is 0 until the sitting is stored.
    """

    def __init__(
        self,
        tests: Sequence[Procedure],
        store: Store,
        sitting: Sitting | None = None,
        ahead: RenderAhead | None = None,
    ) -> None:
        self.tests, self.store, self.desk = tests, store, Desk()
        self.current: tuple[Procedure, Trial] | None = None
        self.unsettled: int | None = None
        self._sitting, self._ahead = sitting or Sitting(), ahead
        self.sitting_number = self._sitting.number
        last = store.trials()[-1:] if self.sitting_number else []
        self._standing = next((row for row in last if _is_waiting(row, self.sitting_number)), None)
        self._facts = dict(self._sitting.facts)
        self._step: _Step | None = None
        # Pages that are no trials, and so cannot be withdrawn.
        self._asides = [
            _Step(page, lambda answer: self._facts.update(answer.values)) for page in self._sitting.opening
        ]
        self._is_closed = False
        self._underruns_in_a_row = 0
        self._device: DevicePage | None = None
        self._awaiting_device: tuple[Procedure, Trial, Prepared] | None = None
        self._reload()

    @property
    def shown(self) -> Record | None:
        """The trial whose page waits for its answer, and what it plays."""
        return self._step.trial[1] if self._step and self._step.trial else None

    def run(self, front_end: FrontEnd, after_answer: Callable[[], None] = lambda: None) -> None:
        """Drive any front end to the sitting's end, or until it raises `SessionStopped`."""
        while page := self.next_page(with_key=front_end.needs_key):
            try:
                answer = front_end.present(page)
            except PageLeft as left:
                self.abandon(left)
                if not isinstance(left, PageWithdrawn):
                    raise
            except SoundRefused as refusal:
                self.refuse(refusal)
            else:
                self.submit(answer)
                after_answer()

    def next_page(self, *, with_key: bool = False) -> Page | None:
        """The page to show, or None at the end. One that still lacks its answer is abandoned first."""
        if self._step or self.unsettled:
            self.abandon(PageLeft())
        self._step = self._asides[0] if self._asides else self._following()
        if self._step is None:
            return None
        page = self._step.page
        self.desk.spoken = page.key.spoken
        return page if with_key else page.public()

    def submit(self, answer: Answer) -> None:
        """Store the page's answer, or raise `InvalidAnswer` and leave the page standing."""
        if (step := self._step) is None:
            raise InvalidAnswer("No page waits for an answer, so this one was not stored.")
        step.page.check(answer.values)
        answer.check_timing()
        self._step, self._asides = None, self._asides[1:]
        step.take(answer)

    def abandon(self, left: PageLeft) -> None:
        """The page ended without its answer. It comes again if it is still owed, unless it is used up."""
        step, self._step = self._step, None
        with self.store.lock:
            if self.unsettled and left.unheard:
                self.store.settle(self.unsettled, None)
            elif self.unsettled and left.events and step and step.trial:
                record = replace(step.trial[1], answer=Answer(events=left.events), void=_INTERRUPTED)
                self.store.settle(self.unsettled, record)
            self.unsettled = None
        self._reload()

    def refuse(self, refusal: SoundRefused) -> None:
        """The page's sound cannot be played. An adaptive procedure goes on lower; for any other this raises."""
        step, self._step = self._step, None
        if not (step and step.trial):
            raise refusal
        test, record = step.trial
        self._add(test, replace(record, void=Void("refused", str(refusal))))
        following = self.upcoming()
        if following and following[1].plan == record.trial.plan:
            raise refusal

    def upcoming(self) -> tuple[Procedure, Trial] | None:
        if self.desk.withdrawn.is_set():
            self._reload()
        for test in self.tests:
            if test.name not in self._finished:
                if trial := test.next_trial(self.listener, self.histories[test.name]):
                    return test, trial
                self._finished.add(test.name)
        return None

    def _following(self) -> _Step | None:
        self.sitting_number = self.sitting_number or self.store.begin_visit(self._facts)
        self.current = self.upcoming()
        if self.current is None:
            closing = None if self._is_closed else self._sitting.closing
            return _Step(closing, self._close) if closing else None
        (test, trial), self._is_closed = self.current, False
        prepared, self._awaiting_device = self._prepare(test, trial), None
        if prepared.device and prepared.device != self._device:
            self._device = None  # Until it is confirmed, nobody knows how far the change has got.
            self._awaiting_device = test, trial, prepared
            return _Step(prepared.device, partial(self._confirm, test, trial, prepared.device))
        record = Record(trial, prepared.played, Answer())
        standing, self._standing = self._standing, None
        if standing and as_stored(standing.record) != as_stored(record):  # The study was amended meanwhile.
            self._reload()
            return self._following()
        if standing:
            self.unsettled = standing.id
        elif prepared.page.is_used_up:
            with self.store.lock:
                self.unsettled = self._store(test, replace(record, void=_INTERRUPTED))
        return _Step(prepared.page, partial(self._answer, test, record, prepared.page), (test, record))

    def _close(self, answer: Answer) -> None:
        self._is_closed = True

    def _confirm(self, test: Procedure, trial: Trial, page: DevicePage, answer: Answer) -> None:
        record = Record(device_change(len(self.histories[test.name].records), trial, page), {}, answer)
        self._store(test, record)
        self.histories[test.name], self._device = self.histories[test.name].plus(record), page

    def _answer(self, test: Procedure, record: Record, page: Page, answer: Answer) -> None:
        if page.has_sound:
            self._underruns_in_a_row = self._underruns_in_a_row + 1 if answer.underruns else 0
        gives_up = self._underruns_in_a_row >= MOST_UNDERRUNS_IN_A_ROW
        void = _UNDERRUN if gives_up or (answer.underruns and page.is_used_up) else None
        number = self._add(test, replace(record, answer=answer, void=void))
        if gives_up:
            raise EarbenchError(
                f"The sound broke up in {MOST_UNDERRUNS_IN_A_ROW} trials in a row. Close other programs or "
                "use another device, then run the same command again. No answer is lost."
            )
        if answer.underruns and record.trial.block:
            self._asides.append(
                _Step(message_page("sound_interrupted"))
                if page.is_used_up
                else _Step(_OFFER, partial(self._repeat, number))
            )

    def _repeat(self, number: int, answer: Answer) -> None:
        if answer.values["choice"] == 0:
            self.store.void([number], _UNDERRUN)
            self._reload()

    def _reload(self) -> None:
        with self.store.lock:
            self.desk.withdrawn.clear()
            trials = self.store.trials()[: -1 if self._standing else None]
        self.listener = as_known_from(self.store.listener, trials)
        self.histories: dict[str, History] = {test.name: history_of(trials, test.name) for test in self.tests}
        self._finished: set[str] = set()
        self._awaiting_device = None

    def _prepare(self, test: Procedure, trial: Trial) -> Prepared:
        if self._awaiting_device and self._awaiting_device[:2] == (test, trial):
            return self._awaiting_device[2]
        if self._ahead:
            return self._ahead.prepare(test, trial, self.listener, self.histories[test.name])
        return test.prepare(trial, self.listener)

    def _store(self, test: Procedure, record: Record) -> int:
        return self.store.add(self.sitting_number, test.name, test.settings.type, record)

    def _add(self, test: Procedure, record: Record) -> int:
        with self.store.lock:
            is_in_doubt = self.desk.withdrawn.is_set() and not record.void
            if number := self.unsettled:
                record = replace(record, void=_OVERTAKEN) if is_in_doubt else record
                self.store.settle(number, record)
                self.unsettled = None
            else:
                if is_in_doubt and self.upcoming() != (test, record.trial):
                    record = replace(record, void=_OVERTAKEN)
                number = self._store(test, record)
        self.histories[test.name] = self.histories[test.name].plus(record)
        if record.trial.kind == Kind.RESULT:
            self.listener = as_known_from(self.store.listener, self.store.trials())
        return number


def _is_waiting(row: StoredTrial, sitting_number: int) -> bool:
    return (row.visit, row.record.void, row.record.answer) == (sitting_number, _INTERRUPTED, Answer())
