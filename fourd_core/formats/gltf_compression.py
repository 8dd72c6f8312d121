"""Draco and meshopt compression, undone in memory, so that what reads or copies a glTF file finds plain arrays."""

import DracoPy
import meshopt
import numpy as np

from fourd_core.formats.glb import COMPONENTS, Glb, Json
from fourd_core.formats.glb_builder import INDICES, VERTICES
from fourd_core.geometry.mesh import normalise

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
DECODING_FAILURES = (DracoPy.FileTypeException, RuntimeError)


def decompress(glb: Glb) -> None:
    document = glb.document
    for index, view in enumerate(document.get("bufferViews", ())):
        if packed := _pop_extension(view, *MESHOPT):
            if packed["count"] * packed["byteStride"] != view["byteLength"]:
                raise ValueError("a compressed array has the wrong length")
            layout = packed["count"], packed["byteStride"], packed["mode"], packed.get("filter")
            glb.set_view(index, meshopt.decode_gltf_buffer(bytes(glb.read(packed)), *layout).tobytes())

    primitives = [each for mesh in document.get("meshes", ()) for each in mesh["primitives"]]
    packed_primitives = [(each, packed) for each in primitives if (packed := _pop_extension(each, DRACO))]
    for primitive, packed in packed_primitives:
        _decode_draco(glb, primitive, packed)
    for _, packed in packed_primitives:  # A view cannot be removed without renumbering the rest, nor be empty.
        glb.set_view(packed["bufferView"], bytes(4))

    for key in ("extensionsUsed", "extensionsRequired"):
        if others := [name for name in document.pop(key, ()) if name not in (DRACO, *MESHOPT)]:
            document[key] = others


def _pop_extension(holder: Json, *names: str) -> Json | None:
    extensions = holder.pop("extensions", {})
    if others := {name: value for name, value in extensions.items() if name not in names}:
        holder["extensions"] = others
    return next((extensions[name] for name in names if name in extensions), None)


def _decode_draco(glb: Glb, primitive: Json, packed: Json) -> None:
    """Quantisation leaves weights and tangents a little off the unit sum and length that glTF demands."""
    mesh = DracoPy.decode(bytes(glb.view(packed["bufferView"])))
    arrays = {name: mesh.get_attribute_by_unique_id(number)["data"] for name, number in packed["attributes"].items()}
    weights = {name: rows for name, rows in arrays.items() if name.startswith("WEIGHTS_") and rows.dtype.kind == "f"}
    totals = sum(rows.sum(axis=1, keepdims=True) for rows in weights.values())
    arrays |= {name: rows / np.maximum(totals, 1e-30) for name, rows in weights.items()}
    if (tangents := arrays.get("TANGENT")) is not None and tangents.dtype.kind == "f":
        arrays["TANGENT"] = np.column_stack([normalise(tangents[:, :3]), np.where(tangents[:, 3] < 0, -1, 1)])

    accessors = glb.document["accessors"]
    for name, rows in arrays.items():
        _fill(glb, accessors[primitive["attributes"][name]], rows)
    if isinstance(mesh, DracoPy.DracoMesh):
        primitive |= {"mode": 4, "indices": primitive.get("indices", len(accessors))}
        accessors[primitive["indices"] : primitive["indices"] + 1] = [{"type": "SCALAR", "componentType": 5125}]
        _fill(glb, accessors[primitive["indices"]], mesh.faces.reshape(-1, 1), is_attribute=False)


def _fill(glb: Glb, accessor: Json, rows: np.ndarray, is_attribute: bool = True) -> None:
    """Give the accessor a view of its own. Its rows are padded to a multiple of four bytes."""
    rows, views = rows.astype(COMPONENTS[accessor["componentType"]]), glb.document["bufferViews"]
    accessor |= {"bufferView": len(views), "byteOffset": 0, "count": len(rows)}
    if accessor.keys() & {"min", "max"}:
        accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % (4 // rows.itemsize))))
    views.append({"target": VERTICES, "byteStride": padded[0].nbytes} if is_attribute else {"target": INDICES})
    glb.set_view(len(views) - 1, padded.tobytes())
