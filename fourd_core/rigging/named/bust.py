"""A person whose legs are never seen: how much of the body the picture shows, and the bust that ends there."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from fourd_core.geometry.mesh import Points
from fourd_core.rigging.named.body import Body
from fourd_core.rigging.named.fusion import PosedFrames
from fourd_core.rigging.named.matches import FrameTarget
from fourd_core.rigging.named.remeshing import remesh
from fourd_core.rigging.observation import sample_nearest
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.skeleton.unseen_joints import standing_angles

MAX_HEIGHT = 3.2
"""The fit's lengths suit a whole body that is 2 units long. A bust is scaled down until its body is no taller."""
OUTLINE_TOLERANCE = 0.04
"""As a share of the crop. What lies further outside the silhouette is hidden, as by a desk."""
SIDES = {"Left": 1, "Right": -1}


@dataclass(frozen=True)
class Bust:
    body: Body
    box: Float[np.ndarray, "2 3"]
    """What it is cut to in the rest pose, which is a T-pose. It is infinite where there is no cut."""


def fitting_scale(tracks: JointTracks) -> float:
    """The factor by which to scale the subject frame for a fit."""
    if tracks.framing == "whole":
        return 1.0
    top, foot = HUMAN.indices("HeadTop_End", "LeftToeBase")
    height = np.median(np.linalg.norm(tracks.positions[:, top] - tracks.positions[:, foot], axis=1))
    return min(MAX_HEIGHT / float(height), 1.0)


def bust_of(body: Body, frames: PosedFrames, tracks: JointTracks, faces: int) -> Bust:
    """What the typical frame shows of a whole body. An arm whose hand is ever seen is kept whole."""
    seen, joints = dict(zip(HUMAN.joints, tracks.ever_seen, strict=True)), body.skeleton.joints
    shoulder, neck, knee = joints[HUMAN.indices("LeftArm", "Neck", "LeftLeg")]
    free = [side for side in SIDES if seen[f"{side}ForeArm"] or seen[f"{side}Hand"]]
    body = _with_arms_fixed(body, [side for side in SIDES if side not in free])
    (x, y, _), on_arm = body.mesh.vertices.T, body.share("LeftArm") > 0.5
    shown = np.array([_shown(body.posed(pose).vertices, target) for pose, target in frames])

    def furthest(along: np.ndarray, part: np.ndarray) -> float:
        """The picture's edge cuts a body at a slant, so this is the middle of that cut."""
        return float(np.quantile(along[part], np.median(shown[:, part].mean(axis=1))))

    left, right = (
        max(furthest(sign * x, on_arm & (sign * x > 0)), 2 * shoulder[0])
        if side in free and not seen[f"{side}Hand"]
        else np.inf
        for side, sign in SIDES.items()
    )
    bottom = np.clip(-furthest(-y, ~on_arm), knee[1], y[on_arm].min(initial=neck[1]))
    box = np.array([[-right, bottom, -np.inf], [left, np.inf, np.inf]])
    return Bust(remesh(body, faces, box), box)


def _shown(points: Points, target: FrameTarget) -> Bool[np.ndarray, " point"]:
    outside = sample_nearest(target.distances, target.observation.project(points))
    return target.observation.in_image(points) & (outside < OUTLINE_TOLERANCE * target.observation.side)


def _with_arms_fixed(body: Body, sides: list[str]) -> Body:
    """Those arms hang at rest, and move with their collarbones. So one level cut ends them and the trunk."""
    skeleton, weights = body.skeleton, body.weights.copy()
    arms = HUMAN.indices(*(joint for side in sides for joint in HUMAN.subtree(f"{side}Arm")))
    angles = standing_angles() * np.isin(skeleton.prior.degrees_of_freedom[0], arms)
    (hanging,) = skeleton.frame_poses(replace(skeleton.rest_poses(1), angles=angles[None]))
    for side in sides:
        arm = HUMAN.indices(*HUMAN.subtree(f"{side}Arm"))
        weights[:, HUMAN.joints.index(f"{side}Shoulder")] += weights[:, arm].sum(axis=1)
    weights[:, arms] = 0
    return replace(body, mesh=body.posed(hanging), weights=weights)
