"""The asset playing as it turns once round."""

import math
from collections.abc import Iterator

import numpy as np

from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import Image
from fourd_core.progress import Progress, with_progress
from fourd_core.render.preview import draw_on_cpu
from fourd_core.runtime.threads import thread_map
from fourd_core.skeleton.asset import RiggedAsset

CAMERA = Camera.from_fov(400, 400, 25)
ELEVATION = 12.0
MIN_SECONDS, FPS = 4.0, 18
"""A clip shorter than this is repeated."""


def turntable(asset: RiggedAsset, progress: Progress) -> Iterator[tuple[float, Image]]:
    times = asset.motion.times
    period = float(times[-1] * len(times) / (len(times) - 1)) if len(times) > 1 else MIN_SECONDS
    frame_times = np.arange(round(period * math.ceil(MIN_SECONDS / period - 0.01) * FPS)) / FPS
    centre = np.mean([pose.bounds.mean(axis=0) for pose in asset.poses()], axis=0)
    radius = max(np.linalg.norm(pose.vertices - centre, axis=1).max() for pose in asset.poses())
    offset = np.array([0, 0, -1.02 * radius / math.sin(math.radians(CAMERA.fov / 2))])

    def draw(time: float) -> tuple[float, Image]:
        mesh = asset.pose(int(times.searchsorted(time % period + 1e-6)) - 1).transformed(translation=-centre)
        return time, draw_on_cpu(
            CAMERA, mesh.transformed(orbit_rotation(360 * time * FPS / len(frame_times), ELEVATION), offset)
        )

    return with_progress(thread_map(draw, frame_times.tolist()), "Drawing the turntable", len(frame_times), progress)
