"""Runs the trained network without torch, and reads its weights."""

from pathlib import Path

import numba
import numpy as np
from scipy.special import expit

from earbench.stimuli.processors.dnn_features import BAND_COUNT, BAND_FEATURES, FEATURES, VIEWS, Floats
from earbench.stimuli.processors.weights_files import Weights, read_weights_file

STRIDE = 4
MEMORY, HIDDEN = 192, 128
LOWEST_GAIN = 0.03

_LAYERS = {
    "enter.{}": (MEMORY, FEATURES),
    **{
        f"{lstm}.{{}}_{part}_l0": (4 * MEMORY, MEMORY)
        for lstm in ("first", "second")
        for part in ("ih", "hh")
    },
    "steer.{}": (HIDDEN + BAND_FEATURES + BAND_COUNT, MEMORY),
    "quick.{}": (HIDDEN, BAND_FEATURES),
    "leave.{}": (2 * BAND_COUNT, HIDDEN),
}
SHAPES = {
    "snr_slope": (BAND_COUNT,),
    **{layer.format("weight"): shape for layer, shape in _LAYERS.items()},
    **{layer.format("bias"): shape[:1] for layer, shape in _LAYERS.items()},
}


def read_weights(file: Path) -> Weights:
    advice = "Give a file that `earbench train` wrote; for other networks there is the processor 'onnx'."
    return read_weights_file(file, SHAPES, advice)[0]


class Network:
    """Follows one channel. `training/network.py` defines the same sums in torch."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._state = np.zeros((2, 2, MEMORY), np.float32)
        self._steering = np.zeros((1, HIDDEN + BAND_FEATURES + BAND_COUNT), np.float32)
        self._frames_seen = 0

    def __call__(self, features: Floats) -> tuple[Floats, Floats]:
        """From the next frames' features to each band's gain, and its SNR in dB."""
        due = (self._frames_seen + np.arange(len(features))) % STRIDE == 0
        self._frames_seen += len(features)
        entered = np.maximum(self._layer("enter.{}", features[due]), 0)
        first = self._lstm("first", entered, self._state[0])
        second = self._lstm("second", first + entered, self._state[1])
        self._steering = np.concatenate([self._steering[-1:], self._layer("steer.{}", first + second)])
        context, slopes, offsets = np.split(self._steering[np.cumsum(due)], [HIDDEN, -BAND_COUNT], axis=1)
        views = features[:, :BAND_FEATURES]
        hidden = np.maximum(self._layer("quick.{}", views) + context, 0)
        logits, snr_bels = np.split(self._layer("leave.{}", hidden), 2, axis=1)
        logits = logits + offsets + (views * slopes).reshape(-1, VIEWS, BAND_COUNT).sum(axis=1)
        gains = LOWEST_GAIN + (1 - LOWEST_GAIN) * expit(logits)
        return gains, 10 * (snr_bels + self._weights["snr_slope"] * logits)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self._weights[name.format("weight")].T + self._weights[name.format("bias")]

    def _lstm(self, name: str, inputs: Floats, state: Floats) -> Floats:
        drive = self._layer(name + ".{}_ih_l0", inputs) + self._weights[f"{name}.bias_hh_l0"]
        return _recur(drive, self._weights[f"{name}.weight_hh_l0"], state)


@numba.njit(cache=True, fastmath=True)
def _recur(drive: Floats, feedback: Floats, state: Floats) -> Floats:
    """An LSTM with its gates in torch's order: input, forget, new content, output."""
    outputs = np.empty((len(drive), MEMORY), np.float32)
    hidden, cell = state[0], state[1]
    weights, drives = feedback.reshape(4, MEMORY, MEMORY), drive.reshape(len(drive), 4, MEMORY)
    for step in range(len(drive)):
        for unit in range(MEMORY):
            # Four sums at once keep the CPU's multipliers busy.
            admit, keep, content, show = drives[step, :, unit]
            for other in range(MEMORY):
                admit += weights[0, unit, other] * hidden[other]
                keep += weights[1, unit, other] * hidden[other]
                content += weights[2, unit, other] * hidden[other]
                show += weights[3, unit, other] * hidden[other]
            # tanh(x) is 2 sigmoid(2x) - 1, which is quicker.
            cell[unit] = _sigmoid(keep) * cell[unit] + _sigmoid(admit) * (2 * _sigmoid(2 * content) - 1)
            outputs[step, unit] = _sigmoid(show) * (2 * _sigmoid(2 * cell[unit]) - 1)
        hidden[:] = outputs[step]
    return outputs


@numba.njit(cache=True, fastmath=True)
def _sigmoid(value: float) -> float:
    return 1 / (1 + np.exp(np.float32(min(-value, 60))))
