"""Muon (Jordan et al. 2024) for the matrices and AdamW for the rest.

torch's own Muon computes in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05


@contextmanager
def one_core() -> Iterator[None]:
    """The matrices are too small to share out, and denormal numbers slow the LSTMs down."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        self._parameters = list(network.parameters())
        self._momenta = [
            (matrix, torch.zeros_like(matrix)) for matrix in self._parameters if matrix.ndim == 2
        ]
        self._adam = torch.optim.AdamW(
            [other for other in self._parameters if other.ndim != 2], weight_decay=0
        )

    def step(self, loss: Tensor, rate: float) -> None:
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._parameters, 5.0, error_if_nonfinite=True)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        with torch.no_grad():
            for matrix, momentum in self._momenta:
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM))
                matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(
                    direction, alpha=rate * 0.2 * max(matrix.shape) ** 0.5
                )
        for parameter in self._parameters:
            parameter.grad = None
