"""The speech intelligibility index of ANSI S3.5-1997, from spectra or from phase-inversion takes."""

from earbench.evaluation.sii.band_tables import DEFAULT_PROCEDURE, PROCEDURES
from earbench.evaluation.sii.spectra import sii_from_spectra
from earbench.evaluation.sii.takes import bandwidth_note, sii_from_takes

__all__ = ["DEFAULT_PROCEDURE", "PROCEDURES", "bandwidth_note", "sii_from_spectra", "sii_from_takes"]
