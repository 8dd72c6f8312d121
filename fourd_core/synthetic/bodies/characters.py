"""Animated characters and animals, posed at random with other proportions and coats."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from fourd_core.formats.characters import Landmarks
from fourd_core.geometry.crop import Image
from fourd_core.geometry.mesh import Mesh, Points, normalise
from fourd_core.geometry.rotations import from_rotation_vectors
from fourd_core.skeleton.body_plans import QUADRUPED
from fourd_core.skeleton.character import REST, Character
from fourd_core.synthetic.bodies.labelled import LabelledBody, LabelledMesh
from fourd_core.synthetic.motion.augmentation import PosePerturbation
from fourd_core.synthetic.motion.random_poses import PET_MOTION, random_motion
from fourd_core.synthetic.motion.sampling import oscillation, weighted_choice

PERTURBED_SHARE = 0.2
PET_POSTURE_SHARE = 0.15
"""Of the clips of a quadruped with landmarks, in which it sits or lies as a pet does."""
ANIMATION_WEIGHTS = {"walk|run|gallop|trot|fly|flap|glide|swim": 2.5, "death|dead|sleep|roll": 0.4}
"""People film their subjects on the move, and seldom lying down. Any other animation has a weight of 1."""
LIMBS = {
    "front_foot": (0.3, 0.03, 0.12),
    "hind_foot": (0.25, 0.03, 0.12),
    "front_knee": (0.22, 0.05, 0.14),
    "hind_knee": (0.2, 0.05, 0.14),
    "tail_tip": (0.8, 0.5, 0.45),
    "nose": (0.25, 0.2, 0.2),
    "head": (0.4, 0.45, 0.25),
}
"""For the bone that ends at each joint, the standard deviations of its pitch, yaw (radians) and log length."""


@dataclass(frozen=True)
class SourceCharacter:
    character: Character
    landmarks: Landmarks | None = None
    """A quadruped's."""
    coats: tuple[Image, ...] = ()
    """Other images for its one texture."""
    hierarchical: bool = True
    """False for a flat skeleton, in which rotating a bone does not move the rest of its limb."""

    @cached_property
    def bind_pose(self) -> Mesh:
        """As it was modelled, with its left and right alike."""
        return self.character.pose()

    @cached_property
    def samples(self) -> Points:
        return self.character.pose((REST, *self.character.animations)[-1]).sample(512, np.random.default_rng(0))

    def joints(self, vertices: Points) -> Points:
        assert self.landmarks is not None
        return np.array([vertices[self.landmarks[name]].mean(axis=0) for name in QUADRUPED.joints])

    def labelled(self, mesh: Mesh) -> LabelledMesh:
        return LabelledMesh.of(mesh, QUADRUPED, self.joints(mesh.vertices)) if self.landmarks else LabelledMesh(mesh)

    @cached_property
    def bone_weights(self) -> Float[np.ndarray, "vertex joint"]:
        """How much each vertex belongs to the landmark bone that ends at each joint."""
        vertices = self.bind_pose.vertices[:, None]
        starts, ends = self.joints(self.bind_pose.vertices)[QUADRUPED.bones.T]
        along = (
            ((vertices - starts) * (ends - starts)).sum(axis=2) / (((ends - starts) ** 2).sum(axis=1) + 1e-12)
        ).clip(0, 1)
        distances = np.linalg.norm(vertices - starts - along[..., None] * (ends - starts), axis=2)
        return np.pad(softmax(-distances / (0.015 * np.ptp(self.samples, axis=0).max()), axis=1), ((0, 0), (1, 0)))

    @cached_property
    def body(self) -> LabelledBody:
        """Skinned to its landmarks. A bone is moved by the joint that it starts from."""
        weights = self.bone_weights @ np.eye(len(QUADRUPED.joints))[QUADRUPED.parents.clip(0)]
        return LabelledBody(self.bind_pose, self.joints(self.bind_pose.vertices), weights, plan=QUADRUPED)


def random_character_poses(source: SourceCharacter, times: np.ndarray, rng: np.random.Generator) -> list[LabelledMesh]:
    """A stretch of one of its animations, at a size of about 1."""
    animations = source.character.animations or (REST,)
    animation = weighted_choice(animations, [_animation_weight(each.name) for each in animations], rng)
    keys = (times + rng.uniform(0, max(animation.duration - times[-1], 0))) % (animation.duration + 1e-3)
    if source.landmarks and rng.random() < PET_POSTURE_SHARE:
        meshes = [pose.mesh for pose in source.body.play(random_motion(QUADRUPED, times, rng, PET_MOTION))]
    elif animation.channels and source.hierarchical and rng.random() < PERTURBED_SHARE:
        perturbation = PosePerturbation(source.character, animation, rng.uniform(0.2, 0.7), rng)
        meshes = [perturbation.pose(key, time) for key, time in zip(keys, times, strict=True)]
    else:
        meshes = [source.character.pose(animation, key) for key in keys]
    if source.landmarks and rng.random() < 0.75:
        limbs = _LimbAugmentation(source, rng)
        meshes = [limbs.apply(mesh, time) for mesh, time in zip(meshes, times, strict=True)]
    if coat := rng.integers(len(source.coats) + 1):
        meshes = [replace(m, textures=(replace(m.textures[0], image=source.coats[coat - 1]),)) for m in meshes]
    shape = _ShapeAugmentation(source, rng)
    return [source.labelled(shape.apply(mesh)) for mesh in meshes]


def _animation_weight(name: str) -> float:
    return next((weight for words, weight in ANIMATION_WEIGHTS.items() if re.search(words, name, re.IGNORECASE)), 1)


class _LimbAugmentation:
    """A quadruped's neck, muzzle, tail and legs made longer or shorter, and swung about their landmarks."""

    def __init__(self, source: SourceCharacter, rng: np.random.Generator) -> None:
        self.source, self.limbs, amount = source, [], rng.uniform(0.3, 1)
        self.pace = rng.random()
        for limb, (pitch, yaw, length) in LIMBS.items():
            stretch = np.exp(amount * length * rng.normal())
            for name in (name for name in QUADRUPED.joints if name.endswith(limb)):
                moved = QUADRUPED.subtree(name) + ["chin"] * (name == "nose")
                weights = source.bone_weights[:, QUADRUPED.indices(*moved)].sum(axis=1, keepdims=True)
                swing = amount * rng.normal(size=(2, 3)) * (pitch, yaw, 0.03)
                self.limbs.append((QUADRUPED.indices(str(QUADRUPED.parent_of[name]), name), weights, swing, stretch))

    def apply(self, mesh: Mesh, time: float) -> Mesh:
        points, joints = mesh.vertices, self.source.joints(mesh.vertices)
        for bone, weights, swing, stretch in self.limbs:  # From the tips inwards, so that no pivot has moved yet.
            pivot, end = joints[bone]
            along = ((points - pivot) @ normalise(end - pivot)).clip(0, np.linalg.norm(end - pivot))
            offsets = points - pivot + (stretch - 1) * along[:, None] * normalise(end - pivot)
            rotation = from_rotation_vectors(oscillation(swing, self.pace * time))
            points = points + weights * (pivot + offsets @ rotation.T - points)
        return mesh.with_vertices(points)


class _ShapeAugmentation:
    """Other proportions: stretched, tapered towards head or feet, and longer or shorter in the leg.

    Some parts, such as the head or both hands, also swell or shrink.
    """

    def __init__(self, source: SourceCharacter, rng: np.random.Generator) -> None:
        amount = rng.uniform(0, 1) ** 0.7
        self.floor, self.height = source.samples[:, 1].min(), np.ptp(source.samples, axis=0).max()
        self.stretch = np.exp(amount * rng.normal(0, 0.13, 3))
        self.taper, self.legs = amount * rng.normal(0, 0.35), amount * rng.uniform(-0.5, 0.5)
        self.local_scalings = [part for _ in range(rng.integers(4)) for part in _local_scaling(source.bind_pose, rng)]
        self.size = np.sqrt(self._warp(source.samples).var(axis=0).sum())

    def _warp(self, points: Points) -> Points:
        up = ((points[:, 1] - self.floor) / self.height).clip(0, 1)
        girth = np.exp(self.taper * (up - 0.5))
        raised = points[:, 1] + self.legs * self.height * np.sin(np.pi * up) / np.pi
        return np.column_stack([points[:, 0] * girth, raised, points[:, 2] * girth**0.5]) * self.stretch

    def apply(self, mesh: Mesh) -> Mesh:
        points = mesh.vertices
        for weights, growth in self.local_scalings:
            points = points + growth * weights[:, None] * (points - weights @ points / weights.sum())
        return mesh.with_vertices(self._warp(points) / self.size)


def _local_scaling(bind_pose: Mesh, rng: np.random.Generator) -> list[tuple[np.ndarray, float]]:
    """How much each vertex belongs to a part of the body, and how much the part grows; then its twin, if it has one."""
    low, high = bind_pose.bounds
    vertices = bind_pose.vertices - (low + high) / 2
    centre = vertices[rng.integers(len(vertices))]
    radius, growth = (high - low).max() * rng.uniform(0.08, 0.25), rng.uniform(-0.35, 0.7)
    centres = [centre, centre * (-1, 1, 1)] if abs(centre[0]) > radius else [centre * (0, 1, 1)]
    distances = (np.linalg.norm(vertices - point, axis=1) for point in centres)
    return [(np.exp(-((distance / radius) ** 2).clip(max=30)), growth) for distance in distances]
