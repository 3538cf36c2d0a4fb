"""A prepared reference, and a processed signal compared with it."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.evaluation.auditory import haaqi_index, hasqi_index
from earbench.evaluation.auditory.cochlea import Cochlea
from earbench.evaluation.auditory.ear import NORMAL_EAR, RATE_HZ, Ear
from earbench.evaluation.auditory.haaqi_index import Haaqi
from earbench.evaluation.auditory.haspi_index import Haspi, IntelligibilityStandard
from earbench.evaluation.auditory.hasqi_index import Hasqi
from earbench.evaluation.auditory.lags import delay_of
from earbench.evaluation.auditory.quality import QualityStandard
from earbench.evaluation.auditory.sound import (
    Sound,
    at_model_rate,
    checked,
    sounding,
    through_middle_ear,
    with_nal_r,
)
from earbench.evaluation.pairs import check_duration, check_reference, check_sound
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.signal import Signal

# The published model shifts its control filters by 0.02. HASPI's networks were fitted without that shift,
# and with it they would be fed correlations that they have never seen. HAAQI follows pyclarity, which has none.
_HASPI_SHIFT, _HASQI_SHIFT, _HAAQI_SHIFT = 0.0, 0.02, 0.0
_DELAY_LEFT_IN = round(0.002 * RATE_HZ)  # so that each band's own alignment finds the processed signal late
_HARMLESS_LOSS_S = 0.25


class Reference:
    """Clean speech or music and one ear, ready to be compared with any number of processed signals.

    Parameters
    ----------
    pascals, rate_hz
        One channel, from 0.3 s to 15 minutes, at the level of the sound before any hearing aid.
        A `Signal` saves a copy.
    audiogram
        The ear that hears the processed signals.
    seed
        Decides the model's internal noise, and nothing else does.
    amplified
        The reference already has the listener's prescribed gain, so HASQI and HAAQI add none. HASPI is then refused.
    """

    def __init__(
        self,
        pascals: ArrayLike | Signal,
        rate_hz: int,
        audiogram: Audiogram,
        *,
        seed: int = 0,
        amplified: bool = False,
    ) -> None:
        sound = checked(pascals, rate_hz, "The reference")
        check_reference(sound)
        self._audiogram, self._ear = audiogram, Ear.of(audiogram)
        self._seed, self._amplified, self._duration_s = int(seed), amplified, sound.duration_s
        self._whole = at_model_rate(sound)
        self._sounding = sounding(self._whole)
        self._samples = self._whole.part(*self._sounding)
        check_duration(
            Signal(next(self._samples.pieces()), RATE_HZ), "The reference, without the silence at its ends,"
        )

    def compare(self, pascals: ArrayLike | Signal, rate_hz: int) -> "EarComparison":
        """Take what reaches the ear. A delay of up to 5 s is removed; what lies beyond the reference is ignored."""
        sound = checked(pascals, rate_hz, "The processed signal")
        if sound.duration_s < self._duration_s - _HARMLESS_LOSS_S:
            raise EarbenchError(
                f"The processed signal is too short: {sound.duration_s:.2f} s, where the reference has "
                f"{self._duration_s:.2f} s. Check that it is whole and belongs to this reference."
            )
        samples = at_model_rate(sound)
        delay = delay_of(samples, self._whole) - _DELAY_LEFT_IN
        moved = samples.part(*(end + delay for end in self._sounding))
        loudest = Signal(max(moved.pieces(), key=np.ptp), RATE_HZ)
        check_sound(loudest, "The part of the processed signal that matches the reference")
        return EarComparison(self, through_middle_ear(moved))

    @cached_property
    def _for_haspi(self) -> IntelligibilityStandard:
        if self._amplified:
            raise EarbenchError(
                "HASPI needs a reference without a hearing aid's gain. Give the unamplified one."
            )
        sound = through_middle_ear(self._samples)
        return IntelligibilityStandard(
            Cochlea(sound, NORMAL_EAR, _HASPI_SHIFT, with_motion=False), self._seed
        )

    @cached_property
    def _for_hasqi(self) -> QualityStandard:
        return QualityStandard(self._aided(_HASQI_SHIFT), self._seed, hasqi_index.FRAME_RATE_HZ)

    @cached_property
    def _for_haaqi(self) -> QualityStandard:
        return QualityStandard(self._aided(_HAAQI_SHIFT), self._seed, haaqi_index.FRAME_RATE_HZ)

    def _aided(self, basal_shift: float) -> Cochlea:
        samples = self._samples if self._amplified else with_nal_r(self._samples, self._audiogram)
        return Cochlea(through_middle_ear(samples), self._ear, basal_shift, with_motion=True)


class EarComparison:
    """A processed signal in time with its reference. `Reference.compare` makes it."""

    def __init__(self, reference: Reference, sound: Sound) -> None:
        self._reference, self._sound = reference, sound

    def haspi(self) -> Haspi:
        """Intelligibility: the processed signal in the listener's ear against the reference in a normal one."""
        return self._reference._for_haspi.score(self._cochlea(_HASPI_SHIFT, with_motion=False))

    def hasqi(self) -> Hasqi:
        """Speech quality: the processed signal against the reference with NAL-R, both in the listener's ear."""
        return Hasqi.of(self._reference._for_hasqi.compare(self._cochlea(_HASQI_SHIFT)))

    def haaqi(self) -> Haaqi:
        """Music quality, from the same two signals as HASQI."""
        return Haaqi.of(self._reference._for_haaqi.compare(self._cochlea(_HAAQI_SHIFT)))

    def _cochlea(self, basal_shift: float, *, with_motion: bool = True) -> Cochlea:
        return Cochlea(self._sound, self._reference._ear, basal_shift, with_motion=with_motion)


def haspi(
    *, reference: ArrayLike, processed: ArrayLike, rate_hz: int, audiogram: Audiogram, seed: int = 0
) -> Haspi:
    """HASPI v2 of one pair in pascals; see `Reference`."""
    return Reference(reference, rate_hz, audiogram, seed=seed).compare(processed, rate_hz).haspi()


def hasqi(
    *,
    reference: ArrayLike,
    processed: ArrayLike,
    rate_hz: int,
    audiogram: Audiogram,
    seed: int = 0,
    amplified: bool = False,
) -> Hasqi:
    """HASQI v2 of one pair in pascals; see `Reference`."""
    prepared = Reference(reference, rate_hz, audiogram, seed=seed, amplified=amplified)
    return prepared.compare(processed, rate_hz).hasqi()


def haaqi(
    *,
    reference: ArrayLike,
    processed: ArrayLike,
    rate_hz: int,
    audiogram: Audiogram,
    seed: int = 0,
    amplified: bool = False,
) -> Haaqi:
    """HAAQI v1 of one pair in pascals; see `Reference`."""
    prepared = Reference(reference, rate_hz, audiogram, seed=seed, amplified=amplified)
    return prepared.compare(processed, rate_hz).haaqi()
