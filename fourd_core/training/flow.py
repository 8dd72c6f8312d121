"""The flow-matching loss on clips, for any backbone."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from fourd_core.swit.backbone import FlowTransformer, Latents, Sigmas
from fourd_core.swit.window import AttentionWindow
from fourd_core.training.batches import LatentBatch


@dataclass(frozen=True)
class NoiseConfig:
    num_positions: int
    """The token positions for which the backbone draws noise."""
    shared: float = 0.0
    """The share of the noise's variance that a clip's frames have in common."""
    pure_share: float = 0.0
    """The share of clips at sigma = 1. The others' sigmas are uniform."""
    min_sigma: float = 0.0


@dataclass(frozen=True)
class FlowMatchingLoss:
    network: FlowTransformer[Any, Any]
    window: AttentionWindow
    noise_config: NoiseConfig
    bfloat16: bool
    """Mixed precision."""
    flicker_weight: float = 0.0
    """Of the same loss on the error's change from one frame to the next."""

    def __call__(self, model: nn.Module, batch: LatentBatch, generator: torch.Generator) -> Float[Tensor, ""]:
        """`model` runs the network, perhaps with adapters or across processes."""
        velocity, target, sigmas = self.run(model, batch, generator)
        return self.of_error(velocity - target, sigmas, batch)

    def of_error(self, error: Latents, sigmas: Sigmas, batch: LatentBatch) -> Float[Tensor, ""]:
        loss = self.network.flow_loss(error, sigmas, batch.condition)
        if self.flicker_weight:
            change = change_since_last_frame(error, batch.token_positions)
            loss = loss + self.flicker_weight * self.network.flow_loss(change, sigmas, batch.condition)
        return loss

    def run(self, model: nn.Module, batch: LatentBatch, generator: torch.Generator) -> tuple[Any, Latents, Sigmas]:
        """The model's output for the batch with noise added, the true velocity, and the noise levels."""
        clean, config = batch.latents, self.noise_config
        clips, channels = len(clean), clean.shape[-1]
        strata = (torch.randperm(clips, generator=generator) + torch.rand(clips, generator=generator)) / clips
        rising = (1 - config.min_sigma) * strata / (1 - config.pure_share)
        sigmas = torch.where(strata < 1 - config.pure_share, config.min_sigma + rising, 1).to(clean.device)
        noise = torch.randn(clean.shape, generator=generator).to(clean.device)
        if config.shared:
            by_position = torch.randn(clips, config.num_positions, channels, generator=generator).to(clean.device)
            shared = by_position[torch.arange(clips)[:, None, None], batch.token_positions]
            noise = config.shared**0.5 * shared + (1 - config.shared) ** 0.5 * noise

        with torch.autocast(clean.device.type, torch.bfloat16, enabled=self.bfloat16):
            noisy = torch.lerp(clean, noise, sigmas[:, None, None, None])
            return model(noisy, sigmas, batch.condition, self.window), clean - noise, sigmas

    def drop_tokens(self, batch: LatentBatch, share: float, generator: torch.Generator) -> LatentBatch:
        """Keep `share` of the tokens, at the same positions throughout a clip. Neighbouring tokens are redundant."""
        if share >= 1:
            return batch
        positions = batch.token_positions
        priority = torch.rand(len(positions), self.noise_config.num_positions, generator=generator).to(positions.device)
        order = (priority[torch.arange(len(positions))[:, None, None], positions] + (positions < 0)).argsort(
            stable=True
        )
        kept = order[..., : max(round(positions.shape[-1] * share), 1)]
        return replace(
            batch,
            latents=batch.latents.take_along_dim(kept[..., None], 2),
            token_positions=positions.take_along_dim(kept, 2),
            condition=self.network.select_tokens(batch.condition, kept),
        )


def change_since_last_frame(values: Latents, positions: Int[Tensor, "clip frame token"]) -> Latents:
    """Each token's value less that of the token at its position in the frame before; 0 where there is none."""
    same = ((positions[:, 1:, :, None] == positions[:, :-1, None]) & (positions[:, :-1, None] >= 0)).to(values.dtype)
    change = values[:, 1:] * same.sum(dim=-1, keepdim=True) - same @ values[:, :-1]
    return nn.functional.pad(change, (0, 0, 0, 0, 1, 0))


def generator_for(seed: int, number: int) -> torch.Generator:
    """A batch's own random numbers. torch's CPU generator reads only the low 32 bits of its seed."""
    return torch.Generator().manual_seed((seed * 2_654_435_761 + number) % 2**32)
