"""Directions around a listener, in degrees: azimuth 0 is ahead and 90 is left, and elevation 90 is above."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from earbench.stimuli.signal import Samples

Direction = float | tuple[float, float]
"""An azimuth at ear height, or an azimuth and an elevation."""

_GOLDEN_ANGLE_DEG = 180 * (3 - np.sqrt(5))


def wrapped(azimuth_deg: float) -> float:
    return round(float(azimuth_deg) % 360, 2) % 360


def direction_at(azimuth_deg: float, elevation_deg: float) -> Direction:
    """One spelling for each direction, so that they can be compared."""
    elevation_deg = round(float(elevation_deg), 2)
    if not elevation_deg:
        return wrapped(azimuth_deg)
    return wrapped(azimuth_deg) if abs(elevation_deg) < 90 else 0.0, elevation_deg


def angles_deg(direction: Direction) -> tuple[float, float]:
    return direction if isinstance(direction, tuple) else (direction, 0.0)


def in_degrees(direction: Direction) -> str:
    return "[{:g}°, {:g}°]".format(*direction) if isinstance(direction, tuple) else f"{direction:g}°"


def unit_vectors(directions: Sequence[Direction], turn_deg: float = 0.0) -> Samples:
    """A row of ahead, left and up for each direction, turned to the left."""
    azimuths_deg, elevations_deg = np.array([angles_deg(each) for each in directions], dtype=float).T
    azimuths, elevations = np.radians(azimuths_deg + turn_deg), np.radians(elevations_deg)
    flat = np.cos(elevations)
    return np.c_[np.cos(azimuths) * flat, np.sin(azimuths) * flat, np.sin(elevations)]


def ring_deg(count: int) -> list[float]:
    return [wrapped(360 * place / count) for place in range(count)]


def sphere_deg(count: int) -> list[Direction]:
    """A Fibonacci spiral from the top down. With an odd count, the middle one is straight ahead."""
    steps = np.arange(count) - (count - 1) / 2
    return [
        direction_at(step * _GOLDEN_ANGLE_DEG, np.degrees(np.arcsin(-2 * step / count))) for step in steps
    ]


def listed_sphere(given: Any) -> Any:
    """A study file gives a sphere's directions, or their number."""
    if type(given) is int and 4 <= given <= 360:
        return sphere_deg(given)
    if not (isinstance(given, list | tuple) and any(isinstance(each, list | tuple) for each in given)):
        raise ValueError("give a number of loudspeakers from 4 to 360, or a list of [azimuth, elevation].")
    directions = [direction_at(*angles_deg(_as_direction(each))) for each in given]
    if twice := [each for each, count in Counter(directions).items() if count > 1]:
        raise ValueError(f"{in_degrees(twice[0])} stands twice. Remove one.")
    return directions


def _as_direction(given: Any) -> Any:
    if not isinstance(given, list | tuple):
        try:
            return float(given)
        except (TypeError, ValueError):
            given = [given]
    is_pair = len(given) == 2 and all(type(angle) in (int, float) for angle in given)
    if not (is_pair and abs(given[0]) <= 360 and abs(given[1]) <= 90):
        raise ValueError(
            f"{list(given)} is no direction. Give an azimuth, or [azimuth, elevation] with an elevation from -90 "
            "(below) to 90 (above)."
        )
    return direction_at(*given)


GivenDirection = Annotated[Direction, BeforeValidator(_as_direction)]
"""A direction in a study file."""
