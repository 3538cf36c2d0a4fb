"""What the channels of a recorded sound field hold: Ambisonic signals, or capsules on a rigid sphere."""

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial, isqrt
from pathlib import Path

import numpy as np
import scipy

from earbench.errors import EarbenchError
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.directions import Direction, unit_vectors
from earbench.stimuli.spatial.heads import RADIUS_M, on_rigid_sphere, rigid_sphere_modes

AMBISONIC_FORMATS = {"ambix": "AmbiX", "n3d": "N3D", "fuma": "FuMa"}
CAPSULE_COUNTS = range(4, 129)
_HIGHEST_ORDER = 7
# Furse and Malham's channels, W X Y Z R S T U V K L M N O P Q, by their ACN. Each but W has a peak of 1.
_FUMA_CHANNELS = (0, 3, 1, 2, 6, 7, 5, 8, 4, 12, 13, 11, 14, 10, 15, 9)
_FUMA_GAINS = np.sqrt([1 / 2, 1, 1, 1, 1, *[4 / 3] * 4, 1, *[45 / 32] * 2, *[9 / 5] * 2, *[8 / 5] * 2])

Responses = Callable[[Samples], np.ndarray]
"""From frequencies in Hz to what plane waves of 1 Pa give, as (frequencies, channels, directions)."""


def ambix_gains(order: int, vectors: Samples) -> Samples:
    """Real spherical harmonics in ACN order with SN3D weights, as (channels, directions)."""
    azimuths, rows = np.arctan2(vectors[:, 1], vectors[:, 0]), []
    for n in range(order + 1):
        for m in range(-n, n + 1):
            weight = (-1) ** m * np.sqrt((2 if m else 1) * factorial(n - abs(m)) / factorial(n + abs(m)))
            around = np.sin(-m * azimuths) if m < 0 else np.cos(m * azimuths)
            rows.append(weight * scipy.special.lpmv(abs(m), n, vectors[:, 2]) * around)
    return np.array(rows)


@dataclass(frozen=True)
class Ambisonics:
    format: str
    channel_count: int

    def check(self, name: str) -> None:
        highest = 3 if self.format == "fuma" else _HIGHEST_ORDER
        counts = [(order + 1) ** 2 for order in range(1, highest + 1)]
        if self.channel_count not in counts:
            raise EarbenchError(
                f"{name} has {self.channel_count} channels, but {AMBISONIC_FORMATS[self.format]} has "
                f"{', '.join(map(str, counts[:-1]))} or {counts[-1]}. Check the format, and that the file is whole."
            )

    @property
    def order(self) -> int:
        return isqrt(self.channel_count) - 1

    @property
    def orders(self) -> np.ndarray:
        """Of each channel."""
        return np.sqrt(np.arange(self.channel_count)).astype(int)

    @property
    def gains(self) -> Samples:
        """Of each channel, over the same harmonic in AmbiX."""
        if self.format == "fuma":
            return _FUMA_GAINS[: self.channel_count]
        return np.sqrt(2 * self.orders + 1) if self.format == "n3d" else np.ones(self.channel_count)

    def responses(self, vectors: Samples) -> Responses:
        harmonics = ambix_gains(self.order, vectors)
        if self.format == "fuma":
            harmonics = harmonics[list(_FUMA_CHANNELS[: self.channel_count])]
        harmonics = harmonics * self.gains[:, None]
        return lambda frequencies_hz: np.broadcast_to(harmonics, (len(frequencies_hz), *harmonics.shape))

    def weights(self, frequencies_hz: Samples) -> Samples:
        """How much each channel counts on the surface of a head, as (frequencies, channels).

        Unweighted, a ring would give up the pressure itself to match harmonics that it cannot make.
        """
        modes = np.abs(rigid_sphere_modes(frequencies_hz, RADIUS_M, self.order + 1)).T
        return modes[:, self.orders] / np.sqrt(2 * self.orders + 1) / self.gains

    def describe(self) -> str:
        return f"Ambisonics of order {self.order} ({AMBISONIC_FORMATS[self.format]})"


@dataclass(frozen=True)
class Capsules:
    """Pressure microphones on a rigid sphere, in the order of the file's channels."""

    directions: tuple[Direction, ...]
    radius_mm: float

    @classmethod
    def from_table(cls, path: Path, radius_mm: float) -> "Capsules":
        from earbench.tables import find_column, numbers, optional_column, read_table

        table = read_table(path, expect=("azimuth_deg", "elevation_deg"))
        azimuths, elevations = (
            numbers(table, find_column(table, f"{angle}_deg", angle)).to_numpy(float)
            for angle in ("azimuth", "elevation")
        )
        if len(table) not in CAPSULE_COUNTS:
            raise EarbenchError(f"{path} has {len(table)} capsules. An array has 4 to {CAPSULE_COUNTS[-1]}.")
        if (wrong := ~((np.abs(azimuths) <= 360) & (np.abs(elevations) <= 90))).any():
            raise EarbenchError(
                f"{path}, line {table.index[wrong][0]}: give an azimuth from -360 to 360, and an elevation from -90 "
                "(below) to 90 (above). An angle from the top is 90 minus the elevation."
            )
        if np.abs(azimuths).max() <= 2 * np.pi + 0.01:
            raise EarbenchError(f"The azimuths in {path} seem to be in radians. Give degrees.")
        order = np.arange(len(table))
        if column := optional_column(table, "capsule", "channel"):
            channels = numbers(table, column).to_numpy(float)
            order = np.argsort(channels)
            if not (np.diff(channels[order]) == 1).all():
                raise EarbenchError(f"{path}: the column '{column}' must number the channels, each once.")
        return cls(tuple(zip(azimuths[order].tolist(), elevations[order].tolist(), strict=True)), radius_mm)

    @property
    def channel_count(self) -> int:
        return len(self.directions)

    def responses(self, vectors: Samples) -> Responses:
        return on_rigid_sphere(self.radius_mm / 1000, unit_vectors(self.directions), vectors)

    def weights(self, frequencies_hz: Samples) -> Samples:
        return np.ones((len(frequencies_hz), self.channel_count))

    def describe(self) -> str:
        return f"{self.channel_count} capsules on a rigid sphere with a radius of {self.radius_mm:g} mm"


Array = Ambisonics | Capsules

# The Eigenmike em32, as listed in Leo McCormack's Spatial Audio Framework.
_EM32_AZIMUTHS_DEG = [0, 32, 0, 328, 0, 45, 69, 45, 0, 315, 291, 315, 91, 90, 90, 89]
_EM32_AZIMUTHS_DEG += [180, 212, 180, 148, 180, 225, 249, 225, 180, 135, 111, 135, 269, 270, 270, 271]
_EM32_ELEVATIONS_DEG = [21, 0, -21, 0, 58, 35, 0, -35, -58, -35, 0, 35, 69, 32, -31, -69]
_EM32_ELEVATIONS_DEG += [21, 0, -21, 0, 58, 35, 0, -35, -58, -35, 0, 35, 69, 32, -32, -69]
EM32 = Capsules(tuple(zip(_EM32_AZIMUTHS_DEG, _EM32_ELEVATIONS_DEG, strict=True)), 42.0)


def array_of(kind: str | Capsules, channel_count: int, name: str) -> Array:
    """The array that a file of this many channels was made with, given its capsules or Ambisonic format."""
    if isinstance(kind, str):
        (array := Ambisonics(kind, channel_count)).check(name)
        return array
    if channel_count != kind.channel_count:
        raise EarbenchError(
            f"{name} has {channel_count} channels, but the array has {kind.channel_count} capsules. "
            "Check the format, and that the file is whole."
        )
    return kind
