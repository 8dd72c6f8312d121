"""The glTF container, binary (GLB) or not: a JSON document, and the arrays and images that it indexes."""

import base64
import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from PIL import Image

from fourd_core.formats.images import MAX_PIXELS, to_rgba

Json = dict[str, Any]

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
SIZES = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
HEADER = struct.Struct("<4sIII4s")
"""Magic, version and the file's length; then the JSON chunk's length and type."""
CHUNK = struct.Struct("<I4s")
MAX_ELEMENTS = 30_000_000
MAX_NUMBERS = 10**9
"""In all the arrays. A few bytes of JSON can ask for any number of zeros."""
MAX_BYTES = 2**32 - 1
"""The GLB format's limit."""


class Glb:
    def __init__(self, data: bytes, path: Path | None = None) -> None:
        """Given the file's `path`, it may be a `.gltf`, and may refer to files in or below its own folder."""
        text, self._binary = (data, memoryview(b"")) if path and path.suffix.lower() == ".gltf" else _chunks(data)
        self.document: Json = json.loads(text)
        if str(self.document.get("asset", {}).get("version")).startswith("1"):
            raise ValueError("it is glTF 1, not 2")
        self._folder = path and path.parent.resolve()
        self._resources: dict[str, memoryview] = {}
        self._decoded: dict[int, memoryview] = {}
        self._images: dict[int, np.ndarray] = {}
        if sum(each["count"] * SIZES.get(each["type"], 9) for each in self.document.get("accessors", ())) > MAX_NUMBERS:
            raise ValueError(f"its arrays are past the limit of {MAX_NUMBERS:,} numbers")
        if sum(view["byteLength"] for view in self.document.get("bufferViews", ())) > MAX_BYTES:
            raise ValueError("it unpacks to more than the limit of 4 GB")

    def array(self, index: int) -> np.ndarray:
        """An accessor's elements as rows, with sparse values applied and normalised integers as floats."""
        accessor = self.document["accessors"][index]
        dtype, count, size = np.dtype(COMPONENTS[accessor["componentType"]]), accessor["count"], SIZES[accessor["type"]]
        if count > MAX_ELEMENTS:
            raise ValueError(f"an array of {count:,} elements is past the limit of {MAX_ELEMENTS:,}")
        values = (
            self._rows(accessor, dtype, count, size) if "bufferView" in accessor else np.zeros((count, size), dtype)
        )
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._rows(sparse["indices"], index_type, sparse["count"], 1)[:, 0]
            values[rows] = self._rows(sparse["values"], dtype, sparse["count"], size)
        if accessor.get("normalized"):
            return np.maximum(values / np.iinfo(dtype).max, -1).astype(np.float32)
        if not np.isfinite(values).all():
            raise ValueError("it holds numbers that are not finite")
        return values

    def image(self, index: int) -> np.ndarray:
        if index not in self._images:
            image = self.document["images"][index]
            data = self.data(image) if "uri" in image else self.view(image["bufferView"])
            picture = Image.open(io.BytesIO(data))
            if picture.width * picture.height > MAX_PIXELS:
                raise ValueError(f"a texture is past the limit of {MAX_PIXELS // 10**6} megapixels")
            self._images[index] = np.ascontiguousarray(to_rgba(picture)[..., :3])
        return self._images[index]

    def view(self, index: int) -> memoryview:
        """The bytes of a buffer view."""
        return self._decoded[index] if index in self._decoded else self.read(self.document["bufferViews"][index])

    def set_view(self, index: int, data: bytes) -> None:
        self._decoded[index] = memoryview(data)

    def read(self, span: Json) -> memoryview:
        """The bytes that a `buffer`, a `byteOffset` and a `byteLength` name."""
        return self.data(self.document["buffers"][span["buffer"]])[span.get("byteOffset", 0) :][: span["byteLength"]]

    def data(self, source: Json) -> memoryview:
        """The bytes of a buffer, or of an image that has a URI."""
        if (uri := source.get("uri")) is None:
            return self._binary
        if uri not in self._resources:
            data = (
                base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else self._read_beside(unquote(uri))
            )
            self._resources[uri] = memoryview(data)
        return self._resources[uri]

    def _read_beside(self, name: str) -> bytes:
        if self._folder and (file := (self._folder / name).resolve()).is_relative_to(self._folder) and file.is_file():
            return file.read_bytes()
        raise ValueError(f"it needs {name}, which is not in its folder; export it as one self-contained GLB")

    def _rows(self, source: Json, dtype: np.dtype, count: int, size: int) -> np.ndarray:
        stride = self.document["bufferViews"][source["bufferView"]].get("byteStride", dtype.itemsize * size)
        data = self.view(source["bufferView"])
        return np.ndarray((count, size), dtype, data, source.get("byteOffset", 0), (stride, dtype.itemsize)).copy()


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    """A GLB's JSON and its binary buffer."""
    magic, version, length, json_length, _ = HEADER.unpack_from(data)
    if (magic, version) != (b"glTF", 2):
        raise ValueError("it is not binary glTF 2")
    if length > len(data):
        raise ValueError("it is cut short")
    json_end = HEADER.size + json_length
    return data[HEADER.size : json_end], memoryview(data)[json_end + CHUNK.size :]
