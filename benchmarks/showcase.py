"""The README's animation, from a real run on a demo: `python -m benchmarks.showcase`."""

import tempfile
from pathlib import Path

import numpy as np
import tyro
from PIL import Image, ImageDraw, ImageFont

import fourd_core
from fourd_core.formats.clips import FrameSelection, read_frames
from fourd_core.formats.sequences import open_sequence
from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.render.preview import draw_on_cpu, letterbox
from fourd_core.runtime.hub import shipped

FPS = 24
CAMERA = Camera.from_fov(290, 290, 25)
AWAY = np.array([0, 0, -5.9])


def _labelled(picture: np.ndarray, label: str) -> np.ndarray:
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text((image.width / 2, 18), label, (71, 85, 105), ImageFont.load_default(15), anchor="mm")
    return np.asarray(image)


def main(demo: str = "horse", output: Path = Path("docs/demo.webp")) -> None:
    source, pages = shipped("demos") / f"{demo}.mp4", []
    with tempfile.TemporaryDirectory() as scratch:
        result = fourd_core.generate(source, scratch, fps=FPS, baseline=True, trajectory=False)
        files = {"fourd: one rigged mesh": "animation.glb", "A new mesh for every frame": "baseline/meshes"}
        runs = {label: open_sequence(Path(scratch, file), None) for label, file in files.items()}
        for index, frame in enumerate(read_frames(source, FrameSelection(fps=FPS), print)):
            rotation = orbit_rotation(360 * index / len(result.times), 10)
            panels = [_labelled(letterbox(frame.pixels[..., :3], CAMERA.width, CAMERA.height), "Video")]
            for label, meshes in runs.items():
                panels.append(_labelled(draw_on_cpu(CAMERA, meshes[index].transformed(rotation, AWAY)), label))
            pages.append(Image.fromarray(np.hstack(panels)))
    pages[0].save(output, save_all=True, append_images=pages[1:], duration=1500 // FPS, quality=80, loop=0)


if __name__ == "__main__":
    tyro.cli(main)
