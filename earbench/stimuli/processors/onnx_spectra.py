"""The transforms around an ONNX model that takes one frame's spectrum at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.errors import EarbenchError
from earbench.stimuli.signal import Samples

Window = Literal["sqrt_hann", "hann", "hamming", "vorbis", "rectangular"]
Output = Literal["spectrum", "mask"]

_MOST_OVERLAP = 32


@dataclass(frozen=True)
class Framing:
    frame_samples: int
    hop_samples: int
    window: Window
    output: Output

    def check(self, shape: list[int]) -> None:
        """Refuse frames that cannot be put together again, or that do not fit an input of this shape."""
        frame, hop = self.frame_samples, self.hop_samples
        most = frame if self.window == "rectangular" else frame * 3 // 4
        if not frame / _MOST_OVERLAP <= hop <= most:
            raise EarbenchError(
                f"hop_samples is {hop}. For this window, give {-(-frame // _MOST_OVERLAP)} to {most}."
            )
        if _long_axes(shape) not in self._layouts:
            raise EarbenchError(
                f"its first input has the shape {shape}, but {self._wanted} Check frame_samples."
            )

    def run(self, samples: Samples, shape: list[int], model: Callable[[np.ndarray], np.ndarray]) -> Samples:
        """One channel through a model of stacked inputs of this shape. It comes back a frame less a hop late."""
        frame, hop, window = self.frame_samples, self.hop_samples, self._window()
        padded = np.pad(samples, (frame - hop, -len(samples) % hop))
        spectra = scipy.fft.rfft(sliding_window_view(padded, frame)[::hop] * window)
        parts = np.stack([spectra.real, spectra.imag], axis=1)
        fed = (np.abs(spectra), parts, parts.swapaxes(1, 2))[self._layouts.index(_long_axes(shape))]
        frames = scipy.fft.irfft(self._enhanced(spectra, model(fed.reshape(-1, *shape))), frame) * window
        output = np.zeros(len(padded))
        for place, values in enumerate(frames):
            output[place * hop : place * hop + frame] += values
        overlap = np.bincount(np.arange(frame) % hop, window**2)
        return output[: len(samples)] / np.resize(overlap, len(samples))

    def _enhanced(self, spectra: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        layout = _long_axes(list(outputs.shape[1:]))
        if layout not in self._layouts:
            raise EarbenchError(
                f"the model's first output has the shape {list(outputs.shape[1:])}, but {self._wanted}"
            )
        values = outputs.reshape(-1, *layout).astype(float)
        if is_complex := len(layout) == 2:
            real, imaginary = np.moveaxis(values, 1 + layout.index(2), 0)
            values = real + 1j * imaginary
        if self.output == "mask":
            return values * spectra
        return values if is_complex else values * np.exp(1j * np.angle(spectra))

    def _window(self) -> Samples:
        if self.window == "vorbis":
            phases = np.pi * (np.arange(self.frame_samples) + 0.5) / self.frame_samples
            return np.sin(np.pi / 2 * np.sin(phases) ** 2)
        if self.window == "sqrt_hann":
            return np.sqrt(scipy.signal.get_window("hann", self.frame_samples))
        return scipy.signal.get_window(self.window, self.frame_samples)

    @property
    def _layouts(self) -> list[list[int]]:
        bins = self.frame_samples // 2 + 1
        return [[bins], [2, bins], [bins, 2]]

    @property
    def _wanted(self) -> str:
        return (
            f"a frame of {self.frame_samples} samples needs an axis of {self._layouts[0][0]} bins, perhaps one of 2 "
            "for their real and imaginary parts, and no other above 1."
        )


def _long_axes(shape: list[int]) -> list[int]:
    return [size for size in shape if size != 1]
