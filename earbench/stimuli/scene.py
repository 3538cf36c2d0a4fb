"""Scenes: speech and noise at stated levels, kept apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import scipy

from earbench.errors import EarbenchError
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.output_timing import TAIL_S
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal, db_spl_of
from earbench.stimuli.spatial.feeds import Feeds
from earbench.stimuli.spatial.heads import Head
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.receivers import picked

Take = Literal["plus", "minus", "hilbert"]

QUIET = "quiet"
_QUIETEST_STRETCH_DB = -40
SHORTEST_LEAD_IN_S = 0.1
"""Of noise alone, from which a noise reducer can start."""


@dataclass(frozen=True)
class Scene:
    """Speech and noise of equal length. `scored` is the range of samples that holds the speech.

    In quiet the noise is all zeros. `take` says which phase-inversion take this is, and a further take knows
    its `first_take`. A spatial scene has a `head`, and a channel for each of its receivers.
    """

    name: str
    speech: Signal
    noise: Signal
    scored: tuple[int, int]
    take: Take = "plus"
    head: Head | None = None
    first_take: "Scene | None" = None
    noisy_parts: tuple[tuple[int, int], ...] = ()
    """In a scene that changes, the range of samples of each part that has both speech and noise."""

    @property
    def file_stem(self) -> str:
        """What this take's file is called in a folder of scenes."""
        return self.name if self.take == "plus" else f"{self.name}.{self.take}"

    @property
    def opens_with_noise(self) -> bool:
        lead_in = round(SHORTEST_LEAD_IN_S * self.noise.rate_hz)
        return self.scored[0] >= lead_in and bool(self.noise.pascals[:, : self.scored[0]].any())

    @cached_property
    def reference(self) -> Signal:
        """The clean speech; in a spatial scene, left and right at the front microphones."""
        return picked(self.speech, "front")

    def mixture(self) -> Signal:
        """Speech and noise together, in every channel."""
        return self.speech.with_pascals(self.speech.pascals + self.noise.pascals)

    def heard(self) -> Signal:
        """The unprocessed mixture, in the channels of `reference`."""
        return self.reference.with_pascals(self.reference.pascals + picked(self.noise, "front").pascals)

    def inverted(self) -> "Scene":
        """The second phase-inversion take: speech minus noise."""
        return replace(
            self, noise=self.noise.with_pascals(-self.noise.pascals), take="minus", first_take=self
        )

    def quadrature(self) -> "Scene":
        """The take for the error estimate: every component shifted by 90 degrees."""
        speech, noise = (
            part.with_pascals(scipy.signal.hilbert(part.pascals).imag) for part in (self.speech, self.noise)
        )
        return replace(self, speech=speech, noise=noise, take="hilbert", first_take=self)


@dataclass(frozen=True)
class SceneRecipe:
    """All that decides a scene; small, so that workers build their own.

    `speech_db_spl` is the active speech level, and the noise lies `snr_db` below it while the speech lasts.
    With no `noise` the scene is in quiet.

    A speech test gives `corpus_db_spl`, the level of its whole material as loaded. Then nothing is set per
    sentence: all get one gain, which keeps their differences, and the noise is set by its long-term level.
    Scenes that differ in `stretch` meet different stretches of noise.

    With a `layout`, the levels are those at its centre with the head absent.
    """

    speech: Recording
    noise: NoiseSource | None
    snr_db: float
    speech_db_spl: float
    rate_hz: int
    lead_in_s: float
    seed: int
    corpus_db_spl: float | None = None
    stretch: tuple[str, ...] = ()
    tail_s: float = TAIL_S
    layout: Layout | None = None

    @property
    def name(self) -> str:
        if self.noise is None:
            return f"{self.speech.name}__{QUIET}"
        return f"{self.speech.name}__{self.noise.name.replace('/', '-')}__{self.snr_db:g}dB"

    @property
    def labels(self) -> dict[str, str | float]:
        if self.noise is None:
            return {"speech": self.speech.name, "noise": QUIET, "snr_db": np.inf}
        return {"speech": self.speech.name, "noise": self.noise.name, "snr_db": self.snr_db}

    @property
    def spoken(self) -> tuple[Recording, ...]:
        """The recordings that are heard as its speech."""
        return (self.speech,)

    @property
    def whole_recording(self) -> Path | None:
        """The file whose whole sound its speech is, if there is one."""
        return self.speech.path

    def build(self) -> Scene:
        """The scene as processors get it: with a layout, at the receivers of its head."""
        if self.layout:
            head = self.layout.head
            return replace(self._placed(self.layout, lambda feeds: feeds.at_head(head)), head=head)
        speech, scored = self._speech()
        if self.noise is None:
            return Scene(self.name, speech, speech.with_pascals(np.zeros_like(speech.pascals)), scored)
        noise = self.noise.draw(speech.sample_count, self.rate_hz, self._random(self.noise), self.speech)
        noise = noise.amplified(self._noise_gain_db(self.noise, noise.excerpt(*scored)))
        return Scene(self.name, *self._on_same_channels(speech, noise), scored)

    def feeds(self) -> Scene:
        """The scene as real loudspeakers play it, a channel for each of `layout.loudspeakers_deg`.

        Each holds the pressure that its loudspeaker is to make at the centre. Without a layout it is `build`.
        """
        if self.layout is None:
            return self.build()
        azimuths_deg = self.layout.loudspeakers_deg
        return self._placed(self.layout, lambda feeds: feeds.at_loudspeakers(azimuths_deg))

    def _placed(self, layout: Layout, signal_of: Callable[[Feeds], Signal]) -> Scene:
        speech, scored = self._speech()
        noise = Feeds(speech.sample_count, self.rate_hz)
        if source := self.noise:
            noise = layout.noise_feeds(
                source, speech.sample_count, self.rate_hz, self._random(source), self.speech
            )
            noise.gain_db += self._noise_gain_db(source, noise.at_centre().excerpt(*scored))
        return Scene(
            self.name, signal_of(layout.speech_feeds(self._one_channel(speech))), signal_of(noise), scored
        )

    def _speech(self) -> tuple[Signal, tuple[int, int]]:
        loaded_db_spl = self.corpus_db_spl
        if loaded_db_spl is None:
            loaded_db_spl = self.speech.active_level_db_spl(self.rate_hz)
        spoken = self.speech.load(self.rate_hz).amplified(self.speech_db_spl - loaded_db_spl)
        start = round(self.lead_in_s * self.rate_hz)
        speech = spoken.excerpt(-start, spoken.sample_count + round(self.tail_s * self.rate_hz))
        return speech, (start, start + spoken.sample_count)

    def _random(self, source: NoiseSource) -> np.random.Generator:
        # The SNR is not in the seed: a sentence meets the same stretch of noise at every SNR.
        return generator_for(self.seed, "noise", self.speech.name, source.name, *self.stretch)

    def _noise_gain_db(self, source: NoiseSource, during_speech: Signal) -> float:
        if self.corpus_db_spl is not None:
            return self.speech_db_spl - self.snr_db - db_spl_of(1.0)
        if np.mean(during_speech.pascals**2) < 10 ** (_QUIETEST_STRETCH_DB / 10):
            raise EarbenchError(
                f"The noise '{source.name}' is all but silent while '{self.speech.name}' is spoken, so it has no "
                "SNR there. Cut the silent stretches out of the noise recording."
            )
        return self.speech_db_spl - self.snr_db - during_speech.level_db_spl

    def _one_channel(self, speech: Signal) -> Signal:
        if (speech.pascals != speech.pascals[0]).any():
            raise EarbenchError(
                f"{self.speech.path} has {len(speech.channels)} different channels, but a talker in a layout "
                "stands in one place. Save the speech with one channel."
            )
        return Signal(speech.pascals[0], speech.rate_hz)

    def _on_same_channels(self, speech: Signal, noise: Signal) -> tuple[Signal, Signal]:
        """A single channel goes to every channel of the other signal."""
        counts = {len(speech.channels), len(noise.channels)}
        if len(counts - {1}) > 1:
            raise EarbenchError(
                f"Scene '{self.name}': the speech has {len(speech.channels)} channels and the noise "
                f"{len(noise.channels)}. Give both the same number, or one of them a single channel."
            )
        shape = (max(counts), speech.sample_count)
        return (
            speech.with_pascals(np.broadcast_to(speech.pascals, shape)),
            noise.with_pascals(np.broadcast_to(noise.pascals, shape)),
        )
