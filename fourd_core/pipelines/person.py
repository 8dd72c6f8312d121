"""A video of one person to their joints alone, with no shapes: what action recognition needs of the video stack."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import median_filter

from fourd_core.errors import InputError
from fourd_core.formats.clips import probe_clip
from fourd_core.formats.lens import read_fov
from fourd_core.geometry.camera import Camera
from fourd_core.pipelines.joints import find_joints_alone
from fourd_core.pipelines.stages import find_subject, read_clip
from fourd_core.progress import Progress
from fourd_core.rigging.named.templates import MEAN_SKELETON, template_for
from fourd_core.runs.joints import RawJoints
from fourd_core.runs.output import open_output
from fourd_core.settings import PoseSettings
from fourd_core.skeleton.body_plans import DESCRIPTIONS, HUMAN
from fourd_core.skeleton.side_swaps import undo_side_swaps
from fourd_core.skeleton.tracks import JointTracks
from fourd_core.skeleton.unseen_joints import assume_unseen
from fourd_core.synthetic.bodies.people import Person

HEIGHT = 1.72
"""Everyone is taken to be this tall, in metres."""
METRES = HEIGHT / np.ptp(MEAN_SKELETON.joints[:, 1])
MAX_FPS = 10.2
"""Every second frame is read, or every third and so on, to stay under this rate."""
WINDOW = 1
"""Each frame is read alone. At that rate a punch or a clap fills one frame, and a wider window would smooth it away."""
SCALE_FRAMES = 5
"""The length of the median filter on the person's size in the picture."""


@dataclass(frozen=True)
class FilmedPerson:
    tracks: JointTracks
    """In the camera frame, in metres, with `pixels` as shares of the picture's width and height."""
    frame_indices: Int[np.ndarray, " frame"]
    """Among the frames that were read. Those without the person are left out."""
    fps: float


def mean_person() -> Person:
    body = template_for(MEAN_SKELETON)
    return Person(body.mesh.transformed(METRES), METRES * MEAN_SKELETON.joints, body.weights)


def film_person(source: Path, end: float | None, progress: Progress, work: Path | None = None) -> FilmedPerson:
    """On the CPU, up to the time `end`. The stages are kept only if a `work` folder is given."""
    rate = probe_clip(source).fps
    with tempfile.TemporaryDirectory() as scratch, open_output(work or Path(scratch, "run")) as folder:
        frames = read_clip(folder, source, PoseSettings(fps=rate / math.ceil(rate / MAX_FPS), end=end), progress)
        settings = PoseSettings(window=WINDOW, device="cpu", fov=read_fov(source, *frames.size))
        masks = find_subject(folder, source, frames, settings, progress)
        times, present = np.array(frames.times), np.array(masks.present)
        if len(present) < 2:
            raise InputError(f"{source} shows its subject in a single frame, and an action takes several.")
        raw = find_joints_alone(folder, frames, masks, settings, progress).read()
    if raw.body_plan != HUMAN.name:
        raise InputError(f"The subject of {source} looks like {DESCRIPTIONS[raw.body_plan]}: film one person.")
    tracks = _in_metres(raw, Camera.from_fov(*frames.size, settings.fov), times[present])
    interval = float(np.median(np.diff(times)))
    return FilmedPerson(
        replace(tracks, pixels=tracks.pixels / frames.size),
        (times[present] / interval).round().astype(int),
        1 / interval,
    )


def _in_metres(raw: RawJoints, camera: Camera, times: Float[np.ndarray, " frame"]) -> JointTracks:
    """A frame's distance from the camera is judged by the length of its bones."""
    tracks = raw.tracks(HUMAN, camera, times)
    lengths = np.linalg.norm(np.diff(tracks.positions[:, HUMAN.bones], axis=2), axis=-1)[..., 0]
    usual, seen = (
        METRES * np.linalg.norm(MEAN_SKELETON.offsets[1:], axis=1),
        tracks.in_view[:, HUMAN.bones].all(axis=2) + 1e-6,
    )
    scales = median_filter((seen @ usual) / np.vecdot(seen, lengths), SCALE_FRAMES, mode="nearest")
    return undo_side_swaps(
        assume_unseen(tracks.transformed(scales), times), raw.axes.astype(float), np.zeros(len(times) - 1)
    )
