"""Modelling a rigged body from bones and soft shapes. Creatures face +Z and stand on y = 0, with +X to their left."""

from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float
from trimesh.creation import icosphere

from fourd_core.geometry.mesh import Mesh, concatenate_meshes
from fourd_core.geometry.surface import iso_surface, taubin_smooth
from fourd_core.skeleton.character import Character

Triple = tuple[float, float, float]
SIDES = (("left", 1), ("right", -1))


@dataclass(frozen=True)
class Capsule:
    """A tapered capsule that moves with a bone and melts into its neighbours."""

    bone: int
    start: np.ndarray
    end: np.ndarray
    radii: tuple[float, float]
    color: Triple
    squash: np.ndarray
    """Scales the cross-section along each axis."""

    def distance(self, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch"]:
        axis, offsets = (self.end - self.start) / self.squash, (points - self.start) / self.squash
        along = (offsets @ axis / (axis @ axis + 1e-12)).clip(0, 1)
        across = offsets - along[..., None] * axis
        radius = self.radii[0] + along * (self.radii[1] - self.radii[0])
        return (np.sqrt(np.einsum("...d,...d->...", across, across)) - radius) * float(self.squash.min()) ** 0.5


@dataclass
class CapsuleBody:
    softness: float
    """The width of the fillet where two shapes meet."""
    belly: Triple | None = None
    """The colour of surfaces that face the ground."""
    names: list[str] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    joints: list[np.ndarray] = field(default_factory=list)
    shapes: list[Capsule] = field(default_factory=list)
    spheres: list[tuple[int, Mesh]] = field(default_factory=list)

    def bone(self, name: str, parent: str | None, joint: Triple | np.ndarray) -> None:
        """Start a bone. Shapes added from here on move with it."""
        self.parents.append(-1 if parent is None else self.names.index(parent))
        self.names.append(name)
        self.joints.append(np.array(joint, np.float32))

    def capsule(
        self,
        start: Triple | np.ndarray,
        end: Triple | np.ndarray,
        radii: tuple[float, float],
        color: Triple,
        squash: Triple = (1, 1, 1),
    ) -> None:
        a, b, scale = np.array([start, end, squash], np.float32)
        self.shapes.append(Capsule(len(self.names) - 1, a, b, radii, color, scale))

    def limb(
        self,
        name: str,
        parent: str,
        joints: list[Triple] | np.ndarray,
        radii: list[float] | np.ndarray,
        colors: list[Triple],
        squash: Triple = (1, 1, 1),
    ) -> None:
        """A chain of fleshed bones, `name 0`, `name 1` and so on, one for each colour."""
        for i, color in enumerate(colors):
            self.bone(f"{name} {i}", f"{name} {i - 1}" if i else parent, joints[i])
            self.capsule(joints[i], joints[i + 1], (float(radii[i]), float(radii[i + 1])), color, squash)

    def sphere(self, centre: Triple | np.ndarray, radius: float, color: Triple = (0.06, 0.05, 0.05)) -> None:
        """A small crisp ball, such as an eye."""
        ball = icosphere(1, radius)
        mesh = Mesh(ball.vertices + centre, ball.faces, np.tile(color, (len(ball.vertices), 1)))
        self.spheres.append((len(self.names) - 1, mesh))

    def skinned_surface(self, cells: int) -> tuple[Mesh, Float[np.ndarray, "vertex bone"]]:
        """`cells` across the longest side sets its detail."""
        surface = self._surface(cells)
        distances = np.stack([shape.distance(surface.vertices) for shape in self.shapes], axis=1)
        distances -= distances.min(axis=1, keepdims=True)
        colors = _shares(distances, self.softness / 8) @ np.array([shape.color for shape in self.shapes])
        if self.belly is not None:
            under = ((-surface.vertex_normals()[:, 1:2] - 0.25) * 2).clip(0, 1)
            colors += under * (np.array(self.belly) - colors)
        bones = np.eye(len(self.names), dtype=np.float32)
        weights = np.vstack(
            [_shares(distances, self.softness / 2.5) @ bones[[shape.bone for shape in self.shapes]]]
            + [bones[[bone] * len(sphere.vertices)] for bone, sphere in self.spheres]
        )
        mesh = concatenate_meshes([replace(surface, colors=colors), *(sphere for _, sphere in self.spheres)])
        return mesh.with_vertices(mesh.vertices), weights

    def _surface(self, cells: int) -> Mesh:
        boxes = []
        for shape in self.shapes:
            reach = max(shape.radii) * shape.squash + 2 * self.softness
            boxes.append((np.minimum(shape.start, shape.end) - reach, np.maximum(shape.start, shape.end) + reach))
        low, high = np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))
        cell = float((high - low).max()) / cells
        distance = np.full(((high - low) / cell).astype(int) + 2, 4 * self.softness, np.float32)
        for shape, box in zip(self.shapes, boxes, strict=True):
            first, last = ((np.array(box) - low) / cell).astype(int)
            region = tuple(slice(a, b + 2) for a, b in zip(first, last, strict=True))
            points = np.moveaxis(np.mgrid[region], 0, -1).astype(np.float32) * cell + low
            old, new = distance[region], shape.distance(points)
            fillet = (self.softness - np.abs(old - new)).clip(0) ** 2 / (4 * self.softness)
            distance[region] = np.minimum(old, new) - fillet
        return taubin_smooth(iso_surface(distance / cell - 0.15), 2).transformed(cell, low)

    def rigged(self, mesh: Mesh, weights: Float[np.ndarray, "vertex bone"]) -> Character:
        return Character.skinned(mesh, self.parents, np.array(self.joints, float), weights)


def _shares(distances: Float[np.ndarray, "vertex shape"], width: float) -> Float[np.ndarray, "vertex shape"]:
    closeness = np.exp(-np.minimum(distances / width, 30))
    return closeness / closeness.sum(axis=1, keepdims=True)
