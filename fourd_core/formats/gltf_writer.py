"""Animated GLB files: a skinned asset, or a flip-book that shows one mesh at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fourd_core.formats.glb import Json
from fourd_core.formats.glb_builder import INDICES, VERTICES, GlbBuilder, build_glb
from fourd_core.formats.images import jpeg
from fourd_core.geometry.camera import CameraPath
from fourd_core.geometry.mesh import CLAMP_TO_EDGE, GAMMA, Mesh, Points
from fourd_core.geometry.rotations import continuous, to_quaternions
from fourd_core.skeleton.asset import RiggedAsset

MATT = {"metallicFactor": 0.0, "roughnessFactor": 0.85}


@dataclass(frozen=True)
class WorldPlacement:
    """Where a flip-book's meshes are in the world. They have the camera's axes."""

    origins: Points
    scale: float
    camera: CameraPath


def write_asset(path: Path, asset: RiggedAsset, camera: CameraPath | None = None) -> None:
    """One skinned, textured primitive. The first nodes are the joints, in their order."""
    with build_glb(path) as glb:
        roots = [glb.add_skeleton(asset.names, asset.parents, asset.joints)]
        glb.add("meshes", {"name": "subject", "primitives": [_skinned_primitive(glb, asset)]})
        roots.append(glb.add("nodes", {"name": "subject", "mesh": 0, "skin": 0}))
        time_accessor = glb.time_accessor(asset.motion.times)
        tracks = {"rotation": continuous(asset.motion.rotations), "translation": asset.motion.translations}
        for name, keys in tracks.items():
            for joint in range(len(asset.joints)):
                glb.animate(joint, name, time_accessor, keys[:, joint], "LINEAR")
        if camera is not None:
            roots.append(_add_camera(glb, camera, float(np.ptp(asset.mesh.bounds, axis=0).max()), "LINEAR"))
        glb.add("scenes", {"nodes": roots})


def write_flip_book(
    path: Path, meshes: Iterable[Mesh], times: Sequence[float], world: WorldPlacement | None = None
) -> None:
    """Each mesh is a node, whose scale is zero except during its own frame."""
    with build_glb(path) as glb:
        glb.add("materials", {"name": "subject", "pbrMetallicRoughness": MATT})
        for frame, mesh in enumerate(meshes):
            glb.add("meshes", {"primitives": [_coloured_primitive(glb, mesh)]})
            glb.add("nodes", {"name": f"frame {frame}", "mesh": frame} | ({"scale": [0, 0, 0]} if frame else {}))
            keys = sorted({0, frame, min(frame + 1, len(times) - 1)})
            shown = np.array([[key == frame] * 3 for key in keys])
            glb.animate(frame, "scale", glb.time_accessor([times[key] for key in keys]), shown, "STEP")
        roots = list(range(len(times)))
        if world is not None:
            subject = {"name": "subject", "children": roots, "scale": [world.scale] * 3}
            roots = [_add_moving(glb, subject, replace(world.camera, positions=world.origins), "STEP")]
            roots.append(_add_camera(glb, world.camera, 2 * world.scale, "STEP"))
        glb.add("scenes", {"nodes": roots})


def _add_camera(glb: GlbBuilder, path: CameraPath, subject_size: float, interpolation: str) -> int:
    lens = path.lens
    perspective = {"yfov": np.radians(lens.fov), "aspectRatio": lens.width / lens.height, "znear": subject_size / 40}
    node = {"name": "camera", "camera": glb.add("cameras", {"type": "perspective", "perspective": perspective})}
    return _add_moving(glb, node, path, interpolation)


def _add_moving(glb: GlbBuilder, node: Json, path: CameraPath, interpolation: str) -> int:
    """A node at the path's first pose, with keys for whatever changes along it."""
    tracks = {"rotation": continuous(to_quaternions(path.rotations)), "translation": path.positions}
    index = glb.add("nodes", node | {name: keys[0].tolist() for name, keys in tracks.items()})
    for name, keys in tracks.items():
        if np.ptp(keys, axis=0).any():
            glb.animate(index, name, glb.time_accessor(path.times), keys, interpolation)
    return index


def _skinned_primitive(glb: GlbBuilder, asset: RiggedAsset) -> Json:
    (texture,) = asset.mesh.textures
    image = glb.add(
        "images", {"name": "subject", "mimeType": "image/jpeg", "bufferView": glb.view(jpeg(texture.image))}
    )
    sampler = glb.add("samplers", {"wrapS": CLAMP_TO_EDGE, "wrapT": CLAMP_TO_EDGE})
    base_color = {"baseColorTexture": {"index": glb.add("textures", {"source": image, "sampler": sampler})}}
    glb.add("materials", {"name": "subject", "pbrMetallicRoughness": MATT | base_color})

    sources, uv, faces = texture.split_at_seams(asset.mesh.faces)
    extras = {
        "TEXCOORD_0": glb.array(uv.astype("<f4"), VERTICES),
        "JOINTS_0": glb.array(asset.influences[sources].astype("u1"), VERTICES),
        "WEIGHTS_0": glb.array(asset.weights[sources].astype("<f4"), VERTICES),
    }
    return _primitive(glb, asset.mesh.vertices[sources], asset.mesh.vertex_normals()[sources], faces, extras)


def _coloured_primitive(glb: GlbBuilder, mesh: Mesh) -> Json:
    colors = np.column_stack([mesh.colors_or_clay() ** GAMMA, np.ones(len(mesh.vertices))])
    extras = {"COLOR_0": glb.array((colors * 65535).round().astype("<u2"), VERTICES, normalized=True)}
    return _primitive(glb, mesh.vertices, mesh.vertex_normals(), mesh.faces, extras)


def _primitive(glb: GlbBuilder, vertices: Points, normals: Points, faces: np.ndarray, extras: Json) -> Json:
    normals[np.linalg.norm(normals, axis=1) < 0.999] = (0, 1, 0)
    attributes = {
        "POSITION": glb.array(vertices.astype("<f4"), VERTICES, bounded=True),
        "NORMAL": glb.array(normals.astype("<f4"), VERTICES),
    }
    indices = faces.reshape(-1, 1).astype("<u2" if len(normals) < 65535 else "<u4")
    return {"attributes": attributes | extras, "indices": glb.array(indices, INDICES), "material": 0}
