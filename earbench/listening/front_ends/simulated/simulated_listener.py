"""A simulated listener: a front end that answers from the audio."""

import numpy as np

from earbench.listening.front_ends.simulated.likings import SimulatedComfort
from earbench.listening.front_ends.simulated.quality import impairment
from earbench.listening.front_ends.simulated.recognition import SimulatedRecognition
from earbench.listening.listener import Listener
from earbench.listening.pages import Answer, MushraPage, Page, PairPage, QuestionPage, SentencePage, TonePage
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal

_STRICTNESS = 1.9
_STRICTNESS_SPREAD = 0.2
_RATING_SD = 7.0
_JUST_NOTICEABLE = 0.03
_SAME_WITHIN = 3.0
_POINTS_PER_DB_OF_IMBALANCE = 5.0


class SimulatedListener:
    def __init__(self, seed: int, listener: Listener) -> None:
        self._names = (seed, "simulated", listener.id)
        self._strictness = _STRICTNESS * generator_for(*self._names).lognormal(0, _STRICTNESS_SPREAD)
        self._recognition = SimulatedRecognition(seed, listener)
        self._comfort = SimulatedComfort(seed, listener)
        self._last_heard: tuple[Signal, Signal] | None = None

    def present(self, page: Page) -> Answer:
        match page:
            case MushraPage():
                return Answer({"ratings": self._rate(page), "plays": [1] * len(page.signals)})
            case PairPage():
                return Answer({"choice": self._prefer(page), "plays": [1, 1]})
            case SentencePage():
                self._last_heard = page.clean, page.signal
                return Answer(self._recognition.answer(page))
            case TonePage():
                return Answer({"too_loud": self._comfort.is_too_loud(page.signal), "plays": 1})
            case QuestionPage():
                return Answer({"choice": self._choose(page)})
        return Answer()

    def _quality(self, clean: Signal, signal: Signal) -> float:
        """From 0 to 100."""
        return 100 * np.exp(-self._strictness * impairment(clean, signal))

    def _rate(self, page: MushraPage) -> list[int]:
        qualities = np.array([self._quality(page.reference, signal) for signal in page.signals])
        random = generator_for(*self._names, page.attribute, page.reference.content_hash(), page.number)
        doubt = _RATING_SD * np.clip((1 - qualities / 100) / (_STRICTNESS * _JUST_NOTICEABLE), 0.2, 1)
        ratings = np.clip(qualities + random.normal(0, doubt), 0, 100)
        ratings[np.argmax(ratings)] = 100  # The page asks for it.
        return np.round(ratings).astype(int).tolist()

    def _prefer(self, page: PairPage) -> str:
        random = generator_for(*self._names, page.question, page.a.content_hash(), page.number)
        lead = self._quality(page.clean, page.a) - self._quality(page.clean, page.b)
        imbalance_a_db, imbalance_b_db = (self._comfort.imbalance_db(page.clean, s) for s in (page.a, page.b))
        lead += _POINTS_PER_DB_OF_IMBALANCE * (imbalance_b_db - imbalance_a_db)
        lead += random.normal(0, np.sqrt(2) * _RATING_SD)
        return "same" if page.allow_same and abs(lead) < _SAME_WITHIN else "a" if lead > 0 else "b"

    def _choose(self, page: QuestionPage) -> int:
        """It cannot read: the worse the last sentence sounded, the later the option."""
        heard = self._last_heard
        random = generator_for(*self._names, page.question, heard[1].content_hash() if heard else "")
        place = (
            100 - self._quality(*heard) + random.normal(0, 2 * _RATING_SD)
            if heard
            else random.uniform(0, 100)
        )
        return round(float(np.clip(place / 100, 0, 1)) * (100 if page.slider else len(page.options) - 1))
