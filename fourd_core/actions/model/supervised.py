"""Supervised pre-training on synthetic clips, whose true joints and actions are known. It is not the paper's method."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss, layer_norm, normalize

from fourd_core.actions.model.config import STRIDE, ModelConfig, SupervisedTarget
from fourd_core.actions.model.encoder import build_encoder
from fourd_core.actions.model.losses import Scalar
from fourd_core.actions.model.recogniser import pool_tubes
from fourd_core.actions.model.tubes import MOTION_SCALE, Anchors, Tubes
from fourd_core.skeleton.body_plans import HUMAN

ClipJoints = Float[Tensor, "clip frame joint 3"]

BODY_PARTS = (
    ("Hips", "Spine1"),
    ("Spine1", "Neck"),
    ("Head", "HeadTop_End"),
    *(
        (side + start, side + end)
        for side in ("Left", "Right")
        for start, end in (
            ("Arm", "ForeArm"),
            ("ForeArm", "Hand"),
            ("Hand", "Hand_End"),
            ("UpLeg", "Leg"),
            ("Leg", "Foot"),
        )
    ),
)
"""Each is the segment between two joints."""
TRACKED_JOINTS = HUMAN.indices(
    "Head", *(side + name for side in ("Left", "Right") for name in ("ForeArm", "Hand_End", "Foot"))
)
JOINT_UNIT = 0.1
ACTION_LOGIT_SCALE = 16.0


class SupervisedModel(nn.Module):
    """The encoder, with a linear head for each target: a tube's body part and true motion, a step's joints, and the
    clip's action."""

    def __init__(self, model_config: ModelConfig, actions: int) -> None:
        super().__init__()
        self.encoder, width = build_encoder(model_config), model_config.width
        self.tube_head, self.step_head = (
            nn.Linear(width, len(BODY_PARTS) + 3),
            nn.Linear(2 * width, 3 * len(TRACKED_JOINTS)),
        )
        self.classes = nn.Parameter(torch.randn(actions, 2 * width) / 64)

    def forward(
        self, tubes: Tubes, joints: ClipJoints, actions: Int[Tensor, " clip"]
    ) -> dict[SupervisedTarget, Scalar]:
        features = self.encoder(tubes)
        with torch.autocast(features.device.type, enabled=False):
            parts, motion = tube_targets(tubes.anchors, joints)
            part_logits, predicted_motion = self.tube_head(features.float()).split([len(BODY_PARTS), 3], dim=-1)
            predicted_joints = self.step_head(pool_tubes(features, per_frame=True)).unflatten(-1, (-1, 3))
            pooled = pool_tubes(features, per_frame=False)[:, -1]
            cosines = normalize(layer_norm(pooled, pooled.shape[1:]), dim=-1) @ normalize(self.classes, dim=-1).T
            return {
                "parts": cross_entropy(part_logits.flatten(0, 2), parts.flatten()),
                "motion": l1_loss(predicted_motion, motion / (MOTION_SCALE / 3)),
                "joints": l1_loss(predicted_joints, joints[:, STRIDE - 1 :: STRIDE, TRACKED_JOINTS] / JOINT_UNIT),
                "action": cross_entropy(ACTION_LOGIT_SCALE * cosines, actions),
            }


def tube_targets(anchors: Anchors, joints: ClipJoints) -> tuple[Int[Tensor, "clip step anchor"], Anchors]:
    """The body part nearest to each anchor, and how far the part's nearest point has moved since the frame before."""
    segments = joints[:, :, [HUMAN.indices(*part) for part in BODY_PARTS]]
    current = segments[:, STRIDE - 1 :: STRIDE, None]
    (starts, ends), moved = current.unbind(dim=-2), current - segments[:, STRIDE - 2 :: STRIDE, None]
    offsets, axes = anchors[..., None, :] - starts, ends - starts
    along = ((offsets * axes).sum(dim=-1, keepdim=True) / axes.square().sum(dim=-1, keepdim=True)).clamp(0, 1)
    parts = (offsets - along * axes).square().sum(dim=-1).argmin(dim=-1)
    motion = moved[..., 0, :].lerp(moved[..., 1, :], along)
    return parts, motion.take_along_dim(parts[..., None, None], dim=-2)[..., 0, :]
