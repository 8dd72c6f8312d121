"""Sequences as users bring them: a folder of meshes or point clouds, a run, a NumPy file, or an animated GLB."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fourd_core.errors import InputError, reading
from fourd_core.formats.gltf_reader import choose_animation, read_character, refuse_fbx
from fourd_core.formats.images import File, list_files, natural_order
from fourd_core.formats.lazy import LazySequence
from fourd_core.formats.meshes import MESH_SUFFIXES, list_meshes
from fourd_core.formats.output_layout import REPORT
from fourd_core.formats.surfaces import NUMPY_SUFFIXES, open_numpy_surfaces, read_surface
from fourd_core.geometry.mesh import Mesh
from fourd_core.geometry.point_cloud import Surface
from fourd_core.skeleton.character import Animation, Character

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnimatedMeshSequence(Sequence[Mesh]):
    path: Path
    character: Character
    animation: Animation
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frame: Any) -> Any:
        mesh = self.character.pose(self.animation, float(self.times[frame]))
        if not mesh.face_vectors().any():
            raise InputError(f"{self.path} has no surface at {self.times[frame]:g} s.")
        return mesh


def is_glb(path: Path) -> bool:
    """Whether it is a glTF file, in either its binary or its JSON form."""
    return path.suffix.lower() in (".glb", ".gltf") and not path.is_dir()


def open_sequence(path: Path, name: str | None) -> Sequence[Mesh]:
    """`open_surfaces`, where point clouds will not do."""
    if is_glb(path):
        return _open_animation(path, name)
    surfaces = open_surfaces(path, name)

    def mesh(frame: int) -> Mesh:
        if not isinstance(surface := surfaces[frame], Mesh):
            raise InputError(f"{path} has points with no faces, where meshes are needed.")
        return surface

    return LazySequence(mesh, range(len(surfaces)))


def open_surfaces(path: Path, name: str | None) -> Sequence[Surface]:
    """Frames that are read when asked for. A GLB's are the poses at the keys of the animation that `name` picks."""
    if is_glb(path):
        return _open_animation(path, name)
    refuse_fbx(path)
    if (path / "work").is_dir() and not (path / REPORT).exists():
        raise InputError(f"{path} holds a run that did not finish.")
    files = _list_frames(path / "meshes" if _is_run(path) else path)
    if len(files) == 1 and isinstance(files[0], Path) and files[0].suffix.lower() in NUMPY_SUFFIXES:
        return open_numpy_surfaces(files[0])
    return LazySequence(read_surface, files)


def _is_run(path: Path) -> bool:
    """An output folder, or the `baseline/` in one."""
    return (path / REPORT).exists() or ((path / "meshes").is_dir() and (path / "animation.glb").exists())


def _list_frames(path: Path) -> list[File]:
    """NumPy files count only in a folder with no meshes, since beside those they are cameras and the like."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in MESH_SUFFIXES | NUMPY_SUFFIXES else list_meshes(path)
    suffixes = {entry.suffix.lower() for entry in list_entries(path)}
    only_arrays = suffixes & NUMPY_SUFFIXES and not suffixes & MESH_SUFFIXES
    return list_files(path, NUMPY_SUFFIXES, "point clouds") if only_arrays else list_meshes(path)


def _open_animation(path: Path, name: str | None) -> AnimatedMeshSequence:
    character = read_character(path)
    animation = choose_animation(character, name if len(character.animations) > 1 else None, path)
    if len(character.animations) > 1:
        log.info("Using the animation '%s' of %s.", animation.name, path)
    return AnimatedMeshSequence(path, character, animation, animation.key_times)


def list_entries(folder: Path) -> list[Path]:
    """In natural order, less what file managers leave."""
    with reading(folder, "a folder"):
        shown = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return natural_order(shown)


def list_sequences(path: Path) -> dict[str, Path] | None:
    """The folders, GLBs and NumPy files in a folder, by name; None if `path` is itself one sequence."""
    if not path.is_dir() or _is_run(path):
        return None
    if any(entry.suffix.lower() in MESH_SUFFIXES - {".glb"} for entry in list_entries(path)):
        return None
    found: dict[str, Path] = {}
    for entry in list_entries(path):
        name = entry.name if entry.is_dir() else entry.stem
        if (entry.is_dir() or is_glb(entry)) and found.setdefault(name, entry) != entry:
            raise InputError(f"{path} has two sequences named {name}.")
    arrays = {entry.stem: entry for entry in list_entries(path) if entry.suffix.lower() in NUMPY_SUFFIXES}
    return found | {name: file for name, file in arrays.items() if name not in found} or None
