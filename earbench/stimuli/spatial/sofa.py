"""A measured head, from a SOFA file (AES69) with any number of receivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from earbench.errors import EarbenchError, MissingExtraError, listing, suggest
from earbench.files import digest_of
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.heads import lead_samples
from earbench.stimuli.spatial.receivers import FRONT, MICROPHONES, OPEN_EARS, RECEIVERS

MOST_BYTES = 2 * 10**9
_SAME_DEG = 0.5
_MOST_OFF_HORIZON_DEG = 2.0
_RATES_HZ = (8000, 768_000)
_LONGEST_DELAY_S = 1.0
_UNWRITTEN = 1e36  # netCDF marks missing numbers with 9.97e36
_AHEAD, _UP = np.eye(3)[[0, 2]]
_PADDING_S = 0.01
_TRANSPARENT_HZ = (250, 500)  # where a head hardly changes the level, and a loudspeaker still plays
_SHADOW_DB = 1.0
_ORDER_HZ = (300, 2000)


@dataclass(frozen=True)
class MeasuredHead:
    """`rows` are the file's receivers, from 0, that serve as `receivers`. `stamp` changes with the file."""

    path: Path
    stamp: tuple[int, int]
    receivers: tuple[str, ...]
    rows: tuple[int, ...]

    @classmethod
    def at(cls, path: Path, receivers: Mapping[str, int] | None = None) -> "MeasuredHead":
        """`receivers` gives their numbers in the file, from 1. A file with two needs none: they are the ears."""
        if not path.is_file():
            raise EarbenchError(f"there is no file {path}. Check the path.")
        status = path.stat()
        if status.st_size > MOST_BYTES:
            raise EarbenchError(
                f"{path} is larger than {MOST_BYTES // 10**9} GB. Keep only its horizontal plane."
            )
        stamp = status.st_mtime_ns, status.st_size
        plane = _horizontal_plane(path, stamp)
        rows = _named_rows(plane, receivers) if receivers else _ear_rows(plane)
        return cls(path, stamp, tuple(rows), tuple(rows.values()))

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
            if away_deg.min() > _SAME_DEG:
                nearest = " and ".join(
                    f"{near:g}°" for near in self._plane.azimuths_deg[np.argsort(away_deg)[:2]]
                )
                raise EarbenchError(
                    f"{self.path.name} has no response from {azimuth_deg:g}°; the nearest are {nearest}. "
                    "Use directions, and a size of ring, that were measured."
                )
            rows.append(int(np.argmin(away_deg)))
        return rows

    def impulse_responses(self, azimuths_deg: Sequence[float], rate_hz: int) -> Samples:
        return _against_centre(self, rate_hz)[self.rows_of(azimuths_deg)]

    def describe(self) -> str:
        elevation_deg = self._plane.elevation_deg
        off_horizon = f", at an elevation of {elevation_deg:g}°" if elevation_deg else ""
        return f"the measured head {self.path.name}{off_horizon}"

    def fingerprint(self) -> str:
        return f"{digest_of(self.path)} {self.receivers} {self.rows}"

    @property
    def _plane(self) -> "_Plane":
        return _horizontal_plane(self.path, self.stamp)


@dataclass(frozen=True)
class _Plane:
    """`responses` has the shape (azimuths, receivers, taps)."""

    name: str
    azimuths_deg: Samples
    responses: Samples
    rate_hz: int
    elevation_deg: float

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
        first, second = rfft(self.responses[np.argmin(self.degrees_from(0)), [row, other]])
        return bool(np.sum((first * second.conj())[self.bins_in(_ORDER_HZ)]).imag > 0)

    def bins_in(self, edges_hz: tuple[int, int]) -> slice:
        return slice(*np.searchsorted(rfftfreq(self.responses.shape[2], 1 / self.rate_hz), edges_hz))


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
def _horizontal_plane(path: Path, stamp: tuple[int, int]) -> _Plane:
    """A SOFA file is an HDF5 file, and the fields that are read here are the same in every version."""
    try:
        import h5py
    except ImportError as error:
        raise MissingExtraError("Reading a SOFA file", "sofa") from error
    try:
        # Python opens it, since the library's own way fails on some folders' names and on shares without locks.
        with path.open("rb") as stream, h5py.File(stream) as sofa:
            return _plane_in(sofa, path.name)
    except (OSError, ValueError, KeyError, IndexError, TypeError) as error:
        raise EarbenchError(f"{path} cannot be read as SOFA ({error}). Give a .sofa file.") from error


def _plane_in(sofa: Any, name: str) -> _Plane:
    if _text(sofa.attrs["DataType"]) != "fir" or sofa["Data.IR"].ndim != 3:
        raise EarbenchError(
            f"{name} holds no impulse responses by direction and receiver. "
            "Save it in the convention SimpleFreeFieldHRIR or GeneralFIR."
        )
    measurements, receivers, taps = sofa["Data.IR"].shape
    ahead, left, above = (np.broadcast_to(part, measurements) for part in _as_seen_by_the_head(sofa, name))
    distances = np.linalg.norm([ahead, left, above], axis=0)
    elevations_deg = np.where(distances > 0, np.degrees(np.arctan2(above, np.hypot(ahead, left))), np.inf)
    elevation_deg = _nearest_to_horizon(elevations_deg, name)
    level = np.flatnonzero(np.abs(elevations_deg - elevation_deg) < _SAME_DEG)
    farthest_first = level[np.argsort(-distances[level], kind="stable")]
    azimuths_deg = np.degrees(np.arctan2(left, ahead))[farthest_first]
    azimuths_deg, firsts = np.unique(np.round(azimuths_deg % 360, 2) % 360, return_index=True)
    rows, stated_hz = farthest_first[firsts], float(np.ravel(sofa["Data.SamplingRate"])[0])
    if not _RATES_HZ[0] <= stated_hz <= _RATES_HZ[1]:
        raise EarbenchError(f"{name} gives its sampling rate as {stated_hz:g} Hz. Correct Data.SamplingRate.")
    rate_hz, responses = round(stated_hz), np.asarray(sofa["Data.IR"])[rows].astype(float)
    if not ((np.abs(responses) < _UNWRITTEN).all() and responses.any()):
        raise EarbenchError(f"{name} holds NaN, infinity or nothing but silence. Use another file.")
    delays = np.broadcast_to(np.asarray(sofa["Data.Delay"], dtype=float), (measurements, receivers))[rows]
    if not (np.isfinite(delays).all() and np.ptp(delays) <= _LONGEST_DELAY_S * rate_hz):
        raise EarbenchError(f"{name} has delays that are NaN, or over a second apart. Correct Data.Delay.")
    delays = delays - delays.min() + round(_PADDING_S * rate_hz)
    length = taps + int(delays.max()) + round(_PADDING_S * rate_hz)
    responses = irfft(
        rfft(responses, length) * np.exp(-2j * np.pi * delays[..., None] * rfftfreq(length)), length
    )
    return _Plane(name, azimuths_deg, responses, rate_hz, elevation_deg)


def _as_seen_by_the_head(sofa: Any, name: str) -> list[Samples]:
    """How far each source lies ahead of the head, to its left and above it."""
    source = _cartesian(sofa["SourcePosition"], sofa["SourcePosition"].attrs["Type"]) - _cartesian(
        sofa["ListenerPosition"]
    )
    view = _direction(sofa, "ListenerView", _AHEAD)
    left = np.cross(_direction(sofa, "ListenerUp", _UP), view)
    if not (np.linalg.norm(left, axis=1) > np.sin(np.radians(_SAME_DEG))).all():
        raise EarbenchError(
            f"In {name}, ListenerUp does not point away from ListenerView. Correct one of them."
        )
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    return [np.sum(source * axis, axis=1) for axis in (view, left, np.cross(view, left))]


def _direction(sofa: Any, field: str, default: Samples) -> Samples:
    """Writers leave the default in place, in Cartesian numbers, even where they call the type spherical."""
    if field not in sofa or (np.asarray(sofa[field]) == default).all() or not np.any(sofa[field]):
        return default[None]
    rows = _cartesian(sofa[field], sofa.get("ListenerView", sofa).attrs.get("Type", "cartesian"))
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny)


def _nearest_to_horizon(elevations_deg: Samples, name: str) -> float:
    """The elevation of the ring that serves as the horizontal plane. Of two, it is the upper."""
    nearest_deg = float(min(np.round(elevations_deg, 2), key=lambda deg: (abs(deg), -deg)))
    if abs(nearest_deg) > _MOST_OFF_HORIZON_DEG:
        raise EarbenchError(
            f"{name} has no direction within {_MOST_OFF_HORIZON_DEG:g}° of the horizontal plane. Use another file."
        )
    return nearest_deg if abs(nearest_deg) >= _SAME_DEG else 0.0


def _cartesian(positions: Any, kind: Any = "cartesian") -> Samples:
    rows = np.asarray(positions, dtype=float).reshape(-1, 3)
    if _text(positions.attrs.get("Type", kind)) == "cartesian":
        return rows
    azimuth, elevation = np.radians(rows[:, :2]).T
    unit = np.c_[np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    return rows[:, 2:] * unit


def _text(attribute: Any) -> str:
    return str(np.ravel(attribute).astype(str)[0]).strip().casefold()


@lru_cache(maxsize=8)
def _against_centre(head: MeasuredHead, rate_hz: int) -> Samples:
    """A file's own gain and delay are arbitrary. One gain and one delay for all responses take them out."""
    plane = head._plane
    responses = plane.responses[:, list(head.rows)]
    heard = [head.receivers.index(name) for name in (FRONT if FRONT[0] in head.receivers else OPEN_EARS)]
    gain = np.mean(np.abs(rfft(responses[:, heard])[..., plane.bins_in(_TRANSPARENT_HZ)]) ** 2) ** -0.5
    converted = Signal(responses.reshape(-1, responses.shape[2]), plane.rate_hz).resampled(rate_hz)
    taps = converted.pascals.reshape(*responses.shape[:2], -1) * gain * plane.rate_hz / rate_hz
    arrival = np.argmax(np.sum(taps[np.argmin(plane.degrees_from(0)), heard] ** 2, axis=0))
    return taps[..., arrival - lead_samples(rate_hz) :]
