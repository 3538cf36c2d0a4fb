"""Loudspeaker feeds, and the way from them to the receivers on a head."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.directions import Direction, angles_deg, wrapped
from earbench.stimuli.spatial.filters import Filters
from earbench.stimuli.spatial.heads import Head, lead_samples
from earbench.stimuli.spatial.reproduction import Reproduction


def feed_name(direction: Direction) -> str:
    azimuth_deg, elevation_deg = angles_deg(direction)
    return f"{wrapped(azimuth_deg):g}deg" + (f"{elevation_deg:+g}deg" if elevation_deg else "")


@dataclass(frozen=True)
class FieldSound:
    """An array's channels. They are filtered straight to where they are wanted, which spares the steps between."""

    channels: np.ndarray
    reproduction: Reproduction


@dataclass
class Feeds:
    """By direction, the pressure that a loudspeaker makes at the centre with the head absent, before `gain_db`.

    The loudspeakers also play the recorded `fields`.
    """

    sample_count: int
    rate_hz: int
    gain_db: float = 0.0
    rows: dict[Direction, Samples] = field(default_factory=dict)
    fields: list[FieldSound] = field(default_factory=list)

    def add(self, direction: Direction, samples: Samples) -> None:
        self.rows[direction] = self.rows[direction] + samples if direction in self.rows else samples

    def add_all(self, other: "Feeds") -> None:
        gain = 10 ** ((other.gain_db - self.gain_db) / 20)
        for direction, row in other.rows.items():
            self.add(direction, row * gain)
        self.fields += [replace(sound, channels=sound.channels * gain) for sound in other.fields]

    def at_centre(self) -> Signal:
        """A field counts with the pressure that was recorded, which is what a head is made to hear."""
        total = np.zeros(self.sample_count)
        for row in self.rows.values():
            total += row
        for sound in self.fields:
            total += sound.reproduction.to_centre(self.rate_hz).apply(sound.channels)[0]
        return Signal(total, self.rate_hz).amplified(self.gain_db)

    def at_loudspeakers(self, directions: Sequence[Direction]) -> Signal:
        """A channel for each loudspeaker, the silent ones too."""
        rows = np.array(
            [self.rows.get(each, np.zeros(self.sample_count)) for each in directions], dtype=float
        )
        for sound in self.fields:
            played = sound.reproduction.to_loudspeakers(self.rate_hz).apply(sound.channels)
            for direction, row in zip(sound.reproduction.loudspeakers, played, strict=True):
                rows[directions.index(direction)] += row
        return Signal(rows, self.rate_hz, tuple(map(feed_name, directions))).amplified(self.gain_db)

    def at_head(self, head: Head) -> Signal:
        """What the head's receivers pick up, in time with the centre."""
        gain, samples = 10 ** (self.gain_db / 20), np.zeros((len(head.receivers), self.sample_count))
        if self.rows:
            responses = head.impulse_responses(list(self.rows), self.rate_hz) * gain
            samples = Filters(responses, lead_samples(self.rate_hz)).apply(list(self.rows.values()))
        for sound in self.fields:
            samples = samples + gain * sound.reproduction.to_head(head, self.rate_hz).apply(sound.channels)
        return Signal(samples, self.rate_hz, head.receivers)
