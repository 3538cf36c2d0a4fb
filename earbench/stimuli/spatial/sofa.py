"""A measured head, from a SOFA file (AES69) with any number of receivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy

from earbench.errors import EarbenchError, listing, suggest
from earbench.files import digest_of
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.directions import Direction
from earbench.stimuli.spatial.heads import lead_samples
from earbench.stimuli.spatial.receivers import FRONT, MICROPHONES, OPEN_EARS, RECEIVERS
from earbench.stimuli.spatial.sofa_file import SAME_DEG, SofaFile, resampled

TRANSPARENT_HZ = (250, 500)
"""Where a head hardly changes the level, and a loudspeaker still plays."""
_MOST_OFF_HORIZON_DEG = 2.0
_FEWEST_ON_HORIZON = 4
_SHADOW_DB = 1.0
_ORDER_HZ = (300, 2000)


@dataclass(frozen=True)
class MeasuredHead:
    """`rows` are the file's receivers, from 0, that serve as `receivers`."""

    file: SofaFile
    receivers: tuple[str, ...]
    rows: tuple[int, ...]

    @classmethod
    def at(cls, path: Path, receivers: Mapping[str, int] | None = None) -> "MeasuredHead":
        """`receivers` gives their numbers in the file, from 1. A file with two needs none: they are the ears."""
        plane = _horizontal_plane(file := SofaFile.at(path))
        rows = _named_rows(plane, receivers) if receivers else _ear_rows(plane)
        return cls(file, tuple(rows), tuple(rows.values()))

    @property
    def horizon_deg(self) -> tuple[float, ...]:
        return tuple(self._plane.azimuths_deg.tolist())

    def nearest_deg(self, azimuth_deg: float) -> float:
        return float(self._plane.azimuths_deg[np.argmin(self._plane.degrees_from(azimuth_deg))])

    def rows_of(self, azimuths_deg: Sequence[float]) -> list[int]:
        """The measurements in these directions. Nothing is interpolated."""
        rows = []
        for azimuth_deg in azimuths_deg:
            away_deg = self._plane.degrees_from(azimuth_deg)
            if away_deg.min() > SAME_DEG:
                nearest = " and ".join(
                    f"{near:g}°" for near in self._plane.azimuths_deg[np.argsort(away_deg)[:2]]
                )
                raise EarbenchError(
                    f"{self.file.path.name} has no response from {azimuth_deg:g}°; the nearest are {nearest}. "
                    "Use directions, and a size of ring, that were measured."
                )
            rows.append(int(np.argmin(away_deg)))
        return rows

    def check_directions(self, directions: Sequence[Direction]) -> None:
        """Refuse what is missing before any scene is built."""
        self.rows_of([each for each in directions if not isinstance(each, tuple)])
        if raised := [each for each in directions if isinstance(each, tuple)]:
            self.file.read().rows_of(raised)
            if len(self.horizon_deg) < _FEWEST_ON_HORIZON:
                raise EarbenchError(
                    f"{self.file.path.name} needs at least {_FEWEST_ON_HORIZON} directions at ear height, by which "
                    "its receivers are checked and beamformers designed. Measure it with a ring as well."
                )

    def impulse_responses(self, directions: Sequence[Direction], rate_hz: int) -> Samples:
        raised = tuple(each for each in directions if isinstance(each, tuple))
        rows = [
            len(self.horizon_deg) + raised.index(each) if isinstance(each, tuple) else self.rows_of([each])[0]
            for each in directions
        ]
        return _against_centre(self, raised, rate_hz)[rows]

    def describe(self) -> str:
        elevation_deg = self._plane.elevation_deg
        off_horizon = f", at an elevation of {elevation_deg:g}°" if elevation_deg else ""
        return f"the measured head {self.file.path.name}{off_horizon}"

    def fingerprint(self) -> str:
        return f"{digest_of(self.file.path)} {self.receivers} {self.rows}"

    @property
    def _plane(self) -> "_Plane":
        return _horizontal_plane(self.file)


@dataclass(frozen=True)
class _Plane:
    """`responses` has the shape (azimuths, receivers, taps)."""

    name: str
    azimuths_deg: Samples
    responses: Samples
    rate_hz: int
    elevation_deg: float
    earliest_delay: float

    def degrees_from(self, azimuth_deg: float) -> Samples:
        return np.abs((self.azimuths_deg - azimuth_deg + 180) % 360 - 180)

    def side_of(self, row: int) -> str | None:
        """Told by the head's shadow, since many files have their receivers' positions mirrored."""
        energy, leftward = np.sum(self.responses[:, row] ** 2, axis=1), np.sin(np.radians(self.azimuths_deg))
        left, right = energy[leftward > 0.3], energy[leftward < -0.3]
        if not (left.any() and right.any()):
            return None
        shadow_db = 10 * np.log10(left.mean() / right.mean())
        return "left" if shadow_db > _SHADOW_DB else "right" if shadow_db < -_SHADOW_DB else None

    def leads(self, row: int, other: int) -> bool:
        """Whether sound from ahead reaches a receiver before another."""
        first, second = scipy.fft.rfft(self.responses[np.argmin(self.degrees_from(0)), [row, other]])
        return bool(np.sum((first * second.conj())[self.bins_in(_ORDER_HZ)]).imag > 0)

    def bins_in(self, edges_hz: tuple[int, int]) -> slice:
        return slice(
            *np.searchsorted(scipy.fft.rfftfreq(self.responses.shape[2], 1 / self.rate_hz), edges_hz)
        )


def _ear_rows(plane: _Plane) -> dict[str, int]:
    sides = [plane.side_of(row) for row in range(plane.responses.shape[1])]
    if sides not in (["left", "right"], ["right", "left"]):
        raise EarbenchError(
            f"{plane.name} does not say which of its receivers (1 to {len(sides)}) is which. Name them, as in "
            "receivers = { left_front = 1, left_rear = 2, right_front = 3, right_rear = 4, "
            "left_ear = 5, right_ear = 6 }."
        )
    return dict(zip(OPEN_EARS, map(sides.index, ("left", "right")), strict=True))


def _named_rows(plane: _Plane, numbers: Mapping[str, int]) -> dict[str, int]:
    count = plane.responses.shape[1]
    for name, number in numbers.items():
        if name not in RECEIVERS:
            raise EarbenchError(f"there is no receiver '{name}'. {suggest(name, RECEIVERS)}")
        if not 1 <= number <= count:
            raise EarbenchError(
                f"{name} = {number}, but {plane.name} has receivers 1 to {count}. Count from 1."
            )
        if (side := plane.side_of(number - 1)) and not name.startswith(side):
            raise EarbenchError(
                f"{name} = {number}, but that receiver of {plane.name} is louder for sound from the {side}. "
                "Check the numbers, and that the file's azimuths run to the left."
            )
    given = set(numbers)
    for group, needed in ((OPEN_EARS, OPEN_EARS), (FRONT, FRONT), (MICROPHONES[1::2], MICROPHONES)):
        if given & set(group) and (missing := [name for name in needed if name not in given]):
            raise EarbenchError(f"receivers lacks {listing(missing)}. Name the same ones for both ears.")
    rows = {name: numbers[name] - 1 for name in RECEIVERS if name in given}
    for front, rear in zip(FRONT, MICROPHONES[1::2], strict=True):
        if rear in rows and not plane.leads(rows[front], rows[rear]):
            raise EarbenchError(
                f"in {plane.name}, sound from ahead does not reach {front} before {rear}. Check their numbers."
            )
    return rows


@lru_cache(maxsize=4)
def _horizontal_plane(file: SofaFile) -> _Plane:
    found = file.read()
    elevation_deg = _nearest_to_horizon(found.elevations_deg, found.name)
    level = np.flatnonzero(np.abs(found.elevations_deg - elevation_deg) < SAME_DEG)
    farthest_first = level[np.argsort(-found.distances[level], kind="stable")]
    azimuths_deg, firsts = np.unique(
        np.round(found.azimuths_deg[farthest_first] % 360, 2) % 360, return_index=True
    )
    rows = farthest_first[firsts]
    return _Plane(
        found.name,
        azimuths_deg,
        found.responses(rows),
        found.rate_hz,
        elevation_deg,
        found.delays[rows].min(),
    )


def _nearest_to_horizon(elevations_deg: Samples, name: str) -> float:
    """The elevation of the ring that serves as the horizontal plane. Of two, it is the upper."""
    nearest_deg = float(min(np.round(elevations_deg, 2), key=lambda deg: (abs(deg), -deg)))
    if abs(nearest_deg) > _MOST_OFF_HORIZON_DEG:
        raise EarbenchError(
            f"{name} has no direction within {_MOST_OFF_HORIZON_DEG:g}° of the horizontal plane. Use another file."
        )
    return nearest_deg if abs(nearest_deg) >= SAME_DEG else 0.0


@lru_cache(maxsize=8)
def _against_centre(head: MeasuredHead, raised: tuple[Direction, ...], rate_hz: int) -> Samples:
    """The horizontal plane, and then the `raised` directions.

    A file's own gain and delay are arbitrary. One gain and one delay for all responses take them out.
    """
    plane = head._plane
    responses = plane.responses[:, list(head.rows)]
    heard = [head.receivers.index(name) for name in (FRONT if FRONT[0] in head.receivers else OPEN_EARS)]
    gain = (
        np.mean(np.abs(scipy.fft.rfft(responses[:, heard])[..., plane.bins_in(TRANSPARENT_HZ)]) ** 2) ** -0.5
    )
    if raised:
        found = head.file.read()
        parts = responses, found.responses(found.rows_of(raised), plane.earliest_delay)[:, list(head.rows)]
        length = max(part.shape[2] for part in parts)
        responses = np.vstack([np.pad(part, [(0, 0), (0, 0), (0, length - part.shape[2])]) for part in parts])
    taps = resampled(responses, plane.rate_hz, rate_hz) * gain * plane.rate_hz / rate_hz
    arrival = np.argmax(np.sum(taps[np.argmin(plane.degrees_from(0)), heard] ** 2, axis=0))
    return taps[..., arrival - lead_samples(rate_hz) :]
