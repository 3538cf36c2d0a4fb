"""From an array's channels to loudspeakers, by regularised inverse filtering (Kirkeby et al. 1998)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy

from earbench.files import digest_of
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.directions import Direction, ring_deg, sphere_deg, unit_vectors
from earbench.stimuli.spatial.filters import Filters
from earbench.stimuli.spatial.heads import RADIUS_M, Head, Sphere, lead_samples, on_rigid_sphere
from earbench.stimuli.spatial.microphone_arrays import Array
from earbench.stimuli.spatial.receivers import MICROPHONES
from earbench.stimuli.spatial.sofa import TRANSPARENT_HZ, MeasuredHead
from earbench.stimuli.spatial.sofa_file import SofaFile, first_arrival

DEFAULT_REGULARISATION = 1e-3
FEWEST_LOUDSPEAKERS = 4
HOLDS_DB = -10.0
"""A field holds while the waveform's error at the head lies this far below the true sound."""

_MODELLED_S, _MEASURED_S = 0.032, 0.256  # the filters' lengths
_MOST_EQUALISATION_DB = 24
_MOST_BOOST_DB = 12  # where the measured loudspeakers are weak
_CALIBRATED_HZ = (707, 1414)  # the octave in which a rig's loudspeakers have their nominal level
_BINS_AT_ONCE = 64
_HORIZON, _ALL_ROUND = [azimuth_deg + 1.5 for azimuth_deg in ring_deg(41)], sphere_deg(150)
# As in a room, half of the power comes from ear height.
_SHARES = np.concatenate([np.full(len(each), 0.5 / len(each)) for each in (_HORIZON, _ALL_ROUND)])
_JUDGED_HZ = 1000 * 2 ** (np.arange(-40, 37) / 12)


def regularised_inverse(
    responses: np.ndarray, regularisation: float, least: Samples | float = 0.0
) -> np.ndarray:
    """Return (H* H + beta I)^-1 H* for each matrix H of (frequencies, channels, loudspeakers).

    Beta is `regularisation` times the largest squared singular value, plus what that falls short of `least`.
    """
    adjoint = responses.conj().swapaxes(1, 2)
    is_wide = responses.shape[1] < responses.shape[2]  # Then H* (H H* + beta I)^-1 is the same, and quicker.
    gram = responses @ adjoint if is_wide else adjoint @ responses
    largest = np.linalg.eigvalsh(gram)[:, -1]
    beta = regularisation * largest + np.maximum(least - largest, 0)
    inverse = np.linalg.inv(gram + beta[:, None, None] * np.eye(gram.shape[1]))
    return adjoint @ inverse if is_wide else inverse @ adjoint


@dataclass(frozen=True)
class Reproduction:
    """How a field that `array` recorded is played, turned to the left by `turn_deg`.

    Without `measured` responses from the loudspeakers to the array, they are ideal sources of plane waves.
    """

    array: Array
    loudspeakers: tuple[Direction, ...]
    regularisation: float = DEFAULT_REGULARISATION
    turn_deg: float = 0.0
    measured: SofaFile | None = None

    def to_centre(self, rate_hz: int) -> Filters:
        """To the pressure that the field had where the array stood."""
        return _to_centre(self.array, rate_hz)

    def to_loudspeakers(self, rate_hz: int) -> Filters:
        return _measured(self, rate_hz)[0] if self.measured else _modelled(self, rate_hz)[0]

    def to_head(self, head: Head, rate_hz: int) -> Filters:
        return _to_head(self if self.shares_rig_with(head) else replace(self, measured=None), head, rate_hz)

    def shares_rig_with(self, head: Head) -> bool:
        """Measured filters undo their rig's loudspeakers and room, so they suit only a head that has both."""
        room = self.measured and self.measured.room
        return bool(room) and isinstance(head, MeasuredHead) and head.file.room == room

    def errors_db(self, frequencies_hz: Samples) -> tuple[Samples, Samples]:
        """The waveform's error at the spherical head's microphones, for sound from ear height and from all around."""
        horizon: list[float] = []
        all_round: list[float] = []
        for _, _, true, heard in _simulated(self, frequencies_hz):
            error, power = (np.sum(np.abs(part) ** 2, axis=1) for part in (heard - true, true))
            for errors, chosen in ((horizon, slice(len(_HORIZON))), (all_round, slice(len(_HORIZON), None))):
                errors += list(10 * np.log10(error[:, chosen].sum(axis=1) / power[:, chosen].sum(axis=1)))
        return np.array(horizon), np.array(all_round)

    def holds_up_to_hz(self) -> tuple[float, float]:
        """For sound from ear height and from all around, rounded down to two digits; 0 if not even at 100 Hz."""
        horizon, all_round = map(_last_holding_hz, self.errors_db(_JUDGED_HZ))
        return horizon, all_round

    def describe(self, head: Head | None) -> str:
        """For a report, from "recorded with" on. `head` is what computed conditions heard."""
        through = (
            f"the measured responses in {self.measured.path.name}" if self.measured else "modelled responses"
        )
        if self.measured and head and not self.shares_rig_with(head):
            through += (
                " for real devices, and of modelled ones for the head, which was not measured on that rig"
            )
        turned = f", turned by {self.turn_deg:g}°" if self.turn_deg else ""
        horizon, all_round = (f"up to {hz:g} Hz" if hz else "at no frequency" for hz in self.holds_up_to_hz())
        return (
            f"recorded with {self.array.describe()}{turned}, and rendered to {len(self.loudspeakers)} loudspeakers "
            f"by inverse filtering of {through} (regularisation {self.regularisation:g}). At the microphones of a "
            f"spherical head amid ideal loudspeakers, it holds {horizon} for sound from ear height, and {all_round} "
            f"for sound from all around (the waveform’s error is at most −{-HOLDS_DB:g} dB). Above that, only its "
            "average level is kept."
            + " A real rig can only lower these limits."
            * bool(self.measured or not head)
        )

    def fingerprint(self) -> str:
        measured = self.measured and digest_of(self.measured.path)
        return f"{self.array} {self.loudspeakers} {self.regularisation} {self.turn_deg} {measured}"


def _last_holding_hz(errors_db: Samples) -> float:
    holding = int(np.cumprod(errors_db <= HOLDS_DB).sum())
    if not holding:
        return 0.0
    step_hz = 10 ** np.floor(np.log10(_JUDGED_HZ[holding - 1]) - 1)
    return float(_JUDGED_HZ[holding - 1] // step_hz * step_hz)


def _pieces(count: int) -> Iterator[slice]:
    return (slice(first, first + _BINS_AT_ONCE) for first in range(0, count, _BINS_AT_ONCE))


def _weighted_inverse(
    array: Array,
    responses: np.ndarray,
    frequencies_hz: Samples,
    regularisation: float,
    least: Samples | float = 0.0,
) -> np.ndarray:
    weights = array.weights(frequencies_hz)
    return regularised_inverse(weights[..., None] * responses, regularisation, least) * weights[:, None]


def _power(responses: np.ndarray) -> Samples:
    return np.sum(np.abs(responses) ** 2, axis=1) @ _SHARES


def _simulated(
    reproduction: Reproduction, frequencies_hz: Samples
) -> Iterator[tuple[np.ndarray, Samples, np.ndarray, np.ndarray]]:
    """By a few frequencies at a time: the filters, their equaliser, and plane waves at the head, true and as played.

    Where the waveform is lost, the level is off by up to 20 dB. The equaliser restores it on average.
    """
    array, places = reproduction.array, Sphere().places()[: len(MICROPHONES)]
    directions, count = [*reproduction.loudspeakers, *_HORIZON, *_ALL_ROUND], len(reproduction.loudspeakers)
    at_array = array.responses(unit_vectors(directions, -reproduction.turn_deg))
    at_head = on_rigid_sphere(RADIUS_M, places, unit_vectors(directions))
    for piece in _pieces(len(frequencies_hz)):
        part_hz = frequencies_hz[piece]
        (calibration, recorded), (played, true) = (
            np.split(at(part_hz), [count], 2) for at in (at_array, at_head)
        )
        inverse = _weighted_inverse(array, calibration, part_hz, reproduction.regularisation)
        heard = played @ inverse @ recorded
        gains = np.minimum(np.sqrt(_power(true) / _power(heard)), 10 ** (_MOST_EQUALISATION_DB / 20))
        yield inverse * gains[:, None, None], gains, true, heard * gains[:, None, None]


def _frequencies_hz(length_s: float, rate_hz: int) -> Samples:
    return scipy.fft.rfftfreq(2 * round(length_s * rate_hz / 2), 1 / rate_hz)


def _as_filters(spectra: np.ndarray) -> Filters:
    """From (frequencies, outputs, inputs). Half their length makes them causal."""
    taps = scipy.fft.irfft(spectra.astype(np.complex64).T)
    length = taps.shape[2]
    window = scipy.signal.windows.tukey(length, 0.25, sym=False).astype(np.float32)
    return Filters(np.roll(taps, length // 2, axis=2) * window, length // 2)


@lru_cache(maxsize=16)
def _modelled(reproduction: Reproduction, rate_hz: int) -> tuple[Filters, Samples]:
    parts = [part[:2] for part in _simulated(reproduction, _frequencies_hz(_MODELLED_S, rate_hz))]
    spectra, gains = map(np.concatenate, zip(*parts, strict=True))
    return _as_filters(spectra), gains


@lru_cache(maxsize=16)
def _to_centre(array: Array, rate_hz: int) -> Filters:
    """The sum of plane waves from all around that would explain the recording."""
    frequencies_hz, spectra = _frequencies_hz(_MODELLED_S, rate_hz), []
    at_array = array.responses(unit_vectors([*_HORIZON, *_ALL_ROUND]))
    for piece in _pieces(len(frequencies_hz)):
        recorded = at_array(frequencies_hz[piece])
        waves = _weighted_inverse(array, recorded, frequencies_hz[piece], DEFAULT_REGULARISATION)
        total = waves.sum(axis=1, keepdims=True)
        spectra.append(total / np.sqrt(_power(total @ recorded))[:, None, None])
    return _as_filters(np.concatenate(spectra))


@lru_cache(maxsize=4)
def _measured(reproduction: Reproduction, rate_hz: int) -> tuple[Filters, float]:
    """The filters, and the rig's gain in the band where a measured head is given a gain of 1."""
    array, file = reproduction.array, reproduction.measured
    assert file is not None
    taps = file.responses(reproduction.loudspeakers, rate_hz)
    frequencies_hz, lead = _frequencies_hz(_MEASURED_S, rate_hz), lead_samples(rate_hz)
    length = len(frequencies_hz) - 1  # half the filters', which leaves them room
    start = min(map(first_arrival, taps)) - lead
    taps = taps[..., start : start + length]
    taps = taps * scipy.signal.windows.tukey(2 * length, 0.25)[length:][: taps.shape[2]]
    spectra = scipy.fft.rfft(taps.astype(np.float32), 2 * length).T
    spectra *= np.exp(2j * np.pi * frequencies_hz * lead / rate_hz)[:, None, None]
    model = array.responses(unit_vectors(reproduction.loudspeakers))

    def gain_in(edges_hz: tuple[int, int]) -> float:
        band = slice(*np.searchsorted(frequencies_hz, edges_hz))
        return float(np.linalg.norm(spectra[band]) / np.linalg.norm(model(frequencies_hz[band])))

    spectra /= gain_in(_CALIBRATED_HZ)
    coarse_hz = _frequencies_hz(_MODELLED_S, rate_hz)
    nominal = np.linalg.norm(array.weights(coarse_hz)[..., None] * model(coarse_hz), 2, axis=(1, 2)) ** 2
    least = np.interp(frequencies_hz, coarse_hz, nominal) * 10 ** (-_MOST_BOOST_DB / 10)
    gains = np.interp(frequencies_hz, coarse_hz, _modelled(replace(reproduction, measured=None), rate_hz)[1])
    inverses = [
        _weighted_inverse(
            array, spectra[piece], frequencies_hz[piece], reproduction.regularisation, least[piece]
        )
        * gains[piece, None, None]
        for piece in _pieces(len(frequencies_hz))
    ]
    return _as_filters(np.concatenate(inverses)), gain_in(TRANSPARENT_HZ)


@lru_cache(maxsize=16)
def _to_head(reproduction: Reproduction, head: Head, rate_hz: int) -> Filters:
    gain = _measured(reproduction, rate_hz)[1] if reproduction.measured else 1.0
    onward = Filters(gain * head.impulse_responses(reproduction.loudspeakers, rate_hz), lead_samples(rate_hz))
    return reproduction.to_loudspeakers(rate_hz).then(onward)
