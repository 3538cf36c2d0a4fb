"""A stand-in for a manikin with hearing aids and a recorder, whose SNR is known without phase inversion."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy import fft

from earbench.evaluation.inversion.phase_inversion import BAND_IMPORTANCE

CENTRES_HZ = 1000 * 10 ** (np.arange(-8, 10) / 10)


@dataclass(frozen=True)
class StandIn:
    """`gains` has a row for each ear and a column for each loudspeaker. `floor_db` is re the whole recording."""

    gains: tuple
    delay_ms: float = 6.337
    drift_ppm: float = 20.0
    floor_db: float = -50.0
    rate_hz: int = 48000
    early_s: float = 0.7

    def at_ears(self, feeds, rate_hz):
        """Each loudspeaker arrives at its own time, and passes a shelf that rises by 20 dB, and the delay."""
        size = fft.next_fast_len(feeds.shape[1] + rate_hz // 10, real=True)
        s = 2j * np.pi * fft.rfftfreq(size, 1 / rate_hz)
        delays_s = self.delay_ms / 1000 + 53e-6 * np.arange(len(feeds))[:, None]
        spectra = np.array(self.gains) @ (fft.rfft(feeds, size) * np.exp(-s * delays_s))
        return fft.irfft(spectra * (1 + s / 2500) / (1 + s / 25000), size)[:, : feeds.shape[1]]

    def record(self, feeds, rate_hz, seed=0):
        ears = soxr.resample(
            self.at_ears(feeds, rate_hz).T, rate_hz, self.rate_hz * (1 + self.drift_ppm / 1e6), "VHQ"
        ).T
        early = round(self.early_s * self.rate_hz)
        ears = np.pad(ears, [(0, 0), (max(early, 0), 0)])[:, max(-early, 0) :]
        floor = np.random.default_rng(seed).normal(0, ears.std() * 10 ** (self.floor_db / 20), ears.shape)
        return ears + floor

    def known_snrs_db(self, speech, noise, rate_hz, measured):
        """By ear, from speech and noise passed through one at a time."""
        powers = []
        for feeds in (speech, noise):
            ears = self.at_ears(feeds, rate_hz)[:, slice(*measured)]
            hz, spectra = fft.rfftfreq(ears.shape[1], 1 / rate_hz), np.abs(fft.rfft(ears)) ** 2
            powers.append([spectra[:, np.abs(np.log10((hz + 1e-9) / c)) < 0.05].sum(1) for c in CENTRES_HZ])
        return BAND_IMPORTANCE @ (10 * np.log10(np.divide(*powers)))


def cardioid(azimuths_deg, aims_deg=(0, 0)):
    return tuple(tuple((1 + np.cos(np.radians(np.subtract(azimuths_deg, aim)))) / 2) for aim in aims_deg)
