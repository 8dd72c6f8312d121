"""A run's work so far, for the page to show while the run goes on."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from fourd_core.errors import InputError
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.formats.output_layout import frame_path
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Mesh
from fourd_core.progress import Progress
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.output import OutputFolder
from fourd_core.runs.stores import MaskStore, MeshStore
from fourd_core.skeleton.body_plans import BODY_PLANS
from fourd_core.skeleton.side_swaps import trunk_headings
from fourd_core.ui.bones import write_skeleton

MIN_AGREEMENT = 0.7
"""The least length of the mean of the frames' unit headings. Below it the subject turns too far to have one front."""
MARGIN = 0.9
"""The first mesh leaves this much room for the poses that follow."""


def watching(
    output: Path, stage: str, label: str, on_frame: Callable[[Path, int], None], progress: Progress
) -> Progress:
    """`progress`, which also calls `on_frame(folder, frame)` for each frame that `stage` writes under `label`.

    The stage may be in another process, so a frame that cannot be read yet is left until the next report.
    """
    seen = set[int]()

    def report(name: str, done: int, total: int | None) -> None:
        progress(name, done, total)
        if name != label or (watched := OutputFolder(output).unfinished(stage)) is None:
            return
        with suppress(InputError, SafetensorError, FileNotFoundError):
            for frame in sorted({int(file.stem) for file in watched.glob("[0-9]*")} - seen):
                on_frame(watched, frame)
                seen.add(frame)

    return report


def facing(headings: np.ndarray) -> float | None:
    """The mean of the frames' azimuths from which the subject's front is seen, in radians."""
    mean = np.exp(1j * headings).mean()
    return round(float(np.angle(mean)), 3) if abs(mean) >= MIN_AGREEMENT else None


class LiveRun:
    """The job's thread replaces each attribute whole, so the page's polls may read them at any time."""

    def __init__(self, folder: Path, masks: MaskStore) -> None:
        self.folder, self.masks = folder, masks
        self.skeleton: Path | None = None
        self.facing: float | None = None
        self.draft: Path | None = None
        """One frame's mesh, made alone."""
        self.meshes: dict[int, Path] = {}
        self.character: Path | None = None
        self._scale = 0.0

    def add_draft(self, raw: Mesh) -> None:
        self.draft = self._write(self.folder / "draft.glb", raw)

    def add_joints(self, joints: RawJoints, camera: Camera) -> None:
        if (plan := BODY_PLANS.get(joints.body_plan)) is None:
            return
        positions = joints.positions[:, plan.rows]
        pixels = dict(zip(self.masks.present, map(camera.project, positions), strict=True))
        by_frame, path = [pixels.get(frame) for frame in range(len(self.masks.areas))], self.folder / "skeleton.json"
        write_skeleton(path, plan.joints, plan.parents, by_frame, (camera.width, camera.height))
        self.skeleton, self.facing = path, facing(trunk_headings(plan, positions))

    def add_mesh(self, stage: Path, frame: int) -> None:
        path = self._write(frame_path(self.folder, frame, ".glb"), MeshStore(stage).mesh(frame))
        self.meshes = self.meshes | {frame: path}

    def add_character(self, asset: Path, skeleton: str) -> None:
        self.character = Path(shutil.copyfile(asset, self.folder / f"character-{skeleton}.glb"))

    def _write(self, path: Path, raw: Mesh) -> Path:
        """The clip's own scale is not known until its last mesh is."""
        filling = 2 / float(np.ptp(raw.bounds, axis=0).max())
        self._scale = self._scale or MARGIN * filling
        write_flip_book(path, [raw.centred(min(self._scale, filling))], [0])
        return path
