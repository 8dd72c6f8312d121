from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fourd_core import FinetuneSettings
from fourd_core.backbones.registry import BACKBONES
from fourd_core.finetuning.datasets import RenderedDataset, chunk_starts
from fourd_core.finetuning.recipes import finetune_recipe
from fourd_core.finetuning.trainer import AdapterTrainer
from fourd_core.swit.adapter import apply_adapters
from fourd_core.swit.window import AttentionWindow
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.motion.augmentation import AnimationSampler
from fourd_core.training.accelerator import make_accelerator
from fourd_core.training.batches import collate
from fourd_core.training.flow import generator_for
from fourd_core.training.loop import TrainingSchedule

DEFAULT = finetune_recipe(FinetuneSettings(), BACKBONES["triposg"].finetune, has_truth=True)
SHORT = replace(DEFAULT, steps=40, learning_rate=0.02, rank=4, frames=2, shards=2, checkpointing=False)


def horse_dataset(backbone):
    horse = creature("horse", cells=40)
    sampler = AnimationSampler(horse, horse.animations[:1])
    return RenderedDataset(backbone, Path("horse"), lambda: sampler, DEFAULT)


@pytest.fixture(scope="module")
def batch(tiny):
    return collate(horse_dataset(tiny).clips(2, 3, np.random.default_rng(0)), 2)[0]


@pytest.mark.slow
@pytest.mark.parametrize("rank", [4, 0], ids=["low rank", "full"])
def test_triposg_learns_from_meshes_through_its_encoder(tiny, batch, tmp_path, rank):
    def held_out_loss(network):
        with torch.no_grad():
            return np.mean([trainer.loss(network, batch, generator_for(1, number)) for number in range(4)])

    trainer = AdapterTrainer(tiny, (), AttentionWindow(3), replace(SHORT, rank=rank), bfloat16=False)
    before = held_out_loss(tiny.network)
    *_, history = trainer.train([horse_dataset(tiny)], np.inf, tmp_path, make_accelerator())
    assert np.mean(history.losses[-10:]) < 0.7 * np.mean(history.losses[:5])
    assert held_out_loss(apply_adapters(tiny.network, [trainer.adapter()])) == pytest.approx(
        held_out_loss(trainer.network), 1e-4
    )
    assert held_out_loss(trainer.network) < 0.7 * before
    assert held_out_loss(tiny.network) == before
    assert len(list(tmp_path.glob("shards/*.safetensors"))) == SHORT.shards


def gradients_and_kept_bytes(backbone, batch, bfloat16=False, **changes):
    trainer, kept = AdapterTrainer(backbone, (), AttentionWindow(3), replace(SHORT, rank=0, **changes), bfloat16), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.nbytes) or x, lambda x: x):
        loss = trainer.loss(trainer.network, batch, generator_for(0, 0))
    loss.backward()
    return torch.cat([parameter.grad.flatten() for parameter in trainer.network.parameters()]), sum(kept)


def test_checkpointing_keeps_less_and_changes_no_gradient(tiny, batch):
    plain, kept = gradients_and_kept_bytes(tiny, batch, checkpointing=False)
    again, less = gradients_and_kept_bytes(tiny, batch, checkpointing=True)
    torch.testing.assert_close(again, plain)
    assert less < kept / 5


def test_mixed_precision_gives_float32_gradients_that_point_the_same_way(tiny, batch):
    plain, mixed = (gradients_and_kept_bytes(tiny, batch, bfloat16)[0] for bfloat16 in (False, True))
    assert mixed.dtype == torch.float32
    assert 1e-4 < (mixed - plain).norm() / plain.norm() < 0.05


def test_padding_a_batch_changes_no_clips_loss(backbone):
    clips = horse_dataset(backbone).clips(2, 2, np.random.default_rng(0))
    [together], apart = collate(clips, 2), collate(clips, 1)
    assert (together.token_positions < 0).any()

    def loss(batch):
        sigmas = torch.ones(len(batch.latents))
        velocity = backbone.network(0 * batch.latents, sigmas, batch.condition, AttentionWindow())
        return float(backbone.network.flow_loss(velocity - batch.latents, sigmas, batch.condition))

    assert loss(together) == pytest.approx(np.mean([loss(batch) for batch in apart]), rel=1e-4)


@pytest.mark.parametrize(("full", "steps"), [(False, 2000), (True, 18_000)])
@pytest.mark.parametrize("name", ["compact", "triposg"])
def test_the_paper_presets_are_the_papers(name, full, steps):
    recipe = finetune_recipe(FinetuneSettings(preset="paper", full=full), BACKBONES[name].finetune, has_truth=True)
    assert (recipe.steps, recipe.clips, recipe.frames, recipe.hop, recipe.rank == 0) == (steps, 1, 48, 24, full)
    schedule = TrainingSchedule(recipe.steps, recipe.warm_up, recipe.falling_share)
    assert {recipe.learning_rate * schedule.factor(step, 0) for step in range(steps)} == {1e-4}
    assert chunk_starts(150, recipe.frames, recipe.hop) == [0, 24, 48, 72, 96, 102]


def test_a_time_budget_brings_the_end_forward():
    schedule = TrainingSchedule(10**6, warm_up=1, falling_share=0.5, seconds=60)
    assert [schedule.factor(5, seconds) for seconds in (0, 30, 45, 60)] == [1, 1, 0.5, 0]


def test_seeds_draw_different_noise():
    assert len({float(torch.rand((), generator=generator_for(s, n))) for s in range(3) for n in range(3)}) == 9
