"""Gain by frequency and level, and input/output curves."""

import numpy as np
import pandas as pd
import scipy

from earbench.evaluation.measurement import sounds
from earbench.evaluation.measurement.bench import Bench
from earbench.evaluation.measurement.rows import by_channel, ratio_db, without_delay
from earbench.stimuli.processors.references import power_db_spl

_SPEECH_DB_SPL = (50, 65, 80)
_NOISE_DB_SPL, _NOISE_S = 65, 4
_SETTLING_S = 2.0
_THIRD_OCTAVES_HZ = (200, 250, 315, 400, 500, 630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300)

_TONES_HZ = (250, 500, 800, 1250, 2000, 4000, 6000)
_SOFTEST_DB_SPL, _STEP_DB = 30, 5
_STEP_S = 0.4
_READ_S = (0.25, 0.35)  # late in a step, and clear of the next


def gain_by_frequency(bench: Bench, delay: int) -> pd.DataFrame:
    """Long-term gain in third octaves, for speech at three levels and for steady noise."""
    rate_hz = bench.rate_hz
    played = {("speech", level): sounds.speech(level, rate_hz) for level in _SPEECH_DB_SPL}
    played["noise", _NOISE_DB_SPL] = sounds.noise(bench.samples(_NOISE_S), _NOISE_DB_SPL, rate_hz)
    centres_hz = np.array(bench.carried(_THIRD_OCTAVES_HZ))
    tables = []
    for (name, level_db_spl), sound in played.items():
        output = bench.respond(sound)
        both = np.vstack([sound, without_delay(output, delay)])
        settled = both[:, bench.samples(_SETTLING_S) : len(sound) - abs(delay)]
        frequencies_hz, density = scipy.signal.welch(settled, rate_hz, nperseg=rate_hz // 8)
        members = np.abs(np.log2(np.maximum(frequencies_hz, 1) / centres_hz[:, None])) < 1 / 6
        power = density @ members.T
        gain_db = ratio_db(power[1:], power[0])
        tables.append(
            by_channel(
                output, sound=name, input_db_spl=level_db_spl, frequency_hz=centres_hz, gain_db=gain_db
            )
        )
    return pd.concat(tables, ignore_index=True)


def input_output(bench: Bench, delay: int) -> pd.DataFrame:
    """The output for tones that rise in steps. `distortion_db` is all that is not the tone, against the tone."""
    levels_db_spl = np.arange(_SOFTEST_DB_SPL, max(bench.highest_db_spl, _SOFTEST_DB_SPL) + 1e-6, _STEP_DB)
    step, read = bench.samples(_STEP_S), slice(*map(bench.samples, _READ_S))
    tables = []
    for frequency_hz in bench.carried(_TONES_HZ):
        # The last step is held twice as long, so that no delay cuts it short.
        output = bench.respond(
            sounds.tone(frequency_hz, np.repeat([*levels_db_spl, levels_db_spl[-1]], step), bench.rate_hz)
        )
        steps = without_delay(output, delay).reshape(len(output.channels), -1, step)[:, :-1, read]
        phases = 2 * np.pi * frequency_hz * np.arange(steps.shape[2]) / bench.rate_hz
        basis = np.linalg.qr(np.c_[np.cos(phases), np.sin(phases)]).Q
        tones = steps @ basis @ basis.T
        tables.append(
            by_channel(
                output,
                frequency_hz=frequency_hz,
                input_db_spl=levels_db_spl,
                output_db_spl=power_db_spl(np.mean(steps**2, axis=2)),
                distortion_db=ratio_db(np.mean((steps - tones) ** 2, axis=2), np.mean(tones**2, axis=2)),
            )
        )
    return pd.concat(tables, ignore_index=True)
