"""A multi-band compressor whose attack and release are those that ANSI S3.22 measures.

Each channel follows its level, in dB above that of average speech in it. Each bin takes its gain from a curve of
its own, at the level of the channels around it. So speech gets the prescribed gains with any number of channels.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from pydantic import Field

from earbench.compiled import compiled
from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank, Spectra
from earbench.stimuli.processors.fitted import EarGains, PerEar
from earbench.stimuli.processors.references import band_speech_db_spl, power_db_spl
from earbench.stimuli.signal import Samples

Prescription = Callable[[Samples, Samples], Samples]
"""Gains in dB (levels, bins), from levels above average speech (levels, 1) and that speech's level (bins)."""

ANSI_TONE_HZ = 2000
ANSI_SOFT_DB_SPL, ANSI_LOUD_DB_SPL = 55, 90
ANSI_ATTACK_MARGIN_DB, ANSI_RELEASE_MARGIN_DB = 3, 4

_ABOVE_SPEECH_DB = np.arange(-70.0, 101)
_SKIRT_DB_PER_HZ = 0.03
_POLES = np.exp(-1 / np.geomspace(0.02, 20_000, 400))


class Compressor(PerEar):
    needs_level = True

    channels: int = Field(16, ge=1, le=64)
    """Frequency channels, mel-spaced up to 8 kHz; the last takes all above."""
    attack_ms: float = Field(10.0, ge=5, le=1000)
    """After a step from 55 to 90 dB SPL at 2 kHz, the time until the output stays within 3 dB."""
    release_ms: float = Field(80.0, ge=40, le=5000)
    """After the step back, the time until the output stays within 4 dB."""

    def compress(self, bank: FilterBank, prescription: Prescription) -> EarGains:
        bands = Bands.mel_spaced(bank, self.channels)
        hearing = _with_skirts(bank, bands.weights)
        speech_db_spl = band_speech_db_spl(bank, hearing)
        curves_db = prescription(_ABOVE_SPEECH_DB[:, None], bands.spread(speech_db_spl))
        tone = np.argmin(np.abs(bank.frequencies_hz - ANSI_TONE_HZ))
        tone_offset_db = bands.weights[:, tone] @ (10 * np.log10(hearing[:, tone] + 1e-12) - speech_db_spl)
        attack, release = self._poles(bank, _ABOVE_SPEECH_DB - tone_offset_db, curves_db[:, tone])
        curves = np.ascontiguousarray(10 ** (curves_db / 20))
        followed_db = np.zeros(self.channels)

        def gains(spectra: Spectra) -> Samples:
            levels_db_spl = power_db_spl(_power(spectra) @ hearing.T)
            above_db = np.maximum(levels_db_spl - speech_db_spl, _ABOVE_SPEECH_DB[0])
            smooth_db = _follow(above_db, followed_db, attack, release)
            return _look_up(curves, bands.spread(smooth_db - _ABOVE_SPEECH_DB[0]))

        return gains

    def _poles(self, bank: FilterBank, tone_db_spl: Samples, curve_db: Samples) -> tuple[float, float]:
        """The standard's times are no time constants: they depend on the curve that the test tone meets."""
        gains_db = np.interp(np.linspace(ANSI_SOFT_DB_SPL, ANSI_LOUD_DB_SPL, 351), tone_db_spl, curve_db)
        return (
            _pole(bank, self.attack_ms, _allowed_lag_db(gains_db[::-1], ANSI_ATTACK_MARGIN_DB), rising=True),
            _pole(bank, self.release_ms, _allowed_lag_db(gains_db, ANSI_RELEASE_MARGIN_DB), rising=False),
        )


def _with_skirts(bank: FilterBank, weights: Samples) -> Samples:
    """What each channel hears: its own band in full, and a little beyond, so that the gain is smooth around a tone."""
    decay_db = _SKIRT_DB_PER_HZ * bank.frequencies_hz
    weights_db = 10 * np.log10(np.minimum(2 * weights, 1) + 1e-30)
    upward_db = np.maximum.accumulate(weights_db + decay_db, axis=1) - decay_db
    downward_db = np.maximum.accumulate((weights_db - decay_db)[:, ::-1], axis=1)[:, ::-1] + decay_db
    return 10 ** (np.maximum(upward_db, downward_db) / 10)


def _allowed_lag_db(gains_db: Samples, margin_db: float) -> float:
    """How far the followed level may be from its end; `gains_db` runs from that end to the step's start."""
    errors_db = np.abs(gains_db - gains_db[0])
    if errors_db[-1] < 1.5 * margin_db:
        return 2 * margin_db  # Too little compression to time: as for a ratio of 2.
    return float((ANSI_LOUD_DB_SPL - ANSI_SOFT_DB_SPL) * np.argmax(errors_db > margin_db) / len(gains_db))


def _pole(bank: FilterBank, time_ms: float, lag_db: float, *, rising: bool) -> float:
    return float(np.interp(lag_db, _lags_db(bank, time_ms, rising), _POLES))


@cache
def _lags_db(bank: FilterBank, time_ms: float, rising: bool) -> Samples:
    """For each pole, how far the followed level still lags at that time. The analysis window adds its own lag."""
    before, after = (ANSI_SOFT_DB_SPL, ANSI_LOUD_DB_SPL)[:: 1 if rising else -1]
    weight_of_newest = np.cumsum(bank.windows[0][::-1] ** 2) / np.sum(bank.windows[0] ** 2)
    # A frame's gain is centred one hop before the frame's end.
    last_end = round(time_ms * bank.rate_hz / 1000) + bank.hop
    lags_db = np.full(len(_POLES), float(before - after))
    for end in range((last_end - 1) % bank.hop + 1, last_end + 1, bank.hop):
        new = weight_of_newest[min(end, bank.window_length) - 1]
        seen_db = 10 * np.log10(new + max(1 - new, 0) * 10 ** ((before - after) / 10))
        lags_db = seen_db + _POLES * (lags_db - seen_db)
    return np.abs(lags_db)


@compiled()
def _follow(levels_db: Samples, followed_db: Samples, attack: float, release: float) -> Samples:
    smooth_db = np.empty_like(levels_db)
    for frame, band in np.ndindex(levels_db.shape):
        now_db = levels_db[frame, band]
        pole = attack if now_db > followed_db[band] else release
        followed_db[band] = smooth_db[frame, band] = now_db + pole * (followed_db[band] - now_db)
    return smooth_db


@compiled()
def _power(spectra: Spectra) -> Samples:
    return spectra.real**2 + spectra.imag**2


@compiled()
def _look_up(curves: Samples, rows: Samples) -> Samples:
    """Replace each frame's and bin's place on the curves by the gain there."""
    last = len(curves) - 1 - 1e-9
    for frame in range(len(rows)):
        for at in range(rows.shape[1]):
            place = min(rows[frame, at], last) if rows[frame, at] > 0 else 0.0
            row = int(place)
            rows[frame, at] = curves[row, at] + (place - row) * (curves[row + 1, at] - curves[row, at])
    return rows
