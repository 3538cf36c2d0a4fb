"""The network of `nerve_aid`, without torch: from each band's level, now and lately, to its gain."""

from pathlib import Path

import numpy as np
import scipy

from earbench.stimuli.processors.dnn_features import BAND_COUNT, BANK, Floats, band_power, newest_band_power
from earbench.stimuli.processors.weights_files import Weights, read_weights_file
from earbench.stimuli.signal import pascals_at

LOWEST_GAIN_DB, HIGHEST_GAIN_DB = -30.0, 50.0
HIDDEN = 192
_MEMORIES_S = (0.004, 0.016, 0.05, 0.16)
FEATURES = (2 + len(_MEMORIES_S)) * BAND_COUNT
_LAYERS = {"enter": (HIDDEN, FEATURES), "middle": (HIDDEN, HIDDEN), "leave": (BAND_COUNT, HIDDEN)}
_SHAPES = {
    **{f"{layer}.weight": shape for layer, shape in _LAYERS.items()},
    **{f"{layer}.bias": shape[:1] for layer, shape in _LAYERS.items()},
}

_SILENCE = np.float32(pascals_at(0) ** 2)
_USUAL_BELS, _USUAL_SPREAD_BELS = 3.5, 1.5


def read_aid_weights(file: Path) -> tuple[Weights, str]:
    """Also return the hearing that they were trained for."""
    return read_weights_file(file, _SHAPES, "Give a file that `earbench train-aid` wrote.")


class AidFeatures:
    """Turns successive frames into the network's input. Training and the processor share this."""

    def __init__(self) -> None:
        self._states: dict[float, np.ndarray] = {}

    def __call__(self, spectra: np.ndarray) -> Floats:
        """From shape (..., frames, HEARD_BINS) to (..., frames, FEATURES)."""
        spectra = spectra.astype(np.complex64, copy=False)
        whole, newest = (np.log10(1 + power(spectra) / _SILENCE) for power in (band_power, newest_band_power))
        views = [(newest - _USUAL_BELS) / _USUAL_SPREAD_BELS, newest - whole]
        for memory_s in _MEMORIES_S:
            pole = np.exp(-BANK.hop_s / memory_s)
            state = self._states.get(memory_s, np.zeros_like(newest[..., :1, :]))
            earlier, self._states[memory_s] = scipy.signal.lfilter(
                [0, 1 - pole], [1, -pole], newest, axis=-2, zi=state
            )
            views.append(newest - earlier)
        return np.concatenate(views, axis=-1, dtype=np.float32)


def gains_db(weights: Weights, features: Floats) -> Floats:
    """`training/aid_network.py` defines the same sums in torch."""

    def layer(name: str, inputs: Floats) -> Floats:
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    hidden = np.maximum(layer("enter", features), 0)
    logits = layer("leave", hidden + np.maximum(layer("middle", hidden), 0))
    return LOWEST_GAIN_DB + (HIGHEST_GAIN_DB - LOWEST_GAIN_DB) * scipy.special.expit(logits)
