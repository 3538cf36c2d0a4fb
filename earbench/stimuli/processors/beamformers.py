"""Beamformers for a front and a rear microphone at each ear. Sound from ahead passes unchanged."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from earbench.compiled import compiled
from earbench.errors import EarbenchError
from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank, Frames, Source, Spectra, Stage
from earbench.stimuli.processors.base import BandProcessor, Context
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.heads import DEFAULT_SPACING_MM, Head
from earbench.stimuli.spatial.microphone_pairs import FRONTS, REARS, Pairs, pairs_on

WeightRule = Callable[[Spectra, Spectra], tuple[Spectra, Samples]]
"""From the front and rear spectra to the beam's weight in each bin, and the rear's gain in each frame."""

NULLS_DEG = {"dipole": 90.0, "cardioid": 180.0, "hypercardioid": float(np.degrees(np.arccos(-1 / 3)))}

# In units of the equaliser. It keeps nulls about 60 degrees from ahead, and gain low where the pair aliases.
_WIDEST_WEIGHT = 2.5
_MOST_WEIGHT = 32.0  # the pattern fades to omni below about 100 Hz, lest rumble be raised without bound
_LOADING = 0.01
_MATCHING_HZ, _MATCHING_S, _MOST_MATCHING = (50, 250), 2.0, 10 ** (2 / 20)
_LEAST_MATCHING_SHARE = 1e-4  # of all power; with less at low frequencies, the microphones count as matched
_TINY = 1e-300


class Beamformer(BandProcessor):
    """Gives `front - weight * beam`, where the beam has its null ahead."""

    joins_microphones = True

    spacing_mm: float | None = Field(None, ge=4, le=40)
    """The distance between the microphones, for input that is not a spatial scene; by default 12."""

    @abstractmethod
    def weight_rule(self, pairs: Pairs) -> WeightRule:
        """Return a rule with a fresh state."""

    def mount(self, context: Context) -> Head | float:
        if context.head and self.spacing_mm:
            raise EarbenchError(
                f"'{self.name}' takes its microphones from the layout's head. Move spacing_mm to [layout]."
            )
        return context.head or self.spacing_mm or DEFAULT_SPACING_MM

    def start(self, bank: FilterBank, context: Context) -> Stage:
        pairs = pairs_on(bank, self.mount(context))
        return self.stage_with(self.weight_rule(pairs), pairs, context)

    @staticmethod
    def stage_with(rule: WeightRule, pairs: Pairs, context: Context) -> Stage:
        def stage(frames: Frames) -> Frames:
            assert frames.rear is not None
            weights, rear_gains = rule(frames.spectra, frames.rear)
            steering = (pairs.alignment, weights, rear_gains)
            speech = cancelled = None
            if frames.speech is not None:
                speech = _steered(frames.speech, frames.speech_rear, *steering)
            if context.wants_cancelled_beam:
                cancelled = _cancelled(
                    frames.spectra, frames.rear, *steering, pairs.equaliser, *pairs.diffuse
                )

            def sources() -> list[Source]:
                aligned = rear_gains[..., None] * pairs.alignment[: len(weights), None]
                return [(FRONTS, 1 - weights), (REARS, weights * aligned)]

            return replace(
                frames,
                spectra=_steered(frames.spectra, frames.rear, *steering),
                speech=speech,
                cancelled=cancelled,
                rear=None,
                speech_rear=None,
                sources=sources,
            )

        return stage


class FixedBeamformer(Beamformer):
    """A first-order differential pattern (Elko 2004)."""

    name = "fixed_beamformer"

    pattern: Literal["omni", "dipole", "cardioid", "hypercardioid"] = "cardioid"

    def weight_rule(self, pairs: Pairs) -> WeightRule:
        weights = np.zeros_like(pairs.alignment)
        if self.pattern in NULLS_DEG:
            weights = pairs.weight_for_null(NULLS_DEG[self.pattern])
            limit = _weight_limit(pairs)
            weights *= limit / np.maximum(np.abs(weights), limit)
        return lambda front, rear: (
            np.broadcast_to(weights[: len(front), None], front.shape),
            np.ones(front.shape[:2]),
        )


class Mvdr(Beamformer):
    """Minimises each band's power, as a generalised sidelobe canceller (Griffiths and Jim 1982)."""

    name = "mvdr"

    channels: int = Field(24, ge=2, le=64)
    """Frequency channels, mel-spaced up to 8 kHz; the last takes all above."""
    strength: float = Field(1.0, ge=0, le=1)
    """From the front microphone alone, at 0, to the full beam."""
    adaptation_ms: float = Field(300.0, ge=10, le=10_000)
    """The time constant of its statistics."""

    def weight_rule(self, pairs: Pairs) -> WeightRule:
        bank = pairs.bank
        centres_hz = Bands.mel_spaced(bank, self.channels).centres_hz
        place = np.interp(bank.frequencies_hz, centres_hz, np.arange(self.channels))
        below = np.minimum(place.astype(np.int64), self.channels - 2)
        design = pairs.alignment, pairs.equaliser, _weight_limit(pairs), below, place - below
        memory = np.exp(-1000 * bank.hop_s / self.adaptation_ms)
        low, high = np.searchsorted(bank.frequencies_hz, _MATCHING_HZ)
        levels, statistics = np.zeros((2, 2)), np.zeros((2, 2, self.channels), np.complex128)

        def rule(front: Spectra, rear: Spectra) -> tuple[Spectra, Samples]:
            gains = _matching_gains(front, rear, low, high, np.exp(-bank.hop_s / _MATCHING_S), levels)
            return _adapted(front, rear, gains, *design, memory, self.strength, statistics), gains

        return rule


def _weight_limit(pairs: Pairs) -> Samples:
    return np.minimum(_WIDEST_WEIGHT * pairs.equaliser, _MOST_WEIGHT)


@compiled(forceinline=True, fastmath=True)
def _power(value: complex) -> float:
    return value.real**2 + value.imag**2


@compiled(fastmath=True)
def _matching_gains(
    front: Spectra, rear: Spectra, low: int, high: int, memory: float, levels: Samples
) -> Samples:
    """At low frequencies neither distance nor head changes the level, so what differs is the microphones."""
    gains = np.empty(front.shape[:2])
    for ear, frame in np.ndindex(gains.shape):
        floor = _TINY
        for at in range(front.shape[2]):
            floor += _LEAST_MATCHING_SHARE * _power(front[ear, frame, at])
        front_level, rear_level = memory * levels[ear, 0] + floor, memory * levels[ear, 1] + floor
        for at in range(low, high):
            front_level += _power(front[ear, frame, at])
            rear_level += _power(rear[ear, frame, at])
        levels[ear, 0], levels[ear, 1] = front_level, rear_level
        gains[ear, frame] = min(max(np.sqrt(front_level / rear_level), 1 / _MOST_MATCHING), _MOST_MATCHING)
    return gains


@compiled(fastmath=True)
def _adapted(
    front: Spectra,
    rear: Spectra,
    gains: Samples,
    alignment: Spectra,
    equaliser: Samples,
    limit: Samples,
    below: np.ndarray,
    upper_share: Samples,
    memory: float,
    strength: float,
    statistics: Spectra,
) -> Spectra:
    """Regress the mean of the aligned microphones on the equalised beam, in each band."""
    weights = np.empty(front.shape, np.complex128)
    bands = statistics.shape[2]
    cross, slopes, powers = (
        np.empty(bands, np.complex128),
        np.empty(bands, np.complex128),
        np.empty((2, bands)),
    )
    for ear, frame in np.ndindex(gains.shape):
        cross[:], powers[:] = 0, 0
        for at, band in enumerate(below):
            beam = front[ear, frame, at] - gains[ear, frame] * alignment[ear, at] * rear[ear, frame, at]
            mean, beam = front[ear, frame, at] - 0.5 * beam, beam * equaliser[ear, at]
            product, mean_power, beam_power = mean * beam.conjugate(), _power(mean), _power(beam)
            for near, share in ((band, 1 - upper_share[at]), (band + 1, upper_share[at])):
                cross[near] += share * product
                powers[0, near] += share * mean_power
                powers[1, near] += share * beam_power
        for band in range(bands):
            # Moments in which the target dominates count for little, lest it cancel itself.
            trust = powers[1, band] / (powers[0, band] + powers[1, band] + _TINY)
            statistics[ear, 0, band] = memory * statistics[ear, 0, band] + trust * cross[band]
            loaded = powers[1, band] + _LOADING * powers[0, band]
            statistics[ear, 1, band] = memory * statistics[ear, 1, band] + trust * loaded
            slopes[band] = statistics[ear, 0, band] * (1 / (statistics[ear, 1, band].real + _TINY))
        for at, band in enumerate(below):
            slope = slopes[band] + upper_share[at] * (slopes[band + 1] - slopes[band])
            weight = 0.5 + slope * equaliser[ear, at]
            # Only unequal levels call for a real part beyond these, and only a wrong spacing for less than -1j.
            real, imaginary = min(max(weight.real, 0.0), 1.0), min(max(weight.imag, -1.0), limit[ear, at])
            weights[ear, frame, at] = complex(strength * real, strength * imaginary)
    return weights


@compiled(fastmath=True)
def _steered(front: Spectra, rear: Spectra, alignment: Spectra, weights: Spectra, gains: Samples) -> Spectra:
    output = np.empty(front.shape, np.complex128)
    for ear, frame in np.ndindex(gains.shape):
        for at in range(front.shape[2]):
            beam = front[ear, frame, at] - gains[ear, frame] * alignment[ear, at] * rear[ear, frame, at]
            output[ear, frame, at] = front[ear, frame, at] - weights[ear, frame, at] * beam
    return output


@compiled(fastmath=True)
def _cancelled(
    front: Spectra,
    rear: Spectra,
    alignment: Spectra,
    weights: Spectra,
    gains: Samples,
    equaliser: Samples,
    diffuse_power: Samples,
    diffuse_cross: Spectra,
) -> Spectra:
    """The beam, with as much diffuse noise in it as these weights leave in the output."""
    output = np.empty(front.shape, np.complex128)
    for ear, frame in np.ndindex(gains.shape):
        for at in range(front.shape[2]):
            beam = front[ear, frame, at] - gains[ear, frame] * alignment[ear, at] * rear[ear, frame, at]
            weight = weights[ear, frame, at]
            left = 1 - 2 * (weight * diffuse_cross[ear, at]).real + _power(weight) * diffuse_power[ear, at]
            output[ear, frame, at] = beam * (equaliser[ear, at] * np.sqrt(max(left, 0.0)))
    return output
