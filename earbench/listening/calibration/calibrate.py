"""The work of `earbench calibrate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError
from earbench.listening.calibration import rigs
from earbench.listening.calibration.channel_levels import (
    check_channels,
    check_trigger,
    measure_channel,
    walk_channels,
)
from earbench.listening.calibration.equaliser import read_equaliser
from earbench.listening.calibration.meter import Operator, Terminal
from earbench.listening.calibration.rigs import Calibration, Check
from earbench.listening.playback.devices import (
    SoundDevice,
    choose_device,
    described,
    list_devices,
    portaudio,
    refusal,
)
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.playback.player import open_player
from earbench.listening.playback.wiring import STEREO, Wiring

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
    ears: Sequence[int] | None = None,
    loudspeakers: Sequence[int] | None = None,
    trigger: int | None = None,
    input_device: str | None = None,
    input_channels: Sequence[int] | None = None,
    rate_hz: int | None = None,
    equaliser: str | Path | None = None,
    keep_equaliser: bool = True,
    operator: Operator | None = None,
) -> Calibration:
    """Measure every output channel of a rig with a sound level meter, and store the result.

    Parameters
    ----------
    rig
        The name to store it under. Earlier calibrations stay in the file.
    device
        By default that of the rig's last calibration, or else the recommended one. A path on which the system may
        resample or mix is taken only if it is named.
    ears, loudspeakers, channels
        The outputs of the left and the right ear, and of the loudspeakers, counted from 1; or just the first so many
        outputs. By default those of the last calibration, or else the ears on 1 and 2.
    trigger
        The output that pulses at the start of each sound. By default the last calibration's; 0 is none.
    input_device, input_channels
        Where a manikin's ears come in. By default those of the last calibration.
    rate_hz
        The device's rate. By default the last calibration's, else 48 kHz, else the rate that the device is set to.
    equaliser
        An impulse response, or a table of gains by frequency.
    keep_equaliser
        Whether the last calibration's equaliser stays, if none is given.
    operator
        Who gives the readings; by default, standard input.
    """
    operator = operator or Terminal()
    last = rigs.current_calibration(rig)
    wiring = _wiring(
        last,
        channels,
        ears,
        loudspeakers,
        trigger=trigger,
        input_device=input_device,
        input_channels=input_channels,
    )
    output, count = _output(last, device, wiring), len(wiring.outputs)
    if output.may_mix and device is None and last is None:
        problem = (
            f"The default output, '{output.full_name}', goes through the system, which may resample the sound or mix "
            "others into it. Choose a direct path, or name this one to accept that."
        )
        raise refusal(problem, list_devices("output"))
    rate_hz = rate_hz or _rate_hz(last, output, wiring)
    chosen = read_equaliser(Path(equaliser), count) if equaliser else None
    if chosen is None and keep_equaliser and last and last.equaliser:
        chosen = last.equaliser
        if last.device != output.name or wiring.outputs != last.wiring.outputs:
            raise EarbenchError(
                f"The rig's equaliser, {chosen.source}, was for another device or other outputs. "
                "Give `equaliser`, or `keep_equaliser=False`."
            )
    with_filter = f", through the equaliser {chosen.source}" if chosen else ""
    operator.tell(
        f"Calibrating the rig '{rig}' on '{output.full_name}' at {rate_hz} Hz{with_filter}: {wiring}."
    )
    if output.may_mix:
        operator.tell(
            "On this path the system may resample the sound or mix others into it. Turn off its sounds and effects."
        )
    operator.tell(_SET_UP)
    readings_db_spl: list[float] = []
    full_scale_db_spl: list[float] = []
    with open_player(
        LevelPolicy("pilot", output.full_name, rate_hz, wiring=wiring, equaliser=chosen)
    ) as player:
        for _ in range(count):
            reading, full_scale = measure_channel(player, operator, full_scale_db_spl)
            readings_db_spl.append(reading)
            full_scale_db_spl.append(round(full_scale, 3))
        if wiring.trigger:
            check_trigger(player, operator)
    calibration = Calibration(
        date=rigs.now(),
        device=output.name,
        host_api=output.host_api,
        full_scale_db_spl=full_scale_db_spl,
        readings_db_spl=readings_db_spl,
        wiring=wiring,
        rate_hz=rate_hz,
        equaliser=chosen,
    )
    rigs.store_calibration(rig, calibration)
    earlier = dict(zip(last.wiring.outputs, last.full_scale_db_spl, strict=True)) if last else {}
    for channel, (socket, level) in enumerate(zip(wiring.outputs, full_scale_db_spl, strict=True)):
        before = f" (was {earlier[socket]:.1f})" if socket in earlier else ""
        operator.tell(f"{wiring.name_of(channel)}: full scale is {level:.1f} dB SPL{before}.")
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
    ears: Sequence[int] | None = None,
    loudspeakers: Sequence[int] | None = None,
    operator: Operator | None = None,
) -> None:
    """Name and sound each channel in turn: equally loud if the rig is calibrated, and otherwise quietly."""
    last = rigs.current_calibration(rig)
    wiring = _wiring(last, channels, ears, loudspeakers, trigger=0)
    output = _output(last, device, wiring)
    if last and _is_on(last, output) and wiring.outputs == last.wiring.outputs and not last.failed_check:
        levels = _calibrated(last)
    else:
        levels = LevelPolicy("pilot", output.full_name, _rate_hz(last, output, wiring), wiring=wiring)
    with open_player(levels) as player:
        walk_channels(player, operator or Terminal(), levels.calibration)


def list_rigs() -> str:
    """Describe this computer's sound devices, each once, and its stored rigs."""
    outputs = list_devices("output")
    advice = "  None leaves the samples untouched. Connect an interface, or name one of these as the device."
    parts = {
        "Sound outputs:": described(outputs)
        + [advice] * (bool(outputs) and all(each.may_mix for each in outputs)),
        "Sound inputs:": [line.removesuffix(", recommended") for line in described(list_devices("input"))],
        f"Rigs in {rigs.rigs_folder()}:": [f"  {name}: {_described(name)}" for name in rigs.rig_names()],
    }
    return "\n".join(line for heading, lines in parts.items() for line in (heading, *(lines or ["  none"])))


def _described(rig: str) -> str:
    try:
        calibration = rigs.current_calibration(rig)
    except EarbenchError as error:
        return str(error)
    if calibration is None:
        return "no calibration"
    parts = [
        f'"{calibration.full_device_name}"',
        f"{calibration.channel_count} channels at {calibration.rate_hz} Hz ({calibration.wiring})",
        f"calibrated {calibration.date:%Y-%m-%d}",
    ]
    if calibration.equaliser:
        parts.append(f"equaliser {calibration.equaliser.source}")
    if calibration.checks:
        outcome = "FAILED" if calibration.failed_check else "passed"
        parts.append(f"check {outcome} {calibration.last_measured:%Y-%m-%d}")
    return ", ".join(parts)


def _wiring(
    last: Calibration | None,
    channels: int | None,
    ears: Sequence[int] | None,
    loudspeakers: Sequence[int] | None,
    **others: Any,
) -> Wiring:
    """What is not given stays as it was; ears and loudspeakers are given together."""
    if channels is not None and (ears or loudspeakers):
        raise EarbenchError(
            "`channels` stands for the first so many outputs. Leave it out, or `ears` and `loudspeakers`."
        )
    sockets = dict(last.wiring if last else STEREO)
    if channels is not None:
        ears, loudspeakers = (first := Wiring.first(channels)).ears, first.loudspeakers
    if ears or loudspeakers:
        sockets |= {"ears": ears or (), "loudspeakers": loudspeakers or ()}
    sockets |= {name: given for name, given in others.items() if given is not None}
    return Wiring.of(**sockets | {"trigger": sockets["trigger"] or None})


def _output(last: Calibration | None, device: str | None, wiring: Wiring) -> SoundDevice:
    name = last.full_device_name if last and device is None else device
    return choose_device(list_devices("output"), name, wiring.highest_output)


def _is_on(last: Calibration, output: SoundDevice) -> bool:
    return last.full_device_name == output.full_name


def _rate_hz(last: Calibration | None, output: SoundDevice, wiring: Wiring) -> int:
    if last and _is_on(last, output):
        return last.rate_hz
    sounddevice = portaudio()
    try:
        sounddevice.check_output_settings(
            device=output.index,
            channels=output.opened_channels(wiring.highest_output),
            dtype="float32",
            extra_settings=output.host_settings(),
            samplerate=rigs.USUAL_RATE_HZ,
        )
    except sounddevice.PortAudioError:
        return output.default_rate_hz
    return rigs.USUAL_RATE_HZ


def _calibrated(calibration: Calibration) -> LevelPolicy:
    """The trigger stays still, as no recording is under way."""
    return LevelPolicy(
        "calibrated",
        calibration.full_device_name,
        calibration.rate_hz,
        wiring=calibration.wiring.model_copy(update={"trigger": None}),
        calibration=calibration,
        equaliser=calibration.equaliser,
    )
