"""One ear's response to one sound, worked out in stretches so that memory does not grow with bands times length.

Stretches pass through `map`, since a loop's variable would hold one in memory while the next is made.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from itertools import starmap
from typing import Any, TypeVar

import numpy as np

from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.ear import (
    BANDS,
    CENTRES_HZ,
    RATE_HZ,
    WIDEST,
    Counts,
    Ear,
    Floats,
    centres_hz,
    gammatones,
    levelling_delays,
)
from earbench.evaluation.auditory.lags import band_correlations, best_lags
from earbench.evaluation.auditory.rows import empty_rows
from earbench.evaluation.auditory.sound import LONGEST_KEPT, Sound
from earbench.stimuli.signal import Samples

# Each stretch starts from rest, this much early: ten time constants of adaptation, and the largest shift.
_LEAD = round(0.72 * RATE_HZ)
_TAIL = round(0.15 * RATE_HZ)
_STRETCH = 92_000  # fills whole blocks of `band_correlations`

_KEPT = "_kept_parts"

_Part = TypeVar("_Part")


def kept_if_short(parts: Callable[[Any], Iterator[_Part]]) -> Callable[[Any], Iterable[_Part]]:
    """Keep what a method yields if its object's `sample_count` is small; otherwise work it out each time."""

    @wraps(parts)
    def kept(owner: Any) -> Iterable[_Part]:
        if owner.sample_count > LONGEST_KEPT:
            return parts(owner)
        store = vars(owner).setdefault(_KEPT, {})
        if parts not in store:
            store[parts] = list(parts(owner))
        return store[parts]

    return kept


@dataclass(frozen=True)
class Stretch:
    """Envelopes and motion (samples, bands) from the sample `first` on. Only those in `own` count."""

    first: int
    own: range
    envelopes: Floats
    motion: Floats

    @property
    def own_rows(self) -> slice:
        return slice(self.own.start - self.first, self.own.stop - self.first)

    def frames(self, hop: int) -> Counts:
        """The rows that count and whose sample is a multiple of `hop`."""
        return np.arange(self.own.start + -self.own.start % hop, self.own.stop, hop) - self.first


class Cochlea:
    """The basilar membrane's response to a sound that has passed the middle ear.

    A bank of wide control filters, moved towards the base by `basal_shift`, sets the width of the analysis
    filters by its long-term level and their gain by its momentary level.
    """

    def __init__(self, sound: Sound, ear: Ear, basal_shift: float, *, with_motion: bool) -> None:
        self.sample_count, self.ear, self.with_motion, self._sound = (
            sound.sample_count,
            ear,
            with_motion,
            sound,
        )
        self._control_filters = gammatones(centres_hz(basal_shift), WIDEST)
        self._control_db_spl = self._levels_db_spl(self._control_filters)
        self.widths = ear.widths(self._control_db_spl)
        self._filters = gammatones(CENTRES_HZ, self.widths)

    def _spans(self) -> Iterator[tuple[int, range]]:
        """Each stretch's first sample, and those that count. Short sound is a single stretch."""
        length = _STRETCH if self.sample_count > LONGEST_KEPT else self.sample_count
        for start in range(0, self.sample_count, length):
            yield max(start - _LEAD, 0), range(start, min(start + length, self.sample_count))

    def _levels_db_spl(self, filters: Floats) -> Samples:
        energies = np.zeros(BANDS)
        for first, own in self._spans():
            kernels.add_energies(self._sound.excerpt(first, own.stop), filters, own.start - first, energies)
        return 10 * np.log10(energies / self.sample_count)

    def spectrum_db(self) -> Samples:
        """Each band's long-term level above threshold."""
        heard_db = self._levels_db_spl(self._filters) + self.ear.gain_db(self._control_db_spl)
        return np.maximum(heard_db - self.ear.inner_loss_db, 0)

    @kept_if_short
    def stretches(self) -> Iterator[Stretch]:
        return starmap(self._stretch, self._spans())

    def _stretch(self, first: int, own: range) -> Stretch:
        ear, sound = self.ear, self._sound.excerpt(first, min(own.stop + _TAIL, self.sample_count))
        rule = np.array([ear.outer_loss_db, ear.knee_db_spl, ear.compression], np.float32)
        envelopes, motion = empty_rows(len(sound)), empty_rows(len(sound) if self.with_motion else 0)
        kernels.vibrate(sound, self._control_filters, rule, self._filters, envelopes, motion)
        return Stretch(first, own, envelopes, motion)


class Timing:
    """A reference's time in each band, to which other responses are aligned before the inner hair cells."""

    def __init__(self, reference: Cochlea) -> None:
        self._reference, self._delays = reference, levelling_delays(reference.widths)

    def own_output(self) -> Iterator[Stretch]:
        """The reference after its inner hair cells: envelopes in dB above threshold, and motion scaled to them."""
        return self._output(self._reference, np.zeros((2, BANDS), np.int64))

    def aligned_output(self, other: Cochlea) -> Iterator[Stretch]:
        """The same for another response, once each band's envelope and motion have lost their own lag."""
        correlations = sum(map(_correlations, self._reference.stretches(), other.stretches()))
        return self._output(other, best_lags(np.asarray(correlations)))

    def _output(self, cochlea: Cochlea, lags: Counts) -> Iterator[Stretch]:
        loss_db = cochlea.ear.inner_loss_db.astype(np.float32)

        def sensed(part: Stretch) -> Stretch:
            levels_db, motion = empty_rows(len(part.envelopes)), empty_rows(len(part.motion))
            kernels.sense(part.envelopes, part.motion, lags, self._delays, loss_db, levels_db, motion)
            return Stretch(part.first, part.own, levels_db, motion)

        return map(sensed, cochlea.stretches())


def _correlations(reference: Stretch, other: Stretch) -> Samples:
    """Of the envelopes and, if there is any, of the motion."""
    rows, pairs = (
        reference.own_rows,
        ((reference.envelopes, other.envelopes), (reference.motion, other.motion)),
    )
    return np.array([band_correlations(one[rows], two, rows.start) for one, two in pairs if len(one)], float)
