"""The study file's recorded sound fields and measured rooms."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from earbench.errors import EarbenchError
from earbench.stimuli.material import Recording, find_recordings
from earbench.stimuli.settings import Settings
from earbench.stimuli.spatial.directions import Direction, wrapped
from earbench.stimuli.spatial.format_check import check_rig
from earbench.stimuli.spatial.measured_room import MeasuredRoom
from earbench.stimuli.spatial.microphone_arrays import EM32, Capsules, array_of
from earbench.stimuli.spatial.recorded_field import RecordedField, channel_count_of, check_format
from earbench.stimuli.spatial.reproduction import DEFAULT_REGULARISATION, Reproduction
from earbench.stimuli.spatial.sofa_file import SofaFile

Resolve = Callable[[str], Path]
Format = Annotated[
    Literal["ambix", "n3d", "fuma", "em32", "capsules"],
    BeforeValidator(lambda name: name.strip().casefold() if isinstance(name, str) else name),
]


class _ArraySection(Settings):
    format: Format | None = None
    capsules: str | None = Field(None, min_length=1)
    radius_mm: float | None = Field(None, ge=5, le=200)
    trust_format: bool = False

    @model_validator(mode="after")
    def _capsules_have_their_places(self) -> Self:
        given = [key for key in ("capsules", "radius_mm") if getattr(self, key)]
        if self.format == "capsules" and len(given) < 2:
            raise ValueError(
                'format = "capsules" needs capsules, a table of their directions, and radius_mm.'
            )
        if self.format != "capsules" and given:
            raise ValueError(f'{given[0]} has an effect only with format = "capsules". Remove it.')
        if self.trust_format and not self.format:
            raise ValueError("trust_format has no effect without a format. Remove it.")
        return self

    def kind(self, resolve: Resolve) -> str | Capsules | None:
        if self.capsules and self.radius_mm:
            return Capsules.from_table(resolve(self.capsules), self.radius_mm)
        return EM32 if self.format == "em32" else self.format


class FieldSection(_ArraySection):
    file: str = Field(min_length=1)
    format: Format
    turn_deg: float = Field(0.0, ge=-360, le=360)
    responses: str | None = Field(None, min_length=1)
    regularisation: float = Field(DEFAULT_REGULARISATION, ge=1e-6, le=0.1)

    @model_validator(mode="after")
    def _a_measured_array_stands_still(self) -> Self:
        if self.responses and self.turn_deg:
            raise ValueError("turn_deg cannot turn measured responses. Turn the array when you measure them.")
        return self

    def noises(self, name: str, resolve: Resolve, loudspeakers: tuple[Direction, ...]) -> list[RecordedField]:
        """One of this name, or one for each file of a folder."""
        path, kind, noises = resolve(self.file), self.kind(resolve), []
        assert kind is not None
        measured = SofaFile.at(resolve(self.responses)) if self.responses else None
        receivers = measured and _receiver_count(measured, loudspeakers)
        for found in find_recordings(path):
            recording = Recording.at(found.path, f"{name}/{found.name}" if path.is_dir() else name)
            array = array_of(kind, channel_count_of(recording), str(recording.path))
            if receivers and receivers != array.channel_count:
                raise EarbenchError(
                    f"{self.responses} has {receivers} receivers, but {recording.path.name} has "
                    f"{array.channel_count} channels. Measure the responses with the array that made the recording."
                )
            if not self.trust_format:
                check_format(recording, array)
                if measured:
                    check_rig(measured, loudspeakers, array)
            reproduction = Reproduction(array, loudspeakers, self.regularisation, self.turn_deg, measured)
            noises.append(RecordedField(recording, reproduction))
        return noises


def _receiver_count(file: SofaFile, loudspeakers: tuple[Direction, ...]) -> int:
    """Refuses a file that lacks one of the loudspeakers."""
    found = file.read()
    return found.taps[found.rows_of(loudspeakers)].shape[1]


class RoomSection(_ArraySection):
    responses: str | dict[float, str]

    @field_validator("responses", mode="before")
    @classmethod
    def _by_azimuth(cls, given: Any) -> Any:
        if isinstance(given, str):
            return given
        try:
            files = {wrapped(azimuth): file for azimuth, file in given.items() if isinstance(file, str)}
        except (AttributeError, ValueError):
            files = {}
        if not files or len(files) < len(given):
            raise ValueError(
                'give a file, or one for each azimuth: { 0 = "ahead.wav", "22.5" = "left.wav" }.'
            )
        return files

    def room(self, resolve: Resolve) -> MeasuredRoom:
        def recording(file: str) -> Recording:
            if not (path := resolve(file)).is_file():
                raise EarbenchError(
                    f"there is no file {path}. Check the path, or measure the room with `earbench sweep`."
                )
            return Recording.at(path)

        given, kind = self.responses, self.kind(resolve)
        if isinstance(given, dict):
            return MeasuredRoom(
                tuple((azimuth, recording(given[azimuth])) for azimuth in sorted(given)),
                kind,
                self.trust_format,
            )
        is_sofa = given.casefold().endswith(".sofa")
        return MeasuredRoom(
            SofaFile.at(resolve(given)) if is_sofa else recording(given), kind, self.trust_format
        )
