"""A matrix of filters: each output is the sum of all inputs, each through its own impulse response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

_SHORTEST_BLOCK = 1024
_BLOCKS_AT_ONCE = 16  # keeps memory flat, and the work in the CPU's cache


@dataclass(frozen=True, eq=False)
class Filters:
    """`taps` has the shape (inputs, outputs, taps). The tap `lead` is the one without delay."""

    taps: np.ndarray
    lead: int

    def apply(self, inputs: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Return the outputs, as long as the inputs and in time with them."""
        count, (_, outputs, length), size = len(inputs[0]), self.taps.shape, self._size
        tail = length - 1
        step = size - tail
        blocks = -(-count // step)
        output = np.zeros((outputs, blocks + 1, step), np.float32)
        # Overlap-add, with the sum over inputs taken before the way back from the spectrum.
        for first in range(0, blocks, _BLOCKS_AT_ONCE):
            last = min(first + _BLOCKS_AT_ONCE, blocks)
            part = np.zeros((len(inputs), (last - first) * step), np.float32)
            for padded, row in zip(part, inputs, strict=True):
                padded[: count - first * step] = row[first * step : last * step]
            spectra = scipy.fft.rfft(part.reshape(len(part), -1, step), size)
            heard = scipy.fft.irfft(
                (self._transfer @ np.ascontiguousarray(spectra.transpose(2, 0, 1))).transpose(1, 2, 0), size
            )
            output[:, first:last] += heard[..., :step]
            output[:, first + 1 : last + 1, :tail] += heard[..., step:]
        return output.reshape(outputs, -1)[:, self.lead : self.lead + count]

    def then(self, other: "Filters") -> "Filters":
        """One matrix that does the work of both, without the signals between them."""
        length = self.taps.shape[2] + other.taps.shape[2] - 1
        size = scipy.fft.next_fast_len(length, real=True)
        first, second = (
            scipy.fft.rfft(each.taps.astype(np.float32), size).transpose(2, 0, 1) for each in (self, other)
        )
        return Filters(
            scipy.fft.irfft((first @ second).transpose(1, 2, 0), size)[..., :length], self.lead + other.lead
        )

    @property
    def _size(self) -> int:
        return scipy.fft.next_fast_len(max(_SHORTEST_BLOCK, 4 * (self.taps.shape[2] - 1)), real=True)

    @cached_property
    def _transfer(self) -> np.ndarray:
        # Single precision is twice as fast, and its errors lie 130 dB down.
        return np.ascontiguousarray(scipy.fft.rfft(self.taps, self._size).T, np.complex64)
