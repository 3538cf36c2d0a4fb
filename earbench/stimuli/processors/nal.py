"""The linear prescriptions of the National Acoustic Laboratories."""

import numpy as np

from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.filter_bank import FilterBank
from earbench.stimuli.processors.fitted import EarGains, Prescribed, aided_share, on_log_frequency
from earbench.stimuli.signal import Samples

FREQUENCIES_HZ = (250, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000)
_SHAPE_DB = np.array([-17, -8, -3, 1, 1, -1, -2, -2, -2])
_AVERAGED_HZ = (500, 1000, 2000)

_SEVERE_SUM_DB_HL = 180
_PROFOUND_DB_HL = (95, 100, 105, 110, 115, 120)
_PROFOUND_CORRECTION_DB = {
    250: (4, 6, 8, 11, 13, 15),
    500: (3, 4, 5, 7, 8, 9),
    1000: (0, 0, 0, 0, 0, 0),
    1500: (-1, -2, -3, -3, -4, -5),
    2000: (-2, -3, -5, -6, -8, -9),
}


class NalR(Prescribed):
    """NAL-R (Byrne and Dillon 1986): the same gain at every level."""

    name = "nal_r"

    def gains_db(self, audiogram: Audiogram) -> Samples:
        """The insertion gain at `FREQUENCIES_HZ`."""
        overall_db = 0.05 * audiogram.at(_AVERAGED_HZ).sum()
        shaped_db = 0.31 * audiogram.at(FREQUENCIES_HZ) + _SHAPE_DB
        return np.maximum(overall_db + shaped_db + self._correction_db(audiogram), 0)

    def _correction_db(self, audiogram: Audiogram) -> Samples:
        return np.zeros(len(FREQUENCIES_HZ))

    def start_aided(self, bank: FilterBank, audiogram: Audiogram) -> EarGains:
        gains_db = on_log_frequency(bank.frequencies_hz, FREQUENCIES_HZ, self.gains_db(audiogram))
        gains = 10 ** (aided_share(bank) * gains_db / 20)
        return lambda spectra: gains[None]


class NalRp(NalR):
    """NAL-RP (Byrne, Parkinson and Newall 1990): NAL-R, corrected for severe and profound losses."""

    name = "nal_rp"

    def _correction_db(self, audiogram: Audiogram) -> Samples:
        severe_db = (0.116 - 0.05) * max(audiogram.at(_AVERAGED_HZ).sum() - _SEVERE_SUM_DB_HL, 0)
        at_2k_db_hl = audiogram.at(2000)
        profound_db = [
            np.interp(at_2k_db_hl, _PROFOUND_DB_HL, column, left=0)
            for column in _PROFOUND_CORRECTION_DB.values()
        ]
        return severe_db + on_log_frequency(FREQUENCIES_HZ, list(_PROFOUND_CORRECTION_DB), profound_db)
