"""What a head does to sound from each direction, and the built-in head: a rigid sphere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import scipy

from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.directions import Direction, unit_vectors
from earbench.stimuli.spatial.receivers import RECEIVERS

SOUND_M_PER_S = 343.0
DEFAULT_SPACING_MM = 12.0
RADIUS_M = 0.0875

_LEAD_S = 0.004
_EAR_AZIMUTH_DEG = 100
_MICROPHONE_ELEVATION_DEG = 15


def lead_samples(rate_hz: int) -> int:
    """The tap of every head's impulse responses at which a sound passes the centre."""
    return round(_LEAD_S * rate_hz)


class Head(Protocol):
    """Small and hashable. Azimuths are in degrees: 0 is ahead and 90 is left."""

    @property
    def receivers(self) -> tuple[str, ...]: ...

    @property
    def horizon_deg(self) -> tuple[float, ...]:
        """Directions that it has, to stand for sound from all around."""
        ...

    def nearest_deg(self, azimuth_deg: float) -> float:
        """The nearest direction that it has."""
        ...

    def impulse_responses(self, directions: Sequence[Direction], rate_hz: int) -> Samples:
        """Of shape (directions, receivers, taps), against the centre with the head absent."""
        ...

    def describe(self) -> str: ...

    def fingerprint(self) -> str: ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Sphere:
    """A rigid sphere in plane waves, with a horizontal pair of microphones above each ear."""

    spacing_mm: float = DEFAULT_SPACING_MM

    receivers = RECEIVERS
    horizon_deg = tuple(map(float, range(0, 360, 5)))

    def nearest_deg(self, azimuth_deg: float) -> float:
        return azimuth_deg

    def impulse_responses(self, directions: Sequence[Direction], rate_hz: int) -> Samples:
        cosines = unit_vectors(directions) @ self.places().T
        modes = _modal_responses(rate_hz)
        return scipy.special.eval_legendre(np.arange(len(modes)), np.clip(cosines, -1, 1)[..., None]) @ modes

    def describe(self) -> str:
        return f"a rigid sphere with microphones {self.spacing_mm:g} mm apart"

    def fingerprint(self) -> str:
        return f"sphere {self.spacing_mm:g}"

    def places(self) -> Samples:
        """The receivers' directions from the centre."""
        circle_m = RADIUS_M * np.cos(np.radians(_MICROPHONE_ELEVATION_DEG))
        half_deg = np.degrees(np.arcsin(self.spacing_mm / 2000 / circle_m))
        pair_deg = _EAR_AZIMUTH_DEG + np.array([-half_deg, half_deg])
        microphones = [(azimuth, _MICROPHONE_ELEVATION_DEG) for azimuth in np.r_[pair_deg, -pair_deg]]
        return unit_vectors([*microphones, _EAR_AZIMUTH_DEG, -_EAR_AZIMUTH_DEG])


def rigid_sphere_modes(frequencies_hz: Samples, radius_m: float, least_orders: int = 0) -> np.ndarray:
    """The terms of Rayleigh's series (Duda and Martens 1998), as (orders, frequencies)."""
    size = 2 * np.pi * np.maximum(frequencies_hz, 1e-3) * radius_m / SOUND_M_PER_S
    needed = size + 6 * np.cbrt(size) + 6  # Higher orders add nothing, and overflow.
    orders = np.arange(max(int(needed.max()), least_orders))[:, None]
    safe = np.minimum(orders, needed.astype(int))
    hankel_slope = scipy.special.spherical_jn(safe, size, derivative=True) - 1j * scipy.special.spherical_yn(
        safe, size, derivative=True
    )
    return np.where(orders <= needed, (2 * orders + 1) * 1j ** (orders - 1) / (size**2 * hankel_slope), 0)


def on_rigid_sphere(radius_m: float, places: Samples, sources: Samples) -> Callable[[Samples], np.ndarray]:
    """From frequencies to the pressure that plane waves of 1 Pa make on it, as (frequencies, places, sources)."""
    cosines = np.clip(places @ sources.T, -1, 1)
    patterns: list[Samples] = []

    def responses(frequencies_hz: Samples) -> np.ndarray:
        modes = rigid_sphere_modes(frequencies_hz, radius_m)
        patterns.extend(
            scipy.special.eval_legendre(order, cosines) for order in range(len(patterns), len(modes))
        )
        return np.tensordot(modes.T, patterns[: len(modes)], 1)

    return responses


@lru_cache(maxsize=8)
def _modal_responses(rate_hz: int) -> Samples:
    """The impulse response of each of the head's modes, as (orders, taps)."""
    lead = lead_samples(rate_hz)
    length = 8 * lead
    terms = rigid_sphere_modes(scipy.fft.rfftfreq(length, 1 / rate_hz)[1:], RADIUS_M)
    responses = scipy.fft.irfft(np.c_[np.arange(len(terms)) == 0, terms], length)
    return np.roll(responses, lead, axis=1)[:, : 2 * lead] * scipy.signal.windows.tukey(
        2 * lead, 0.5, sym=False
    )
