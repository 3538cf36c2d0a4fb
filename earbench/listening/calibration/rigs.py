"""Calibrations and daily checks, in one file per rig. Entries are only ever added; the last one holds."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from filelock import FileLock
from platformdirs import user_config_path
from pydantic import AwareDatetime, Field, ValidationError, model_validator

from earbench.errors import EarbenchError
from earbench.files import is_device_name, write_whole
from earbench.listening.calibration.equaliser import Equaliser
from earbench.listening.playback.devices import CORE_AUDIO, SHARED, WASAPI
from earbench.listening.playback.wiring import MOST_CHANNELS, Wiring
from earbench.stimuli.settings import Settings, explain

DEFAULT_RIG = "default"
USUAL_RATE_HZ = 48000
FULL_SCALE_RANGE_DB_SPL = (70.0, 150.0)
CHECK_TOLERANCE_DB = 1.0
_NAME = re.compile(r"\w[\w -]{0,63}")


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)


class Check(Settings):
    date: AwareDatetime
    deviations_db: tuple[float, ...]
    """Reading minus expected level, by channel, up to the first that failed."""

    @property
    def passed(self) -> bool:
        return all(abs(deviation_db) <= CHECK_TOLERANCE_DB for deviation_db in self.deviations_db)


class Calibration(Settings):
    date: AwareDatetime
    device: str
    host_api: str
    full_scale_db_spl: tuple[
        Annotated[float, Field(ge=FULL_SCALE_RANGE_DB_SPL[0], le=FULL_SCALE_RANGE_DB_SPL[1])], ...
    ] = Field(min_length=1, max_length=MOST_CHANNELS)
    """By channel, the level of a signal whose digital RMS is 1."""
    readings_db_spl: tuple[float, ...]
    wiring: Wiring
    rate_hz: int = Field(USUAL_RATE_HZ, gt=0)
    equaliser: Equaliser | None = None
    checks: tuple[Check, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _use_the_first_outputs(cls, given: Any) -> Any:
        levels = given.get("full_scale_db_spl") if isinstance(given, dict) else None
        if isinstance(levels, list | tuple) and 0 < len(levels) <= MOST_CHANNELS:
            return {"wiring": Wiring.first(len(levels)), **given}
        return given

    @model_validator(mode="after")
    def _match_channels(self) -> Self:
        if self.equaliser and len(self.equaliser.responses) not in (1, self.channel_count):
            raise ValueError("the equaliser has another number of channels than the calibration.")
        if len(self.wiring.outputs) != self.channel_count:
            raise ValueError("the wiring has another number of channels than the calibration.")
        return self

    @property
    def channel_count(self) -> int:
        return len(self.full_scale_db_spl)

    @property
    def full_device_name(self) -> str:
        return f"{self.device}, {self.host_api}"

    @property
    def failed_check(self) -> Check | None:
        return self.checks[-1] if self.checks and not self.checks[-1].passed else None

    @property
    def last_measured(self) -> datetime:
        return self.checks[-1].date if self.checks else self.date

    def is_for(self, device: str) -> bool:
        names = self.device.strip(), self.full_device_name, self.full_device_name.removesuffix(SHARED)
        return device.strip().casefold() in map(str.casefold, names)


class _RigFile(Settings):
    """Format 1 has no `wiring` and no `rate_hz`. Its WASAPI and Core Audio were shared, and their level may differ."""

    format: Literal[1, 2]
    calibrations: tuple[Calibration, ...]

    def migrated(self) -> tuple[Calibration, ...]:
        return tuple(
            one.model_copy(update={"host_api": one.host_api + SHARED})
            if self.format == 1 and one.host_api in (WASAPI, CORE_AUDIO)
            else one
            for one in self.calibrations
        )


def rigs_folder() -> Path:
    return Path(os.environ.get("EARBENCH_RIGS") or user_config_path("earbench", appauthor=False) / "rigs")


def rig_names() -> list[str]:
    return sorted(file.stem for file in rigs_folder().glob("*.json") if _NAME.fullmatch(file.stem))


def rig_file(rig: str) -> Path:
    if not _NAME.fullmatch(rig):
        raise EarbenchError(
            f"'{rig}' cannot name a rig. Use up to 64 letters, digits, - and _, like booth-1."
        )
    if is_device_name(rig) and rig.lower() not in rig_names():
        raise EarbenchError(
            f"'{rig}' cannot name a rig, as Windows keeps that name for a device. Choose another."
        )
    return rigs_folder() / f"{rig.lower()}.json"


def calibrate_command(rig: str) -> str:
    """The command that calibrates a rig, for a remedy."""
    return "earbench calibrate" + ("" if rig == DEFAULT_RIG else f' --rig "{rig}"')


def calibrations(rig: str) -> tuple[Calibration, ...]:
    """Return a rig's calibrations, oldest first; none if it is unknown."""
    file = rig_file(rig)
    if not file.exists():
        return ()
    try:
        return _RigFile.model_validate_json(file.read_bytes()).migrated()
    except ValidationError as error:
        keys = explain(error)[0][0]
        if keys == ("format",):
            raise EarbenchError(f"{file} is not in format 1 or 2. Upgrade earbench to read it.") from None
        place = f" at {'.'.join(map(str, keys))}" if keys else ""
        raise EarbenchError(
            f"{file} is damaged{place}. Restore it, or move it away and run: {calibrate_command(rig)}"
        ) from None


def current_calibration(rig: str) -> Calibration | None:
    return next(reversed(calibrations(rig)), None)


def store_calibration(rig: str, calibration: Calibration) -> None:
    with _lock(rig):
        _write(rig, (*calibrations(rig), calibration))


def store_check(rig: str, check: Check) -> None:
    with _lock(rig):
        *earlier, current = calibrations(rig)
        _write(rig, (*earlier, current.model_copy(update={"checks": (*current.checks, check)})))


def _lock(rig: str) -> FileLock:
    rigs_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(rig_file(rig).with_suffix(".lock"))


def _write(rig: str, entries: tuple[Calibration, ...]) -> None:
    write_whole(rig_file(rig), _RigFile(format=2, calibrations=entries).model_dump_json(indent=1))
