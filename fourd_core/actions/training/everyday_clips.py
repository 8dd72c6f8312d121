"""The clips that `everyday` learns from: windows of named motion, as a colour video or a depth camera gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from fourd_core.actions.data.posed_body import HIPS, PosableBody, facing_forwards, interpolate
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.preprocessing import PointFrames, centre_and_height, downsample_points, normalise_points
from fourd_core.actions.training.joint_readings import FPS_RANGE, JointReading, random_camera
from fourd_core.formats.motion_library import LIBRARY_FPS
from fourd_core.geometry.rotations import about_y
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.everyday.sampler import EverydaySampler, random_action, random_interval
from fourd_core.synthetic.motion.everyday.written import NONE, Performance
from fourd_core.synthetic.motion.posing import to_face_front
from fourd_core.synthetic.sensors.joint_errors import PARENTS, camera_motion, misread
from fourd_core.synthetic.sensors.kinect import random_appearance, random_sensor, scan

WINDOW_SECONDS = (1.3, 2.0, 3.6)
"""The least, the likeliest and the most."""
DEPTH_SHARE, TURNED_SHARE = 0.18, 0.05
"""Of all clips; and of those, the share that is far from upright, as with the wrong axes, and so shows no action."""
READ_SHARE, MISREAD_SHARE = 0.35, 0.4
"""Of the colour clips, whose joints are the network's readings; and of those, that get simulated errors as well."""
UNSEEN_LEG_BONES = {0: 0.55, 3: 0.12, 4: 0.33}
"""The shares of the clips that are whole, cut off below the knees, and cut off above them."""

Scan = tuple[PointFrames, JointPositions]


@dataclass(frozen=True)
class EverydayClip:
    points: PointFrames
    joints: JointPositions
    """Those that were scanned, in the points' coordinates."""
    action: str


@dataclass(frozen=True)
class EverydayClips:
    sampler: EverydaySampler
    readings: Mapping[str, Sequence[JointReading]]
    body: PosableBody
    model_config: ModelConfig

    def draw(self, rng: Generator, action: str | None = None, depth: bool | None = None) -> EverydayClip:
        action = action or random_action(rng)
        depth = rng.random() < DEPTH_SHARE if depth is None else depth
        unseen = int(rng.choice(list(UNSEEN_LEG_BONES), p=list(UNSEEN_LEG_BONES.values())))
        unseen *= action not in ("kick", "push-up")
        if not depth and (readings := self.readings.get(action)) and rng.random() < READ_SHARE:
            points, joints = self._from_reading(readings[rng.integers(len(readings))], unseen, rng)
        else:
            performance = self.sampler.sample(action, rng)
            times = self._window(performance.seconds, performance.peaks, rng)
            points, joints = (self._from_depth if depth else self._from_colour)(performance, times, unseen, rng)
        if depth and action != "push-up" and rng.random() < TURNED_SHARE:
            turn = Rotation.from_euler("zy", (rng.uniform(70, 290), rng.uniform(0, 360)), degrees=True).as_matrix()
            points, joints, action = points @ turn, joints @ turn, NONE
        centre, height = centre_and_height(points)
        points = normalise_points(points)
        if depth:
            points = downsample_points(torch.from_numpy(points)[None], self.model_config.points)[0].numpy()
        return EverydayClip(points, (joints - centre) / height, action)

    def _window(self, seconds: float, peaks: Float[np.ndarray, " peak"], rng: Generator) -> Float[np.ndarray, " frame"]:
        interval = random_interval(seconds, peaks, rng.triangular(*WINDOW_SECONDS), rng)
        return np.linspace(*interval, self.model_config.frames)

    def _from_reading(self, reading: JointReading, unseen: int, rng: Generator) -> Scan:
        read = _another_person(reading.positions, rng)
        if rng.random() < MISREAD_SHARE:
            read = misread(read, reading.times, unseen, rng)
        else:
            read = read + camera_motion(read[:, HIPS], reading.times, rng)[:, None]
        return self._scan(read, reading.times, self._window(reading.times[-1], reading.peaks, rng), rng)

    def _from_colour(self, performance: Performance, times: np.ndarray, unseen: int, rng: Generator) -> Scan:
        fps = rng.uniform(*FPS_RANGE) if rng.random() < 0.9 else 5
        filmed = np.arange(times[0] - rng.random() / fps, times[-1] + 1 / fps, 1 / fps)
        read = misread(_performer(performance, filmed, rng) @ random_camera(rng).T, filmed, unseen, rng)
        return self._scan(read, filmed, times, rng)

    def _scan(self, read: JointPositions, filmed: np.ndarray, times: np.ndarray, rng: Generator) -> Scan:
        """At `times`, of joints that were `read` at the evenly spaced times `filmed`."""
        fps = 1 / (filmed[1] - filmed[0])
        joints = interpolate(facing_forwards(read, fps), (times - filmed[0]) * fps) @ about_y(rng.normal(0, 0.2))
        return self.body.scan(joints, self.model_config.points, rng, girth=rng.uniform(-0.008, 0.006)), joints

    def _from_depth(self, performance: Performance, times: np.ndarray, unseen: int, rng: Generator) -> Scan:
        positions, sensor = _performer(performance, times, rng), random_sensor(rng)
        positions = positions @ about_y(rng.uniform(-np.pi, np.pi) * (rng.random() < 0.35))
        travel, hips = positions[:, :1] * (1, 0, 1), positions[:, HIPS, 1]
        if unseen == 4 and hips.min() > 0.4 and rng.random() < 0.6:
            sensor = replace(sensor, floor_margin=min(hips.max() + rng.uniform(-0.2, 0.1), hips.min() + 0.2))
        sensor = replace(sensor, floor_margin=min(sensor.floor_margin, positions[..., 1].max(axis=1).min() - 0.2))
        body, count = random_appearance(self.body.surface, rng), int(1.6 * self.model_config.points)
        points = scan(body, self.body.bone_maps(positions), positions - travel, sensor, count, rng)
        return points + travel @ sensor.rotation.as_matrix().T, sensor.view(positions)


def _performer(performance: Performance, times: np.ndarray, rng: Generator) -> JointPositions:
    """Facing +Z on average."""
    positions = _another_person(interpolate(performance.positions, times * LIBRARY_FPS), rng)
    return (positions - positions[:, HIPS].mean(axis=0) * (1, 0, 1)) @ to_face_front(positions).T


def _another_person(positions: JointPositions, rng: Generator) -> JointPositions:
    """With another build, and for half of them with the other hand."""
    positions = positions[:, HUMAN.twins] * (-1, 1, 1) if rng.random() < 0.5 else positions
    lengths = rng.normal(0, 0.05, len(PARENTS))
    bones = (positions - positions[:, PARENTS]) * np.exp(lengths + lengths[HUMAN.twins])[:, None]
    return HUMAN.subtrees @ bones + positions[:, :1]
