"""A video of one person to their poses alone, with no shapes: what action recognition needs of the video stack."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Int
from scipy.ndimage import median_filter

from fourd_core.errors import InputError
from fourd_core.formats.lens import read_fov
from fourd_core.geometry.camera import Camera
from fourd_core.geometry.mesh import Matrix, normalise
from fourd_core.geometry.rotations import UP, about_y, heading, shortest_arc
from fourd_core.pipelines.joints import find_joints_alone
from fourd_core.pipelines.stages import find_subject, read_clip
from fourd_core.progress import Progress
from fourd_core.rigging.named.templates import MEAN_SKELETON, template_for
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.output import open_output
from fourd_core.settings import GenerateSettings
from fourd_core.skeleton.asset import JointPositions, JointRotations
from fourd_core.skeleton.body_plans import DESCRIPTIONS, HUMAN
from fourd_core.skeleton.fitting import SkeletonFit, fit_skeleton
from fourd_core.skeleton.unseen_joints import assume_unseen
from fourd_core.synthetic.bodies.people import Person

HEIGHT = 1.72
"""In metres."""
MAX_TILT = np.radians(40)
"""A body that leans further than this from the picture's vertical is lying, and is not stood upright."""
SCALE_FRAMES = 9
"""The length of the median filter on the person's size in the picture."""


@dataclass(frozen=True)
class FilmedPerson:
    person: Person
    """The mean body with the fitted bone lengths, scaled to `HEIGHT`."""
    rotations: JointRotations
    """In the world, where the person is upright and on average faces +Z."""
    frame_indices: Int[np.ndarray, " frame"]
    """Frames without the person are left out."""
    fps: float


def film_person(source: Path, fps: float, end: float | None, progress: Progress) -> FilmedPerson:
    """On the CPU, from at most `fps` frames a second, up to the time `end`."""
    with tempfile.TemporaryDirectory() as scratch, open_output(Path(scratch, "run")) as folder:
        frames = read_clip(folder, source, GenerateSettings(fps=fps, end=end), progress)
        settings = GenerateSettings(device="cpu", fov=read_fov(source, *frames.size))
        masks = find_subject(folder, source, frames, settings, progress)
        times, present = np.array(frames.times), np.array(masks.present)
        if len(present) < 2:
            raise InputError(f"{source} shows its subject in a single frame, and an action takes several.")
        raw = find_joints_alone(folder, frames, masks, settings, progress).read()
    if raw.body_plan != HUMAN.name:
        raise InputError(f"The subject of {source} looks like {DESCRIPTIONS[raw.body_plan]}: film one whole person.")

    fit = _fit(raw, Camera.from_fov(*frames.size, settings.fov), times[present])
    body, rotations = template_for(fit.skeleton), fit.motion.in_world(HUMAN.parents)[0]
    scale = HEIGHT / np.ptp(fit.joints[:, 1])
    person = Person(body.mesh.transformed(scale), scale * fit.joints, body.weights)
    return FilmedPerson(person, facing_forwards(fit.positions) @ rotations, present, (len(times) - 1) / times[-1])


def facing_forwards(positions: JointPositions) -> Matrix:
    """The rotation that stands a person upright, as judged by their taller poses, and turns their hips to face +Z."""
    axes = positions[:, HUMAN.joints.index("Neck")] - positions[:, HUMAN.indices("LeftFoot", "RightFoot")].mean(axis=1)
    up = normalise(np.median(axes[axes[:, 1] >= np.quantile(axes[:, 1], 0.7)], axis=0))
    level = shortest_arc(up, UP) if up[1] > np.cos(MAX_TILT) else np.eye(3)
    left, right = (positions[:, HUMAN.indices(f"{side}UpLeg", f"{side}Arm")] for side in ("Left", "Right"))
    return about_y(-heading(level @ (left - right).sum(axis=(0, 1)))) @ level


def _fit(raw: RawJoints, camera: Camera, times: np.ndarray) -> SkeletonFit:
    """A frame's distance from the camera is not known, so each is scaled by its bones, and centred on its hips."""
    tracks = raw.tracks(HUMAN, camera, times)
    lengths = np.linalg.norm(np.diff(tracks.positions[:, HUMAN.bones], axis=2), axis=-1)[..., 0]
    usual = 2 * np.linalg.norm(MEAN_SKELETON.offsets[1:], axis=1) / np.ptp(MEAN_SKELETON.joints[:, 1])
    seen = tracks.in_view[:, HUMAN.bones].all(axis=2) + 1e-6
    scales = median_filter((seen @ usual) / np.vecdot(seen, lengths), SCALE_FRAMES, mode="nearest")
    tracks = assume_unseen(tracks.transformed(scales), times)
    return fit_skeleton(tracks.transformed(1, -tracks.positions[:, 0]), times, raw.axes.astype(float))
