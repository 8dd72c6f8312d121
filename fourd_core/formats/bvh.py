"""BVH motion capture: read as a hierarchy of nodes and one animation of it, and written from an asset."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fourd_core.errors import reading
from fourd_core.geometry.rotations import Quaternions, slerp
from fourd_core.skeleton.asset import JointAnimation, RiggedAsset
from fourd_core.skeleton.character import Animation, AnimationChannel, NodeHierarchy

POSITIONS, ROTATIONS = "Xposition Yposition Zposition", "Zrotation Xrotation Yrotation"
END_SITE_SHARE = 0.25
"""Of the last bone's length. Every joint is written as one, so that it keeps its name, and a leaf needs an End Site."""
MIN_TRANSLATION = 1e-4
"""Of the longest bone's length. A joint that strays less from its offset needs no position channels."""
STILL_FPS = 24


@dataclass(frozen=True)
class MotionCapture:
    nodes: NodeHierarchy
    """An End Site is named after its parent, with `_End` added."""
    animation: Animation


def read_bvh(path: Path) -> MotionCapture:
    with reading(path, "a BVH file", ValueError, IndexError, StopIteration):
        hierarchy, motion = path.read_text(encoding="utf-8-sig").split("MOTION")
        nodes, channel_names = _hierarchy(iter(hierarchy.split()))
        _, frames, _, _, interval, *numbers = motion.split()  # Frames: N, then Frame Time: T.
        values = np.array(numbers, float).reshape(int(frames), sum(map(len, channel_names)))
        times = (np.arange(len(values)) * float(interval)).astype(np.float32)
        columns = np.split(values, np.cumsum([len(names) for names in channel_names])[:-1], axis=1)
        channels = (
            channel
            for node, (names, own) in enumerate(zip(channel_names, columns, strict=True))
            for channel in _channels(node, dict(zip(names, own.T, strict=True)), times)
        )
        return MotionCapture(nodes, Animation(path.stem, tuple(channels)))


def _hierarchy(words: Iterator[str]) -> tuple[NodeHierarchy, list[list[str]]]:
    """The nodes, and the names of each one's channels."""
    names: list[str] = []
    channels: list[list[str]] = []
    parents, offsets, open_nodes = [], [], [-1]
    for word in words:
        if word in ("ROOT", "JOINT", "End"):
            name = next(words)
            parents.append(open_nodes[-1])
            names.append(f"{names[open_nodes[-1]]}_End" if word == "End" else name)
            channels.append([])
            open_nodes.append(len(names) - 1)
        elif word == "OFFSET":
            offsets.append([float(next(words)) for _ in range(3)])
        elif word == "CHANNELS":
            channels[-1] = [next(words) for _ in range(int(next(words)))]
        elif word == "}":
            open_nodes.pop()
    identity, scale = np.tile([0.0, 0, 0, 1], (len(names), 1)), np.ones((len(names), 3))
    return NodeHierarchy(tuple(parents), np.reshape(offsets, scale.shape), identity, scale, tuple(names)), channels


def _channels(node: int, columns: dict[str, np.ndarray], times: np.ndarray) -> Iterator[AnimationChannel]:
    """Rotations are intrinsic Euler angles in degrees, composed in the order of their columns."""
    if "Xposition" in columns:
        yield AnimationChannel(node, "translation", times, np.column_stack([columns[f"{a}position"] for a in "XYZ"]))
    if angles := {name[0]: column for name, column in columns.items() if name.endswith("rotation")}:
        rotations = Rotation.from_euler("".join(angles), np.column_stack(list(angles.values())), degrees=True)
        yield AnimationChannel(node, "rotation", times, rotations.as_quat())


def write_bvh(path: Path, asset: RiggedAsset) -> None:
    """No joint has both an offset and position channels, since three.js adds the two and Blender replaces the offset.

    So the root has no offset, and any other joint that translates is the child of an extra one, which holds its offset.
    """
    motion, interval = _evenly_timed(asset.motion)
    offsets = asset.offsets * (asset.parents >= 0)[:, None]
    positions = motion.translations - offsets
    translates = np.abs(positions).max(axis=(0, 2)) > MIN_TRANSLATION * np.abs(offsets).max()
    angles, columns = _euler_angles(motion.rotations), []

    def block(header: str, offset: np.ndarray, body: list[str]) -> list[str]:
        inside = ["OFFSET {:.6f} {:.6f} {:.6f}".format(*offset), *body]
        return [header, "{", *(f"  {line}" for line in inside), "}"]

    def joint_lines(joint: int) -> list[str]:
        name, offset, turning = asset.names[joint], offsets[joint], f"CHANNELS 3 {ROTATIONS}"
        if joint and not translates[joint]:
            columns.append(angles[:, joint])
            return block(f"JOINT {name}", offset, [turning, *child_lines(joint)])
        columns.extend([np.zeros((len(motion), 3))] * (joint > 0) + [positions[:, joint], angles[:, joint]])
        body = [f"CHANNELS 6 {POSITIONS} {ROTATIONS}", *child_lines(joint)]
        own = block(f"{'JOINT' if joint else 'ROOT'} {name}", np.zeros(3), body)
        return block(f"JOINT {name}_offset", offset, [turning, *own]) if joint else own

    def child_lines(joint: int) -> list[str]:
        lines = [line for child in np.flatnonzero(asset.parents == joint).tolist() for line in joint_lines(child)]
        return lines or block("End Site", END_SITE_SHARE * offsets[joint], [])

    header = ["HIERARCHY", *joint_lines(0), "MOTION", f"Frames: {len(motion)}", f"Frame Time: {interval:.7f}"]
    np.savetxt(path, np.hstack(columns), "%.5f", header="\n".join(header), comments="")


def _evenly_timed(motion: JointAnimation) -> tuple[JointAnimation, float]:
    """Resampled at about its usual rate, with the same first and last frames; and the time between frames."""
    if len(motion) == 1:
        return motion, 1 / STILL_FPS
    count = round(np.ptp(motion.times) / np.median(np.diff(motion.times))) + 1
    times, interval = np.linspace(motion.times[0], motion.times[-1], count, retstep=True)
    places = np.interp(times, motion.times, np.arange(len(motion)))
    before = places.astype(int).clip(max=len(motion) - 2)
    fractions, positions = (places - before)[:, None], motion.translations
    rotations = slerp(motion.rotations[before], motion.rotations[before + 1], fractions)
    translations = positions[before] + fractions[..., None] * (positions[before + 1] - positions[before])
    return JointAnimation(times, rotations, translations), float(interval)


def _euler_angles(rotations: Quaternions) -> np.ndarray:
    """Of the triples that give each rotation, the nearest to the previous frame's, so that they interpolate."""
    with warnings.catch_warnings(action="ignore"):  # In gimbal lock the angles are not unique, but they are right.
        angles = Rotation.from_quat(rotations.reshape(-1, 4)).as_euler("ZXY", degrees=True)
    angles = angles.reshape(len(rotations), -1, 3)
    for frame in range(1, len(angles)):
        steps = (np.stack([angles[frame], 180 + angles[frame] * (1, -1, 1)]) - angles[frame - 1] + 180) % 360 - 180
        sizes = np.abs(steps).sum(axis=-1, keepdims=True)
        angles[frame] = angles[frame - 1] + np.where(sizes[0] <= sizes[1], *steps)
    return angles
