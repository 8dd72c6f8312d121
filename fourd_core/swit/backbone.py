"""What a backbone supplies. Sampling, streaming, adapters and the baselines are written once, against this.

`C` is the backbone's condition: a frozen dataclass of tensors that lead with `clip` and `frame`.
`S` is whatever its network carries from layer to layer, long skips included.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.crop import Crop, Image, Mask
from fourd_core.geometry.mesh import Mesh
from fourd_core.swit.adapter import Adapter
from fourd_core.swit.attention import QKV, Keys, Queries, window_attention
from fourd_core.swit.window import AttentionKind, AttentionWindow

C = TypeVar("C")
S = TypeVar("S")
Given = TypeVar("Given", contravariant=True)

Latents = Float[Tensor, "clip frame token channel"]
Sigmas = Float[Tensor, " clip"]
"""Noise levels: 1 is noise and 0 is data. All the frames of a clip share one."""


class AttentionLayer(Protocol[S]):
    """An attention layer, split at the softmax so that windowed attention can run between its halves."""

    kind: AttentionKind
    block: int

    def project(self, state: S) -> QKV: ...

    def merge(self, state: S, attended: Queries) -> S:
        """Everything up to the next attention layer."""


@runtime_checkable
class ImageAttention(AttentionLayer[S], Protocol[Given, S]):
    """Cross-attention whose keys depend only on the condition, so they can be cached and add no streaming delay."""

    def queries(self, state: S) -> Queries: ...

    def image_kv(self, condition: Given) -> tuple[Keys, Keys]:
        """Keys and values."""


class FlowTransformer(nn.Module, ABC, Generic[C, S]):
    """A single-frame flow transformer. Only `forward` knows that there are other frames."""

    checkpointing = False
    """Gradient checkpointing, layer by layer."""

    @abstractmethod
    def embed(self, latents: Latents, sigmas: Sigmas, condition: C) -> S:
        """Under guidance `latents` has twice the clips of `condition`, and its second half is unconditional."""

    @abstractmethod
    def attentions(self) -> Sequence[AttentionLayer[S]]: ...

    @abstractmethod
    def velocity(self, state: S) -> Latents:
        """Clean latents minus noise."""

    @abstractmethod
    def flow_loss(self, error: Latents, sigmas: Sigmas, condition: C) -> Float[Tensor, ""]:
        """The loss for an error in the velocity."""

    def select_tokens(self, condition: C, kept: Int[Tensor, "clip frame token"]) -> C:
        """The condition for training on only some of the latent tokens."""
        return condition

    def forward(self, latents: Latents, sigmas: Sigmas, condition: C, window: AttentionWindow) -> Latents:
        """The velocity of whole clips at once."""
        return self.velocity(self.final_state(latents, sigmas, condition, window))

    def final_state(self, latents: Latents, sigmas: Sigmas, condition: C, window: AttentionWindow) -> S:
        advance = partial(checkpoint, self.run_layer, use_reentrant=False) if self.checkpointing else self.run_layer
        state = self.embed(latents, sigmas, condition)
        for layer in self.attentions():
            state = advance(layer, state, window.radius(layer.kind, layer.block))
        return state

    def run_layer(self, layer: AttentionLayer[S], state: S, radius: int) -> S:
        return layer.merge(state, window_attention(layer.project(state), radius))


@dataclass(frozen=True)
class Shape:
    mesh: Mesh
    """In the frame of the crop's camera."""
    size: float
    """The subject's size at rest, in the mesh's units. It is what keeps a clip at one scale."""
    extent: float | None = field(default=None, kw_only=True)
    """The longest side that its box has anywhere in its clip, for a backbone that scales a clip into one box."""


class Backbone(Protocol[C]):
    name: str
    """As `--backbone` and adapters spell it."""
    label: str
    """As people read it."""
    digest: str
    """Identifies the network's weights."""
    temporal_adapter: Adapter | None
    """Used whenever the window is wider than one frame."""
    steps: int
    guidance: float | None
    """The default strength; None for a network that has no unconditional branch."""
    latent_shape: tuple[int, int]
    """Token positions and channels. Noise is drawn for every position, so shared noise stays at its position."""
    view_aligned: bool
    """Whether `decode` makes a shape just as the camera sees it. If not, its rotation and scale are fitted."""
    device: torch.device
    condition_type: type[C]
    network: FlowTransformer[C, Any]

    def crop(self, image: Image, mask: Mask, camera: Camera) -> Crop: ...

    def encode_images(self, crops: Sequence[Crop]) -> list[C]:
        """Each frame's own condition."""

    def token_positions(self, condition: C) -> Int[Tensor, " token"]:
        """The position of each of one frame's latent tokens."""

    def sigmas(self, steps: int) -> Sequence[float]:
        """`steps` + 1 noise levels, from 1 to 0."""

    def encode(self, shape: Shape, crop: Crop, condition: C) -> Latents: ...

    def decode(self, latents: Latents, crop: Crop, condition: C, previous: Shape | None) -> Shape | None:
        """One frame's closed surface, if it has any. `previous` is the last frame's, for a search to start from."""


@runtime_checkable
class FolderBackbone(Backbone[C], Protocol[C]):
    """A backbone that says where its weights are, so that a joint head that lies beside them is used."""

    folder: Path
    upright_people: bool
    """Whether it was trained on people whose crops are stood upright."""

    def crop(self, image: Image, mask: Mask, camera: Camera, roll: float = 0.0) -> Crop: ...


@runtime_checkable
class PixelAligned(Protocol):
    """A backbone whose token positions are a grid on the crop, so a frame's latents can be averaged over seeds.

    Its `decode` needs no previous shape, and may run on several threads at once.
    """

    def noise(self, rng: np.random.Generator) -> Float[np.ndarray, "position channel"]: ...

    def mirrored(self, latents: Float[Tensor, "position channel"]) -> Float[Tensor, "position channel"]:
        """The latents of the same shape in the crop flipped left to right."""
