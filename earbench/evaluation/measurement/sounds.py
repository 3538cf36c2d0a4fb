"""The test sounds, in pascals."""

from functools import cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from earbench.stimuli.material import BUILT_IN_SPEECH, find_recordings
from earbench.stimuli.processors.references import speech_density
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples, pascals_at

_CLICK_S, _CLICK_DB_PE_SPL = 0.0001, 80
_TALKERS = 3
_BEFORE_SPEECH_S = 0.3
_SPEECH_PER_TALKER_S = 2.0
_BACKGROUND_DB = -30


def tone(frequency_hz: float, levels_db_spl: ArrayLike, rate_hz: int) -> Samples:
    """With a level for each sample."""
    peaks = np.sqrt(2) * REFERENCE_PASCALS * 10 ** (np.asarray(levels_db_spl) / 20)
    return peaks * np.sin(2 * np.pi * frequency_hz * np.arange(len(peaks)) / rate_hz)


def click(at_s: float, duration_s: float, rate_hz: int) -> Samples:
    start, sound = round(at_s * rate_hz), np.zeros(round(duration_s * rate_hz))
    sound[start : start + round(_CLICK_S * rate_hz)] = np.sqrt(2) * pascals_at(_CLICK_DB_PE_SPL)
    return sound


def noise(count: int, level_db_spl: float, rate_hz: int, name: str = "") -> Samples:
    """Steady noise with the spectrum of average speech. Each `name` gives another."""
    density = speech_density(scipy.fft.rfftfreq(count, 1 / rate_hz))
    phases = generator_for(0, "measurement", name).uniform(0, 2 * np.pi, len(density))
    return _at_level(scipy.fft.irfft(np.sqrt(density) * np.exp(1j * phases), count), level_db_spl)


def speech(level_db_spl: float, rate_hz: int) -> Samples:
    """Six seconds of synthetic speech by three voices, over the faint noise that any room has."""
    return pascals_at(level_db_spl) * _unit_speech(rate_hz)


@cache
def _unit_speech(rate_hz: int) -> Samples:
    recordings = sorted(find_recordings(BUILT_IN_SPEECH), key=lambda recording: recording.name)
    count = round(_SPEECH_PER_TALKER_S * rate_hz)
    parts = [
        _at_level(recording.load(rate_hz).excerpt(0, count).pascals[0], 0)
        for recording in recordings[:: len(recordings) // _TALKERS]
    ]
    spoken = np.concatenate([np.zeros(round(_BEFORE_SPEECH_S * rate_hz)), *parts])
    return (spoken + noise(len(spoken), _BACKGROUND_DB, rate_hz)) / pascals_at(0)


def _at_level(samples: Samples, level_db_spl: float) -> Samples:
    return samples * pascals_at(level_db_spl) / np.sqrt(np.mean(samples**2))
