"""The test box: it brings a sound to a condition's microphones, and returns what comes out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from earbench.stimuli.pipeline import Condition, run_chain
from earbench.stimuli.processors.base import BandProcessor, Context
from earbench.stimuli.processors.device import RealDevice
from earbench.stimuli.processors.user import Command, ProcessedFolder
from earbench.stimuli.signal import Samples, Signal, default_channels
from earbench.stimuli.spatial.heads import SOUND_M_PER_S, Head, lead_samples

_HIGHEST_DB_SPL = 110.0
_HEADROOM_DB = 6


def why_unmeasurable(condition: Condition) -> str:
    """Empty for a condition that can be given test sounds."""
    for step in condition.chain:
        if isinstance(step, ProcessedFolder):
            return "It is made of recordings, so it cannot be given test sounds."
        if isinstance(step, RealDevice):
            return "It is a real device, which needs a test box or a manikin."
        if isinstance(step, BandProcessor) and step.needs_speech:
            return f"'{step.name}' is told the clean speech, so its response to a test sound has no meaning."
    return ""


@dataclass(frozen=True)
class Bench:
    """A condition on a `head`, or else with the same sound in each of `channel_count` channels.

    Without a head, a beamformer gets a front and a rear microphone in the free field.
    """

    condition: Condition
    rate_hz: int
    head: Head | None = None
    channel_count: int = 1

    @property
    def has_directions(self) -> bool:
        return self.head is not None or self._spacing_mm is not None

    @property
    def highest_db_spl(self) -> float:
        """The loudest tone, which stays below the full scale of a command's files."""
        commands = [step for step in self.condition.chain if isinstance(step, Command)]
        return min([_HIGHEST_DB_SPL, *(step.full_scale_db_spl - _HEADROOM_DB for step in commands)])

    def samples(self, duration_s: float) -> int:
        return round(duration_s * self.rate_hz)

    def carried(self, frequencies_hz: Iterable[int]) -> list[int]:
        """The frequencies that lie well below half the rate."""
        return [hz for hz in frequencies_hz if hz < 0.45 * self.rate_hz]

    def respond(self, sound: Samples) -> Signal:
        return self.process(self.from_ahead(sound))

    def process(self, received: Samples) -> Signal:
        """From a fresh state. `received` has a row for each microphone."""
        names = self.head.receivers if self.head else default_channels(len(received))
        return run_chain(
            self.condition.chain,
            Signal(received, self.rate_hz, names),
            Context(head=self.head),
            all_microphones=self.condition.all_microphones,
        )[0]

    def from_ahead(self, sound: Samples) -> Samples:
        """Each front microphone gets the sound exactly, as with the reference microphone of a test box."""
        if not self.has_directions:
            return np.tile(sound, (self.channel_count, 1))
        received = self._filtered(sound, self._relative_responses)
        received[self._references] = sound
        return received

    def from_direction(self, sound: Samples, azimuth_deg: float) -> Samples:
        """`sound` is the pressure with the head absent."""
        return self._filtered(sound, self._responses(azimuth_deg))

    def nearest_deg(self, azimuth_deg: float) -> float:
        return self.head.nearest_deg(azimuth_deg) if self.head else azimuth_deg

    @cached_property
    def _spacing_mm(self) -> float | None:
        steps = (step for step in self.condition.chain if isinstance(step, BandProcessor))
        mount = next((step.mount(Context()) for step in steps if step.pickup == "all"), None)
        return mount if isinstance(mount, float) else None

    @cached_property
    def _references(self) -> list[int]:
        """For each receiver, the row of its side's front microphone, or of the ear where there is none."""
        if self.head is None:
            return [0, 0]
        names = self.head.receivers
        fronts = (f"{name.partition('_')[0]}_front" for name in names)
        return [names.index(front) if front in names else row for row, front in enumerate(fronts)]

    @cached_property
    def _relative_responses(self) -> Samples:
        lead = lead_samples(self.rate_hz)
        responses = self._responses(self.nearest_deg(0))
        size = 4 * responses.shape[1]
        spectra = scipy.fft.rfft(responses, size)
        power = np.abs(spectra[self._references]) ** 2
        relative = scipy.fft.irfft(
            spectra * spectra[self._references].conj() / (power + 1e-8 * power.max()), size
        )
        return np.roll(relative, lead, axis=1)[:, : 2 * lead + 1] * scipy.signal.windows.tukey(
            2 * lead + 1, 0.5
        )

    def _responses(self, azimuth_deg: float) -> Samples:
        if self.head:
            return self.head.impulse_responses([azimuth_deg], self.rate_hz)[0]
        assert self._spacing_mm
        lead = lead_samples(self.rate_hz)
        late = self._spacing_mm / 1000 / SOUND_M_PER_S * np.cos(np.radians(azimuth_deg)) * self.rate_hz
        return np.sinc(np.arange(-lead, lead + 1) - np.array([[0], [late]])) * scipy.signal.windows.kaiser(
            2 * lead + 1, 8
        )

    def _filtered(self, sound: Samples, responses: Samples) -> Samples:
        lead = lead_samples(self.rate_hz)
        return scipy.signal.oaconvolve(sound[None], responses, axes=1)[:, lead : lead + len(sound)]
