"""A person's mesh through a performance, and pictures of it as a poor camera takes them."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from fourd_core.geometry.mesh import Matrix, Mesh, Points
from fourd_core.geometry.rotations import to_quaternions
from fourd_core.skeleton.asset import JointRotations
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.skeleton.hierarchy import to_local
from fourd_core.synthetic.bodies.people import Person, random_person_poses
from fourd_core.synthetic.motion.library import HumanMotion
from fourd_core.synthetic.rendering.domain_randomisation import Randomisation, RenderedFrame, render_randomised

LOOKS = Randomisation(recolored=0.12, flat_shaded=0.0)
HARD_SHARE, COARSE_SHARE, GREY_SHARE, DARK_SHARE = 0.15, 0.45, 0.15, 0.2
COARSE_SIDES = (50, 130)
"""The pixels across a person who is filmed from afar."""
CUT_RANGE = (-0.1, 0.75)
"""Where the picture's edge may cross a person whose legs are out of view, from the hips at 0 to the knees at 1."""


def posed_meshes(person: Person, rotations: JointRotations, hips: Points) -> Iterator[Mesh]:
    """`rotations` are in the world."""
    for pose, place in zip(person.play(to_quaternions(to_local(HUMAN.parents, rotations))), hips, strict=True):
        yield pose.mesh.transformed(translation=place - pose.joints[0])


def render_performance(
    person: Person, rotations: JointRotations, camera: Matrix, legs_in_view: bool, rng: np.random.Generator
) -> list[RenderedFrame]:
    """In another build and other clothes, and often small, grey or dark. `camera` turns the world into its axes."""
    motion = HumanMotion.without_contacts(to_quaternions(to_local(HUMAN.parents, rotations)))
    poses = random_person_poses(person, lambda *_: motion, np.arange(len(rotations)), rng)
    frames = list(render_randomised(poses, LOOKS, rng.random() < HARD_SHARE, rng, camera))
    if not legs_in_view:
        share = rng.uniform(*CUT_RANGE)
        frames = [_cut_off(frame, share) for frame in frames]
    side = int(rng.uniform(*COARSE_SIDES)) if rng.random() < COARSE_SHARE else None
    grey, noise = rng.random() < GREY_SHARE, rng.uniform(0.02, 0.09) * (rng.random() < DARK_SHARE)
    return [_poorly_filmed(frame, side, grey, noise, rng) for frame in frames]


def _cut_off(frame: RenderedFrame, share: float) -> RenderedFrame:
    hips, *knees = frame.camera.project(frame.truth.joints[HUMAN.indices("Hips", "LeftLeg", "RightLeg")])[:, 1]
    edge = hips + share * abs(max(knees) - hips)
    return replace(frame, mask=frame.mask & (np.arange(len(frame.mask)) < edge)[:, None])


def _poorly_filmed(
    frame: RenderedFrame, side: int | None, grey: bool, noise: float, rng: np.random.Generator
) -> RenderedFrame:
    """With `noise`, it was dark and has been brightened, which leaves little contrast."""
    size = frame.mask.shape[::-1]
    picture = np.dstack([frame.image / np.float32(255), frame.mask])
    picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA) if side else picture
    colors = picture[..., :3]
    colors[:] = colors.mean(axis=2, keepdims=True) if grey else colors
    if noise:
        colors[:] = 0.1 + 0.5 * colors + noise * rng.standard_normal(colors.shape, np.float32)
    picture = cv2.resize(picture, size).clip(0, 1)
    mask = picture[..., 3] > 0.5
    return replace(frame, image=(255 * picture[..., :3]).astype(np.uint8), mask=mask if mask.any() else frame.mask)
