"""The gains that a listener may choose from in a study at a comfortable level."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from earbench.errors import EarbenchError
from earbench.listening.playback.gate import Gate
from earbench.stimuli.signal import Signal, db_spl_of

START_DBFS = -50.0
START_DB_SPL = 50.0
STEP_DB = 2.0
STEPS_BELOW_START = 10
PEAK_MARGIN_DB = 0.1


@dataclass(frozen=True)
class VolumeSteps:
    """Rising gains, and the index of the one to start at."""

    gains_db: tuple[float, ...]
    start: int


def anchored(gate: Gate, sample: Signal) -> Gate:
    """Return a gate that judges other sounds against the one that the volume is set by."""
    if not sample.pascals.any():
        raise EarbenchError("The sound for setting the volume is silent. Check the study's speech material.")
    return replace(
        gate, sample_db_spl=replace(gate, listener_sets_volume=False).prepare(sample).loudest_db_spl
    )


def volume_steps(gate: Gate, sample: Signal, loudest: Iterable[Signal]) -> VolumeSteps:
    """Start with `sample` quiet, and end before it or any of `loudest` would clip or pass the ceiling."""
    highest_db = min(gate.highest_gain_db(gate.prepare(s)) for s in (sample, *loudest)) - PEAK_MARGIN_DB
    # By the louder ear, so that a one-sided sample starts no louder than any other.
    rms = np.sqrt(np.mean(sample.pascals**2, axis=1).max())
    quiet_db = START_DB_SPL - db_spl_of(rms) if gate.is_calibrated else START_DBFS - 20 * math.log10(rms)
    start_db = min(quiet_db, highest_db)
    steps = range(-STEPS_BELOW_START, math.floor((highest_db - start_db) / STEP_DB) + 1)
    return VolumeSteps(tuple(start_db + step * STEP_DB for step in steps), STEPS_BELOW_START)
