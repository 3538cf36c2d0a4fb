"""A simple model of heard quality. It exercises a study; it does not predict what people will say."""

from functools import lru_cache

import numpy as np

from earbench.stimuli.alignment import find_delay
from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank
from earbench.stimuli.signal import Samples, Signal

_BAND_COUNT = 24
_FRAMES_PER_LOOK = 5
_LOUDNESS_EXPONENT = 0.23
_FLOOR_DB = -50
_TREBLE_WEIGHT_HZ = 1500
_ADDED_WEIGHT = 0.8


def impairment(reference: Signal, signal: Signal) -> float:
    return sum(added_and_missing(reference, signal))


@lru_cache(maxsize=256)
def added_and_missing(reference: Signal, signal: Signal) -> tuple[float, float]:
    """Loudness that is added or missing in each band and moment, as shares of the reference's."""
    wanted, heard = _specific_loudness(reference), _specific_loudness(signal)
    added, missing = np.maximum(heard - wanted, 0), np.maximum(wanted - heard, 0)
    lost_bands = np.sqrt(np.mean(missing.mean(axis=1) ** 2))
    return float(_ADDED_WEIGHT * added.mean() / wanted.mean()), float(
        (missing.std() + lost_bands) / wanted.mean()
    )


@lru_cache(maxsize=64)
def in_time_with(signal: Signal, reference: Signal) -> Signal:
    """The reference at the rate, delay and length of a sound that is played by itself."""
    reference = reference.resampled(signal.rate_hz)
    delay = find_delay(reference=reference, processed=signal)
    return reference.excerpt(-delay, signal.sample_count - delay)


@lru_cache(maxsize=4)  # A page holds one reference against several sounds.
def _specific_loudness(signal: Signal) -> Samples:
    bank = FilterBank(signal.rate_hz)
    bands = Bands.mel_spaced(bank, _BAND_COUNT)
    looks = max(1, bank.frame_count(signal) // _FRAMES_PER_LOOK)
    power = bands.power(bank.analyse(signal, 0, looks * _FRAMES_PER_LOOK))
    power = power.reshape(len(power), looks, _FRAMES_PER_LOOK, -1).mean(axis=2)
    power *= 1 + (bands.centres_hz / _TREBLE_WEIGHT_HZ) ** 2
    return (power / np.mean(signal.pascals**2) + 10 ** (_FLOOR_DB / 10)) ** _LOUDNESS_EXPONENT
