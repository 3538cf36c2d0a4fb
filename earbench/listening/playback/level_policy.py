"""How loud a visit is played, and how loud it may ever get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from earbench.errors import EarbenchError, listing, suggest
from earbench.listening.calibration import rigs
from earbench.listening.calibration.equaliser import Equaliser
from earbench.listening.calibration.rigs import Calibration
from earbench.listening.playback.ceiling import PEAK_ALLOWANCE_DB
from earbench.listening.playback.devices import host_api_of, may_mix
from earbench.listening.playback.gate import Gate
from earbench.listening.playback.wiring import STEREO, Wiring
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL
from earbench.stimuli.signal import Signal

DEFAULT_CEILING_DB_SPL = 100.0
"""The loudest 125 ms of speech lie up to about 10 dB above its long-term level, so speech at 85 dB SPL fits."""
HIGHEST_CEILING_DB_SPL = 115.0
"""For aided listening. Peaks then stay at 130 dB SPL, 10 dB below the limit for adults at work."""
PILOT_FULL_SCALE_DB_SPL = 120.0
"""An unknown rig is taken to be a loud one, so that most play more quietly than the study says."""
OLD_AFTER_DAYS = 365


@dataclass(frozen=True)
class LevelPolicy:
    """Made by `level_policy`. The mode "pilot" is the fixed, quiet gain of a rig without calibration."""

    mode: Literal["calibrated", "comfortable", "pilot"]
    device: str | None
    rate_hz: int
    ceiling_db_spl: float = DEFAULT_CEILING_DB_SPL
    wiring: Wiring = STEREO
    rig: str | None = None
    calibration: Calibration | None = None
    equaliser: Equaliser | None = None
    why_uncalibrated: str = ""

    @property
    def needs_volume_page(self) -> bool:
        return self.mode == "comfortable"

    def gate(self) -> Gate:
        assumed_db_spl = PILOT_FULL_SCALE_DB_SPL if self.mode == "pilot" else UNIT_FULL_SCALE_DB_SPL
        assumed = (assumed_db_spl,) * len(self.wiring.outputs)
        return Gate(
            rate_hz=self.rate_hz,
            full_scale_db_spl=self.calibration.full_scale_db_spl if self.calibration else assumed,
            equaliser=self.equaliser,
            ceiling_db_spl=self.ceiling_db_spl,
            is_calibrated=self.calibration is not None,
            listener_sets_volume=self.needs_volume_page,
            ear_count=len(self.wiring.ears),
        )

    def check(self, signal: Signal) -> None:
        """Raise `SoundRefused` for a signal that cannot be played.

        What depends on the listener's volume is refused later, by `Player.volume_steps` and `Player.load`.
        """
        self.gate().check(signal)

    def facts(self) -> dict[str, Any]:
        """What a visit's record keeps, as JSON can hold it."""
        calibration = self.calibration and {
            "rig": self.rig,
            "date": self.calibration.date.isoformat(),
            "last_measured": self.calibration.last_measured.isoformat(),
            "full_scale_db_spl": list(self.calibration.full_scale_db_spl),
            "equaliser": self.equaliser and self.equaliser.source,
        }
        return {
            "mode": self.mode,
            "device": self.device,
            "rate_hz": self.rate_hz,
            "channel_count": len(self.wiring.outputs),
            "outputs": list(self.wiring.outputs),
            "host_api": self.device and host_api_of(self.device),
            "may_mix": not self.device or may_mix(self.device),
            "calibration": calibration,
            "ceiling_db_spl": self.ceiling_db_spl,
            "peak_limit_db_spl": self.ceiling_db_spl + PEAK_ALLOWANCE_DB,
        }

    def notices(self) -> list[str]:
        """What the experimenter should know before the visit."""
        if self.calibration is None:
            instead = {
                "pilot": "The pilot plays at a fixed, low gain.",
                "comfortable": "The ceiling is relative to the volume that the listener sets.",
            }[self.mode]
            return [f"{self.why_uncalibrated} Levels in dB SPL and the sound dose are unknown. {instead}"]
        now, command = rigs.now(), rigs.calibrate_command(self.rig or rigs.DEFAULT_RIG)
        notices = []
        if may_mix(self.calibration.full_device_name):
            notices.append(
                f"The rig was set up on '{self.calibration.full_device_name}', where the system may resample the sound "
                "or mix others into it. Turn off system sounds and effects, or see: earbench calibrate --list"
            )
        if (age_days := (now - self.calibration.date).days) > OLD_AFTER_DAYS:
            notices.append(f"The calibration is {age_days} days old. To renew it, run: {command}")
        if self.calibration.last_measured.astimezone().date() != now.date():
            notices.append(f"The rig has not been checked today. Run: {command} --check")
        return notices


def level_policy(
    *,
    level: Literal["calibrated", "comfortable"],
    pilot: bool,
    device: str | None,
    rig: str | None,
    rate_hz: int | None,
    ceiling_db_spl: float,
    discomfort_db_spl: float | None,
    aided: bool = False,
    ears: Sequence[int] | None = None,
) -> LevelPolicy:
    """Decide how a visit is played, or refuse a rig that cannot give the study's levels.

    Parameters
    ----------
    level
        "calibrated" plays pascals as they are; with "comfortable" the listener sets the volume.
    pilot
        Play quietly, instead of refusing, where a calibration is needed and missing.
    device
        A sound output. None is the rig's, or without a calibration the recommended one.
    rig
        The name that the calibration was stored under; None is "default".
    rate_hz
        The rate to open the device at. None is the one at which the rig was calibrated, or else 48 kHz.
    ceiling_db_spl, discomfort_db_spl
        The lower of the two limits the loudest 125 ms.
    aided
        The study has hearing-loss gain, which needs a calibration even where the listener sets the volume.
    ears
        The outputs of the left and the right ear. None is the rig's, or without a calibration 1 and 2.
    """
    if not 0 < ceiling_db_spl <= HIGHEST_CEILING_DB_SPL:
        raise EarbenchError(
            f"The ceiling is {ceiling_db_spl:g} dB SPL. Set one of up to {HIGHEST_CEILING_DB_SPL:g} dB SPL."
        )
    if discomfort_db_spl is not None:
        if not math.isfinite(discomfort_db_spl):
            raise EarbenchError(f"The discomfort level is {discomfort_db_spl}. Give it in dB SPL.")
        ceiling_db_spl = min(ceiling_db_spl, discomfort_db_spl)
    name = rig or rigs.DEFAULT_RIG
    found, command = rigs.current_calibration(name), rigs.calibrate_command(name)
    remedy, wiring = f"Run: {command}", Wiring.of(ears=ears) if ears else STEREO
    if found is None:
        problem = f"The rig '{name}' has no calibration."
        if rig:
            raise EarbenchError(f"{problem} {suggest(rig, rigs.rig_names())} To add it, run: {command}")
        if others := rigs.rig_names():
            remedy = f"Choose one with `rig` ({listing(others)}), or run: {command}"
    elif device is not None and not found.is_for(device):
        problem = f"The rig '{name}' was calibrated on '{found.full_device_name}', not on '{device}'."
        remedy = f'Leave out `device`, or run: {command} --device "{device}"'
    elif ears and wiring.ears != found.wiring.ears:
        problem, device = f"The rig '{name}' was calibrated with {found.wiring}.", found.full_device_name
        remedy = f"Leave out `ears`, or run: {command} --ears {ears[0]},{ears[1]}"
    elif found.failed_check:
        problem = f"The rig '{name}' failed its check on {found.failed_check.date:%Y-%m-%d}."
        device, wiring, rate_hz = found.full_device_name, found.wiring, rate_hz or found.rate_hz
        if not pilot:
            raise EarbenchError(
                f"{problem} Mend it and repeat the check, or calibrate again: {command} --check"
            )
    else:
        return LevelPolicy(
            level,
            found.full_device_name,
            rate_hz or found.rate_hz,
            ceiling_db_spl,
            found.wiring,
            name,
            found,
            found.equaliser,
        )
    if aided:
        level = "calibrated"
    if level == "calibrated" and not pilot:
        raise EarbenchError(
            f"This study needs known levels. {problem} {remedy}\nTo try the study quietly, add `pilot=True`."
        )
    return LevelPolicy(
        "pilot" if level == "calibrated" else level,
        device,
        rate_hz or rigs.USUAL_RATE_HZ,
        min(ceiling_db_spl, DEFAULT_CEILING_DB_SPL),
        wiring,
        why_uncalibrated=problem,
    )
