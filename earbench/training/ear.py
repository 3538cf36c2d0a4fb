"""The model of the ear as a torch operation, for any training loop."""

from typing import Any, NamedTuple

import numpy as np

from earbench.errors import EarbenchError, MissingExtraError
from earbench.evaluation.nerve import Ear, NerveResponse

try:
    import torch
    from torch import Tensor
except ModuleNotFoundError:
    raise MissingExtraError("Training", "train") from None


class TensorResponse(NamedTuple):
    """As `NerveResponse`, with the batch's axes first."""

    population: Tensor
    neurogram: Tensor


def respond(ear: Ear, pascals: Tensor, *, rate_hz: int, frame_samples: int = 32) -> TensorResponse:
    """An ear's response, with an exact gradient for the sound.

    Both passes are compiled, and run on the CPU in single precision. Each clip is heard from rest.

    Parameters
    ----------
    ear
        An `earbench.evaluation.nerve.Ear`.
    pascals
        Sound pressure, of shape (..., samples). An RMS of 0.063 is 70 dB SPL.
    rate_hz
        Its sample rate. The response is at 32 kHz.
    frame_samples
        A frame of the neurogram is the mean of so many samples at 32 kHz. With 1, it takes 10 MB for each second.

    Returns
    -------
    TensorResponse
        `population` of shape (..., samples) and `neurogram` of shape (..., frames, 77), in spikes/s.
    """
    if not isinstance(ear, Ear):
        raise EarbenchError(f"`ear` must be an Ear, such as Ear('N3'), not a {type(ear).__name__}.")
    if not (isinstance(pascals, Tensor) and pascals.is_floating_point() and pascals.ndim and pascals.numel()):
        raise EarbenchError("`pascals` must be a tensor of floats, with the samples on its last axis.")
    is_followed = pascals.requires_grad and torch.is_grad_enabled()
    clips = pascals.reshape(-1, pascals.shape[-1])
    parts = _Hearing.apply(clips, ear, rate_hz, frame_samples, is_followed)
    return TensorResponse(*(part.reshape(*pascals.shape[:-1], *part.shape[1:]) for part in parts))


class _Hearing(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, clips: Tensor, ear: Ear, rate_hz: int, frame_samples: int, is_followed: bool
    ) -> tuple[Tensor, ...]:
        responses, context.reverses = zip(
            *(ear.trace(clip, rate_hz, frame_samples, reversible=is_followed) for clip in _array(clips)),
            strict=True,
        )
        context.like = clips.new_empty(0)
        kind = torch.promote_types(clips.dtype, torch.float32)  # The rates overflow half precision.
        return tuple(
            torch.from_numpy(np.stack(part)).to(clips.device, kind) for part in zip(*responses, strict=True)
        )

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        by_clip = zip(context.reverses, map(NerveResponse, *map(_array, slopes)), strict=True)
        by_pascals = np.stack([reverse(own) for reverse, own in by_clip])
        return torch.from_numpy(by_pascals).to(context.like), None, None, None, None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().to("cpu", torch.float32).numpy()
