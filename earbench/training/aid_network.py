"""`nerve_aid` in torch, from sound to sound. `stimuli/processors/nerve_aid.py` does the same without it."""

import numpy as np
import scipy
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, max_pool1d, pad

from earbench.stimuli.audiogram import HIGHEST_DB_HL, Audiogram
from earbench.stimuli.processors.dnn_features import BAND_COUNT, BANDS, BANK, HEARD_BINS, Floats
from earbench.stimuli.processors.limiter import Limiter
from earbench.stimuli.processors.nerve_aid import MAX_OUTPUT_DB_SPL
from earbench.stimuli.processors.nerve_aid_network import (
    FEATURES,
    HIDDEN,
    HIGHEST_GAIN_DB,
    LOWEST_GAIN_DB,
    AidFeatures,
)
from earbench.stimuli.signal import pascals_at
from earbench.training.batches import analyse

_RANGE_DB = HIGHEST_GAIN_DB - LOWEST_GAIN_DB
_FIRST_GAIN_PER_DB_HL = 0.35
_FILTERS = torch.view_as_real(torch.from_numpy(BANK.filters(BANDS.weights).astype(np.complex64))).flatten(1)
_CROSS_FADE = torch.tensor(BANK.cross_fade, dtype=torch.float32)
_LIMITER = Limiter(max_output_db_spl=MAX_OUTPUT_DB_SPL)
_LOOK_AHEAD = _LIMITER.delay_samples(BANK.rate_hz)
DELAY_SAMPLES = BANK.delay_samples + _LOOK_AHEAD


class AidNetwork(nn.Module):
    """It starts as a linear aid that gives about a third of the loss."""

    def __init__(self, audiogram: Audiogram) -> None:
        super().__init__()
        self.enter, self.middle = nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.leave = nn.Linear(HIDDEN, BAND_COUNT)
        first_db = _FIRST_GAIN_PER_DB_HL * audiogram.at(BANDS.centres_hz, no_response_db_hl=HIGHEST_DB_HL)
        with torch.no_grad():
            self.leave.weight.mul_(0.1)
            self.leave.bias.copy_(
                torch.from_numpy(scipy.special.logit((first_db - LOWEST_GAIN_DB) / _RANGE_DB))
            )

    def forward(self, clips: Floats) -> Tensor:
        """From pascals of shape (clips, whole hops) to the output without its delay, and so `DELAY_SAMPLES` shorter."""
        features = AidFeatures()(np.stack([analyse(clip)[:, :HEARD_BINS] for clip in clips]))
        hidden = torch.relu(self.enter(torch.from_numpy(features)))
        logits = self.leave(hidden + torch.relu(self.middle(hidden)))
        gains_db = LOWEST_GAIN_DB + _RANGE_DB * torch.sigmoid(logits)
        return _limited(_filtered(clips, torch.exp(gains_db * (np.log(10) / 20)))[:, : -BANK.hop])


def _filtered(clips: Floats, gains: Tensor) -> Tensor:
    """As the filter bank applies a fitting's gains, from its second frame on."""
    delay = BANK.delay_samples
    padded = np.pad(clips, ((0, 0), (2 * delay - BANK.hop, delay)))
    inputs = torch.from_numpy(scipy.fft.rfft(sliding_window_view(padded, 3 * delay, axis=1)[:, :: BANK.hop]))
    filters = torch.view_as_complex((gains @ _FILTERS).unflatten(-1, (-1, 2)))
    older, newer = (torch.fft.irfft(inputs * filters)[..., -delay:] * _CROSS_FADE).chunk(2, dim=-1)
    return (older[:, 1:] + newer[:, :-1]).flatten(1)


def _limited(pascals: Tensor) -> Tensor:
    highest = np.sqrt(2) * pascals_at(_LIMITER.max_output_db_spl)
    peaks = max_pool1d(pad(pascals.abs(), (_LOOK_AHEAD, 0)), _LOOK_AHEAD + 1, 1)
    # A reduction decays from each peak. Against a growing scale, that is a running maximum.
    scale = torch.exp(torch.arange(pascals.shape[1]) * 1000 / (_LIMITER.recovery_ms * BANK.rate_hz))
    reduction = ((1 - highest / peaks.clamp(min=highest)) * scale).cummax(dim=1).values / scale
    return pascals[:, :-_LOOK_AHEAD] * (1 - avg_pool1d(reduction, _LOOK_AHEAD + 1, 1))
