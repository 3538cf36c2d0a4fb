"""From two ears' sound to their power envelopes in third-octave bands."""

import numpy as np
import scipy
from numpy.typing import NDArray

from earbench.evaluation.stoi.bands import BAND_OF_BIN, spoken_spectra
from earbench.evaluation.stoi.resampling import RATE_HZ
from earbench.stimuli.signal import Samples, Signal

_LONGEST_BY_FOURIER_S = 60


def at_model_rate(sound: Signal) -> Signal:
    """In a sentence, one frame that crosses the limit for pauses can move the score by 0.007.

    So sentences get the very samples that published scores rest on: by Fourier transform, one more than fit.
    """
    if sound.rate_hz == RATE_HZ or sound.duration_s > _LONGEST_BY_FOURIER_S:
        return sound.resampled(RATE_HZ)
    return Signal(
        scipy.signal.resample(sound.pascals, int(sound.sample_count * (RATE_HZ / sound.rate_hz) + 1), axis=1),
        RATE_HZ,
    )


def band_envelopes(sound: Signal, spoken: NDArray[np.intp]) -> Samples:
    """Return the shape (bands, frames, 4): left power, right power, and the two parts of their cross-power."""
    envelopes = []
    for left, right in spoken_spectra(sound.pascals, spoken):
        cross = left * right.conj()
        per_bin = left.real**2 + left.imag**2, right.real**2 + right.imag**2, cross.real, cross.imag
        envelopes.append(np.stack([BAND_OF_BIN @ powers.T for powers in per_bin], axis=2))
    return np.concatenate(envelopes, axis=1)
