"""What a clip's background says of the camera, as the path's stage keeps it in `work/`."""

from dataclasses import asdict

from fourd_core.formats.stage_store import StageStore
from fourd_core.trajectory.background import Background

FILE = "background.safetensors"


class BackgroundStore(StageStore):
    def write(self, background: Background) -> None:
        self._write_arrays(FILE, asdict(background))

    def read(self) -> Background:
        return Background(**self._arrays(FILE))
