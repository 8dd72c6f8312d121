"""Mesh files, and sequences of them."""

from pathlib import Path
from typing import IO

import numpy as np
import trimesh

from fourd_core.errors import InputError, reading
from fourd_core.formats.gltf_reader import MALFORMED, read_character_file
from fourd_core.formats.images import File, check_bytes, list_files
from fourd_core.geometry.mesh import Mesh

MESH_SUFFIXES = {".ply", ".obj", ".stl", ".off", ".glb"}
TRIMESH_FAILURES = (*MALFORMED, UnboundLocalError, MemoryError)
"""It raises the second for a PLY whose properties have names that it does not know."""


def list_meshes(folder: Path) -> list[File]:
    return list_files(folder, MESH_SUFFIXES, "meshes")


def read_mesh(file: File) -> Mesh:
    with reading(file, "a mesh", *TRIMESH_FAILURES), file.open("rb") as stream:
        check_bytes(file)
        kind = Path(file.name).suffix[1:].lower()
        mesh = _read_glb(file) if kind == "glb" else _read_with_trimesh(stream, kind)
        if not (len(mesh.faces) and 0 < mesh.area() < np.inf):
            raise InputError(f"{file} has no surface.")
    return mesh


def _read_glb(file: File) -> Mesh:
    """As it was saved, with its vertex colours if it has them."""
    read = read_character_file(file)
    mesh, coloured = read.character.pose(), any("COLOR_0" in each["attributes"] for each in read.primitives)
    return Mesh(mesh.vertices.astype(float), mesh.faces, mesh.colors if coloured else None)


def _read_with_trimesh(stream: IO[bytes], kind: str) -> Mesh:
    mesh = trimesh.load_mesh(stream, kind, process=False, skip_materials=True)
    colors = np.asarray(mesh.visual.vertex_colors)[:, :3] / np.float32(255) if mesh.visual.kind == "vertex" else None
    return Mesh(np.asarray(mesh.vertices), np.asarray(mesh.faces, np.int32), colors)


def write_ply(path: Path, mesh: Mesh) -> None:
    colors = (mesh.colors_or_clay() * 255).round().astype(np.uint8)
    trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colors, process=False).export(path)
