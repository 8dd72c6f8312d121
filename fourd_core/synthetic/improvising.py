"""New motion from a few animations, so that a model tuned on a walk does not take every pose for a walk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.geometry.animation import Animation, Character, Track
from fourd_core.geometry.mesh import Matrix, Mesh, unit

BEND = 0.3
"""The spread of a joint's extra turn, in radians, at a freedom of 1."""
SIDEWAYS = 0.45
"""Limbs swing mostly about the body's left-right axis. This is the share of `BEND` about the other two."""
PACE = 4.0
"""How fast an extra turn swings, in radians of its cycle a second."""


@dataclass(frozen=True)
class Repertoire:
    character: Character
    animations: tuple[Animation, ...]
    share: float = 1.0
    """Only the start of each animation is performed, up to this share of its length."""

    @cached_property
    def size(self) -> float:
        """The usual distance of its surface from its middle; 0 if it has no surface."""
        first = self.animations[0]
        poses = (self.character.pose(first, time) for time in np.linspace(0, self.share * first.duration, 5))
        return float(np.median([radius(pose) if pose.face_vectors().any() else 0 for pose in poses]))

    def perform(self, frames: int, freedom: float, rng: np.random.Generator) -> list[Mesh]:
        """A stretch of one animation, played there and back if it is short, at a size of 1."""
        animation = self.animations[rng.integers(len(self.animations))]
        clock, length = np.arange(frames) / rng.uniform(12, 30), self.share * animation.duration
        times = there_and_back(rng.uniform(0, max(length - clock[-1], length / 2)) + clock, length)
        sway, body = _Sway(self.character, animation, freedom * rng.random(), rng), lean(freedom, rng) / self.size
        return [sway.pose(time, PACE * tick).transformed(body) for time, tick in zip(times, clock, strict=True)]


@dataclass(frozen=True)
class Recital:
    """Poses with no skeleton, which can only be played again as they were."""

    meshes: Sequence[Mesh]
    """At a size of 1."""

    def perform(self, frames: int, freedom: float, rng: np.random.Generator) -> list[Mesh]:
        last, body = len(self.meshes) - 1, lean(freedom, rng)
        indices = there_and_back(rng.integers(last + 1) + np.arange(frames), last)
        return [self.meshes[int(index)].transformed(body) for index in indices]


def radius(mesh: Mesh) -> float:
    """The root mean square distance of a surface from its middle."""
    return float(np.sqrt(mesh.sample(512, np.random.default_rng(0)).var(axis=0).sum()))


def there_and_back(values: np.ndarray, limit: float) -> np.ndarray:
    """`values` from 0 up, folded so that they stay within `limit`."""
    return limit - np.abs(values % (2 * limit or 1) - limit) if limit else np.zeros_like(values)


def lean(freedom: float, rng: np.random.Generator) -> Matrix:
    """A turn of the whole body: usually slight, and now and then rearing or toppling."""
    spread = freedom * (0.6 if rng.random() < 0.15 else 0.08)
    return Rotation.from_rotvec(rng.normal(0, spread, 3) * (1, 0, 1)).as_matrix()


class _Sway:
    """Every joint swinging about the pose that the animation gives it."""

    def __init__(self, character: Character, animation: Animation, freedom: float, rng: np.random.Generator) -> None:
        self.character, self.animation = character, animation
        self.turned = {track.node: track for track in animation.tracks if track.property == "rotation"}
        skinning = {int(node) for part in character.parts if part.skin for node in part.skin.nodes}
        self.joints = sorted(skinning | set(self.turned))
        spreads = freedom * BEND * _looseness(character.nodes.parents, self.joints)[:, None] * (1, SIDEWAYS, SIDEWAYS)
        axes = unit(character.nodes.posed(animation, 0)[self.joints, :3, :3].mT)
        self.swings = np.einsum("jad,pjd->pja", axes, rng.normal(0, spreads, (2, *spreads.shape)))

    def pose(self, time: float, phase: float) -> Mesh:
        rest, extras = self.character.nodes.rotation, self.swings[0] * np.cos(phase) + self.swings[1] * np.sin(phase)
        own = np.reshape([self.turned[j].at(time) if j in self.turned else rest[j] for j in self.joints], (-1, 4))
        turns = (Rotation.from_quat(unit(own)) * Rotation.from_rotvec(extras)).as_quat()
        held = (Track(j, "rotation", np.zeros(1), turn[None]) for j, turn in zip(self.joints, turns, strict=True))
        others = (track for track in self.animation.tracks if track.property != "rotation")
        return self.character.pose(Animation(self.animation.name, (*others, *held)), time)


def _looseness(parents: tuple[int, ...], joints: list[int]) -> np.ndarray:
    """Turns add up along a chain, so each joint of a long tail gets less."""
    is_joint = np.isin(np.arange(len(parents)), joints)
    above, below = np.zeros((2, len(parents)))
    for node, parent in enumerate(parents):
        above[node] = above[parent] * (parent >= 0) + is_joint[node]
    for node, parent in reversed(list(enumerate(parents))):
        if parent >= 0:
            below[parent] = max(below[parent], below[node] + is_joint[node])
    return np.minimum(2.5 / np.sqrt((above + below)[joints]), 1)
