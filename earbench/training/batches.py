"""Clips as the network and its losses need them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from earbench.stimuli.processors.dnn_features import BANK, HEARD_BINS, Features, Floats, band_power
from earbench.training.mixtures import Clip, ClipMaker

BATCH_CLIPS = 16
_WAITING_CLIPS = 300  # 0.8 GB
SNR_STEP = 7
"""The true SNR is computed for every seventh frame, which is enough to learn from."""

_WINDOW = BANK.windows[0].astype(np.float32)


class Batch(NamedTuple):
    """Each array has one row per clip."""

    speech: Floats
    spectra: np.ndarray
    features: Floats
    snr_db: Floats


def analyse(samples: Floats, step: int = 1) -> np.ndarray:
    """The filter bank's frames from the second on (the first is silent), in single precision."""
    padded = np.concatenate([np.zeros(BANK.window_length - BANK.hop, np.float32), samples])
    return scipy.fft.rfft(sliding_window_view(padded, BANK.window_length)[:: step * BANK.hop] * _WINDOW)


def example_of(clip: Clip) -> Batch:
    """One row of a batch."""
    spectra, alone = analyse(clip.speech + clip.noise), analyse(clip.speech, SNR_STEP)[:, :HEARD_BINS]
    heard, beam = spectra[:, :HEARD_BINS], None
    snr = (band_power(alone) + 1e-20) / (band_power(heard[::SNR_STEP] - alone) + 1e-20)
    if clip.cancelled is not None:
        beam = band_power(analyse(clip.cancelled)[:, :HEARD_BINS]) * 10 ** (clip.beam_error_db / 10)
    return Batch(clip.speech, spectra, Features()(heard, beam), 10 * np.log10(snr))


def stacked(examples: list[Batch]) -> Batch:
    return Batch(*map(np.stack, zip(*examples, strict=True)))


def endless_batches(mixer: ClipMaker) -> Iterator[Batch]:
    """Each clip serves twice, far apart: making one costs nearly as much as learning from it."""
    waiting: list[Batch] = []
    while True:
        repeats = BATCH_CLIPS // 2 if len(waiting) > _WAITING_CLIPS else 0
        again = [waiting.pop(mixer.random.integers(len(waiting))) for _ in range(repeats)]
        new = [example_of(mixer.draw()) for _ in range(BATCH_CLIPS - repeats)]
        waiting += new
        yield stacked(again + new)
