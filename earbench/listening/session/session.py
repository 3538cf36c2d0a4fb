"""The loop that people and simulated listeners both go through."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from earbench.errors import EarbenchError
from earbench.listening.desk.desk import Desk
from earbench.listening.own_conditions import LEARNED
from earbench.listening.pages import (
    Answer,
    ChoosePage,
    DevicePage,
    FrontEnd,
    Page,
    PageLeft,
    PageWithdrawn,
    SoundRefused,
    message_page,
)
from earbench.listening.session.render_ahead import RenderAhead
from earbench.listening.session.store import Store, as_known_from, history_of
from earbench.listening.test_types.interludes import device_change
from earbench.listening.texts import Texts
from earbench.listening.trials import History, Prepared, Procedure, Record, Trial, Void

MOST_UNDERRUNS_IN_A_ROW = 5
_UNDERRUN = Void("underrun", "the sound broke up")
_INTERRUPTED = Void("interrupted", "the sentence was interrupted before it had its answer")
_OVERTAKEN = Void("trial", "answered while an earlier trial was voided")


class Session:
    """Goes on from the stored answers, storing each trial before the next.

    A sentence is stored even before it plays, as interrupted, and its answer then settles that row. However
    the session ends, a sentence that may have been heard is thus used up. `unsettled` is that row's number.

    `after_trial` is called once a trial is stored. `ahead` renders while the listener is busy.
    """

    def __init__(
        self,
        tests: Sequence[Procedure],
        store: Store,
        texts: Texts,
        desk: Desk | None = None,
        ahead: RenderAhead | None = None,
    ) -> None:
        self.tests, self.store, self.desk = tests, store, desk or Desk()
        self.current: tuple[Procedure, Trial] | None = None
        self.unsettled: int | None = None
        self._underruns_in_a_row = 0
        self._texts, self._ahead = texts, ahead
        self._device: DevicePage | None = None
        self._reload()

    def upcoming(self) -> tuple[Procedure, Trial] | None:
        if self.desk.withdrawn.is_set():
            self._reload()
        for test in self.tests:
            if test.name not in self._finished:
                if trial := test.next_trial(self.listener, self.histories[test.name]):
                    return test, trial
                self._finished.add(test.name)
        return None

    def run(self, front_end: FrontEnd, visit: int, after_trial: Callable[[], None] = lambda: None) -> None:
        while current := self.upcoming():
            self.current = test, trial = current
            prepared = self._prepare(test, trial)
            record, is_sentence = (
                Record(trial, prepared.played, Answer()),
                prepared.page.is_used_up,
            )
            try:
                if prepared.device and prepared.device != self._device:
                    self._set_up(prepared.device, front_end, visit, test, trial)
                if is_sentence:
                    self._store_ahead(visit, test, record)
                answer = self._present(front_end, prepared.page)
            except PageLeft as left:
                self._abandon(left)
                if not isinstance(left, PageWithdrawn):
                    raise
                continue
            except SoundRefused as refusal:
                self._note_refusal(visit, test, record, refusal)
                continue
            if prepared.page.has_sound:
                self._underruns_in_a_row = self._underruns_in_a_row + 1 if answer.underruns else 0
            gives_up = self._underruns_in_a_row >= MOST_UNDERRUNS_IN_A_ROW
            void = _UNDERRUN if gives_up or (answer.underruns and is_sentence) else None
            number = self._add(visit, test, replace(record, answer=answer, void=void))
            after_trial()
            if gives_up:
                raise EarbenchError(
                    f"The sound broke up in {MOST_UNDERRUNS_IN_A_ROW} trials in a row. Close other programs or "
                    "use another device, then run the same command again. No answer is lost."
                )
            if answer.underruns and trial.block:
                self._offer_again(front_end, number, is_sentence)
        self.current = None

    def run_to_close(
        self, front_end: FrontEnd, visit: int, closing: Page, after_trial: Callable[[], None] = lambda: None
    ) -> None:
        """Run, then show `closing`, which stands only for as long as no trial is owed."""
        while True:
            self.run(front_end, visit, after_trial)
            try:
                self._present(front_end, closing)
            except PageWithdrawn:
                self._reload()
            else:
                if not self.upcoming():
                    return

    def show(self, front_end: FrontEnd, page: Page) -> Answer:
        """Present a page that is no trial, and so cannot be withdrawn."""
        while True:
            try:
                return self._present(front_end, page)
            except PageWithdrawn:
                self._reload()

    def _present(self, front_end: FrontEnd, page: Page) -> Answer:
        self.desk.spoken = page.key.spoken
        answer = front_end.present(page if front_end.needs_key else page.public())
        page.check(answer.values)
        return answer

    def _set_up(
        self, page: DevicePage, front_end: FrontEnd, visit: int, test: Procedure, trial: Trial
    ) -> None:
        self._device = None  # Until it is confirmed, nobody knows how far the change has got.
        change = device_change(len(self.histories[test.name].records), trial, page)
        record = Record(change, {}, self._present(front_end, page))
        self.store.add(visit, test.name, test.settings.type, record)
        self.histories[test.name], self._device = self.histories[test.name].plus(record), page

    def _reload(self) -> None:
        with self.store.lock:
            self.desk.withdrawn.clear()
            trials = self.store.trials()
        self.listener = as_known_from(self.store.listener, trials)
        self.histories: dict[str, History] = {test.name: history_of(trials, test.name) for test in self.tests}
        self._finished: set[str] = set()

    def _prepare(self, test: Procedure, trial: Trial) -> Prepared:
        if self._ahead:
            return self._ahead.prepare(test, trial, self.listener, self.histories[test.name])
        return test.prepare(trial, self.listener)

    def _store_ahead(self, visit: int, test: Procedure, record: Record) -> None:
        with self.store.lock:
            interrupted = replace(record, void=_INTERRUPTED)
            self.unsettled = self.store.add(visit, test.name, test.settings.type, interrupted)

    def _abandon(self, left: PageLeft) -> None:
        with self.store.lock:
            if self.unsettled and left.unheard:
                self.store.settle(self.unsettled, None)
            self.unsettled = None
        self._reload()

    def _add(self, visit: int, test: Procedure, record: Record) -> int:
        with self.store.lock:
            is_in_doubt = self.desk.withdrawn.is_set() and not record.void
            if number := self.unsettled:
                record = replace(record, void=_OVERTAKEN) if is_in_doubt else record
                self.store.settle(number, record)
                self.unsettled = None
            else:
                if is_in_doubt and self.upcoming() != (test, record.trial):
                    record = replace(record, void=_OVERTAKEN)
                number = self.store.add(visit, test.name, test.settings.type, record)
        self.histories[test.name] = self.histories[test.name].plus(record)
        if LEARNED in record.trial.plan:
            self.listener = as_known_from(self.store.listener, self.store.trials())
        return number

    def _note_refusal(self, visit: int, test: Procedure, record: Record, refusal: SoundRefused) -> None:
        """An adaptive procedure goes on at a lower level; for any other the session ends."""
        self._add(visit, test, replace(record, void=Void("refused", str(refusal))))
        following = self.upcoming()
        if following and following[1].plan == record.trial.plan:
            raise refusal

    def _offer_again(self, front_end: FrontEnd, number: int, is_sentence: bool) -> None:
        if is_sentence:
            self.show(front_end, message_page("sound_interrupted"))
            return
        options = (self._texts["repeat_yes"], self._texts["repeat_no"])
        if self.show(front_end, ChoosePage(self._texts["repeat_question"], options)).values["choice"] == 0:
            self.store.void([number], _UNDERRUN)
            self._reload()
