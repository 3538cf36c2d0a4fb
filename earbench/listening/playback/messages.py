"""What the player and its sound process tell each other. The process also sends each sound's `TimedEvent`s."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from earbench.listening.playback.mixer import Sound


@dataclass(frozen=True)
class Open:
    device: str | None
    rate_hz: int
    outputs: tuple[int, ...]
    trigger: int | None


@dataclass(frozen=True)
class Load:
    """Replace the sounds that can be played. One that is playing plays on."""

    sounds: list[Sound]


@dataclass(frozen=True)
class Play:
    sound: int
    start: int
    stop: int
    restart: bool
    once: bool = False
    name: str = ""


@dataclass(frozen=True)
class LoadNoise:
    """A noise and its loop. It is large, so it is sent ahead, and `RunNoise` takes effect at once."""

    sound: Sound
    start: int
    stop: int


@dataclass(frozen=True)
class RunNoise:
    """Loop the noise beneath whatever else plays, until `Stop`."""


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class PlayerStatus:
    """`switches` counts the `Play` and `Stop` messages that have reached the device."""

    switches: int = 0
    position: int | None = None
    underruns: int = 0
    finished: bool = False
    may_have_underrun: bool = False
    sound_frames: int = 0
    summed_power: float = 0.0


@dataclass(frozen=True)
class Failure:
    reason: str


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, protocol=pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def received(pipe: IO[bytes]) -> Iterator[Any]:
    """Yield messages until the other process has gone."""
    try:
        while True:
            yield pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return
