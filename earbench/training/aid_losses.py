"""The terms of which an aid's loss is made. Each is roughly in percent of the normal nerve's peak for speech."""

from collections.abc import Callable

import torch
from torch import Tensor

from earbench.evaluation.nerve import POPULATION
from earbench.training.ear import TensorResponse

_PERCENT = 2500  # spikes/s
_HANN = torch.hann_window(1024)


def _population(normal: TensorResponse, aided: TensorResponse) -> Tensor:
    return ((aided.population - normal.population).square().mean() + 1).sqrt() / _PERCENT


def _channels(normal: TensorResponse, aided: TensorResponse) -> Tensor:
    return (aided.neurogram - normal.neurogram)[..., POPULATION].abs().sum(dim=-1).mean() / _PERCENT


def _spectrum(normal: TensorResponse, aided: TensorResponse) -> Tensor:
    def magnitudes(response: TensorResponse) -> Tensor:
        frames = response.population.unfold(-1, len(_HANN), len(_HANN) // 2)
        return torch.fft.rfft((frames - frames.mean(dim=-1, keepdim=True)) * _HANN).abs()

    errors = (magnitudes(aided) - magnitudes(normal)).square().sum(dim=-1).mean()
    return (2 * errors / (len(_HANN) * _HANN.square().sum()) + 1).sqrt() / _PERCENT


TERMS: dict[str, Callable[[TensorResponse, TensorResponse], Tensor]] = {
    "population": _population,
    "channels": _channels,
    "spectrum": _spectrum,
}
