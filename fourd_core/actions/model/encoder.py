"""The two encoders. Each turns tubes into one feature for each tube, and no step sees a later one."""

import torch
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, one_hot

from fourd_core.actions.model.attention import AttentionMask, TransformerLayer, causal_mask, feed_forward
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.tubes import MOTION_SCALE, Anchors, Tubes

TubeFeatures = Float[Tensor, "clip step anchor width"]

OFFSET_SCALE = 0.07
"""The usual distance from an anchor to a neighbour."""
OCTAVES = 4
NORMAL_WEIGHT = 0.15
"""When clustering primitives, normals one radian apart count as much as positions this far apart."""


class PositionalEmbedding(nn.Module):
    """Embeds an anchor's (x, y, z, t) through Fourier features."""

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        self.steps, self.embed = steps, nn.Linear(4 + 8 * OCTAVES, width)

    def forward(self, anchors: Anchors) -> TubeFeatures:
        times = torch.arange(anchors.shape[1], device=anchors.device) / self.steps - 0.5
        positions = torch.cat([anchors, times[:, None, None].expand_as(anchors[..., :1])], dim=-1)
        angles = (positions[..., None] * 2.5 * 2 ** torch.arange(OCTAVES, device=anchors.device)).flatten(-2)
        return self.embed(torch.cat([positions * 4, angles.sin(), angles.cos()], dim=-1))


class PointConvolution(nn.Module):
    """The point 4D convolution: a shared MLP on every neighbour's (dx, dy, dz, dt), max-pooled within each frame."""

    def __init__(self, point_width: int, width: int) -> None:
        super().__init__()
        self.shared = nn.Sequential(
            nn.Linear(4, point_width), nn.ReLU(inplace=True), nn.Linear(point_width, point_width)
        )
        self.merge = nn.Linear(3 * point_width + 3, width)

    def forward(self, tubes: Tubes) -> TubeFeatures:
        times = torch.arange(-1, 2, device=tubes.offsets.device)[:, None, None].expand_as(tubes.offsets[..., :1])
        features = self.shared(torch.cat([tubes.offsets / OFFSET_SCALE, times], dim=-1))
        # The backward pass of max_pool2d on a channels-last image is several times faster than that of amax.
        image = rearrange(
            features, "clip step anchor frame neighbour width -> (clip step) width (anchor frame) neighbour"
        )
        pooled = max_pool2d(image, (1, image.shape[-1])).permute(0, 2, 3, 1).reshape(*tubes.anchors.shape[:3], -1)
        return self.merge(torch.cat([pooled, (tubes.motion * (3 / MOTION_SCALE)).to(pooled.dtype)], dim=-1))


class Encoder(nn.Module):
    def __init__(self, model_config: ModelConfig) -> None:
        super().__init__()
        self.model_config, width = model_config, model_config.width
        self.convolution = PointConvolution(model_config.point_width, width)
        self.places, self.norm = PositionalEmbedding(width, model_config.steps), nn.LayerNorm(width)
        self.blend = feed_forward(width, width)
        self.layers = nn.ModuleList(
            TransformerLayer(width, model_config.heads, model_config.motion_bias, model_config.expansion)
            for _ in range(model_config.layers)
        )

    @property
    def tube_layers(self) -> list[nn.Module]:
        """The layers whose tokens are tubes, not primitives."""
        return list(self.layers)

    def by_layer(self, tubes: Tubes) -> list[TubeFeatures]:
        """The features after each layer that has them for every tube. The last are the encoder's output."""
        return [self(tubes)]

    def embed(self, tubes: Tubes) -> TubeFeatures:
        tokens = self.convolution(tubes) + self.places(tubes.anchors)
        return tokens + self.blend(tokens)

    def temporal_mask(self, tokens: TubeFeatures) -> AttentionMask:
        mask = causal_mask(tokens.shape[1], tokens.shape[2], tokens.device)
        return mask if self.model_config.causal else torch.ones_like(mask)


class P4Transformer(Encoder):
    """Every layer attends over all of a clip's tubes."""

    def forward(self, tubes: Tubes) -> TubeFeatures:
        return self.by_layer(tubes)[-1]

    def by_layer(self, tubes: Tubes) -> list[TubeFeatures]:
        embedded, features = self.embed(tubes), []
        tokens, motion, mask = embedded.flatten(1, 2), tubes.motion.flatten(1, 2), self.temporal_mask(embedded)
        for layer in self.layers:
            tokens = layer(tokens, motion, mask)
            features.append(self.norm(tokens).reshape_as(embedded))
        return features


class PPTr(Encoder):
    """For long clips: half the layers attend within each primitive, and half over one token for each primitive."""

    @property
    def tube_layers(self) -> list[nn.Module]:
        return list(self.layers)[: len(self.layers) // 2]

    def forward(self, tubes: Tubes) -> TubeFeatures:
        embedded = self.embed(tubes)
        membership = cluster_primitives(tubes, self.model_config.primitives).to(embedded.dtype)
        same_primitive = rearrange(membership @ membership.mT > 0, "clip step query key -> (clip step) 1 query key")
        tokens = embedded.flatten(0, 1)
        for layer in self.tube_layers:
            tokens = layer(tokens, tubes.motion.flatten(0, 1), same_primitive)
        short_term = tokens.reshape_as(embedded)

        averaging = (membership / membership.sum(dim=2, keepdim=True).clamp(min=1)).mT
        pooled, motion = averaging @ short_term, averaging @ tubes.motion
        tokens, mask = pooled.flatten(1, 2), self.temporal_mask(pooled)
        for layer in self.layers[len(self.tube_layers) :]:
            tokens = layer(tokens, motion.flatten(1, 2), mask)
        return self.norm(short_term + membership @ (tokens.reshape_as(pooled) - pooled))


def cluster_primitives(tubes: Tubes, count: int) -> Bool[Tensor, "clip step anchor primitive"]:
    """Clusters of a step's anchors, on position and normal. The first anchors, being far apart, are their seeds."""
    with torch.autocast(tubes.anchors.device.type, enabled=False):
        patches = tubes.offsets[..., 1, :, :] - tubes.offsets[..., 1, :, :].mean(dim=-2, keepdim=True)
        scatter = (patches.mT @ patches).cpu()  # MPS has no eigh.
        normals = torch.linalg.eigh(scatter).eigenvectors[..., 0].to(patches.device)
        features = torch.cat([tubes.anchors, NORMAL_WEIGHT * normals * normals[..., 2:].sign()], dim=-1)
        return one_hot(torch.cdist(features, features[:, :, :count]).argmin(dim=-1), count).bool()


def build_encoder(model_config: ModelConfig) -> Encoder:
    return {"p4transformer": P4Transformer, "pptr": PPTr}[model_config.encoder](model_config)
