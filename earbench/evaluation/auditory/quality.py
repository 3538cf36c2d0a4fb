"""What HASQI and HAAQI are made of: envelopes, fine structure and the long-term spectrum in the listener's ear."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.cepstra import AUDIBLE_DB, audible, cepstra, smoothed
from earbench.evaluation.auditory.cochlea import Cochlea, Stretch, Timing, kept_if_short
from earbench.evaluation.auditory.ear import BANDS, CENTRES_HZ, RATE_HZ, Counts, Floats
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples

_TILE_HOP = round(0.008 * RATE_HZ)
_REACH = RATE_HZ // 1000
# The nerve follows fine structure up to about 3.5 kHz: a fifth-order low-pass.
_SYNCHRONY = 1 / np.sqrt(1 + (CENTRES_HZ / 3500) ** 10)
# The threshold's noise is so weak that it matters only where the processed signal is inaudible.
_NOISE = 10 ** (-75 / 20)
_NOISE_SAMPLES = 2**16


@dataclass(frozen=True)
class Heard:
    """The reference's and the processed signal's cepstra in the audible frames, and shares of loudness by band."""

    shapes: tuple[Floats, Floats]
    loudness: tuple[Samples, Samples]
    fine_structure: float

    @property
    def spectrum(self) -> float:
        return evenness(self.loudness[0] - self.loudness[1], 2.5)


def evenness(changes: Samples, worst: float) -> float:
    """1 if all bands change alike, and 0 once the spread, times their number, reaches `worst`."""
    return max(1 - BANDS * float(changes.std()) / worst, 0.0)


class _Shapes:
    """The reference's cepstra in those audible frames of a stretch that share a window."""

    def __init__(self, part: Stretch, starts: Counts, window: Floats) -> None:
        levels_db = smoothed(part.envelopes, starts, window)
        heard = audible(levels_db)
        self._starts, self._window, self.wanted = starts[heard], window, cepstra(levels_db[heard])

    def given(self, processed: Stretch) -> Floats:
        return cepstra(smoothed(processed.envelopes, self._starts, self._window))


class _Tiles:
    """The reference's motion in the audible bands of such frames."""

    def __init__(self, part: Stretch, starts: Counts, window: Floats) -> None:
        self._motion, self._window = part.motion, window
        energies = np.zeros((len(starts), BANDS), np.float32)
        kernels.add_windowed_squares(part.motion, starts, window, energies)
        energies -= (smoothed(part.motion, starts, window) * window.sum()) ** 2 / len(window)
        peaks_db = np.sqrt(2 * np.maximum(energies, 0) / (window @ window))
        frames, bands = np.nonzero((peaks_db > AUDIBLE_DB) & audible(peaks_db)[:, None])
        self._tiles, self.weights = np.column_stack([starts[frames], bands]), _SYNCHRONY[bands]

    def coherences(self, processed: Stretch, noise: Floats, generator: np.random.Generator) -> Floats:
        """Each tile's normalised cross-covariance at its best lag, freed of the window's own taper."""
        window, middle = self._window, len(self._window) - 1
        overlaps = np.correlate(window, window, "full")[middle - _REACH : middle + _REACH + 1]
        tiles = np.column_stack([self._tiles, generator.integers(len(noise) - middle, size=len(self._tiles))])
        best = np.empty(len(tiles), np.float32)
        kernels.cohere(
            self._motion, processed.motion, tiles, window, overlaps[_REACH] / overlaps, noise, best
        )
        return best


class QualityStandard:
    """What the listener's ear makes of the amplified reference, with cepstra at `frame_rate_hz`."""

    def __init__(self, reference: Cochlea, seed: int, frame_rate_hz: int) -> None:
        self.sample_count, self._seed, self._hop = reference.sample_count, seed, RATE_HZ // frame_rate_hz
        self._timing = Timing(reference, with_motion=True)
        self._loudness = _loudness_shares(reference)
        self._noise = _NOISE * generator_for(seed, "hasqi", "noise").standard_normal(
            _NOISE_SAMPLES, np.float32
        )

    @kept_if_short
    def _parts(self) -> Iterator[tuple[list[_Shapes], list[_Tiles]]]:
        for part in self._timing.own_output():
            yield (
                [_Shapes(part, *run) for run in self._frames(part, self._hop)],
                [_Tiles(part, *run) for run in self._frames(part, _TILE_HOP)],
            )

    def _frames(self, part: Stretch, hop: int) -> list[tuple[Counts, Floats]]:
        """Starts and windows of frames that overlap by half. The sound's first and last have half a window."""
        starts, window = part.frames(hop), np.hanning(2 * hop).astype(np.float32)
        frames, last = (starts + part.first) // hop, self.sample_count // hop - 1
        return [
            (starts[frames == 0], window[hop:]),
            (starts[(frames > 0) & (frames < last)], window),
            (starts[frames == last], window[:hop]),
        ]

    def compare(self, processed: Cochlea) -> Heard:
        generator = generator_for(self._seed, "hasqi", "places")
        wanted, given, coherence, weight = [], [], 0.0, 0.0
        for (shapes, tiles), part in zip(self._parts(), self._timing.aligned_output(processed), strict=True):
            wanted += [run.wanted for run in shapes]
            given += [run.given(part) for run in shapes]
            for run in tiles:
                coherence += float(np.sum(run.weights * run.coherences(part, self._noise, generator)))
                weight += float(run.weights.sum())
        standard = np.hstack(wanted)
        if standard.shape[1] < 2 or not weight:
            raise EarbenchError(
                "This ear cannot hear the reference even with NAL-R's gain, so its quality has no score. "
                "Check the level and the audiogram."
            )
        loudness = self._loudness, _loudness_shares(processed)
        return Heard((standard, np.hstack(given)), loudness, coherence / weight)


def _loudness_shares(cochlea: Cochlea) -> Samples:
    amplitudes = 10 ** (cochlea.spectrum_db() / 20)
    return amplitudes / amplitudes.sum()
