"""A character as a named rig that plays another's motion."""

from dataclasses import replace

import numpy as np

from fourd_core.animation.retargeting.skeleton_map import SkeletonMap
from fourd_core.geometry.rotations import to_quaternions
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.character import Character, MeshPrimitive
from fourd_core.skeleton.contacts import legs_of
from fourd_core.skeleton.hierarchy import to_local
from fourd_core.skeleton.skinning import SkinWeights, dense_weights, strongest_influences


def retarget(source: RiggedAsset, character: Character, skeleton: SkeletonMap) -> RiggedAsset:
    """`source` is level. The mesh keeps the character's own colours and textures, but no part that is left behind."""
    shown = zip(character.shown_parts(skeleton.nodes.world_transforms()), skeleton.left_behind, strict=True)
    resting = Character(skeleton.at_rest(), tuple(part for part, behind in shown if not behind.all()), ())
    skin = strongest_influences(np.vstack([_joint_weights(part, skeleton) for part in resting.parts]))
    asset = RiggedAsset(resting.pose(), source.parents, skeleton.joints, *skin, source.motion, source.plan)
    return replace(asset, motion=_motion(source, asset, skeleton))


def _motion(source: RiggedAsset, target: RiggedAsset, skeleton: SkeletonMap) -> JointAnimation:
    """Every bone points as the source's does. The root's travel is scaled by the legs' length, as a stride is."""
    rotations, parents = source.motion.in_world(source.parents)[0], source.parents
    for joint, parent in enumerate(parents):
        if joint not in skeleton.node_of:
            rotations[:, joint] = rotations[:, parent]
    rotations = to_local(parents, rotations)

    hips = skeleton.plan.indices(*skeleton.plan.hips)
    (given, own), root = (each.joints[hips].mean(axis=0) for each in (source, target)), rotations[:, 0]
    path = source.motion.translations[:, 0] + root @ (given - source.joints[0])
    scale = _summed_leg_bones(target) / _summed_leg_bones(source)
    translations = np.tile(target.offsets, (len(rotations), 1, 1))
    translations[:, 0] = scale * path + (0, own[1] - scale * given[1], 0) - root @ (own - target.joints[0])
    return JointAnimation(source.motion.times, to_quaternions(rotations), translations)


def _summed_leg_bones(asset: RiggedAsset) -> float:
    assert asset.plan is not None
    bones = [joint for leg in legs_of(asset.plan) for joint in (leg.knee, leg.ankle)]
    return float(np.linalg.norm(asset.offsets[bones], axis=1).sum())


def _joint_weights(part: MeshPrimitive, skeleton: SkeletonMap) -> SkinWeights:
    owners, count = skeleton.owners(), len(skeleton.joints)
    if part.skin is None:
        return np.eye(count, dtype=np.float32)[np.full(len(part.mesh.vertices), owners[part.node])]
    return dense_weights(owners[part.skin.nodes[part.skin.joints]], part.skin.weights, count)
