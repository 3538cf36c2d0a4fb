"""SOFA files (AES69) of impulse responses, by direction and receiver."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from earbench import __version__
from earbench.errors import EarbenchError, MissingExtraError
from earbench.files import replacing
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.directions import Direction, angles_deg, direction_at, in_degrees, unit_vectors

MOST_BYTES = 2 * 10**9
SAME_DEG = 0.5
_RATES_HZ = (8000, 768_000)
_LONGEST_DELAY_S = 1.0
_UNWRITTEN = 1e36  # netCDF marks missing numbers with 9.97e36
_AHEAD, _UP = np.eye(3)[[0, 2]]
_PADDING_S = 0.01
_ARRIVAL_DB = -12


@dataclass(frozen=True)
class SofaFile:
    """A small handle. `stamp` changes with the file."""

    path: Path
    stamp: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> "SofaFile":
        if not path.is_file():
            raise EarbenchError(
                f"there is no file {path}. Check the path, or measure it with `earbench sweep`."
            )
        status = path.stat()
        if status.st_size > MOST_BYTES:
            raise EarbenchError(
                f"{path} is larger than {MOST_BYTES // 10**9} GB. Keep only the directions that you need."
            )
        return cls(path, (status.st_mtime_ns, status.st_size))

    @property
    def room(self) -> str:
        """The name of the room or rig in which it was measured, if it has one."""
        return _room(self)

    def read(self) -> "Measurements":
        with _opened(self.path) as sofa:
            return _measurements_in(sofa, self.path.name)

    def responses(self, directions: Sequence[Direction], rate_hz: int) -> Samples:
        """As (directions, receivers, taps), with the file's own gain and at least 10 ms of delay."""
        found = self.read()
        return resampled(found.responses(found.rows_of(directions)), found.rate_hz, rate_hz)


@dataclass(frozen=True)
class Measurements:
    """A row for each measurement. `taps` is (rows, receivers, taps), and `delays` is in samples."""

    name: str
    azimuths_deg: Samples
    elevations_deg: Samples
    distances: Samples
    taps: np.ndarray
    delays: Samples
    rate_hz: int

    def rows_of(self, directions: Sequence[Direction]) -> np.ndarray:
        """The farthest measurement in each direction. Nothing is interpolated."""
        known = [row for row in np.argsort(-self.distances, kind="stable") if self.distances[row] > 0]
        if not known:
            raise EarbenchError(f"{self.name} gives no directions. Correct SourcePosition.")
        angles = [(self.azimuths_deg[row], self.elevations_deg[row]) for row in known]
        cosines = unit_vectors(directions) @ unit_vectors(angles).T
        is_same = cosines >= np.cos(np.radians(SAME_DEG))
        for direction, near, same in zip(directions, cosines, is_same, strict=True):
            if not same.any():
                raise EarbenchError(
                    f"{self.name} has no response from {in_degrees(direction)}; the nearest is "
                    f"{in_degrees(direction_at(*angles[np.argmax(near)]))}. Use directions that were measured."
                )
        return np.array(known)[np.argmax(is_same, axis=1)]

    def responses(self, rows: np.ndarray, earliest: float | None = None) -> Samples:
        """With their delays put in, less the `earliest`, which by default is their own."""
        responses, delays, rate_hz = self.taps[rows].astype(float), self.delays[rows], self.rate_hz
        if not ((np.abs(responses) < _UNWRITTEN).all() and responses.any()):
            raise EarbenchError(f"{self.name} holds NaN, infinity or nothing but silence. Use another file.")
        earliest = delays.min() if earliest is None else earliest
        if not (
            np.isfinite(delays).all() and np.ptp(np.append(delays, earliest)) <= _LONGEST_DELAY_S * rate_hz
        ):
            raise EarbenchError(
                f"{self.name} has delays that are NaN, or over a second apart. Correct Data.Delay."
            )
        delays = delays - earliest + round(_PADDING_S * rate_hz)
        length = responses.shape[2] + int(delays.max()) + round(_PADDING_S * rate_hz)
        return scipy.fft.irfft(
            scipy.fft.rfft(responses, length)
            * np.exp(-2j * np.pi * delays[..., None] * scipy.fft.rfftfreq(length)),
            length,
        )


def resampled(responses: Samples, from_hz: int, to_hz: int) -> Samples:
    """Their gain grows with the rate."""
    rows = responses.reshape(-1, responses.shape[2])
    converted = Signal(rows, from_hz, ("",) * len(rows)).resampled(to_hz)
    return converted.pascals.reshape(*responses.shape[:2], -1)


def first_arrival(responses: np.ndarray) -> int:
    """The tap at which the direct sound reaches the receivers of (receivers, taps). A reflection may be stronger."""
    power = np.sum(responses**2, axis=0)
    return int(np.argmax(power >= power.max() * 10 ** (_ARRIVAL_DB / 10)))


def write_sofa(
    path: Path, directions: Sequence[Direction], responses: Samples, rate_hz: int, room: str, comment: str
) -> None:
    """Write the convention GeneralFIR. Distances are not known, and stand as 1 m."""
    count, receivers, taps = responses.shape
    now = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
    attributes = {
        **{"Conventions": "SOFA", "Version": "2.1", "SOFAConventions": "GeneralFIR"},
        **{"SOFAConventionsVersion": "1.0", "APIName": "earbench", "APIVersion": __version__},
        **{"DataType": "FIR", "RoomType": "reverberant", "RoomDescription": room, "RoomShortName": room},
        **{"DateCreated": now, "DateModified": now, "Title": path.stem, "Comment": comment},
        **{"AuthorContact": "unknown", "Organization": "unknown", "License": "No license provided"},
    }
    cartesian = {"Type": "cartesian", "Units": "metre"}
    spherical = {"Type": "spherical", "Units": "degree, degree, metre"}
    variables = {
        "ListenerPosition": ("IC", 0, cartesian),
        "ReceiverPosition": ("RCI", 0, cartesian),
        "SourcePosition": ("MC", [(*angles_deg(each), 1) for each in directions], spherical),
        "EmitterPosition": ("ECI", 0, cartesian),
        "Data.IR": ("MRN", responses, {}),
        "Data.SamplingRate": ("I", rate_hz, {"Units": "hertz"}),
        "Data.Delay": ("IR", 0, {}),
    }
    sizes = {"I": 1, "C": 3, "E": 1, "M": count, "R": receivers, "N": taps}
    h5py = hdf5_library()
    with (
        replacing(path) as partial,
        partial.open("w+b") as stream,
        h5py.File(stream, "w", track_order=True) as sofa,
    ):
        # To netCDF, on which SOFA rests, text has a fixed length, and a dimension is a scale of this name.
        sofa.attrs.update({key: np.bytes_(text.encode()) for key, text in attributes.items()})
        for name, size in sizes.items():
            scale = sofa.create_dataset(name, (size,), "f4")
            scale.make_scale(f"This is a netCDF dimension but not a netCDF variable.{size:10}")
        for name, (dimensions, values, texts) in variables.items():
            shape = [sizes[dimension] for dimension in dimensions]
            variable = sofa.create_dataset(name, data=np.broadcast_to(np.asarray(values, dtype=float), shape))
            variable.attrs.update({key: np.bytes_(text) for key, text in texts.items()})
            for axis, dimension in zip(variable.dims, dimensions, strict=True):
                axis.attach_scale(sofa[dimension])


def hdf5_library() -> Any:
    try:
        import h5py
    except ImportError as error:
        raise MissingExtraError("A SOFA file", "sofa") from error
    return h5py


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """A SOFA file is an HDF5 file, and the fields that are read here are the same in every version."""
    h5py = hdf5_library()
    try:
        # Python opens it, since the library's own way fails on some folders' names and on shares without locks.
        with path.open("rb") as stream, h5py.File(stream) as sofa:
            yield sofa
    except (OSError, ValueError, KeyError, IndexError, TypeError) as error:
        raise EarbenchError(f"{path} cannot be read as SOFA ({error}). Give a .sofa file.") from error


@lru_cache(maxsize=16)
def _room(file: SofaFile) -> str:
    with _opened(file.path) as sofa:
        name = sofa.attrs.get("RoomShortName")
    text = name.decode(errors="replace") if isinstance(name, bytes) else name
    return text.strip().casefold() if isinstance(text, str) else ""


def _measurements_in(sofa: Any, name: str) -> Measurements:
    if _text(sofa.attrs["DataType"]) != "fir" or sofa["Data.IR"].ndim != 3:
        raise EarbenchError(
            f"{name} holds no impulse responses by direction and receiver. "
            "Save it in the convention SimpleFreeFieldHRIR or GeneralFIR."
        )
    measurements, receivers, _ = sofa["Data.IR"].shape
    ahead, left, above = (np.broadcast_to(part, measurements) for part in _as_seen_by_the_head(sofa, name))
    distances = np.linalg.norm([ahead, left, above], axis=0)
    elevations_deg = np.where(distances > 0, np.degrees(np.arctan2(above, np.hypot(ahead, left))), np.inf)
    stated_hz = float(np.ravel(sofa["Data.SamplingRate"])[0])
    if not _RATES_HZ[0] <= stated_hz <= _RATES_HZ[1]:
        raise EarbenchError(f"{name} gives its sampling rate as {stated_hz:g} Hz. Correct Data.SamplingRate.")
    delays = np.broadcast_to(np.asarray(sofa["Data.Delay"], dtype=float), (measurements, receivers))
    azimuths_deg, taps = np.degrees(np.arctan2(left, ahead)), np.asarray(sofa["Data.IR"])
    return Measurements(name, azimuths_deg, elevations_deg, distances, taps, delays, round(stated_hz))


def _as_seen_by_the_head(sofa: Any, name: str) -> list[Samples]:
    """How far each source lies ahead of the head, to its left and above it."""
    source = _cartesian(sofa["SourcePosition"], sofa["SourcePosition"].attrs["Type"]) - _cartesian(
        sofa["ListenerPosition"]
    )
    view = _direction(sofa, "ListenerView", _AHEAD)
    left = np.cross(_direction(sofa, "ListenerUp", _UP), view)
    if not (np.linalg.norm(left, axis=1) > np.sin(np.radians(SAME_DEG))).all():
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


def _cartesian(positions: Any, kind: Any = "cartesian") -> Samples:
    rows = np.asarray(positions, dtype=float).reshape(-1, 3)
    if _text(positions.attrs.get("Type", kind)) == "cartesian":
        return rows
    azimuth, elevation = np.radians(rows[:, :2]).T
    unit = np.c_[np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    return rows[:, 2:] * unit


def _text(attribute: Any) -> str:
    return str(np.ravel(attribute).astype(str)[0]).strip().casefold()
