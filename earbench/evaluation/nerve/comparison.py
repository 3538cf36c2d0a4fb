"""How far a nerve's response is from that of the normal ear to the reference."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy

from earbench.evaluation.nerve.channels import POPULATION, RATE_HZ
from earbench.evaluation.nerve.ear import NerveResponse, RunningEar, converted
from earbench.evaluation.nerve.kernels import Floats
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres
from earbench.stimuli.phonemes import CLASSES, Phonemes
from earbench.stimuli.signal import Samples, Signal

_NSIM_FRAME = 256
_PIECE = 8 * _NSIM_FRAME
_BLOCK_S = 8  # a whole number of pieces
_KEPT_PIECES = 15 * RATE_HZ // _PIECE  # 150 MB
_GAUSSIAN = np.exp(-2.0 * np.arange(-1, 2) ** 2) / (1 + 2 * np.exp(-2))
_FRAMES_AT_ONCE = 2048


@dataclass(frozen=True)
class Comparison:
    """Each NRMSE is in percent of the normal response's maximum. A phoneme class that is absent has none."""

    nrmse: float
    nrmse_channels: float
    nrmse_by_class: dict[str, float]
    nsim: float


class NormalResponse:
    """The normal ear's response to one channel of a reference, worked out once for all that is compared with it.

    Only the first 15 s are kept, so that memory stays flat. Each comparison hears the rest again.
    """

    def __init__(self, reference: Signal) -> None:
        self._sound = reference.pascals[0], reference.rate_hz
        self._ear = RunningEar(read_hearing("normal").left, [NORMAL_FIBRES])
        pieces = islice(_pieces(*self._sound), _KEPT_PIECES)
        self._kept = [_Piece(*self._ear.hear(piece)) for piece in pieces]

    def compare(
        self,
        processed: Signal,
        audiogram: Audiogram,
        profiles: Sequence[Fibres],
        phonemes: Phonemes | None = None,
        span: tuple[int, int] | None = None,
    ) -> dict[Fibres, Comparison]:
        """One run serves all profiles of fibres.

        `processed` has the reference's rate, length and time. Only the samples of `span` count.
        """
        start, stop = (n * RATE_HZ // processed.rate_hz for n in span or (0, processed.sample_count))
        ear, errors = RunningEar(audiogram, profiles), [_Errors() for _ in profiles]
        heard = _pieces(processed.pascals[0], processed.rate_hz)
        frames, population_peak, channel_peak = [], 0.0, 0.0
        for place, (pascals, normal) in enumerate(zip(heard, self._normal_pieces(), strict=True)):
            first = place * _PIECE
            counted = slice(max(start - first, 0), max(stop - first, 0))
            times_s = (first + np.arange(len(pascals))[counted] + 0.5) / RATE_HZ
            classes = phonemes.classes_at(times_s) if phonemes else np.full(len(times_s), len(CLASSES))
            for own, response in zip(errors, ear.hear(pascals), strict=True):
                own.add(normal.response, response, counted, classes)
            frames.append(normal.frames)
            population_peak = max(population_peak, float(normal.response.population.max()))
            channel_peak = max(channel_peak, normal.channel_peak)
        picture, whole_frames = np.concatenate(frames), slice(-(-start // _NSIM_FRAME), stop // _NSIM_FRAME)
        return {
            fibres: own.comparison(picture, whole_frames, population_peak, channel_peak)
            for fibres, own in zip(profiles, errors, strict=True)
        }

    def _normal_pieces(self) -> Iterator["_Piece"]:
        yield from self._kept
        ear = copy.copy(self._ear)
        for piece in islice(_pieces(*self._sound), len(self._kept), None):
            yield _Piece(*ear.hear(piece))


class _Piece:
    def __init__(self, response: NerveResponse) -> None:
        self.response, self.frames = response, _in_frames(response.neurogram)
        self.channel_peak = float(response.neurogram.max(axis=0)[POPULATION].max())


class _Errors:
    """Sums of squares. Those of the population go by phoneme class, with a last place for all other samples."""

    def __init__(self) -> None:
        self._population, self._samples = np.zeros((2, len(CLASSES) + 1))
        self._channels = 0.0
        self._frames: list[Floats] = []

    def add(
        self, normal: NerveResponse, response: NerveResponse, counted: slice, classes: np.ndarray
    ) -> None:
        errors = (response.population - normal.population)[counted].astype(float)
        self._population += np.bincount(classes, errors**2, len(CLASSES) + 1)
        self._samples += np.bincount(classes, None, len(CLASSES) + 1)
        by_channel = response.neurogram[counted, POPULATION] - normal.neurogram[counted, POPULATION]
        self._channels += float(np.einsum("tc,tc->", by_channel, by_channel)) / by_channel.shape[1]
        self._frames.append(_in_frames(response.neurogram))

    def comparison(
        self, picture: Floats, frames: slice, population_peak: float, channel_peak: float
    ) -> Comparison:
        def percent(squares: float, count: float, peak: float = population_peak) -> float:
            return float(100 * np.sqrt(squares / count) / peak)

        by_class = zip(CLASSES, self._population, self._samples, strict=False)
        return Comparison(
            percent(self._population.sum(), self._samples.sum()),
            percent(self._channels, self._samples.sum(), channel_peak),
            {name: percent(squares, count) for name, squares, count in by_class if count},
            _nsim(picture[frames], np.concatenate(self._frames)[frames]),
        )


def _pieces(pascals: Samples, rate_hz: int) -> Iterator[Floats]:
    """At the model's rate. Each block is converted with a second to either side, so that no seam shows."""
    for start_s in range(0, -(-len(pascals) // rate_hz), _BLOCK_S):
        before_s = min(start_s, 1)
        wider = pascals[(start_s - before_s) * rate_hz : (start_s + _BLOCK_S + 1) * rate_hz]
        block = converted(wider, rate_hz)[before_s * RATE_HZ :][: _BLOCK_S * RATE_HZ]
        yield from np.split(block, range(_PIECE, len(block), _PIECE))


def _in_frames(neurogram: Floats) -> Floats:
    whole = neurogram[: len(neurogram) // _NSIM_FRAME * _NSIM_FRAME, POPULATION]
    return np.einsum("ftc->fc", whole.reshape(-1, _NSIM_FRAME, whole.shape[1])) / _NSIM_FRAME


def _nsim(normal: Floats, other: Floats) -> float:
    """The neurogram similarity index (Hines and Harte 2012), over the windows that lie wholly inside."""
    for_means, for_spreads = (0.01 * float(normal.max())) ** 2, (0.03 * float(normal.max())) ** 2 / 2
    total = 0.0
    for start in range(0, len(normal) - 2, _FRAMES_AT_ONCE):
        a, b = (picture[start : start + _FRAMES_AT_ONCE + 2].astype(float) for picture in (normal, other))
        mean_a, mean_b = _local_means(a), _local_means(b)
        spreads = np.sqrt(np.abs((_local_means(a * a) - mean_a**2) * (_local_means(b * b) - mean_b**2)))
        intensity = (2 * mean_a * mean_b + for_means) / (mean_a**2 + mean_b**2 + for_means)
        structure = (_local_means(a * b) - mean_a * mean_b + for_spreads) / (spreads + for_spreads)
        total += float((intensity * structure).sum())
    return total / ((len(normal) - 2) * (normal.shape[1] - 2))


def _local_means(picture: Samples) -> Samples:
    return scipy.ndimage.correlate1d(
        scipy.ndimage.correlate1d(picture, _GAUSSIAN, axis=0), _GAUSSIAN, axis=1
    )[1:-1, 1:-1]
