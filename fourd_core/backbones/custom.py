"""A user's image-to-3D model as a backbone, with its transformer unmodified."""

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor, nn

from fourd_core.backbones.view_fitting import place_canonical
from fourd_core.formats.images import Rgba
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Image, Mask, crop_subject
from fourd_core.geometry.mesh import Mesh
from fourd_core.swit.adapter import Adapter
from fourd_core.swit.backbone import Latents, Shape
from fourd_core.swit.sampling import shifted_sigmas
from fourd_core.swit.whole_clip import ImageFeatures, UnmodifiedTransformer, Velocity

CROP_MARGIN = 0.1


class CustomBackbone:
    """A single-frame flow model, to give to `generate` or `benchmark` as `backbone`."""

    condition_type = ImageFeatures
    view_aligned = False
    guidance: float | None = None
    temporal_adapter: Adapter | None = None

    def __init__(
        self,
        transformer: nn.Module,
        latent_shape: tuple[int, int],
        *,
        encode_image: Callable[[Rgba], Tensor],
        velocity: Velocity,
        decode_mesh: Callable[[Tensor], Any],
        steps: int = 20,
        shift: float = 1.0,
        image_size: int = 512,
        name: str = "custom",
        digest: str | None = None,
    ) -> None:
        """`latent_shape` is one frame's tokens and channels.

        `encode_image` takes a square RGBA crop of `image_size` pixels to its features.
        `velocity` takes latents, noise levels (1 is noise, 0 is data) and features, each with the frames along its
        batch, calls `transformer`, and gives clean latents minus noise.
        `decode_mesh` takes one frame's latents to a mesh with +Y up, such as a `trimesh.Trimesh`, or to None.
        `shift` moves the sampling steps towards noise. A later run with the same `digest` reuses finished stages.
        """
        self.network: Any = UnmodifiedTransformer(transformer, velocity)
        self.latent_shape, self.steps, self.device = latent_shape, steps, next(transformer.parameters()).device
        self.name, self.label, self.digest = name, name, digest or secrets.token_hex(8)
        self._encode_image, self._decode_mesh = encode_image, decode_mesh
        self._shift, self._image_size = shift, image_size

    def crop(self, image: Image, mask: Mask, camera: Camera) -> Crop:
        return crop_subject(image, mask, camera, self._image_size, CROP_MARGIN)

    @torch.no_grad()
    def encode_images(self, crops: Sequence[Crop]) -> list[ImageFeatures]:
        return [ImageFeatures(self._encode_image(np.dstack([crop.image, crop.alpha]))[None, None]) for crop in crops]

    def token_positions(self, condition: ImageFeatures) -> Int[Tensor, " token"]:
        return torch.arange(self.latent_shape[0], device=self.device)

    def sigmas(self, steps: int) -> Sequence[float]:
        return shifted_sigmas(steps, self._shift)

    @torch.no_grad()
    def decode(self, latents: Latents, crop: Crop, condition: ImageFeatures, previous: Shape | None) -> Shape | None:
        made = self._decode_mesh(latents[0, 0])
        if made is None or not len(made.faces):
            return None
        mesh = Mesh(np.array(made.vertices, np.float32), np.array(made.faces, np.int32))
        return place_canonical(mesh, crop, previous) if 0 < mesh.area() < np.inf else None
