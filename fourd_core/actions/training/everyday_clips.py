"""The clips that `everyday` learns from: windows of named motion, as a colour video or a depth camera gives them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from jaxtyping import Float
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from fourd_core.actions.data.posed_body import HIPS, PosableBody, facing_forwards, interpolate
from fourd_core.actions.model.config import ModelConfig
from fourd_core.actions.model.preprocessing import PointFrames, centre_and_height, downsample_points, normalise_points
from fourd_core.formats.motion_library import LIBRARY_FPS, MotionLibrary
from fourd_core.geometry.rotations import about_y, heading
from fourd_core.skeleton.asset import JointPositions
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.synthetic.motion.everyday.captured import captured_performances
from fourd_core.synthetic.motion.everyday.written import NONE, Performance, perform
from fourd_core.synthetic.motion.posing import THIGHS
from fourd_core.synthetic.sensors.joint_errors import PARENTS, misread
from fourd_core.synthetic.sensors.kinect import random_appearance, random_sensor, scan

MIX = {
    "wave": (9, 0.05),
    "clap": (8, 0),
    "throw": (9, 0.06),
    "punch": (8, 0.3),
    "kick": (3.5, 0.3),
    "jump": (6, 0.5),
    "jumping jacks": (4, 0.25),
    "squat": (4.5, 0.15),
    "push-up": (2, 0),
    "bend": (4.5, 0.35),
    "sit down": (5, 0.45),
    "stand up": (5, 0.45),
    "walk": (6.5, 0.88),
    "run": (6, 0.7),
    "dance": (9, 0.45),
    "stand still": (3.5, 0.25),
    NONE: (13, 0.5),
}
"""Each action's weight among the clips, and the share of its clips that are captured and not written."""
WINDOW_SECONDS = (1.3, 2.0, 3.6)
"""The least, the likeliest and the most."""
ON_THE_SPOT = ("walk", "run", "dance", "stand still", NONE)
"""These have no beginning or end, so are written with no pause."""
DEPTH_SHARE, TURNED_SHARE = 0.18, 0.05
"""Of all clips; and of those, the share that is far from upright, as with the wrong axes, and so shows no action."""
WRITTEN = 600
"""The performances of each written action. Each is used for several clips, since making one takes as long as a scan."""
REPETITIONS = {"wave": (2, 3, 4, 5, 8, 12), "clap": (1, 1, 2, 3, 6, 14), "punch": (1, 2, 3, 6, 10), "throw": (1, 1, 3)}
"""The counts that an arm action is written with. The highest fill a whole window, as applause or boxing does."""
UNSEEN_LEG_BONES = {0: 0.55, 3: 0.12, 4: 0.33}
"""The shares of the clips that are whole, cut off below the knees, and cut off above them."""


@dataclass(frozen=True)
class EverydayClip:
    points: PointFrames
    joints: JointPositions
    """Those that were scanned, in the points' coordinates."""
    action: str


class EverydayClips:
    def __init__(self, library: MotionLibrary, body: PosableBody, model_config: ModelConfig, seed: int) -> None:
        self.seed = seed
        self.captured, self.body, self.model_config = captured_performances(library), body, model_config
        self._written = cache(self._write)

    def draw(self, rng: Generator, action: str | None = None, depth: bool | None = None) -> EverydayClip:
        weights = np.array([weight for weight, _ in MIX.values()])
        action = action or str(rng.choice(list(MIX), p=weights / weights.sum()))
        depth = rng.random() < DEPTH_SHARE if depth is None else depth
        unseen = int(rng.choice(list(UNSEEN_LEG_BONES), p=list(UNSEEN_LEG_BONES.values())))
        unseen *= action not in ("kick", "push-up")
        performance = self._performance(action, rng)
        times = _window(performance, self.model_config.frames, rng)
        points, joints = (self._from_depth if depth else self._from_colour)(performance, times, unseen, rng)
        if depth and action != "push-up" and rng.random() < TURNED_SHARE:
            turn = Rotation.from_euler("zy", (rng.uniform(70, 290), rng.uniform(0, 360)), degrees=True).as_matrix()
            points, joints, action = points @ turn, joints @ turn, NONE
        centre, height = centre_and_height(points)
        points = normalise_points(points)
        if depth:
            points = downsample_points(torch.from_numpy(points)[None], self.model_config.points)[0].numpy()
        return EverydayClip(points, (joints - centre) / height, action)

    def _performance(self, action: str, rng: Generator) -> Performance:
        if (captured := self.captured.get(action)) and rng.random() < MIX[action][1]:
            weights = np.sqrt([len(each.peaks) for each in captured])
            return captured[rng.choice(len(captured), p=weights / weights.sum())]
        return self._written(action, int(rng.integers(WRITTEN * (3 if action == NONE else 1))))

    def _write(self, action: str, number: int) -> Performance:
        rng = np.random.default_rng([self.seed, list(MIX).index(action), number])
        count = int(rng.choice(REPETITIONS.get(action, (1, 1, 2, 3, 5))))
        return perform(action, count, self.body.surface.joints, rng, pause=0.01 if action in ON_THE_SPOT else 1.2)[1]

    def _from_colour(
        self, performance: Performance, times: np.ndarray, unseen: int, rng: Generator
    ) -> tuple[PointFrames, JointPositions]:
        fps = rng.uniform(7, 10) if rng.random() < 0.9 else 5
        filmed = np.arange(times[0] - rng.random() / fps, times[-1] + 1 / fps, 1 / fps)
        yaw = rng.normal(0, 20) if rng.random() < 0.5 else rng.uniform(-180, 180) * rng.choice([0.55, 1])
        camera = Rotation.from_euler("yxz", (yaw, rng.normal(4, 9), rng.normal(0, 2)), degrees=True).as_matrix()
        read = misread(_performer(performance, filmed, rng) @ camera.T, filmed, unseen, rng)
        joints = interpolate(facing_forwards(read, fps), (times - filmed[0]) * fps) @ about_y(rng.normal(0, 0.2))
        return self.body.scan(joints, self.model_config.points, rng, girth=rng.uniform(-0.008, 0.006)), joints

    def _from_depth(
        self, performance: Performance, times: np.ndarray, unseen: int, rng: Generator
    ) -> tuple[PointFrames, JointPositions]:
        positions, sensor = _performer(performance, times, rng), random_sensor(rng)
        positions = positions @ about_y(rng.uniform(-np.pi, np.pi) * (rng.random() < 0.35))
        travel, hips = positions[:, :1] * (1, 0, 1), positions[:, HIPS, 1]
        if unseen == 4 and hips.min() > 0.4 and rng.random() < 0.6:
            sensor = replace(sensor, floor_margin=min(hips.max() + rng.uniform(-0.2, 0.1), hips.min() + 0.2))
        sensor = replace(sensor, floor_margin=min(sensor.floor_margin, positions[..., 1].max(axis=1).min() - 0.2))
        body, count = random_appearance(self.body.surface, rng), int(1.6 * self.model_config.points)
        points = scan(body, self.body.bone_maps(positions), positions - travel, sensor, count, rng)
        return points + travel @ sensor.rotation.as_matrix().T, sensor.view(positions)


def _window(performance: Performance, frames: int, rng: Generator) -> Float[np.ndarray, " frame"]:
    """The frames' times. The window has one of the peaks somewhere inside it."""
    whole = (len(performance.positions) - 1) / LIBRARY_FPS
    seconds = min(rng.triangular(*WINDOW_SECONDS), whole)
    start = np.clip(rng.choice(performance.peaks) - rng.uniform(0.15, 0.85) * seconds, 0, whole - seconds)
    return start + np.linspace(0, seconds, frames)


def _performer(performance: Performance, times: np.ndarray, rng: Generator) -> JointPositions:
    """Facing +Z on average, with another build, and for half of them with the other hand."""
    positions = interpolate(performance.positions, times * LIBRARY_FPS)
    positions = positions[:, HUMAN.twins] * (-1, 1, 1) if rng.random() < 0.5 else positions
    lengths = rng.normal(0, 0.05, len(PARENTS))
    bones = (positions - positions[:, PARENTS]) * np.exp(lengths + lengths[HUMAN.twins])[:, None]
    positions = HUMAN.subtrees @ bones + positions[:, :1] - positions[:, HIPS].mean(axis=0) * (1, 0, 1)
    return positions @ about_y(heading((positions[:, THIGHS].mT @ (1, -1)).mean(axis=0)))
