"""torch's linear layer and LSTM, without torch."""

import numpy as np

from earbench.compiled import compiled
from earbench.stimuli.processors.dnn_features import Floats
from earbench.stimuli.processors.weights_files import Shapes, Weights


def linear_shapes(name: str, inputs: int, outputs: int, ending: str = "") -> Shapes:
    return {f"{name}.weight{ending}": (outputs, inputs), f"{name}.bias{ending}": (outputs,)}


def lstm_shapes(name: str, inputs: int, units: int) -> Shapes:
    return linear_shapes(name, inputs, 4 * units, "_ih_l0") | linear_shapes(name, units, 4 * units, "_hh_l0")


def linear(weights: Weights, name: str, inputs: Floats, ending: str = "") -> Floats:
    bias = weights[f"{name}.bias{ending}"]
    outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name}.weight{ending}"].T + bias
    return outputs.reshape(*inputs.shape[:-1], len(bias))


def lstm(weights: Weights, name: str, inputs: Floats, state: Floats) -> Floats:
    """Follow inputs of shape (steps, rows, values), and move on the state of shape (rows, 2, units)."""
    drive = linear(weights, name, inputs, "_ih_l0") + weights[f"{name}.bias_hh_l0"]
    return _recur(drive, weights[f"{name}.weight_hh_l0"], state)


@compiled(fastmath=True)
def _recur(drive: Floats, feedback: Floats, state: Floats) -> Floats:
    """The gates are in torch's order: input, forget, new content, output."""
    steps, (rows, _, units) = len(drive), state.shape
    outputs = np.empty((steps, rows, units), np.float32)
    weights, drives = feedback.reshape(4, units, units), drive.reshape(steps, rows, 4, units)
    for step, row in np.ndindex(steps, rows):
        hidden, cell = state[row, 0], state[row, 1]
        for unit in range(units):
            # Four sums at once keep the CPU's multipliers busy.
            admit, keep, content, show = drives[step, row, :, unit]
            for other in range(units):
                admit += weights[0, unit, other] * hidden[other]
                keep += weights[1, unit, other] * hidden[other]
                content += weights[2, unit, other] * hidden[other]
                show += weights[3, unit, other] * hidden[other]
            # tanh(x) is 2 sigmoid(2x) - 1, which is quicker.
            cell[unit] = _sigmoid(keep) * cell[unit] + _sigmoid(admit) * (2 * _sigmoid(2 * content) - 1)
            outputs[step, row, unit] = _sigmoid(show) * (2 * _sigmoid(2 * cell[unit]) - 1)
        hidden[:] = outputs[step, row]
    return outputs


@compiled(fastmath=True)
def _sigmoid(value: float) -> float:
    return 1 / (1 + np.exp(np.float32(min(-value, 60))))
