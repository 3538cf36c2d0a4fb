"""From a caller's array to what enters the cochlea: checks, the model's rate, NAL-R and the middle ear."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.evaluation.auditory.ear import AUDIOMETRIC_HZ, RATE_HZ, Floats
from earbench.evaluation.pairs import check_duration, check_sound
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.processors.nal import FREQUENCIES_HZ, NalR
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples, Signal, db_spl_of

_RATES_HZ = (8000, 384_000)
_HIGHEST_PEAK_DB_SPL = 180
_SPEECH_BAND_HZ = 10_500
_ONSET_RE_PEAK = 0.001
_NAL_R_ORDER = 140
_DESIGN_BINS = 513
_MIDDLE_EAR = np.vstack(
    [
        scipy.signal.butter(1, 5000, fs=RATE_HZ, output="sos"),
        scipy.signal.butter(2, 350, "highpass", fs=RATE_HZ, output="sos"),
    ]
)
_OFFSET = 1e-4  # -80 dB SPL, so that in digital silence no filter decays into slow subnormal numbers


def checked(pascals: ArrayLike, rate_hz: int, what: str) -> Signal:
    """Refuse what is not one ear's sound."""
    if np.ndim(pascals) != 1:
        raise EarbenchError(
            f"{what} has the shape {np.shape(pascals)}. Give one ear's samples, as a one-dimensional array."
        )
    if not _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1] or rate_hz != int(rate_hz):
        raise EarbenchError(
            f"{what} has the sample rate {rate_hz} Hz. Give a whole number from {_RATES_HZ[0]} to {_RATES_HZ[1]}."
        )
    sound = Signal(pascals, rate_hz)
    check_duration(sound, what)
    check_sound(sound, what)
    peak_db_spl = db_spl_of(np.abs(sound.pascals).max())
    if peak_db_spl > _HIGHEST_PEAK_DB_SPL:
        raise EarbenchError(
            f"{what} peaks at {peak_db_spl:.0f} dB SPL, which no ear is given. Check its calibration: "
            "samples must be in pascals."
        )
    return sound


def at_model_rate(sound: Signal) -> Samples:
    """Convert as the model does, whose top bands see the filter's skirt, and keep the level of the speech band."""
    given = sound.pascals[0] / REFERENCE_PASCALS
    if sound.rate_hz == RATE_HZ:
        return given
    converted = scipy.signal.resample_poly(given, RATE_HZ, sound.rate_hz)
    if sound.rate_hz < RATE_HZ:
        return converted * (_rms(given) / _rms(converted))
    return converted * (_speech_band_rms(given, sound.rate_hz) / _speech_band_rms(converted, RATE_HZ))


def _rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(samples**2)))


def _speech_band_rms(samples: Samples, rate_hz: int) -> float:
    return _rms(
        scipy.signal.sosfilt(scipy.signal.cheby2(7, 30, _SPEECH_BAND_HZ, fs=rate_hz, output="sos"), samples)
    )


def sounding(samples: Samples) -> slice:
    """The samples between the silence at the start and that at the end."""
    magnitudes = np.abs(samples)
    heard = magnitudes > _ONSET_RE_PEAK * magnitudes.max()
    return slice(int(heard.argmax()), len(heard) - int(heard[::-1].argmax()))


class _ModelNalR(NalR):
    """The model's NAL-R has NAL-RP's extra gain for severe losses, but not its tilt for profound ones."""

    def _correction_db(self, audiogram: Audiogram) -> Samples:
        severity_db = max(audiogram.at((500, 1000, 2000)).sum() - 180, 0)
        return np.full(len(FREQUENCIES_HZ), (0.116 - 0.05) * severity_db)


def with_nal_r(samples: Samples, audiogram: Audiogram) -> Samples:
    """Amplify by the prescription. As in the model, the result comes half the filter's length early."""
    # As in a fitting, no response counts as the worst measured threshold.
    worst_db_hl = max(audiogram.thresholds_db_hl, default=0)
    thresholds = audiogram.at(AUDIOMETRIC_HZ, no_response_db_hl=worst_db_hl)
    prescribed_db = _ModelNalR().gains_db(Audiogram(AUDIOMETRIC_HZ, tuple(thresholds)))
    gains_db = prescribed_db[np.isin(FREQUENCIES_HZ, AUDIOMETRIC_HZ)] * (thresholds.max() > 0)
    return np.convolve(samples, _linear_phase_filter(gains_db))[_NAL_R_ORDER:]


def _linear_phase_filter(gains_db: Samples) -> Samples:
    """Each point of the curve holds for the two bins beside it, as in MATLAB's fir2: HASQI shows the difference."""
    points = np.linspace(0, 1, _NAL_R_ORDER + 1)
    gains = 10 ** (np.interp(points * RATE_HZ / 2, AUDIOMETRIC_HZ, gains_db) / 20)
    bins = (np.floor(points * _DESIGN_BINS)[:, None] + (-1, 0)).ravel()
    curve = np.interp(np.arange(_DESIGN_BINS), bins, gains.repeat(2))
    return scipy.signal.firwin2(_NAL_R_ORDER + 1, np.linspace(0, 1, _DESIGN_BINS), curve, nfreqs=_DESIGN_BINS)


def through_middle_ear(samples: Samples) -> Floats:
    return (scipy.signal.sosfilt(_MIDDLE_EAR, samples + _OFFSET) + _OFFSET).astype(np.float32)
