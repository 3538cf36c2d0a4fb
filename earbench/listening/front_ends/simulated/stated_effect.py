"""Simulated listeners who hear nothing, and whose true scores follow a stated effect. For power."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from earbench.listening.listener import Listener
from earbench.listening.pages import Answer
from earbench.listening.test_types.matrix import Matrix, matrix_tables
from earbench.listening.test_types.mushra import Mushra
from earbench.listening.test_types.paired import Paired
from earbench.listening.test_types.speech.adaptive import ASSUMED_SLOPE_PER_DB, expected_score
from earbench.listening.test_types.speech.matrix_grid import COLUMNS
from earbench.listening.test_types.words import Words
from earbench.listening.trials import History, Procedure, Record, Trial
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples
from earbench.wording import counted

_MIDDLE, _LISTENER_SD = 50, 10
_TRACKS = 400
_SRT_BELOW_START_DB, _SRT_SD_DB = 7, 2
_SAME_SHARE = 0.2


class Responses(ABC):
    """Turns true benefits into the scores that the report analyses, with the chance of the test's trials.

    The `usual_` figures are the defaults of `power`, in the test's `unit`.
    """

    unit: str
    usual_effect: float
    usual_effect_sd: float
    usual_retest_sd: float
    largest_effect = 100.0
    adjust = "tukey"

    def __init__(self, test: Procedure, trials: Sequence[Trial]) -> None:
        self.test = test
        self.conditions = [condition.name for condition in test.staging.conditions]
        self.trials = [t for t in trials if t.block and not t.training and "options" not in t.plan]

    @abstractmethod
    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        """Both have the shape (listeners, conditions). A score is NaN where the report would have none."""

    @abstractmethod
    def assumptions(self, retest_sd: float) -> str: ...


class Ratings(Responses):
    unit = "points"
    usual_effect, usual_effect_sd, usual_retest_sd = 10, 7, 11
    adjust = "hochberg"

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        true = _around_the_middle(benefits, random)[..., None]
        ratings = random.normal(true, retest_sd, (*benefits.shape, len(self.trials)))
        return ratings.round().clip(0, 100).mean(axis=2)

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each condition is rated on {counted(len(self.trials), 'item')}, near the middle of the scale, and "
            f"each rating varies by an SD of {retest_sd:g} points. Every listener passes post-screening."
        )


class WordScores(Responses):
    unit = "percentage points"
    usual_effect, usual_effect_sd, usual_retest_sd = 10, 6, 5

    def __init__(self, test: Procedure, trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        words: dict[str, Counter[str]] = {name: Counter() for name in self.conditions}
        for trial in self.trials:
            words[trial.condition][trial.block] += len(trial.plan["words"])
        self._words = np.array([list(by_list.values()) for by_list in words.values()])

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        true = _around_the_middle(benefits, random)[..., None]
        percent = random.normal(true, retest_sd, (len(benefits), *self._words.shape)).clip(0, 100)
        return 100 * (random.binomial(self._words, percent / 100) / self._words).mean(axis=2)

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each condition has {counted(self._words.shape[1], 'list')} of {self._words.mean():.0f} words, scored "
            f"near 50%. Beside the chance of each word, a list varies by an SD of {retest_sd:g} points. "
            "The effect is the same in each noise and at each SNR."
        )


class Choices(Responses):
    unit = "preference points"
    usual_effect, usual_effect_sd, usual_retest_sd = 30, 20, 0
    test: Paired

    def __init__(self, test: Procedure, trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        pairs = Counter(tuple(sorted((trial.plan["a"], trial.plan["b"]))) for trial in self.trials)
        identity = dict(zip(self.conditions, np.eye(len(self.conditions)), strict=True))
        self._pairs = np.array([identity[a] - identity[b] for a, b in pairs])
        self._counts = np.array(list(pairs.values()))
        self._same_share = _SAME_SHARE if self.test.settings.same else 0.0

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        margins = (random.normal(benefits @ self._pairs.T, retest_sd) / 100).clip(-1, 1)
        same = np.minimum(self._same_share, 1 - np.abs(margins))
        chances = np.stack([(1 - same + margins) / 2, same, (1 - same - margins) / 2], axis=-1).clip(0, 1)
        answers = random.multinomial(self._counts, chances)
        return 100 * (answers[..., 0] - answers[..., 2]) / self._counts @ np.linalg.pinv(self._pairs).T

    def assumptions(self, retest_sd: float) -> str:
        return (
            f"Each pair is judged {counted(self._counts[0], 'time')}"
            + (f", and {self._same_share:.0%} of answers are “same”" if self._same_share else "")
            + (
                f"; a listener’s margin in a pair varies by an SD of {retest_sd:g} points"
                if retest_sd
                else ""
            )
            + ". A condition that is chosen 65 times against 35 is 30 preference points ahead."
        )


class Thresholds(Responses):
    """A track's error does not depend on its condition, so errors are drawn from a stock of real tracks."""

    unit = "dB"
    usual_effect, usual_effect_sd, usual_retest_sd = 1, 0.7, 0.5
    largest_effect = 20
    test: Matrix

    def __init__(self, test: Procedure, trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        settings, random = self.test.settings, generator_for(test.staging.seed, "power", test.name, "tracks")
        self._srt_db = max(
            settings.start_snr_db - _SRT_BELOW_START_DB, (settings.min_snr_db + settings.highest_snr_db) / 2
        )
        true_db = random.normal(self._srt_db, _SRT_SD_DB, _TRACKS)
        histories = {str(n): self._track(srt_db, random) for n, srt_db in enumerate(true_db)}
        tracks = matrix_tables(histories)["srt"]
        self._errors_db = (tracks["srt_db"].where(tracks["converged"]) - true_db).to_numpy()

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples:
        errors_db = random.choice(self._errors_db, (*benefits.shape, self.test.settings.repeats))
        srts_db = random.normal(self._srt_db - benefits[..., None] + errors_db, retest_sd)
        return np.ma.masked_invalid(srts_db).mean(axis=2).filled(np.nan)

    def assumptions(self, retest_sd: float) -> str:
        flagged = np.isnan(self._errors_db)
        return (
            f"SRTs lie near {self._srt_db:g} dB, with a slope of {ASSUMED_SLOPE_PER_DB:.0%} per dB. In {_TRACKS} "
            f"tracks through this test’s adaptive rule and fit, {flagged.mean():.1%} were flagged, and the others "
            f"erred by an SD of {np.nanstd(self._errors_db):.2f} dB. The true SRT varies by another {retest_sd:g} dB "
            "from track to track. A listener with no sound track in some condition is left out; the report would "
            "keep their other tracks, and so have a little more power."
        )

    def _track(self, srt_db: float, random: np.random.Generator) -> History:
        settings, history = self.test.settings, History()
        while (trial := self.test.next_trial(Listener(""), history)) and trial.plan.get("block", 1) == 1:
            above_db = trial.plan.get("snr_db", 0) - srt_db
            understood = expit(4 * ASSUMED_SLOPE_PER_DB * above_db + logit(settings.target))
            marks = random.random(COLUMNS) < expected_score(understood, settings.guess_rate)
            history = history.plus(Record(trial, {}, Answer({"marks": marks.tolist()})))
        return history


RESPONSES: dict[type[Procedure], type[Responses]] = {
    Mushra: Ratings,
    Words: WordScores,
    Paired: Choices,
    Matrix: Thresholds,
}


def _around_the_middle(benefits: Samples, random: np.random.Generator) -> Samples:
    offsets = random.normal(_MIDDLE, _LISTENER_SD, (len(benefits), 1))
    return (
        offsets + benefits - (benefits.max(axis=1, keepdims=True) + benefits.min(axis=1, keepdims=True)) / 2
    )
