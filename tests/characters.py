"""Named rigs with a known walk, and the same bodies as other tools would save them."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from fourd_core.formats.glb_builder import INDICES, VERTICES, build_glb
from fourd_core.geometry.mesh import Mesh, Texture, concatenate_meshes
from fourd_core.geometry.rotations import about_y, to_quaternions
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.body_plans import HUMAN, QUADRUPED
from fourd_core.skeleton.priors import MIRROR, PRIORS
from tests.clips import ball

FPS, SPEED = 10, 1.1
OUR_NAMES = {joint: joint for joint in HUMAN.joints}
SWINGS = {
    HUMAN.name: {"LeftUpLeg": (0.4, 0), "LeftLeg": (0.5, 0.25), "LeftArm": (-0.3, 0)},
    QUADRUPED.name: {"left_hip": (0.3, 0), "left_hock": (0.2, 0.3), "left_shoulder": (0.3, 0.25)},
}
"""About X: the amplitude, and the lag in cycles. The right side is half a cycle later."""


def walker(seconds=1.6, plan=HUMAN, turn=0.0, heading=0.0):
    """A box on each bone, 1.7 tall if it is a person, that takes one stride a second. `turn` is in radians a second."""
    joints, times = PRIORS[plan.name].joints * 1.7, np.arange(round(seconds * FPS) + 1) / FPS
    box = trimesh.creation.box((0.06, 0.02, 0.04))
    centres = (joints + joints[plan.parents])[1:] / 2
    mesh = concatenate_meshes([Mesh((box.vertices + at).astype(np.float32), np.array(box.faces)) for at in centres])
    joints, mesh = (
        joints - (0, mesh.bounds[0, 1], 0),
        mesh.transformed(translation=np.array([0, -mesh.bounds[0, 1], 0])),
    )
    mesh = mesh.textured(Texture(np.full((4, 4, 3), 200, np.uint8), np.full((len(mesh.faces), 3, 2), 0.5, np.float32)))
    influences = np.outer(plan.parents[1:].repeat(8), [1, 0, 0, 0])
    asset = RiggedAsset(mesh, plan.parents, joints, influences, np.eye(4)[[0] * len(influences)], None, plan)

    angles = np.zeros((len(times), len(joints), 3))
    for name, (amplitude, lag) in SWINGS[plan.name].items():
        (left,) = plan.indices(name)
        for joint, side in ((left, 1), (plan.twins[left], -1)):
            angles[:, joint, 0] = side * amplitude * np.sin(2 * np.pi * (times - lag)) + {
                "LeftLeg": 0.5,
                "LeftUpLeg": -0.25,
            }.get(name, 0)
            angles[:, joint, 2] = -1.2 * side * (name == "LeftArm")
    if plan is HUMAN:  # The feet stay level.
        feet = np.array(plan.indices("LeftFoot", "RightFoot"))
        angles[:, feet] = -angles[:, feet - 1] - angles[:, feet - 2]
    rotations = Rotation.from_euler("XYZ", angles.reshape(-1, 3)).as_quat().reshape(len(times), -1, 4)
    turns, translations = about_y(heading + turn * times), np.tile(asset.offsets, (len(times), 1, 1))
    rotations[:, 0] = to_quaternions(turns)
    translations[:, 0] += SPEED / FPS * (turns[..., 2].cumsum(axis=0) - turns[0, :, 2])
    return replace(asset, motion=JointAnimation(times, rotations, translations))


def posed(joints, *poses):
    """A person's frames, a second apart. Each is the rotation vectors of the spine and the left side, by name."""
    left = np.array(
        [[pose.get(name.removeprefix("Left"), (0, 0, 0)) for name in HUMAN.joints] for pose in poses], float
    )
    vectors = np.where([[name.startswith("Right")] for name in HUMAN.joints], -MIRROR * left[:, HUMAN.twins], left)
    rotations = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_quat().reshape(len(poses), -1, 4)
    translations = JointAnimation.at_rest(HUMAN.parents, joints).translations.repeat(len(poses), axis=0)
    return JointAnimation(np.arange(len(poses), dtype=float), rotations, translations)


def wagging(angles):
    """A ball whose upper half bends by each angle in turn."""
    mesh, frames = ball(subdivisions=2), len(angles)
    influences = (mesh.vertices[:, 1:2] > 0) * np.array([1, 0, 0, 0])
    rotations = Rotation.from_euler("z", np.outer(angles, [0.2, 1]).reshape(-1, 1)).as_quat().reshape(frames, 2, 4)
    motion = JointAnimation(np.arange(frames) / 10, rotations, np.zeros((frames, 2, 3)))
    weights = np.tile([1.0, 0, 0, 0], (len(influences), 1))
    return RiggedAsset(mesh, np.array([-1, 0]), np.zeros((2, 3)), influences, weights, motion)


def positions(asset):
    return asset.motion.in_world(asset.parents)[1]


def save_rigged(path, names, pose=None, armature=None, bound_posed=True, extensions=None):
    """The walker's body with random bone axes, saved in a `pose` of rotation vectors, below an `armature` matrix.

    `names` has a name for each joint that the file is to have.
    """
    asset, rng, armature = walker(0), np.random.default_rng(1), np.eye(4) if armature is None else armature
    vectors = np.array([(pose or {}).get(name, (0, 0, 0)) for name in HUMAN.joints], float)
    posed = replace(asset, motion=replace(asset.motion, rotations=Rotation.from_rotvec(vectors).as_quat()[None]))
    axes = Rotation.random(len(vectors), rng).as_matrix()

    def frames(rig):
        (rotations,), (places,) = rig.motion.in_world(rig.parents)
        transforms = np.tile(np.eye(4), (len(places), 1, 1))
        transforms[:, :3, :3], transforms[:, :3, 3] = rotations @ axes, places
        return transforms

    identity = np.tile([0.0, 0, 0, 1], (1, len(vectors), 1))
    bound = posed if bound_posed else replace(asset, motion=replace(asset.motion, rotations=identity))
    kept, world, owner = HUMAN.indices(*(name for name in HUMAN.joints if name in names)), frames(posed), []
    with build_glb(path) as glb:
        for joint, parent in enumerate(asset.parents):
            if joint not in kept:
                owner.append(owner[parent])
                continue
            local = np.linalg.inv(world[kept[owner[parent]]]) @ world[joint] if joint else world[joint]
            owner.append(glb.add("nodes", {"name": names[HUMAN.joints[joint]], "matrix": local.T.ravel().tolist()}))
            if joint:
                glb.document["nodes"][owner[parent]].setdefault("children", []).append(owner[joint])
        attributes = {
            "POSITION": glb.array(bound.pose(0).vertices, VERTICES, bounded=True),
            "JOINTS_0": glb.array(np.array(owner, "u1")[asset.influences], VERTICES),
            "WEIGHTS_0": glb.array(asset.weights.astype("f4"), VERTICES),
        }
        faces = glb.array(asset.mesh.faces.reshape(-1, 1).astype("u2"), INDICES)
        material = glb.add("materials", {"name": "brass", "pbrMetallicRoughness": {"roughnessFactor": 0.2}})
        glb.add("meshes", {"primitives": [{"attributes": attributes, "indices": faces, "material": material}]})
        binds = glb.array(np.linalg.inv(frames(bound)[kept]).mT.reshape(-1, 16).astype("f4"))
        glb.add("skins", {"joints": list(range(len(kept))), "inverseBindMatrices": binds})
        nodes = [{"name": "Armature", "children": [0], "matrix": armature.T.ravel().tolist()}, {"mesh": 0, "skin": 0}]
        glb.add("scenes", {"nodes": [glb.add("nodes", node) for node in nodes]})
        glb.document |= extensions or {}
    return path
