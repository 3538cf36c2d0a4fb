"""Choosing an output device. A name that does not fit is refused; no other device stands in for it."""

from dataclasses import dataclass
from importlib.util import find_spec

from earbench.errors import EarbenchError, MissingExtraError


@dataclass(frozen=True)
class OutputDevice:
    index: int
    name: str
    host_api: str
    channel_count: int
    is_default: bool

    @property
    def full_name(self) -> str:
        return f"{self.name}, {self.host_api}"


def list_outputs() -> list[OutputDevice]:
    """Return the sound outputs of this computer."""
    if find_spec("sounddevice") is None:
        raise MissingExtraError("Playing sound", "lab")
    try:
        import sounddevice
    except OSError as error:
        raise EarbenchError(
            f"Sound needs PortAudio ({error}). On Debian or Ubuntu, run: sudo apt install libportaudio2"
        ) from error
    return [
        OutputDevice(
            index=device["index"],
            name=device["name"],
            host_api=sounddevice.query_hostapis(device["hostapi"])["name"],
            channel_count=device["max_output_channels"],
            is_default=device["index"] == sounddevice.default.device[1],
        )
        for device in sounddevice.query_devices()
        if device["max_output_channels"]
    ]


def choose_output(outputs: list[OutputDevice], name: str | None, channel_count: int) -> OutputDevice:
    """Return the device of that name, in any letter case, or the system's default if none is named."""
    if name is None:
        found = [output for output in outputs if output.is_default]
    else:
        wanted = name.strip().casefold()
        found = [o for o in outputs if wanted in (o.name.strip().casefold(), o.full_name.casefold())]
    if not found:
        missing = "no default sound device" if name is None else f"no sound device named '{name}'"
        raise refusal(f"There is {missing}.", outputs)
    if len(found) > 1:
        raise refusal(f"{len(found)} sound devices are named '{name}'.", outputs)
    output = found[0]
    if output.channel_count < channel_count:
        problem = f"'{output.name}' has {output.channel_count} of the {channel_count} channels needed."
        raise refusal(problem, outputs)
    return output


def refusal(problem: str, outputs: list[OutputDevice]) -> EarbenchError:
    """Follow a problem with the devices that there are."""
    if not outputs:
        return EarbenchError(f"{problem} This computer shows no sound output. Connect one and try again.")
    lines = [f'  "{output.full_name}" ({output.channel_count} channels)' for output in outputs]
    return EarbenchError("\n".join([f"{problem} Give one of these with `device`:", *lines]))
