"""A closed mesh that is skinned to a named skeleton."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from fourd_core.geometry.mesh import Mesh, Points, concatenate_meshes, normalise
from fourd_core.geometry.surface import laplacian_smooth
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.kinematics import FramePose, NamedSkeleton
from fourd_core.skeleton.skinning import (
    Influences,
    InfluenceWeights,
    SkinWeights,
    blend_transforms,
    limit_influences,
    skin_directions,
    skin_points,
    strongest_influences,
)

SPREAD_ANGLE = 0.16
"""In radians. Legs are this far out while a body is voxelised, so that they do not merge."""
NORMAL_WEIGHT = 0.015
"""The scale of normals against positions when weights are transferred, which keeps one thigh's from the other."""
MAX_HEAD_SHARE = 0.2
"""Of its height, for the head's bone of a lifelike body. An adult's is 0.12."""
MAX_HEAD_WIDTH, MAX_VOLUME = 0.75, 0.033
"""Nor is a body lifelike if its face reaches this many such bones to the side, and it also fills this share of the
cube of its height. An adult fills 0.015."""


@dataclass(frozen=True)
class Body:
    skeleton: NamedSkeleton
    mesh: Mesh
    """At rest."""
    weights: SkinWeights

    @cached_property
    def normals(self) -> Points:
        return self.mesh.vertex_normals()

    @cached_property
    def skin(self) -> tuple[Influences, InfluenceWeights]:
        return strongest_influences(self.weights)

    def posed(self, pose: FramePose) -> Mesh:
        return self.mesh.with_vertices(skin_points(self.mesh.vertices, *self.skin, pose.transforms))

    def posed_surface(self, pose: FramePose) -> tuple[Points, Points]:
        """Each vertex's position and normal."""
        normals = skin_directions(self.normals, *self.skin, pose.transforms)
        return self.posed(pose).vertices, normalise(normals.astype(np.float32))

    def linear_parts(self, pose: FramePose, vertices: Int[np.ndarray, " some"]) -> Float[np.ndarray, "some 3 3"]:
        """Of those vertices' skinning transforms."""
        influences, weights = self.skin
        return blend_transforms(influences[vertices], weights[vertices], pose.transforms)[..., :3]

    def with_vertices(self, vertices: Points) -> "Body":
        return replace(self, mesh=self.mesh.with_vertices(vertices))

    @property
    def on_head(self) -> Float[np.ndarray, "vertex 1"]:
        return self.share("Head" if self.skeleton.prior.plan is HUMAN else "head")[:, None]

    @property
    def lifelike(self) -> bool:
        """Whether it is a person with a person's proportions, and not a cartoon or a toy."""
        if self.skeleton.prior.plan is not HUMAN:
            return False
        (base, top), height = (
            self.skeleton.joints[HUMAN.indices("Head", "HeadTop_End"), 1],
            np.ptp(self.skeleton.joints[:, 1]),
        )
        x, y, _ = self.mesh.vertices[self.share("Head") > 0.5].T
        wide = np.abs(x[y < (base + top) / 2]).max(initial=0) > MAX_HEAD_WIDTH * (top - base)
        return bool(top - base < MAX_HEAD_SHARE * height and not (wide and self.mesh.volume() > MAX_VOLUME * height**3))

    def joined(self, mesh: Mesh, weights: SkinWeights) -> "Body":
        """With a part that overlaps it, for `remesh` to merge."""
        return Body(self.skeleton, concatenate_meshes([self.mesh, mesh]), np.vstack([self.weights, weights]))

    def share(self, *roots: str) -> Float[np.ndarray, " vertex"]:
        """Each vertex's weight on these joints, on their twins, and on all below them."""
        prior = self.skeleton.prior
        below = prior.plan.subtrees[:, prior.plan.indices(*roots)].sum(axis=1) > 0
        return self.weights @ (below | below[prior.plan.twins])

    def on_skeleton(self, skeleton: NamedSkeleton) -> "Body":
        """Scaled to another skeleton at rest, and then stretched along each bone."""
        old, parents = self.skeleton, skeleton.prior.plan.parents
        scale = np.linalg.norm(skeleton.offsets, axis=1).sum() / np.linalg.norm(old.offsets, axis=1).sum()
        shifts = skeleton.joints - scale * old.joints
        vertices = scale * self.mesh.vertices + self.weights @ shifts
        for joint in np.unique(parents[1:]):
            child = np.flatnonzero(parents == joint)[0]
            along = (self.mesh.vertices - old.joints[joint]) @ old.offsets[child] / (old.offsets[child] ** 2).sum()
            vertices += np.outer(self.weights[:, joint] * along.clip(0, 1), shifts[child] - shifts[joint])
        return Body(skeleton, self.mesh.with_vertices(vertices), self.weights)

    def on_floor(self) -> "Body":
        """Raised with its skeleton until its lowest point is on y = 0. Its poses stay as they are."""
        lift = np.array([0, -self.mesh.bounds[0, 1], 0])
        skeleton = replace(self.skeleton, joints=self.skeleton.joints + lift)
        return Body(skeleton, self.mesh.transformed(translation=lift), self.weights)

    def spread(self, direction: float = 1.0) -> "Body":
        """With its legs apart, or with that undone at a `direction` of -1. Its skeleton is left as it is."""
        prior, poses = self.skeleton.prior, self.skeleton.rest_poses(1)
        (joints, axes), legs = prior.degrees_of_freedom, prior.plan.indices(*prior.limbs[-len(prior.feet) :])
        for side, sign in ((legs, direction), (prior.plan.twins[legs], -direction)):
            poses.angles[0, np.isin(joints, side) & (axes == 2)] = sign * SPREAD_ANGLE
        return replace(self, mesh=self.posed(self.skeleton.frame_poses(poses)[0]))

    def with_surface(self, mesh: Mesh, smoothing: int) -> "Body":
        """Another mesh in its place, which takes the nearest vertices' weights, smoothed over its own surface."""
        tree = KDTree(np.hstack([self.mesh.vertices, NORMAL_WEIGHT * self.normals]))
        nearest = tree.query(np.hstack([mesh.vertices, NORMAL_WEIGHT * mesh.vertex_normals()]))[1]
        return Body(self.skeleton, mesh, limit_influences(laplacian_smooth(mesh, self.weights[nearest], smoothing)))
