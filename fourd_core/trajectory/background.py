"""What a clip's background says of the camera."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float


@dataclass(frozen=True)
class Background:
    """In the reference frame, which is the first frame's camera frame, and in the unit of `meshes/`."""

    rotations: Float[np.ndarray, "frame 3 3"]
    """Each frame's camera axes to the reference frame's."""
    positions: Float[np.ndarray, "frame 3"]
    tracked: Bool[np.ndarray, " frame"]
    """Whether the camera's step from the frame before is known. Where it is not, the position is held."""
    parallax: Bool[np.ndarray, " frame"]
    """Whether the camera travels there, by a known step or not."""
    cuts: Bool[np.ndarray, " frame"]
    """Whether the picture has nothing in common with the one before."""
    log_zoom: Float[np.ndarray, " frame"]
    lines: Float[np.ndarray, "line 3"]
    """For each straight edge, the normal of its plane through the camera, times its share of the picture's length."""
    ground_normals: Float[np.ndarray, "span 3"]
    """From the parallax of the ground, for each span of frames over which the camera travelled far enough."""

    @classmethod
    def unknown(cls, frames: int) -> "Background":
        rotations, none = np.tile(np.eye(3), (frames, 1, 1)), np.zeros((0, 3))
        tracked, parallax, cuts = np.zeros((3, frames), bool)
        return cls(rotations, np.zeros((frames, 3)), tracked, parallax, cuts, np.zeros(frames), none, none)
