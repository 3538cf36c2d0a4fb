"""The sound of one trial: babble alone, and then a talker on each side."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from earbench.errors import EarbenchError
from earbench.listening.presentation import MOST_DELAY_S
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.scene import Scene
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples, Signal, pascals_at
from earbench.stimuli.spatial.directions import Direction
from earbench.stimuli.spatial.feeds import Feeds
from earbench.stimuli.spatial.layout import Layout

MARGIN_S = 0.5
"""How long the babble runs on after the talkers."""
_FADE_S = 0.02
_CHECKED_PARTS = 8


@dataclass(frozen=True)
class TwoTalkers:
    """The talkers speak for `speech_s`, after `babble_s` that are heard and `lead_in_s` that only a processor gets."""

    target: Recording
    masker: Recording
    target_deg: float
    masker_deg: float
    speech_db_spl: float
    noise: NoiseSource | None
    noise_db_spl: float
    speech_s: float
    babble_s: float
    lead_in_s: float
    rate_hz: int
    layout: Layout
    seed: tuple[str | int, ...]

    def at_head(self) -> Scene:
        head = self.layout.head
        return replace(self._scene(lambda feeds: feeds.at_head(head)), head=head)

    def at_loudspeakers(self, directions: tuple[Direction, ...]) -> Scene:
        return self._scene(lambda feeds: feeds.at_loudspeakers(directions))

    def streams(self) -> dict[str, Samples]:
        """The unprocessed waveforms at the centre, from the start of what is heard."""
        target, masker, noise = (
            feeds.at_centre().pascals[0, round(self.lead_in_s * self.rate_hz) :] for feeds in self._feeds
        )
        return {
            "scene": target + masker + noise,
            "foreground": target + masker,
            "target": target,
            "masker": masker,
        }

    def fingerprint(self) -> list[float]:
        """Levels along the scene, by which it is known again whatever a computer's rounding."""
        parts = np.array_split(self.streams()["scene"], _CHECKED_PARTS)
        return [float(f"{np.sqrt(np.mean(part**2)):.6g}") for part in parts]

    @property
    def both_speak_s(self) -> float:
        return min(self.speech_s, self.masker.duration_s)

    @cached_property
    def _feeds(self) -> tuple[Feeds, Feeds, Feeds]:
        start, count = (
            round(time_s * self.rate_hz) for time_s in (self.lead_in_s + self.babble_s, self.speech_s)
        )
        total = start + count + round((MARGIN_S + MOST_DELAY_S) * self.rate_hz)
        target, masker = (
            replace(self.layout, talker_deg=azimuth_deg).speech_feeds(
                self._spoken(recording, count).excerpt(-start, total - start)
            )
            for recording, azimuth_deg in ((self.target, self.target_deg), (self.masker, self.masker_deg))
        )
        noise = Feeds(total, self.rate_hz)
        if self.noise:
            noise = self.layout.noise_feeds(
                self.noise, total, self.rate_hz, generator_for(*self.seed), self.target
            )
            noise.gain_db += 20 * np.log10(pascals_at(self.noise_db_spl))
        return target, masker, noise

    def _spoken(self, recording: Recording, count: int) -> Signal:
        loaded = recording.load(self.rate_hz)
        if (loaded.pascals != loaded.pascals[0]).any():
            raise EarbenchError(
                f"{recording.path} has different channels, but a talker stands in one place. Save it with one channel."
            )
        samples = loaded.pascals[0, :count]
        fade = np.minimum(np.arange(len(samples), 0, -1) / (_FADE_S * self.rate_hz), 1)
        gain_db = self.speech_db_spl - recording.active_level_db_spl(self.rate_hz)
        return Signal(samples * fade, self.rate_hz).amplified(gain_db)

    def _scene(self, signal_of: Callable[[Feeds], Signal]) -> Scene:
        """To a processor, the talker to be ignored is part of the noise."""
        target, masker, noise = self._feeds
        others = Feeds(noise.sample_count, self.rate_hz)
        others.add_all(masker)
        others.add_all(noise)
        start, margin = (round(time_s * self.rate_hz) for time_s in (self.lead_in_s, MARGIN_S))
        stop = round((self.lead_in_s + self.babble_s + self.speech_s) * self.rate_hz)
        name = f"{self.target.name}__{self.masker.name.replace('/', '-')}"
        return Scene(name, signal_of(target), signal_of(others), (start + margin, stop))
