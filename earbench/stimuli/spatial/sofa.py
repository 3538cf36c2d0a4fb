"""A measured head, from a SOFA file (AES69) with any number of receivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from earbench.errors import EarbenchError, MissingExtraError, listing, suggest
from earbench.files import digest_of
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.heads import lead_samples
from earbench.stimuli.spatial.receivers import FRONT, MICROPHONES, OPEN_EARS, RECEIVERS

MOST_BYTES = 2 * 10**9
_SAME_DEG = 0.5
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
        if path.suffix != ".sofa":  # The reader would open its namesake with that ending.
            raise EarbenchError(
                f"{path.name} must be a SOFA file whose name ends in .sofa. Convert or rename it."
            )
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
        return f"the measured head {self.path.name}"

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
    try:
        import sofar
    except ImportError as error:
        raise MissingExtraError("Reading a SOFA file", "sofa") from error
    try:
        sofa = sofar.read_sofa(str(path), verify=False, verbose=False)
    except (OSError, ValueError, AttributeError, KeyError) as error:
        raise EarbenchError(f"{path} cannot be read as SOFA ({error}). Give a .sofa file.") from error
    if sofa.GLOBAL_DataType != "FIR" or np.ndim(sofa.Data_IR) != 3:
        raise EarbenchError(
            f"{path.name} holds no impulse responses by direction and receiver. "
            "Save it in the convention SimpleFreeFieldHRIR or GeneralFIR."
        )
    measurements, receivers, taps = sofa.Data_IR.shape
    view = _cartesian(
        getattr(sofa, "ListenerView", [1, 0, 0]), getattr(sofa, "ListenerView_Type", "cartesian")
    )
    source = _cartesian(sofa.SourcePosition, sofa.SourcePosition_Type)
    source = np.broadcast_to(
        source - _cartesian(sofa.ListenerPosition, sofa.ListenerPosition_Type), (measurements, 3)
    )
    azimuths_deg = np.degrees(np.arctan2(source[:, 1], source[:, 0]) - np.arctan2(view[:, 1], view[:, 0]))
    distances = np.linalg.norm(source, axis=1)
    level = np.abs(source[:, 2]) < np.sin(np.radians(_SAME_DEG)) * distances
    if not level.any():
        raise EarbenchError(f"{path.name} has no direction in the horizontal plane. Use another file.")
    farthest_first = np.flatnonzero(level)[np.argsort(-distances[level], kind="stable")]
    azimuths_deg, firsts = np.unique(np.round(azimuths_deg[farthest_first] % 360, 2) % 360, return_index=True)
    rows, rate_hz = farthest_first[firsts], round(float(np.ravel(sofa.Data_SamplingRate)[0]))
    responses = np.asarray(sofa.Data_IR[rows], dtype=float)
    if not (np.isfinite(responses).all() and responses.any()):
        raise EarbenchError(f"{path.name} holds NaN, infinity or nothing but silence. Use another file.")
    delays = np.broadcast_to(np.asarray(sofa.Data_Delay, dtype=float), (measurements, receivers))[rows]
    delays = delays - delays.min() + round(_PADDING_S * rate_hz)
    length = taps + int(delays.max()) + round(_PADDING_S * rate_hz)
    responses = irfft(
        rfft(responses, length) * np.exp(-2j * np.pi * delays[..., None] * rfftfreq(length)), length
    )
    return _Plane(path.name, azimuths_deg, responses, rate_hz)


def _cartesian(positions: Samples | list[int], kind: str) -> Samples:
    rows = np.asarray(positions, dtype=float).reshape(-1, 3)
    if kind.casefold() == "cartesian":
        return rows
    azimuth, elevation = np.radians(rows[:, :2]).T
    unit = np.c_[np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    return rows[:, 2:] * unit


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
