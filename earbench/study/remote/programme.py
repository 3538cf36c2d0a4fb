"""What a study plays in a browser and in which format, or why it cannot run there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.listening.front_ends.browser.parcels import Packer
from earbench.listening.front_ends.browser.views import view_of
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import fitting_of
from earbench.listening.playback.ceiling import loudest_db_spl
from earbench.listening.playback.level_policy import DEFAULT_CEILING_DB_SPL, LevelPolicy
from earbench.listening.playback.volume_range import (
    START_DBFS,
    STEP_DB,
    VolumeSteps,
    anchored,
    volume_steps,
)
from earbench.listening.test_types.headphones import HEADPHONE_CHECK, HeadphoneCheck
from earbench.listening.test_types.interludes import WithInterludes
from earbench.listening.trials import Kind, Procedure
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study
from earbench.study.listeners.verdicts import REMOTE

LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 8000, 96_000
"""What every browser must be able to play."""
HIGHEST_DBFS = -26.0
"""The top of the volume, for the sample's level. It leaves room for sounds that an adaptive test makes louder."""
MOST_REHEARSED = 2000
"""Of each test's sounds. A server for a very large set must not take hours to start."""
_NOISE_BELOW_SAMPLE_DB = 6.0
_PEAK_MARGIN_DB = 1.0
_ANYONE = Listener("")


@dataclass(frozen=True)
class Volume:
    sample: bytes
    steps: VolumeSteps


@dataclass(frozen=True)
class Programme:
    """`tests` begin with the headphone check, if there is one. A study without sound has no `volume`."""

    tests: Sequence[Procedure]
    packers: dict[str, Packer]
    volume: Volume | None
    facts: dict[str, Any]

    def can_resume(self, sitting: dict[str, Any]) -> bool:
        """After an amendment, the volume that was set may be far too loud."""
        gains_db = self.volume.steps.gains_db if self.volume else (0.0,)
        is_alike = all(sitting.get(key) == self.facts[key] for key in ("venue", "rate_hz"))
        return is_alike and any(math.isclose(sitting["gain_db"], each, abs_tol=1e-6) for each in gains_db)


def refuse_what_needs_a_booth(study: Study, tests: Sequence[WithInterludes]) -> None:
    for test in tests:
        with study.at("tests", test.name):
            if test.core.needs_calibration:
                raise EarbenchError("its sounds are in dB SPL, which no browser can give. Run it in a booth.")
            for condition in test.staging.conditions:
                if condition.device:
                    raise EarbenchError(
                        f"the condition '{condition.name}' is a real device, which needs loudspeakers and an "
                        "experimenter. Run it in a booth."
                    )
                if fitting_of(condition) or condition.needs_hearing:
                    raise EarbenchError(
                        f"the condition '{condition.name}' gives gain for a hearing loss, or simulates one. That "
                        "needs known levels, and in a browser the level at the ear is unknown. Run it in a booth, "
                        "or leave the condition out of this test."
                    )
            for trial in test.offered_trials(_ANYONE):
                if trial.kind == Kind.TASK:
                    view_of(test.prepare(trial, _ANYONE).page, study.texts)
                    break
    if study.file.listening.level == "calibrated" and any(test.core.plays_conditions for test in tests):
        with study.at("listening", "level"):
            raise EarbenchError(
                "the study plays its sounds in dB SPL, but in a browser the level at the ear is unknown. If "
                'listeners may set the volume themselves, set level = "comfortable" in [listening].'
            )


def programme_of(study: Study, tests: Sequence[WithInterludes]) -> Programme:
    """The sounds are rendered, so that no volume can be set at which one of them would clip."""
    sample: Signal | None = None
    loudest: dict[str, tuple[float, Signal]] = {}
    shapes = {test.name: (1, 0.0) for test in tests}
    rate_hz = max((item.rate_hz for test in tests for item in test.core.items.values()), default=0)
    for test in tests:
        with study.at("tests", test.name):
            for signal in islice(test.rehearse(_ANYONE), MOST_REHEARSED):
                sample, rate_hz = sample or signal, max(rate_hz, signal.rate_hz)
                channel_count, longest_s = shapes[test.name]
                shapes[test.name] = (
                    max(channel_count, len(signal.channels)),
                    max(longest_s, signal.duration_s),
                )
                for measure, size in (
                    ("peak", np.abs(signal.pascals).max()),
                    ("level", loudest_db_spl(signal)),
                ):
                    if size > loudest.get(measure, (-math.inf,))[0]:
                        loudest[measure] = size, signal
    listening = study.file.listening
    rate_hz = min(max(rate_hz, LOWEST_RATE_HZ), HIGHEST_RATE_HZ)
    levels = LevelPolicy("comfortable", None, rate_hz, min(listening.ceiling_db_spl, DEFAULT_CEILING_DB_SPL))
    facts = {"earbench": __version__, "venue": REMOTE, **levels.facts()}
    if sample is None:
        return Programme(tests, dict.fromkeys(shapes, Packer(levels.gate())), None, facts)
    gate, procedures = anchored(levels.gate(), sample), list[Procedure](tests)
    limiting = [signal for _, signal in loudest.values()]
    if study.file.remote.headphone_check:
        check = HeadphoneCheck(study.file.seed, rate_hz, sample.level_db_spl - _NOISE_BELOW_SAMPLE_DB)
        procedures.insert(0, check)
        shapes[HEADPHONE_CHECK] = 2, 0.0
        limiting += (noise.amplified(_NOISE_BELOW_SAMPLE_DB / 2) for noise in check.rehearse(_ANYONE))
    steps = volume_steps(gate, sample, limiting)
    top = min(len(steps.gains_db), steps.start + 1 + round((HIGHEST_DBFS - START_DBFS) / STEP_DB))
    gains_db = tuple(gain_db - _PEAK_MARGIN_DB for gain_db in steps.gains_db[:top])
    return Programme(
        procedures,
        {name: Packer(gate, *shape) for name, shape in shapes.items()},
        Volume(Packer(gate).parcel([sample]), VolumeSteps(gains_db, steps.start)),
        facts,
    )
