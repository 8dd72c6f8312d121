"""The names of the files in an output folder."""

import re
from pathlib import Path

FORMAT_VERSION = 2
REPORT = "report.json"
MANIFEST = "manifest.json"
TRAJECTORY_RESULTS = ("trajectory.csv", "path.csv", "angles.csv", "world.glb", "overlay.mp4")
RESULTS = (REPORT, "animation.glb", "joints.csv", "preview.mp4", "meshes", "masks", "baseline", *TRAJECTORY_RESULTS)
"""The report comes first: it is removed before the others and written after them, so it marks a finished run."""
OWN_FILES = re.compile(
    "|".join(map(re.escape, RESULTS)) + r"|masks/\d{5}\.png|(baseline/)?(animation\.glb|meshes(/\d{5}\.ply)?)"
)


def frame_path(folder: Path, index: int, suffix: str) -> Path:
    return folder / f"{index:05d}{suffix}"
