"""Attention for the image models, by the route that is fastest on their device."""

import torch
import torch.nn.functional as F
from torch import Tensor


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """On a CPU, two products in bfloat16 take a third of the fused kernel's time. They round the scores more."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        return ((queries * queries.shape[-1] ** -0.5) @ keys.mT).softmax(dim=-1) @ values
    return F.scaled_dot_product_attention(queries, keys, values)
