"""A simulated listener who takes time over each page, so that simulated recordings have sounds to follow."""

from dataclasses import replace

from earbench.listening.events import Happening, TimedEvent
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, AttendPage, ChoosePage, Page, TranscribePage
from earbench.stimuli.seeds import generator_for

_PAUSES_S = (2.0, 5.0)


class TimedListener(SimulatedListener):
    """`ease` says, by the time of its onset, how easy each sound was: from 0 to 1."""

    def __init__(self, seed: int, listener: Listener) -> None:
        super().__init__(seed, listener)
        self._pace, self._now_s = generator_for(seed, "pace", listener.id), 5.0
        self.ease: dict[float, float] = {}

    def present(self, page: Page) -> Answer:
        answer, events = super().present(page), [self._after(0.1, Happening.PAGE_SHOWN)]
        signals = [page.signal] if isinstance(page, AttendPage | TranscribePage) else []
        for signal in page.signals if isinstance(page, ChoosePage) else signals:
            events.append(
                self._after(page.cue_s if isinstance(page, AttendPage) else 0.5, Happening.SOUND_ONSET)
            )
            clean = page.key.clean
            is_known = clean is not None and clean.sample_count == signal.sample_count
            self.ease[self._now_s] = (
                self._recognition.ease(signal=signal, clean=clean) if clean and is_known else 0.5
            )
            events.append(self._after(signal.duration_s, Happening.SOUND_OFFSET))
        events.append(self._after(self._pace.uniform(*_PAUSES_S), Happening.RESPONSE))
        return replace(answer, events=tuple(events))

    def _after(self, wait_s: float, what: Happening) -> TimedEvent:
        self._now_s = round(self._now_s + wait_s, 6)
        return TimedEvent(what, self._now_s)
