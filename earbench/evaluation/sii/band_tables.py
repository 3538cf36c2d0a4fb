"""The bands of the four procedures: Tables 1 to 4 of ANSI S3.5-1997."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from earbench.errors import EarbenchError, suggest
from earbench.evaluation.inversion.phase_inversion import BAND_EDGES_HZ, BAND_IMPORTANCE
from earbench.stimuli.signal import Samples


@dataclass(frozen=True)
class BandTable:
    """Levels are spectrum levels in the free field, in dB SPL per Hz; `normal_speech_db` is at normal effort."""

    spread: Literal["by_centres", "by_edges", "none"]
    centres_hz: Samples
    edges_hz: Samples
    importance: Samples
    normal_speech_db: Samples
    internal_noise_db: Samples
    eardrum_gain_db: Samples


# fmt: off
_THIRD_OCTAVE = BandTable(
    "by_centres",
    centres_hz=np.array([
        160, 200, 250, 315, 400, 500, 630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300, 8000,
    ]),
    edges_hz=BAND_EDGES_HZ,
    importance=BAND_IMPORTANCE,
    normal_speech_db=np.array([
        32.41, 34.48, 34.75, 33.98, 34.59, 34.27, 32.06, 28.30, 25.01,
        23.00, 20.15, 17.32, 13.18, 11.55, 9.33, 5.31, 2.59, 1.13,
    ]),
    internal_noise_db=np.array([
        0.6, -1.7, -3.9, -6.1, -8.2, -9.7, -10.8, -11.9, -12.5,
        -13.5, -15.4, -17.7, -21.2, -24.2, -25.9, -23.6, -15.8, -7.1,
    ]),
    eardrum_gain_db=np.array([
        0.0, 0.5, 1.0, 1.4, 1.5, 1.8, 2.4, 3.1, 2.6, 3.0, 6.1, 12.0, 16.8, 15.0, 14.3, 10.7, 6.4, 1.8,
    ]),
)
_CRITICAL = BandTable(
    "by_edges",
    centres_hz=np.array([
        150, 250, 350, 450, 570, 700, 840, 1000, 1170, 1370, 1600,
        1850, 2150, 2500, 2900, 3400, 4000, 4800, 5800, 7000, 8500,
    ]),
    edges_hz=np.array([
        100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480,
        1720, 2000, 2320, 2700, 3150, 3700, 4400, 5300, 6400, 7700, 9500,
    ]),
    importance=np.array([0.0103, 0.0261, 0.0419, *[0.0577] * 14, 0.0460, 0.0343, 0.0226, 0.0110]),
    normal_speech_db=np.array([
        31.44, 34.75, 34.14, 34.58, 33.17, 30.64, 27.59, 25.01, 23.52, 22.28, 20.15,
        18.29, 16.37, 13.80, 12.21, 11.09, 9.33, 5.84, 3.47, 1.78, -0.14,
    ]),
    internal_noise_db=np.array([
        1.5, -3.9, -7.2, -8.9, -10.3, -11.4, -12.0, -12.5, -13.2, -14.0, -15.4,
        -16.9, -18.8, -21.2, -23.2, -24.9, -25.9, -24.2, -19.0, -11.7, -6.0,
    ]),
    eardrum_gain_db=np.array([
        0.6, 1.0, 1.4, 1.4, 1.9, 2.8, 3.0, 2.6, 2.6, 3.6, 6.1,
        10.5, 13.8, 16.8, 15.8, 14.9, 14.3, 12.4, 7.9, 4.3, 0.5,
    ]),
)
# fmt: on
_MIDDLE = slice(2, 19)  # the critical bands from 300 to 6400 Hz
_OCTAVES = slice(2, None, 3)

PROCEDURES = {
    "third_octave": _THIRD_OCTAVE,
    "critical": _CRITICAL,
    "equal": BandTable(
        "by_edges",
        centres_hz=_CRITICAL.centres_hz[_MIDDLE],
        edges_hz=_CRITICAL.edges_hz[_MIDDLE.start : _MIDDLE.stop + 1],
        importance=np.full(17, 0.0588),
        normal_speech_db=_CRITICAL.normal_speech_db[_MIDDLE],
        internal_noise_db=_CRITICAL.internal_noise_db[_MIDDLE],
        eardrum_gain_db=_CRITICAL.eardrum_gain_db[_MIDDLE],
    ),
    "octave": BandTable(
        "none",
        centres_hz=_THIRD_OCTAVE.centres_hz[_OCTAVES],
        edges_hz=10 ** (np.arange(22.5, 41, 3) / 10),
        importance=np.array([0.0617, 0.1671, 0.2373, 0.2648, 0.2142, 0.0549]),
        normal_speech_db=_THIRD_OCTAVE.normal_speech_db[_OCTAVES],
        internal_noise_db=_THIRD_OCTAVE.internal_noise_db[_OCTAVES],
        eardrum_gain_db=_THIRD_OCTAVE.eardrum_gain_db[_OCTAVES],
    ),
}
DEFAULT_PROCEDURE = "third_octave"


def procedure_named(name: str) -> BandTable:
    key = name.casefold().replace("-", "_")
    if key not in PROCEDURES:
        raise EarbenchError(f"There is no SII procedure '{name}'. {suggest(key, PROCEDURES)}")
    return PROCEDURES[key]
