"""DTLN (Westhausen and Meyer 2020), as a user would wrap its two ONNX files."""

from pathlib import Path

import numpy as np
import onnxruntime

FRAME, HOP = 512, 128
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
STAGES = [onnxruntime.InferenceSession(Path(__file__).parent / f"dtln_{n}.onnx", options) for n in (1, 2)]


def denoise(samples):
    states = [np.zeros(stage.get_inputs()[1].shape, np.float32) for stage in STAGES]

    def step(n, values):
        names = [port.name for port in STAGES[n].get_inputs()]
        fed = values.astype(np.float32)[None, None], states[n]
        result, states[n] = STAGES[n].run(None, dict(zip(names, fed, strict=True)))
        return result.ravel()

    padded = np.pad(samples, (FRAME - HOP, FRAME))
    output = np.zeros(len(padded))
    for start in range(0, len(samples), HOP):
        spectrum = np.fft.rfft(padded[start : start + FRAME])
        output[start : start + FRAME] += step(1, np.fft.irfft(spectrum * step(0, np.abs(spectrum))))
    return output[: len(samples)]
