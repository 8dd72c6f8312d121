"""Writing the GLB container. Arrays go to disk as they come, so that a long clip is never in memory."""

import copy
import json
import mimetypes
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np

from fourd_core.errors import InputError
from fourd_core.formats.glb import CHUNK, COMPONENTS, HEADER, MAX_BYTES, SIZES, Glb, Json
from fourd_core.geometry.mesh import Points
from fourd_core.geometry.rotations import affine
from fourd_core.messages import naming_settings
from fourd_core.skeleton.hierarchy import parent_offsets

VERTICES, INDICES = 34962, 34963


class GlbBuilder:
    """A new document, or a copy of another. Each method that adds an object returns its index."""

    def __init__(self, binary: IO[bytes]) -> None:
        self._binary = binary
        self._clip: Json = {"samplers": [], "channels": []}
        self.document: Json = {"asset": {"version": "2.0", "generator": "fourd"}, "scene": 0}

    def copy(self, source: Glb) -> None:
        """Start from `source`, with all its buffers and images in this file."""
        self.document = copy.deepcopy(source.document)
        self.document.pop("buffers", None)
        for index, view in enumerate(self.document.get("bufferViews", ())):
            view |= {"buffer": 0, "byteOffset": self._append(data := source.view(index)), "byteLength": len(data)}
        for image in self.document.get("images", ()):
            if "uri" in image:
                image.setdefault("mimeType", mimetypes.guess_type(image["uri"])[0] or "image/png")
                image["bufferView"] = self.view(bytes(source.data({"uri": image.pop("uri")})))

    def add(self, kind: str, item: Json) -> int:
        self.document.setdefault(kind, []).append(item)
        return len(self.document[kind]) - 1

    def view(self, data: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": self._append(data), "byteLength": len(data)}
        return self.add("bufferViews", view | ({"target": target} if target else {}))

    def array(
        self, rows: np.ndarray, target: int | None = None, bounded: bool = False, normalized: bool = False
    ) -> int:
        accessor: Json = {
            "bufferView": self.view(rows.tobytes(), target),
            "componentType": next(code for code, dtype in COMPONENTS.items() if rows.dtype == dtype),
            "type": next(name for name, size in SIZES.items() if size == rows.shape[1]),
            "count": len(rows),
            "normalized": normalized,
        }
        if bounded:
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        return self.add("accessors", accessor)

    def add_skeleton(self, names: Sequence[str], parents: np.ndarray, joints: Points) -> int:
        """A node for each joint, and a skin that is bound to them at rest. Returns the node that holds them."""
        nodes = len(self.document.get("nodes", ())) + np.arange(len(joints))
        for joint, (name, offset) in enumerate(zip(names, parent_offsets(parents, joints).tolist(), strict=True)):
            children = nodes[parents == joint].tolist()
            self.add("nodes", {"name": name, "translation": offset} | ({"children": children} if children else {}))
        binds = self.array(affine(np.eye(3), -joints).mT.reshape(-1, 16).astype("<f4"))
        self.add("skins", {"name": "skeleton", "joints": nodes.tolist(), "inverseBindMatrices": binds})
        return self.add("nodes", {"name": "skeleton", "children": nodes[:1].tolist()})

    def time_accessor(self, times: Sequence[float] | np.ndarray) -> int:
        return self.array(np.array(times, "<f4")[:, None], bounded=True)

    def animate(self, node: int, path: str, time_accessor: int, keys: np.ndarray, interpolation: str) -> None:
        """Add a channel to our animation. That goes before any others, since viewers play the first."""
        if not (samplers := self._clip["samplers"]):
            others = self.document.get("animations", [])
            names = (f"clip {number}" if number > 1 else "clip" for number in count(1))
            self._clip["name"] = next(name for name in names if all(name != other.get("name") for other in others))
            self.document["animations"] = [self._clip, *others]
        self._clip["channels"].append({"sampler": len(samplers), "target": {"node": node, "path": path}})
        samplers.append(
            {"input": time_accessor, "output": self.array(keys.astype("<f4")), "interpolation": interpolation}
        )

    def _append(self, data: bytes | memoryview) -> int:
        """Returns where it starts."""
        start = self._binary.tell()
        self._binary.writelines([data, bytes(-len(data) % 4)])
        return start


@contextmanager
def build_glb(path: Path) -> Iterator[GlbBuilder]:
    with tempfile.TemporaryFile(dir=path.parent) as binary:
        glb = GlbBuilder(binary)
        yield glb
        glb.add("buffers", {"byteLength": binary.tell()})
        text = json.dumps(glb.document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        if (length := HEADER.size + len(text) + CHUNK.size + binary.tell()) > MAX_BYTES:
            advice = "lower {fps}", "trim the clip"
            raise InputError(naming_settings("{} would pass the GLB format's limit of 4 GB.", path, advice=advice))
        with path.open("wb") as file:
            file.write(HEADER.pack(b"glTF", 2, length, len(text), b"JSON") + text + CHUNK.pack(binary.tell(), b"BIN\0"))
            binary.seek(0)
            shutil.copyfileobj(binary, file)
