"""TripoSG's side of the protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from fourd_core.backbones.triposg.checkpoint import TripoSGCheckpoint
from fourd_core.backbones.triposg.dit import DitCondition
from fourd_core.backbones.triposg.presets import SamplingPreset
from fourd_core.backbones.triposg.vae import BOX
from fourd_core.backbones.view_fitting import CanonicalShape, place_canonical
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Image, Mask
from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.geometry.mesh import Points, subject_scale
from fourd_core.geometry.surface import remove_small_components
from fourd_core.geometry.surface_search import search_surface
from fourd_core.swit.adapter import Adapter
from fourd_core.swit.backbone import FlowTransformer, Latents, Shape
from fourd_core.swit.sampling import shifted_sigmas

QUERY_CHUNK_SIZE = 32_768
SURFACE_SAMPLES = 100
"""Surface samples in the encoder's input, for each latent token."""
CANDIDATES = 4
"""Of those, the candidates for farthest-point sampling of the encoder's queries, for each latent token."""


class TripoSG:
    name = "triposg"
    label = "TripoSG"
    condition_type = DitCondition
    view_aligned = False
    temporal_adapter: Adapter | None = None
    """No tuned SWiT-4D weights are public."""

    def __init__(self, checkpoint: TripoSGCheckpoint, preset: SamplingPreset) -> None:
        self.checkpoint, self.digest, self.device = checkpoint, checkpoint.digest, checkpoint.vae.quant.weight.device
        self.network: FlowTransformer[DitCondition, Any] = checkpoint.dit
        self.steps, self.resolution = preset.steps, preset.resolution
        self.guidance: float | None = preset.guidance
        self.latent_shape = (preset.tokens, checkpoint.dit.config.in_channels)

    def crop(self, image: Image, mask: Mask, camera: Camera) -> Crop:
        return self.checkpoint.preprocessor.crop(np.dstack([image, mask * np.uint8(255)]), camera)

    @torch.no_grad()
    def encode_images(self, crops: Sequence[Crop]) -> list[DitCondition]:
        encoder = self.checkpoint.image_encoder
        pixels = self.checkpoint.preprocessor.pixel_values(np.stack([crop.image for crop in crops]))
        tokens = encoder(pixels.to(self.device, encoder.dtype)).last_hidden_state
        return [DitCondition(frame[None, None]) for frame in tokens]

    def token_positions(self, condition: DitCondition) -> Int[Tensor, " token"]:
        return torch.arange(self.latent_shape[0], device=self.device)

    def sigmas(self, steps: int) -> Sequence[float]:
        return shifted_sigmas(steps, self.checkpoint.shift)

    @torch.no_grad()
    def encode(self, shape: Shape, crop: Crop, condition: DitCondition) -> Latents:
        """The posterior's mean for the mesh as it is oriented, centred on its box and scaled to fit [-1, 1]³."""
        bounds, tokens = shape.mesh.bounds, self.latent_shape[0]
        scale = min(subject_scale(bounds[None]), 2 / shape.extent if shape.extent else np.inf)
        mesh = shape.mesh.centred(scale)
        samples = np.hstack(mesh.sample_with_normals(SURFACE_SAMPLES * tokens, np.random.default_rng(0)))
        surface = torch.tensor(samples[None], dtype=torch.float32, device=self.device)
        queries = farthest_points(surface[:, : CANDIDATES * tokens, :3], tokens)  # The samples are in no order.
        return self.checkpoint.vae.encode(surface, queries)[0][None]

    @torch.no_grad()
    def decode(self, latents: Latents, crop: Crop, condition: DitCondition, previous: Shape | None) -> Shape | None:
        decoded = self.checkpoint.vae.decode(latents[0])
        last_mesh = previous.canonical_mesh if isinstance(previous, CanonicalShape) else None

        def field(points: Points) -> Float[np.ndarray, " point"]:
            queries = torch.tensor(points[None], dtype=torch.float32, device=self.device)
            return torch.cat([decoded(part)[0] for part in queries.split(QUERY_CHUNK_SIZE, dim=1)]).cpu().numpy()

        if (surface := search_surface(field, BOX, self.resolution, last_mesh)) is None:
            return None
        return place_canonical(remove_small_components(surface), crop, previous)
