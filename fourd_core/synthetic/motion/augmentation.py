"""New motion from a few animations, so that a model tuned on a walk does not take every pose for a walk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Matrix, Mesh, Points, normalise
from fourd_core.skeleton.character import Animation, AnimationChannel, Character
from fourd_core.synthetic.motion.sampling import oscillation, ping_pong

MAX_SWING = 0.32
"""The largest standard deviation of a joint's swing, in radians."""
LATERAL_SHARE = 0.45
"""Limbs swing mostly about the body's left-right axis. This is the share of `MAX_SWING` about the other two."""
POSTURE_SHARE, TOPPLED_SHARE = 0.7, 0.12


@dataclass(frozen=True)
class AnimationSampler:
    character: Character
    animations: tuple[Animation, ...]
    share: float = 1.0
    """Only the start of each animation is sampled, up to this share of its length."""

    @cached_property
    def size(self) -> float:
        """The median RMS radius of its poses; 0 if it has no surface."""
        first = self.animations[0]
        poses = (self.character.pose(first, time) for time in np.linspace(0, self.share * first.duration, 5))
        return float(np.median([rms_radius(pose) if pose.face_vectors().any() else 0 for pose in poses]))

    def sample_poses(self, frames: int, freedom: float, rng: np.random.Generator) -> list[Mesh]:
        """A stretch of one animation, played forwards and backwards if it is short, at a size of 1.

        `freedom`, from 0 to 1, scales the perturbation.
        """
        animation = self.animations[rng.integers(len(self.animations))]
        elapsed, length = np.arange(frames) / rng.uniform(12, 30), self.share * animation.duration
        times = ping_pong(rng.uniform(0, max(length - elapsed[-1], length / 2)) + elapsed, length)
        perturbation = PosePerturbation(self.character, animation, freedom, rng)
        tilt = random_tilt(freedom, rng) / self.size
        return [
            perturbation.pose(time, seconds).transformed(tilt) for time, seconds in zip(times, elapsed, strict=True)
        ]


@dataclass(frozen=True)
class MeshSequenceSampler:
    """Poses with no skeleton, which can only be played again as they were."""

    meshes: Sequence[Mesh]
    """At a size of 1."""

    def sample_poses(self, frames: int, freedom: float, rng: np.random.Generator) -> list[Mesh]:
        last, tilt = len(self.meshes) - 1, random_tilt(freedom, rng)
        indices = ping_pong(rng.integers(last + 1) + np.arange(frames), last)
        return [self.meshes[int(index)].transformed(tilt) for index in indices]


def rms_radius(mesh: Mesh) -> float:
    """The root mean square distance of a surface from its middle."""
    return float(np.sqrt(mesh.sample(512, np.random.default_rng(0)).var(axis=0).sum()))


def random_tilt(freedom: float, rng: np.random.Generator) -> Matrix:
    """A rotation of the whole body: usually slight, sometimes rearing, and now and then on its side, back or nose."""
    if rng.random() < freedom * TOPPLED_SHARE:
        axis = np.eye(3)[rng.choice([0, 2, 2])] * rng.choice([-1, 1])
        return Rotation.from_rotvec(axis * rng.normal(1.4, 0.3)).as_matrix()
    deviation = freedom * (0.6 if rng.random() < 0.15 else 0.08)
    return Rotation.from_rotvec(rng.normal(0, deviation, 3) * (1, 0, 1)).as_matrix()


class PosePerturbation:
    """Every joint swinging about the pose that the animation gives it, on top of a posture that is held."""

    def __init__(self, character: Character, animation: Animation, freedom: float, rng: np.random.Generator) -> None:
        self.character, self.animation = character, animation
        self.rotation_channels = {
            channel.node: channel for channel in animation.channels if channel.property == "rotation"
        }
        skinning = {int(node) for part in character.parts if part.skin for node in part.skin.nodes}
        self.joints = sorted(skinning | set(self.rotation_channels))
        world = character.nodes.world_transforms(animation, 0)[self.joints]
        above, below = _chains(character, self.joints)
        mobility = np.minimum(2.5 / np.sqrt(above + below), 1)  # Rotations add up along a chain.
        deviations = rng.random() * MAX_SWING * mobility[:, None] * (1, LATERAL_SHARE, LATERAL_SHARE)
        rotations = np.concatenate([rng.normal(0, deviations, (2, *deviations.shape)), np.zeros_like(deviations)[None]])
        if self.joints and rng.random() < POSTURE_SHARE:
            rotations[2] = _posture(world[:, :3, 3], above, mobility, rng)
        *swing, self.posture = freedom * np.einsum("jad,pjd->pja", normalise(world[:, :3, :3].mT), rotations)
        self.swing = np.array(swing)
        """It and the posture are in each joint's own axes."""

    def pose(self, time: float, seconds: float) -> Mesh:
        """At that `time` of the animation, and so many `seconds` into the swing."""
        rest, offsets = self.character.nodes.rotation, self.posture + oscillation(self.swing, seconds)
        own = np.reshape(
            [self.rotation_channels[j].sample(time) if j in self.rotation_channels else rest[j] for j in self.joints],
            (-1, 4),
        )
        rotations = (Rotation.from_quat(normalise(own)) * Rotation.from_rotvec(offsets)).as_quat()
        constant = (
            AnimationChannel(j, "rotation", np.zeros(1), rotation[None])
            for j, rotation in zip(self.joints, rotations, strict=True)
        )
        others = (channel for channel in self.animation.channels if channel.property != "rotation")
        return self.character.pose(Animation(self.animation.name, (*others, *constant)), time)


def _posture(positions: Points, depths: np.ndarray, mobility: np.ndarray, rng: np.random.Generator) -> Points:
    """Correlated rotations: the spine, neck and tail curl, and pairs of limbs fold."""
    normalised = (positions - np.median(positions, axis=0)) / (np.ptp(positions, axis=0).max() or 1)

    def smooth(frequency: float) -> np.ndarray:
        """About 1 in size, alike for nearby joints, and the same on the left and the right."""
        return np.sin(normalised[:, 1:] @ rng.normal(0, frequency, (2, 6)) + rng.uniform(0, 7, 6)).sum(axis=1) / 3**0.5

    on_spine = np.abs(normalised[:, 0]) < 0.02
    folding = 0.8 * (rng.random() < 0.5) * (-1.0) ** depths * smooth(1.5)
    curling = 0.25 * (rng.random() < 0.6) * mobility * on_spine
    pitch = np.where(on_spine, 0.2 * mobility * smooth(3), folding)
    return rng.uniform(0.3, 1) * np.column_stack([pitch, curling * smooth(2), curling * smooth(2) / 2])


def _chains(character: Character, joints: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each joint, the joints from the root to it, and those in the longest chain beyond it."""
    parents = character.nodes.parents
    is_joint = np.isin(np.arange(len(parents)), joints)
    above, below = np.zeros((2, len(parents)))
    for node, parent in enumerate(parents):
        above[node] = above[parent] * (parent >= 0) + is_joint[node]
    for node, parent in reversed(list(enumerate(parents))):
        if parent >= 0:
            below[parent] = max(below[parent], below[node] + is_joint[node])
    return above[joints], below[joints]
