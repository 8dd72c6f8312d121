"""Small files that claim to be vast. Each is refused in a process that could not hold it."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

from tests.clips import save_video
from tests.formats.test_gltf import save_glb

READ_THEM = """
import json, resource, sys
from pathlib import Path
import psutil
from fourd_core import InputError
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.actions.data.recordings import read_recording
from fourd_core.formats.sequences import open_sequence

cap = psutil.Process().memory_info().vms + 500 * 10**6
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
readers = {
    "clip": lambda path: next(read_frames(path, FrameSelection(fps=240), print)),
    "meshes": lambda path: open_sequence(path, None)[0],
    "recording": read_recording,
}
for path in Path(sys.argv[1]).iterdir():
    try:
        readers[path.name.split()[0]](path)
    except InputError as error:
        print(json.dumps([path.name, str(error)]))
"""


def png(path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT")


def archive(path, member, size, content=b""):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(member, content)
        file.getinfo(member).file_size = size


def zeros(count):
    return {"componentType": 5126, "type": "VEC3", "count": count}


FILES = {
    "clip large.png": lambda path: png(path, 9000),
    "clip vast.png": lambda path: png(path, 60_000),
    "clip frames.zip": lambda path: archive(path, "0.png", 10**11),
    "clip long.mkv": lambda path: save_video(path, np.zeros((2, 16, 16, 3), np.uint8), times=[0, 600]),
    "meshes copies.glb": lambda path: save_glb(path, [], accessors=[zeros(3 * 10**6)], nodes=[{"mesh": 0}] * 99),
    "meshes zeros.glb": lambda path: save_glb(path, [], accessors=[zeros(3)] + [zeros(2 * 10**7)] * 99),
    "meshes frames.zip": lambda path: archive(path, "0.obj", 10**9),
    "recording packed.npz": lambda path: archive(path, "points.npy", 10**10),
    "recording frames.zip": lambda path: archive(path, "0.csv", 10**9),
    "meshes points.ply": lambda path: path.write_text("ply\nformat ascii 1.0\nelement vertex 6000000\nend_header\n"),
    "recording pcd.zip": lambda path: archive(path, "0.pcd", 20, b"POINTS 900000000000\n"),
    "recording dense.npy": lambda path: np.lib.format.open_memmap(path, "w+", np.int8, (2, 6 * 10**6, 3)),
    "recording long.npy": lambda path: np.save(path, np.zeros((36_001, 1, 3), np.int8)),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vast")
    for name, write in FILES.items():
        write(folder / name)
    return dict(map(json.loads, subprocess.check_output([sys.executable, "-c", READ_THEM, folder]).splitlines()))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's memory")
@pytest.mark.parametrize("name", FILES)
def test_it_is_refused_by_name_with_the_limit(refusals, name):
    assert name in refusals[name]
    assert "limit" in refusals[name]
