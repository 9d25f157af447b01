"""Muon (Jordan et al. 2024) in float32. torch's works in bfloat16, which doubles training time on a CPU without it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_ITERATIONS, _A, _B, _C = 5, 3.4445, -4.775, 2.0315


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=_B, alpha=_C), matrix, beta=_A)
    return matrix


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of AdamW's, so that the two share a learning rate."""

    def __init__(self, matrices: Sequence[Tensor], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in (each for each in group["params"] if each.grad is not None):
            momentum = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
            update = orthogonalise(weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)
