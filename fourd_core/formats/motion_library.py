"""The data folder's motion library: hours of motion capture on the human skeleton, at one rate."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from fourd_core.errors import reading
from fourd_core.geometry.mesh import Points
from fourd_core.skeleton.body_plans import HUMAN

LIBRARY_FPS = 15
UNITS_PER_RADIAN, UNITS_PER_METRE = 500, 1000


@dataclass(frozen=True)
class LibraryClip:
    name: str
    action: str
    """Empty unless the whole clip is one action."""
    rotation_vectors: Float[np.ndarray, "frame joint 3"]
    """From a T-pose, for the joints of `HUMAN` in its order."""
    hips: Points
    """In metres, with the floor near y = 0."""
    description: str = ""


@dataclass(frozen=True)
class MotionLibrary:
    offsets: Points
    """Each joint's, from its parent, in metres."""
    clips: tuple[LibraryClip, ...]


def read_motion_library(data: Path, split: str) -> MotionLibrary:
    folder = data / "mocap_library"
    with reading(folder, "a motion library", KeyError, ValueError), np.load(folder / "skeleton.npz") as skeleton:
        order = [skeleton["names"].tolist().index(name) for name in HUMAN.joints]
        return MotionLibrary(skeleton["offsets"][order], tuple(_clips(folder, split, order)))


def _clips(folder: Path, split: str, order: list[int]) -> Iterator[LibraryClip]:
    with (folder / "index.csv").open(encoding="utf-8-sig") as index:
        rows = [row for row in csv.DictReader(index) if row["split"] == split]
    for row in rows:
        with np.load(folder / f"subject_{int(row['subject']):03d}.npz") as arrays:
            rotations, hips = (arrays[f"{row['clip']}_{part}"].astype(np.float32) for part in ("rotations", "hips"))
        motion = rotations[:, order] / UNITS_PER_RADIAN, hips / UNITS_PER_METRE
        yield LibraryClip(row["clip"], row["action"], *motion, row.get("description", ""))
