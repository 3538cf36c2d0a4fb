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
    count = int(sound.sample_count * (RATE_HZ / sound.rate_hz) + 1)
    # The two ears share one complex transform, which is slow for most lengths.
    spectrum = scipy.fft.fft(sound.pascals[0] + 1j * sound.pascals[1], norm="forward")
    shorter = min(count, sound.sample_count)
    bins = np.arange(-(shorter // 2), shorter // 2 + 1)
    shares = np.where((count > shorter) & (2 * np.abs(bins) == shorter), 0.5, 1)
    kept = np.zeros(count, complex)
    np.add.at(kept, bins, spectrum[bins] * shares)
    ears = scipy.fft.ifft(kept, norm="forward")
    return Signal([ears.real, ears.imag], RATE_HZ)


def band_envelopes(sound: Signal, spoken: NDArray[np.intp]) -> Samples:
    """Return the shape (bands, frames, 4): left power, right power, and the two parts of their cross-power."""
    envelopes = []
    for left, right in spoken_spectra(sound.pascals, spoken):
        cross = left * right.conj()
        per_bin = left.real**2 + left.imag**2, right.real**2 + right.imag**2, cross.real, cross.imag
        envelopes.append(np.stack([BAND_OF_BIN @ powers.T for powers in per_bin], axis=2))
    return np.concatenate(envelopes, axis=1)
