from dataclasses import replace

import pytest
import torch

from fourd_core.actions.model.autoencoder import MaskedAutoencoder, mask_batch
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.losses import alignment_loss, geometry_loss
from fourd_core.actions.model.masking import masked_points, sample_mask, visible_tubes
from fourd_core.actions.model.storage import read_autoencoder, resolve_weights
from fourd_core.actions.model.tubes import build_tubes, group_tubes

CONFIG = ModelConfig(anchors=16)
ALL = ("geometry", "alignment", "motion")
STRATEGIES = ("adaptive", "random", "uniform-motion")


@pytest.mark.parametrize("config", [CONFIG, replace(CONFIG, encoder="pptr", layers=2)], ids=["P4", "PPTr"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_masked_points_cannot_reach_the_encoder_or_the_decoder(clips, config, strategy):
    model, masked_batch = MaskedAutoencoder(config, ALL), mask_batch(clips, config, strategy, 0.75, seed=0)
    anchors, mask = masked_batch.unmasked.anchors, masked_batch.mask
    masked = masked_points(clips, anchors, mask)
    perturbed = clips + 0.02 * torch.randn_like(clips) * masked[..., None]
    perturbed = torch.where((masked_points(perturbed, anchors, mask) == masked)[..., None], perturbed, clips)
    assert (perturbed != clips).any(dim=-1).float().mean() > 0.5

    leaky = group_tubes(perturbed, anchors, config)
    assert not torch.equal(leaky.gather(mask.visible).offsets, masked_batch.unmasked.gather(mask.visible).offsets)
    assert not torch.equal(leaky.gather(mask.visible).motion, masked_batch.unmasked.gather(mask.visible).motion)
    other = replace(
        masked_batch,
        visible=visible_tubes(perturbed, anchors, mask, config),
        masked=leaky.gather(mask.masked),
        unmasked=leaky,
    )
    torch.testing.assert_close(vars(other.visible), vars(masked_batch.visible), atol=0, rtol=0)
    torch.testing.assert_close(model.predict(other), model.predict(masked_batch), atol=0, rtol=0)


def test_anchor_noise_moves_the_decoders_queries_and_not_its_targets(clips):
    exact, noisy = (mask_batch(clips, CONFIG, "adaptive", 0.75, 0, noise) for noise in (0, 0.1))
    assert (noisy.masked.anchors - exact.masked.anchors).std() == pytest.approx(0.1, rel=0.1)
    torch.testing.assert_close(*(x.masked.anchors[..., None, None, :] + x.masked.offsets for x in (exact, noisy)))
    torch.testing.assert_close(vars(exact.visible), vars(noisy.visible))


def test_the_strategies_mask_as_many_tubes_and_differ_in_which(clips):
    tubes = build_tubes(clips.repeat(20, 1, 1, 1), CONFIG)
    masks = {name: sample_mask(tubes, name, 0.25, torch.Generator().manual_seed(0)) for name in STRATEGIES}
    for mask in masks.values():
        assert mask.masked.shape[-1] == 4
        assert (torch.cat([mask.masked, mask.visible], dim=-1).sort().values == torch.arange(16)).all()
    speeds = {name: tubes.gather(mask.masked).motion.norm(dim=-1).mean() for name, mask in masks.items()}
    assert speeds["uniform-motion"] > speeds["adaptive"] > 1.15 * speeds["random"]


@pytest.mark.parametrize("objectives", [ALL, *((name,) for name in ALL)])
def test_each_loss_trains_the_encoder_and_never_its_momentum_copy(clips, objectives):
    model = MaskedAutoencoder(CONFIG, objectives)
    losses = model(mask_batch(clips, CONFIG, "adaptive", 0.75, seed=0))
    sum(losses.values()).backward()
    assert tuple(losses) == objectives
    assert all((p.grad is not None) != name.startswith("momentum") for name, p in model.named_parameters())


def test_the_momentum_encoder_is_a_moving_average():
    model = MaskedAutoencoder(CONFIG, ALL)
    model.encoder.norm.bias.data += 1
    model.ema_update(0.9)
    torch.testing.assert_close(model.momentum.norm.bias, torch.full((CONFIG.width,), 0.1))


def test_the_geometry_loss_is_the_squared_chamfer_distance():
    ours, theirs = torch.randn(2, 5, 7, 3)
    squares = torch.cdist(ours, theirs).square()
    torch.testing.assert_close(geometry_loss(ours, theirs), squares.amin(1).mean() + squares.amin(2).mean())


def test_the_alignment_loss_prefers_adjacent_steps_and_the_same_clip():
    targets = torch.randn(4, 6, 64)
    adjacent = targets.roll(1, dims=1) + targets.roll(-1, dims=1)
    assert alignment_loss(adjacent, targets) < alignment_loss(adjacent.roll(3, dims=1), targets)
    assert alignment_loss(adjacent.roll(3, dims=1), targets) < alignment_loss(adjacent.roll(1, dims=0), targets)


def test_the_shipped_encoder_reconstructs_unseen_tubes_better_than_shuffled_ones(clips):
    model = read_autoencoder(resolve_weights("encoder"))
    masked_batch = mask_batch(clips, model.encoder.model_config, "adaptive", 0.75, seed=0)
    predicted, true = model.reconstruct(masked_batch), masked_batch.masked
    shuffled = predicted.offsets.roll(1, dims=2)
    assert geometry_loss(predicted.offsets, true.offsets) < 0.6 * geometry_loss(shuffled, true.offsets)
    assert (predicted.motion * true.motion).sum() > 0
