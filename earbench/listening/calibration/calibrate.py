"""The work of `earbench calibrate`."""

from pathlib import Path

from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.calibration.channel_levels import (
    channel_name,
    check_channels,
    measure_channel,
    walk_channels,
)
from earbench.listening.calibration.equaliser import read_equaliser
from earbench.listening.calibration.meter import Operator, Terminal
from earbench.listening.calibration.probe import RATE_HZ
from earbench.listening.calibration.rigs import Calibration, Check
from earbench.listening.playback.devices import OutputDevice, choose_output, list_outputs
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.player import open_player

_SET_UP = (
    "Nobody may be wearing the headphones or sitting at the loudspeakers. Put the meter in the coupler, or "
    "where the head will be. Set the amplifier and the system's volume now, and mark them: any later change "
    "makes the calibration wrong."
)


def calibrate(
    rig: str = rigs.DEFAULT_RIG,
    *,
    device: str | None = None,
    channels: int | None = None,
    equaliser: str | Path | None = None,
    keep_equaliser: bool = True,
    operator: Operator | None = None,
) -> Calibration:
    """Measure every output channel of a rig with a sound level meter, and store the result.

    Parameters
    ----------
    rig
        The name to store it under. Earlier calibrations stay in the file.
    device, channels
        By default those of the rig's last calibration, or else the system's default output and 2.
    equaliser
        An impulse response, or a table of gains by frequency.
    keep_equaliser
        Whether the last calibration's equaliser stays, if none is given.
    operator
        Who gives the readings; by default, standard input.
    """
    operator = operator or Terminal()
    last = rigs.current_calibration(rig)
    output, count = _output_and_count(last, device, channels)
    chosen = read_equaliser(Path(equaliser), count) if equaliser else None
    if chosen is None and keep_equaliser and last and last.equaliser:
        chosen = last.equaliser
        if not last.is_for(output.full_name) or count != last.channel_count:
            raise EarbenchError(
                f"The rig's equaliser, {chosen.source}, was for another device or number of channels. "
                "Give `equaliser`, or `keep_equaliser=False`."
            )
    with_filter = f", through the equaliser {chosen.source}" if chosen else ""
    operator.tell(f"Calibrating the rig '{rig}' on '{output.full_name}'{with_filter}.\n{_SET_UP}")
    readings_db_spl: list[float] = []
    full_scale_db_spl: list[float] = []
    with open_player(
        LevelPolicy("pilot", output.full_name, RATE_HZ, channel_count=count, equaliser=chosen)
    ) as player:
        for _ in range(count):
            reading, full_scale = measure_channel(player, operator, full_scale_db_spl)
            readings_db_spl.append(reading)
            full_scale_db_spl.append(round(full_scale, 3))
    calibration = Calibration(
        date=rigs.now(),
        device=output.name,
        host_api=output.host_api,
        full_scale_db_spl=full_scale_db_spl,
        readings_db_spl=readings_db_spl,
        equaliser=chosen,
    )
    rigs.store_calibration(rig, calibration)
    for channel, level in enumerate(full_scale_db_spl):
        before = (
            f" (was {last.full_scale_db_spl[channel]:.1f})" if last and channel < last.channel_count else ""
        )
        operator.tell(f"{channel_name(channel, count)}: full scale is {level:.1f} dB SPL{before}.")
    operator.tell(f"Stored in {rigs.rig_file(rig)}")
    return calibration


def check_rig(
    rig: str = rigs.DEFAULT_RIG, *, device: str | None = None, operator: Operator | None = None
) -> Check:
    """Make and store the daily check. Until a failed one is followed by a pass, the rig refuses listeners."""
    operator = operator or Terminal()
    calibration, command = rigs.current_calibration(rig), rigs.calibrate_command(rig)
    if calibration is None or (device is not None and not calibration.is_for(device)):
        where = f" on '{device}'" if device else ""
        raise EarbenchError(f"The rig '{rig}' has no calibration{where} to check. Run: {command}")
    with open_player(_calibrated(calibration)) as player:
        check = check_channels(player, operator, calibration)
        rigs.store_check(rig, check)
    operator.tell(
        "The check is passed."
        if check.passed
        else "The check has failed, and the rig now refuses listeners. Look at the volume controls, the cables "
        f"and the meter's place, then repeat the check, or run: {command}"
    )
    return check


def walk_rig(
    rig: str = rigs.DEFAULT_RIG,
    *,
    device: str | None = None,
    channels: int | None = None,
    operator: Operator | None = None,
) -> None:
    """Name and sound each channel in turn: equally loud if the rig is calibrated, and otherwise quietly."""
    last = rigs.current_calibration(rig)
    output, count = _output_and_count(last, device, channels)
    if last and last.is_for(output.full_name) and count == last.channel_count and not last.failed_check:
        levels = _calibrated(last)
    else:
        levels = LevelPolicy("pilot", output.full_name, RATE_HZ, channel_count=count)
    with open_player(levels) as player:
        walk_channels(player, operator or Terminal(), levels.calibration)


def list_rigs() -> str:
    """Describe this computer's sound outputs and stored rigs."""
    outputs = [
        f'  "{output.full_name}": {output.channel_count} channels{", the default" if output.is_default else ""}'
        for output in list_outputs()
    ]
    stored = [f"  {name}: {_described(name)}" for name in rigs.rig_names()]
    none = ["  none"]
    return "\n".join(
        ["Sound outputs:", *(outputs or none), f"Rigs in {rigs.rigs_folder()}:", *(stored or none)]
    )


def _described(rig: str) -> str:
    try:
        calibration = rigs.current_calibration(rig)
    except EarbenchError as error:
        return str(error)
    if calibration is None:
        return "no calibration"
    parts = [
        f'"{calibration.full_device_name}"',
        f"{calibration.channel_count} channels",
        f"calibrated {calibration.date:%Y-%m-%d}",
    ]
    if calibration.equaliser:
        parts.append(f"equaliser {calibration.equaliser.source}")
    if calibration.checks:
        outcome = "FAILED" if calibration.failed_check else "passed"
        parts.append(f"check {outcome} {calibration.last_measured:%Y-%m-%d}")
    return ", ".join(parts)


def _output_and_count(
    last: Calibration | None, device: str | None, channels: int | None
) -> tuple[OutputDevice, int]:
    if channels is None:
        channels = last.channel_count if last else 2
    if not 1 <= channels <= rigs.MOST_CHANNELS:
        raise EarbenchError(f"A rig has 1 to {rigs.MOST_CHANNELS} channels, not {channels}.")
    name = last.full_device_name if last and device is None else device
    return choose_output(list_outputs(), name, channels), channels


def _calibrated(calibration: Calibration) -> LevelPolicy:
    return LevelPolicy(
        "calibrated",
        calibration.full_device_name,
        RATE_HZ,
        channel_count=calibration.channel_count,
        calibration=calibration,
        equaliser=calibration.equaliser,
    )
