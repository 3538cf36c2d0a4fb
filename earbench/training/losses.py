"""How far the network's output, through the real synthesis, is from the clean speech."""

from typing import Any, NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, normalize, smooth_l1_loss

from earbench.stimuli.processors.dnn_bin_features import FINE_BINS, TO_BINS
from earbench.stimuli.processors.dnn_features import BANDS, BANK, Floats
from earbench.stimuli.processors.dnn_network import LOWEST_GAIN
from earbench.training.batches import SNR_STEP

_SPREAD = BANDS.weights.astype(np.float32)
# The inverse transform counts every bin twice but the outer two.
_GATHER = (BANDS.weights * np.r_[1, [2] * (_SPREAD.shape[1] - 2), 1] / BANK.window_length).T.astype(
    np.float32
)
_SYNTHESIS = BANK.windows[1].astype(np.float32)
# From the low bins' real and imaginary parts to the end of a frame.
_FINE_SYNTHESIS = torch.tensor(
    scipy.fft.irfft(np.kron(np.eye(FINE_BINS), [[1], [1j]]), BANK.window_length)[:, -len(_SYNTHESIS) :]
    * _SYNTHESIS,
    dtype=torch.float32,
)
_HANN = torch.hann_window(384)
_FREQUENCIES_HZ = np.repeat(np.fft.rfftfreq(len(_HANN), 1 / BANK.rate_hz), 2)
_EDGES_HZ = 150 * 2 ** ((np.arange(-2, 19) - 0.5) / 3)
_THIRD_OCTAVES = torch.tensor(
    (_FREQUENCIES_HZ[:, None] >= _EDGES_HZ[:-1]) & (_FREQUENCIES_HZ[:, None] < _EDGES_HZ[1:]),
    dtype=torch.float32,
)
_ESTOI_BANDS = slice(2, 17)
_SEGMENT, _SEGMENT_STEP = 32, 8
_SNR_RANGE_BELS = 2.5
_LOSS_AGAINST_NOISE = 0.7
"""As in PESQ, sound that is missing counts for less than sound that is added."""


class _NewestHops(torch.autograd.Function):
    """Gains and spectra to the end of each frame. Clip by clip stays in the cache, at a third of torch's cost."""

    @staticmethod
    def forward(context: Any, gains: Tensor, spectra: np.ndarray) -> Tensor:
        context.spectra = spectra
        frames = (
            scipy.fft.irfft(clip * (gain @ _SPREAD))
            for clip, gain in zip(spectra, gains.numpy(), strict=True)
        )
        return torch.from_numpy(np.stack([frame[:, -len(_SYNTHESIS) :] * _SYNTHESIS for frame in frames]))

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        padded, rows = np.zeros((slopes[0].shape[1], BANK.window_length), np.float32), []
        for clip, slope in zip(context.spectra, slopes[0].numpy(), strict=True):
            padded[:, -len(_SYNTHESIS) :] = slope * _SYNTHESIS
            by_bin = scipy.fft.rfft(padded)
            rows.append((by_bin.real * clip.real + by_bin.imag * clip.imag) @ _GATHER)
        return torch.from_numpy(np.stack(rows)), None


def gains_of(logits: Tensor) -> Tensor:
    return LOWEST_GAIN + (1 - LOWEST_GAIN) * torch.sigmoid(logits)


def synthesise(spectra: np.ndarray, gains: Tensor) -> Tensor:
    """The bank's output without its delay, and one hop short."""
    return _overlapped(_NewestHops.apply(gains, spectra))


def corrected(output: Tensor, spectra: np.ndarray, gains: Tensor, corrections: Tensor) -> Tensor:
    """The first stage's output, with what the second adds to it."""
    added = torch.from_numpy(spectra[..., :FINE_BINS]) * (gains @ torch.from_numpy(TO_BINS)) * corrections
    return output + _overlapped(torch.view_as_real(added).flatten(-2) @ _FINE_SYNTHESIS)


def _overlapped(frames: Tensor) -> Tensor:
    older, newer = frames.chunk(2, dim=-1)
    return (older[:, 1:] + newer[:, :-1]).flatten(1)


def _squared_parts(samples: Tensor) -> Tensor:
    return torch.view_as_real(torch.fft.rfft(samples.unfold(1, len(_HANN), len(_HANN) // 2) * _HANN)).square()


def _envelopes(squared_parts: Tensor) -> Tensor:
    return (squared_parts.flatten(-2) @ _THIRD_OCTAVES + 1e-3).sqrt()


def _envelope_correlation(output: Tensor, clean: Tensor) -> Tensor:
    """ESTOI (Jensen and Taal 2016), with pauses weighted down rather than cut out."""
    power = clean.square().sum(dim=-1, keepdim=True)
    active = (power > 1e-4 * power.amax(dim=1, keepdim=True)).float().unfold(1, _SEGMENT, _SEGMENT_STEP)

    def patterns(envelopes: Tensor) -> Tensor:
        segments = envelopes.unfold(1, _SEGMENT, _SEGMENT_STEP)
        mean = (segments * active).sum(dim=-1, keepdim=True) / active.sum(dim=-1, keepdim=True).clamp(min=1)
        rows = normalize((segments - mean) * active, dim=-1, eps=1e-3)
        rows = rows - rows.mean(dim=-2, keepdim=True)
        return rows * (rows.square().sum(dim=-2, keepdim=True) + 1e-4).rsqrt()

    weights = active * (active.mean(dim=-1, keepdim=True) > 0.4)
    return (patterns(output) * patterns(clean) * weights).sum(dim=(1, 2, 3)) / weights.sum(
        dim=(1, 2, 3)
    ).clamp(min=1)


def _error_db(output: Tensor, clean: Tensor, enough: float) -> Tensor:
    """The error's energy against the clean energy; nothing is won far below the share `enough`."""
    error, energy = (part.flatten(1).square().sum(dim=1) for part in (output - clean, clean))
    return 10 * torch.log10(error / energy + enough)


class Assessment(NamedTuple):
    """Means over the clips."""

    waveform_db: Tensor
    band_loudness_db: Tensor
    bin_loudness_db: Tensor
    correlation: Tensor

    def loss_of_bands(self) -> Tensor:
        return self.waveform_db + 0.5 * self.band_loudness_db + 25 * (1 - self.correlation)

    def loss_of_bins(self) -> Tensor:
        loudness_db = 0.2 * self.band_loudness_db + 0.6 * self.bin_loudness_db
        return self.waveform_db + loudness_db + 15 * (1 - self.correlation)


def assess(output: Tensor, speech: Floats) -> Assessment:
    clean = torch.from_numpy(speech)[:, : output.shape[1]]
    both = _squared_parts(output), _squared_parts(clean)
    heard, meant = map(_envelopes, both)
    heard_bins, meant_bins = ((parts[..., 0] + parts[..., 1] + 1e-3).sqrt().sqrt() for parts in both)
    return Assessment(
        _error_db(output, clean, 0.002).mean(),
        _error_db(heard.sqrt(), meant.sqrt(), 0.003).mean(),
        _error_db(
            meant_bins + leaky_relu(heard_bins - meant_bins, _LOSS_AGAINST_NOISE), meant_bins, 0.003
        ).mean(),
        _envelope_correlation(heard[..., _ESTOI_BANDS], meant[..., _ESTOI_BANDS]).mean(),
    )


def snr_loss(snr_bels: Tensor, true_db: Floats) -> Tensor:
    true_bels = torch.from_numpy(true_db / 10).clamp(-_SNR_RANGE_BELS, _SNR_RANGE_BELS)
    estimate = snr_bels[:, ::SNR_STEP]
    beyond = (true_bels.abs() == _SNR_RANGE_BELS) & (estimate * true_bels > _SNR_RANGE_BELS**2)
    return 3 * smooth_l1_loss(torch.where(beyond, true_bels, estimate), true_bels, beta=0.2)
