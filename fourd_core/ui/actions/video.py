"""A colour video for the actions tab to play beside its point cloud: small pictures, and the skeleton over them."""

from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from fourd_core.actions.data.recordings import Recording, Sighting
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.output_layout import frame_path
from fourd_core.skeleton.body_plans import HUMAN
from fourd_core.ui.actions.few_shot import MAX_VIDEO_SECONDS
from fourd_core.ui.actions.scene import shown_frames
from fourd_core.ui.bones import write_skeleton

SIDE, QUALITY = 480, 80


def write_pictures(video: Path, recording: Recording, person: Sighting, folder: Path) -> tuple[Path, ...]:
    """One for each frame that is shown; and skeleton.json."""
    written: dict[int, Path] = {}
    for frame in read_frames(video, FrameSelection(end=MAX_VIDEO_SECONDS, fps=recording.fps), lambda warning: None):
        if (index := round(frame.time * recording.fps)) not in written:
            picture = Pillow.fromarray(frame.pixels).convert("RGB")
            picture.thumbnail((SIDE, SIDE))
            written[index] = frame_path(folder, index, ".jpg")
            picture.save(written[index], quality=QUALITY)
    shown, indices = shown_frames(recording), list(written)
    pixels = list(person.pixels[shown] * picture.size)
    write_skeleton(folder / "skeleton.json", HUMAN.joints, HUMAN.parents, pixels, picture.size)
    latest = np.searchsorted(indices, recording.frame_indices[shown], side="right") - 1
    return tuple(written[indices[each]] for each in latest)
