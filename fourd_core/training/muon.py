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
        """Matrices of one shape are orthogonalised together, since on a GPU each call costs more than its work."""
        for group in self.param_groups:
            trained = [matrix for matrix in group["params"] if matrix.grad is not None]
            for shape in dict.fromkeys(matrix.shape for matrix in trained):
                matrices = [matrix for matrix in trained if matrix.shape == shape]
                gradients, momenta = [matrix.grad for matrix in matrices], list(map(self._momentum, matrices))
                torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
                updates = _orthogonalised(torch.stack(gradients).lerp_(torch.stack(momenta), group["momentum"]), group)
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                rate = 0.2 * group["lr"] * max(shape) ** 0.5
                torch._foreach_add_(matrices, updates.to(matrices[0].dtype).contiguous().unbind(), alpha=-rate)

    def _momentum(self, matrix: Tensor) -> Tensor:
        if "momentum_buffer" not in (state := self.state[matrix]):
            state["momentum_buffer"] = torch.zeros_like(matrix)
        return state["momentum_buffer"]


def _orthogonalised(updates: Float[Tensor, "matrix row column"], group: dict) -> Float[Tensor, "matrix row column"]:
    """By Newton-Schulz iteration."""
    if updates.shape[1] > updates.shape[2]:
        return _orthogonalised(updates.mT, group).mT
    (a, b, c), x = group["ns_coefficients"], updates.to(choose_dtype("auto", updates.device))
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
