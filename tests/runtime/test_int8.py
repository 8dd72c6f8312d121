import numpy as np
import pytest
import torch
import torch.nn.functional as F

from fourd_core.geometry.crop import mask_iou
from fourd_core.masks.sam import Sam
from fourd_core.render.shading import alpha_composite
from fourd_core.runtime.devices import wants_int8
from fourd_core.runtime.hub import SAM2, fetch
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


@pytest.mark.parametrize(("vnni", "bfloat16"), [(True, False), (True, True), (False, False)])
def test_only_auto_takes_it_and_only_with_vnni_and_no_bfloat16(monkeypatch, vnni, bfloat16):
    monkeypatch.setattr("fourd_core.runtime.devices.has_vnni", lambda: vnni)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    assert (wants_int8("auto", CPU), wants_int8("float32", CPU)) == (vnni and not bfloat16, False)


def test_it_tracks_as_float32_does_and_leaves_the_prompted_picture_exact():
    images = np.stack([alpha_composite(picture, np.full(3, 128)) for picture in walk().pictures[:2]])
    key, models = walk().pictures[0][..., 3] > 127, [Sam(fetch(SAM2), CPU, torch.float32, x) for x in (has_vnni(), 0)]
    assert mask_iou(*(next(sam.propagate(images[0], key, images[1:], coarse=True)) for sam in models)) > 0.97
    assert torch.equal(*(sam.encode(images[0]).features.tokens for sam in models))
