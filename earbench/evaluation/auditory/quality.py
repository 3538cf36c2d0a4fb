"""What HASQI and HAAQI are made of: envelopes, fine structure and the long-term spectrum in the listener's ear."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.cepstra import AUDIBLE_DB, audible, cepstra, smoothed
from earbench.evaluation.auditory.cochlea import Cochlea, Stretch, Timing, kept_if_short
from earbench.evaluation.auditory.ear import BANDS, CENTRES_HZ, RATE_HZ, Counts, Floats
from earbench.evaluation.auditory.rows import empty_rows
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples

_TILE_HOP = round(0.008 * RATE_HZ)
_REACH = RATE_HZ // 1000
# The nerve follows fine structure up to about 3.5 kHz: a fifth-order low-pass.
_SYNCHRONY = 1 / np.sqrt(1 + (CENTRES_HZ / 3500) ** 10)
# The threshold's noise is so weak that it matters only where the processed signal is inaudible.
_NOISE = empty_rows(2048)
_NOISE[:] = 10 ** (-75 / 20) * generator_for(0, "threshold").standard_normal(_NOISE.shape)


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


_Prepared = tuple[list[_Shapes], Floats]
"""What is needed of a stretch of the reference: its cepstra and its motion."""


def _coherence(
    reference: Floats, processed: Floats, starts: Counts, window: Floats, generator: np.random.Generator
) -> Samples:
    """Two sums over the audible tiles of time and band: of the motions' weighted likeness, and of its weights.

    A tile's likeness is the normalised cross-covariance at its best lag, freed of the window's own taper.
    """
    length = len(window)
    overlaps = np.correlate(window, window, "full")[length - 1 - _REACH : length + _REACH]
    places = generator.integers(len(_NOISE) - length, size=len(starts))
    scratch, energies, best = (
        empty_rows(2 * (length + _REACH)),
        empty_rows(len(starts)),
        empty_rows(len(starts)),
    )
    kernels.cohere(
        reference,
        processed,
        starts,
        window,
        overlaps[_REACH] / overlaps,
        _NOISE,
        places,
        scratch,
        energies,
        best,
    )
    peaks_db = np.sqrt(2 * energies / (window @ window))
    weights = _SYNCHRONY * ((peaks_db > AUDIBLE_DB) & audible(peaks_db)[:, None])
    return np.array([(weights * best).sum(), weights.sum()])


class QualityStandard:
    """What the listener's ear makes of the amplified reference, with cepstra at `frame_rate_hz`."""

    def __init__(self, reference: Cochlea, seed: int, frame_rate_hz: int) -> None:
        self.sample_count, self._seed, self._hop = reference.sample_count, seed, RATE_HZ // frame_rate_hz
        self._timing = Timing(reference)
        self._loudness = _loudness_shares(reference)

    @kept_if_short
    def _parts(self) -> Iterator[_Prepared]:
        def prepared(part: Stretch) -> _Prepared:
            return [_Shapes(part, *run) for run in self._frames(part, self._hop)], part.motion

        return map(prepared, self._timing.own_output())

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

        def compared(part: Stretch, prepared: _Prepared) -> tuple[Floats, Samples]:
            shapes, motion = prepared
            sums = [_coherence(motion, part.motion, *run, generator) for run in self._frames(part, _TILE_HOP)]
            return np.dstack([(run.wanted, run.given(part)) for run in shapes]), np.sum(sums, axis=0)

        shapes, sums = zip(*map(compared, self._timing.aligned_output(processed), self._parts()), strict=True)
        (wanted, given), (coherence, weight) = np.dstack(shapes), np.sum(sums, axis=0).tolist()
        if wanted.shape[1] < 2 or not weight:
            raise EarbenchError(
                "This ear cannot hear the reference even with NAL-R's gain, so its quality has no score. "
                "Check the level and the audiogram."
            )
        loudness = self._loudness, _loudness_shares(processed)
        return Heard((wanted, given), loudness, coherence / weight)


def _loudness_shares(cochlea: Cochlea) -> Samples:
    amplitudes = 10 ** (cochlea.spectrum_db() / 20)
    return amplitudes / amplitudes.sum()
