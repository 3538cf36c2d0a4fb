"""The SII-weighted SNR in a recording of a series of takes, and the checks that say how far to trust it."""

from dataclasses import dataclass

import numpy as np
import scipy

from earbench.errors import EarbenchError
from earbench.evaluation.inversion.phase_inversion import (
    BAND_EDGES_HZ,
    BAND_IMPORTANCE,
    error_db,
    hilbert_transform,
    separate,
)
from earbench.evaluation.inversion.take_alignment import advanced, find_small_offset
from earbench.evaluation.inversion.take_series import FLOOR_S, MARGIN_S, TAKES, Series, searchable
from earbench.evaluation.pairs import split_channels
from earbench.evaluation.ratios import limited_db
from earbench.stimuli.alignment import find_delay
from earbench.stimuli.signal import Samples, Signal

MOST_DRIFT_PPM = 200
DOUBTFUL_DB, REFUSED_DB = 0.3, 2.0
"""Of the uncertainty that the noise floor or the residual leaves."""
TRUSTED_HILBERT_ERROR_DB = -20

_HIGHEST_RATE_HZ = 24_000  # ample for the top band
_LOWEST_RATE_HZ = 16_000
_MOST_JUMP_S = 10e-6
_COARSE_S = 4
_CLIPPED_SAMPLES = 12
_LEAST_ABOVE_FLOOR_DB = 6
_BURIED_BAND_DB = 10
_FLOOR_REMEDY = "Quieten the room, raise the input's gain, or raise scenes.level_db_spl."
_RESIDUAL_REMEDY = (
    "Record again in a still room, with the aids' feedback cancellation and frequency lowering off, "
    "or raise scenes.lead_in_s."
)


@dataclass(frozen=True)
class EarReading:
    """The errors and the floor are levels relative to the first take."""

    ear: str
    sii_snr_db: float
    broadband_snr_db: float
    uncertainty_db: float
    drift_ppm: float
    floor_db: float
    inverted_error_db: float
    hilbert_error_db: float
    note: str


def measure_series(recording: Signal, series: Series, played_rate_hz: int) -> list[EarReading]:
    """Return a reading for each channel, or refuse the recording. `played_rate_hz` is the material's rate."""
    check_recording(recording, played_rate_hz)
    # What lies above the material's bandwidth is noise floor alone.
    converted = recording.resampled(min(played_rate_hz, _HIGHEST_RATE_HZ))
    marker_s = series.find_marker_s(searchable(converted))
    if marker_s is None:
        raise EarbenchError(
            "the burst of noise that ends the takes is not in it. Check that the inputs are the manikin's "
            "and that the aids are on, and record to the very end."
        )
    start_s = marker_s - series.marker_at_s
    if start_s + series.settle_s < MARGIN_S / 2:
        raise EarbenchError(
            f"it begins {-start_s:.1f} s after the takes did, or lost as much on the way. "
            "Start the recorder first, and record again."
        )
    _check_clipping(_between(recording, start_s + series.settle_s, start_s + series.silence_at_s))
    floor = _between(converted, *(start_s + series.silence_at_s + time_s for time_s in FLOOR_S))
    _check_not_silent(_stretch(converted, series, start_s + series.settle_s), floor)

    drift = _drift(converted, series, start_s + series.settle_s)
    first_s = marker_s - (series.marker_at_s - series.settle_s) * (1 + drift)
    # A steady drift stretches all takes alike, so moving each to its place corrects it in full.
    plus, minus, hilbert, inverted_minus, inverted_plus = (
        _stretch(converted, series, first_s, number * series.period_s * (1 + drift))
        for number in range(len(TAKES))
    )
    jump = find_small_offset(first=plus, other=minus, what="the second take")
    if jump is None or abs(jump) > _MOST_JUMP_S * plus.rate_hz:
        raise EarbenchError(
            "its takes are not evenly spaced: samples were lost, something moved, or the aids shift frequencies. "
            "Record again without dropouts, and with their feedback cancellation off."
        )
    residuals = _mean(plus, inverted_plus), _mean(minus, inverted_minus)
    distortion = _mean(hilbert, hilbert_transform(plus), sign=-1)
    measured = (
        split_channels(_between(take, MARGIN_S, MARGIN_S + series.measured_s))
        for take in (plus, advanced(minus, jump, minus.sample_count), distortion, *residuals)
    )
    return [_reading(drift * 1e6, *ear) for ear in zip(split_channels(floor), *measured, strict=True)]


def check_recording(recording: Signal, played_rate_hz: int) -> None:
    """Refuse a recording in which nothing can be looked for."""
    if recording.rate_hz < (least_hz := min(played_rate_hz, _LOWEST_RATE_HZ)):
        raise EarbenchError(f"its rate is {recording.rate_hz} Hz. Record at {least_hz} Hz or more.")
    if not np.isfinite(recording.pascals).all():
        raise EarbenchError("it holds NaN or infinity. Record again.")
    for ear, samples in zip(recording.channels, recording.pascals, strict=True):
        if not samples.any():
            raise EarbenchError(f"the {ear} input is silent. Check its cable, and `input_channels`.")


def _between(signal: Signal, start_s: float, stop_s: float) -> Signal:
    return signal.excerpt(round(start_s * signal.rate_hz), round(stop_s * signal.rate_hz))


def _stretch(recording: Signal, series: Series, first_s: float, later_s: float = 0.0) -> Signal:
    """A take's measured stretch with its margins, `later_s` after the first's, to a fraction of a sample."""
    later = later_s * recording.rate_hz
    start = round((first_s - MARGIN_S) * recording.rate_hz) + round(later)
    count = round((series.measured_s + 2 * MARGIN_S) * recording.rate_hz)
    return advanced(recording.excerpt(start, start + count), later - round(later), count)


def _mean(one: Signal, other: Signal, sign: int = 1) -> Signal:
    return one.with_pascals((one.pascals + sign * other.pascals) / 2)


def _drift(recording: Signal, series: Series, first_s: float) -> float:
    """Return by what share the recorder's clock is fast, from the first take and its inverse."""
    apart_s, rate_hz = (len(TAKES) - 1) * series.period_s, recording.rate_hz
    plus, inverted = (_stretch(recording, series, first_s, later_s) for later_s in (0, apart_s))
    coarse = find_delay(reference=_between(plus, 0, _COARSE_S), processed=_between(inverted, 0, _COARSE_S))
    inverted = _stretch(recording, series, first_s, apart_s + coarse / rate_hz)
    fine = find_small_offset(first=plus, other=inverted, what="the last take")
    if fine is None:
        raise EarbenchError(f"its first and last takes have nothing in common. {_RESIDUAL_REMEDY}")
    drift = float(coarse + fine) / rate_hz / apart_s
    if abs(drift) * 1e6 > MOST_DRIFT_PPM:
        raise EarbenchError(
            f"the recorder's clock is {drift * 1e6:+.0f} ppm off the player's, where {MOST_DRIFT_PPM} are "
            "corrected, or samples were lost. Play and record on one clock, without dropouts."
        )
    return drift


def _check_clipping(takes: Signal) -> None:
    """By the flat tops, which stay when a clipped recording is turned down."""
    for ear, samples in zip(takes.channels, np.abs(takes.pascals), strict=True):
        if np.count_nonzero(samples > samples.max() * (1 - 1e-4)) >= _CLIPPED_SAMPLES:
            raise EarbenchError(f"the {ear} input is clipped. Lower its gain, and record again.")


def _check_not_silent(plus: Signal, floor: Signal) -> None:
    for take, silence in zip(split_channels(plus), split_channels(floor), strict=True):
        if not _band_powers(take).sum() > _band_powers(silence).sum() * 10 ** (_LEAST_ABOVE_FLOOR_DB / 10):
            raise EarbenchError(
                f"the {take.channels[0]} input is hardly louder during the takes than in the silence. "
                "Check that aid, its microphone and `input_channels`, and that the room is quiet."
            )


def _reading(
    drift_ppm: float, floor: Signal, plus: Signal, minus: Signal, distortion: Signal, *residuals: Signal
) -> EarReading:
    ear, separation = plus.channels[0], separate(plus=plus, minus=minus)
    weaker = np.minimum(_band_powers(_mean(plus, minus)), _band_powers(_mean(plus, minus, sign=-1)))
    # The mean of two takes holds half the floor's power. A residual is such a mean already.
    by_floor_db = _uncertainty_db(_band_powers(floor) / 2, weaker)
    by_residual_db = _uncertainty_db(np.max(list(map(_band_powers, residuals)), axis=0), weaker)
    uncertainty_db = max(by_floor_db, by_residual_db)
    inverted_error_db = max(error_db(residual=residual, plus=plus) for residual in residuals)
    hilbert_error_db = error_db(residual=distortion, plus=plus)
    notes = [separation.note]
    if uncertainty_db > DOUBTFUL_DB:
        cause, remedy = (
            ("the noise floor", _FLOOR_REMEDY)
            if by_floor_db > by_residual_db / 2
            else (f"the takes do not repeat: a residual of {inverted_error_db:.0f} dB", _RESIDUAL_REMEDY)
        )
        doubt = f"{cause} leaves the {ear} SNR uncertain by {uncertainty_db:.1f} dB. {remedy}"
        if uncertainty_db > REFUSED_DB:
            raise EarbenchError(doubt)
        notes.append(doubt[0].upper() + doubt[1:])
    elif hilbert_error_db > TRUSTED_HILBERT_ERROR_DB:
        notes.append(
            f"The {ear} aid is not linear (Hilbert error {hilbert_error_db:.0f} dB), so its distortion counts as "
            "speech or noise. If it is limiting, lower its gain or the level."
        )
    return EarReading(
        ear=ear,
        sii_snr_db=separation.sii_snr_db,
        broadband_snr_db=separation.snr_db,
        uncertainty_db=uncertainty_db,
        drift_ppm=drift_ppm,
        floor_db=limited_db(_band_powers(floor).sum(), _band_powers(plus).sum()),
        inverted_error_db=inverted_error_db,
        hilbert_error_db=hilbert_error_db,
        note=" ".join(notes).strip(),
    )


def _uncertainty_db(stray: Samples, weaker: Samples) -> float:
    """By how much the weaker of speech and noise would fall without the stray power, weighted like the SNR."""
    kept = np.maximum(1 - stray / (weaker + np.finfo(float).tiny), 10 ** (-_BURIED_BAND_DB / 10))
    return float(np.average(-10 * np.log10(kept), weights=BAND_IMPORTANCE[: len(kept)]))


def _band_powers(signal: Signal) -> Samples:
    """Mean powers, so that stretches of any length compare."""
    frequencies_hz, powers = scipy.signal.welch(
        signal.pascals[0], signal.rate_hz, nperseg=signal.rate_hz // 8
    )
    bands = np.split(powers, np.searchsorted(frequencies_hz, BAND_EDGES_HZ))[1:-1]
    return np.array([band.sum() for band in bands if band.size])
