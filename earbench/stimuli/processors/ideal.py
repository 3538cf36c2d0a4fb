"""Ideal gains, from the speech and the noise known apart: upper bounds that no hearing aid can reach."""

from pydantic import Field

from earbench.stimuli.bands import Bands
from earbench.stimuli.filter_bank import FilterBank, Frames
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.noise_reduction import GainRule, NoiseReduction
from earbench.stimuli.processors.noise_tracking import TINY_POWER
from earbench.stimuli.signal import Samples


class _Ideal(NoiseReduction):
    needs_speech = True

    max_attenuation_db: float = Field(60.0, ge=0, le=100)
    """The most by which a band is turned down."""


def _true_snr(frames: Frames, bands: Bands) -> Samples:
    assert frames.speech is not None
    return bands.power(frames.speech) / (bands.power(frames.spectra - frames.speech) + TINY_POWER)


class IdealBinaryMask(_Ideal):
    """Keeps a band where its true SNR passes the criterion, and turns it down elsewhere."""

    name = "ideal_binary_mask"

    criterion_db: float = Field(-5.0, ge=-60, le=60)
    """The local SNR above which a band is kept."""

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        return lambda frames: (_true_snr(frames, bands) > 10 ** (self.criterion_db / 10)).astype(float)


class IdealWiener(_Ideal):
    """The Wiener gain for each band's true SNR."""

    name = "ideal_wiener"

    def gain_rule(self, bank: FilterBank, bands: Bands, context: Context) -> GainRule:
        return lambda frames: 1 - 1 / (1 + _true_snr(frames, bands))
