"""The fast routes, against PyTorch's own."""

import torch
import torch.nn.functional as F

from fourd_core.runtime.kernels import attention, linear


def test_linear_is_pytorchs_on_strided_input_and_keeps_its_gradient(rng):
    x, weight, bias = (torch.tensor(rng.normal(size=shape)).float() for shape in ((2, 48, 40), (24, 48), 24))
    with torch.no_grad():
        torch.testing.assert_close(linear(x.mT, weight, bias), F.linear(x.mT, weight, bias), atol=1e-4, rtol=0)
    linear(x.mT, weight.requires_grad_(), None).sum().backward()
    torch.testing.assert_close(weight.grad, x.sum(dim=(0, 2)).expand(24, -1), atol=1e-4, rtol=0)


def test_attention_in_bfloat16_is_near_that_in_float32(rng):
    qkv = torch.tensor(rng.normal(size=(3, 1, 2, 50, 32))).bfloat16()
    assert (attention(*qkv) - F.scaled_dot_product_attention(*qkv.float())).abs().max() < 0.03
