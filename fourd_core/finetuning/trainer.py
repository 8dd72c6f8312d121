"""Fine-tuning any backbone with a LoRA, or in every weight."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from jaxtyping import Float
from torch import Tensor, nn

from fourd_core.backbones.compact.network import CompactNetwork
from fourd_core.finetuning.datasets import ClipDataset
from fourd_core.finetuning.recipes import FinetuneRecipe
from fourd_core.joints.head import JointHead
from fourd_core.swit.adapter import Adapter, LoRAWeights, apply_lora, init_lora, merge_adapters
from fourd_core.swit.backbone import Backbone, FlowTransformer
from fourd_core.swit.window import AttentionWindow
from fourd_core.training.batches import LatentBatch, ShardCache, collate
from fourd_core.training.checkpoint import TrainingHistory
from fourd_core.training.flow import FlowMatchingLoss, NoiseConfig, generator_for
from fourd_core.training.loop import TrainingSchedule, train_steps
from fourd_core.training.multitask import MultiTaskNetwork, multitask_loss

UNCONDITIONAL_SHARE = 0.1
"""Of batches whose condition is dropped, so that classifier-free guidance keeps its unconditional branch."""


def make_trainable(
    frozen: FlowTransformer[Any, Any], recipe: FinetuneRecipe
) -> tuple[FlowTransformer[Any, Any], LoRAWeights]:
    """A network with the same output, and with a new LoRA or a float32 copy of every weight to train."""
    if recipe.rank:
        lora = init_lora(frozen, "", recipe.rank, recipe.seed)
        network = apply_lora(frozen, [lora])
    else:
        copies = {id(weight): nn.Parameter(weight.to(torch.float32, copy=True)) for weight in frozen.parameters()}
        network, lora = copy.deepcopy(frozen, copies), {}
    network.checkpointing = recipe.checkpointing
    return network, lora


class AdapterTrainer:
    def __init__(
        self,
        backbone: Backbone[Any],
        base_adapters: Sequence[Adapter],
        window: AttentionWindow,
        recipe: FinetuneRecipe,
        bfloat16: bool,
        joint_head: JointHead | None = None,
    ) -> None:
        """The new adapter stacks on `base_adapters`. The backbone, which others may be using, is not changed.

        Given a `joint_head`, which stays frozen, the adapter learns the joints too.
        """
        self.backbone, self.recipe = backbone, recipe
        self._frozen = merge_adapters(backbone.network, base_adapters)
        self.network, lora = make_trainable(self._frozen, recipe)
        self.model: nn.Module = self.network
        if joint_head:
            assert isinstance(self.network, CompactNetwork)
            self.model = MultiTaskNetwork(self.network, joint_head)
        trained = recipe if joint_head else replace(recipe, joint_weight=0.0)
        stored_recipe = asdict(trained) | {"beneath": [adapter.weights().digest for adapter in base_adapters]}
        steps = 1 if recipe.pure_noise == 1 else None  # It then learns only the first sampling step.
        self._adapter = Adapter(lora, backbone.name, backbone.digest, window, stored_recipe, steps=steps)
        noise = NoiseConfig(backbone.latent_shape[0], recipe.shared_noise, recipe.pure_noise)
        self._flow = FlowMatchingLoss(self.network, window, noise, bfloat16)

    def adapter(self, **overrides: object) -> Adapter:
        """The adapter so far, with `overrides` in its recipe. It shares the LoRA's tensors, which go on changing."""
        deltas = {
            name: (parameter.detach() - self._frozen.get_parameter(name)).cpu()
            for name, parameter in self.network.named_parameters()
            if not self.recipe.rank
        }
        return replace(self._adapter, deltas=deltas, recipe=self._adapter.recipe | overrides)

    def train(
        self, datasets: Sequence[ClipDataset], seconds: float, folder: Path, accelerator: Accelerator
    ) -> Iterator[TrainingHistory]:
        """Yields before the first step and after each. `folder` keeps the batches and the checkpoint."""
        recipe = self.recipe

        def shard(index: int) -> list[LatentBatch]:
            rng = np.random.default_rng([recipe.seed, index])
            counts = rng.multinomial(recipe.clips * recipe.batches, np.ones(len(datasets)) / len(datasets))
            sampled = (dataset.clips(n, recipe.frames, rng) for dataset, n in zip(datasets, counts, strict=True) if n)
            return collate([clip for clips in sampled for clip in clips], recipe.clips)

        def loss(model: nn.Module, number: int) -> Float[Tensor, ""]:
            return self.loss(model, shards.batch(number, self.backbone.device), generator_for(recipe.seed, number))

        shards = ShardCache(folder / "shards", shard, recipe, self.backbone.condition_type)
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        adam = torch.optim.Adam(trained, recipe.learning_rate, (0.9, recipe.beta2), fused=True)
        schedule = TrainingSchedule(recipe.steps, recipe.warm_up, recipe.falling_share, recipe.step_batches, seconds)
        identity = asdict(recipe) | {"backbone": self.backbone.digest}
        return train_steps(self.model, [adam], loss, schedule, folder, accelerator, recipe=identity)

    def loss(self, model: nn.Module, batch: LatentBatch, generator: torch.Generator) -> Float[Tensor, ""]:
        batch = self._flow.drop_tokens(batch, self.recipe.token_share, generator)
        if self.backbone.guidance is not None and torch.rand((), generator=generator) < UNCONDITIONAL_SHARE:
            zeros = {field.name: getattr(batch.condition, field.name) * 0 for field in fields(batch.condition)}
            batch = replace(batch, condition=replace(batch.condition, **zeros))
        if isinstance(self.model, MultiTaskNetwork):
            return multitask_loss(self._flow, model, batch, generator, self.recipe.joint_weight)
        return self._flow(model, batch, generator)
