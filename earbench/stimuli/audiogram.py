"""Hearing thresholds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.stimuli.fibres import NORMAL_FIBRES, Fibres
from earbench.stimuli.signal import Samples

LOWEST_DB_HL, HIGHEST_DB_HL = -20, 130
_FREQUENCIES_HZ = (60, 20_000)


@dataclass(frozen=True)
class Audiogram:
    """One ear's air-conduction thresholds.

    `no_response_hz` are frequencies at which the loudest tone went unheard. They have no threshold.
    """

    frequencies_hz: tuple[float, ...]
    thresholds_db_hl: tuple[float, ...]
    no_response_hz: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        tested_hz = sorted((*self.frequencies_hz, *self.no_response_hz))
        if len(self.frequencies_hz) != len(self.thresholds_db_hl) or not tested_hz:
            raise EarbenchError("An audiogram needs one threshold for each of its frequencies.")
        if len(set(tested_hz)) < len(tested_hz) or any(a > b for a, b in pairwise(self.frequencies_hz)):
            raise EarbenchError(f"An audiogram's frequencies must rise, each once; these are {tested_hz}.")
        for frequency_hz in tested_hz:
            if not _FREQUENCIES_HZ[0] <= frequency_hz <= _FREQUENCIES_HZ[1]:
                raise EarbenchError(f"{frequency_hz:g} is not an audiometric frequency. Give it in Hz.")
        for threshold in self.thresholds_db_hl:
            if not LOWEST_DB_HL <= threshold <= HIGHEST_DB_HL:
                raise EarbenchError(
                    f"{threshold:g} is not a threshold in dB HL, which lies between {LOWEST_DB_HL} and "
                    f"{HIGHEST_DB_HL}. Were frequencies given as thresholds? For no response, write NR."
                )

    def at(self, frequencies_hz: ArrayLike, *, no_response_db_hl: float | None = None) -> Samples:
        """Interpolate on a logarithmic frequency axis; beyond its ends the audiogram is flat.

        What "no response" counts as is the caller's to say. With None, a value that depends on it is NaN.
        """
        unheard = np.nan if no_response_db_hl is None else no_response_db_hl
        points = dict(zip(self.frequencies_hz, self.thresholds_db_hl, strict=True))
        tested_hz, values = zip(
            *sorted((points | dict.fromkeys(self.no_response_hz, unheard)).items()), strict=True
        )
        return np.interp(np.log(np.maximum(frequencies_hz, 1)), np.log(tested_hz), values)

    def as_rows(self, *, no_response_db_hl: float | None = None) -> Samples:
        """A row of all tested frequencies, and a row of their thresholds as `at` gives them."""
        tested_hz = sorted((*self.frequencies_hz, *self.no_response_hz))
        return np.array([tested_hz, self.at(tested_hz, no_response_db_hl=no_response_db_hl)])


@dataclass(frozen=True)
class Hearing:
    """A listener's two ears, `left` and `right`. `read_hearing` makes one.

    `fibres` are those of both auditory nerves. No audiogram shows them, and only the model of the nerve reads them.
    """

    left: Audiogram
    right: Audiogram
    fibres: Fibres = NORMAL_FIBRES

    @property
    def ears(self) -> dict[str, Audiogram]:
        return {"left": self.left, "right": self.right}
