import numpy as np
import pytest
import torch
import torch.nn.functional as F

from fourd_core.geometry.crop import mask_iou
from fourd_core.masks.sam import Sam
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.devices import image_model_dtype
from fourd_core.runtime.features import Dinov2
from fourd_core.runtime.hub import DINOV2, SAM2, fetch
from fourd_core.runtime.int8 import Int8Linear, has_vnni
from tests.clips import walk

CPU = torch.device("cpu")


def test_it_is_as_near_float32_as_eight_bits_allow_for_tokens_of_any_size():
    """Without VNNI the sums of two large products overflow, so there the weights are kept apart by zeros."""
    torch.manual_seed(0)
    weight, bias = torch.randn(64, 192) * torch.rand(64, 1), torch.randn(64)
    weight[:, ::2] *= has_vnni()
    x = (torch.randn(2, 20, 192) + torch.randn(2, 20, 1)) * torch.logspace(-3, 3, 20)[:, None]
    x[0, 0], x[0, 1] = 0, 7
    layer = Int8Linear(weight, bias)
    errors = (layer(x) - F.linear(x, weight, bias)).norm(dim=-1)
    assert (errors <= 0.02 * F.linear(x, weight).norm(dim=-1) + 1e-5).all()
    assert torch.equal(layer(x[1, :3]), layer(x)[1, :3])


@pytest.mark.parametrize(("vnni", "bfloat16", "chosen"), [(1, 0, "int8"), (1, 1, "bfloat16"), (0, 0, "float32")])
def test_only_auto_takes_it_and_only_with_vnni(monkeypatch, vnni, bfloat16, chosen):
    monkeypatch.setattr("fourd_core.runtime.devices.has_vnni", lambda: vnni)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    assert (image_model_dtype("auto", CPU), image_model_dtype("float32", CPU)) == (
        getattr(torch, chosen),
        torch.float32,
    )


def test_this_machines_precision_gives_the_masks_and_the_tokens_of_float32():
    images = np.stack([alpha_composite(picture, np.full(3, 128)) for picture in walk().pictures[:2]])
    key, dtypes = walk().pictures[0][..., 3] > 127, (image_model_dtype("auto", CPU), torch.float32)
    masks = (next(Sam(fetch(SAM2), CPU, dtype).propagate(images[0], key, images[1:], coarse=True)) for dtype in dtypes)
    tokens = (Dinov2(fetch(DINOV2), CPU, dtype).tokens(images[:, :168, :168], (5, 11)) for dtype in dtypes)
    assert mask_iou(*masks) > 0.97
    assert F.cosine_similarity(*tokens, dim=-1).mean() > 0.99
