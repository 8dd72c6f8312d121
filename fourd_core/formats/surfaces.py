"""Meshes and point clouds in NumPy's files, and one frame's surface from a file of any kind."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from fourd_core.errors import InputError, reading
from fourd_core.formats.arrays import read_arrays
from fourd_core.formats.images import File, natural_order
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.meshes import read_mesh
from fourd_core.formats.point_clouds import MAX_HEADER_BYTES, read_cloud, valid_points
from fourd_core.geometry.mesh import Mesh, Points
from fourd_core.geometry.point_cloud import PointCloud, Surface

NUMPY_SUFFIXES = {".npy", ".npz"}
POINT_COLUMNS = (3, 6, 9)
"""A position, which normals and colours may follow."""
PLY_FACES = re.compile(rb"element\s+face\s+0*[1-9]")


@dataclass(frozen=True)
class BakedSequence(Sequence[Mesh]):
    """One mesh with new vertices in each frame, as `fourd export` writes to an `.npz`."""

    path: Path
    vertices: Float[np.ndarray, "frame point 3"]
    faces: Int[np.ndarray, "face 3"]
    times: Float[np.ndarray, " frame"] | None

    def __len__(self) -> int:
        return len(self.vertices)

    def __getitem__(self, frame: Any) -> Any:
        mesh = Mesh(self.vertices[frame].astype(float), self.faces)
        if not 0 < mesh.area() < np.inf:
            raise InputError(f"{self.path} has no surface in frame {frame}.")
        return mesh


def read_surface(file: File) -> Surface:
    suffix = Path(file.name).suffix.lower()
    if suffix in NUMPY_SUFFIXES and isinstance(file, Path):
        if len(frames := open_numpy_surfaces(file)) > 1:
            raise InputError(f"{file} holds {len(frames)} frames, not one: give that file in place of its folder.")
        return frames[0]
    if suffix == ".ply" and not _has_faces(file):
        return _point_cloud(read_cloud(file), file)
    return read_mesh(file)


def open_numpy_surfaces(path: Path) -> Sequence[Surface]:
    """`vertices` with `faces`; or frames × points × 3; or points × 3, in one array for each frame."""
    arrays = {name: array for name, array in read_arrays(path).items() if array.dtype.kind in "fiu"}
    if arrays.keys() >= {"vertices", "faces"}:
        return _baked_sequence(path, arrays["vertices"], arrays["faces"], arrays.get("times"))
    found = {name: x for name, x in arrays.items() if x.ndim in (2, 3) and x.shape[-1] in POINT_COLUMNS and x.size}
    named = [name for name in ("points", "vertices", "xyz") if name in found]
    stacks = [name for name in found if found[name].ndim == 3]
    if not found or (len(stacks) > 1 and not named):
        held = ", ".join(f"{name} {array.shape}".strip() for name, array in list(arrays.items())[:4]) or "no numbers"
        raise InputError(f"{path} should hold one array of frames × points × 3, or one named points, but has {held}.")
    names = (named or stacks)[:1] or natural_order(found)
    frames = [cloud for name in names for cloud in found[name].reshape(-1, *found[name].shape[-2:])]
    return LazySequence(lambda i: _point_cloud(frames[i][:, :3], f"{path}, in frame {i},"), range(len(frames)))


def _baked_sequence(path: Path, vertices: np.ndarray, faces: np.ndarray, times: np.ndarray | None) -> BakedSequence:
    vertices = vertices[None] if vertices.ndim == 2 else vertices
    if not (vertices.ndim == 3 and vertices.shape[2:] == faces.shape[1:] == (3,) and vertices.size and faces.size):
        raise InputError(f"{path} should hold vertices of frames × vertices × 3, and faces of triangles × 3.")
    if not 0 <= faces.min() <= faces.max() < vertices.shape[1]:
        raise InputError(f"{path} has faces that do not count its {vertices.shape[1]} vertices from 0.")
    if times is not None and (times.shape != vertices.shape[:1] or not np.isfinite(times).all()):
        raise InputError(f"{path} does not have one time for each of its {len(vertices)} frames.")
    return BakedSequence(path, vertices, faces.astype(np.int32), times)


def _has_faces(ply: File) -> bool:
    with reading(ply, "a PLY file", zipfile.BadZipFile), ply.open("rb") as stream:
        return bool(PLY_FACES.search(stream.read(MAX_HEADER_BYTES).partition(b"end_header")[0]))


def _point_cloud(points: Points, source: object) -> PointCloud:
    if not (len(points := valid_points(points)) and np.ptp(points, axis=0).any()):
        raise InputError(f"{source} has no surface.")
    return PointCloud(points)
