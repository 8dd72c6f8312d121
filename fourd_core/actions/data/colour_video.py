"""Ordinary video as a recording: the mean body is laid on the person's joints, and scanned from the front.

This is the one place where actions use the video stack.
"""

from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from fourd_core.actions.data.posed_body import PosableBody, facing_forwards, interpolate
from fourd_core.actions.model.preprocessing import PointFrames
from fourd_core.pipelines.person import film_person, mean_person
from fourd_core.progress import Progress
from fourd_core.synthetic.sensors.kinect import BodySurface


@cache
def mean_body() -> PosableBody:
    return PosableBody(BodySurface.of(mean_person()))


def scan_video(
    path: Path, fps: float, end: float | None, pool: int, progress: Progress, work: Path | None
) -> tuple[PointFrames, Int[np.ndarray, " frame"], Float[np.ndarray, "frame joint 2"], bool]:
    """At `fps`: `pool` points of each frame that has the person, those frames' numbers, and a `Sighting`'s fields."""
    filmed = film_person(path, end, progress, work)
    tracks, read = filmed.tracks, filmed.frame_indices
    among_read = np.arange(round((read[-1] + 1) / filmed.fps * fps)) * filmed.fps / fps
    frames = np.flatnonzero(np.isin((among_read + 1e-6).astype(int), read))
    places = np.interp(among_read[frames], read, np.arange(len(read)))
    positions = interpolate(facing_forwards(tracks.positions, filmed.fps), places)
    pixels = interpolate(np.where(tracks.in_view[..., None], tracks.pixels, np.nan), places)
    return mean_body().scan(positions, pool, np.random.default_rng(0)), frames, pixels, tracks.framing == "whole"
