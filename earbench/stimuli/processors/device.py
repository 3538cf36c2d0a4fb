"""A real hearing aid as a condition. Its sound exists only in the listener's ear, or on a manikin."""

from earbench.errors import EarbenchError
from earbench.stimuli.processors.base import Context, Processor
from earbench.stimuli.signal import Signal


class RealDevice(Processor):
    """`instruction` tells the experimenter what to fit and select."""

    name = "device"

    instruction: str

    def apply(self, signal: Signal, context: Context) -> Signal:
        raise EarbenchError(
            "it is a real device, so it cannot be computed. Use it in a matrix, words or attention test, "
            "or record it with `earbench manikin`."
        )

    def describe(self) -> str:
        return f"a real device: {self.instruction}"
