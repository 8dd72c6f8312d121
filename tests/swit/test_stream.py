import gc
from itertools import count, islice, pairwise, repeat

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fourd_core.backbones.triposg.dit import CrossAttention, DitCondition
from fourd_core.swit.adapter import Adapter, apply_adapters, init_lora
from fourd_core.swit.sampling import SamplingConfig, SamplingResources, initial_noise, sample
from fourd_core.swit.stream import StreamingDenoiser, delayed
from fourd_core.swit.window import AttentionWindow


def images(backbone, frames):
    width = backbone.checkpoint.dit.config.cross_attention_dim
    return [DitCondition(x) for x in torch.randn(frames, 1, 1, 9, width, generator=torch.Generator().manual_seed(0))]


@torch.no_grad()
def all_at_once(backbone, conditions, sampling):
    """Guided Euler steps on the whole clip, with real attention to image tokens of zero."""
    network, tokens = (
        apply_adapters(backbone.network, sampling.adapters),
        torch.cat([c.tokens for c in conditions], dim=1),
    )
    latents = torch.cat([initial_noise(backbone, c, sampling.seed, i) for i, c in enumerate(conditions)], dim=1)
    for sigma, following in pairwise(backbone.sigmas(sampling.steps)):
        seeing, blind = (
            network(latents, torch.tensor([sigma]), DitCondition(x), sampling.window) for x in (tokens, 0 * tokens)
        )
        latents = latents + (sigma - following) * (blind + sampling.guidance * (seeing - blind))
    return list(latents.split(1, dim=1))


@given(st.integers(0, 9), st.integers(0, 4))
def test_a_delay_changes_only_when_items_are_drawn(length, lag):
    drawn = []
    source = (drawn.append(item) or item for item in range(length))
    assert [(item, len(drawn)) for item in delayed(source, lag)] == [
        (i, min(i + lag + 1, length)) for i in range(length)
    ]


@pytest.mark.parametrize("frames", [2, 9])
@pytest.mark.parametrize(("steps", "guidance"), [(3, 1), (6, 7)])
@pytest.mark.parametrize(
    "window", [AttentionWindow(), AttentionWindow(7, self_blocks="full"), AttentionWindow(5, 3, cross_blocks=(1, 4))]
)
def test_triposg_streamed_equals_all_at_once(tiny, window, steps, guidance, frames):
    """Guidance multiplies float32's rounding, which differs from one processor to the next."""
    conditions, sampling = images(tiny, frames), SamplingConfig(steps, window=window, guidance=guidance)
    streamed, expected = list(sample(tiny, conditions, sampling)), all_at_once(tiny, conditions, sampling)
    torch.testing.assert_close(streamed, expected, atol=1e-5 if guidance == 1 else 3e-5, rtol=0)


def test_an_adapter_radii_both_branches_and_the_kept_keys(tiny):
    factors = init_lora(tiny.network, "blocks.", rank=2, seed=0)
    for _, up in factors.values():
        up.data.normal_(0, 0.02, generator=torch.Generator().manual_seed(0))
    adapters, conditions = (Adapter(factors, tiny.name, tiny.digest, AttentionWindow(), {}),), images(tiny, 4)
    sampling = SamplingConfig(2, window=AttentionWindow(), adapters=adapters, guidance=3)
    tuned = list(sample(tiny, conditions, sampling, SamplingResources(kv_cache_bytes=1e9)))
    torch.testing.assert_close(tuned, all_at_once(tiny, conditions, sampling), atol=1e-5, rtol=0)
    assert not torch.allclose(
        tuned[0], next(sample(tiny, conditions, SamplingConfig(2, window=AttentionWindow(), guidance=3))), atol=1e-3
    )


@pytest.mark.parametrize("frames_kept", [0, 2, 6])
def test_image_keys_are_kept_up_to_the_budget_and_change_nothing(tiny, monkeypatch, frames_kept):
    conditions, sampling, size = (
        images(tiny, 6),
        SamplingConfig(3, window=AttentionWindow(), guidance=7),
        tiny.checkpoint.dit.config,
    )
    expected, calls, real = list(sample(tiny, conditions, sampling)), count(), CrossAttention.image_kv
    monkeypatch.setattr(CrossAttention, "image_kv", lambda *arguments: (next(calls), real(*arguments))[1])
    budget = frames_kept * size.num_layers * 2 * 9 * size.width * 4
    result = list(sample(tiny, conditions, sampling, SamplingResources(kv_cache_bytes=budget)))
    torch.testing.assert_close(result, expected, atol=0, rtol=0)
    assert next(calls) == size.num_layers * (frames_kept + 3 * (6 - frames_kept))


def test_a_pass_reads_only_as_far_ahead_as_its_self_attention_needs(tiny):
    conditions, taken, window = images(tiny, 1) * 1000, count(), AttentionWindow(5)
    endless = (x for x, _ in zip(repeat(initial_noise(tiny, conditions[0], 0, 0)), taken, strict=False))
    assert len(list(islice(StreamingDenoiser(tiny.network, window, conditions, 0).step(endless, 1, 0.5, 7), 5))) == 5
    assert next(taken) == 5 + sum(window.radius("self", block) for block in range(len(tiny.checkpoint.dit.blocks)))


@pytest.mark.slow
def test_no_more_tensors_are_alive_late_in_a_long_clip_than_in_a_short_one(tiny):
    def most_alive(frames):
        steps, counts = count(1), []

        def on_step():
            if next(steps) % frames == frames - 12:
                counts.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))

        gc.collect()
        for _ in sample(
            tiny,
            images(tiny, 1) * frames,
            SamplingConfig(2, window=AttentionWindow()),
            SamplingResources(on_step=on_step),
        ):
            pass
        return max(counts)

    assert most_alive(60) <= most_alive(30)
