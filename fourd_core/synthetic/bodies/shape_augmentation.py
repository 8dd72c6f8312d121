"""A body with random proportions and accessories, so that a model cannot memorise its subjects."""

import re
from dataclasses import replace

import numpy as np

from fourd_core.geometry.mesh import normalise
from fourd_core.synthetic.bodies.body import Capsule, CapsuleBody, Triple

LIMBS = ("arm", "leg", "fore", "hind", "wing", "neck", "tail")
MAX_ACCESSORIES = 5
"""At most, each with its mirror image."""


def randomise_shape(body: CapsuleBody, amount: float, rng: np.random.Generator) -> CapsuleBody:
    """The same bones, so the same gaits fit. Left and right stay alike."""
    stoutness, deviation = amount * rng.random() * (rng.random() < 0.6 * amount), amount * rng.uniform(0.3, 1)
    parts = [re.sub(r"^(left|right) | \d+$", "", name) for name in body.names]
    styles = {part: _style(part, stoutness, deviation, rng) for part in dict.fromkeys(parts)}
    styles["jaw"] = styles["head"]
    stretches, girths, colors = zip(*(styles[part] for part in parts), strict=True)

    joints: list[np.ndarray] = []

    def moved(bone: int, points: np.ndarray) -> np.ndarray:
        return (joints[bone] + (points - body.joints[bone]) * stretches[bone]).astype(np.float32)

    for parent, joint in zip(body.parents, body.joints, strict=True):
        joints.append(joint if parent < 0 else moved(parent, joint))
    shapes = [
        replace(
            shape,
            start=moved(shape.bone, shape.start),
            end=moved(shape.bone, shape.end),
            squash=(shape.squash * girths[shape.bone]).astype(np.float32),
            color=colors[shape.bone] or shape.color,
        )
        for shape in body.shapes
    ]
    for _ in range(rng.integers(MAX_ACCESSORIES + 1)):
        shapes += _accessory(shapes[: len(body.shapes)], body.names, rng)
    spheres = [(bone, sphere.with_vertices(moved(bone, sphere.vertices))) for bone, sphere in body.spheres]
    return replace(body, joints=joints, shapes=shapes, spheres=spheres)


def _style(
    part: str, stoutness: float, deviation: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Triple | None]:
    """How far a part stretches along each axis, how much thicker its capsules are, and any new colour."""
    size, skew, color = deviation * rng.normal(0, 0.2), deviation * rng.normal(0, 0.12, 3), _color(rng, 0.25)
    if part in LIMBS:
        girth = np.exp(deviation * rng.normal(0, 0.22) + 0.5 * stoutness + skew)
        return np.full(3, np.exp(size - 0.45 * stoutness)), girth, color
    growth = {"head": (1.0, 0.9, 0.8), "foot": (0.7, 0.7, 0.3)}.get(part, (0.55, 0.05, 0.3))
    stretch = np.exp((size if part in ("head", "foot", "fin") else size / 3) + stoutness * np.array(growth) + skew)
    return stretch, stretch, color


def _accessory(shapes: list[Capsule], names: list[str], rng: np.random.Generator) -> list[Capsule]:
    """A horn, plate, pad or pack, rooted on one of the larger shapes."""
    mean_radii = np.array([max(shape.radii) * shape.squash.prod() ** (1 / 3) for shape in shapes])
    parent = shapes[index := rng.choice(len(shapes), p=mean_radii**1.5 / (mean_radii**1.5).sum())]
    central = parent.start[0] == 0 and rng.random() < 0.4
    outwards = normalise(rng.normal((0, 0.5, 0), (not central, 1, 1)))
    along, radius = rng.random(), mean_radii[index] * rng.uniform(0.2, 0.8)
    core = parent.start + along * (parent.end - parent.start)
    root = core + 0.8 * outwards * parent.squash * np.interp(along, (0, 1), parent.radii)
    tip = root + normalise(outwards + rng.normal(0, 0.4, 3) * (not central, 1, 1)) * mean_radii[index] * rng.uniform(
        0.1, 1.3
    )
    squash = np.where(rng.random(3) < 0.25, 0.35, 1).astype(np.float32)
    one = Capsule(
        parent.bone, root, tip, (radius, radius * rng.uniform(0.15, 1.1)), _color(rng, 0.6) or parent.color, squash
    )
    twin = re.sub("left|right", lambda side: "left" if side[0] == "right" else "right", names[parent.bone])
    other = replace(one, bone=names.index(twin), start=root * (-1, 1, 1), end=tip * (-1, 1, 1))
    return [one] if central else [one, other]


def _color(rng: np.random.Generator, chance: float) -> Triple | None:
    red, green, blue = rng.uniform(0.1, 1) * rng.uniform(0.4, 1, 3)
    return (red, green, blue) if rng.random() < chance else None
