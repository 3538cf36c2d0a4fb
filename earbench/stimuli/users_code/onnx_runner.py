"""Runs an ONNX model inside `guest`, and so imports nothing of earbench."""

import json
from functools import cache
from typing import Any

import numpy as np

TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


def ports(model: str) -> str:
    """The model's inputs and outputs, each as name, type and shape, in JSON."""
    sides = session_of(model).get_inputs(), session_of(model).get_outputs()
    return json.dumps([[(port.name, port.type, port.shape) for port in side] for side in sides])


def run(model: str, blocks: np.ndarray) -> np.ndarray:
    """Feed the blocks in turn, handing the state on from zeros, and return the first output of each."""
    session = session_of(model)
    sound, *states = session.get_inputs()
    names, outputs = [port.name for port in (sound, *states)], []
    state = [np.zeros(sizes(port.shape), TYPES[port.type]) for port in states]
    for block in blocks.astype(TYPES[sound.type]):
        output, *state = session.run(None, dict(zip(names, [block, *state], strict=False)))
        outputs.append(output)
    return np.stack(outputs)


def sizes(shape: list[Any]) -> list[int]:
    """Free axes, which have a name or None, get the size 1."""
    return [size if isinstance(size, int) else 1 for size in shape]


@cache
def session_of(model: str | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # earbench shares the cores out by scene
    options.log_severity_level = 4  # its errors are passed on, not printed
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
