"""One listener's values in one test, from the recordings that hold its trials. They are kept as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Listener
from earbench.listening.test_types.base import TestType
from earbench.physiology.choices import Modality
from earbench.physiology.eeg_trials import STREAMS, EegTrial, analyse, cut, response_lags
from earbench.physiology.envelopes import speech_envelope
from earbench.physiology.matching import Match, Run
from earbench.physiology.pupil_trials import dilations, pupil_stretch
from earbench.physiology.recording import Recording
from earbench.study.definition.study import Study
from earbench.study.recordings.heard_trials import HeardTrial, delay_s
from earbench.tables import folded

ONSET_RESPONSE_S = 0.5
"""The talkers' first moment is left out of the tracking: any sound's onset gives a large response."""


@dataclass(frozen=True)
class Source:
    """A recording, on the clock of one listener's sittings."""

    recording: Recording
    match: Match


@dataclass
class Measuring:
    """One listener in one test."""

    study: Study
    test: TestType
    listener: Listener
    trials: Sequence[HeardTrial]
    _envelopes: dict[int, np.ndarray] = field(default_factory=dict)

    def held_by(self, match: Match, modality: Modality) -> dict[int, Run]:
        """By the trial's ID, the run of markers that places it."""
        held = {}
        for trial in self.trials:
            span_s = np.array(trial.span_s or ()) + delay_s(self.study, modality, trial.condition)
            runs = [run for run in match.runs if run.of.sitting == trial.stored.visit and len(span_s)]
            if reaching := [run for run in runs if run.reaches(span_s)]:
                held[trial.stored.id] = min(
                    reaching, key=lambda run: np.abs(run.onsets_s - trial.onset_s).min()
                )
        return held

    def envelopes(self, trial: HeardTrial) -> tuple[np.ndarray, np.ndarray]:
        """Times on the sitting's clock, and the envelope of each of the `STREAMS` as it left the sound card."""
        assert trial.span_s
        choices, start_s = self.study.file.physiology.eeg, trial.span_s[0] + ONSET_RESPONSE_S
        if trial.stored.id not in self._envelopes:
            sounds, rate_hz, both_s = self.test.streams(trial.stored.record, self.listener)
            first, stop = (
                round((time_s - trial.onset_s) * rate_hz) for time_s in (start_s, trial.span_s[0] + both_s)
            )
            options: Any = {
                "to_rate_hz": choices.rate_hz,
                "power": choices.envelope_power,
                "band_hz": choices.band_hz,
            }
            self._envelopes[trial.stored.id] = np.array(
                [
                    speech_envelope(sound=sounds[name][first:stop], rate_hz=rate_hz, **options)
                    for name in STREAMS
                ]
            )
        envelopes = self._envelopes[trial.stored.id]
        return start_s + np.arange(envelopes.shape[1]) / choices.rate_hz, envelopes

    def eeg(self, held: Mapping[int, tuple[Recording, Run]], bad_channels: Sequence[str]) -> dict[str, Any]:
        choices, trials = self.study.file.physiology.eeg, {}
        channels = list(dict.fromkeys(name for recording, _ in held.values() for name in recording.channels))
        for name in bad_channels:
            if folded(name) not in map(folded, channels):
                raise EarbenchError(
                    f"`bad_channels` names '{name}', which is no EEG channel. {suggest(name, channels)}"
                )
        for trial in (trial for trial in self.trials if trial.stored.id in held):
            (recording, run), (time_s, envelopes) = held[trial.stored.id], self.envelopes(trial)
            found = cut(recording, run.placed(time_s + delay_s(self.study, "eeg", trial.condition)), choices)
            plan = trial.stored.record.trial.plan
            own = EegTrial(
                trial.condition, frozenset(plan[key] for key in ("item", "masker") if key in plan), envelopes
            )
            trials[trial.stored.id] = (
                replace(own, problem=found) if isinstance(found, str) else replace(own, eeg=found)
            )
        facts = analyse(list(trials.values()), channels, bad_channels, choices)
        first, last = response_lags(choices.rate_hz)
        return facts | {
            "bad_channels": list(bad_channels),
            "lags_ms": 1000 * np.arange(first, last + 1) / choices.rate_hz,
            "trials": {number: {"problem": own.problem, **own.values} for number, own in trials.items()},
        }

    def pupil(self, held: Mapping[int, tuple[Recording, Run]]) -> dict[str, Any]:
        choices, stretches = self.study.file.physiology.pupil, {}
        for trial in (trial for trial in self.trials if trial.stored.id in held):
            recording, run = held[trial.stored.id]
            start_s, end_s = run.placed(
                np.array(trial.span_s) + delay_s(self.study, "pupil", trial.condition)
            )
            own = pupil_stretch(recording, start_s, end_s, choices.baseline_s)
            # By the sound's clock, so that a recorder's drift does not add or drop a last step.
            stretches[trial.stored.id] = replace(
                own, duration_s=float(np.ptp(np.array(trial.span_s)).round(3))
            )
        found, usual_mm = dilations(list(stretches.values()), choices.baseline_s)
        trials = {
            number: vars(own)
            | {
                "problem": own.problem(choices.most_lost_percent),
                "time_s": own.time_s[0],
                "trace": own.trace.round(4),
            }
            for number, own in zip(stretches, found, strict=True)
        }
        return {"usual_mm": usual_mm, "trials": trials}
