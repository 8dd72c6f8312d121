"""Point tubes: an anchor's neighbours in its own frame and the two beside it, with their motion.

Motion is measured from the frame before. The frame after is all that a tube sees of the future.
"""

from dataclasses import dataclass

import torch
from einops import rearrange, repeat
from jaxtyping import Float, Int
from torch import Tensor

from fourd_core.actions.model.config import STRIDE, ModelConfig
from fourd_core.actions.model.preprocessing import PointClips
from fourd_core.geometry.farthest_points import PointClouds, farthest_points
from fourd_core.geometry.grouping import ball_query, gather_points, nearest_centres

Anchors = Float[Tensor, "clip step anchor 3"]

MOTION_SCALE = 0.1
"""The speed of a fast hand, in subject heights per frame."""
POINT_SPACING = 0.025
"""About the spacing of a frame's points. A displacement under this is no motion."""


@dataclass(frozen=True)
class Tubes:
    anchors: Anchors
    offsets: Float[Tensor, "clip step anchor frame neighbour 3"]
    """Relative to the anchor, in three frames: the previous one, the anchor's and the next."""
    motion: Float[Tensor, "clip step anchor 3"]

    def mirrored(self) -> "Tubes":
        flip = self.anchors.new_tensor([-1, 1, 1])
        return Tubes(self.anchors * flip, self.offsets * flip, self.motion * flip)

    def gather(self, chosen: Int[Tensor, "clip step chosen"]) -> "Tubes":
        index = chosen[..., None]
        return Tubes(
            self.anchors.take_along_dim(index, dim=2),
            self.offsets.take_along_dim(index[..., None, None], dim=2),
            self.motion.take_along_dim(index, dim=2),
        )


def build_tubes(clips: PointClips, model_config: ModelConfig) -> Tubes:
    return group_tubes(clips, sample_anchors(clips, model_config), model_config)


def sample_anchors(clips: PointClips, model_config: ModelConfig) -> Anchors:
    previous, current, _ = _adjacent_frames(clips)
    speeds = ((scene_flow(current, previous).norm(dim=-1) - POINT_SPACING) / MOTION_SCALE).clamp(0, 1)
    indices = farthest_points(current, model_config.anchors, 1 + model_config.motion_pull * speeds.square())
    return gather_points(current, indices).unflatten(0, (len(clips), -1))


def group_tubes(clips: PointClips, anchors: Anchors, model_config: ModelConfig) -> Tubes:
    frames, centres, radius = _adjacent_frames(clips), anchors.flatten(0, 1), model_config.radius
    neighbours = [gather_points(frame, ball_query(frame, centres, radius, model_config.neighbours)) for frame in frames]
    offsets = (torch.stack(neighbours, dim=2) - centres[:, :, None, None]).clamp(-radius, radius)
    flow = scene_flow(neighbours[1].flatten(1, 2), frames[0]).clamp(-radius, radius)
    motion = flow.reshape_as(neighbours[1]).mean(dim=2)
    return Tubes(anchors, offsets.unflatten(0, anchors.shape[:2]), motion.reshape_as(anchors))


def scene_flow(points: PointClouds, earlier: PointClouds) -> PointClouds:
    """Depth video has no correspondences, so each point is taken to come from the nearest earlier one."""
    return points - gather_points(earlier, nearest_centres(points, earlier))


def nearest_anchors(clips: PointClips, anchors: Anchors) -> Int[Tensor, "clip frame point"]:
    """Each point's nearest anchor, among those of its step."""
    centres = repeat(anchors, "clip step anchor xyz -> (clip step stride) anchor xyz", stride=STRIDE)
    return nearest_centres(clips.flatten(0, 1), centres).unflatten(0, clips.shape[:2])


def _adjacent_frames(clips: PointClips) -> list[PointClouds]:
    """For every step: the previous frame, the anchors' frame and the next. The clip's last frame is its own next."""
    current = torch.arange(STRIDE - 1, clips.shape[1], STRIDE, device=clips.device)
    chosen = (current - 1, current, (current + 1).clamp(max=clips.shape[1] - 1))
    return [rearrange(clips[:, frames], "clip step point xyz -> (clip step) point xyz") for frames in chosen]
