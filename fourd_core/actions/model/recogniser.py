"""An encoder with a cosine classifier, its labels and its calibration."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from fourd_core.actions.model.activity import active_interval
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.encoder import TubeFeatures, build_encoder
from fourd_core.actions.model.preprocessing import (
    PointFrames,
    downsample_points,
    normalise_points,
    uniform_frame_indices,
)
from fourd_core.actions.model.readout import Readout, clip_statistics
from fourd_core.actions.model.tubes import Tubes, build_tubes

Logits = Float[Tensor, "clip step outcome"]
"""The outcomes are the classes, followed by a rejection outcome: none of them."""
Probabilities = Float[np.ndarray, "*each outcome"]

LOGIT_SCALE = 12.0
REJECTION_COSINE = 0.25
"""The rejection outcome's cosine similarity in training, which a class has to exceed."""
READOUT_SHARE = 0.75
TEMPORAL_CROPS = ((0, 0), (0.06, 0), (0, 0.06), (-0.05, 0))
"""The shares cut from an action's start and end, for each crop of the test-time augmentation."""
MIRROR_MARGIN = 0.3
"""How much higher the mirror image's top logit must be for it to be used."""


class ActionClassifier(nn.Module):
    means: Float[Tensor, "label width"] | None
    """Each class's mean embedding, as a unit vector. The class weights only tell the classes apart, so an unknown
    action can score as highly with them as a known one. It is less similar to the means."""
    readout: Readout | None
    """Its scores are mixed with the cosines."""

    def __init__(self, model_config: ModelConfig, classes: int, per_frame: bool) -> None:
        super().__init__()
        self.encoder, self.per_frame = build_encoder(model_config), per_frame
        self.norm = nn.LayerNorm(2 * model_config.width)
        self.classes = nn.Parameter(torch.randn(classes, 2 * model_config.width) / 16)
        self.register_buffer("means", None)
        self.register_module("readout", None)

    def forward(self, tubes: Tubes, rejection_cosine: float = REJECTION_COSINE) -> Logits:
        """With `means`, rejection ties with the best class where the nearest mean is `rejection_cosine` similar."""
        layers = self.encoder.by_layer(tubes)
        embeddings = self.embed_clip(layers[-1])
        cosines = (embeddings @ normalize(self.classes, dim=-1).T).float()
        if self.readout is not None:
            cosines = cosines.lerp(self.readout(clip_statistics(layers)), READOUT_SHARE)
        if self.means is None:
            return LOGIT_SCALE * pad(cosines, (0, 1), value=rejection_cosine)
        shortfall = rejection_cosine - (embeddings @ self.means.T).amax(dim=-1, keepdim=True)
        rejection = (cosines.amax(dim=-1, keepdim=True) + shortfall).clamp(min=REJECTION_COSINE)
        return LOGIT_SCALE * torch.cat([cosines, rejection], dim=-1)

    def embed_clip(self, features: TubeFeatures) -> Float[Tensor, "clip step width"]:
        """A unit vector for each step."""
        return normalize(self.norm(pool_tubes(features, self.per_frame)), dim=-1)


def pool_tubes(features: TubeFeatures, per_frame: bool) -> Float[Tensor, "clip step width"]:
    """The maximum and the mean: over each step's tubes if `per_frame`, and otherwise over the clip so far."""
    maximum, mean = features.float().amax(dim=2), features.float().mean(dim=2)
    if not per_frame:
        maximum, mean = maximum.cummax(dim=1).values, mean.cumsum(dim=1) / torch.ones_like(mean).cumsum(dim=1)
    return torch.cat([maximum, mean], dim=-1)


@dataclass(frozen=True)
class Recogniser:
    network: ActionClassifier
    labels: tuple[str, ...]
    seconds: float
    """The median duration of its training clips."""
    temperature: float = 1.0
    provenance: dict[str, Any] = field(default_factory=dict)
    """The recipe, the data and its terms."""
    either_hand: bool = False
    """An action's mirror image is the same action."""
    rejection_cosine: float = REJECTION_COSINE

    @property
    def model_config(self) -> ModelConfig:
        return self.network.encoder.model_config

    def with_frames(self, frames: int) -> "Recogniser":
        """The same weights, for clips of another number of frames."""
        network = deepcopy(self.network)
        with torch.device("meta"):
            network.encoder = build_encoder(replace(self.model_config, frames=frames)).eval()
        network.encoder.load_state_dict(self.network.encoder.state_dict(), assign=True)
        return replace(self, network=network)

    def window(self, frames: PointFrames, start: float, stop: float) -> PointFrames:
        """As many frames as the network takes, spread evenly over an interval."""
        return frames[uniform_frame_indices(start, stop, self.model_config.frames).clip(0, len(frames) - 1)]

    def temporal_crops(self, frames: PointFrames, start: float, stop: float) -> list[PointFrames]:
        """Crops of one interval. Each has its points rolled, so that farthest-point sampling starts from another."""
        length = stop - start
        windows = (self.window(frames, start + head * length, stop - tail * length) for head, tail in TEMPORAL_CROPS)
        return [
            np.roll(window, index * frames.shape[1] // len(TEMPORAL_CROPS), axis=1)
            for index, window in enumerate(windows)
        ]

    def tubes(self, windows: Sequence[PointFrames]) -> Tubes:
        clips = torch.from_numpy(np.stack([normalise_points(window) for window in windows])).to(
            self.network.classes.device
        )
        return build_tubes(downsample_points(clips, self.model_config.points), self.model_config)

    def logits(self, windows: Sequence[PointFrames]) -> Logits:
        return self._best_flip(self._logits_with_flip(windows))

    def clip_logits(self, frames: PointFrames) -> Float[Tensor, "frame outcome"]:
        """For a recording of one action, the logits of the frames so far. The last row is the prediction."""
        start, stop = active_interval(frames)
        by_step = self._best_flip(
            self._logits_with_flip(self.temporal_crops(frames, start, stop)).mean(dim=1, keepdim=True)
        )[0]
        progress = (torch.arange(1, len(frames) + 1) - start) / (stop - start)
        return by_step[(progress * len(by_step)).long().clamp(0, len(by_step) - 1)]

    @torch.no_grad()
    def embedding(self, frames: PointFrames) -> Float[Tensor, " width"]:
        """Of a recording of one action: the mean over its temporal crops."""
        tubes = self.tubes(self.temporal_crops(frames, *active_interval(frames)))
        return self.network.embed_clip(self.network.encoder(tubes))[:, -1].mean(dim=0)

    def probabilities(self, logits: Float[Tensor, "*each outcome"]) -> Probabilities:
        return (logits / self.temperature).softmax(dim=-1).numpy()

    @torch.no_grad()
    def _logits_with_flip(self, windows: Sequence[PointFrames]) -> Float[Tensor, "flip clip step outcome"]:
        tubes = self.tubes(windows)
        flips = (tubes, tubes.mirrored()) if self.either_hand else (tubes,)
        return torch.stack([self.network(flip, self.rejection_cosine) for flip in flips]).cpu()

    def _best_flip(self, logits: Float[Tensor, "flip clip step outcome"]) -> Logits:
        """Some cameras mirror, and some people are left-handed, so the mirror image is used if it scores higher."""
        scores = logits[:, :, -1, :-1].amax(dim=-1)
        return torch.where((scores[-1] > scores[0] + MIRROR_MARGIN)[:, None, None], logits[-1], logits[0])
