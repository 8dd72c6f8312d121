"""A folder of one stage's files, with an index of what is known of all its frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as numpy_files

from fourd_core.errors import reading
from fourd_core.formats.json_files import read_json, write_json
from fourd_core.formats.output_layout import frame_path

CACHED_IMAGES = 50
"""A clip of the app's default length. A run reads each frame about ten times."""

_live_stores: "WeakValueDictionary[int, StageStore]" = WeakValueDictionary()


@dataclass(frozen=True)
class StageStore:
    """Its folder is not deleted, even by a later run with other settings, while this object lives."""

    folder: Path

    def __post_init__(self) -> None:
        _live_stores[id(self)] = self

    @cached_property
    def index(self) -> Any:
        with reading(self.folder / "index.json", "JSON", ValueError):
            return read_json(self.folder / "index.json")

    def _write_index(self, **index: object) -> None:
        write_json(self.folder / "index.json", index)

    def _write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        numpy_files.save_file({key: np.array(array, order="C") for key, array in arrays.items()}, self.folder / name)

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        """Not memory-mapped, because Windows could then not delete the stage while an array lives."""
        with reading(self.folder / name, "arrays", SafetensorError):
            return numpy_files.load((self.folder / name).read_bytes())

    def _pixels(self, index: int, suffix: str, cached: bool = False) -> np.ndarray:
        with reading(path := frame_path(self.folder, index, suffix), "an image"):
            return _decode_cached(path.read_bytes()).copy() if cached else _decode(path.read_bytes())


def _decode(file: bytes) -> np.ndarray:
    """OpenCV decodes a JPEG in half of Pillow's time."""
    if (pixels := cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise OSError("it is damaged")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


_decode_cached = lru_cache(CACHED_IMAGES)(_decode)


def from_index(key: str, convert: Callable[[Any], Any] = lambda value: value) -> Any:
    """A store's property that reads one entry of its index."""
    return property(lambda store: convert(store.index[key]))


def folders_in_use() -> set[Path]:
    """Those of the stores that this process holds, resolved. The output folder's lock keeps other processes out."""
    stores = (reference() for reference in _live_stores.valuerefs())
    return {store.folder.resolve() for store in stores if store is not None}
