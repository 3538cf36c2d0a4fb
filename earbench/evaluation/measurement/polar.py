"""Polar patterns, by signal cancellation (Wu and Bentler 2007).

With a single moving source, an adaptive beamformer would follow it and a compressor would flatten the pattern.
So a noise holds the condition in one state while faint tones go round. Two takes, with the tones inverted in
the second, part the tones from the noise.
"""

import numpy as np
import pandas as pd
import scipy

from earbench.evaluation.measurement import sounds
from earbench.evaluation.measurement.bench import Bench
from earbench.evaluation.measurement.rows import by_channel, ratio_db, without_delay
from earbench.stimuli.filter_bank import FilterBank

NOISE_DEG, _NOISE_DB_SPL = 135, 65
_TONES_DB_SPL = {500: 37, 1000: 29, 2000: 24, 4000: 21}  # 20 dB below the noise in their third octaves
_STEP_DEG = 5
_SETTLING_BURSTS, _TAIL_BURSTS = 32, 8
_HOPS_PER_BURST = 16


def polar_pattern(bench: Bench, delay: int) -> pd.DataFrame:
    """The gain for each direction, against that for sound from ahead."""
    azimuths_deg = list(dict.fromkeys(map(bench.nearest_deg, range(0, 360, _STEP_DEG))))
    tones = {hz: _TONES_DB_SPL[hz] for hz in bench.carried(_TONES_DB_SPL)}
    count = _HOPS_PER_BURST * FilterBank(bench.rate_hz).hop
    burst = scipy.signal.windows.tukey(count, 0.25) * sum(
        sounds.tone(hz, np.full(count, level), bench.rate_hz) for hz, level in tones.items()
    )
    ahead = bench.from_direction(burst, azimuths_deg[0])
    # A burst from ahead on both sides of each other one is its reference, which takes out any drift.
    pairs = [np.c_[bench.from_direction(burst, azimuth_deg), ahead] for azimuth_deg in azimuths_deg]
    probe = np.hstack([*[ahead] * _SETTLING_BURSTS, *pairs, *[ahead] * _TAIL_BURSTS])
    noise_deg = bench.nearest_deg(NOISE_DEG)
    # The noise repeats with each burst, so that every direction meets the same gains.
    repeated = np.resize(sounds.noise(count, _NOISE_DB_SPL, bench.rate_hz), probe.shape[1])
    noise = bench.from_direction(repeated, noise_deg)
    plus, minus = bench.process(noise + probe), bench.process(noise - probe)
    heard = without_delay(plus, delay) - without_delay(minus, delay)
    bursts = heard.reshape(len(heard), -1, count)[
        :, _SETTLING_BURSTS - 1 : -_TAIL_BURSTS
    ] * scipy.signal.windows.hann(count)
    tables = []
    for frequency_hz in tones:
        power = np.abs(bursts @ np.exp(-2j * np.pi * frequency_hz * np.arange(count) / bench.rate_hz)) ** 2
        tables.append(
            by_channel(
                plus,
                noise_deg=noise_deg,
                frequency_hz=frequency_hz,
                azimuth_deg=azimuths_deg,
                gain_db=ratio_db(power[:, 1::2], np.sqrt(power[:, :-1:2] * power[:, 2::2])),
            )
        )
    return pd.concat(tables, ignore_index=True)
