"""Where a scene's sources stand, and the loudspeaker feeds that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earbench.errors import EarbenchError
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.directions import Direction, ring_deg, wrapped
from earbench.stimuli.spatial.feeds import Feeds, FieldSound
from earbench.stimuli.spatial.heads import Head, Sphere
from earbench.stimuli.spatial.measured_room import MeasuredRoom
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.stimuli.spatial.reproduction import FEWEST_LOUDSPEAKERS
from earbench.stimuli.spatial.room import Reverberation

_ROOM_LOUDSPEAKERS = 12


@dataclass(frozen=True)
class Layout:
    """Azimuths are in degrees: 0 is ahead and 90 is left.

    The scene's noise comes from each loudspeaker of the `ring` and the `sphere` and from each of `noise_deg`,
    uncorrelated and equally strong; a recorded field brings its own directions. A stream of `competing` speech
    comes from each of `competing_deg`; together they lie `competing_db` above that noise.
    """

    talker_deg: float = 0.0
    ring: int = 0
    noise_deg: tuple[float, ...] = ()
    competing_deg: tuple[float, ...] = ()
    competing_db: float = 0.0
    competing: NoiseSource | None = None
    reverberation: Reverberation | MeasuredRoom | None = None
    head: Head = Sphere()  # noqa: RUF009 (it is frozen)
    sphere: tuple[Direction, ...] = ()
    further_deg: tuple[Direction, ...] = ()
    """Loudspeakers that only some parts of a changing scene use."""

    @cached_property
    def surround_deg(self) -> tuple[Direction, ...]:
        """The ring from ahead to the left, and then the sphere."""
        return tuple(dict.fromkeys([*ring_deg(self.ring), *self.sphere]))

    @cached_property
    def loudspeakers_deg(self) -> tuple[Direction, ...]:
        """The feeds' order: the ring and the sphere, then whatever stands between their loudspeakers."""
        room_deg = [each for each in self.room_deg if not isinstance(each, tuple)]
        others = sorted(map(wrapped, (self.talker_deg, *self.noise_deg, *self.competing_deg, *room_deg)))
        return tuple(dict.fromkeys([*self.surround_deg, *others, *self.further_deg]))

    @property
    def room_deg(self) -> tuple[Direction, ...]:
        """The loudspeakers that play the reverberation."""
        if self.reverberation is None:
            return ()
        is_enough = len(self.surround_deg) >= FEWEST_LOUDSPEAKERS
        return self.surround_deg if is_enough else tuple(ring_deg(_ROOM_LOUDSPEAKERS))

    def speech_feeds(self, speech: Signal) -> Feeds:
        """Place speech of one channel."""
        feeds = Feeds(speech.sample_count, speech.rate_hz)
        self._add_sources(feeds, speech.pascals, [self.talker_deg])
        return feeds

    def noise_feeds(
        self,
        noise: NoiseSource,
        count: int,
        rate_hz: int,
        random: np.random.Generator,
        target: Recording | None,
    ) -> Feeds:
        """Draw all that masks the `target`, with a long-term RMS of 1 Pa at the centre."""
        around, talkers = len(self.surround_deg), len(self.competing_deg)
        places = 1 if isinstance(noise, RecordedField) else around + len(self.noise_deg)
        if not places:
            raise EarbenchError("The layout has no place for the noise. Give it ring, sphere or noise_deg.")
        talkers_power = places * 10 ** (self.competing_db / 10) if talkers else 0
        feeds = Feeds(count, rate_hz, gain_db=-10 * np.log10(places + talkers_power))
        if isinstance(noise, RecordedField):
            feeds.fields.append(FieldSound(noise.draw_field(count, rate_hz, random), noise.reproduction))
        else:
            noises = noise.draw_uncorrelated(places, count, rate_hz, random, target)
            for direction, row in zip(self.surround_deg, noises, strict=False):
                feeds.add(direction, row)  # It is diffuse already, so the room adds nothing to it.
            self._add_sources(feeds, noises[around:], self.noise_deg)
        if talkers:
            assert self.competing is not None
            streams = self.competing.draw_uncorrelated(talkers, count, rate_hz, random, target)
            self._add_sources(feeds, streams * np.sqrt(talkers_power / talkers), self.competing_deg)
        return feeds

    def describe(self) -> str:
        """Say where everything stands, for a report."""
        places = [f"a ring of {self.ring} loudspeakers"] if self.ring else []
        places += [f"a sphere of {len(self.sphere)} loudspeakers"] if self.sphere else []
        places += [_degrees(self.noise_deg)] if self.noise_deg else []
        parts = [f"speech from {self.talker_deg:g}°"]
        if places:
            parts.append(f"noise from {' and '.join(places)}")
        if self.competing_deg:
            parts.append(
                f"competing speech from {_degrees(self.competing_deg)}, at {self.competing_db:+g} dB re the noise"
            )
        if isinstance(room := self.reverberation, MeasuredRoom):
            parts.append(room.describe())
        elif room:
            parts.append(
                f"reverberation of {room.t60_s:g} s, with the direct sound at {room.direct_db:+g} dB"
            )
        return "; ".join(parts)

    def fingerprint(self) -> str:
        """Text that changes whenever the layout does."""
        room = self.reverberation
        reverberation = (
            room.fingerprint() if isinstance(room, MeasuredRoom) else room and (room.t60_s, room.direct_db)
        )
        places = self.talker_deg, self.ring, self.noise_deg, self.competing_deg, self.competing_db
        return f"{places}{self.sphere or ''} {reverberation} {self.head.fingerprint()}"

    def _add_sources(self, feeds: Feeds, sources: Samples, azimuths_deg: Sequence[float]) -> None:
        """With reverberation, each source keeps its energy at the centre."""
        for dry, azimuth_deg in zip(sources, map(wrapped, azimuths_deg), strict=True):
            gain = 1.0
            if isinstance(self.reverberation, MeasuredRoom) and dry.any():
                self.reverberation.add_source(feeds, dry, azimuth_deg, self.room_deg)
                continue
            if isinstance(self.reverberation, Reverberation) and dry.any():
                tails = self.reverberation.tails(dry, azimuth_deg, len(self.room_deg), feeds.rate_hz)
                gain = float(np.sqrt(np.sum(dry**2) / np.sum((dry + tails.sum(axis=0)) ** 2)))
                for room_deg, tail in zip(self.room_deg, tails, strict=True):
                    feeds.add(room_deg, gain * tail)
            feeds.add(azimuth_deg, gain * dry)


def _degrees(azimuths_deg: Sequence[float]) -> str:
    return ", ".join(f"{azimuth:g}°" for azimuth in azimuths_deg)
