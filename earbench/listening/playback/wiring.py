"""What is plugged in where on a sound interface."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from earbench.errors import EarbenchError, listing
from earbench.stimuli.settings import Settings, explain

MOST_CHANNELS = 128
_Socket = Annotated[int, Field(ge=1, le=512)]


class Wiring(Settings):
    """Sockets count from 1. The rig's channels are its `ears`, left and right, and then its `loudspeakers`."""

    ears: tuple[_Socket, ...] = ()
    loudspeakers: tuple[_Socket, ...] = ()
    trigger: _Socket | None = None
    input_device: str | None = None
    input_channels: tuple[_Socket, ...] = ()

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if len(self.ears) not in (0, 2):
            raise ValueError("Give the outputs of the left and the right ear, as in `ears=[7, 8]`.")
        if not 1 <= len(self.outputs) <= MOST_CHANNELS:
            raise ValueError(f"A rig has 1 to {MOST_CHANNELS} channels, not {len(self.outputs)}.")
        for kind, sockets in (("Output", (*self.outputs, self.trigger)), ("Input", self.input_channels)):
            if twice := [socket for socket, count in Counter(sockets).items() if count > 1]:
                raise ValueError(f"{kind} {twice[0]} is named twice. Give each one job.")
        return self

    @classmethod
    def of(cls, **sockets: Any) -> Self:
        try:
            return cls(**sockets)
        except ValidationError as error:
            keys, message = explain(error)[0]
            raise EarbenchError(f"`{keys[0]}`: {message}" if keys else message) from None

    @classmethod
    def first(cls, count: int) -> Self:
        """The first outputs: two are the ears, and any other number are loudspeakers."""
        if not 1 <= count <= MOST_CHANNELS:
            raise EarbenchError(f"A rig has 1 to {MOST_CHANNELS} channels, not {count}.")
        outputs = tuple(range(1, count + 1))
        return cls(ears=outputs) if count == 2 else cls(loudspeakers=outputs)

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.ears + self.loudspeakers

    @property
    def highest_output(self) -> int:
        return max(*self.outputs, self.trigger or 0)

    def name_of(self, channel: int) -> str:
        """Of one of the rig's channels, counted from 0."""
        output, ear_count = self.outputs[channel], len(self.ears)
        if channel < ear_count:
            return f"Channel {output} ({('left', 'right')[channel]})"
        number = channel - ear_count + 1
        return f"Channel {output}" + (f" (loudspeaker {number})" if number != output or ear_count else "")

    def __str__(self) -> str:
        parts = {
            "ears on": self.ears,
            "loudspeakers on": self.loudspeakers,
            "trigger on": (self.trigger,) if self.trigger else (),
            "inputs": self.input_channels,
        }
        return "; ".join(f"{what} {listing(map(str, sockets))}" for what, sockets in parts.items() if sockets)


STEREO = Wiring(ears=(1, 2))
