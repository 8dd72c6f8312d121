"""Muon, in a precision that the device is fast in.

`torch.optim.Muon` always orthogonalises in bfloat16. On a processor without it, that takes longer than the whole rest
of a step.
"""

from collections.abc import Iterable

import torch
from jaxtyping import Float
from torch import Tensor

from fourd_core.runtime.devices import choose_dtype


class Muon(torch.optim.Muon):
    """Its updates have the size of AdamW's, so the two can share a learning rate."""

    def __init__(self, matrices: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, learning_rate, weight_decay, adjust_lr_fn="match_rms_adamw")

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in (each for each in group["params"] if each.grad is not None):
                momentum = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalised(matrix.grad.lerp(momentum, group["momentum"]), group)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-0.2 * group["lr"] * max(matrix.shape) ** 0.5)


def _orthogonalised(update: Float[Tensor, "row column"], group: dict) -> Float[Tensor, "row column"]:
    """By Newton-Schulz iteration."""
    if update.shape[0] > update.shape[1]:
        return _orthogonalised(update.T, group).T
    (a, b, c), x = group["ns_coefficients"], update.to(choose_dtype("auto", update.device))
    x = x / x.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
