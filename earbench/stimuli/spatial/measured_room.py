"""A room from its measured impulse responses, in place of the statistical reverberation."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from earbench.errors import EarbenchError, listing
from earbench.files import digest_of
from earbench.stimuli.material import Recording
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples
from earbench.stimuli.spatial.directions import Direction, in_degrees
from earbench.stimuli.spatial.feeds import Feeds, FieldSound
from earbench.stimuli.spatial.format_check import check_response
from earbench.stimuli.spatial.microphone_arrays import Capsules, array_of
from earbench.stimuli.spatial.reproduction import Reproduction
from earbench.stimuli.spatial.sofa_file import SofaFile, first_arrival

LONGEST_S = 20
_DIRECT_S = 0.0025  # on each side of the first arrival
_TURN_S = 0.002  # for which one loudspeaker has the response
_FADE_S = 0.0005
_LEAST_PEAK_DB = 20  # above the response's last quarter


@dataclass(frozen=True)
class MeasuredRoom:
    """`responses` is one file for all sources, a file for each azimuth, or a SOFA file that has them.

    With a `kind` of array they are sound fields, and otherwise the pressure at the centre.
    """

    responses: Recording | tuple[tuple[float, Recording], ...] | SofaFile
    kind: str | Capsules | None = None
    trust_format: bool = False

    def add_source(
        self, feeds: Feeds, dry: Samples, azimuth_deg: float, loudspeakers: tuple[Direction, ...]
    ) -> None:
        """The direct sound comes from the source's own direction. The source keeps its energy at the centre."""
        rate_hz, lead = feeds.rate_hz, round(_DIRECT_S * feeds.rate_hz)
        taps, reproduction = _parts(self, azimuth_deg, loudspeakers, rate_hz)
        wet = scipy.signal.oaconvolve(dry[None].astype(np.float32), taps, axes=1)[
            :, lead : lead + len(dry)
        ].astype(float)
        direct, rest = wet[0], wet[1:]
        centre = direct + (
            reproduction.to_centre(rate_hz).apply(rest)[0] if reproduction else rest.sum(axis=0)
        )
        wet *= np.sqrt(np.sum(dry**2) / np.sum(centre**2))
        feeds.add(azimuth_deg, direct)
        if reproduction:
            feeds.fields.append(FieldSound(rest, reproduction))
        else:
            for direction, row in zip(loudspeakers, rest, strict=True):
                feeds.add(direction, row)

    def reproduction(
        self, azimuth_deg: float, loudspeakers: tuple[Direction, ...], rate_hz: int
    ) -> Reproduction | None:
        return _parts(self, azimuth_deg, loudspeakers, rate_hz)[1]

    def response(self, azimuth_deg: float, rate_hz: int) -> tuple[Samples, str]:
        """Its channels, and the name of its file."""
        if isinstance(file := self.responses, SofaFile):
            return file.responses((azimuth_deg,), rate_hz)[0], file.path.name
        if isinstance(file, tuple):
            if azimuth_deg not in (by_azimuth := dict(file)):
                raise EarbenchError(
                    f"the room has no response from {azimuth_deg:g}°, only from "
                    f"{listing(map(in_degrees, by_azimuth))}. Add one, or move the source."
                )
            file = by_azimuth[azimuth_deg]
        if file.duration_s > LONGEST_S:
            raise EarbenchError(f"{file.path} lasts more than {LONGEST_S} s. Give an impulse response.")
        return file.load(rate_hz).pascals, file.path.name

    @property
    def files(self) -> list[Recording | SofaFile]:
        return [file for _, file in self.responses] if isinstance(self.responses, tuple) else [self.responses]

    def describe(self) -> str:
        return (
            f"the measured reverberation of {listing(dict.fromkeys(file.path.name for file in self.files))}"
        )

    def fingerprint(self) -> str:
        azimuths_deg = [azimuth for azimuth, _ in self.responses] if isinstance(self.responses, tuple) else []
        return f"{[digest_of(file.path) for file in self.files]} {azimuths_deg} {self.kind}"


@lru_cache(maxsize=16)
def _parts(
    room: MeasuredRoom, azimuth_deg: float, loudspeakers: tuple[Direction, ...], rate_hz: int
) -> tuple[np.ndarray, Reproduction | None]:
    """A row for the direct sound, and then the rest: by loudspeaker, or as a field with its reproduction."""
    channels, name = room.response(azimuth_deg, rate_hz)
    lead, reproduction = round(_DIRECT_S * rate_hz), None
    channels = np.pad(channels, [(0, 0), (2 * lead, 2 * lead)])
    if room.kind:
        # One response for all sources was measured from ahead, and turns with each.
        turn_deg = azimuth_deg if isinstance(room.responses, Recording) else 0.0
        reproduction = Reproduction(array_of(room.kind, len(channels), name), loudspeakers, turn_deg=turn_deg)
    elif len(channels) > 1:
        raise EarbenchError(
            f"{name} has {len(channels)} channels. Give a response with one, or name the format of its array. "
            "Responses at the ears or at the aids belong in a SOFA file, as layout.head."
        )
    pressure = reproduction.to_centre(rate_hz).apply(channels)[0] if reproduction else channels[0]
    start = max(first_arrival(pressure[None]) - lead, 0)
    channels, pressure = channels[:, start:], pressure[start:]
    late = np.mean(pressure[-len(pressure) // 4 :] ** 2)
    if np.max(pressure[: 2 * lead] ** 2) <= late * 10 ** (_LEAST_PEAK_DB / 10):
        raise EarbenchError(
            f"{name} does not begin with a peak and decay. Give an impulse response, and not a recorded sweep."
        )
    if reproduction and not room.trust_format:
        check_response(channels, rate_hz, reproduction.array, name)
    fade, after = round(_FADE_S * rate_hz), np.arange(len(pressure))
    is_direct = scipy.ndimage.uniform_filter1d((after < 2 * lead).astype(float), fade)
    rest = channels * (1 - is_direct)
    if not reproduction:
        # The loudspeakers take turns, so that the sound comes from all around and adds up to what was measured.
        turns, random = after // round(_TURN_S * rate_hz), generator_for("measured room", azimuth_deg)
        rounds = [random.permutation(len(loudspeakers)) for _ in range(turns[-1] // len(loudspeakers) + 1)]
        has_turn = np.concatenate(rounds)[turns] == np.arange(len(loudspeakers))[:, None]
        rest = rest * scipy.ndimage.uniform_filter1d(has_turn.astype(float), fade)
    return np.vstack([pressure * is_direct, rest]).astype(np.float32), reproduction
