"""From a caller's array to what enters the cochlea: checks, the model's rate, NAL-R and the middle ear.

The filters are designed here because loading scipy.signal takes as long as scoring a dozen sentences.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from earbench.errors import EarbenchError
from earbench.evaluation.auditory import kernels
from earbench.evaluation.auditory.ear import AUDIOMETRIC_HZ, RATE_HZ, Floats
from earbench.evaluation.pairs import check_duration, check_sound
from earbench.stimuli.audiogram import Audiogram
from earbench.stimuli.processors.nal import FREQUENCIES_HZ, NalR
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples, Signal, db_spl_of

LONGEST_KEPT = 18 * RATE_HZ

_RATES_HZ = (8000, 384_000)
_HIGHEST_PEAK_DB_SPL = 180
_SPEECH_BAND_HZ = 10_500
_ONSET_RE_PEAK = 0.001
_NAL_R_ORDER = 140
_DESIGN_BINS = 513
_OFFSET = 1e-4  # -80 dB SPL, so that in digital silence no filter decays into slow subnormal numbers
_SETTLING = RATE_HZ // 50  # after which the middle ear has forgotten how it was started
_TAPS_AT_ONCE = 16  # a filter is padded to a multiple, which the compiled loop takes fastest


class Sound:
    """Samples at the model's rate. Short sound is kept; long sound is made from its source whenever it is read."""

    def __init__(self, sample_count: int, make: Callable[[int, int], Floats]) -> None:
        self.sample_count, self._make = sample_count, make
        if sample_count <= LONGEST_KEPT:
            whole = make(0, sample_count)
            self._make = lambda start, stop: whole[start:stop]

    def excerpt(self, start: int, stop: int, less: float = 0.0) -> Floats:
        """The samples, less a constant. Outside the sound lies silence."""
        samples = np.zeros(stop - start, np.float32)
        first, last = max(start, 0), min(stop, self.sample_count)
        if first < last:
            samples[first - start : last - start] = self._make(first, last) - np.float32(less)
        return samples

    def part(self, first: int, last: int) -> "Sound":
        return Sound(last - first, lambda start, stop: self.excerpt(first + start, first + stop))

    def pieces(self) -> Iterator[Floats]:
        for start in range(0, self.sample_count, LONGEST_KEPT):
            yield self._make(start, min(start + LONGEST_KEPT, self.sample_count))


def checked(pascals: ArrayLike | Signal, rate_hz: int, what: str) -> Signal:
    """Refuse what is not one ear's sound. A `Signal` is not copied."""
    given = pascals.pascals.squeeze() if isinstance(pascals, Signal) else pascals
    if np.ndim(given) != 1:
        raise EarbenchError(
            f"{what} has the shape {np.shape(given)}. Give one ear's samples, as a one-dimensional array."
        )
    if not _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1] or rate_hz != int(rate_hz):
        raise EarbenchError(
            f"{what} has the sample rate {rate_hz} Hz. Give a whole number from {_RATES_HZ[0]} to {_RATES_HZ[1]}."
        )
    sound = pascals if isinstance(pascals, Signal) else Signal(pascals, rate_hz)
    if sound.rate_hz != rate_hz:
        raise EarbenchError(f"{what} is at {sound.rate_hz} Hz, not at {rate_hz} Hz. Give its own rate.")
    check_duration(sound, what)
    check_sound(sound, what)
    peak_db_spl = db_spl_of(max(sound.pascals.max(), -sound.pascals.min()))
    if peak_db_spl > _HIGHEST_PEAK_DB_SPL:
        raise EarbenchError(
            f"{what} peaks at {peak_db_spl:.0f} dB SPL, which no ear is given. Check its calibration: "
            "samples must be in pascals."
        )
    return sound


def at_model_rate(signal: Signal) -> Sound:
    """Convert as the model does, whose top bands see the filter's skirt, and keep the level of the speech band."""
    given, rate_hz = signal.pascals[0], signal.rate_hz
    phases, step, lead = _polyphase(rate_hz)

    def convert(start: int, stop: int) -> Floats:
        first, phase = divmod(start * step - lead, len(phases))
        padded = np.zeros((stop - start) * step // len(phases) + phases.shape[1] + 1, np.float32)
        part = given[max(first, 0) : first + len(padded)]
        padded[max(-first, 0) :][: len(part)] = part / REFERENCE_PASCALS
        converted = np.empty(stop - start, np.float32)
        kernels.convolve(padded, phases, step, phase, converted)
        return converted

    sound = Sound(-(-len(given) * RATE_HZ // rate_hz), convert)
    pieces = (given[at : at + LONGEST_KEPT] / REFERENCE_PASCALS for at in range(0, len(given), LONGEST_KEPT))
    bands = [_speech_band(hz) if rate_hz > RATE_HZ else np.empty((0, 6)) for hz in (rate_hz, RATE_HZ)]
    gain = math.sqrt(_mean_square(pieces, bands[0]) / _mean_square(sound.pieces(), bands[1]))
    return Sound(sound.sample_count, lambda start, stop: gain * sound.excerpt(start, stop))


@lru_cache(4)
def _polyphase(rate_hz: int) -> tuple[Floats, int, int]:
    """The default filter of `resample` in MATLAB and SciPy, as `kernels.convolve` takes it, and how early it starts."""
    common = math.gcd(RATE_HZ, rate_hz)
    up, down = RATE_HZ // common, rate_hz // common
    half = 10 * max(up, down)
    low_pass = np.sinc(np.arange(-half, half + 1) / max(up, down)) * np.kaiser(2 * half + 1, 5)
    width = _TAPS_AT_ONCE * math.ceil((2 * half / up + 2) / _TAPS_AT_ONCE)
    places = up * np.arange(width) - np.arange(up)[:, None]
    return (
        np.pad(low_pass * up / low_pass.sum(), 1).astype(np.float32).take(places + 1, mode="clip"),
        down,
        half,
    )


def _sections(analogue: list[list[float]], corner_hz: float, rate_hz: int) -> Samples:
    """The bilinear transform. A row has the factors of s², s and 1 above and then below; s = j at the corner."""
    k = math.tan(math.pi * corner_hz / rate_hz)
    digital = (np.reshape(analogue, (-1, 3)) @ [[1, -2, 1], [k, 0, -k], [k * k, 2 * k * k, k * k]]).reshape(
        -1, 6
    )
    return digital / digital[:, 3:4]


@lru_cache(4)
def _speech_band(rate_hz: int) -> Samples:
    """A Chebyshev low-pass of type II and order 7, whose stop band is 30 dB down."""
    spread, angles = math.asinh(math.sqrt(10**3 - 1)) / 7, np.pi * np.array([1, 3, 5]) / 14
    damping, pitch = math.sinh(spread) * np.sin(angles), math.cosh(spread) * np.cos(angles)
    pairs = [
        [math.cos(a) ** 2, 0, 1, d * d + p * p, 2 * d, 1]
        for a, d, p in zip(angles, damping, pitch, strict=True)
    ]
    return _sections([*pairs, [0, 0, 1, 0, math.sinh(spread), 1]], _SPEECH_BAND_HZ, rate_hz)


def _filtered(samples: np.ndarray, sections: Samples) -> Samples:
    filtered = np.add(samples, _OFFSET, dtype=float)
    kernels.filter_in_place(filtered, sections)
    return filtered


def _mean_square(pieces: Iterable[np.ndarray], sections: Samples) -> float:
    energy, count = np.sum(
        [(np.square(_filtered(piece, sections)).sum(), len(piece)) for piece in pieces], axis=0
    )
    return energy / count


def sounding(sound: Sound) -> tuple[int, int]:
    """Where the silence at the start ends, and where that at the end begins."""
    peaks = np.array([np.abs(piece).max() for piece in sound.pieces()])
    threshold = _ONSET_RE_PEAK * peaks.max()
    first, last = (
        start
        + np.flatnonzero(
            np.abs(sound.excerpt(start, min(start + LONGEST_KEPT, sound.sample_count))) > threshold
        )
        for start in LONGEST_KEPT * np.flatnonzero(peaks > threshold)[[0, -1]]
    )
    return int(first[0]), int(last[-1]) + 1


class _ModelNalR(NalR):
    """The model's NAL-R has NAL-RP's extra gain for severe losses, but not its tilt for profound ones."""

    def _correction_db(self, audiogram: Audiogram) -> Samples:
        severity_db = max(audiogram.at((500, 1000, 2000)).sum() - 180, 0)
        return np.full(len(FREQUENCIES_HZ), (0.116 - 0.05) * severity_db)


def with_nal_r(sound: Sound, audiogram: Audiogram) -> Sound:
    """Amplify by the prescription. As in the model, the result comes half the filter's length early."""
    # As in a fitting, no response counts as the worst measured threshold.
    worst_db_hl = max(audiogram.thresholds_db_hl, default=0)
    thresholds = audiogram.at(AUDIOMETRIC_HZ, no_response_db_hl=worst_db_hl)
    prescribed_db = _ModelNalR().gains_db(Audiogram(AUDIOMETRIC_HZ, tuple(thresholds)))
    gains_db = prescribed_db[np.isin(FREQUENCIES_HZ, AUDIOMETRIC_HZ)] * (thresholds.max() > 0)
    taps = np.pad(_linear_phase_filter(gains_db), (0, -(_NAL_R_ORDER + 1) % _TAPS_AT_ONCE)).astype(np.float32)

    def amplify(start: int, stop: int) -> Floats:
        amplified = np.empty(stop - start, np.float32)
        kernels.convolve(sound.excerpt(start, stop + len(taps)), taps[None], 1, 0, amplified)
        return amplified

    return Sound(sound.sample_count, amplify)


def _linear_phase_filter(gains_db: Samples) -> Samples:
    """Each point of the curve holds for the two bins beside it, as in MATLAB's fir2: HASQI shows the difference."""
    points = np.linspace(0, 1, _NAL_R_ORDER + 1)
    gains = 10 ** (np.interp(points * RATE_HZ / 2, AUDIOMETRIC_HZ, gains_db) / 20)
    bins = (np.floor(points * _DESIGN_BINS)[:, None] + (-1, 0)).ravel()
    curve = np.interp(np.arange(_DESIGN_BINS), bins, gains.repeat(2))
    response = np.roll(np.fft.irfft(curve), _NAL_R_ORDER // 2)
    return response[: _NAL_R_ORDER + 1] * np.hamming(_NAL_R_ORDER + 1)


# Butterworth filters: a first-order low-pass, and a second-order high-pass.
_MIDDLE_EAR = np.vstack(
    [_sections([[0, 0, 1, 0, 1, 1]], 5000, RATE_HZ), _sections([[1, 0, 0, 1, math.sqrt(2), 1]], 350, RATE_HZ)]
)


def through_middle_ear(sound: Sound) -> Sound:
    def transmit(start: int, stop: int) -> Floats:
        filtered = _filtered(sound.excerpt(start - _SETTLING, stop), _MIDDLE_EAR)
        return (filtered[_SETTLING:] + _OFFSET).astype(np.float32)

    return Sound(sound.sample_count, transmit)
