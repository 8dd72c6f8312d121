from itertools import pairwise

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from fourd_core.backbones.compact.condition import CompactCondition
from fourd_core.swit.adapter import apply_adapters
from fourd_core.swit.sampling import SamplingConfig, initial_noise, sample
from fourd_core.swit.window import AttentionWindow


def stacked(frames, fill=0):
    return pad_sequence([frame[0, 0] for frame in frames], batch_first=True, padding_value=fill)[None]


@torch.no_grad()
def all_at_once(backbone, conditions, sampling):
    """Euler steps on the whole clip, padded to one length."""
    condition = CompactCondition(
        stacked([c.features for c in conditions]),
        stacked([c.pixels for c in conditions]),
        stacked([c.token_positions for c in conditions], fill=-1),
        torch.cat([c.tan_half_fov for c in conditions], dim=1),
    )
    numbers = [0] * len(conditions) if sampling.shared_noise else range(len(conditions))
    latents = stacked([initial_noise(backbone, c, sampling.seed, i) for i, c in zip(numbers, conditions, strict=True)])
    network = apply_adapters(backbone.network, sampling.adapters)
    for sigma, following in pairwise(backbone.sigmas(sampling.steps)):
        latents = latents + (sigma - following) * network(latents, torch.tensor([sigma]), condition, sampling.window)
    return [latents[:, [i], : c.token_positions.shape[-1]] for i, c in enumerate(conditions)]


def streamed(backbone, conditions, sampling):
    return list(sample(backbone, conditions, sampling))


@pytest.mark.parametrize("frames", [2, 6])
@pytest.mark.parametrize(
    "window", [AttentionWindow(), AttentionWindow(7, self_blocks="full"), AttentionWindow(5, 3, cross_blocks=(1, 4))]
)
def test_streaming_equals_all_at_once(backbone, conditions, window, frames):
    sampling = SamplingConfig(2, seed=3, window=window, adapters=(backbone.temporal_adapter,))
    results = [method(backbone, conditions[:frames], sampling) for method in (streamed, all_at_once)]
    torch.testing.assert_close(*results, atol=1e-5, rtol=0)


def test_a_window_of_one_and_a_lone_frame_are_the_single_frame_model(backbone, conditions):
    alone = [all_at_once(backbone, [c], SamplingConfig(2, window=AttentionWindow(7)))[0] for c in conditions[:3]]
    together = streamed(backbone, conditions[:3], SamplingConfig(2, shared_noise=True))
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=0)


def test_the_window_changes_the_result_and_no_parameter(backbone, conditions):
    before = {name: value.clone() for name, value in backbone.network.state_dict().items()}
    narrow, wide = (streamed(backbone, conditions[:3], SamplingConfig(1, window=AttentionWindow(n))) for n in (1, 5))
    assert not torch.allclose(narrow[1], wide[1], atol=1e-3)
    torch.testing.assert_close(backbone.network.state_dict(), before, atol=0, rtol=0)


def test_noise_is_shared_only_on_request(backbone, conditions):
    still = [conditions[0]] * 2
    assert torch.equal(*streamed(backbone, still, SamplingConfig(3, shared_noise=True)))
    assert not torch.equal(*streamed(backbone, still, SamplingConfig(3)))


def test_smoothing_pulls_neighbouring_frames_together(backbone, conditions):
    rough, smooth = (
        streamed(backbone, [conditions[0]] * 5, SamplingConfig(3, smooth_latents=on)) for on in (False, True)
    )
    assert (smooth[2] - smooth[1]).norm() < (rough[2] - rough[1]).norm() / 2
