"""One held-out frame as a small picture, quick enough to redraw while training goes on."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fourd_core.finetuning.validation import ValidationClip
from fourd_core.geometry.camera import orbit_rotation
from fourd_core.geometry.mesh import Mesh, subject_scale
from fourd_core.pipelines.results import PREVIEW_CAMERA
from fourd_core.render.preview import draw_on_cpu
from fourd_core.swit.sampling import SamplingConfig
from fourd_core.ui.thumbnails import write_thumbnail

ROTATION = orbit_rotation(40, 30)
"""Away from the camera's own view, in which every result matches the mask."""
DISTANCE = 6.2


@dataclass(frozen=True)
class Preview:
    picture: Path
    cd: float | None = None


def reference_previews(validation: ValidationClip, folder: Path) -> dict[str, Preview]:
    """The input frame, and its true mesh if it has one."""
    frame = validation.middle_frame
    previews = {"Input": Preview(write_thumbnail(folder / "input.jpg", validation.frames.image(frame)))}
    if validation.true_meshes:
        previews["Truth"] = Preview(_render(_normalised(validation.true_meshes[frame]), folder))
    return previews


def render_preview(validation: ValidationClip, sampling: SamplingConfig, folder: Path) -> Preview:
    """Coloured by its error where there is a true mesh."""
    if not validation.true_meshes:
        return Preview(_render(_normalised(validation.middle_mesh(sampling)), folder))
    mesh, chamfer = validation.score_middle_frame(sampling)
    return Preview(_render(mesh, folder), chamfer)


def _normalised(mesh: Mesh) -> Mesh:
    return replace(mesh, colors=None, textures=()).centred(subject_scale(mesh.bounds[None]))


def _render(mesh: Mesh, folder: Path) -> Path:
    picture = draw_on_cpu(PREVIEW_CAMERA, mesh.transformed(ROTATION, np.array([0, 0, -DISTANCE])))
    return write_thumbnail(folder / f"{secrets.token_hex(4)}.jpg", picture)
