"""Counting repetitions, of any action: a body that repeats itself keeps coming back to one pose."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from scipy.spatial.distance import cdist

from fourd_core.actions.data.recordings import Recording
from fourd_core.actions.model.preprocessing import PointFrames, normalise_points
from fourd_core.actions.model.tubes import scene_flow
from fourd_core.geometry.farthest_points import farthest_points
from fourd_core.skeleton.body_plans import HUMAN

Poses = Float[np.ndarray, "frame feature"]
Frames = Int[np.ndarray, " repetition"]


@dataclass(frozen=True)
class Counting:
    least_change: float = 0.15
    """The least change of pose that counts, as a share of the largest."""
    drift_seconds: float = 2.5
    """Changes that are slower than this are taken out."""
    joints: tuple[int, ...] = tuple(range(len(HUMAN.joints)))
    """Those that are followed in a colour video."""
    alternates: bool = False
    """The left side and the right take turns, and each turn counts."""
    noise: float = 0.13
    """A smaller change never counts. This much is about a hand's moving by its own width."""


HIPS = HUMAN.joints.index("Hips")
ARMS = tuple(HUMAN.indices(*HUMAN.subtree("LeftArm"), *HUMAN.subtree("RightArm")))
SMALL_STROKES, WHOLE_BODY = Counting(0.07, 1.5, ARMS, noise=0.08), Counting(0.3)
COUNTED = {"wave": SMALL_STROKES, "clap": SMALL_STROKES, "punch": replace(SMALL_STROKES, alternates=True)}
COUNTED |= {"jump": Counting()} | dict.fromkeys(
    ("throw", "kick", "jumping jacks", "squat", "push-up", "bend"), WHOLE_BODY
)
"""The actions of `everyday` that are counted."""
MIN_SHARE = 0.4
"""A change does not count if it is under this share of the usual one."""
SIZE_POWER, UNLIKENESS = 1.4, 0.8
SMOOTHING_SECONDS, TRAVEL_SECONDS = 0.035, 1.0
PROBES, MAX_PROBE_DISTANCE, COMPONENTS, MAX_CANDIDATES = 512, 0.3, 3, 120


def find_repetitions(recording: Recording, frames: slice, counting: Counting) -> Frames:
    """For each repetition among these `frames`, the one at its height."""
    if len(points := recording.points[frames]) < 3:
        return np.zeros(0, int)
    fps, person = recording.fps, recording.person
    poses = _from_pixels(person.pixels[frames], counting.joints) if person else _from_points(points, fps)
    fine, slow = (gaussian_filter1d(poses, x * fps, axis=0) for x in (SMOOTHING_SECONDS, counting.drift_seconds))
    poses = (fine - slow) @ np.linalg.svd(fine - slow, full_matrices=False)[2][:COMPONENTS].T
    distances = cdist(poses[:: len(poses) // MAX_CANDIDATES + 1], poses)
    least = max(counting.least_change * distances.max(), counting.noise)
    cycles = [_cycles(row, poses, least, counting.alternates) for row in distances]
    return frames.start + max(cycles, key=lambda each: each[0])[1]


def _cycles(
    distances: Float[np.ndarray, " frame"], poses: Poses, least: float, alternates: bool
) -> tuple[tuple[float, float], Frames]:
    """How well the frames repeat one pose, given their `distances` from it; and the height of each repetition."""
    minima, found = find_peaks(-np.pad(distances, 1, constant_values=distances.max() + 1e-9), prominence=least)
    depths = found["prominences"] - distances[minima - 1] / 2  # Coming nearer is not coming back.
    kept = depths >= max(MIN_SHARE * np.sort(depths)[-3:].min(initial=np.inf), least)
    returns, depths = minima[kept] - 1, np.sort(depths[kept])[::-1]
    if len(returns) < 2:
        return (0, 0), np.array([distances.argmax()])
    between = np.array([start + distances[start:stop].argmax() for start, stop in pairwise(returns)])
    if len(between) > 1 and not alternates:
        # A pose halfway through a repetition recurs twice as often, but between two poses that are unlike.
        depths = (depths - UNLIKENESS * np.median(np.linalg.norm(np.diff(poses[between], axis=0), axis=1))).clip(0)
    # If the pose between the returns also comes before or after them all, that is the rest, and they are the heights.
    outside = np.vstack([poses[: returns[0] + 1], poses[returns[-1] :]])
    rests_between = np.median(cdist(poses[between], outside).min(axis=1) / distances[between]) < 0.5
    # The two deepest returns may be no more than the start and the end, so they decide only if there are no others.
    return (np.sum(depths[2:] ** SIZE_POWER), depths[1]), returns if rests_between else between


def _from_pixels(pixels: Float[np.ndarray, "frame joint 2"], followed: tuple[int, ...]) -> Poses:
    """A colour video's joints in the picture, which are far surer than their depths. Gaps are bridged."""
    frames, joints = np.arange(len(pixels)), np.zeros_like(pixels)
    seen = np.isfinite(pixels[..., 0]).T
    for joint in np.flatnonzero(seen.any(axis=1)):
        joints[:, joint].T[:] = [np.interp(frames, frames[seen[joint]], axis) for axis in pixels[seen[joint], joint].T]
    centres = np.median(joints[:, seen.any(axis=1)], axis=1, keepdims=True) if seen.any() else joints[:, :1]
    relative = (joints - centres) * seen.any(axis=1)[:, None]
    size = np.abs(relative).max() or 1.0
    # The whole body's rise is kept, for a jump. Its travel across the picture is not.
    return (
        np.column_stack([relative[:, followed].reshape(len(joints), -1), 3 * centres[..., 1] * (HIPS in followed)])
        / size
    )


def _from_points(points: PointFrames, fps: float) -> Poses:
    """Each frame's distance from fixed probes in the space that the body sweeps, which sampling hardly changes."""
    path = gaussian_filter1d(np.median(points, axis=1), TRAVEL_SECONDS * fps, axis=0, mode="nearest") * (1, 0, 1)
    clouds = torch.from_numpy(normalise_points(points - path[:, None]))
    swept = clouds[:, :: len(clouds) // 16 + 1].flatten(0, 1)
    probes = swept[farthest_points(swept[None], PROBES)[0]].expand(len(clouds), -1, -1)
    return scene_flow(probes, clouds).norm(dim=-1).clamp(max=MAX_PROBE_DISTANCE).double().numpy()
