"""A simulated hearing loss, for a normal ear to listen to."""

import numpy as np
import scipy

from earbench.stimuli.audiogram import HIGHEST_DB_HL, Audiogram
from earbench.stimuli.filter_bank import FilterBank, Spectra
from earbench.stimuli.processors.fitted import Ear, EarGains, Prescribed
from earbench.stimuli.processors.references import power_db_spl, threshold_db_spl
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples

_CATCH_UP_DB_SPL = 100
_LEAST_RANGE_DB = 15
_DEEPEST_DB = -150
_NARROWEST_BINS = 5  # holds a tone's main lobe
# A tone leaks into the bins around it. Their gains must match its own, or its level would be wrong.
_SKIRT_DB_PER_HZ = 0.03
_NORMAL = Audiogram((1000,), (0,))


class HearingLoss(Prescribed):
    """Raised thresholds and loudness recruitment, after Moore and Glasberg (1993).

    In each auditory band, sound at the ear's threshold comes out at the normal threshold, and sound at
    100 dB SPL as it is, with a straight line in dB between and below. No band is ever amplified.
    """

    name = "hearing_loss"
    needs_level = True

    def start_ear(self, bank: FilterBank, ear: Ear) -> EarGains:
        # A fitting leaves "no response" unaided; here it must be unheard.
        return self.start_aided(bank, self._audiogram(ear))

    def start_aided(self, bank: FilterBank, audiogram: Audiogram) -> EarGains:
        frequencies_hz = bank.frequencies_hz
        loss_db = np.maximum(audiogram.at(frequencies_hz, no_response_db_hl=HIGHEST_DB_HL), 0)
        heard_db_spl = threshold_db_spl(_NORMAL, frequencies_hz) + loss_db
        catch_up_db_spl = np.maximum(_CATCH_UP_DB_SPL, heard_db_spl + _LEAST_RANGE_DB)
        slopes = loss_db / (catch_up_db_spl - heard_db_spl)
        bands = _auditory_bands(frequencies_hz)
        decay_db = _SKIRT_DB_PER_HZ * frequencies_hz

        def gains(spectra: Spectra) -> Samples:
            own_db_spl = power_db_spl((spectra.real**2 + spectra.imag**2) @ bands.T)
            upward = np.maximum.accumulate(own_db_spl + decay_db, axis=1) - decay_db
            downward = np.maximum.accumulate((own_db_spl - decay_db)[:, ::-1], axis=1)[:, ::-1] + decay_db
            gains_db = slopes * (np.maximum(upward, downward) - catch_up_db_spl)
            return 10 ** (np.clip(gains_db, _DEEPEST_DB, 0) / 20)

        return gains


def threshold_noise(sample_count: int, rate_hz: int) -> Samples:
    """Noise in pascals with the level of the normal threshold in each auditory band. It is the same every time."""
    frequencies_hz = scipy.fft.rfftfreq(sample_count, 1 / rate_hz)
    density = (REFERENCE_PASCALS * 10 ** (threshold_db_spl(_NORMAL, frequencies_hz) / 20)) ** 2 / _erb_hz(
        frequencies_hz
    )
    white = scipy.fft.rfft(generator_for("threshold noise").standard_normal(sample_count))
    return scipy.fft.irfft(white * np.sqrt(density * rate_hz / 2), sample_count)


def _erb_hz(frequencies_hz: Samples) -> Samples:
    """The equivalent rectangular bandwidth (Glasberg and Moore 1990)."""
    return 24.7 * (1 + 0.00437 * frequencies_hz)


def _auditory_bands(frequencies_hz: Samples) -> Samples:
    """For each bin, the weights of one equivalent rectangular bandwidth around it."""
    widths = np.maximum(_erb_hz(frequencies_hz) / frequencies_hz[1], _NARROWEST_BINS)
    bins = np.arange(len(frequencies_hz))
    return np.clip((widths[:, None] + 1) / 2 - np.abs(bins - bins[:, None]), 0, 1)
