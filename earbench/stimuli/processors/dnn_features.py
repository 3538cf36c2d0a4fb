"""What the network hears: ratios of powers, so that nothing depends on the level of the input.

Training and the processors share this code. The bank's bins lie about 31 Hz apart at every rate, so the lowest
257 are read as the spectrum of a 16 kHz signal.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from earbench.compiled import compiled
from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank

Floats = NDArray[np.float32]

BANK = FilterBank(16000)
BAND_COUNT = 48
BANDS = Bands.mel_spaced(BANK, BAND_COUNT)
HEARD_BINS = 247  # to 7.7 kHz; above it, resamplers differ
VIEWS = 5
"""Each band is seen against the overall level, its mean, its floor, its newest 8 ms and the cancelled beam."""
BAND_FEATURES = VIEWS * BAND_COUNT
_HARMONIC_BINS = slice(8, 72)
FEATURES = BAND_FEATURES + _HARMONIC_BINS.stop - _HARMONIC_BINS.start + 1
"""The views, the single bins that show a voice's harmonics, and whether there is a cancelled beam."""
_BEAM_VIEW = slice(BAND_FEATURES - BAND_COUNT, BAND_FEATURES)

_WEIGHTS = BANDS.weights.T[:HEARD_BINS].astype(np.float32)
_NEWEST_WINDOW = (BANK.windows[1] * BANK.windows[0].max() * 2).astype(np.float32)
_NEWEST_WEIGHTS = (
    np.stack(
        [np.interp(BANK.frequencies_hz[:HEARD_BINS], BANK.frequencies_hz[::4], row) for row in np.eye(65)]
    ).astype(np.float32)
    @ _WEIGHTS
)
_DEPTH = 1e-9  # of a frame's power: nothing weaker is told apart

# Times are in frames of 4 ms and levels in bels.
_LEVEL_FRAMES, _MEAN_FRAMES, _SMOOTHING_FRAMES, _FILLING_FRAMES = 250, 125, 10, 12
_FLOOR_RISE = 0.004
_NEW_SCENE = 5.0


def power_of(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2


def band_power(spectra: np.ndarray) -> np.ndarray:
    """The power in the network's bands, of spectra cut to `HEARD_BINS`."""
    return power_of(spectra) @ _WEIGHTS


def newest_band_power(spectra: np.ndarray) -> np.ndarray:
    """The same for each frame's newest 8 ms, on which its gains act."""
    newest = scipy.fft.irfft(spectra, BANK.window_length)[..., -len(_NEWEST_WINDOW) :] * _NEWEST_WINDOW
    return power_of(scipy.fft.rfft(newest)) @ _NEWEST_WEIGHTS


class Features:
    """Turns the successive frames of one channel into the network's input."""

    def __init__(self) -> None:
        self._overall = np.zeros(2)
        self._per_band = np.zeros((3, BAND_COUNT), np.float32)

    def __call__(self, spectra: np.ndarray, cancelled_power: np.ndarray | None = None) -> Floats:
        """From shape (frames, HEARD_BINS), with no frame silent, and a beam's `band_power`, to (frames, FEATURES)."""
        total = power_of(spectra).sum(axis=1)
        unit = (spectra * total[:, None] ** -0.5).astype(np.complex64, copy=False)
        power = power_of(unit)
        shares = (power @ _WEIGHTS, newest_band_power(unit), power[:, _HARMONIC_BINS])
        bands, newest_bands, bins = (np.log10(share + _DEPTH) for share in shares)
        levels = np.log10(total, dtype=np.float64)
        features = _compare(levels, bands, newest_bands, bins, self._overall, self._per_band)
        if cancelled_power is not None:
            above_beam = bands - np.log10(cancelled_power / total[:, None] + _DEPTH)
            features[:, _BEAM_VIEW], features[:, -1] = 1.5 * np.clip(above_beam, -2.5, 2.5), 1
        return features


@compiled(fastmath=True)
def _compare(
    levels: np.ndarray, bands: Floats, newest: Floats, bins: Floats, overall: np.ndarray, per_band: Floats
) -> Floats:
    features = np.zeros((len(levels), FEATURES), np.float32)
    seen, reference = overall[0], overall[1]
    mean, smoothed, floor = per_band[0], per_band[1], per_band[2]
    for frame in range(len(levels)):
        if seen == 0 or levels[frame] > reference + _NEW_SCENE:
            seen, reference = 0.0, levels[frame]
        seen += 1
        # The bounds from below keep a near-silent gap from dragging the averages far down.
        shift = max(levels[frame] - reference, -3.0) / min(seen, _LEVEL_FRAMES)
        reference += shift
        level, row = levels[frame] - reference, features[frame]
        for band in range(BAND_COUNT):
            now = max(bands[frame, band] + level, -8.0)
            mean[band] += (now - mean[band] + shift) / min(seen, _MEAN_FRAMES) - shift
            smoothed[band] += (now - smoothed[band] + shift) / min(seen, _SMOOTHING_FRAMES) - shift
            risen = floor[band] - shift + _FLOOR_RISE
            floor[band] = smoothed[band] if seen < _FILLING_FRAMES else min(smoothed[band], risen)
            row[band] = (now + 2.3) * 0.7
            row[BAND_COUNT + band] = now - mean[band]
            row[2 * BAND_COUNT + band] = now - floor[band] - 0.7
            row[3 * BAND_COUNT + band] = (newest[frame, band] - bands[frame, band]) * 1.5
        for place in range(bins.shape[1]):
            row[BAND_FEATURES + place] = (max(bins[frame, place] + level, -8.0) + 2.6) * 0.7
    overall[0], overall[1] = seen, reference
    return features
