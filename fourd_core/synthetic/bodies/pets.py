"""Cats and dogs on the quadruped body plan, with short bodies, round heads, eyes and ears.

Lengths are against a back of 1, from the pelvis to the withers.
"""

from dataclasses import dataclass

import numpy as np

from fourd_core.geometry.mesh import Points, normalise
from fourd_core.skeleton.body_plans import QUADRUPED
from fourd_core.synthetic.bodies.body import SIDES, CapsuleBody, Triple
from fourd_core.synthetic.bodies.labelled import LabelledBody, LabelledMesh
from fourd_core.synthetic.motion.augmentation import rms_radius
from fourd_core.synthetic.motion.random_poses import PET_MOTION, random_motion

Range = tuple[float, float]

COATS = (
    (0.1, 0.09, 0.09),
    (0.5, 0.5, 0.52),
    (0.85, 0.55, 0.25),
    (0.45, 0.35, 0.25),
    (0.93, 0.9, 0.85),
    (0.8, 0.68, 0.5),
)
WHITE, DARK, BLACK, PINK = (0.95, 0.93, 0.9), (0.25, 0.18, 0.14), (0.06, 0.05, 0.05), (0.8, 0.5, 0.5)


@dataclass(frozen=True)
class Breeds:
    """The least and the most of each proportion."""

    leg: Range
    girth: Range
    neck: Range
    skull: Range
    muzzle: Range
    """How far the nose is in front of the skull's centre, in radii of the skull."""
    tail: Range
    floppy_ears: float
    """The share that has them."""
    iris: Triple


CATS = Breeds((0.62, 0.92), (0.26, 0.54), (0.2, 0.34), (0.2, 0.32), (1.0, 1.2), (0.6, 1.0), 0.0, (0.7, 0.72, 0.25))
DOGS = Breeds((0.55, 1.15), (0.24, 0.38), (0.3, 0.5), (0.17, 0.28), (1.25, 2.1), (0.2, 0.8), 0.55, (0.2, 0.12, 0.07))


def random_pet(breeds: Breeds, rng: np.random.Generator, cells: int) -> LabelledBody:
    leg, girth, neck, skull, muzzle, tail = (
        rng.uniform(*each) for each in (breeds.leg, breeds.girth, breeds.neck, breeds.skull, breeds.muzzle, breeds.tail)
    )
    at = _joints(leg, girth, neck, skull, muzzle, tail, rng)
    coat = COATS[rng.integers(len(COATS))]
    bib, socks, points = (WHITE if rng.random() < share else coat for share in (0.4, 0.35, 0.1))
    mask = DARK if rng.random() < 0.2 else coat  # As a Siamese cat or a shepherd dog has.
    thick, brush = rng.uniform(0.055, 0.07) + 0.07 * girth, rng.uniform(0.045, 0.06) + 0.07 * rng.random() ** 3
    axis = np.array([0, 0.45 * girth, 0])  # The spine's joints lie above the trunk's middle.
    flesh: dict[str, list[tuple[np.ndarray, np.ndarray, Range, Triple]]] = {
        "pelvis": [(at["pelvis"] - axis, at["spine"] - axis, (girth, girth * rng.uniform(0.85, 1.1)), coat)],
        "spine": [(at["spine"] - axis, at["withers"] - axis, (girth, girth * 0.95), coat)],
        "withers": [
            (at["withers"] - axis / 2, at["head"], (0.8 * girth, skull * rng.uniform(0.7, 1)), coat),
            (at["withers"] - axis + (0, 0, 0.4 * girth), at["head"] - axis, (0.62 * girth, 0.5 * skull), bib),
        ],
        "tail_base": [(at["tail_base"], at["tail_tip"], (brush, brush * rng.uniform(0.7, 1.2)), points)],
    }
    for side, _ in SIDES:
        shoulder, carpus, paw, hip, stifle, hock, foot = (joint for name, joint in at.items() if name.startswith(side))
        flesh[f"{side}_shoulder"] = [(shoulder, carpus, (0.5 * girth, thick), coat)]
        flesh[f"{side}_front_knee"] = [(carpus, paw, (thick, 1.1 * thick), socks)]
        flesh[f"{side}_hip"] = [(hip, stifle, (0.7 * girth, 0.25 * girth + thick), coat)]
        flesh[f"{side}_hind_knee"] = [(stifle, hock, (0.2 * girth + thick, 0.9 * thick), coat)]
        flesh[f"{side}_hock"] = [(hock, foot, (0.9 * thick, 1.1 * thick), socks)]

    body, face = CapsuleBody(softness=rng.uniform(0.05, 0.09)), np.empty((0, 3))
    for name, parent in zip(QUADRUPED.joints, QUADRUPED.parents, strict=True):
        body.bone(name, QUADRUPED.joints[parent] if parent >= 0 else None, at[name])
        for capsule in flesh.get(name, ()):
            body.capsule(*capsule, (0.88, 1, 1))
        if name == "head":
            face = _head(body, breeds, at["head"] + (0, 0.1 * skull, 0.45 * skull), skull, at["nose"], mask, bib, rng)
    mesh, weights = body.skinned_surface(cells)
    return LabelledBody(mesh, np.array(body.joints, float), weights, face, QUADRUPED)


def random_pet_poses(pet: LabelledBody, times: np.ndarray, rng: np.random.Generator) -> list[LabelledMesh]:
    """Sitting, lying or on the move, at a size of about 1."""
    poses = pet.play(random_motion(QUADRUPED, times, rng, PET_MOTION))
    return [pose.transformed(1 / rms_radius(pet.mesh)) for pose in poses]


def _joints(
    leg: float, girth: float, neck: float, skull: float, muzzle: float, tail: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    back, out, rise, lift = leg + 0.55 * girth, 0.5 * girth, rng.uniform(0.45, 0.95), rng.uniform(-0.8, 0.9)
    head = np.array([0, back + neck * np.sin(rise), 0.5 + neck * np.cos(rise)])
    nose = head + skull * np.array([0, -0.12 * muzzle, 0.45 + muzzle])
    tail_base = np.array([0, back, -0.5 - 0.75 * girth])
    joints = {
        "pelvis": (0, back, -0.5), "spine": (0, back, 0), "withers": (0, back, 0.5), "head": head, "nose": nose,
        "chin": nose - skull * np.array([0, 0.4, 0.2]), "tail_base": tail_base,
        "tail_tip": tail_base + tail * np.array([0, np.sin(lift), -np.cos(lift)]),
    }  # fmt: skip
    for side, x in SIDES:
        limbs = {
            "shoulder": (0.9, 0.54), "front_knee": (0.26, 0.53), "front_foot": (0.08, 0.57), "hip": (1.02, -0.54),
            "hind_knee": (0.66, -0.4), "hock": (0.36, -0.62), "hind_foot": (0.08, -0.55),
        }  # fmt: skip
        joints |= {f"{side}_{name}": (x * out, height * leg, z) for name, (height, z) in limbs.items()}
    return {name: np.array(joint, float) for name, joint in joints.items()}


def _head(
    body: CapsuleBody,
    breeds: Breeds,
    centre: np.ndarray,
    skull: float,
    nose: np.ndarray,
    coat: Triple,
    bib: Triple,
    rng: np.random.Generator,
) -> Points:
    """Add it to `body`, and give its `FACE_LANDMARKS`."""
    snout, forwards = skull * rng.uniform(0.3, 0.42), normalise(nose - centre)
    body.capsule(centre, centre, (skull, skull), coat, (rng.uniform(0.95, 1.15), 0.92, 0.95))
    body.capsule(
        centre - (0, 0.3 * skull, 0), nose - 1.1 * snout * forwards - (0, 0.3 * snout, 0), (0.6 * skull, snout), bib
    )
    body.sphere(
        nose - 0.08 * skull * forwards,
        (0.12 + 0.08 * breeds.floppy_ears) * skull,
        PINK if rng.random() > 0.5 + breeds.floppy_ears else BLACK,
    )
    floppy, length = rng.random() < breeds.floppy_ears, skull * rng.uniform(0.5, 1.1)
    ear = (0.45, -1.1, 0) if floppy else (rng.uniform(0.15, 0.55), 0.9, 0)
    eyes, tips = [], []
    for _, x in SIDES:
        gaze, root = (
            normalise(np.array([0.45 * x, 0.2, 0.85])),
            centre + skull * np.array([(0.6 + 0.3 * floppy) * x, 0.6, -0.1]),
        )
        body.sphere(centre + 0.88 * skull * gaze, 0.19 * skull, breeds.iris)
        body.sphere(centre + 0.99 * skull * gaze, 0.1 * skull, BLACK)
        tips.append(root + length * np.multiply(ear, (x, 1, 1)))
        body.capsule(
            root, tips[-1], (0.4 * skull, (0.1 + 0.2 * floppy) * skull), coat, (0.5, 1, 1) if floppy else (1, 1, 0.5)
        )
        eyes.append(centre + skull * gaze)
    return np.array([*eyes, *tips])
