"""Headphone screening by Huggins pitch, after Milne et al. (2021). The server puts it before a study's tests."""

from collections.abc import Iterator

import numpy as np
import scipy

from earbench.listening.listener import Listener
from earbench.listening.pages import ChoosePage, Key, message_page
from earbench.listening.test_types.base import Check, TestType
from earbench.listening.texts import Phrase
from earbench.listening.trials import History, Kind, Prepared, Staging, TestSettings, Trial
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal, pascals_at

HEADPHONE_CHECK = "(headphones)"
"""Its name and its type in a listener's file. No test of a study can be called so."""

TRIALS, ATTEMPTS = 6, 2
NOISE_S = 1.0
PITCH_HZ, BAND_SHARE = 600, 0.06
_RAMP_S = 0.02
_NAMES = ("1", "2", "3")
_EXAMPLE_AT = 1


class HeadphoneCheck(TestType):
    """One of three noises holds a tone that only the two ears together can hear. All six must be found."""

    plays_conditions = has_means = False

    def __init__(self, seed: int, rate_hz: int, level_db_spl: float) -> None:
        super().__init__(TestSettings(type=HEADPHONE_CHECK), Staging(HEADPHONE_CHECK, (), seed))
        self._rate_hz, self._level_db_spl = rate_hz, level_db_spl

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered, done = history.answered, len(history.tasks)
        if self.checks(history):
            return None
        text = "headphones_again" if done >= TRIALS else "headphones"
        if text not in answered:
            return Trial(text, {"text": text}, kind=Kind.MESSAGE)
        if (example := f"{text} example") not in answered:
            return Trial(example, {"target": _EXAMPLE_AT}, training=True, kind=Kind.FAMILIARISATION)
        key = f"noises {len(history.records)}"
        target = int(generator_for(self.staging.seed, self.name, listener.id, key).integers(len(_NAMES)))
        return Trial(key, {"target": target, "number": done % TRIALS + 1}, f"attempt {done // TRIALS + 1}")

    def possible_answers(self, trial: Trial) -> list[dict[str, int]]:
        return [] if trial.plan.get("number") == TRIALS else [{"choice": 0}]

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        if trial.is_message:
            return Prepared(message_page(trial.plan["text"]))
        random, target = generator_for(self.staging.seed, listener.id, trial.key), trial.plan["target"]
        page = ChoosePage(
            Phrase("headphones_example" if trial.training else "headphones_question"),
            signals=[self._noise(random, has_tone=place == target) for place in range(len(_NAMES))],
            names=_NAMES,
            playing="in_turn" if trial.training else "once",
            title=Phrase("headphones_title" if trial.training else "headphones_trial_title"),
            number=trial.plan.get("number", 0),
            count=TRIALS,
            key=Key(correct=target),
        )
        return Prepared(page)

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        yield self._noise(generator_for(self.staging.seed, self.name), has_tone=True)

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        return 0, 0

    def describe(self) -> str:
        return ""

    @staticmethod
    def checks(history: History) -> list[Check]:
        """None until it is passed or failed."""
        right = [record.answer.values["choice"] == record.trial.plan["target"] for record in history.tasks]
        scores = [sum(right[start : start + TRIALS]) for start in range(0, len(right) - TRIALS + 1, TRIALS)]
        if TRIALS not in scores and len(scores) < ATTEMPTS:
            return []
        detail = f"found {' and then '.join(map(str, scores))} of {TRIALS} tones in the headphone check"
        return [Check("headphones", TRIALS in scores, detail)]

    def _noise(self, random: np.random.Generator, *, has_tone: bool) -> Signal:
        count = round(NOISE_S * self._rate_hz)
        left = right = random.normal(0, pascals_at(self._level_db_spl), count)
        if has_tone:
            is_in_band = np.abs(np.fft.rfftfreq(count, 1 / self._rate_hz) / PITCH_HZ - 1) <= BAND_SHARE
            right = np.fft.irfft(np.fft.rfft(left) * np.where(is_in_band, -1, 1), count)
        return Signal(
            np.array([left, right]) * scipy.signal.windows.tukey(count, 2 * _RAMP_S / NOISE_S), self._rate_hz
        )
