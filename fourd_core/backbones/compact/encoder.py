"""Frames and true meshes to the compact network's conditions and latents. This needs none of its weights."""

from collections.abc import Sequence

import torch
from jaxtyping import Int
from torch import Tensor

from fourd_core.backbones.compact import spans
from fourd_core.backbones.compact.condition import CROP_MARGIN, CROP_SIZE, CompactCondition, encode_images
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Image, Mask, crop_subject
from fourd_core.runtime.features import Dinov2
from fourd_core.swit.backbone import Latents, Shape


class CompactEncoder:
    def __init__(self, dinov2: Dinov2, device: torch.device, gap_tokens: bool = True) -> None:
        """Conditions and latents are left on `device`, wherever DINOv2 runs."""
        self.dinov2, self.device, self.gap_tokens = dinov2, device, gap_tokens

    def crop(self, image: Image, mask: Mask, camera: Camera, roll: float = 0.0) -> Crop:
        return crop_subject(image, mask, camera, CROP_SIZE, CROP_MARGIN, roll)

    def encode_images(self, crops: Sequence[Crop]) -> list[CompactCondition]:
        return encode_images(crops, self.dinov2, self.gap_tokens, self.device)

    def token_positions(self, condition: CompactCondition) -> Int[Tensor, " token"]:
        return condition.token_positions[0, 0]

    def encode(self, shape: Shape, crop: Crop, condition: CompactCondition) -> Latents:
        positions = condition.token_positions
        return spans.encode(shape, crop).to(positions.device)[positions]
