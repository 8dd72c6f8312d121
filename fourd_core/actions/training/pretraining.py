"""Pre-training an encoder, without the test subjects: as the paper's masked autoencoder, or on synthetic labels."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import get_args

import torch
from torch import nn

from fourd_core.actions.model.autoencoder import MaskedAutoencoder, mask_batch
from fourd_core.actions.model.config import ModelConfig, Objective
from fourd_core.actions.model.encoder import Encoder
from fourd_core.actions.model.losses import Scalar
from fourd_core.actions.model.preprocessing import PointClips
from fourd_core.actions.model.storage import write_encoder
from fourd_core.actions.model.supervised import SupervisedModel
from fourd_core.actions.model.tubes import build_tubes
from fourd_core.actions.training.augmentation import spatial_warp
from fourd_core.actions.training.batches import ActionBatchSampler
from fourd_core.actions.training.recipes import EncoderRecipe, SupervisedRecipe
from fourd_core.actions.training.splits import DataSource, training_examples
from fourd_core.actions.training.synthetic_clips import ACTIONS, TERMS, SyntheticClips
from fourd_core.actions.training.trainer import ActionTrainer, fingerprints, new_model_config
from fourd_core.synthetic.motion.performances import Performers

SYNTHETIC_SHARE = 0.75
"""Of a batch that also has recordings."""
SPARSE_SHARE, SPARSE_ANCHORS = 0.75, 0.6
"""Supervised pre-training takes this share of its steps with this share of the anchors, which saves time."""

OnStep = Callable[[int, Encoder], object]
"""Takes the number of steps done, and the encoder as it then is."""


@dataclass(frozen=True)
class SyntheticSource:
    performers: Performers
    count: int

    def clips(self, model_config: ModelConfig, trainer: ActionTrainer) -> SyntheticClips:
        return SyntheticClips(self.performers, model_config, self.count, trainer.folder)


def pretrain(
    sources: Sequence[DataSource],
    recipe: EncoderRecipe,
    trainer: ActionTrainer,
    output: Path,
    synthetic: SyntheticSource | None = None,
    on_step: OnStep = lambda step, encoder: None,
) -> None:
    """With the paper's objectives, which use no label. The subjects that are held out are those of the first source."""
    examples = [
        example
        for index, source in enumerate(sources)
        for example in training_examples(source, () if index else recipe.held_out)
    ]
    model_config, device = new_model_config(recipe), trainer.accelerator.device
    rendered = synthetic.clips(model_config, trainer) if synthetic else None
    rendered_count = int(recipe.clips * (SYNTHETIC_SHARE if examples else 1)) if rendered else 0
    if examples:
        trainer.cache.preload(examples, model_config.pool, trainer.progress)
    recorded = ActionBatchSampler(
        trainer.cache, examples, model_config, recipe.clips - rendered_count, recipe.seed, device
    )
    torch.manual_seed(recipe.seed)
    model = MaskedAutoencoder(model_config, recipe.objectives).to(device)
    weights = dict(zip(get_args(Objective), recipe.loss_weights, strict=True))

    def sample_clips(step: int, view: int = 0) -> PointClips:
        parts = [recorded.whole_actions(step, view=view).clips] if examples else []
        parts += [rendered.batch(step, rendered_count, recipe.seed, device, view).clips] if rendered else []
        return torch.cat(parts)

    def loss(prepared: nn.Module, step: int) -> Scalar:
        clips, rng = sample_clips(step), recorded.rng(step, purpose=1)
        seed = int(rng.integers(2**31))
        sizes = config_at_step(model_config, step, recipe.sparse_share * recipe.steps)
        masked_batch = mask_batch(clips, sizes, recipe.masking, recipe.mask_share, seed, recipe.anchor_noise)
        if "alignment" in recipe.objectives:  # Another augmentation, or anchor positions alone would match the clips.
            other = sample_clips(step, view=1) if recipe.distinct_views else spatial_warp(clips, rng)
            masked_batch = replace(masked_batch, unmasked=build_tubes(other, sizes))
        with trainer.precision():
            return torch.stack([weights[name] * value for name, value in prepared(masked_batch).items()]).sum()

    data = fingerprints(examples) + ([rendered.fingerprint] if rendered else [])
    for step in trainer.fit(model, loss, recipe, data, dict(model.momentum.named_parameters("momentum"))):
        model.ema_update(recipe.momentum)
        on_step(step, model.encoder)
    if trainer.accelerator.is_main_process:
        write_encoder(output, model, {"recipe": asdict(recipe), **_credits(sources, synthetic)})


def pretrain_supervised(
    synthetic: SyntheticSource,
    recipe: SupervisedRecipe,
    trainer: ActionTrainer,
    output: Path,
    on_step: OnStep = lambda step, encoder: None,
) -> None:
    model_config, device = new_model_config(recipe), trainer.accelerator.device
    rendered = synthetic.clips(model_config, trainer)
    torch.manual_seed(recipe.seed)
    model = SupervisedModel(model_config, ACTIONS).to(device)

    def loss(prepared: nn.Module, step: int) -> Scalar:
        batch = rendered.batch(step, recipe.clips, recipe.seed, device)
        tubes = build_tubes(batch.clips, config_at_step(model_config, step, SPARSE_SHARE * recipe.steps))
        with trainer.precision():
            losses = prepared(tubes, batch.joints, batch.actions)
        return torch.stack([losses[target] for target in recipe.targets]).sum()

    for step in trainer.fit(model, loss, recipe, [rendered.fingerprint]):
        on_step(step, model.encoder)
    if trainer.accelerator.is_main_process:
        write_encoder(output, model, {"recipe": asdict(recipe), **_credits((), synthetic)})


def config_at_step(model_config: ModelConfig, step: int, sparse_steps: float) -> ModelConfig:
    return replace(model_config, anchors=round(model_config.anchors * (SPARSE_ANCHORS if step < sparse_steps else 1)))


def _credits(sources: Sequence[DataSource], synthetic: SyntheticSource | None) -> dict[str, list[str]]:
    names, terms = [source.name for source in sources], [term for source in sources for term in source.terms]
    if synthetic:
        names, terms = [*names, f"{synthetic.count} synthetic clips"], [*terms, TERMS]
    return {"data": names, "terms": terms}
