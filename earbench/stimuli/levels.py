"""Measures of level: active speech level and loudness."""

import numpy as np
import scipy

from earbench.stimuli.signal import Signal, db_spl_of

# ITU-T P.56, method B
_ENVELOPE_S = 0.03
_HANGOVER_S = 0.2
_MARGIN_DB = 15.9

_LOUDNESS_BLOCK_S = 0.4


def active_level_db_spl(speech: Signal) -> float:
    """Return the level of speech with its pauses left out, after ITU-T P.56 method B.

    Speech counts as active while its envelope, held for 200 ms, is less than 15.9 dB below the result.
    """
    power = np.mean(speech.pascals**2, axis=0)
    if not power.any():
        return -np.inf
    pole = np.exp(-1 / (_ENVELOPE_S * speech.rate_hz))
    envelope = scipy.signal.lfilter([(1 - pole) ** 2], [1, -2 * pole, pole**2], np.sqrt(power))
    half_hold = round(_HANGOVER_S * speech.rate_hz / 2)
    held = scipy.ndimage.maximum_filter1d(envelope, 2 * half_hold + 1, mode="constant", origin=half_hold)
    # With the nth largest value as the threshold, n samples are active: no ladder of thresholds is needed.
    thresholds = np.sort(held)[::-1]
    active_rms = np.sqrt(power.sum() / np.arange(1, len(power) + 1))
    within_margin = np.flatnonzero(active_rms <= thresholds * 10 ** (_MARGIN_DB / 20))
    return db_spl_of(active_rms[within_margin[-1] if len(within_margin) else -1])


def loudness_db(signal: Signal) -> float:
    """Return K-weighted, gated loudness after ITU-R BS.1770, on the scale of dB SPL; for differences.

    One channel counts as the same sound in both ears.
    """
    level_db_spl = signal.level_db_spl
    if not np.isfinite(level_db_spl):
        return level_db_spl
    shortest = int(_LOUDNESS_BLOCK_S * signal.rate_hz) + 1
    # At unit RMS the meter's absolute gate, which presumes digital full scale, stays out of the way.
    samples = signal.excerpt(0, max(signal.sample_count, shortest)).pascals / np.sqrt(
        np.mean(signal.pascals**2)
    )
    import pyloudnorm

    meter = pyloudnorm.Meter(signal.rate_hz)
    powers = [10 ** (meter.integrated_loudness(channel) / 10) for channel in samples]
    return float(level_db_spl + 10 * np.log10(np.mean(powers)))
