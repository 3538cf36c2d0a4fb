"""What a test type declares. docs/how-to/add-a-test-type.md builds one."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, get_type_hints

import pandas as pd

from earbench.analysis.results import TestResults
from earbench.listening.listener import Listener
from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.trials import Histories, History, Procedure, Record, Staging, TestSettings, Trial
from earbench.stimuli.scene import QUIET, SceneRecipe
from earbench.stimuli.signal import Samples

Tables = dict[str, pd.DataFrame]

READING_S, CHOICE_S, TRIAL_S = 30, 2, 20
"""A usual pace: for a page of text, for a click, and for a trial of which nothing more is known."""


class Check(NamedTuple):
    """Whether a listener's answers can be trusted in one respect. `detail` is a clause for the report.

    Failing keeps their answers out of the report. One that `withholds_acceptance` shows that they did not attend.
    """

    name: str
    passed: bool
    detail: str
    withholds_acceptance: bool = False


class TestType(Procedure):
    """A kind of listening test: its trials, and all that the study makes of them.

    The annotation of `settings` names the class that holds the keys of its `[tests.NAME]` section.
    """

    __test__ = False  # not one for pytest

    settings: TestSettings

    power_model: type[PowerModel] | None = None

    plays_scenes = False
    """It plays the study's scenes, which may be finished files, and no material of its own."""

    needs_reference = True
    """It plays the clean speech, so finished files must come with their reference."""

    needs_calibration = False
    """Its levels mean nothing unless they are in dB SPL."""

    plays_conditions = True

    takes_devices = False
    """Its conditions come in blocks, between which a real device can be changed."""

    starts_from_audiogram = False
    """Its trials follow from the listener's audiogram, which therefore cannot be added once it has begun."""

    has_means = True
    """The contrasts and claims of equivalence in `[analysis]` apply to its outcomes."""

    screens_listeners = False
    """It follows `[analysis.screening]`."""

    has_streams = False
    """It can give the `streams` of a trial, so that an EEG's tracking of them can be measured."""

    columns: ClassVar[Mapping[str, str]] = {}
    """What the columns of its `tables` mean, for the codebook. Usual ones, such as `listener`, need no entry."""

    path_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that say where its `files` lie. Files count by content, so that a study can move."""

    def __init__(self, settings: TestSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        self.items: Mapping[str, SceneRecipe] = {}
        """The study's scenes that it plays, by name."""

    @classmethod
    def settings_class(cls) -> type[TestSettings]:
        return get_type_hints(cls)["settings"]

    @abstractmethod
    def describe(self) -> str:
        """Sentences on the procedure and its material, for a report's methods."""

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """Tidy tables by name, from the stored trials alone. By default, all that was stored, as JSON."""
        rows = [
            {
                "listener": listener,
                "trial": record.trial.key,
                **{
                    key: getattr(record.trial, key)
                    for key in ("number", "kind", "block", "condition", "training")
                },
                "voided": record.void is not None,
                "plan": json.dumps(record.trial.plan, ensure_ascii=False),
                "played": json.dumps(record.played, ensure_ascii=False),
                "answer": json.dumps(record.answer.values, ensure_ascii=False),
                "duration_s": record.answer.duration_s,
                "underruns": record.answer.underruns,
            }
            for listener, history in histories.items()
            for record in history.records
        ]
        return {"stored_trials": pd.DataFrame(rows)}

    @staticmethod
    def checks(history: History) -> list[Check]:
        """How one listener has done on traps and the like, from the stored trials alone."""
        return []

    def results(self, tables: Tables) -> Sequence[TestResults]:
        """What the report analyses: usually a list of one `Outcome`. It is asked for once a table has a row."""
        return []

    def known_trials(self, listener: Listener) -> list[Trial]:
        """Every trial of a listener, where none depends on their answers; otherwise none."""
        return []

    def trial_s(self, trial: Trial) -> float:
        """How long a trial takes at a usual pace. Messages are counted for it."""
        return TRIAL_S

    def duration_s(self, trials: Sequence[Trial]) -> float:
        """`trials` are those of a usual listener; none for a test that `learns`, whose course is not known."""
        return sum(READING_S if trial.is_message else self.trial_s(trial) for trial in trials)

    def files(self) -> Iterable[Path]:
        """The recordings and tables that decide what is heard."""
        return [recording.path for item in self.items.values() for recording in item.spoken]

    def speech_for(self, listener: Listener) -> Iterable[Path]:
        """The recordings of speech that a listener will hear."""
        return [recording.path for item in self.items.values() for recording in item.spoken]

    def noise_names(self) -> list[str]:
        return [item.noise.name if item.noise else QUIET for item in self.items.values()]

    def is_in_quiet(self, trial: Trial) -> bool:
        """Beside trials in noise, such a task counts neither for power nor for the answers to their questions."""
        return False

    @staticmethod
    def speech_span_s(trial: Trial, sound_s: float) -> tuple[float, float]:
        """The stretch over which the pupil is measured, from the onset of a first sound that lasted `sound_s`."""
        return 0.0, sound_s

    @staticmethod
    def background_of(record: Record) -> dict[str, Any]:
        """A trial's `noise` and `snr_db`, where the test sets them and does not adapt them."""
        return {
            key: value for key, value in record.played.get("labels", {}).items() if key in ("noise", "snr_db")
        }

    def streams(self, record: Record, listener: Listener) -> tuple[dict[str, Samples], int, float]:
        """A trial's unprocessed scene, foreground, target and masker from its onset; their rate; how long all last."""
        raise NotImplementedError

    def protocol_facts(self) -> dict[str, Any]:
        """What decides the trials, beside its conditions, files and noises. A change needs an amendment."""
        # Defaults are left out, so that a key that a later version adds is no change.
        others = {"visit", "conditions", *self.path_settings}
        facts = self.settings.model_dump(mode="json", exclude=others, exclude_defaults=True)
        if self.items:
            facts["scenes"] = [(item.name, item.speech_db_spl, item.rate_hz) for item in self.items.values()]
        return facts

    @property
    def speech_is_synthetic(self) -> bool:
        """True where the test brings its own speech and that is synthetic."""
        return False
