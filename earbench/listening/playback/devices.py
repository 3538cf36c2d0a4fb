"""The sound devices, and the paths to them. A name that does not fit is refused; no other device stands in for it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal

from earbench.errors import EarbenchError, MissingExtraError

Direction = Literal["output", "input"]

ASIO, WASAPI, CORE_AUDIO = "ASIO", "Windows WASAPI", "Core Audio"
SHARED = " shared"
"""WASAPI is opened exclusively, and Core Audio without conversion, unless their name ends in this."""
_UNTOUCHED = (ASIO, WASAPI, CORE_AUDIO, "Windows WDM-KS")
_SECOND_CHOICES = ("Windows WDM-KS", WASAPI + SHARED, CORE_AUDIO + SHARED, "Windows DirectSound", "MME")
_ASIO_THROUGH_THE_MIXER = re.compile(
    r"flexasio|generic low latency|directx|fl studio|voicemeeter", re.IGNORECASE
)


@dataclass(frozen=True)
class SoundDevice:
    """One path to a device's outputs or inputs. `is_default` holds within its host API."""

    index: int
    name: str
    host_api: str
    channel_count: int
    is_default: bool = False
    default_rate_hz: int = 48000

    @property
    def full_name(self) -> str:
        return f"{self.name}, {self.host_api}"

    @property
    def may_mix(self) -> bool:
        return may_mix(self.full_name)

    def opened_channels(self, highest: int) -> int:
        """Exclusive WASAPI takes only the device's own format. Unused channels are opened, and kept silent."""
        return self.channel_count if self.host_api == WASAPI else highest

    def host_settings(self) -> Any:
        if self.host_api.startswith(WASAPI):
            return portaudio().WasapiSettings(exclusive=not self.may_mix, auto_convert=self.may_mix)
        if self.host_api == CORE_AUDIO:
            return portaudio().CoreAudioSettings(
                change_device_parameters=True, fail_if_conversion_required=True
            )
        return None


def host_api_of(full_name: str) -> str:
    return full_name.rpartition(", ")[2]


def may_mix(full_name: str) -> bool:
    """Whether the system may resample the sound on this path, mix other sounds into it, or apply effects."""
    host_api = host_api_of(full_name)
    if host_api == "ALSA":
        return "(hw:" not in full_name
    return host_api not in _UNTOUCHED or (
        host_api == ASIO and bool(_ASIO_THROUGH_THE_MIXER.search(full_name))
    )


def portaudio() -> Any:
    """The module sounddevice, which offers ASIO only if it is told to before its import."""
    if find_spec("sounddevice") is None:
        raise MissingExtraError("Playing sound", "lab")
    os.environ.setdefault("SD_ENABLE_ASIO", "1")
    try:
        import sounddevice
    except OSError as error:
        raise EarbenchError(
            f"Sound needs PortAudio ({error}). On Debian or Ubuntu, run: sudo apt install libportaudio2"
        ) from error
    return sounddevice


def list_devices(direction: Direction) -> list[SoundDevice]:
    """Return every path to this computer's outputs or inputs."""
    sounddevice, devices = portaudio(), []
    for entry in sounddevice.query_devices():
        host = sounddevice.query_hostapis(entry["hostapi"])
        if count := entry[f"max_{direction}_channels"]:
            is_default = entry["index"] == host[f"default_{direction}_device"]
            rate_hz = round(entry["default_samplerate"])
            devices.append(
                SoundDevice(entry["index"], entry["name"], host["name"], count, is_default, rate_hz)
            )
            if host["name"] in (WASAPI, CORE_AUDIO):
                devices.append(replace(devices[-1], host_api=host["name"] + SHARED))
    return devices


def each_once(devices: Sequence[SoundDevice]) -> list[SoundDevice]:
    """Each device by its best path, the recommended one first. Windows' other host APIs only repeat WASAPI's."""
    ranked = sorted(devices, key=_rank)
    first = [device for device in ranked if device.host_api not in _SECOND_CHOICES] or ranked
    best = {device.name: device.host_api for device in reversed(first)}
    return [device for device in first if device.host_api == best[device.name]]


def _rank(device: SoundDevice) -> tuple[Any, ...]:
    is_asio = device.host_api == ASIO
    return (
        device.may_mix,
        device.host_api in _SECOND_CHOICES and 1 + _SECOND_CHOICES.index(device.host_api),
        -device.channel_count if is_asio else 0,
        not device.is_default,
        "hdmi" in device.name.casefold(),
    )


def choose_device(
    devices: Sequence[SoundDevice], name: str | None, highest_channel: int, direction: Direction = "output"
) -> SoundDevice:
    """Return the device of that name, in any letter case, by its best path unless the name ends in a host API.

    Without a name it is the recommended device, or on Linux the system's default.
    """
    if name is None:
        best = each_once(devices)
        found = best[:1] if best and best[0].host_api in _UNTOUCHED else [d for d in best if d.is_default][:1]
    else:
        wanted = name.strip().casefold()
        found = [d for d in devices if wanted in (d.name.strip().casefold(), d.full_name.casefold())]
        found = each_once(found)
    if not found:
        missing = f"no default sound {direction}" if name is None else f"no sound {direction} named '{name}'"
        raise refusal(f"There is {missing}.", devices, direction)
    device = found[0]
    if (count := Counter(d.full_name for d in devices)[device.full_name]) > 1:
        raise EarbenchError(
            f"{count} sound {direction}s are named '{device.name}', and they may change places. Rename one in the "
            "system's sound settings, or unplug it."
        )
    if device.channel_count < highest_channel:
        raise refusal(f"'{device.name}' has no {direction} {highest_channel}.", devices, direction)
    return device


def described(devices: Sequence[SoundDevice]) -> list[str]:
    """A line for each device."""
    return [
        f'  "{device.full_name}": {device.channel_count} channels'
        + (", may resample or mix" if device.may_mix else ", recommended" if not place else "")
        for place, device in enumerate(each_once(devices))
    ]


def refusal(problem: str, devices: Sequence[SoundDevice], direction: Direction = "output") -> EarbenchError:
    """Follow a problem with the devices that there are."""
    if not devices:
        return EarbenchError(
            f"{problem} This computer shows no sound {direction}. Connect one and try again."
        )
    argument = "`device`" if direction == "output" else "`input_device`"
    return EarbenchError("\n".join([f"{problem} Give one of these with {argument}:", *described(devices)]))
