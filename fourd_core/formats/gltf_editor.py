"""Copies of a user's glTF file with one thing changed. Its materials, textures and other nodes stay as they are."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from fourd_core.formats.glb import Glb, Json
from fourd_core.formats.glb_builder import INDICES, VERTICES, GlbBuilder, build_glb
from fourd_core.formats.gltf_reader import CharacterFile
from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.body_plans import BodyPlan
from fourd_core.skeleton.character import AnimationChannel, MeshPrimitive
from fourd_core.skeleton.skinning import blend_transforms


def write_with_animation(path: Path, file: CharacterFile, channels: Iterable[AnimationChannel]) -> None:
    """The channels share their times, and index the character's nodes."""
    nodes, times = file.character.nodes, None
    with build_glb(path) as glb:
        glb.copy(file.glb)
        for channel in channels:
            index, times = file.node_indices[channel.node], glb.time_accessor(channel.times) if times is None else times
            if glb.document["nodes"][index].pop("matrix", None):  # A node with a matrix cannot be animated.
                for name in ("translation", "rotation", "scale"):
                    glb.document["nodes"][index][name] = getattr(nodes, name)[channel.node].tolist()
            glb.animate(index, channel.property, times, channel.values, channel.interpolation)


def write_with_skin(
    path: Path,
    file: CharacterFile,
    plan: BodyPlan,
    joints: Points,
    influences: Int[np.ndarray, "vertex 4"],
    weights: Float[np.ndarray, "vertex 4"],
) -> None:
    """With a skeleton in place of any skins and animations. The vertices are those of `Character.pose`.

    A skinned mesh ignores its node's transform, so each is moved into the world's axes, on a new root node.
    """
    world = file.character.nodes.world_transforms()
    with build_glb(path) as glb:
        glb.copy(file.glb)
        document, first = glb.document, 0
        meshes, _, _ = (document.pop(kind, None) for kind in ("meshes", "skins", "animations"))
        primitives: dict[int, list[Json]] = {}
        for part, source in _shown(file):
            own = slice(first, first := first + len(part.mesh.vertices))
            primitive = _in_world(glb, file.glb, source, part, world)
            primitive["attributes"]["JOINTS_0"] = glb.array(influences[own].astype("u1"), VERTICES)
            primitive["attributes"]["WEIGHTS_0"] = glb.array(weights[own].astype("<f4"), VERTICES)
            primitives.setdefault(file.node_indices[part.node], []).append(primitive)

        moved = []
        for index, node in enumerate(document["nodes"]):
            mesh, _, morphs = (node.pop(name, None) for name in ("mesh", "skin", "weights"))
            if index in primitives:
                new = {"mesh": glb.add("meshes", meshes[mesh] | {"primitives": primitives[index]}), "skin": 0}
                moved.append(new | {"name": node.pop("name", "mesh")} | ({"weights": morphs} if morphs else {}))
        scene = document.setdefault("scenes", [{}])[document.setdefault("scene", 0)]
        skeleton = glb.add_skeleton(plan.joints, plan.parents, joints)
        scene.setdefault("nodes", []).extend([skeleton, *(glb.add("nodes", n) for n in moved)])


def write_without_faces(path: Path, file: CharacterFile, removed: Bool[np.ndarray, " face"]) -> None:
    """The faces are those of `Character.pose`. The vertices that only they use go too."""
    with build_glb(path) as glb:
        glb.copy(file.glb)
        primitives, first = dict[int, list[Json]](), 0
        for part, source in _shown(file):
            faces = part.mesh.faces[~removed[first : (first := first + len(part.mesh.faces))]]
            kept = primitives.setdefault(file.node_indices[part.node], [])
            if len(faces):
                kept.append(source if len(faces) == len(part.mesh.faces) else _with_faces(glb, file.glb, source, faces))
        for index, kept in primitives.items():
            mesh = glb.document["meshes"][(node := glb.document["nodes"][index]).pop("mesh")]
            node |= {"mesh": glb.add("meshes", mesh | {"primitives": kept})} if kept else {}


def _shown(file: CharacterFile) -> list[tuple[MeshPrimitive, Json]]:
    """The parts of `Character.pose`, each with its entry in the document."""
    shown = set(map(id, file.character.shown_parts(file.character.nodes.world_transforms())))
    return [pair for pair in zip(file.character.parts, file.primitives, strict=True) if id(pair[0]) in shown]


def _with_faces(glb: GlbBuilder, source: Glb, primitive: Json, faces: Int[np.ndarray, "face 3"]) -> Json:
    used, indices = np.unique(faces.ravel(), return_inverse=True)

    def subset(attributes: Json) -> Json:
        arrays = {name: source.array(index)[used] for name, index in attributes.items()}
        return {
            name: glb.array(rows if name.startswith("JOINTS_") else rows.astype("<f4"), VERTICES, name == "POSITION")
            for name, rows in arrays.items()
        }

    targets = {"targets": list(map(subset, primitive["targets"]))} if "targets" in primitive else {}
    triangles = {"mode": 4, "indices": glb.array(indices[:, None].astype("<u4"), INDICES)}
    return primitive | triangles | targets | {"attributes": subset(primitive["attributes"])}


def _in_world(glb: GlbBuilder, source: Glb, primitive: Json, part: MeshPrimitive, world: np.ndarray) -> Json:
    transforms = world[part.node, None, :3]
    if skin := part.skin:
        transforms = blend_transforms(skin.joints, skin.weights, skin.joint_transforms(world))
    linear, mirrored = transforms[..., :3], not part.skin and np.linalg.det(world[part.node]) < 0
    cofactors = np.cross(np.roll(linear, -1, axis=1), np.roll(linear, -2, axis=1)) * (-1 if mirrored else 1)
    cofactors /= np.linalg.norm(cofactors, axis=(1, 2), keepdims=True) / 3**0.5 + 1e-30

    def moved(attributes: Json, is_morph: bool) -> Json:
        changed = {name: index for name, index in attributes.items() if not name.startswith(("JOINTS_", "WEIGHTS_"))}
        for name in sorted(changed.keys() & {"POSITION", "NORMAL", "TANGENT"}):
            rows = source.array(attributes[name]).astype("<f4")
            rows[:, :3] = np.matvec(cofactors if name == "NORMAL" else linear, rows[:, :3])
            if not is_morph:
                rows[:, :3] = rows[:, :3] + transforms[..., 3] if name == "POSITION" else normalise(rows[:, :3])
            rows[:, 3:] *= -1 if mirrored else 1
            changed[name] = glb.array(rows, VERTICES, bounded=name == "POSITION")
        return changed

    result = primitive | {"attributes": moved(primitive["attributes"], False)}
    if "targets" in primitive:
        result["targets"] = [moved(target, True) for target in primitive["targets"]]
    if mirrored:
        result |= {"mode": 4, "indices": glb.array(part.mesh.faces[:, ::-1].reshape(-1, 1).astype("<u4"), INDICES)}
    return result
