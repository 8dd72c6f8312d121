"""Baked vertex animation: every frame's vertices with no skeleton, as OBJ files or an array."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fourd_core.formats.images import jpeg
from fourd_core.geometry.mesh import Mesh
from fourd_core.skeleton.asset import RiggedAsset

MATERIAL = "newmtl subject\nKd 1 1 1\nKs 0 0 0\nmap_Kd texture.jpg\n"


def write_obj_sequence(path: Path, asset: RiggedAsset, poses: Iterable[Mesh]) -> None:
    """A zip of numbered OBJ files that share their faces and one texture."""
    (texture,) = asset.mesh.textures
    uv, corners = np.unique(texture.flipped_uv().reshape(-1, 2), axis=0, return_inverse=True)
    pairs = np.dstack([asset.mesh.faces, corners.reshape(-1, 3)]).reshape(-1, 6) + 1
    shared = _lines("vt %.5f %.5f", uv) + "usemtl subject\ns 1\n" + _lines("f %d/%d %d/%d %d/%d", pairs)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("subject.mtl", MATERIAL)
        archive.writestr("texture.jpg", jpeg(texture.image))
        for frame, mesh in enumerate(poses):
            vertices = _lines("v %.6g %.6g %.6g", mesh.vertices)
            archive.writestr(f"{frame:05d}.obj", f"mtllib subject.mtl\n{vertices}{shared}")


def write_vertices(path: Path, asset: RiggedAsset, poses: Iterable[Mesh]) -> None:
    """An .npz of `vertices` (frames × vertices × 3), `faces` and `times`, written a frame at a time."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(asset.motion), *asset.mesh.vertices.shape)}
    np.savez(path, faces=asset.mesh.faces, times=asset.motion.times)
    with zipfile.ZipFile(path, "a") as archive, archive.open("vertices.npy", "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for mesh in poses:
            file.write(mesh.vertices.astype("<f4").tobytes())


def _lines(pattern: str, rows: np.ndarray) -> str:
    return f"{pattern}\n" * len(rows) % tuple(rows.ravel().tolist())
