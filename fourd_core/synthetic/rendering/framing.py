"""Placing a subject before a camera: whole and at a distance, or close up, where the picture's edges cut it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh, Points, Vector
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.bodies.labelled import LabelledMesh

CLOSE_UPS = {("LeftLeg", "Hips"): 0.24, ("Hips", "Spine2"): 0.33, ("Spine2", "Neck"): 0.33, ("Neck", "Head"): 0.1}
"""The shares of close-ups whose lower edge is between two joints: the thighs, the waist, the shoulders and the face."""
DESK_SHARE = 0.35
"""Of those from the thighs up, where a desk hides everything below the waist."""
RAISED_HANDS_SHARE = 0.7
"""Of the close-ups, where the picture is tall enough for hands that are above the head."""
CLOSE_UP_SIDE = 288


@dataclass(frozen=True)
class View:
    """One frame's subject, in the frame of its camera."""

    subject: LabelledMesh
    camera: Camera
    desk: tuple[Vector, float] | None = None
    """The direction of up, and the height along it below which the subject is hidden."""

    def above_desk(self, points: Points) -> Bool[np.ndarray, " point"]:
        return points @ self.desk[0] >= self.desk[1] if self.desk else np.ones(len(points), bool)

    def visible_mesh(self) -> Mesh:
        """Without colours, and without what lies outside the picture or under the desk."""
        mesh, limit = self.subject.mesh, self.camera.width / 2 / self.camera.focal
        depths = -mesh.vertices[:, 2:].clip(max=-1e-3)
        plane = mesh.vertices[:, :2] / depths
        outside = np.column_stack([plane > limit, plane < -limit, ~self.above_desk(mesh.vertices)])
        faces = mesh.faces[~outside[mesh.faces].all(axis=1).any(axis=1)]
        return Mesh(np.hstack([plane.clip(-limit, limit) * depths, -depths]).astype(np.float32), faces)


def whole_views(poses: Iterable[LabelledMesh], tan_half_fov: float, side: int) -> Iterator[View]:
    """Each pose straight ahead at about one distance, with the focal length at which it fills the picture."""
    for frame, pose in enumerate(poses):
        low, high = pose.mesh.bounds
        half = (high - low) / 2
        if frame == 0:
            distance = max(half[:2].max() / tan_half_fov, 2.5 * half.max(), 3.0)
        pose = pose.transformed(translation=-(low + half) - (0, 0, max(distance, 1.5 * half[2])))
        vertices = pose.mesh.vertices
        yield View(pose, Camera(side, side, float(0.49 * side / np.abs(vertices[:, :2] / vertices[:, 2:]).max())))


def close_views(poses: Sequence[LabelledMesh], up: Vector, rng: np.random.Generator) -> list[View] | None:
    """A person before a near, wide camera that stands still. None if they are not upright enough for one."""
    joints = dict(zip(HUMAN.joints, poses[0].joints[HUMAN.rows], strict=True))
    top, trunk = joints["HeadTop_End"], joints["HeadTop_End"] - joints["Hips"]
    if trunk[1] < 0.5 * np.linalg.norm(trunk):
        return None
    low, high = list(CLOSE_UPS)[rng.choice(len(CLOSE_UPS), p=list(CLOSE_UPS.values()))]
    edge = joints[low] + rng.uniform(-0.2, 0.9) * (joints[high] - joints[low])
    head = 1.35 * float(np.linalg.norm(top - joints["Head"]))
    height, bottom = max(float(np.linalg.norm(top - edge)), head), min(edge[1], top[1] - head)
    if rng.random() < RAISED_HANDS_SHARE:
        height = max(height, joints["LeftHand_End"][1] - bottom, joints["RightHand_End"][1] - bottom)
    half = height * (1 + rng.triangular(-0.05, 0.15, 0.7)) / 2
    centre = np.array([joints["Neck"][0] + half * rng.normal(0, 0.22), bottom + half, max(joints["Neck"][2], top[2])])
    above_edge = poses[0].mesh.vertices[poses[0].mesh.vertices[:, 1] > centre[1] - half]
    distance = max(half / np.exp(rng.uniform(np.log(0.25), np.log(0.7))), 1.5 * (above_edge[:, 2].max() - centre[2]))
    camera, shift = (
        Camera(CLOSE_UP_SIDE, CLOSE_UP_SIDE, CLOSE_UP_SIDE / 2 * distance / half),
        -centre - (0, 0, distance),
    )
    waist = joints["Spine"] + rng.random() * (joints["Spine1"] - joints["Spine"])
    desk = (up, float((waist + shift) @ up)) if low == "LeftLeg" and rng.random() < DESK_SHARE else None
    return [View(pose.transformed(translation=shift), camera, desk) for pose in poses]
