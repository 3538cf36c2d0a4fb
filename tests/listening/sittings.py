"""Small sessions with a simulated listener."""

from earbench.listening.front_ends.simulated.simulated_listener import SimulatedListener
from earbench.listening.listener import Listener
from earbench.listening.pages import SessionStopped
from earbench.listening.session.panel import Panel
from earbench.listening.session.session import Session
from earbench.listening.session.store import Enrolment, Store
from earbench.listening.trials import Staging
from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.noises import SpeechShapedNoise
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import SceneRecipe

SPEECH = tuple(find_recordings(BUILT_IN_SPEECH))
ITEMS = [
    SceneRecipe(recording, SpeechShapedNoise(SPEECH), 5.0, 65.0, 22050, 0.5, 1) for recording in SPEECH[:3]
]


def staging(**processors):
    conditions = (
        Condition(name, (make_processor(p) if isinstance(p, str) else p,)) for name, p in processors.items()
    )
    return Staging("q", tuple(conditions), 1, lead_in_s=0.5, scenes=lambda settings: ITEMS)


class Watched(SimulatedListener):
    """`meddle(page, answer)` may change an answer or raise."""

    def __init__(self, stop_after=None, meddle=lambda page, answer: answer):
        super().__init__(1, Listener("L1"))
        self.pages, self.stop_after, self.meddle = [], stop_after, meddle

    def present(self, page):
        if len(self.pages) == self.stop_after:
            raise SessionStopped
        self.pages.append(page)
        return self.meddle(page, super().present(page))


def open_session(tests, folder, place=1, pool="simulated", **options):
    panel = Panel(folder, pool)
    if not panel.file("L1").exists():
        Store.create(panel.file("L1"), Enrolment(Listener("L1", place)))
    return Session(tests, panel.open("L1"), **options)


def sit(tests, folder, front_end, place=1, **options):
    session = open_session(tests, folder, place, **options)
    session.run(front_end)
    return session
