"""A simulated listener's hidden likings for level and tone colour. They predict nothing about people."""

import numpy as np
import scipy

from earbench.evaluation.pairs import once_per_signal
from earbench.listening.listener import Listener
from earbench.stimuli.processors.adro import CENTRES_HZ, EDGES_HZ
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples, Signal

_TOO_LOUD_DB_SPL, _TOO_LOUD_DB_PER_DB_HL, _TOO_LOUD_SD_DB = 66.0, 0.2, 3.0
_WANTED_DB_PER_DB_HL, _WANTED_SD_DB = 0.4, 5.0
_NO_RESPONSE_DB_HL = 120


class SimulatedComfort:
    def __init__(self, seed: int, listener: Listener) -> None:
        random, count = generator_for(seed, "simulated", listener.id, "comfort"), len(CENTRES_HZ)
        ears = (listener.hearing.left, listener.hearing.right) if listener.hearing else ()
        losses = [ear.at(CENTRES_HZ, no_response_db_hl=_NO_RESPONSE_DB_HL) for ear in ears]
        loss_db_hl = np.min(losses or [np.zeros(count)], axis=0)
        self._limits_db_spl = random.normal(
            _TOO_LOUD_DB_SPL + _TOO_LOUD_DB_PER_DB_HL * loss_db_hl, _TOO_LOUD_SD_DB
        )
        self._wanted_gains_db = random.normal(_WANTED_DB_PER_DB_HL * loss_db_hl, _WANTED_SD_DB)

    def is_too_loud(self, tone: Signal) -> bool:
        return bool(tone.level_db_spl > self._limits_db_spl[np.argmax(_band_levels_db(tone))])

    def imbalance_db(self, clean: Signal, signal: Signal) -> float:
        """How far the gains in five bands lie from the wanted ones, whatever the overall level."""
        return float(np.std(_band_levels_db(signal) - _band_levels_db(clean) - self._wanted_gains_db))


@once_per_signal  # A sound comes again in each of its pairs.
def _band_levels_db(signal: Signal) -> Samples:
    length = scipy.fft.next_fast_len(signal.sample_count, real=True)
    power = np.sum(np.abs(scipy.fft.rfft(signal.pascals, length)) ** 2, axis=0)
    bands = np.bincount(
        np.digitize(scipy.fft.rfftfreq(length, 1 / signal.rate_hz), EDGES_HZ), power, len(CENTRES_HZ)
    )
    return 10 * np.log10(bands + 1e-6 * bands.max())
