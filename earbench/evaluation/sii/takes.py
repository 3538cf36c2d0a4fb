"""The aided index from a device's or an algorithm's output, with speech and noise told apart by phase inversion."""

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.inversion.phase_inversion import band_powers
from earbench.evaluation.pairs import check_duration, check_sound
from earbench.evaluation.sii.band_tables import DEFAULT_PROCEDURE, procedure_named
from earbench.evaluation.sii.spectra import sii_from_spectra
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples, Signal


def sii_from_takes(
    *,
    plus: Signal,
    minus: Signal,
    audiogram: Audiogram,
    procedure: str = DEFAULT_PROCEDURE,
    at_eardrum: bool = False,
) -> float:
    """Return one ear's speech intelligibility index, from long-term spectra over the whole takes.

    Parameters
    ----------
    plus, minus
        One channel's aligned output, in pascals, for speech plus noise and for speech minus noise.
        In quiet, give the same take twice.
    procedure
        As for `sii_from_spectra`.
    at_eardrum
        The takes were recorded in an ear or an ear simulator, so the open ear's gain is taken off. Otherwise
        they count as levels in the free field, as a processor's output does.
    """
    bands = procedure_named(procedure)
    if len(plus.channels) != 1 or (plus.pascals.shape, plus.rate_hz) != (minus.pascals.shape, minus.rate_hz):
        raise EarbenchError("The SII is for one ear. Give two takes of one channel, rate and length.")
    check_duration(plus, "The first take")
    check_sound(plus, "The first take")
    check_sound(minus, "The take with inverted noise")
    speech_db, noise_db = (
        _spectrum_levels_db(plus.with_pascals((plus.pascals + sign * minus.pascals) / 2), bands.edges_hz)
        - at_eardrum * bands.eardrum_gain_db
        for sign in (1, -1)
    )
    return sii_from_spectra(
        speech_db=speech_db, noise_db=noise_db, thresholds_db_hl=audiogram, procedure=procedure
    )


def bandwidth_note(rate_hz: int, procedure: str) -> str:
    """Say so if a rate leaves whole bands empty."""
    bands = procedure_named(procedure)
    lost = bands.importance[bands.edges_hz[:-1] >= rate_hz / 2].sum()
    return f"At {rate_hz} Hz, bands with {lost:.0%} of the SII's weight hold no sound." if lost else ""


def _spectrum_levels_db(sound: Signal, edges_hz: Samples) -> Samples:
    """A band counts in its full width even if half the rate cuts it, as it would after upsampling."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(band_powers(sound, edges_hz) / np.diff(edges_hz) / REFERENCE_PASCALS**2)
