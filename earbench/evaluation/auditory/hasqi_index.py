"""HASQI v2: how well envelopes, fine structure and the long-term spectrum survive in the listener's own ear."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.cepstra import (
    AUDIBLE_DB,
    audible,
    cepstra,
    likeness,
    smoothed,
    standardised,
)
from earbench.evaluation.auditory.cochlea import Cochlea, Stretch, Timing, kept_if_short
from earbench.evaluation.auditory.ear import BANDS, CENTRES_HZ, RATE_HZ, Counts, Floats
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples

_HOP = round(0.008 * RATE_HZ)
_WINDOW = np.hanning(2 * _HOP).astype(np.float32)
_REACH = RATE_HZ // 1000
# The nerve follows fine structure up to about 3.5 kHz: a fifth-order low-pass.
_SYNCHRONY = 1 / np.sqrt(1 + (CENTRES_HZ / 3500) ** 10)
# The threshold's noise is so weak that it matters only where the processed signal is inaudible.
_NOISE = 10 ** (-75 / 20)
_NOISE_SAMPLES = 2**16
_SPECTRUM_WEIGHT, _SLOPE_WEIGHT = 0.579, 0.421


@dataclass(frozen=True)
class Hasqi:
    """The index and its parts, each from 0 to 1."""

    envelope: float
    fine_structure: float
    spectrum: float
    slope: float

    @property
    def nonlinear(self) -> float:
        """What noise and distortion leave."""
        return self.envelope**2 * self.fine_structure

    @property
    def linear(self) -> float:
        """What filtering leaves."""
        return _SPECTRUM_WEIGHT * self.spectrum + _SLOPE_WEIGHT * self.slope

    @property
    def value(self) -> float:
        return self.nonlinear * self.linear


class _Run:
    """The reference in those frames of a stretch that share a window."""

    def __init__(self, part: Stretch, starts: Counts, window: Floats) -> None:
        self._motion, self._window = part.motion, window
        levels_db = smoothed(part.envelopes, starts, window)
        speech = audible(levels_db)
        self._speech_starts, self.shapes = starts[speech], cepstra(levels_db[speech])

        energies = np.zeros((len(starts), BANDS), np.float32)
        kernels.add_windowed_squares(part.motion, starts, window, energies)
        energies -= (smoothed(part.motion, starts, window) * window.sum()) ** 2 / len(window)
        peaks_db = np.sqrt(2 * np.maximum(energies, 0) / (window @ window))
        frames, bands = np.nonzero((peaks_db > AUDIBLE_DB) & audible(peaks_db)[:, None])
        self._tiles, self.tile_weights = np.column_stack([starts[frames], bands]), _SYNCHRONY[bands]

    def shapes_of(self, processed: Stretch) -> Floats:
        return cepstra(smoothed(processed.envelopes, self._speech_starts, self._window))

    def coherences(self, processed: Stretch, noise: Floats, generator: np.random.Generator) -> Floats:
        """Each audible tile's normalised cross-covariance at its best lag, freed of the window's own taper."""
        window, middle = self._window, len(self._window) - 1
        overlaps = np.correlate(window, window, "full")[middle - _REACH : middle + _REACH + 1]
        tiles = np.column_stack([self._tiles, generator.integers(len(noise) - middle, size=len(self._tiles))])
        best = np.empty(len(tiles), np.float32)
        kernels.cohere(
            self._motion, processed.motion, tiles, window, overlaps[_REACH] / overlaps, noise, best
        )
        return best


class QualityStandard:
    """What the listener's ear makes of the amplified reference."""

    def __init__(self, reference: Cochlea, seed: int) -> None:
        self.sample_count, self._seed = reference.sample_count, seed
        self._timing = Timing(reference, with_motion=True)
        self._loudness = _loudness_shares(reference)
        self._noise = _NOISE * generator_for(seed, "hasqi", "noise").standard_normal(
            _NOISE_SAMPLES, np.float32
        )

    @kept_if_short
    def _runs(self) -> Iterator[list[_Run]]:
        """Frames of 16 ms that overlap by half; the first and the last have half a window."""
        last = self.sample_count // _HOP - 1
        for part in self._timing.own_output():
            starts = part.frames(_HOP)
            frames = (starts + part.first) // _HOP
            yield [
                _Run(part, starts[frames == 0], _WINDOW[_HOP:]),
                _Run(part, starts[(frames > 0) & (frames < last)], _WINDOW),
                _Run(part, starts[frames == last], _WINDOW[:_HOP]),
            ]

    def score(self, processed: Cochlea) -> Hasqi:
        generator = generator_for(self._seed, "hasqi", "places")
        wanted, given, coherence, weight = [], [], 0.0, 0.0
        for runs, part in zip(self._runs(), self._timing.aligned_output(processed), strict=True):
            for run in runs:
                wanted.append(run.shapes)
                given.append(run.shapes_of(part))
                coherence += float(np.sum(run.tile_weights * run.coherences(part, self._noise, generator)))
                weight += float(run.tile_weights.sum())
        standard = np.hstack(wanted)
        if standard.shape[1] < 2 or not weight:
            raise EarbenchError(
                "This ear cannot hear the reference even with NAL-R's gain, so HASQI has no value. "
                "Check the level and the audiogram."
            )
        change = self._loudness - _loudness_shares(processed)
        return Hasqi(
            envelope=likeness(standardised(standard), np.hstack(given)),
            fine_structure=coherence / weight,
            spectrum=max(1 - BANDS * float(change.std()) / 2.5, 0.0),
            slope=max(1 - BANDS * float(np.diff(change).std()), 0.0),
        )


def _loudness_shares(cochlea: Cochlea) -> Samples:
    amplitudes = 10 ** (cochlea.spectrum_db() / 20)
    return amplitudes / amplitudes.sum()
