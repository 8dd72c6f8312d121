"""The compact backbone's side of the protocol."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from fourd_core.backbones.compact import spans
from fourd_core.backbones.compact.bilateral import bilateral_filter
from fourd_core.backbones.compact.condition import GRID, CompactCondition
from fourd_core.backbones.compact.encoder import CompactEncoder
from fourd_core.backbones.compact.meshing import coverage, mesh_spans
from fourd_core.backbones.compact.storage import BASE_FILE, TEMPORAL_FILE, read_network
from fourd_core.geometry.crop import Crop
from fourd_core.runtime.features import Dinov2
from fourd_core.swit.adapter import read_adapter
from fourd_core.swit.backbone import FlowTransformer, Latents, Shape


class CompactBackbone(CompactEncoder):
    name = "compact"
    label = "Compact model"
    steps = 2
    guidance: float | None = None
    condition_type = CompactCondition
    latent_shape = GRID**2, spans.CHANNELS
    view_aligned = True

    def __init__(self, folder: Path, dinov2: Dinov2, device: torch.device) -> None:
        network, self.digest = read_network(folder / BASE_FILE)
        super().__init__(dinov2, device, gap_tokens=network.config.hidden_parts)
        self.folder, self.upright_people = folder, network.config.upright_people
        self.network: FlowTransformer[CompactCondition, Any] = network.to(device)
        temporal = folder / TEMPORAL_FILE
        self.temporal_adapter = read_adapter(temporal, self.name, self.digest) if temporal.exists() else None

    def sigmas(self, steps: int) -> Sequence[float]:
        return [1 - step / steps for step in range(steps + 1)]

    def noise(self, rng: np.random.Generator) -> Float[np.ndarray, "position channel"]:
        unused = 0 if self.gap_tokens else spans.CELL**2  # The mask's correction, which comes before the vote.
        return np.insert(rng.standard_normal((GRID**2, spans.CHANNELS - unused), np.float32), [-1] * unused, 0, axis=1)

    def mirrored(self, latents: Float[Tensor, "position channel"]) -> Float[Tensor, "position channel"]:
        return spans.mirrored(latents)

    def decode(
        self, latents: Latents, crop: Crop, condition: CompactCondition, previous: Shape | None, smooth: bool = True
    ) -> Shape:
        decoded = spans.decode(latents[0, 0].cpu(), self.token_positions(condition).cpu())
        cover = coverage(crop, decoded.mask_correction)
        return Shape(
            mesh_spans(bilateral_filter(decoded.spans, cover, smooth), cover, crop), decoded.size * crop.tan_half_fov
        )
