"""What a metric is given and what it gives back: a checked, aligned pair of signals in; readings out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres
from earbench.stimuli.phonemes import Phonemes
from earbench.stimuli.signal import Samples, Signal

LONGEST_S = 900
SHORTEST_SPEECH_S = 0.3
FRAME_S = 0.01
_SPEECH_RANGE_DB = 40  # as in STOI: frames further below the strongest are pauses
_SILENT_PASCALS = 1e-10
_DITHER_SPAN = 2.5 / 2**15  # one step of 16 bits either way

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Reading:
    """One value, for the row named `row`, with anything that its reader should know.

    A later run computes it again unless it `may_be_kept`.
    """

    row: str
    value: float
    note: str = ""
    may_be_kept: bool = True


@dataclass(frozen=True)
class Takes:
    """Aligned phase-inversion takes, cut to the scored stretch, and the speech and noise that went in.

    `hilbert_residual` is what the Hilbert take leaves unexplained; without that take, `note` says why.
    `spans` are the ranges of samples in which a changing scene has both speech and noise, one for each such part.
    """

    plus: Signal
    minus: Signal
    speech_in: Signal
    noise_in: Signal
    hilbert_residual: Signal | None
    note: str = ""
    spans: tuple[tuple[int, int], ...] = ()

    def parts(self) -> list["Takes"]:
        """One for each span, or else the whole."""
        sounds = self.plus, self.minus, self.speech_in, self.noise_in
        cut = ([sound.excerpt(*span) for sound in sounds] for span in self.spans)
        return [Takes(plus, minus, speech, noise, None) for plus, minus, speech, noise in cut] or [self]

    def mean_of(self, values: Iterable[float]) -> float:
        """Of a value for each part, by duration. Long-term spectra would hide a part in which the speech is lost."""
        return float(np.average(list(values), weights=[stop - start for start, stop in self.spans] or None))


@dataclass(frozen=True)
class Pair:
    """One channel of a reference, and of a processed signal at the same rate, length and time.

    `reference` is the same object for all conditions of an item, so that `once_per_signal` shares work on it.
    `processed` was recorded over the samples of `span` and is silent outside them.
    A metric that needs two ears gets two channels, left and right. One that needs an audiogram gets one for
    each channel. One that needs whole signals gets `processed` with its own delay and length.
    `other_fibres` are those of other listeners who hear the same with this audiogram, so that one run can serve all.
    """

    reference: Signal
    processed: Signal
    span: tuple[int, int]
    takes: Takes | None = None
    audiograms: tuple[Audiogram, ...] = ()
    fibres: Fibres = NORMAL_FIBRES
    other_fibres: tuple[Fibres, ...] = ()
    phonemes: Phonemes | None = None
    in_pascals: bool = False
    transcript: str | None = None

    @property
    def audiogram(self) -> Audiogram:
        """That of the ear which hears this one channel."""
        (only,) = self.audiograms
        return only

    @cached_property
    def overlap(self) -> tuple[Signal, Signal]:
        """The reference and the processed signal, where both exist."""
        if self.span == (0, self.reference.sample_count):
            return self.reference, self.processed
        return self.reference.excerpt(*self.span), self.processed.excerpt(*self.span)


def once_per_signal(work: Callable[[Signal], _Result], most: int = 0) -> Callable[[Signal], _Result]:
    """Keep a function's result for as long as its signal lives. The result must not refer to the signal.

    With `most`, only so many of the latest results are kept.
    """
    results: WeakKeyDictionary[Signal, _Result] = WeakKeyDictionary()

    @wraps(work)
    def remembered(signal: Signal) -> _Result:
        if signal not in results:
            while 0 < most <= len(results):
                del results[next(iter(results))]
            results[signal] = work(signal)
        return results[signal]

    return remembered


def once_for_two_ears(work: Callable[[Signal], _Result]) -> Callable[[Signal], _Result]:
    """For results that are far larger than their signals, of which a caller may hold a whole corpus."""
    return once_per_signal(work, most=2)


@once_per_signal
def split_channels(signal: Signal) -> list[Signal]:
    """Return each channel as a signal of its own."""
    return [signal.channel(index) for index in range(len(signal.channels))]


@once_per_signal
def frame_powers(signal: Signal) -> Samples:
    """Return the power of each whole frame of `FRAME_S`, without any offset."""
    length = max(round(FRAME_S * signal.rate_hz), 1)
    frames = signal.pascals[:, : signal.sample_count // length * length]
    parts = np.array_split(frames.reshape(len(frames), -1, length), signal.sample_count // 2**20 + 1, axis=1)
    return np.concatenate([part.var(axis=2).mean(axis=0) for part in parts])


def speech_frames(signal: Signal) -> np.ndarray:
    """Return, for each frame, whether it is speech rather than a pause."""
    powers = frame_powers(signal)
    return powers > powers.max(initial=0.0) * 10 ** (-_SPEECH_RANGE_DB / 10)


def is_silent(samples: Samples) -> bool:
    """Whether one channel is nothing but zeros, a constant or dither."""
    span = np.ptp(samples) if samples.size else 0.0
    return bool(span < _SILENT_PASCALS or (span < _DITHER_SPAN and len(np.unique(samples)) <= 3))


def check_duration(signal: Signal, what: str) -> None:
    """Refuse a signal that is too short or too long to be scored."""
    if signal.duration_s < SHORTEST_SPEECH_S:
        raise EarbenchError(
            f"{what} is too short: {signal.duration_s:.2f} s, where a score needs {SHORTEST_SPEECH_S} s. "
            "Use longer material."
        )
    if signal.duration_s > LONGEST_S:
        raise EarbenchError(
            f"{what} is too long: {signal.duration_s / 60:.1f} minutes, where the limit is "
            f"{LONGEST_S // 60}. Cut it into shorter files."
        )


def check_sound(signal: Signal, what: str) -> None:
    """Refuse a signal with NaN, infinity or a silent channel."""
    if not np.isfinite(signal.pascals).all():
        raise EarbenchError(f"{what} holds NaN or infinity. Check what produced it.")
    if silent := [name for name, row in zip(signal.channels, signal.pascals, strict=True) if is_silent(row)]:
        where = f" in the channel '{silent[0]}'" if len(silent) < len(signal.channels) else ""
        raise EarbenchError(f"{what} is silent{where}. Check what produced it: silence has no score.")


def check_reference(reference: Signal) -> None:
    """Refuse a reference that holds too little speech to compare anything with."""
    check_sound(reference, "The reference")
    speech_s = speech_frames(reference).sum() * FRAME_S
    if speech_s < SHORTEST_SPEECH_S:
        raise EarbenchError(
            f"The reference is too short: {speech_s:.2f} s of speech between its pauses, where a score needs "
            f"{SHORTEST_SPEECH_S} s. Use longer material."
        )
