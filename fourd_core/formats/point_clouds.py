"""Files that hold one point cloud: PLY, PCD, and tables of text."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
from pypcd4 import PointCloud
from trimesh.exchange.ply import load_ply

from fourd_core.errors import InputError, reading
from fourd_core.formats.images import File, check_bytes
from fourd_core.formats.meshes import TRIMESH_FAILURES
from fourd_core.formats.point_tables import TABLE_SUFFIXES, read_table
from fourd_core.geometry.mesh import Points

CLOUD_SUFFIXES = {".ply", ".pcd", *TABLE_SUFFIXES}
MAX_POINTS = 5_000_000
"""In one frame."""
DECLARED_POINTS = re.compile(rb"^(?:element\s+vertex|POINTS)\s+(\d{1,30})", re.MULTILINE)
MAX_HEADER_BYTES = 65_536
EMPTY_PLY_ELEMENT = re.compile(rb"element (?!vertex)\S+ 0\s*?\n(property .*\n)*")
"""PCL and MeshLab declare elements with no rows, which trimesh cannot read."""


def read_cloud(file: File) -> Points:
    suffix = Path(file.name).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        check_points(file, len(points := read_table(file)[0]))
        return points
    with reading(file, "a point cloud", *TRIMESH_FAILURES, RuntimeError, zipfile.BadZipFile), file.open("rb") as stream:
        check_bytes(file)
        check_points(file, max(map(int, DECLARED_POINTS.findall(stream.read(MAX_HEADER_BYTES))), default=0))
        stream.seek(0)
        if suffix == ".pcd":
            return PointCloud.from_fileobj(stream).numpy(("x", "y", "z")).reshape(-1, 3)  # type: ignore[arg-type]
        header, end, body = stream.read().partition(b"end_header")
        ply = io.BytesIO(EMPTY_PLY_ELEMENT.sub(b"", header) + end + body)
        return np.reshape(load_ply(ply, skip_materials=True).get("vertices", ()), (-1, 3))


def check_points(name: object, count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{name} has {count:,} points in a frame, past the limit of {MAX_POINTS:,}.")


def valid_points(cloud: Points) -> Points:
    """In double precision. Cameras mark invalid points with NaN or (0, 0, 0)."""
    cloud = np.asarray(cloud, float)
    magnitudes = np.abs(cloud) @ np.ones(3)
    return cloud.compress((magnitudes > 0) & (magnitudes < 1e15), axis=0)
