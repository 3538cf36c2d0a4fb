"""A simulated listener: a front end that answers from the audio."""

from itertools import combinations

import numpy as np

from earbench.listening.front_ends.simulated.likings import SimulatedComfort
from earbench.listening.front_ends.simulated.quality import added_and_missing, impairment, in_time_with
from earbench.listening.front_ends.simulated.recognition import SimulatedRecognition
from earbench.listening.listener import Listener
from earbench.listening.pages import (
    Answer,
    AttendPage,
    ChoosePage,
    ConsentPage,
    LoudnessPage,
    Page,
    RatePage,
    TranscribePage,
    WritePage,
)
from earbench.listening.texts import Phrase, Wording
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples, Signal

_STRICTNESS = 1.9
_STRICTNESS_SPREAD = 0.2
_RATING_SD = 7.0
_JUST_NOTICEABLE = 0.03
_SAME_WITHIN = 3.0
_GRADE_SD = 15.0
_ATTENDS_TO = {"p835_background": (1.5, 0.0), "p835_speech": (0.0, 1.5)}
"""By question: the weights of what is added to the speech, and of what is missing from it."""
_POINTS_PER_DB_OF_IMBALANCE = 5.0


class SimulatedListener:
    """It cannot read. It judges sounds against the key's clean speech, and guesses where there is none."""

    needs_key = True

    def __init__(self, seed: int, listener: Listener) -> None:
        self._names = (seed, "simulated", listener.id)
        self._strictness = _STRICTNESS * generator_for(*self._names).lognormal(0, _STRICTNESS_SPREAD)
        self._recognition = SimulatedRecognition(seed, listener)
        self._comfort = SimulatedComfort(seed, listener)
        self._last_heard: tuple[Signal, Signal] | None = None

    def present(self, page: Page) -> Answer:
        match page:
            case RatePage():
                return Answer({"ratings": self._rate(page), "plays": [1] * len(page.signals)})
            case ChoosePage() if page.signals:
                return Answer({"choice": page.codes[self._choose(page)], "plays": [1] * len(page.signals)})
            case ChoosePage():
                return Answer({"choice": page.codes[self._look_back(page)]})
            case TranscribePage():
                self._last_heard = page.key.clean or page.signal, page.signal
                return Answer(self._recognition.answer(page))
            case AttendPage():
                return Answer({"choice": self._follow(page), "plays": 1})
            case LoudnessPage():
                return Answer({"too_loud": self._comfort.is_too_loud(page.signal), "plays": 1})
            case WritePage(limits=None):
                return Answer({"typed": "A simulated listener has nothing to say."})
            case WritePage(limits=(lowest, highest)):
                number = generator_for(*self._names, _name_of(page.question)).uniform(lowest, highest)
                return Answer({"typed": f"{number:z.{page.decimals}f}"})
            case ConsentPage():
                return Answer({"consent": True})
        return Answer()

    def _follow(self, page: AttendPage) -> int:
        """It knows the answer as often as it finds the passage easy, and otherwise guesses."""
        self._last_heard = page.key.clean or page.signal, page.signal
        random = generator_for(*self._names, page.question, page.number, round(page.signal.level_db_spl, 3))
        knows = random.random() < self._recognition.ease(signal=page.signal, clean=self._last_heard[0])
        return int(page.key.correct or 0) if knows else int(random.integers(len(page.options)))

    def _quality(self, clean: Signal, signal: Signal) -> float:
        """From 0 to 100."""
        return 100 * np.exp(-self._strictness * impairment(clean, signal))

    def _qualities(
        self, clean: Signal | None, page: RatePage | ChoosePage, random: np.random.Generator
    ) -> Samples:
        return np.array([self._quality(clean, s) if clean else random.uniform(0, 100) for s in page.signals])

    def _random(self, page: RatePage | ChoosePage, signal: Signal) -> np.random.Generator:
        return generator_for(*self._names, _name_of(page.question), signal.content_hash(), page.number)

    def _rate(self, page: RatePage) -> list[int]:
        random = self._random(page, page.reference or page.signals[0])
        qualities = self._qualities(page.reference or page.key.clean, page, random)
        doubt = _RATING_SD * np.clip((1 - qualities / 100) / (_STRICTNESS * _JUST_NOTICEABLE), 0.2, 1)
        ratings = np.clip(qualities + random.normal(0, doubt), 0, 100)
        if page.needs_top:
            ratings[np.argmax(ratings)] = 100
        return np.round(ratings).astype(int).tolist()

    def _choose(self, page: ChoosePage) -> int:
        """The correct option, if it hears a difference; else the best signal; else a grade for the last signal."""
        random, clean = self._random(page, page.signals[0]), page.key.clean
        if page.scale or page.slider:
            return (
                self._grade(page, random) if page.key.correct is None else page.codes.index(page.key.correct)
            )
        if page.key.correct is not None:
            correct = page.codes.index(page.key.correct)
            notices = random.random() < self._chance_of_noticing(page, correct)
            return correct if notices else int(random.integers(len(page.codes)))
        merits = self._qualities(clean, page, random)
        offered = [n for n, name in enumerate(page.names) if name in page.options]
        if len(offered) < 2:
            return _option_at(merits[-1] + random.normal(0, _RATING_SD), page)
        if clean:
            merits -= [
                _POINTS_PER_DB_OF_IMBALANCE * self._comfort.imbalance_db(clean, s) for s in page.signals
            ]
        if len(offered) == 2:  # One draw for their difference.
            merits[offered[0]] += random.normal(0, np.sqrt(2) * _RATING_SD)
        else:
            merits += random.normal(0, _RATING_SD, len(merits))
        *_, second, best = sorted(offered, key=lambda n: merits[n])
        undecided = [n for n, option in enumerate(page.options) if option not in page.names]
        is_close = merits[best] - merits[second] < _SAME_WITHIN
        return undecided[0] if undecided and is_close else page.options.index(page.names[best])

    def _chance_of_noticing(self, page: ChoosePage, correct: int) -> float:
        clean = page.key.clean
        if clean and len(page.signals) == len(page.codes):
            return self._recognition.detectability(signal=page.signals[correct], clean=clean)
        heard = [clean, *page.signals] if clean and len(page.signals) == 1 else page.signals
        difference = max((impairment(a, b) for a, b in combinations(dict.fromkeys(heard), 2)), default=0)
        return 1 - np.exp(-((difference / _JUST_NOTICEABLE) ** 2))

    def _grade(self, page: ChoosePage, random: np.random.Generator) -> int:
        """For the last signal: by itself, or against the first, on a scale that may be centred on zero."""
        clean, weights = page.key.clean, _ATTENDS_TO.get(_name_of(page.question), (1.0, 1.0))
        if clean is None:
            return int(random.integers(len(page.codes)))
        faults = (added_and_missing(in_time_with(signal, clean), signal) for signal in page.signals)
        *before, merit = (100 * np.exp(-self._strictness / 2 * np.dot(weights, each)) for each in faults)
        if before:
            merit += (50 if str(page.codes[0]).startswith("-") else 100) - before[0]
        return _option_at(merit + random.normal(0, _GRADE_SD), page)

    def _look_back(self, page: ChoosePage) -> int:
        """The worse the last sentence sounded, the later the option."""
        heard = self._last_heard
        random = generator_for(
            *self._names, _name_of(page.question), heard[1].content_hash() if heard else ""
        )
        if heard:
            return _option_at(100 - self._quality(*heard) + random.normal(0, 2 * _RATING_SD), page)
        return _option_at(random.uniform(0, 100), page)


def _option_at(percent: float, page: ChoosePage) -> int:
    return round(float(np.clip(percent / 100, 0, 1)) * (len(page.codes) - 1))


def _name_of(question: Wording) -> str:
    return question.key if isinstance(question, Phrase) else question
