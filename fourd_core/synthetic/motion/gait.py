"""Turning a rule for joint angles into a looping animation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.geometry.mesh import Matrix
from fourd_core.skeleton.character import Animation, AnimationChannel, Character
from fourd_core.synthetic.bodies.body import CapsuleBody, Triple

T = TypeVar("T")
KEYS = 24

JointAngles = dict[str, Triple]
"""Degrees about X, Y and Z for each bone that moves. A positive X swings a hanging limb backwards."""


@dataclass(frozen=True)
class Gait:
    name: str
    period: float
    pose: Callable[[float], JointAngles]
    """Takes the phase, 0 to 1."""
    lift: Callable[[float], float] = lambda phase: 0.0
    """How far the lowest joint rises from its height at rest."""


@dataclass(frozen=True)
class CreatureSpec:
    body: CapsuleBody
    gaits: tuple[Gait, ...]

    def build(self, cells: int) -> Character:
        return self.animated(self.body.rigged(*self.body.skinned_surface(cells)))

    def animated(self, character: Character) -> Character:
        return replace(character, animations=tuple(self._animation(character, gait) for gait in self.gaits))

    def _animation(self, character: Character, gait: Gait) -> Animation:
        phases = np.linspace(0, 1, KEYS + 1)
        times, poses = (phases * gait.period).astype(np.float32), [gait.pose(phase) for phase in phases]
        rotations = tuple(
            AnimationChannel(
                self.body.names.index(name), "rotation", times, _quaternions([pose[name] for pose in poses])
            )
            for name in poses[0]
        )
        lowest = np.array(
            [character.nodes.world_transforms(Animation("", rotations), time)[:, 1, 3].min() for time in times]
        )
        root = np.tile(character.nodes.translation[0], (len(times), 1))
        root[:, 1] += min(joint[1] for joint in self.body.joints) - lowest + [gait.lift(phase) for phase in phases]
        return Animation(gait.name, (*rotations, AnimationChannel(0, "translation", times, root)))


def _quaternions(angles: list[Triple]) -> np.ndarray:
    return Rotation.from_euler("zxy", np.array(angles)[:, [2, 0, 1]], degrees=True).as_quat()


def to_angles(rotation: Matrix) -> Triple:
    """As `JointAngles` has them."""
    z, x, y = Rotation.from_matrix(rotation).as_euler("zxy", degrees=True)
    return x, y, z


def wave(phase: float) -> float:
    return math.sin(2 * math.pi * phase)


def swing(phase: float) -> float:
    """1 while a leg that follows `wave` is half way through its swing forwards, and 0 while it bears weight."""
    return max(0.0, 0.2 - 0.8 * math.cos(2 * math.pi * phase)) ** 1.5


@dataclass(frozen=True)
class Variation:
    """One individual's departures from its species. With `variety` 0 there are none."""

    rng: np.random.Generator
    variety: float

    def size(self, mean: float, deviation: float = 0.15) -> float:
        return mean * math.exp(self.variety * deviation * self.rng.uniform(-1.7, 1.7))

    def near(self, mean: float, deviation: float) -> float:
        return mean + self.variety * deviation * self.rng.uniform(-1, 1)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.integers(len(choices)))] if self.variety else choices[0]
