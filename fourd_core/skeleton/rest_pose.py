"""A subject's rest skeleton, measured from its joint tracks: symmetric, upright, facing +Z and standing on y = 0."""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Points, nearest_rotation, normalise
from fourd_core.geometry.rotations import shortest_arc, to_rotation_vectors
from fourd_core.skeleton.kinematics import NamedSkeleton
from fourd_core.skeleton.priors import MIRROR, PRIORS, SkeletonPrior
from fourd_core.skeleton.tracks import JointTracks

PRIOR_CONFIDENCE = 0.15
"""A bone that is seen with about this mean weight is half way between its measured length and its usual proportion."""


def estimate_skeleton(tracks: JointTracks, rays: Points) -> NamedSkeleton:
    prior, plan = PRIORS[tracks.plan.name], tracks.plan
    parents, usual = plan.parents.clip(0), NamedSkeleton(prior, prior.joints).offsets
    bones = tracks.positions - tracks.positions[:, parents]
    # Depth is the least certain, so a bone is measured best where it lies in the picture's plane.
    across = 1.1 - np.matvec(normalise(bones), rays) ** 2
    weights = (tracks.confidences * tracks.confidences[:, parents] + 1e-3) * across**2
    weights = np.vstack([weights, weights[:, plan.twins]])

    measured, usual_lengths = np.linalg.norm(bones, axis=-1), np.linalg.norm(usual, axis=-1)
    measured = np.average(np.vstack([measured, measured[:, plan.twins]]), axis=0, weights=weights)
    trust = weights.mean(axis=0)
    scale = (trust * measured).sum() / (trust * usual_lengths).sum()
    lengths = (trust * measured + PRIOR_CONFIDENCE * scale * usual_lengths) / (trust + PRIOR_CONFIDENCE)
    # A bone is at least as long as it looks, however unusual that is.
    in_picture = np.median(np.linalg.norm(np.cross(bones, rays[:, None]), axis=-1), axis=0)
    lengths = np.maximum(lengths, np.minimum(in_picture, in_picture[plan.twins]))

    local = bones @ trunk_rotations(prior, prior.joints, tracks)
    observed = normalise((weights[..., None] * np.vstack([local, local[:, plan.twins] * MIRROR])).sum(axis=0))
    directions = _turned_towards(normalise(usual), observed, prior.rest_tolerances)
    return NamedSkeleton(prior, _standing(prior, plan.subtrees @ (lengths[:, None] * directions)))


def trunk_rotations(prior: SkeletonPrior, rest: Points, tracks: JointTracks) -> Float[np.ndarray, "frame 3 3"]:
    """The rigid fit of the trunk at `rest` to each frame's."""
    trunk = prior.plan.indices(*prior.trunk)
    return nearest_rotation(tracks.positions[:, trunk].swapaxes(1, 2) @ (rest[trunk] - rest[trunk].mean(axis=0)))


def _turned_towards(start: Points, end: Points, max_angles: Float[np.ndarray, " point"]) -> Points:
    vectors = to_rotation_vectors(shortest_arc(start, end))
    angles = np.minimum(np.linalg.norm(vectors, axis=1), max_angles)
    return Rotation.from_rotvec(normalise(vectors) * angles[:, None]).apply(start)


def _standing(prior: SkeletonPrior, joints: Points) -> Points:
    """With the front and hind feet level, if there are both, and the lowest joint on y = 0."""
    plan = prior.plan
    if len(prior.feet) == 2:
        _, rise, run = np.subtract(*joints[plan.indices(*prior.feet)])
        pitch = Rotation.from_rotvec([np.arctan2(rise, abs(run)), 0, 0])
        # The trunk pitches and the legs stay upright.
        in_leg = (plan.subtrees[:, plan.indices(*prior.limbs)].sum(axis=1) > 0)[plan.parents.clip(0)]
        offsets = NamedSkeleton(prior, joints).offsets
        joints = plan.subtrees @ np.where((in_leg | in_leg[plan.twins])[:, None], offsets, pitch.apply(offsets))
    return joints - (0, joints[:, 1].min(), joints[plan.indices(*prior.trunk), 2].mean())
