"""What a clip's background says of the camera, as the path's stage keeps it in `work/`."""

from dataclasses import asdict

import numpy as np
from safetensors import numpy as numpy_files

from fourd_core.formats.stage_store import StageStore
from fourd_core.trajectory.background import Background

FILE = "background.safetensors"


class BackgroundStore(StageStore):
    def write(self, background: Background) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in asdict(background).items()}
        numpy_files.save_file(arrays, self.folder / FILE)

    def read(self) -> Background:
        return Background(**numpy_files.load((self.folder / FILE).read_bytes()))
