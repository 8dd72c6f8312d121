"""Ordinary video as a recording: the person's fitted skeleton poses a body in front of a virtual depth camera.

This is the one place where actions use the video stack.
"""

from pathlib import Path

import numpy as np
from jaxtyping import Int
from scipy.spatial.transform import Rotation

from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.pipelines.person import film_person
from fourd_core.progress import Progress
from fourd_core.synthetic.motion.posing import anchor_lower_foot, grounded_positions
from fourd_core.synthetic.sensors.kinect import BodySurface, Sensor, scan

SENSOR = Sensor(Rotation.identity(), noise=0.004, grazing=0.1)
CHUNK_FRAMES = 256


def scan_video(
    path: Path, fps: float, end: float | None, pool: int, progress: Progress
) -> tuple[PointFrames, Int[np.ndarray, " frame"], float]:
    """`pool` points of each frame that has the person, those frames' numbers, and the frame rate."""
    filmed = film_person(path, fps, end, progress)
    body, rotations, rng = BodySurface.of(filmed.person), filmed.rotations, np.random.default_rng(0)
    positions = anchor_lower_foot(grounded_positions(rotations, body.joints))
    chunks = (slice(start, start + CHUNK_FRAMES) for start in range(0, len(positions), CHUNK_FRAMES))
    points = np.concatenate([scan(body, rotations[each], positions[each], SENSOR, pool, rng) for each in chunks])
    return points, filmed.frame_indices, filmed.fps
