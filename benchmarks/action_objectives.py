"""Pre-training on the supervised targets and the paper's objectives at once, to see whether those add anything."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from benchmarks.action_study import MASKED_AT_SCALE
from fourd_core.actions.model.autoencoder import MaskedAutoencoder, mask_batch
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.losses import Scalar
from fourd_core.actions.model.storage import write_encoder
from fourd_core.actions.model.supervised import SupervisedModel
from fourd_core.actions.model.tubes import build_tubes
from fourd_core.actions.training.pretraining import SPARSE_SHARE, SyntheticSource, config_at_step
from fourd_core.actions.training.recipes import EncoderRecipe, SupervisedRecipe
from fourd_core.actions.training.synthetic_clips import ACTIONS
from fourd_core.actions.training.trainer import ActionTrainer, new_model_config


class BothObjectives(SupervisedModel):
    def __init__(self, model_config: ModelConfig) -> None:
        super().__init__(model_config, ACTIONS)
        self.masked = MaskedAutoencoder(model_config, MASKED_AT_SCALE.objectives)
        self.masked.encoder = self.encoder
        self.masked.momentum.load_state_dict(self.encoder.state_dict())


def pretrain_on_both(synthetic: SyntheticSource, recipe: SupervisedRecipe, trainer: ActionTrainer, path: Path) -> None:
    """As `pretrain_supervised`, with the same start and clips. It runs in one process.

    The run is short, so the momentum encoder has the default decay, and not that of `MASKED_AT_SCALE`.
    """
    model_config, device, paper = new_model_config(recipe), trainer.accelerator.device, MASKED_AT_SCALE
    rendered = synthetic.clips(model_config, trainer)
    torch.manual_seed(recipe.seed)
    model = BothObjectives(model_config).to(device)

    def loss(_: nn.Module, step: int) -> Scalar:
        batch, other_view = (rendered.batch(step, recipe.clips, recipe.seed, device, view) for view in (0, 1))
        sizes = config_at_step(model_config, step, SPARSE_SHARE * recipe.steps)
        masked = mask_batch(batch.clips, sizes, paper.masking, paper.mask_share, step, paper.anchor_noise)
        tubes, masked = masked.unmasked, replace(masked, unmasked=build_tubes(other_view.clips, sizes))
        with trainer.precision():
            losses = *model(tubes, batch.joints, batch.actions).values(), *model.masked(masked).values()
        return torch.stack(losses).sum()

    momentum = dict(model.masked.momentum.named_parameters("momentum"))
    for _ in trainer.fit(model, loss, recipe, [rendered.fingerprint, "both objectives"], momentum):
        model.masked.ema_update(EncoderRecipe.momentum)
    write_encoder(path, model, {})
