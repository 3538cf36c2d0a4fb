"""Classical single-channel noise reduction. Each channel of a signal is treated on its own."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from earbench.compiled import compiled
from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank, Frames, Stage
from earbench.stimuli.processors.base import BandProcessor, Context
from earbench.stimuli.processors.noise_tracking import (
    TINY_POWER,
    BeamTracker,
    MinimumTracker,
    PresenceTracker,
    Smoother,
)
from earbench.stimuli.signal import Samples

GainRule = Callable[[Frames], Samples]

_POWER_SMOOTHING_S = 0.012
_DECISION_MEMORY_S = 0.025


class NoiseReduction(BandProcessor):
    """A gain between the attenuation limit and 1 for each band and frame."""

    channels: int = Field(48, ge=2, le=64)
    """Frequency channels, mel-spaced up to 8 kHz; the last takes all above."""
    max_attenuation_db: float = Field(14.0, ge=0, le=100)
    """The most by which a band is turned down."""

    @abstractmethod
    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        """Return a function, with a fresh state, from frames to a gain per band."""

    def start(self, bank: FilterBank, context: Context) -> Stage:
        bands = Bands.mel_spaced(bank, self.channels)
        rule, floor = self.gain_rule(bank, bands, context), 10 ** (-self.max_attenuation_db / 20)
        return lambda frames: frames.times(bands.spread(np.clip(rule(frames), floor, 1)))


class Postfilter(NoiseReduction):
    """Can learn of the noise from a beam with its null on the target (Andersen et al. 2021, section 1.4)."""

    noise_estimate: Literal["single", "beam"] = "single"
    """From the signal alone, or with a target-cancelling beam from two microphones."""

    @property
    def needs_cancelled_beam(self) -> bool:
        return self.noise_estimate == "beam"


class SpectralSubtraction(NoiseReduction):
    """Power subtraction with over-subtraction (Berouti et al. 1979)."""

    name = "spectral_subtraction"
    doubts_its_start = True

    oversubtraction: float = Field(2.0, ge=0, le=10)
    """The multiple of the noise power that is taken away."""

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        track_noise, smooth = (
            PresenceTracker(bank.hop_s, context.opens_with_noise),
            Smoother(_POWER_SMOOTHING_S, bank.hop_s),
        )

        def rule(frames: Frames) -> Samples:
            power = bands.power(frames.spectra)
            noise_share = track_noise(power) / (smooth(power) + TINY_POWER)
            return np.sqrt(np.maximum(1 - self.oversubtraction * noise_share, 0))

        return rule


class MinimumTracking(NoiseReduction):
    """A Wiener gain against the recursively tracked minimum of each band's power."""

    name = "minimum_tracking"
    doubts_its_start = True

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        track_noise, smooth = (
            MinimumTracker(bank.hop_s, context.opens_with_noise),
            Smoother(_POWER_SMOOTHING_S, bank.hop_s),
        )

        def rule(frames: Frames) -> Samples:
            power = bands.power(frames.spectra)
            return 1 - track_noise(power) / (smooth(power) + TINY_POWER)

        return rule


class Wiener(Postfilter):
    """A Wiener gain from the decision-directed SNR (Ephraim and Malah 1984)."""

    name = "wiener"

    @property
    def doubts_its_start(self) -> bool:  # type: ignore[override]
        return not self.needs_cancelled_beam

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        track_noise, memory = (
            PresenceTracker(bank.hop_s, context.opens_with_noise),
            np.exp(-bank.hop_s / _DECISION_MEMORY_S),
        )
        track_beam = BeamTracker(bank.hop_s)
        last_speech: Samples | None = None

        def rule(frames: Frames) -> Samples:
            nonlocal last_speech
            power = bands.power(frames.spectra)
            if last_speech is None:
                last_speech = np.zeros_like(power[:, 0])
            if self.needs_cancelled_beam:
                assert frames.cancelled is not None
                noise = track_beam(power, bands.power(frames.cancelled))
            else:
                noise = track_noise(power)
            return _decision_directed_gains(power, noise, last_speech, memory)

        return rule


@compiled()
def _decision_directed_gains(power: Samples, noise: Samples, last_speech: Samples, memory: float) -> Samples:
    gains = np.empty_like(power)
    for channel, frame, band in np.ndindex(power.shape):
        now, noise_now = power[channel, frame, band], noise[channel, frame, band]
        speech = memory * last_speech[channel, band] + (1 - memory) * np.maximum(now - noise_now, 0.0)
        gain = speech / (speech + noise_now)
        last_speech[channel, band] = gain**2 * now
        gains[channel, frame, band] = gain
    return gains
