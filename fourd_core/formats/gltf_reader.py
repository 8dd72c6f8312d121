"""Animated glTF files to characters."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import DecompressionBombError
from scipy.spatial.transform import Rotation

from fourd_core.errors import InputError, reading
from fourd_core.formats.glb import Glb, Json
from fourd_core.formats.gltf_compression import DECODING_FAILURES, DRACO, MESHOPT, decompress
from fourd_core.formats.gltf_materials import IMAGE_EXTENSIONS, TEXTURE_TRANSFORM, base_color
from fourd_core.formats.images import File
from fourd_core.geometry.mesh import Mesh
from fourd_core.skeleton.character import (
    REST,
    Animation,
    AnimationChannel,
    Character,
    MeshPrimitive,
    MorphTargets,
    NodeHierarchy,
    Skin,
)

SUPPORTED = {"KHR_mesh_quantization", DRACO, *MESHOPT, TEXTURE_TRANSFORM, *IMAGE_EXTENSIONS}
SHADING_PREFIXES = ("KHR_materials_", "KHR_lights_", "EXT_lights_")
"""These extensions change neither the geometry nor the base colour, but for specular-glossiness, which is applied."""
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error, DecompressionBombError)
TRIANGLES, STRIP, FAN = 4, 5, 6
MAX_TRIANGLES = 50_000_000
"""Enough for a flip-book of two thousand frames."""


@dataclass(frozen=True)
class CharacterFile:
    """A character, and where its nodes and parts are in the file's document."""

    path: File
    glb: Glb
    character: Character
    node_indices: tuple[int, ...]
    primitives: tuple[Json, ...]


def read_character(path: Path) -> Character:
    return read_character_file(path).character


def read_character_file(path: File) -> CharacterFile:
    refuse_fbx(path)
    with reading(path, "a GLB file", *MALFORMED, *DECODING_FAILURES):
        glb = Glb(path.read_bytes(), path if isinstance(path, Path) else None)
        document = glb.document
        _check_extensions(path, document)
        if (triangles := _triangles(document)) > MAX_TRIANGLES:
            raise InputError(f"{path} has {triangles:,} triangles, past the limit of {MAX_TRIANGLES:,}.")
        decompress(glb)
        order, nodes = _hierarchy(document.get("nodes", []))
        shown = [
            (index, primitive)
            for index in _in_scene(document, order, nodes)
            if "mesh" in (node := document["nodes"][index])
            for primitive in document["meshes"][node["mesh"]]["primitives"]
            if primitive.get("mode", TRIANGLES) in (TRIANGLES, STRIP, FAN)
        ]
        parts = tuple(_primitive(glb, index, primitive, order) for index, primitive in shown)
        if not parts:
            raise InputError(f"{path} holds no triangles.")
        animations = (_animation(glb, index, order) for index in range(len(document.get("animations", ()))))
        character = Character(nodes, parts, tuple(animation for animation in animations if animation.channels))
        for animation in (REST, *character.animations):  # Indices out of range fail here, under the file's name.
            if not np.isfinite(character.pose(animation).vertices).all():
                raise ValueError("it holds numbers that are not finite")
        return CharacterFile(path, glb, character, tuple(order), tuple(primitive for _, primitive in shown))


def count_triangles(path: Path) -> int:
    with reading(path, "a GLB file", *MALFORMED):
        return _triangles(Glb(path.read_bytes(), path).document)


def refuse_fbx(path: File) -> None:
    if path.suffix.lower() == ".fbx" and path.is_file():
        raise InputError(
            f"{path} is an FBX file: convert it to a GLB, in Blender with File > Import > FBX "
            "and then File > Export > glTF 2.0."
        )


def _check_extensions(path: File, document: Json) -> None:
    for name in document.get("extensionsRequired", ()):
        if name == "KHR_texture_basisu":
            raise InputError(f"{path} has KTX2 textures ({name}): export it with PNG, JPEG or WebP ones.")
        if name not in SUPPORTED and not name.startswith(SHADING_PREFIXES):
            raise InputError(f"{path} requires the extension {name}, which is not supported: export it without.")


def _triangles(document: Json) -> int:
    """In all the copies of every mesh, from the header. Every three vertices of a morph target count as one more."""

    def of(primitive: Json) -> int:
        corners = primitive.get("indices", primitive["attributes"]["POSITION"])
        counts = [document["accessors"][index]["count"] for index in (corners, primitive["attributes"]["POSITION"])]
        return int(max(counts) + counts[1] * len(primitive.get("targets", ()))) // 3

    sizes = [sum(map(of, mesh["primitives"])) for mesh in document.get("meshes", ())]
    return sum(sizes[node["mesh"]] for node in document.get("nodes", ()) if "mesh" in node)


def choose_animation(character: Character, name: str | None, path: Path) -> Animation:
    """The first animation whose name contains `name`, in any letter case."""
    if not character.animations:
        raise InputError(f"{path} has no animation.")
    for animation in character.animations:
        if (name or "").casefold() in animation.name.casefold():
            return animation
    names = ", ".join(animation.name for animation in character.animations)
    raise InputError(f"{path} has no animation named like '{name}', only {names}.")


def _hierarchy(nodes: list[Json]) -> tuple[dict[int, int], NodeHierarchy]:
    """Each node's index in an order with parents first, and the nodes in that order."""
    parents = {child: index for index, node in enumerate(nodes) for child in node.get("children", ())}
    queue = [index for index in range(len(nodes)) if index not in parents]
    for index in queue:
        queue.extend(child for child in dict.fromkeys(nodes[index].get("children", ())) if parents[child] == index)
    order = {index: place for place, index in enumerate(queue)}
    transforms = np.array([_transform(nodes[index]) for index in queue], float).reshape(-1, 10)
    ordered_parents = tuple(order[parents[index]] if index in parents else -1 for index in queue)
    names = tuple(str(nodes[index].get("name", "")) for index in queue)
    return order, NodeHierarchy(ordered_parents, transforms[:, :3], transforms[:, 3:7], transforms[:, 7:], names)


def _in_scene(document: Json, order: dict[int, int], nodes: NodeHierarchy) -> list[int]:
    roots = set(document["scenes"][document.get("scene", 0)].get("nodes", ()) if "scenes" in document else order)
    shown: list[bool] = []
    for index, parent in zip(order, nodes.parents, strict=True):
        shown.append(index in roots or (parent >= 0 and shown[parent]))
    return [index for index, place in order.items() if shown[place]]


def _transform(node: Json) -> list[float]:
    if "matrix" not in node:
        return [*node.get("translation", (0, 0, 0)), *node.get("rotation", (0, 0, 0, 1)), *node.get("scale", (1, 1, 1))]
    matrix = np.array(node["matrix"], float).reshape(4, 4).T
    scale = np.linalg.norm(matrix[:3, :3], axis=0) * np.sign(np.linalg.det(matrix[:3, :3]))
    rotation = Rotation.from_matrix(matrix[:3, :3] / scale if scale.all() else np.eye(3))
    return [*matrix[:3, 3], *rotation.as_quat(), *scale]


def _primitive(glb: Glb, index: int, primitive: Json, order: dict[int, int]) -> MeshPrimitive:
    node, attributes = glb.document["nodes"][index], primitive["attributes"]
    vertices = glb.array(attributes["POSITION"]).astype(np.float32)
    faces = _faces(glb, primitive, len(vertices))
    mesh = Mesh(vertices, faces, *base_color(glb, primitive, len(vertices), faces))
    morphs = skin = None
    if targets := primitive.get("targets"):
        offsets = [glb.array(target["POSITION"]) if "POSITION" in target else 0 * vertices for target in targets]
        weights = node.get("weights") or glb.document["meshes"][node["mesh"]].get("weights", [0.0] * len(targets))
        morphs = MorphTargets(np.stack(offsets), np.array(weights))
    if "skin" in node and "JOINTS_0" in attributes:
        skin = _skin(glb, glb.document["skins"][node["skin"]], attributes, order)
    return MeshPrimitive(mesh, order[index], skin, morphs)


def _faces(glb: Glb, primitive: Json, count: int) -> np.ndarray:
    indices = glb.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(count)
    if indices.min() < 0 or indices.max() >= count:
        raise ValueError("a face names a vertex that is not there")
    first = np.arange(len(indices) - 2)
    if primitive.get("mode") == STRIP:
        indices = indices[np.column_stack([first, first + 1 + first % 2, first + 2 - first % 2])]
    elif primitive.get("mode") == FAN:
        indices = indices[np.column_stack([first + 1, first + 2, 0 * first])]
    return indices.reshape(-1, 3).astype(np.int32)


def _skin(glb: Glb, skin: Json, attributes: Json, order: dict[int, int]) -> Skin:
    sets = [name.removeprefix("JOINTS") for name in attributes if name.startswith("JOINTS_")]
    joints = np.hstack([glb.array(attributes["JOINTS" + suffix]) for suffix in sets]).astype(np.int32)
    weights = np.hstack([glb.array(attributes["WEIGHTS" + suffix]) for suffix in sets]).astype(np.float32)
    weights[weights.sum(axis=1) == 0, 0] = 1
    nodes = np.array([order[joint] for joint in skin["joints"]])
    binds = np.tile(np.eye(4), (len(nodes), 1, 1))
    if "inverseBindMatrices" in skin:
        binds = glb.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)[: len(nodes)]
    return Skin(nodes, binds, joints, weights / weights.sum(axis=1, keepdims=True))


def _animation(glb: Glb, index: int, order: dict[int, int]) -> Animation:
    animation, channels = glb.document["animations"][index], []
    for channel in animation["channels"]:
        target, sampler = channel["target"], animation["samplers"][channel["sampler"]]
        if target.get("node") in order and target["path"] in ("translation", "rotation", "scale", "weights"):
            times, interpolation = glb.array(sampler["input"])[:, 0], sampler.get("interpolation", "LINEAR")
            rows = len(times) * (3 if interpolation == "CUBICSPLINE" else 1)
            values = glb.array(sampler["output"]).reshape(rows, -1)
            channels.append(AnimationChannel(order[target["node"]], target["path"], times, values, interpolation))
    return Animation(animation.get("name") or f"animation {index}", tuple(channels))
