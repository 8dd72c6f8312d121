"""Make a release's archive, given a checkout of it in a folder named after its commit:

    python -m tests.release.make_fixtures ../d845877

Today's code draws the inputs. Everything else is made by the checkout's code, in `run_release.py`.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

from fourd_core.actions.data.recordings import read_recording
from fourd_core.formats.gltf_writer import write_flip_book
from fourd_core.geometry.camera import Camera
from fourd_core.settings import RecordingSettings
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip
from tests.release import stored

CACHES = ("scratch", "*.work/work/mirror-*", "*.work/work/crops-*", "*.work/work/*/shards", "*-run/shards")
"""What is made again on demand, and only costs bytes."""


def make_inputs():
    """An alligator, whose meshes are the smallest, with no subject in the last frame; and two thinned recordings."""
    fine, coarse = (creature("alligator", cells=cells) for cells in (60, 30))
    setup = CameraSetup(90, camera=Camera.from_fov(128, 96, 30))
    pictures = [picture for picture, _ in render_clip(looped_poses(fine, fine.animations[0], 2, 5), setup)]
    Path("frames").mkdir()
    for index, picture in enumerate([*pictures, 0 * pictures[0]]):
        Image.fromarray(picture).save(f"frames/{index}.png")
    Path(stored.GLB).parent.mkdir(parents=True)
    write_flip_book(Path(stored.GLB), looped_poses(coarse, coarse.animations[0], 2, 5), np.arange(2) / 15)
    Path("characters/animated/index.csv").write_text("file,split,kind,group\nwalk.glb,train,animal,alligator\n")
    for name in ("bend", "side-kick"):
        demo = stored.WEIGHTS.parent / f"demos/actions/{name}.npz"
        points = read_recording(demo, RecordingSettings(), 96).points[::3]
        Path("actions", name).mkdir(parents=True)
        np.save(f"actions/{name}/0.npy", (points / np.abs(points).max()).astype(np.float16))
    for path in Path().rglob("*"):
        os.utime(path, (stored.MODIFIED, stored.MODIFIED))


def pack(release):
    for pattern in (*CACHES, "*-run/recordings"):
        for folder in list(Path().glob(pattern)):
            shutil.rmtree(folder)
    for file in [*Path().glob("*-run/*.safetensors"), *Path().rglob("loss.png")]:
        file.unlink()
    with tarfile.open(stored.HERE / f"{release}.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(path for path in Path().rglob("*") if path.is_file()):
            entry = tarfile.TarInfo(path.as_posix())
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(entry, file)


def make(checkout):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_inputs()
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        subprocess.run([sys.executable, stored.HERE / "run_release.py"], env=environment, check=True)
        pack(checkout.name)


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())
