"""A subject on a named skeleton, which can take every pose of its body plan and knows where its joints are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool

from fourd_core.animation.retargeting.humanoid import NodeOf
from fourd_core.animation.retargeting.neutral_pose import joint_points, on_all_fours
from fourd_core.animation.retargeting.skeleton_map import map_skeleton
from fourd_core.animation.retargeting.skin_weights import bind
from fourd_core.animation.retargeting.transfer import retarget
from fourd_core.animation.retargeting.triangulation import triangulate, view_joints
from fourd_core.geometry.mesh import Mesh
from fourd_core.joints.estimator import JointEstimator
from fourd_core.progress import Progress
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.body_plans import BODY_PLANS, HUMAN, BodyPlan
from fourd_core.skeleton.character import Character
from fourd_core.skeleton.priors import PRIORS
from fourd_core.skeleton.skinning import strongest_influences
from fourd_core.synthetic.bodies.labelled import LabelledMesh
from fourd_core.synthetic.motion.augmentation import rms_radius
from fourd_core.synthetic.motion.random_poses import random_motion

NamedJoints = tuple[BodyPlan, NodeOf]

MIN_CONFIDENCE = 0.45
"""The joints' mean over the views. Triangulation is still good where a single view is unsure."""


@dataclass(frozen=True)
class NamedRig:
    asset: RiggedAsset
    plan: BodyPlan
    known: Bool[np.ndarray, " joint"]
    """False for a joint that the subject's own skeleton lacks, whose place is only assumed."""

    @cached_property
    def size(self) -> float:
        return rms_radius(self.asset.mesh)

    def labelled_pose(self, motion: JointAnimation, frame: int) -> LabelledMesh:
        one = motion[frame : frame + 1]
        joints = np.where(self.known[:, None], one.in_world(self.plan.parents)[1][0], np.nan)
        return LabelledMesh.of(replace(self.asset, motion=one).pose(0), self.plan, joints)

    def sample_poses(self, frames: int, rng: np.random.Generator) -> list[LabelledMesh]:
        """So many consecutive poses of a new random motion, at a size of 1."""
        times = np.arange(frames) / rng.uniform(12, 30)
        rotations, offsets = random_motion(self.plan, times, rng), np.tile(self.asset.offsets, (frames, 1, 1))
        motion = JointAnimation(times, rotations, offsets)
        return [self.labelled_pose(motion, frame).transformed(1 / self.size) for frame in range(frames)]


def rig_character(
    character: Character, named: NamedJoints | None, estimator: JointEstimator, progress: Progress
) -> NamedRig | None:
    """On its own skeleton if that is `named`, and else on the joints that the network finds from all round.

    None if it is not plainly a person or a quadruped.
    """
    if not (mesh := character.pose()).face_vectors().any():
        return None
    if named is None or (named[0] is HUMAN and on_all_fours(joint_points(character.nodes, named[1]))):
        views = view_joints(mesh, estimator, progress)
        plan = BODY_PLANS.get(max(views.plan_probabilities, key=views.plan_probabilities.__getitem__))
        if plan is None or views.confidences[:, plan.rows].mean() < MIN_CONFIDENCE:
            return None
        progress("Skinning the character", 0, None)
        joints = triangulate(views, plan)
        character = Character.skinned(mesh, plan.parents, joints, bind(mesh, plan, joints))
        named = plan, {name: node for node, name in enumerate(plan.joints)}
    plan, joints = named[0], PRIORS[named[0].name].joints
    points, still = Mesh(joints, np.zeros((0, 3), int)), JointAnimation.at_rest(plan.parents, joints)
    usual = RiggedAsset(points, plan.parents, joints, *strongest_influences(np.eye(len(joints))), still, plan)
    skeleton = map_skeleton(character, *named, usual)
    return NamedRig(retarget(usual, character, skeleton), plan, np.isin(range(len(joints)), list(skeleton.node_of)))
