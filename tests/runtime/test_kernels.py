"""The fast route, against PyTorch's own."""

import torch
import torch.nn.functional as F

from fourd_core.runtime.kernels import attention


def test_attention_in_bfloat16_is_near_that_in_float32(rng):
    qkv = torch.tensor(rng.normal(size=(3, 1, 2, 50, 32))).bfloat16()
    assert (attention(*qkv) - F.scaled_dot_product_attention(*qkv.float())).abs().max() < 0.03
