"""A mesh sequence as an animated GLB that shows one mesh at a time."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.errors import InputError
from fourd_core.formats.glb import CHUNK, COMPONENTS, HEADER, SIZES, Json
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import GAMMA, Matrix, Mesh, Points, Vector

VERTICES, INDICES = 34962, 34963
MATERIAL = {"name": "subject", "pbrMetallicRoughness": {"metallicFactor": 0.0, "roughnessFactor": 0.85}}
MAX_BYTES = 2**32 - 1


@dataclass(frozen=True)
class World:
    """Where a subject goes, and the camera that sees it."""

    positions: Points
    """In the camera frame, one for each frame."""
    scale: float
    """Of the meshes."""
    camera: Camera
    turn: Matrix
    eye: Vector
    """The camera frame to the world is `turn`, and then `eye`."""


class _Arrays:
    """Appends arrays to a file as they come, so that a long clip is never in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.views: list[Json] = []
        self.accessors: list[Json] = []

    def add(self, rows: np.ndarray, target: int | None = None, bounded: bool = False, normalized: bool = False) -> int:
        view = {"buffer": 0, "byteOffset": self.file.tell(), "byteLength": rows.nbytes}
        self.views.append(view | ({"target": target} if target else {}))
        self.file.write(rows.tobytes() + bytes(-rows.nbytes % 4))
        accessor: Json = {
            "bufferView": len(self.views) - 1,
            "componentType": next(code for code, dtype in COMPONENTS.items() if rows.dtype == dtype),
            "type": next(name for name, size in SIZES.items() if size == rows.shape[1]),
            "count": len(rows),
            "normalized": normalized,
        }
        if bounded:
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        self.accessors.append(accessor)
        return len(self.accessors) - 1


def write_flip_book(path: Path, meshes: Iterable[Mesh], times: Sequence[float], world: World | None = None) -> None:
    """Each mesh is a node, scaled to nothing outside its own stretch of time."""
    with tempfile.TemporaryFile(dir=path.parent) as binary:
        arrays = _Arrays(binary)
        pages = range(len(times))
        document: Json = {
            "asset": {"version": "2.0", "generator": "fourd"},
            "scene": 0,
            "scenes": [{"nodes": list(pages)}],
            "nodes": [{"name": f"frame {i}", "mesh": i} | ({"scale": [0, 0, 0]} if i else {}) for i in pages],
            "meshes": [{"primitives": [_primitive(arrays, mesh)]} for mesh in meshes],
            "materials": [MATERIAL],
            "animations": [
                {
                    "name": "clip",
                    "samplers": [_visibility(arrays, times, i) for i in pages],
                    "channels": [{"sampler": i, "target": {"node": i, "path": "scale"}} for i in pages],
                }
            ],
            "accessors": arrays.accessors,
            "bufferViews": arrays.views,
        }
        if world is not None:
            _set_in_world(document, arrays, times, world)
        document["buffers"] = [{"byteLength": binary.tell()}]
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        if (length := HEADER.size + len(text) + CHUNK.size + binary.tell()) > MAX_BYTES:
            raise InputError(f"{path} would pass the GLB format's limit of 4 GB; lower --fps or trim the clip.")
        with path.open("wb") as file:
            file.write(HEADER.pack(b"glTF", 2, length, len(text), b"JSON") + text + CHUNK.pack(binary.tell(), b"BIN\0"))
            binary.seek(0)
            shutil.copyfileobj(binary, file)


def _set_in_world(document: Json, arrays: _Arrays, times: Sequence[float], world: World) -> None:
    """The pages hang from a subject that moves, which hangs beside the camera from the camera's frame."""
    subject, camera, clip = len(times), world.camera, document["animations"][0]
    start, pose = world.positions[0].tolist(), Rotation.from_matrix(world.turn).as_quat().tolist()
    document["nodes"] += [
        {"name": "subject", "children": list(range(subject)), "translation": start, "scale": [world.scale] * 3},
        {"name": "camera", "camera": 0},
        {"name": "world", "children": [subject, subject + 1], "rotation": pose, "translation": world.eye.tolist()},
    ]
    document["scenes"] = [{"nodes": [subject + 2]}]
    lens = {"yfov": np.radians(camera.fov), "aspectRatio": camera.width / camera.height, "znear": world.scale / 20}
    document["cameras"] = [{"type": "perspective", "perspective": lens}]
    clock, path = arrays.add(np.array(times, "<f4")[:, None], bounded=True), arrays.add(world.positions.astype("<f4"))
    clip["samplers"].append({"input": clock, "output": path, "interpolation": "STEP"})
    clip["channels"].append({"sampler": subject, "target": {"node": subject, "path": "translation"}})


def _primitive(arrays: _Arrays, mesh: Mesh) -> Json:
    normals = mesh.vertex_normals()
    normals[np.linalg.norm(normals, axis=1) < 0.999] = (0, 1, 0)
    colors = np.column_stack([mesh.colors_or_clay() ** GAMMA, np.ones(len(normals))])
    attributes = {
        "POSITION": arrays.add(mesh.vertices.astype("<f4"), VERTICES, bounded=True),
        "NORMAL": arrays.add(normals.astype("<f4"), VERTICES),
        "COLOR_0": arrays.add((colors * 65535).round().astype("<u2"), VERTICES, normalized=True),
    }
    indices = mesh.faces.reshape(-1, 1).astype("<u2" if len(normals) < 65535 else "<u4")
    return {"attributes": attributes, "indices": arrays.add(indices, INDICES), "material": 0}


def _visibility(arrays: _Arrays, times: Sequence[float], page: int) -> Json:
    keys = sorted({0, page, min(page + 1, len(times) - 1)})
    return {
        "input": arrays.add(np.array([[times[key]] for key in keys], "<f4"), bounded=True),
        "output": arrays.add(np.array([[key == page] * 3 for key in keys], "<f4")),
        "interpolation": "STEP",
    }
