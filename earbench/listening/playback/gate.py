"""The one place where pascals become samples for a device. A sound passes whole or is refused."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earbench.errors import EarbenchError
from earbench.listening.calibration.equaliser import Equaliser
from earbench.listening.pages import SoundRefused
from earbench.listening.playback.ceiling import loudest_db_spl
from earbench.listening.playback.dose import a_weighted_power
from earbench.listening.playback.mixer import Sound
from earbench.stimuli.signal import Samples, Signal, db_spl_of, pascals_at
from earbench.stimuli.spatial.loudspeakers import is_for_loudspeakers

COMFORTABLE_DB_SPL = 80.0
"""What the loudest 125 ms of a sound at a comfortable volume are taken to be."""
ABOVE_COMFORTABLE_RANGE_DB = (6.0, 20.0)
"""How much louder other sounds may be: up to the ceiling, but within this range."""
_ABSURD_PASCALS = 1e12


@dataclass(frozen=True)
class DeviceSignal:
    """A signal at the device's rate and channels, before the listener's volume."""

    heard: Signal
    digital: Samples
    loudest_db_spl: float

    @property
    def headroom_db(self) -> float:
        """The gain at which it just reaches full scale."""
        peak = self._peaks.max()
        return -20 * math.log10(peak) if peak else math.inf

    @cached_property
    def _peaks(self) -> Samples:
        return np.abs(self.digital).max(axis=1, keepdims=True)

    def at_worst_with(self, other: "DeviceSignal") -> "DeviceSignal":
        """For judging only: the loudest moments and the peaks of both, coinciding and in phase."""
        pascals = pascals_at(self.loudest_db_spl) + pascals_at(other.loudest_db_spl)
        return DeviceSignal(self.heard, self._peaks + other._peaks, db_spl_of(pascals))


@dataclass(frozen=True)
class Gate:
    """`sample_db_spl` is the loudest 125 ms of the sound that the volume is set by, in the study's levels.

    The first `ear_count` channels are headphones, and the others loudspeakers.
    """

    rate_hz: int
    full_scale_db_spl: tuple[float, ...]
    equaliser: Equaliser | None
    ceiling_db_spl: float
    is_calibrated: bool
    listener_sets_volume: bool
    ear_count: int
    sample_db_spl: float = COMFORTABLE_DB_SPL

    def check(self, signal: Signal) -> None:
        """Refuse what is known to be unplayable before a volume is set."""
        prepared = self.prepare(signal)
        if not self.listener_sets_volume:
            self._refuse_too_loud(prepared, 0.0)

    def admit(self, signal: Signal, gain_db: float, over: DeviceSignal | None = None) -> Sound:
        """Return what the device is to play, or refuse.

        `gain_db` is the listener's volume. `over` is a noise that runs meanwhile: wherever in it the signal
        falls, the two together must pass.
        """
        if not math.isfinite(gain_db):
            raise EarbenchError(f"The playback gain must be a number of decibels, not {gain_db}.")
        prepared = self.prepare(signal)
        self._refuse_too_loud(prepared.at_worst_with(over) if over else prepared, gain_db)
        frames = np.ascontiguousarray(prepared.digital.T * 10 ** (gain_db / 20), dtype=np.float32)
        return Sound(
            frames, a_weighted_power(prepared.heard.amplified(gain_db)) if self.is_calibrated else None
        )

    def highest_gain_db(self, prepared: DeviceSignal) -> float:
        """Return the volume at which a sound reaches full scale or, on a calibrated rig, the ceiling."""
        to_ceiling_db = self.ceiling_db_spl - prepared.loudest_db_spl if self.is_calibrated else math.inf
        return min(prepared.headroom_db, to_ceiling_db)

    def prepare(self, signal: Signal) -> DeviceSignal:
        """Convert a signal for the device, and refuse one that no volume makes playable."""
        channels = self._channels_for(signal)
        heard = self._for_device(signal, len(channels))
        equalised = self.equaliser.apply(heard, channels) if self.equaliser else heard
        loudest = loudest_db_spl(heard)
        if self.equaliser:
            # The ceiling must hold even if the equaliser corrects a dip that is not there.
            loudest = max(loudest, loudest_db_spl(equalised))
        if self.listener_sets_volume:
            allowed_db = np.clip(self.ceiling_db_spl - COMFORTABLE_DB_SPL, *ABOVE_COMFORTABLE_RANGE_DB)
            if not loudest - self.sample_db_spl <= allowed_db:
                raise SoundRefused(
                    f"A sound is {loudest - self.sample_db_spl:.1f} dB above a comfortable level, where the "
                    f"ceiling allows {allowed_db:g} dB, and was not played. Lower its level or its condition's gain."
                )
        digital = np.zeros((len(self.full_scale_db_spl), heard.sample_count))
        for channel, pascals in zip(channels, equalised.pascals, strict=True):
            digital[channel] = pascals / pascals_at(self.full_scale_db_spl[channel])
        return DeviceSignal(heard, digital, loudest)

    def _channels_for(self, signal: Signal) -> range:
        """The ears or the loudspeakers, whichever the signal is for and the rig has; or one for each channel."""
        every = range(len(self.full_scale_db_spl))
        ears, loudspeakers = every[: self.ear_count], every[self.ear_count :]
        if is_for_loudspeakers(signal):
            return loudspeakers or ears
        if len(signal.channels) == len(every):
            return every
        return (ears or loudspeakers) if len(signal.channels) <= 2 else (loudspeakers or ears)

    def _for_device(self, signal: Signal, count: int) -> Signal:
        """One channel goes to both ears. Peaks between the samples appear when the rate is converted."""
        if is_for_loudspeakers(signal) and len(signal.channels) != count:
            raise SoundRefused(
                f"The study has {len(signal.channels)} loudspeakers, but the rig has {count}. Calibrate a "
                "rig with as many, or give each output's direction in listening.loudspeakers_deg."
            )
        if len(signal.channels) != count and (len(signal.channels), count) != (1, 2):
            raise SoundRefused(
                f"A sound has {len(signal.channels)} channels, but the rig has {count}. Use material and "
                "conditions with one channel per output. For headphones, run: earbench calibrate --ears LEFT,RIGHT"
            )
        if not (np.abs(signal.pascals) < _ABSURD_PASCALS).all():
            raise SoundRefused(
                "A sound holds NaN, infinity or a value near it, and was not played. "
                "Run 'earbench check' to find its condition."
            )
        pascals = signal.resampled(self.rate_hz).pascals
        if not pascals.size:
            raise SoundRefused("A sound has no samples. Run 'earbench check' to find its condition.")
        names = signal.channels if is_for_loudspeakers(signal) else None
        return Signal(np.broadcast_to(pascals, (count, pascals.shape[1])), self.rate_hz, names)

    def _refuse_too_loud(self, prepared: DeviceSignal, gain_db: float) -> None:
        level_db_spl = prepared.loudest_db_spl + gain_db
        # Rounding must not refuse a sound that was made to lie at the ceiling.
        if (
            self.is_calibrated or not self.listener_sets_volume
        ) and not level_db_spl < self.ceiling_db_spl + 1e-6:
            raise SoundRefused(
                f"A sound would pass the ceiling of {self.ceiling_db_spl:g} dB SPL by "
                f"{level_db_spl - self.ceiling_db_spl:.1f} dB and was not played. "
                "Lower its level or its condition's gain."
            )
        if not gain_db < prepared.headroom_db:
            then = (
                "calibrate again" if self.is_calibrated else "start again with a lower volume on the screen"
            )
            raise SoundRefused(
                f"A sound would clip by {gain_db - prepared.headroom_db:.1f} dB and was not played. "
                f"Lower its level, or turn the amplifier up and {then}."
            )
