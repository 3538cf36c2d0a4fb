"""A front and a rear microphone: what sound from each direction does to the pair, in the bank's bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import scipy

from earbench.errors import EarbenchError
from earbench.stimuli.filter_bank import FilterBank, Frames, Spectra, Stage
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.heads import SOUND_M_PER_S, Head, Sphere
from earbench.stimuli.spatial.receivers import MICROPHONES, SIDES

# The beam is all but empty at the lowest frequencies, and is raised by no more than this.
_MOST_EQUALISATION_DB = 36
_TINY = 1e-12
FRONTS, REARS = slice(0, None, 2), slice(1, None, 2)


@dataclass(frozen=True)
class Pairs:
    """One pair for each ear, on a head or else in the free field. Arrays have the shape (ears, bins).

    The beam is `front - alignment * rear`, and is silent for sound from ahead. Every output that leaves such
    sound as it is at the front microphone is `front - weight * beam`. Diffuse sound is horizontal.
    """

    bank: FilterBank
    mount: Head | float
    """A head, or the spacing in mm."""

    @cached_property
    def alignment(self) -> Spectra:
        front, rear = (part[0] for part in self.responses([0.0]))
        return front * rear.conj() / (np.abs(rear) ** 2 + _TINY)

    @cached_property
    def diffuse(self) -> tuple[Samples, Spectra]:
        """The beam's power, and the mean of beam times conjugate front, over the front's power."""
        front, rear = self.responses((Sphere() if isinstance(self.mount, float) else self.mount).horizon_deg)
        beam, power = front - self.alignment * rear, np.mean(np.abs(front) ** 2, axis=0) + _TINY
        return np.mean(np.abs(beam) ** 2, axis=0) / power, np.mean(beam * front.conj(), axis=0) / power

    @cached_property
    def equaliser(self) -> Samples:
        """Makes diffuse noise as strong in the beam as at the front microphone."""
        return np.maximum(self.diffuse[0], 10 ** (-_MOST_EQUALISATION_DB / 10)) ** -0.5

    def weight_for_null(self, azimuth_deg: float) -> Spectra:
        """Each ear's weight that cancels sound from this far round its own side."""
        sides_deg = [azimuth_deg, -azimuth_deg]
        if not isinstance(self.mount, float):
            sides_deg = [self.mount.nearest_deg(side_deg) for side_deg in sides_deg]
        front, rear = (part[[0, 1], [0, 1]] for part in self.responses(sides_deg))
        beam = front - self.alignment * rear
        return front * beam.conj() / (np.abs(beam) ** 2 + _TINY)

    def splitter(self, *, for_beamformer: bool) -> Stage:
        """The stage that turns a channel for each microphone into one for each ear.

        A beamformer gets the rear microphones, and makes the cancelled beam itself.
        """

        def stage(frames: Frames) -> Frames:
            front, rear, speech = frames.spectra[FRONTS], frames.spectra[REARS], frames.speech
            ears = len(front)
            split = Frames(front, SIDES if ears == 2 else ("mono",), None if speech is None else speech[::2])
            split = replace(split, sources=lambda: [(FRONTS, None)])
            if for_beamformer:
                return replace(split, rear=rear, speech_rear=None if speech is None else speech[1::2])
            beam = front - self.alignment[:ears, None] * rear
            return replace(split, cancelled=beam * self.equaliser[:ears, None])

        return stage

    def responses(self, azimuths_deg: Sequence[float]) -> tuple[Spectra, Spectra]:
        """Of the front and the rear microphones, each as (azimuths, ears, bins)."""
        if isinstance(self.mount, float):
            delays_s = self.mount / 1000 / SOUND_M_PER_S * np.cos(np.radians(azimuths_deg))
            rear = np.exp(-2j * np.pi * np.outer(delays_s, self.bank.frequencies_hz))[:, None].repeat(
                2, axis=1
            )
            return np.ones_like(rear), rear
        rows = [self.mount.receivers.index(name) for name in MICROPHONES]
        taps = self.mount.impulse_responses(azimuths_deg, self.bank.rate_hz)[:, rows]
        spectra = scipy.fft.rfft(taps, self.bank.window_length)
        return spectra[:, ::2], spectra[:, 1::2]


@lru_cache(maxsize=16)
def pairs_on(bank: FilterBank, mount: Head | float) -> Pairs:
    """The same object each time, so that its design is worked out once."""
    return Pairs(bank, mount)


def check_pairs(signal: Signal, name: str) -> None:
    if len(signal.channels) not in (2, len(MICROPHONES)):
        raise EarbenchError(
            f"'{name}' needs two channels (front, rear) or four ({', '.join(MICROPHONES)}), but its input has "
            f"{len(signal.channels)}. In a study, add a [layout]."
        )
