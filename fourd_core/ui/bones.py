"""A skeleton for the page to draw over a video."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fourd_core.skeleton.body_plans import side_of


def write_skeleton(
    path: Path, names: Sequence[str], parents: np.ndarray, pixels: Sequence[np.ndarray | None], size: tuple[int, int]
) -> None:
    """A frame with no subject has no `pixels`, and a joint that is not to be drawn has NaN."""

    def rounded(joints: np.ndarray) -> list[list[float] | None]:
        return [None if np.isnan(pixel).any() else pixel.tolist() for pixel in joints[:, :2].astype(float).round(1)]

    bones = [(parent, joint, side_of(names[joint])) for joint, parent in enumerate(parents.tolist()) if joint]
    frames = [None if each is None else rounded(each) for each in pixels]
    path.write_text(json.dumps({"size": size, "bones": bones, "pixels": frames}), encoding="utf-8")
