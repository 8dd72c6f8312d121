"""The masked autoencoder that pre-training fits: the encoder, its momentum copy and the decoder."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import nn

from fourd_core.actions.model.config import MaskingStrategy, ModelConfig, Objective
from fourd_core.actions.model.decoder import Decoder, DecoderPredictions
from fourd_core.actions.model.encoder import OFFSET_SCALE, build_encoder
from fourd_core.actions.model.losses import Scalar, alignment_loss, geometry_loss
from fourd_core.actions.model.masking import TubeMask, sample_mask, visible_tubes
from fourd_core.actions.model.preprocessing import PointClips
from fourd_core.actions.model.tubes import MOTION_SCALE, Tubes, build_tubes

MOTION_UNIT = MOTION_SCALE / 5


@dataclass(frozen=True)
class MaskedBatch:
    mask: TubeMask
    visible: Tubes
    masked: Tubes
    """The masked tubes, grouped in the whole clip: the reconstruction targets."""
    unmasked: Tubes
    """What the momentum encoder sees."""


def mask_batch(
    clips: PointClips,
    model_config: ModelConfig,
    masking: MaskingStrategy,
    mask_ratio: float,
    seed: int,
    anchor_noise: float = 0.0,
) -> MaskedBatch:
    """With `anchor_noise`, the masked anchors are moved at random and their tubes' points stay where they are."""
    tubes, generator = build_tubes(clips, model_config), torch.Generator().manual_seed(seed)
    mask = sample_mask(tubes, masking, mask_ratio, generator)
    masked = tubes.gather(mask.masked)
    shifts = anchor_noise * torch.randn(masked.anchors.shape, generator=generator).to(clips.device)
    masked = Tubes(masked.anchors + shifts, masked.offsets - shifts[..., None, None, :], masked.motion)
    return MaskedBatch(mask, visible_tubes(clips, tubes.anchors, mask, model_config), masked, tubes)


class MaskedAutoencoder(nn.Module):
    def __init__(self, model_config: ModelConfig, objectives: Collection[Objective]) -> None:
        super().__init__()
        self.encoder, self.decoder = build_encoder(model_config), Decoder(model_config, objectives)
        self.momentum = deepcopy(self.encoder).requires_grad_(False)

    def forward(self, masked_batch: MaskedBatch) -> dict[Objective, Scalar]:
        predictions, masked = self.predict(masked_batch), masked_batch.masked
        losses: dict[Objective, Scalar] = {}
        if "geometry" in predictions:
            losses["geometry"] = geometry_loss(
                predictions["geometry"].reshape_as(masked.offsets), masked.offsets / OFFSET_SCALE
            )
        if "alignment" in predictions:
            targets = self.momentum(masked_batch.unmasked).float()
            losses["alignment"] = alignment_loss(predictions["alignment"].mean(dim=2), targets.mean(dim=2))
        if "motion" in predictions:
            losses["motion"] = nn.functional.l1_loss(predictions["motion"], masked.motion / MOTION_UNIT)
        return losses

    def predict(self, masked_batch: MaskedBatch) -> DecoderPredictions:
        """Of the masked tubes, only the anchors are used."""
        return self.decoder(
            self.encoder(masked_batch.visible), masked_batch.visible.anchors, masked_batch.masked.anchors
        )

    def reconstruct(self, masked_batch: MaskedBatch) -> Tubes:
        """The masked tubes as predicted from the geometry and motion tokens."""
        predictions, masked = self.predict(masked_batch), masked_batch.masked
        offsets = predictions["geometry"].reshape_as(masked.offsets) * OFFSET_SCALE
        return Tubes(masked.anchors, offsets, predictions["motion"] * MOTION_UNIT)

    @torch.no_grad()
    def ema_update(self, momentum: float) -> None:
        """Update the momentum encoder, an exponential moving average (EMA) of the encoder."""
        for average, current in zip(self.momentum.parameters(), self.encoder.parameters(), strict=True):
            average.lerp_(current, 1 - momentum)
