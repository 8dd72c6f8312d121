"""Matrix products for inference, by the route that is fastest on a CPU. Elsewhere they are PyTorch's own."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
ONEDNN_TYPES = [torch.float32] + [torch.bfloat16] * (HAS_ONEDNN and torch.cpu._is_avx512_bf16_supported())
ROW_STEP = 32
"""oneDNN compiles and keeps a kernel for each shape, so rows are padded to a multiple of this."""


def linear(x: Float[Tensor, "*batch in"], weight: Float[Tensor, "out in"], bias: Tensor | None) -> Tensor:
    """`F.linear`. That gives float32 to MKL, which on AMD's processors runs at under half of oneDNN's speed."""
    rows, training = x.shape[:-1].numel(), torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")
    if training or rows < ROW_STEP or not (HAS_ONEDNN and x.is_cpu and x.dtype in ONEDNN_TYPES):
        return F.linear(x, weight, bias)
    flat = x.reshape(rows, -1)
    padded = F.pad(flat, (0, 0, 0, -rows % ROW_STEP)) if rows % ROW_STEP else flat
    return torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")[:rows].view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """On a CPU, two products in bfloat16 take a third of the fused kernel's time. They round the scores more."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        return ((queries * queries.shape[-1] ** -0.5) @ keys.mT).softmax(dim=-1) @ values
    return F.scaled_dot_product_attention(queries, keys, values)
