"""Animated characters, posed as the glTF specification says."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float, Int

from fourd_core.geometry.mesh import Mesh, Points, concatenate_meshes, normalise
from fourd_core.geometry.rotations import IDENTITY_QUATERNION, affine, to_matrices
from fourd_core.skeleton.hierarchy import Parents, forward_kinematics, parent_offsets
from fourd_core.skeleton.skinning import (
    Influences,
    InfluenceWeights,
    JointTransforms,
    SkinWeights,
    skin_points,
    strongest_influences,
)

ChannelPath = Literal["translation", "rotation", "scale", "weights"]


@dataclass(frozen=True)
class AnimationChannel:
    """Keys for one property of one node. Rotations are quaternions, x y z w."""

    node: int
    property: ChannelPath
    times: Float[np.ndarray, " key"]
    values: Float[np.ndarray, "key size"]
    """A cubic spline has three rows a key: the tangent in, the value and the tangent out."""
    interpolation: str = "LINEAR"

    def sample(self, time: float) -> Float[np.ndarray, " size"]:
        cubic = self.interpolation == "CUBICSPLINE"
        values = self.values[1::3] if cubic else self.values
        key = int(self.times.searchsorted(np.float32(time), side="right")) - 1
        if key < 0 or key == len(self.times) - 1 or self.interpolation == "STEP":
            return values[max(key, 0)]
        span = float(self.times[key + 1] - self.times[key])
        t = (time - float(self.times[key])) / span
        a, b = values[key], values[key + 1]
        if cubic:
            out_tangent, in_tangent = span * self.values[3 * key + 2], span * self.values[3 * key + 3]
            return a + (3 - 2 * t) * t * t * (b - a) + t * (1 - t) * ((1 - t) * out_tangent - t * in_tangent)
        if self.property == "rotation" and abs(cosine := float(a @ b)) < 0.9999:
            angle = np.arccos(abs(cosine))
            return (np.sin((1 - t) * angle) * a + np.copysign(np.sin(t * angle), cosine) * b) / np.sin(angle)
        return a + t * ((-b if self.property == "rotation" and cosine < 0 else b) - a)


@dataclass(frozen=True)
class Animation:
    name: str
    channels: tuple[AnimationChannel, ...]

    @property
    def key_times(self) -> Float[np.ndarray, " key"]:
        return np.unique(np.concatenate([channel.times for channel in self.channels]))

    @property
    def duration(self) -> float:
        return max((float(channel.times[-1]) for channel in self.channels), default=0.0)


REST = Animation("rest", ())


@dataclass(frozen=True)
class NodeHierarchy:
    """A transform hierarchy at rest. Parents come before their children; a root's parent is -1."""

    parents: tuple[int, ...]
    translation: Float[np.ndarray, "node 3"]
    rotation: Float[np.ndarray, "node 4"]
    scale: Float[np.ndarray, "node 3"]
    names: tuple[str, ...] = ()
    """For a hierarchy that was read from a file."""

    @classmethod
    def at_rest(cls, parents: Parents, joints: Points) -> "NodeHierarchy":
        """With its nodes at `joints` in the world, neither rotated nor scaled."""
        rotations = np.tile(IDENTITY_QUATERNION, (len(joints), 1))
        return cls(tuple(map(int, parents)), parent_offsets(parents, joints), rotations, np.ones(joints.shape))

    def world_transforms(self, animation: Animation = REST, time: float = 0.0) -> Float[np.ndarray, "node 4 4"]:
        """Every node's transform to the world."""
        pose = {"translation": self.translation.copy(), "rotation": self.rotation.copy(), "scale": self.scale.copy()}
        for channel in animation.channels:
            if channel.property != "weights":
                pose[channel.property][channel.node] = channel.sample(time)
        linear = to_matrices(normalise(pose["rotation"])) * pose["scale"][:, None]
        return forward_kinematics(self.parents, affine(linear, pose["translation"]))


@dataclass(frozen=True)
class Skin:
    nodes: Int[np.ndarray, " joint"]
    inverse_binds: Float[np.ndarray, "joint 4 4"]
    joints: Influences
    weights: InfluenceWeights

    @classmethod
    def at_rest(cls, joints: Points, influences: Influences, weights: InfluenceWeights) -> "Skin":
        """For the nodes of `NodeHierarchy.at_rest`."""
        return cls(np.arange(len(joints)), affine(np.eye(3), -joints), influences, weights)

    def joint_transforms(self, world: Float[np.ndarray, "node 4 4"]) -> JointTransforms:
        return world[self.nodes] @ self.inverse_binds


@dataclass(frozen=True)
class MorphTargets:
    offsets: Float[np.ndarray, "target vertex 3"]
    weights: Float[np.ndarray, " target"]


@dataclass(frozen=True)
class MeshPrimitive:
    mesh: Mesh
    node: int
    skin: Skin | None = None
    morphs: MorphTargets | None = None


@dataclass(frozen=True)
class Character:
    nodes: NodeHierarchy
    parts: tuple[MeshPrimitive, ...]
    animations: tuple[Animation, ...]

    @classmethod
    def skinned(cls, mesh: Mesh, parents: Parents, joints: Points, weights: SkinWeights) -> "Character":
        """One mesh that is bound to `joints` as they stand, with no animations."""
        skin = Skin.at_rest(joints, *strongest_influences(weights))
        return cls(NodeHierarchy.at_rest(parents, joints), (MeshPrimitive(mesh, 0, skin),), ())

    def pose(self, animation: Animation = REST, time: float = 0.0) -> Mesh:
        """All the parts that are shown, as one mesh."""
        world = self.nodes.world_transforms(animation, time)
        if not (shown := self.shown_parts(world)):
            return Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.int32))
        return concatenate_meshes(
            [_to_world(part, _apply_morph_targets(part, animation, time), world) for part in shown]
        )

    def shown_parts(self, world: Float[np.ndarray, "node 4 4"]) -> list[MeshPrimitive]:
        """Without any that are scaled to nothing, as a flip-book's other pages are."""
        return [part for part in self.parts if part.skin or world[part.node, :3, :3].any()]


def _apply_morph_targets(part: MeshPrimitive, animation: Animation, time: float) -> Mesh:
    if part.morphs is None:
        return part.mesh
    keyed = (
        channel.sample(time)
        for channel in animation.channels
        if (channel.node, channel.property) == (part.node, "weights")
    )
    weights = next(keyed, part.morphs.weights).ravel()
    return part.mesh.with_vertices(part.mesh.vertices + np.tensordot(weights, part.morphs.offsets, axes=1))


def _to_world(part: MeshPrimitive, mesh: Mesh, world: Float[np.ndarray, "node 4 4"]) -> Mesh:
    if part.skin is None:
        return mesh.transformed(world[part.node, :3, :3], world[part.node, :3, 3])
    return linear_blend_skinning(mesh, part.skin, world)


def linear_blend_skinning(mesh: Mesh, skin: Skin, world: Float[np.ndarray, "node 4 4"]) -> Mesh:
    return mesh.with_vertices(skin_points(mesh.vertices, skin.joints, skin.weights, skin.joint_transforms(world)))
