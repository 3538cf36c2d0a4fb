"""The index from spectra: clauses 4.3 to 4.9 of ANSI S3.5-1997."""

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.evaluation.sii.band_tables import DEFAULT_PROCEDURE, BandTable, procedure_named
from earbench.stimuli.audiogram import HIGHEST_DB_HL, LOWEST_DB_HL, Audiogram
from earbench.stimuli.signal import Samples

_SILENCE_DB = -200
_HIGHEST_SPECTRUM_LEVEL_DB = 140
_SELF_MASKING_DB = -24
_IMPORTANCE_SUM_TOLERANCE = 0.01


def sii_from_spectra(
    *,
    speech_db: ArrayLike,
    noise_db: ArrayLike = -np.inf,
    thresholds_db_hl: ArrayLike | Audiogram = 0,
    procedure: str = DEFAULT_PROCEDURE,
    importance: ArrayLike | None = None,
) -> float:
    """Return one ear's speech intelligibility index, from 0 to 1.

    Each argument is one value for each band of the procedure, or one value for all.

    Parameters
    ----------
    speech_db, noise_db
        Equivalent *spectrum* levels in the free field, in dB SPL per Hz: a band's level less 10 lg of its width.
        Add a hearing aid's insertion gain to both. Minus infinity is silence.
    thresholds_db_hl
        The ear's thresholds, taken as sensorineural, or its `Audiogram`.
    procedure
        `third_octave` (18 bands), `critical` (21), `equal` (17 equally contributing ones) or `octave` (6).
        `PROCEDURES` has their frequencies, and the standard's speech spectrum.
    importance
        Band weights that sum to 1, in place of those for average speech.
    """
    bands = procedure_named(procedure)
    if isinstance(thresholds_db_hl, Audiogram):
        thresholds_db_hl = thresholds_db_hl.at(bands.centres_hz, no_response_db_hl=HIGHEST_DB_HL)
    speech, noise = (
        np.maximum(_per_band(levels_db, name, bands, -np.inf, _HIGHEST_SPECTRUM_LEVEL_DB), _SILENCE_DB)
        for name, levels_db in (("speech_db", speech_db), ("noise_db", noise_db))
    )
    thresholds = _per_band(thresholds_db_hl, "thresholds_db_hl", bands, LOWEST_DB_HL, HIGHEST_DB_HL)
    weights = bands.importance if importance is None else _per_band(importance, "importance", bands, 0, 1)
    if abs(weights.sum() - 1) > _IMPORTANCE_SUM_TOLERANCE:
        raise EarbenchError(f"importance sums to {weights.sum():.3f}. Give weights that sum to 1.")

    disturbance = np.maximum(_masking_db(speech, noise, bands), bands.internal_noise_db + thresholds)
    audibility = np.clip((speech - disturbance + 15) / 30, 0, 1)
    undistorted = np.clip(1 - (speech - bands.normal_speech_db - 10) / 160, 0, 1)
    return float(weights @ (audibility * undistorted))


def _masking_db(speech_db: Samples, noise_db: Samples, bands: BandTable) -> Samples:
    """Each band's own noise, and what spreads upward from the noise or the speech in the bands below."""
    masker_db = np.maximum(noise_db, speech_db + _SELF_MASKING_DB)
    if bands.spread == "none":
        return masker_db
    if bands.spread == "by_centres":
        widths_db = 10 * np.log10(bands.centres_hz) - 6.353
        distances = 0.89 * bands.centres_hz[:, None] / bands.centres_hz
    else:
        widths_db = 10 * np.log10(np.diff(bands.edges_hz))
        distances = np.sqrt(bands.edges_hz[:-1] * bands.edges_hz[1:])[:, None] / bands.edges_hz[1:]
    slopes_db_per_octave = -80 + 0.6 * (masker_db + widths_db)
    spread_db = masker_db + 3.32 * slopes_db_per_octave * np.log10(distances)
    from_below = np.tril(10 ** (spread_db / 10), -1).sum(axis=1)
    return np.r_[masker_db[0], 10 * np.log10(10 ** (noise_db / 10) + from_below)[1:]]


def _per_band(given: ArrayLike, name: str, bands: BandTable, lowest: float, highest: float) -> Samples:
    values, count = np.asarray(given, dtype=float), len(bands.centres_hz)
    if values.shape not in ((), (count,)):
        raise EarbenchError(
            f"{name} has the shape {values.shape}, but the procedure has {count} bands, from "
            f"{bands.centres_hz[0]} to {bands.centres_hz[-1]} Hz. Give one value for each, or one for all."
        )
    values = np.broadcast_to(values, count)
    for centre_hz, value in zip(bands.centres_hz, values, strict=True):
        if not lowest <= value <= highest:
            raise EarbenchError(
                f"{name} is {value:g} at {centre_hz} Hz, outside {lowest:g} to {highest:g}. "
                "Check its unit and calibration."
            )
    return values
