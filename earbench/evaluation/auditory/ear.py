"""The model's bands, and what a hearing loss does in each (Kates 2013).

Amplitudes are in units of 20 µPa, so that 20 log10 of one is its level in dB SPL.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earbench.stimuli.audiogram import HIGHEST_DB_HL, Audiogram
from earbench.stimuli.signal import Samples

Floats = NDArray[np.float32]
Counts = NDArray[np.int64]

RATE_HZ = 24_000
BANDS = 32
AUDIOMETRIC_HZ = (250, 500, 1000, 2000, 4000, 6000)
COMPRESSED_DB_SPL = (30, 100)
"""A normal ear is linear below and above these levels."""

_RANGE_HZ = np.array([80.0, 8000.0])
_NARROWEST_ERB_HZ, _EAR_Q = 24.7, 9.26449  # Moore and Glasberg 1983
_PLACE_SCALE_HZ = 165.4  # Greenwood 1990
_WIDENING_DB_SPL = (50, 100)
_OUTER_SHARE = 0.8
_NORMAL_RATIOS = np.linspace(1.25, 3.5, BANDS)


def centres_hz(basal_shift: float = 0.0) -> Samples:
    """Space the bands evenly on the ERB scale, after moving both ends by a fraction of their cochlear place."""
    ends_hz = _PLACE_SCALE_HZ * ((1 + _RANGE_HZ / _PLACE_SCALE_HZ) ** (1 + basal_shift) - 1)
    corner_hz = _EAR_Q * _NARROWEST_ERB_HZ
    return np.geomspace(ends_hz[0] + corner_hz, ends_hz[1] + corner_hz, BANDS) - corner_hz


CENTRES_HZ = centres_hz()


@dataclass(frozen=True)
class Ear:
    """The loss in each band, split between the outer hair cells, which amplify, and the inner, which sense."""

    outer_loss_db: Samples
    inner_loss_db: Samples

    @classmethod
    def with_loss(cls, loss_db: float | Samples) -> Self:
        full_gain_db = np.ptp(COMPRESSED_DB_SPL) * (1 - 1 / _NORMAL_RATIOS)
        outer_db = np.minimum(_OUTER_SHARE * loss_db, full_gain_db)
        return cls(outer_db, loss_db - outer_db)

    @classmethod
    def of(cls, audiogram: Audiogram) -> Self:
        thresholds = audiogram.at(AUDIOMETRIC_HZ, no_response_db_hl=HIGHEST_DB_HL)
        return cls.with_loss(np.maximum(np.interp(CENTRES_HZ, AUDIOMETRIC_HZ, thresholds), 0))

    @property
    def knee_db_spl(self) -> Samples:
        """The level at which compression sets in."""
        return COMPRESSED_DB_SPL[0] + self.outer_loss_db

    @property
    def compression(self) -> Samples:
        """The dB of gain lost for each dB above the knee. Any ear's output at 100 dB SPL is the normal one's."""
        output_range_db = np.ptp(COMPRESSED_DB_SPL) / _NORMAL_RATIOS
        return 1 - output_range_db / (COMPRESSED_DB_SPL[1] - self.knee_db_spl)

    @property
    def quiet_widths(self) -> Samples:
        """The filters' widths for quiet sound, in normal ERBs."""
        damage = self.outer_loss_db / 50
        return 1 + damage + 2 * damage**6

    def widths(self, control_db_spl: Samples) -> Samples:
        """Loud sound widens the filters, up to those of an ear without outer hair cells."""
        loudness = np.interp(control_db_spl, _WIDENING_DB_SPL, (0, 1))
        return self.quiet_widths + loudness * (WIDEST - self.quiet_widths)

    def gain_db(self, control_db_spl: Samples) -> Samples:
        above_knee_db = np.clip(control_db_spl, self.knee_db_spl, COMPRESSED_DB_SPL[1]) - self.knee_db_spl
        return -self.outer_loss_db - self.compression * above_knee_db


NORMAL_EAR = Ear.with_loss(0.0)
WIDEST = Ear.with_loss(100.0).quiet_widths


def _pole_radii(centres: Samples, widths: Samples) -> Samples:
    return np.exp(-2 * np.pi * 1.019 * widths * (_NARROWEST_ERB_HZ + centres / _EAR_Q) / RATE_HZ)


def gammatones(centres: Samples, widths: Samples) -> Floats:
    """Return the filters g (1 + 2p/z)² / (1 - p/z)⁴, whose output is the band's analytic signal.

    The rows are g; 4gp, 4gp² and p, real part and then imaginary part. This is Cooke's (1991)
    filter, with its poles turned to the centre frequency in place of turning the signal to 0 Hz and back.
    """
    radii = _pole_radii(centres, widths)
    poles = radii * np.exp(2j * np.pi * centres / RATE_HZ)
    gains = 2 * (1 - radii) ** 4 / (1 + 2 * radii) ** 2
    factors = (4 * gains * poles, 4 * gains * poles**2, poles)
    return np.array([gains, *(part for z in factors for part in (z.real, z.imag))], np.float32)


def levelling_delays(widths: Samples) -> Counts:
    """The samples by which to hold each band back, so that all are as late as the slowest filter."""
    radii = _pole_radii(CENTRES_HZ, widths)
    group_delays = np.rint(4 * radii / (1 - radii) + 4 * radii / (1 + 2 * radii)).astype(np.int64)
    return group_delays.max() - group_delays
