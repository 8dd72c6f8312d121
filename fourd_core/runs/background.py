"""What a clip's background says of the camera, as the path's stage keeps it in `work/`."""

from dataclasses import asdict, dataclass

import numpy as np
from jaxtyping import Bool, Float
from safetensors import numpy as numpy_files

from fourd_core.runs.stores import StageStore

FILE = "background.safetensors"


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


class BackgroundStore(StageStore):
    def write(self, background: Background) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in asdict(background).items()}
        numpy_files.save_file(arrays, self.folder / FILE)

    def read(self) -> Background | None:
        """None for a stage that the first release wrote."""
        path = self.folder / FILE
        return Background(**numpy_files.load(path.read_bytes())) if path.exists() else None
