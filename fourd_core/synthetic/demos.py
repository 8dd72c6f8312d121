"""The demo clips. `python -m fourd_core.synthetic.demos` draws them again."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fourd_core.formats.gltf_reader import choose_animation
from fourd_core.formats.video import write_video
from fourd_core.geometry.camera import Camera, orbit_rotation
from fourd_core.geometry.crop import Image, Mask
from fourd_core.geometry.mesh import Mesh
from fourd_core.render.shading import Light, alpha_composite, light_visibility, render_rgba
from fourd_core.runtime.hub import shipped
from fourd_core.synthetic.bodies.creatures import creature
from fourd_core.synthetic.rendering.clean import CameraSetup, looped_poses, render_clip
from fourd_core.synthetic.webcam_demo import webcam_clip

FPS = 24
CELLS = 190
LIGHT = Light(sun=0.75, sky=0.7, shadow_size=512)
STUDIO = {
    "horse": ("trot", CameraSetup(62, 8), (222, 235, 226)),
    "alligator": ("walk", CameraSetup(-58, 24), (250, 232, 214)),
    "parrot": ("fly", CameraSetup(48, 18), (216, 234, 248)),
    "person": ("walk", CameraSetup(-50, 6), (214, 212, 236)),
}
"""Each creature's gait, view and backdrop."""


def _poses(species: str, gait: str, frames: int, cells: int) -> list[Mesh]:
    character = creature(species, cells=cells)
    return looped_poses(character, choose_animation(character, gait, Path(species)), frames, FPS)


def studio_clip(species: str) -> Iterator[Image]:
    gait, setup, backdrop = STUDIO[species]
    setup = replace(setup, camera=Camera.from_fov(640, 480), light=LIGHT)
    return (
        alpha_composite(picture, np.array(backdrop))
        for picture, _ in render_clip(_poses(species, gait, 72, CELLS), setup)
    )


def meadow_clip(frames: int = 72, height: int = 432, cells: int = CELLS) -> Iterator[tuple[Image, Mask]]:
    """A dog that trots across a meadow and towards a still camera, with its true mask."""
    camera, rotation, eye = Camera.from_fov(height * 16 // 9, height), orbit_rotation(0, 7), np.array([0, 2.3, 11.0])
    pixels = np.mgrid[: camera.height, : camera.width][::-1].reshape(2, -1).T + 0.5
    rays = camera.rays(pixels) @ rotation
    reach = eye[1] / np.maximum(-rays[:, 1:2], 1e-3)
    ground = eye + rays * reach
    scenery = _meadow(rays, ground, reach).reshape(camera.height, camera.width, 3)
    ground_seen = (ground - eye) @ rotation.T

    heading = np.array([0.95, 0, 0.31])
    for frame, pose in enumerate(_poses("dog", "trot", frames, cells)):
        position = np.array([-4.3, 0, -1.0]) + heading * 2.6 * frame / FPS
        mesh = pose.transformed(orbit_rotation(-72, 0), position - eye).transformed(rotation)
        near = np.linalg.norm(ground - position, axis=1) < 2.6
        lit = np.ones(len(ground), np.float32)
        lit[near] = light_visibility(mesh, ground_seen[near], LIGHT)
        shade = 0.68 + 0.32 * cv2.GaussianBlur(lit.reshape(scenery.shape[:2]), (0, 0), height / 250)
        picture = render_rgba(mesh, camera, LIGHT)
        yield alpha_composite(picture, scenery * shade[..., None]), picture[..., 3] > 127


def _meadow(rays: np.ndarray, ground: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Each ray's colour: grass that fades into haze, two ranges of hills, and the sky."""
    rng = np.random.default_rng(0)

    def blend(a: np.ndarray | tuple[int, ...], b: tuple[int, ...], share: np.ndarray) -> np.ndarray:
        return np.add(a, np.subtract(b, a) * share.clip(0, 1))

    waves = rng.normal(size=(2, 60)) * np.geomspace(0.4, 22, 60)
    fading = np.exp(-np.linalg.norm(waves, axis=0) * reach**2 / 2500)
    tufts = (np.sin(ground[:, ::2] @ waves + rng.uniform(0, 7, 60)) * fading).sum(axis=1, keepdims=True)
    grass = blend(blend((96, 156, 76), (142, 190, 96), 0.5 + tufts / 20), (168, 202, 150), 1 - np.exp(-reach / 80))
    across, up = rays[:, :1], rays[:, 1:2]
    colors = blend((226, 239, 246), (132, 186, 238), up * 4.5)
    for color, height, lag in (((158, 190, 200), 0.06, 1.0), ((122, 168, 132), 0.025, 3.6)):
        ridge = height * (1 + 0.45 * np.sin(7 * across + lag) + 0.15 * np.sin(19 * across + 2 * lag))
        colors = blend(colors, color, (ridge - up) * 600)
    return colors + (grass - colors) * (-up * 600).clip(0, 1)


def main() -> None:
    clips = {species: studio_clip(species) for species in STUDIO} | {"dog": (image for image, _ in meadow_clip())}
    clips["webcam"] = webcam_clip(np.arange(72) / FPS)
    for name, images in clips.items():
        write_video(shipped("demos") / f"{name}.mp4", ((i / FPS, image) for i, image in enumerate(images)), quality=19)


if __name__ == "__main__":
    main()
