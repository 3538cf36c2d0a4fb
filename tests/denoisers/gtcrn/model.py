"""GTCRN (Rong et al. 2024), as a user would wrap its ONNX file."""

from pathlib import Path

import numpy as np
import onnxruntime

FRAME, HOP = 512, 256
WINDOW = np.sin(np.pi * np.arange(FRAME) / FRAME)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
SESSION = onnxruntime.InferenceSession(Path(__file__).parent / "gtcrn.onnx", options)


def denoise(samples):
    ports = SESSION.get_inputs()
    states = [np.zeros(port.shape, np.float32) for port in ports[1:]]
    padded = np.pad(samples, (FRAME - HOP, FRAME))
    output = np.zeros(len(padded))
    for start in range(0, len(samples), HOP):
        spectrum = np.fft.rfft(padded[start : start + FRAME] * WINDOW).astype(np.complex64)
        fed = [spectrum.view(np.float32).reshape(1, -1, 1, 2), *states]
        result, *states = SESSION.run(None, {port.name: x for port, x in zip(ports, fed, strict=True)})
        output[start : start + FRAME] += np.fft.irfft(result.ravel().view(np.complex64)) * WINDOW
    return output[: len(samples)]
