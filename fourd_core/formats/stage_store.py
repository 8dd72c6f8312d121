"""A folder of one stage's files, with an index of what is known of all its frames."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fourd_core.errors import reading
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.formats.output_layout import frame_path


@dataclass(frozen=True)
class StageStore:
    folder: Path

    @cached_property
    def index(self) -> Any:
        return read_json(self.folder / "index.json")

    def _write_index(self, **index: object) -> None:
        write_json(self.folder / "index.json", index)

    def _pixels(self, index: int, suffix: str) -> np.ndarray:
        """OpenCV decodes a JPEG in half of Pillow's time."""
        with reading(path := frame_path(self.folder, index, suffix), "an image"):
            if (pixels := cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)) is None:
                raise OSError("it is damaged")
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
