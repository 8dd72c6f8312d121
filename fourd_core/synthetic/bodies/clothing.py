"""Other clothes for a person in the T-pose: new colours, bare skin, and hair, hats, bags, dresses and coats.

Lengths are in metres.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from trimesh.creation import icosphere

from fourd_core.geometry.mesh import Mesh, Points, Vector
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.skinning import SkinWeights

HANDS = HUMAN.indices("LeftHand", "RightHand")
TOP = HUMAN.indices(
    "Spine", "Spine1", "Spine2", *(side + name for side in ("Left", "Right") for name in ("Shoulder", "Arm", "ForeArm"))
)
BOTTOM = HUMAN.indices("Hips", "LeftUpLeg", "RightUpLeg", "LeftLeg", "RightLeg")
FEET = HUMAN.indices("LeftFoot", "RightFoot", "LeftToeBase", "RightToeBase")
SKIRT_SHARE, DRESS_SHARE, COAT_SHARE, SPORTSWEAR_SHARE, LEOTARD_SHARE = 0.04, 0.07, 0.04, 0.22, 0.12
HAIR = ((0.06, 0.05, 0.05), (0.25, 0.16, 0.1), (0.45, 0.28, 0.15), (0.8, 0.66, 0.42))


def dress(
    mesh: Mesh, joints: Points, weights: SkinWeights, rng: np.random.Generator
) -> Iterator[tuple[Mesh, SkinWeights]]:
    """The person in other colours, and then each thing that is added to them."""
    shares = {"skirt": SKIRT_SHARE, "dress": DRESS_SHARE, "coat": COAT_SHARE, "sportswear": SPORTSWEAR_SHARE}
    shares["leotard"] = LEOTARD_SHARE
    outfit = str(rng.choice([*shares, "own"], p=[*shares.values(), 1 - sum(shares.values())]))
    fabric = _fabric(rng)
    yield _recolored(mesh, joints, weights, outfit, fabric, rng), weights
    if outfit in ("skirt", "dress", "coat"):
        yield _skirt(joints, rng.uniform(0.04, 0.1) if outfit == "coat" else rng.uniform(0.04, 0.3), fabric, rng)
    yield from _accessories(joints, rng)


def _recolored(
    mesh: Mesh, joints: Points, weights: SkinWeights, outfit: str, fabric: Vector, rng: np.random.Generator
) -> Mesh:
    """The top, trousers and shoes each keep their texture, are tinted or are plain. Some are cut short, or off."""
    (texture,), owner, (x, y, _) = mesh.textures, weights.argmax(axis=1), mesh.vertices.T
    top, bottom, feet = (np.isin(owner, part) for part in (TOP, BOTTOM, FEET))
    colors, plain = np.ones_like(mesh.vertices), np.zeros(len(owner), bool)
    for part in (top, bottom, feet):
        if (draw := rng.random()) < 0.25:
            colors[part] = rng.uniform(0.6, 2) * rng.uniform(0.6, 1.3, 3)
        elif draw < 0.45:
            colors[part], plain[part] = _fabric(rng), True
    if outfit in ("dress", "coat"):
        colors[top], plain[top] = fabric, True
    elif outfit == "leotard":
        colors[top | bottom], plain[top | bottom] = fabric, True

    shoulder, hand, hip, knee = joints[HUMAN.indices("LeftArm", "LeftHand", "LeftUpLeg", "LeftLeg")]
    short = {"sportswear": 0.85, "dress": 0.7, "skirt": 0.6, "leotard": 0.5, "coat": 0.0}.get(outfit, 0.2)
    bare = top & (np.abs(x) > rng.uniform(0.7 * shoulder[0], 0.6 * hand[0])) & (rng.random() < short)
    bare |= top & (rng.random() < 0.35) & (outfit == "sportswear")
    bare |= bottom & (y < rng.uniform(knee[1], hip[1] + 0.02)) & (rng.random() < short)
    bare |= feet & (rng.random() < 0.35 * short)
    bare |= (feet | bottom & (y < hip[1] - 0.1 + 0.9 * np.abs(x))) & (outfit == "leotard")
    texels = texture.uv[np.isin(owner[mesh.faces[:, 0]], HANDS), 0] % 1 * texture.image.shape[1::-1]
    colors[bare] = np.median(texture.image[texels[:, 1].astype(int), texels[:, 0].astype(int)], axis=0) / 255

    # A texture covers a run of faces, so the plain ones go last.
    textured = ~(plain | bare)[mesh.faces].all(axis=1)
    faces = np.vstack([mesh.faces[textured], mesh.faces[~textured]])
    return Mesh(mesh.vertices, faces, colors, (replace(texture, uv=texture.uv[textured]),))


def _accessories(joints: Points, rng: np.random.Generator) -> Iterator[tuple[Mesh, SkinWeights]]:
    def attached(
        name: str, offset: tuple[float, ...], radii: tuple[float, ...], color: Vector
    ) -> tuple[Mesh, SkinWeights]:
        (joint,), (points, faces) = HUMAN.indices(name), _sphere()
        rounded = np.sign(points) * np.abs(points) ** rng.uniform(0.55, 1)
        vertices = joints[joint] + offset + rounded * radii * rng.uniform(0.8, 1.2, 3)
        return _colored(vertices, faces, color), np.eye(len(joints), dtype=np.float32)[[joint] * len(points)]

    if rng.random() < 0.1:
        color, brim = _fabric(rng), rng.uniform(0.1, 0.2)
        yield attached("HeadTop_End", (0, -0.05, 0), (0.105, 0.08, 0.115), color)
        yield attached("HeadTop_End", (0, -0.08, 0.2 - brim), (brim, 0.012, brim), color)
    if rng.random() < 0.2:  # Long hair: down the back, and most often over the ears too.
        color, length = rng.uniform(0.7, 1.2) * np.array(HAIR[rng.integers(len(HAIR))]), rng.uniform(0.12, 0.24)
        yield attached("HeadTop_End", (0, -0.03 - length, -0.06), (0.1, length, 0.065), color)
        yield attached("HeadTop_End", (0, -0.07, -0.015), (0.095, 0.075, 0.1), color)
        for side in (-1, 1) if rng.random() < 0.7 else ():
            yield attached("HeadTop_End", (0.082 * side, -0.04 - length, 0.01), (0.03, length, 0.055), color)
    if rng.random() < 0.08:  # A backpack.
        yield attached("Spine2", (0, -0.05, -0.2), (0.16, rng.uniform(0.18, 0.32), 0.11), _fabric(rng))
    if rng.random() < 0.06:  # A bag at the hip, or something held.
        yield attached("LeftUpLeg", (0.13, 0, 0), (0.05, 0.12, 0.15), _fabric(rng))
    if rng.random() < 0.06:
        yield attached("LeftHand_End", (0.05, 0, 0), tuple(rng.uniform(0.02, 0.16, 3)), _fabric(rng))


def _skirt(joints: Points, flare: float, color: Vector, rng: np.random.Generator) -> tuple[Mesh, SkinWeights]:
    """A cone from the waist, whose hem follows the thighs."""
    (points, faces), weights = _sphere(), np.zeros((len(_sphere()[0]), len(joints)), np.float32)
    down = ((0.75 - points[:, 1]) / 1.5).clip(0, 1)
    radius = (0.15 + flare * down**0.7) / np.hypot(points[:, 0], points[:, 2]).clip(0.66)
    offsets = np.column_stack(
        [points[:, 0] * radius, 0.08 - rng.uniform(0.35, 0.85) * down, points[:, 2] * radius * 0.85]
    )
    left, pull = (0.5 + points[:, 0]).clip(0, 1), 0.7 * down
    weights[:, HUMAN.indices("Hips", "LeftUpLeg", "RightUpLeg")] = np.column_stack(
        [1 - pull, pull * left, pull * (1 - left)]
    )
    return _colored(joints[0] + offsets, faces, color), weights


def _fabric(rng: np.random.Generator) -> Vector:
    saturation = rng.random() ** 2
    return rng.uniform(0.08, 1) * (1 - saturation * rng.random(3))


def _colored(vertices: Points, faces: np.ndarray, color: Vector) -> Mesh:
    return Mesh(vertices.astype(np.float32), faces, np.tile(color.astype(np.float32), (len(vertices), 1)))


@cache
def _sphere() -> tuple[Points, np.ndarray]:
    sphere = icosphere(2)
    return np.array(sphere.vertices), np.array(sphere.faces, np.int32)
