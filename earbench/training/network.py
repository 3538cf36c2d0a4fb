"""The network in torch. `stimuli/processors/dnn_network.py` runs the same sums without it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earbench.stimuli.processors.dnn_bin_features import (
    BIN_VIEWS,
    FINE_STRIDE,
    GROUP_BINS,
    GROUPS,
    REACH_BINS,
    TO_HALF_GROUPS,
)
from earbench.stimuli.processors.dnn_features import BAND_COUNT, BAND_FEATURES, FEATURES, VIEWS
from earbench.stimuli.processors.dnn_network import (
    BAND_CUES,
    FINE_HIDDEN,
    FINE_MEMORY,
    HIDDEN,
    MEMORY,
    STRIDE,
    TOLD,
    TOLD_GROUPS,
    WIDEST_CORRECTION,
)

_TO_HALF_GROUPS = torch.from_numpy(TO_HALF_GROUPS)


class Estimate(NamedTuple):
    logits: Tensor
    snr_bels: Tensor


class GainNetwork(nn.Module):
    """Two LSTM layers follow the scene every fourth frame, and steer a small layer that runs on every frame."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(FEATURES, MEMORY)
        self.first = nn.LSTM(MEMORY, MEMORY)
        self.second = nn.LSTM(MEMORY, MEMORY)
        self.steer = nn.Linear(MEMORY, HIDDEN + BAND_FEATURES + BAND_COUNT)
        self.quick = nn.Linear(BAND_FEATURES, HIDDEN)
        self.leave = nn.Linear(HIDDEN, 2 * BAND_COUNT)
        self.snr_slope = nn.Parameter(torch.full((BAND_COUNT,), 0.5))
        self.bins = BinNetwork()

    def forward(self, features: Tensor, state: Tensor | None = None) -> tuple[Estimate, Tensor]:
        """From (clips, frames, FEATURES) to the first stage's estimate and the LSTMs' last state."""
        clips = len(features)
        if state is None:
            state = torch.zeros(4, 1, clips, MEMORY)
        entered = torch.relu(self.enter(features[:, ::STRIDE].transpose(0, 1)))
        first, first_state = self.first(entered, (state[0], state[1]))
        second, second_state = self.second(first + entered, (state[2], state[3]))
        steering = self.steer((first + second).transpose(0, 1))[:, :, None]
        context, slopes, offsets = steering.split([HIDDEN, BAND_FEATURES, BAND_COUNT], dim=-1)
        views = features[..., :BAND_FEATURES].reshape(clips, -1, STRIDE, BAND_FEATURES).contiguous()
        logits, snr = self.leave(torch.relu(self.quick(views) + context)).chunk(2, dim=-1)
        logits = logits + offsets + (views * slopes).unflatten(-1, (VIEWS, BAND_COUNT)).sum(dim=-2)
        snr = snr + self.snr_slope * logits
        estimate = Estimate(logits.flatten(1, 2), snr.flatten(1, 2))
        return estimate, torch.stack([*first_state, *second_state]).detach()


class BinNetwork(nn.Module):
    """One small LSTM follows each group of bins, and corrects their gains in size and phase. It starts at 0."""

    def __init__(self) -> None:
        super().__init__()
        self.place = nn.Parameter(torch.zeros(GROUPS * FINE_HIDDEN))
        self.hear = nn.Linear(REACH_BINS * BIN_VIEWS, FINE_HIDDEN)
        self.cue = nn.Linear(BAND_CUES, FINE_HIDDEN)
        self.follow = nn.LSTM(FINE_HIDDEN, FINE_MEMORY)
        self.tell = nn.Linear(FINE_MEMORY, TOLD)
        self.join = nn.Linear(FINE_MEMORY + TOLD_GROUPS * TOLD, FINE_HIDDEN)
        self.mix = nn.Linear(FINE_HIDDEN, FINE_HIDDEN)
        self.leave = nn.Linear(FINE_HIDDEN, 2 * GROUP_BINS)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)

    def forward(self, bins: Tensor, features: Tensor, logits: Tensor) -> Tensor:
        """To complex corrections of shape (clips, frames, FINE_BINS). `bins` are of every second frame."""
        views, logits = features[:, ::FINE_STRIDE, :BAND_FEATURES], logits[:, ::FINE_STRIDE]
        bins, views, logits = (part.transpose(0, 1) for part in (bins, views, logits))
        bands = torch.cat([views, logits / 2], dim=-1).unflatten(-1, (-1, BAND_COUNT))
        cues = (bands @ _TO_HALF_GROUPS).transpose(-1, -2).reshape(*bins.shape[:2], GROUPS, BAND_CUES)
        reach = bins.flatten(2).unfold(2, REACH_BINS * BIN_VIEWS, GROUP_BINS * BIN_VIEWS).contiguous()
        drive = self.hear(reach) + self.cue(cues) + self.place.view(GROUPS, -1)
        heard = drive.relu().unflatten(0, (-1, STRIDE // FINE_STRIDE))
        followed = self.follow(heard[:, 0].flatten(1, 2))[0].unflatten(1, (-1, GROUPS))
        told = pad(self.tell(followed), (0, 0, TOLD_GROUPS // 2, TOLD_GROUPS // 2))
        context = self.join(torch.cat([followed, told.unfold(2, TOLD_GROUPS, 1).flatten(-2)], dim=-1))
        hidden = (self.mix(heard) + context[:, None]).relu()
        corrections = WIDEST_CORRECTION * torch.tanh(self.leave(hidden) / WIDEST_CORRECTION)
        by_clip = torch.view_as_complex(corrections.reshape(*bins.shape[:2], -1, 2)).transpose(0, 1)
        return by_clip.repeat_interleave(FINE_STRIDE, dim=1)
