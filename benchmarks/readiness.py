"""How long after an answer the next sentence or pair is ready, in the two heaviest templates.

Usage: python benchmarks/readiness.py

A simulated listener answers as soon as the sound has ended, which no person does. The wait covers storing the
trial, choosing the next and rendering it, but not the screen or the sound card. Run it on idle cores.
"""

import tempfile
import time
from contextlib import suppress

import numpy as np

import earbench
from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.pages import ChoosePage, SessionStopped, TranscribePage
from earbench.listening.session.panel import Panel
from earbench.listening.session.render_ahead import RenderAhead
from earbench.listening.session.session import Session
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study

TRIALS = 40
CASES = {
    "Matrix sentence, `mvdr` and `dnn` in a ring": ("andersen2021", TranscribePage),
    "Personalisation pair, `adro`": ("ni2023", ChoosePage),
}


class Hasty(SimulatedListener):
    def __init__(self, listener, timed_page: type) -> None:
        super().__init__(1, listener)
        self.timed_page, self.waits_s, self.answered = timed_page, [], None

    def present(self, page):
        shown, is_timed = time.perf_counter(), isinstance(page, self.timed_page) and page.has_sound
        if is_timed and self.answered:
            self.waits_s.append(shown - self.answered)
        if len(self.waits_s) == TRIALS:
            raise SessionStopped
        answer = super().present(page)
        if is_timed:
            sounds = page.signals if isinstance(page, ChoosePage) else [page.signal]
            time.sleep(max(0, shown + sum(sound.duration_s for sound in sounds) - time.perf_counter()))
        self.answered = time.perf_counter() if is_timed else None
        return answer


def waits_s(template: str, timed_page: type) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        path = earbench.init(folder, template)
        if template == "andersen2021":
            path.write_text(path.read_text().replace("training_lists = 2", 'conditions = "ha2_both"'))
        listener, study = earbench.enrol(path, "L1", audiogram="N3"), Study(path)
        front_end = Hasty(listener, timed_page)
        with Panel(study.data, "listeners").open("L1") as store, RenderAhead() as ahead:
            session = Session(listening_tests(study), store, ahead=ahead)
            with suppress(SessionStopped):
                session.run(front_end)
    return front_end.waits_s


if __name__ == "__main__":
    for name, case in CASES.items():
        waits = waits_s(*case)
        print(f"{name}: median {np.median(waits):.3f} s, longest {max(waits):.3f} s of {len(waits)}")
