"""Runs the trained network without torch, and reads its weights. `training/network.py` has the same sums in torch."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.stimuli.processors.dnn_bin_features import (
    BIN_VIEWS,
    FINE_BINS,
    FINE_STRIDE,
    GROUP_BINS,
    GROUPS,
    REACH_BINS,
    TO_HALF_GROUPS,
    BinFeatures,
)
from earbench.stimuli.processors.dnn_features import BAND_COUNT, BAND_FEATURES, FEATURES, VIEWS, Floats
from earbench.stimuli.processors.dnn_layers import linear, linear_shapes, lstm, lstm_shapes
from earbench.stimuli.processors.weights_files import Weights, read_weights_file

STRIDE = 4
MEMORY, HIDDEN = 192, 128
LOWEST_GAIN = 0.03
FINE_MEMORY, FINE_HIDDEN = 32, 48
TOLD, TOLD_GROUPS = 8, 7
"""Each group's LSTM tells so many values to so many groups around it."""
BAND_CUES = 2 * (VIEWS + 1)
WIDEST_CORRECTION = 2.0

SHAPES = {
    "snr_slope": (BAND_COUNT,),
    **linear_shapes("enter", FEATURES, MEMORY),
    **lstm_shapes("first", MEMORY, MEMORY),
    **lstm_shapes("second", MEMORY, MEMORY),
    **linear_shapes("steer", MEMORY, HIDDEN + BAND_FEATURES + BAND_COUNT),
    **linear_shapes("quick", BAND_FEATURES, HIDDEN),
    **linear_shapes("leave", HIDDEN, 2 * BAND_COUNT),
}
BIN_SHAPES = {
    "bins.place": (GROUPS * FINE_HIDDEN,),
    **linear_shapes("bins.hear", REACH_BINS * BIN_VIEWS, FINE_HIDDEN),
    **linear_shapes("bins.cue", BAND_CUES, FINE_HIDDEN),
    **lstm_shapes("bins.follow", FINE_HIDDEN, FINE_MEMORY),
    **linear_shapes("bins.tell", FINE_MEMORY, TOLD),
    **linear_shapes("bins.join", FINE_MEMORY + TOLD_GROUPS * TOLD, FINE_HIDDEN),
    **linear_shapes("bins.mix", FINE_HIDDEN, FINE_HIDDEN),
    **linear_shapes("bins.leave", FINE_HIDDEN, 2 * GROUP_BINS),
}
"""The second stage, which a file may lack."""


def read_weights(file: Path) -> Weights:
    advice = "Give a file that `earbench train` wrote; for other networks there is the processor 'onnx'."
    return read_weights_file(file, SHAPES, advice, all_or_none=BIN_SHAPES)[0]


class BandEstimate(NamedTuple):
    """For each frame and band."""

    gains: Floats
    snr_db: Floats
    logits: Floats


class Network:
    """The first stage. It follows one channel."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._state = np.zeros((2, 1, 2, MEMORY), np.float32)
        self._steering = np.zeros((1, HIDDEN + BAND_FEATURES + BAND_COUNT), np.float32)
        self._frames_seen = 0

    def __call__(self, features: Floats) -> BandEstimate:
        weights, due = self._weights, (self._frames_seen + np.arange(len(features))) % STRIDE == 0
        self._frames_seen += len(features)
        entered = np.maximum(linear(weights, "enter", features[due, None]), 0)
        first = lstm(weights, "first", entered, self._state[0])
        memory = (first + lstm(weights, "second", first + entered, self._state[1]))[:, 0]
        self._steering = np.concatenate([self._steering[-1:], linear(weights, "steer", memory)])
        context, slopes, offsets = np.split(self._steering[np.cumsum(due)], [HIDDEN, -BAND_COUNT], axis=1)
        views = features[:, :BAND_FEATURES]
        hidden = np.maximum(linear(weights, "quick", views) + context, 0)
        logits, snr_bels = np.split(linear(weights, "leave", hidden), 2, axis=1)
        logits = logits + offsets + (views * slopes).reshape(-1, VIEWS, BAND_COUNT).sum(axis=1)
        gains = LOWEST_GAIN + (1 - LOWEST_GAIN) * scipy.special.expit(logits)
        return BandEstimate(gains, 10 * (snr_bels + weights["snr_slope"] * logits), logits)


class BinNetwork:
    """The second stage. It follows the same frames as the first."""

    def __init__(self, weights: Weights) -> None:
        self._weights, self._features = weights, BinFeatures()
        self._state = np.zeros((GROUPS, 2, FINE_MEMORY), np.float32)
        self._context = np.zeros((1, GROUPS, FINE_HIDDEN), np.float32)
        self._corrections = np.zeros((1, FINE_BINS), np.complex64)
        self._frames_seen = 0

    def __call__(self, spectra: np.ndarray, features: Floats, bands: BandEstimate) -> np.ndarray:
        """For each frame and low bin, the complex share of its band gain that is to be added to it."""
        weights, places = self._weights, self._frames_seen + np.arange(len(features))
        self._frames_seen += len(features)
        due = places % FINE_STRIDE == 0
        slow = places[due] % STRIDE == 0
        heard = self._heard(spectra[due], features[due, :BAND_FEATURES], bands.logits[due])
        self._context = np.concatenate([self._context[-1:], self._followed(heard[slow])])
        hidden = np.maximum(linear(weights, "bins.mix", heard) + self._context[np.cumsum(slow)], 0)
        parts = WIDEST_CORRECTION * np.tanh(linear(weights, "bins.leave", hidden) / WIDEST_CORRECTION)
        newest = parts.view(np.complex64).reshape(-1, FINE_BINS)
        self._corrections = np.concatenate([self._corrections[-1:], newest])
        return self._corrections[np.cumsum(due)]

    def _heard(self, spectra: np.ndarray, views: Floats, logits: Floats) -> Floats:
        reach = sliding_window_view(self._features(spectra), REACH_BINS, axis=1)[:, ::GROUP_BINS]
        bins = reach.swapaxes(2, 3).reshape(-1, GROUPS, REACH_BINS * BIN_VIEWS)
        halves = np.hstack([views, logits / 2]).reshape(-1, VIEWS + 1, BAND_COUNT) @ TO_HALF_GROUPS
        cues = halves.swapaxes(1, 2).reshape(-1, GROUPS, BAND_CUES)
        drive = linear(self._weights, "bins.hear", bins) + linear(self._weights, "bins.cue", cues)
        return np.maximum(drive + self._weights["bins.place"].reshape(GROUPS, -1), 0)

    def _followed(self, heard: Floats) -> Floats:
        followed = lstm(self._weights, "bins.follow", heard, self._state)
        told = np.pad(linear(self._weights, "bins.tell", followed), [(0, 0), (TOLD_GROUPS // 2,) * 2, (0, 0)])
        around = sliding_window_view(told, TOLD_GROUPS, axis=1).reshape(-1, GROUPS, TOLD * TOLD_GROUPS)
        return linear(self._weights, "bins.join", np.dstack([followed, around]))
