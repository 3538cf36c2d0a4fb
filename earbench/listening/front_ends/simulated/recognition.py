"""A simple model of word recognition. It exercises a study; it does not predict what people will score.

As in the coherence SII (Kates and Arehart 2005), what is coherent with the clean speech counts as speech, and
all the rest as noise. The hearing threshold acts as one more noise.
"""

from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.evaluation.inversion.phase_inversion import BAND_EDGES_HZ, BAND_IMPORTANCE
from earbench.listening.listener import Listener
from earbench.listening.pages import TranscribePage
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples, Signal

_CENTRES_HZ = np.sqrt(BAND_EDGES_HZ[:-1] * BAND_EDGES_HZ[1:])
_FRAME_S = 0.032
_SPEECH_RANGE_DB = 40
_BAND_SNRS_DB = (-20, 15)
_HALF_UNDERSTOOD_DB = -7.5
_SLOPE_PER_DB = 0.15
_LISTENER_SD_DB = 0.7
_DETECTED_BELOW_DB = 6
_HALF_EASY_ABOVE_DB = 5
# A third-octave noise that masks like the normal threshold in a free field, roughly.
_NORMAL_FLOOR_DB_SPL = np.interp(np.log(_CENTRES_HZ), np.log([160, 500, 2000, 4000, 8000]), [22, 8, 3, 0, 16])
# Even audible speech needs about 0.09 dB more SNR per dB of loss (Wardenga et al. 2015).
_DISTORTION_DB_PER_DB_HL = 0.09
_NO_RESPONSE_DB_HL = 130


class SimulatedRecognition:
    def __init__(self, seed: int, listener: Listener) -> None:
        self._names = (seed, "simulated", listener.id, "recognition")
        self._midpoint_db = _HALF_UNDERSTOOD_DB + generator_for(*self._names).normal(0, _LISTENER_SD_DB)
        self._loss_db_hl = np.zeros((2, len(_CENTRES_HZ)))
        if listener.hearing:
            ears = (listener.hearing.left, listener.hearing.right)
            self._loss_db_hl[:] = [ear.at(_CENTRES_HZ, no_response_db_hl=_NO_RESPONSE_DB_HL) for ear in ears]

    def intelligibility(self, *, signal: Signal, clean: Signal) -> float:
        """The chance of understanding a word, with the better ear."""
        return float(scipy.special.expit(4 * _SLOPE_PER_DB * self._above_midpoint_db(signal, clean)))

    def detectability(self, *, signal: Signal, clean: Signal) -> float:
        """The chance of noticing that somebody speaks."""
        return float(
            scipy.special.expit(
                8 * _SLOPE_PER_DB * (self._above_midpoint_db(signal, clean) + _DETECTED_BELOW_DB)
            )
        )

    def ease(self, *, signal: Signal, clean: Signal) -> float:
        """From 0 to 1. It goes on rising where nearly every word is understood already."""
        return float(
            scipy.special.expit(
                (self._above_midpoint_db(signal, clean) - _HALF_EASY_ABOVE_DB) / _HALF_EASY_ABOVE_DB
            )
        )

    def _above_midpoint_db(self, signal: Signal, clean: Signal) -> float:
        speech, noise = _band_powers(signal, clean)
        floor = REFERENCE_PASCALS**2 * 10 ** ((_NORMAL_FLOOR_DB_SPL + self._loss_db_hl) / 10)
        snrs_db = 10 * np.log10(np.maximum(speech / (noise + floor), 1e-10))
        usable_db = np.clip(
            snrs_db - _DISTORTION_DB_PER_DB_HL * np.maximum(self._loss_db_hl, 0), *_BAND_SNRS_DB
        )
        return float((usable_db @ BAND_IMPORTANCE).max() - self._midpoint_db)

    def answer(self, page: TranscribePage) -> dict[str, Any]:
        spoken, clean = page.key.spoken, page.key.clean or page.signal
        # Not the signal's hash: the last bit of a sample differs between machines.
        random = generator_for(*self._names, *spoken, page.number, round(page.signal.level_db_spl, 3))
        heard = random.random(len(spoken)) < self.intelligibility(signal=page.signal, clean=clean)
        if page.response == "marked":
            return {"marks": heard.tolist(), "plays": 1}
        if page.response == "typed":
            return {
                "typed": " ".join(w for w, got in zip(spoken, heard, strict=True) if got),
                "plays": 1,
            }
        guesses = [column[random.integers(len(column))] for column in page.grid]
        return {"words": np.where(heard, spoken, guesses).tolist(), "plays": 1}


def _band_powers(signal: Signal, clean: Signal) -> tuple[Samples, Samples]:
    """The speech and the noise in `signal` while the speech lasts, in Pa², of shape (channels, bands)."""
    length = scipy.fft.next_fast_len(round(_FRAME_S * signal.rate_hz), real=True)
    window = np.hanning(length).astype(np.float32)
    wanted, heard = (
        sliding_window_view(part.pascals.astype(np.float32), length, axis=1)[:, :: length // 2]
        for part in (clean, signal)
    )
    if len(wanted) not in (1, len(heard)):
        wanted = wanted.mean(axis=0, keepdims=True)
    energy = np.einsum("cfs,cfs->f", wanted, wanted)
    first, last = np.flatnonzero(energy >= energy.max() * 10 ** (-_SPEECH_RANGE_DB / 10))[[0, -1]]
    wanted, heard = (scipy.fft.rfft(frames[:, first : last + 1] * window) for frames in (wanted, heard))
    count = heard.shape[1]
    total = np.mean(np.abs(heard) ** 2, axis=1, dtype=float)
    shared = np.abs(np.mean(heard * wanted.conj(), axis=1)).astype(float) ** 2
    coherent = shared / (np.mean(np.abs(wanted) ** 2, axis=1, dtype=float) + np.finfo(float).tiny)
    # One frame's worth of any noise is coherent by chance.
    noise = np.maximum(total - coherent, 0) * count / max(count - 1, 1)
    band_of_bin = np.digitize(scipy.fft.rfftfreq(length, 1 / signal.rate_hz), BAND_EDGES_HZ)
    to_bands = (band_of_bin[:, None] == np.arange(1, len(BAND_EDGES_HZ))) * 2 / (length * np.sum(window**2))
    return (total - noise) @ to_bands, noise @ to_bands
